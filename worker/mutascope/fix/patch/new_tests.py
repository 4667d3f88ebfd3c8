"""Writes a chosen trial as a test, in the manner of the file that takes it."""

import ast
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from mutascope.fix.cases import CapturedObject, parts
from mutascope.fix.codegen import assertions
from mutascope.fix.codegen.literals import NUMPY, TORCH
from mutascope.fix.codegen.training import indented
from mutascope.fix.patch.hosts import Host
from mutascope.fix.patch.imports import bound
from mutascope.fix.patch.names import names_for
from mutascope.fix.search import set_cover
from mutascope.fix.search.trials import ReplayTrial
from mutascope.mutate.generate import Candidate
from mutascope.probe.fix_protocol import ValueCheck
from mutascope.syntax import unparse
from mutascope.syntax.spans import spans_of

RECORDED = "# Recorded from the current implementation."
#: For each random generator: its import, and the statement that seeds it.
_SEEDS = {
    "random": ("import random", "random.seed(0)"),
    "numpy": (NUMPY, "np.random.seed(0)"),
    "torch": (TORCH, "torch.manual_seed(0)"),
}
_MAKERS = ("torch.tensor", "torch.zeros", "torch.ones", "torch.full")
_JOINING = (
    'torch.distributed.init_process_group("gloo", init_method=f"file://{folder}/store", rank=rank, '
    "world_size=2)"
)


@dataclass(frozen=True, eq=False)
class NewTest:
    trial: ReplayTrial
    #: The mutants that it kills, which are all in one file.
    mutants: tuple[Candidate, ...]
    host: Host
    #: Names to choose from, the best first.
    names: tuple[str, ...]
    imports: frozenset[str]
    fixtures: tuple[str, ...]
    body: tuple[str, ...]

    @property
    def kind(self) -> str:
        case = self.trial.case
        if self.trial.raises or case.relation:
            return "exception" if self.trial.raises else "property"
        return "trajectory" if case.is_trajectory else "varied" if case.changes else "golden"

    def code(self, name: str, own_imports: Collection[str]) -> str:
        """Returns the unformatted source. `own_imports` go inside the test, as they clash at the top."""
        local = [*sorted(own_imports), ""] if own_imports else []
        if not self.trial.case.has_ranks:
            parameters = ", ".join(["self", *self.fixtures] if self.host.owner else self.fixtures)
            return "\n".join([f"def {name}({parameters}):", *indented([*local, *self.body]), ""])
        worker = f"_check_{name.partition('_')[2]}"
        checks = [*local, _JOINING, *self.body, "torch.distributed.destroy_process_group()"]
        start = [
            "with tempfile.TemporaryDirectory() as folder:",
            f"    torch.multiprocessing.spawn({worker}, args=(folder,), nprocs=2)",
        ]
        return "\n".join(
            [
                f"def {worker}(rank, folder):",
                *indented(checks),
                f"def {name}():",
                *indented([*local, *start]),
                "",
            ]
        )


def write(trial: ReplayTrial, mutants: Collection[Candidate], host: Host, pattern: str) -> NewTest:
    """Writes a trial as a test that kills `mutants`. `pattern` is a result of `names.naming`."""
    script, case = trial.script, trial.case
    ordered = tuple(sorted(mutants, key=lambda each: (each.span, each.mutant.id)))
    asserted = [trial.checks[at] for at in _asserted(trial, set(mutants))]
    fixtures = [name for name in script.fixtures if name in host.fixtures and not trial.draws]
    setup = [line for line in script.setup if line not in map(script.fixtures.get, fixtures)]
    dropping = [re.sub(r"^( *)result = | as result(?=:$)", r"\1", line) for line in script.act]
    if trial.raises:
        checking = [assertions.raising(asserted[0], host.style)]
        body = [*setup, *checking, *indented(dropping)]
    else:
        checking = _assertions(asserted, host)
        is_read = script.rest or any("result" in each["expression"] for each in asserted)
        body = [*setup, *(script.act if is_read else dropping), *script.rest]
        body += [""] if len(body) > 2 else []
        body += checking
    seeds = [_SEEDS[name] for name in _SEEDS if name in trial.draws]
    body = [*(statement for _, statement in seeds), *body]
    if host.has_device and _is_portable(trial) and (moved := _on_device(body, script.modules)) != body:
        body, fixtures = moved, [*fixtures, "device"]
    imports = {*script.imports, *(line for line, _ in seeds), *assertions.imports_of(body)}
    imports |= set(asserted[0]["error"]["imports"]) if trial.raises else set()
    imports = {line for line in imports if re.search(rf"\b{bound(line)[0]}\b", "\n".join(body))}
    for line in imports & host.spellings.keys():
        name = re.compile(rf"""(?<![\w."']){line.split()[-1]}\b(?!=| = )""")
        body = [name.sub(host.spellings[line], each) for each in body]
        imports.remove(line)
    imports |= {TORCH, "import tempfile"} if case.has_ranks else set()
    names = names_for(case, asserted, host.owner, all(each.placement.is_default for each in mutants))
    return NewTest(
        trial,
        ordered,
        host,
        tuple(map(pattern.format, names)),
        frozenset(imports),
        tuple(fixtures),
        tuple(body),
    )


def _asserted(trial: ReplayTrial, mutants: set[Candidate]) -> list[int]:
    """Returns the indices of the checks to assert. The main result is one, unless plain facts suffice."""
    case, checks = trial.case, trial.checks
    needed = set_cover.assertions(trial, mutants - trial.crashed)
    if needed and not case.is_trajectory and not any(assertions.is_recorded(checks[at]) for at in needed):
        return sorted(needed)
    if case.is_construction or checks[0].get("text") == "None" or case.backward:
        return sorted(needed or set_cover.assertions(trial, mutants))
    numbers = (at for at, check in enumerate(checks) if check.get("rtol") and check["shape"])
    main = next(numbers, 0) if case.is_trajectory else 0
    rest = {each for each in mutants if main not in trial.broken[each]}
    return sorted({main, *set_cover.assertions(trial, rest)})


def _assertions(checks: Sequence[ValueCheck], host: Host) -> list[str]:
    lines: list[str] = []
    for check in sorted(checks, key=assertions.is_recorded):
        if assertions.is_recorded(check) and RECORDED not in lines:
            lines.append(RECORDED)
        own = assertions.assertion(check, host.style)
        lines += [f"if rank == {check['rank']}:", *indented(own)] if "rank" in check else own
    return lines


def _is_portable(trial: ReplayTrial) -> bool:
    """Whether moving its tensors is all that the test needs to run on another device."""
    objects = list(parts(trial.case.call, CapturedObject))
    is_simple = len(objects) < 2 and not any(each.role for each in objects)
    return (
        is_simple
        and not trial.draws
        and not re.search("float64|double|meta|_make_model|cpu", trial.script.body)
    )


def _on_device(lines: list[str], modules: Collection[str]) -> list[str]:
    moved = (f"{line}.to(device)" if line.partition(" = ")[0] in modules else line for line in lines)
    file = spans_of(text := "\n".join(moved))
    calls = (node for node in ast.walk(file.tree) if isinstance(node, ast.Call))
    for end in sorted(
        (file.span(call)[1] - 1 for call in calls if unparse(call.func) in _MAKERS), reverse=True
    ):
        text = f"{text[:end]}, device=device{text[end:]}"
    return text.split("\n")
