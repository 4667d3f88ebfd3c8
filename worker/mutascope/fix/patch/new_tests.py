"""Writes a chosen case as a test function, with a docstring that names the faults it guards against."""

import ast
import re
import textwrap
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from mutascope.fix.cases import CallArgument, CapturedObject
from mutascope.fix.codegen import assertions
from mutascope.fix.codegen.literals import WIDTH, literal, nested, wrapped
from mutascope.fix.codegen.scripts import label, snake
from mutascope.fix.search import set_cover
from mutascope.fix.search.trials import ReplayTrial
from mutascope.mutate.generate import Candidate
from mutascope.syntax.spans import spans_of

_QUOTED, _LONGEST, _EXAMPLES = 40, 76, 2


def docstring(mutants: Sequence[Candidate]) -> list[str]:
    """Writes a test's docstring, which shows the most readable mutants from different lines."""
    ranked = sorted(mutants, key=_readability_rank)
    first = {each.mutant.start.line: each for each in reversed(ranked)}.values()
    distinct = {_quoted(each): each for each in first}.values()
    shown = sorted(sorted(distinct, key=_readability_rank)[:_EXAMPLES], key=lambda each: each.span)
    counts = Counter(each.mutant.function or each.source.path for each in mutants)
    functions = [name for name, _ in counts.most_common()]
    many = f"{functions[0]} and {len(functions) - 1} more functions"
    where = " and ".join(functions) if len(functions) <= 2 else many
    count = "a fault" if len(mutants) == 1 else f"{len(mutants)} faults"
    head = f"Guards against {count} in {where}" + (", such as:" if len(shown) < len(mutants) else ":")
    lines = textwrap.wrap(_escaped(head), WIDTH - 7)
    lines = [f'"""{lines[0]}', *lines[1:], ""]
    for each in shown:
        old, new = map(_escaped, _quoted(each))
        one = f"{old}  ->  {new or '(left out)'}"
        lines += [one] if len(one) <= WIDTH - 4 else [old, f"    ->  {new or '(left out)'}"]
    return [f"    {line}" if line else "" for line in (*lines, '"""')]


def _readability_rank(mutant: Candidate) -> tuple[bool, int]:
    old, new = _quoted(mutant)
    return "XX" in new or "..." in old, abs(len(old) + len(new) - 50)


def _escaped(text: str) -> str:
    return text.encode("unicode_escape").decode().replace('"""', r"\"\"\"")


def _quoted(mutant: Candidate) -> tuple[str, str]:
    """Returns the code before and after the mutation, with as much context as fits."""
    text, (start, end) = mutant.source.text, mutant.span
    first, last = text.rfind("\n", 0, start) + 1, (text.find("\n", end) + 1 or len(text) + 1) - 1
    syntax = spans_of(text)
    spans = [syntax.spans[node] for node in syntax.around(mutant.span) if not isinstance(node, ast.stmt)]
    if default := syntax.parameter(mutant.span):
        spans.append((syntax.spans[default[0]][0], syntax.spans[default[1]][1]))
    elif "#" not in text[first:last]:
        spans.append((first, last))
    lengths = {span: len(_tight(text[slice(*span)])) for span in (*spans, mutant.span)}
    low, high = max(lengths, key=lambda span: lengths[span] if lengths[span] <= _QUOTED else -lengths[span])
    if high - low < 12:  # too little context, as for one operator in a long formula
        longer = (span for span in lengths if 12 <= lengths[span] <= _LONGEST)
        low, high = min(longer, key=lengths.__getitem__, default=(low, high))
    old, new = _tight(text[low:high]), _tight(text[low:start] + mutant.mutant.replacement + text[end:high])
    return _cut(old), "" if new == "pass" else _cut(new)


def _cut(code: str) -> str:
    return textwrap.shorten(code, _LONGEST, placeholder=" ...")


def _tight(code: str) -> str:
    return " ".join(code.split()).replace("( ", "(").replace(", )", ")").replace(" )", ")").strip(", ")


FIXTURE = "fixed_seed"


@dataclass(frozen=True, eq=False)
class NewTest:
    trial: ReplayTrial
    #: The mutants that it kills, which are all in one file.
    mutants: tuple[Candidate, ...]
    #: Names to choose from, the shortest first.
    names: tuple[str, ...]
    imports: frozenset[str]
    body: tuple[str, ...]

    @property
    def kind(self) -> str:
        case = self.trial.case
        if case.is_trajectory and not self.trial.raises:
            return "trajectory"
        return "varied" if case.changes else "golden"

    def lines(self, name: str, own_imports: Collection[str] = ()) -> list[str]:
        """Returns the function's lines. `own_imports` go inside it, since they would clash at the top."""
        local = [f"    {line}" for line in sorted(own_imports)]
        head = f"def {name}({FIXTURE}):" if self.trial.draws else f"def {name}():"
        return [head, *docstring(self.mutants), *local, *([""] if local else []), *self.body]


