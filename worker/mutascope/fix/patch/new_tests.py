"""Writes a chosen trial as a test, in the manner of the file that takes it."""

import ast
import re
from collections.abc import Collection, Sequence, Set
from dataclasses import dataclass

from mutascope.fix.cases import CapturedObject, ReplayCase, parts
from mutascope.fix.codegen import assertions
from mutascope.fix.codegen.assertions import AssertionStyle
from mutascope.fix.codegen.calls import RESERVED, snake
from mutascope.fix.codegen.literals import NUMPY, TORCH
from mutascope.fix.codegen.training import ON_TWO_RANKS, indented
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
        check = f"_check_{name.partition('_')[2]}"
        lines = [f"def {check}(rank):", *indented([*local, *self.body]), f"def {name}():"]
        return "\n".join([*lines, f"    {ON_TWO_RANKS}({check})", ""])


def write(trial: ReplayTrial, mutants: set[Candidate], host: Host, pattern: str) -> NewTest:
    """Writes a trial as a test that kills `mutants`. `pattern` is a result of `names.naming`."""
    script, case = trial.script, trial.case
    asserted = [trial.checks[at] for at in _asserted(trial, mutants)]
    is_seeded = any(each.get("is_seeded", True) for each in asserted) or "rand" in script.body
    seeds = [_SEEDS[name] for name in _SEEDS if name in trial.draws and is_seeded]
    fixtures = [name for name in script.fixtures if name in host.fixtures and not seeds]
    setup = [line for line in script.setup if line not in map(script.fixtures.get, fixtures)]
    body = [*(statement for _, statement in seeds), *_statements(trial, setup, asserted, host.style)]
    if host.has_device and _is_portable(trial) and (moved := _on_device(body, script.modules)) != body:
        body, fixtures = moved, [*fixtures, "device"]
    imports = {*script.imports, *(line for line, _ in seeds), *assertions.imports_of(body)}
    imports |= set(asserted[0]["error"]["imports"]) if trial.raises else set()
    body = _with_own_names(body, case, {*host.names, *(bound(line)[0] for line in imports)})
    for line in imports & host.spellings.keys():
        body = _renamed(body, bound(line)[0], host.spellings[line])
        imports.remove(line)
    ordered = tuple(sorted(mutants, key=lambda each: (each.span, each.mutant.id)))
    names = map(pattern.format, names_for(trial, asserted, ordered, host.owner))
    return NewTest(trial, ordered, host, tuple(names), frozenset(imports), tuple(fixtures), tuple(body))


def _asserted(trial: ReplayTrial, mutants: set[Candidate]) -> list[int]:
    """Returns the indices of the checks to assert. The main result is one, unless plain facts suffice."""
    case, checks = trial.case, trial.checks
    if trial.raises:
        return [0]
    needed = set_cover.assertions(trial, mutants - trial.crashed)
    is_plain = not (
        case.is_trajectory or case.backward or any(assertions.is_recorded(checks[at]) for at in needed)
    )
    if needed and (is_plain or case.is_construction or checks[0].get("text") == "None"):
        first = needed
    elif case.is_construction or checks[0].get("text") == "None":
        # Any check would do, so take one that shows what was passed.
        passed = re.compile("|".join([*sorted(case.varied), "^$"]))
        first = [
            min(
                range(len(checks)),
                key=lambda at: (
                    checks[at].get("text") == "None",
                    not passed.search(checks[at]["expression"]),
                ),
            )
        ]
    elif case.is_trajectory or case.backward:
        arrays = [at for at, check in enumerate(checks) if check.get("rtol") and check["shape"]]
        arrays = [at for at in arrays if not case.backward or ".grad" in checks[at]["expression"]]
        first = [next((at for at in arrays if at in needed), arrays[0] if arrays else 0)]
    else:
        # A test that is named after another dtype should show that the result has it.
        has_dtype = "dtype=torch.float64" in trial.script.body
        first = [
            0,
            *(at for at, each in enumerate(checks) if has_dtype and each.get("expression") == "result.dtype"),
        ]
    rest = {each for each in mutants if trial.broken[each].isdisjoint(first)}
    return sorted({*first, *set_cover.assertions(trial, rest)})


