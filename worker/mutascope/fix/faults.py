"""The docstring of a new test: the faults that it guards against."""

import ast
import functools
import re
import textwrap
import warnings
from collections.abc import Sequence

from mutascope.fix.literals import WIDTH
from mutascope.mutate.generate import Candidate

_QUOTED, _LONGEST, _EXAMPLES = 40, 76, 2


def docstring(mutants: Sequence[Candidate]) -> list[str]:
    """The examples are from different lines, and are those that read best."""
    ranked = sorted(mutants, key=_obscurity)
    first = {each.mutant.start.line: each for each in reversed(ranked)}.values()
    distinct = {_quoted(each): each for each in first}.values()
    shown = sorted(sorted(distinct, key=_obscurity)[:_EXAMPLES], key=lambda each: each.span)
    functions = list(dict.fromkeys(each.mutant.function or each.source.path for each in mutants))
    where = (
        " and ".join(functions)
        if len(functions) <= 2
        else f"{functions[0]} and {len(functions) - 1} more functions"
    )
    count = "a fault" if len(mutants) == 1 else f"{len(mutants)} faults"
    head = f"Guards against {count} in {where}{', such as' * (len(shown) < len(mutants))}:"
    lines = textwrap.wrap(_escaped(head), WIDTH - 7)
    lines = [f'"""{lines[0]}', *lines[1:], ""]
    for each in shown:
        old, new = map(_escaped, _quoted(each))
        one = f"{old}  ->  {new or '(left out)'}"
        lines += [one] if len(one) <= WIDTH - 4 else [old, f"    ->  {new or '(left out)'}"]
    return [f"    {line}" if line else "" for line in (*lines, '"""')]


def _obscurity(mutant: Candidate) -> tuple[bool, int]:
    old, new = _quoted(mutant)
    return "XX" in new or "..." in old, abs(len(old) + len(new) - 50)


def _escaped(text: str) -> str:
    return text.encode("unicode_escape").decode().replace('"""', r"\"\"\"")


def _quoted(mutant: Candidate) -> tuple[str, str]:
    """The edit before and after, within the largest piece of code around it that is still short."""
    text, (start, end) = mutant.source.text, mutant.span
    first, last = text.rfind("\n", 0, start) + 1, (text.find("\n", end) + 1 or len(text) + 1) - 1
    spans = [(first, last)] * ("#" not in text[first:last]) + _expressions(text)
    around = [span for span in spans if span[0] <= start and end <= span[1]]
    short = [span for span in around if len(_tight(text[slice(*span)])) <= _QUOTED]
    low, high = max(short, key=lambda span: span[1] - span[0], default=mutant.span)
    if high - low < 12:  # as for one operator in a long formula
        low, high = max(first, start - 28), min(last, max(end, start + 28))
        low += len(re.match(r"[\w.]*", text[low:start])[0]) * (low > first)  # type: ignore[index]
        high -= len(re.search(r"[\w.]*$", text[end:high])[0]) * (high < last)  # type: ignore[index]
    old, new = _tight(text[low:high]), _tight(text[low:start] + mutant.mutant.replacement + text[end:high])
    new = "" if new == "pass" else new
    return textwrap.shorten(old, _LONGEST, placeholder=" ..."), textwrap.shorten(
        new, _LONGEST, placeholder=" ..."
    )


def _tight(code: str) -> str:
    return " ".join(code.split()).replace("( ", "(").replace(", )", ")").replace(" )", ")").strip(", ")


@functools.lru_cache(maxsize=4)
def _expressions(text: str) -> list[tuple[int, int]]:
    """Their spans, with those of keywords and of parameters with their defaults."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
    except (SyntaxError, RecursionError):
        return []
    lines, starts = text.replace("\r\n", " \n").replace("\r", "\n").split("\n"), [0]
    for line in lines:
        starts.append(starts[-1] + len(line) + 1)

    def offset(line: int | None, column: int | None) -> int:
        row = (line or 1) - 1
        return starts[row] + len(lines[row].encode()[:column].decode(errors="ignore"))

    pairs: list[tuple[ast.expr | ast.keyword | ast.arg, ast.expr | ast.keyword]] = []
    for node in ast.walk(tree):
        if isinstance(node, (ast.expr, ast.keyword)):
            pairs.append((node, node))
        elif isinstance(node, ast.arguments):
            pairs += zip([*node.posonlyargs, *node.args][::-1], node.defaults[::-1], strict=False)
            pairs += [
                (name, value) for name, value in zip(node.kwonlyargs, node.kw_defaults, strict=True) if value
            ]
    return [
        (offset(one.lineno, one.col_offset), offset(other.end_lineno, other.end_col_offset))
        for one, other in pairs
    ]