def write(
    trial: ReplayTrial, mutants: Collection[Candidate], used_helpers: Collection[str], pattern: str
) -> NewTest:
    """Writes a trial as a test that kills `mutants`. `pattern` is a result of `naming`."""
    script, imports = trial.script, set(trial.script.imports)
    dropping = [re.sub(r"^( *)result = | as result(?=:$)", r"\1", line) for line in script.act]
    if trial.raises:
        head, more = assertions.raising(trial.checks[0])
        statements, imports = [*script.setup, head, *(f"    {line}" for line in dropping)], imports | more
    else:
        expected = _expected(trial)
        rest = {each for each in mutants if trial.broken[each].isdisjoint(expected)}
        asserted = sorted({*expected, *set_cover.assertions(trial, rest)})
        is_read = script.rest or any("result" in trial.checks[at]["expression"] for at in asserted)
        statements = [*script.setup, *(script.act if is_read else dropping), *script.rest]
        for at in asserted:
            lines, more = assertions.assertion(trial.checks[at], used_helpers)
            if _is_untouched(trial, at):
                statements.append("# The caller's values must stay as they were.")
            statements += [line for line in lines if line not in statements]
            imports |= more
    body = [line if statement else "" for statement in statements for line in wrapped(statement)]
    ordered = tuple(sorted(mutants, key=lambda each: (each.span, each.mutant.id)))
    names = tuple(pattern.format(name) for name in _names(trial))
    return NewTest(trial, ordered, names, frozenset(imports), tuple(body))


def naming(names: Collection[str]) -> str:
    """Returns the pattern, such as `test_{}`, that the project's test functions or files follow."""
    if names and not any(name.startswith("test") for name in names):
        for at, pattern in ((0, "{}_{{}}"), (-1, "{{}}_{}")):
            [(word, count)] = Counter(name.split("_")[at] for name in names).most_common(1)
            if word.isidentifier() and count == len(names):
                return pattern.format(word)
    return "test_{}"


def _expected(trial: ReplayTrial) -> list[int]:
    """Returns the index of the main result's check, which is asserted even if no mutant needs it."""
    if trial.case.is_construction or trial.checks[0].get("text") == "None":
        return []
    numbers = (at for at, check in enumerate(trial.checks) if check.get("rtol") and check["shape"])
    return [next(numbers, 0) if trial.case.is_trajectory else 0]


def _is_untouched(trial: ReplayTrial, at: int) -> bool:
    check = trial.checks[at]
    if at == 0 or not check.get("values") or check["kind"] not in ("tensor", "array"):
        return False
    values = [float(f"{each:.6g}") if type(each) is float else each for each in check["values"]]
    given = literal(nested(values, check["shape"]))
    return any(line.startswith(f"{check['expression']} = ") and given in line for line in trial.script.setup)


def _name_rank(argument: CallArgument) -> int:
    """Ranks arguments for a test's name: a flag or a special value says more than a number."""
    value = argument.value
    if value is False:
        return 1
    return 0 if value is True or label(argument) != argument.name else 2


def _names(trial: ReplayTrial) -> tuple[str, ...]:
    case, on = trial.case, trial.case.call.on
    calls = [*([on.call] if isinstance(on, CapturedObject) else []), case.call]
    passed = [each for call in calls for each in call.arguments if each.passing == "keyword"]
    if trial.raises:  # an ordinary value is unlikely to have caused the error
        passed = [each for each in passed if label(each) != each.name and not case.changes]
    changes = [each for each in reversed(case.changes) if each != "gradient"]
    traits = [*changes, *map(label, sorted(passed, key=_name_rank))]
    traits = list(dict.fromkeys(filter(None, map(snake, traits))))
    subject = case.subject.rpartition(".")[0] if case.is_trajectory and not trial.raises else case.subject
    stem = snake(subject)[:48] or "call"
    if trial.raises:
        stem += "_rejects" if traits else "_raises"
        traits = [each.replace("other_", "bad_") for each in traits]
        return tuple("_".join([stem, "_and_".join(traits[:count])]).rstrip("_") for count in (1, 2))
    stem += "_trajectory" if case.is_trajectory else "_gradient" if case.backward else ""
    is_bare = not (case.is_trajectory or case.backward)
    first = f"{stem}_keeps_its_{'settings' if case.is_construction else 'values'}" if is_bare else stem
    longer = [f"{stem}_with_{'_and_'.join(traits[:count])}" for count in (1, 2, 3) if traits[count - 1 :]]
    longer = [name.replace("_with_no_", "_without_") for name in longer]
    numbers = (each for each in case.call.arguments if type(each.value) in (bool, int, float))
    spare = [f"{stem}_at_{snake(f'{each.name} {each.value}'.replace('-', 'minus '))}" for each in numbers]
    return (*(longer or [first]), *spare)