def _statements(
    trial: ReplayTrial, setup: list[str], asserted: Sequence[ValueCheck], style: AssertionStyle
) -> list[str]:
    script, case = trial.script, trial.case
    dropping = [re.sub(r"^( *)result = | as result(?=:$)", r"\1", line) for line in script.act]
    if trial.raises:
        # A warning may come from building an object as well as from the call.
        if asserted[0].get("is_warning") and isinstance(case.call.on, CapturedObject):
            setup, dropping = [], [*setup, *dropping]
        return [*setup, assertions.raising(asserted[0], style), *indented(dropping)]
    kind = case.relation.kind if case.relation else ""
    if kind == "gradcheck":
        setup, asserted = setup[:-1], [asserted[0] | {"expression": setup[-1].removeprefix("result = ")}]
    if kind in ("default", "resume", "unchanged"):
        checking = assertions.sameness(asserted[0], style)
    else:
        checking = _assertions(asserted, style)
    is_read = script.rest or any("result" in each["expression"] for each in asserted)
    body = [*setup, *(script.act if is_read else dropping), *script.rest]
    # A plain result that is looked at once needs no variable.
    uses = re.findall(r"\bresult\b", "\n".join(checking))
    is_short = len(script.act) == 1 and len(script.act[0]) < 60 and not (script.rest or case.is_construction)
    is_plain = asserted[0]["expression"] == "result" and asserted[0]["kind"] == "exact"
    if is_short and is_plain and len(uses) == 1 and script.act[0].startswith("result = "):
        body, checking = setup, _renamed(checking, "result", dropping[0])
    return [*body, *([""] if len(body) > 2 else []), *checking]


def _with_own_names(body: list[str], case: ReplayCase, taken: Set[str]) -> list[str]:
    """Names a new object after its class, and renames variables that would hide a name of the file."""
    assigned = [found[1] for line in body if (found := re.match(r"(\w+) = ", line))]
    for old in dict.fromkeys(assigned):
        is_object = old == "result" and case.is_construction
        if is_object or old in taken:
            name = snake(case.subject.rpartition(".")[2]) if is_object else old
            name = "optimizer" if any(f"{old}.param_groups" in line for line in body) else name
            options = (
                name if len(name) <= 16 else "",
                name.rpartition("_")[2],
                name,
                "instance",
                f"new_{name}",
            )
            used = {*re.findall(r"\w+", "\n".join(body)), *taken, *RESERVED}
            body = _renamed(
                body, old, next((each for each in options if each.isidentifier() and each not in used), old)
            )
    return body


def _renamed(lines: Sequence[str], old: str, new: str) -> list[str]:
    """Replaces a name where it is a variable, and not within a string, an attribute or a keyword."""
    file = spans_of(text := "\n".join(lines))
    uses = (node for node in ast.walk(file.tree) if isinstance(node, ast.Name) and node.id == old)
    for start, end in sorted(map(file.span, uses), reverse=True):
        text = text[:start] + new + text[end:]
    return text.split("\n")


def _assertions(checks: Sequence[ValueCheck], style: AssertionStyle) -> list[str]:
    lines: list[str] = []
    for check in sorted(checks, key=assertions.is_recorded):
        if assertions.is_recorded(check) and RECORDED not in lines:
            lines.append(RECORDED)
        own = assertions.assertion(check, style, "expected")
        lines += [f"if rank == {check['rank']}:", *indented(own)] if "rank" in check else own
    return lines


def _is_portable(trial: ReplayTrial) -> bool:
    """Whether moving its tensors is all that the test needs to run on another device."""
    objects = list(parts(trial.case.call, CapturedObject))
    is_simple = len(objects) < 2 and not any(each.role for each in objects)
    return (
        is_simple
        and not trial.draws
        and not re.search("float64|double|meta|_make_model|cpu|rand", trial.script.body)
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
