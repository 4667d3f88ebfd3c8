"""The docstring of a new test: the faults that it guards against."""

import ast
import textwrap
from collections import Counter
from collections.abc import Sequence

from mutascope.fix.codegen.literals import WIDTH
from mutascope.mutate.generate import Candidate
from mutascope.syntax.spans import spans_of

_QUOTED, _LONGEST, _EXAMPLES = 40, 76, 2


def docstring(mutants: Sequence[Candidate]) -> list[str]:
    """The examples are from different lines, and are those that read best."""
    ranked = sorted(mutants, key=_readability_rank)
    first = {each.mutant.start.line: each for each in reversed(ranked)}.values()
    distinct = {_quoted(each): each for each in first}.values()
    shown = sorted(sorted(distinct, key=_readability_rank)[:_EXAMPLES], key=lambda each: each.span)
    counts = Counter(each.mutant.function or each.source.path for each in mutants)
    functions = [name for name, _ in counts.most_common()]
    where = (
        " and ".join(functions)
        if len(functions) <= 2
        else f"{functions[0]} and {len(functions) - 1} more functions"
    )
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
    """The edit before and after, within the largest piece of code around it that is still short."""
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
    if high - low < 12:  # as for one operator in a long formula
        longer = (span for span in lengths if 12 <= lengths[span] <= _LONGEST)
        low, high = min(longer, key=lengths.__getitem__, default=(low, high))
    old, new = _tight(text[low:high]), _tight(text[low:start] + mutant.mutant.replacement + text[end:high])
    return _cut(old), "" if new == "pass" else _cut(new)


def _cut(code: str) -> str:
    return textwrap.shorten(code, _LONGEST, placeholder=" ...")


def _tight(code: str) -> str:
    return " ".join(code.split()).replace("( ", "(").replace(", )", ")").replace(" )", ")").strip(", ")
