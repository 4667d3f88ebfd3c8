"""Cuts a Python file into the pieces of code on which a mark may rest."""

import ast
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from mutascope.report.lines import Lines
from mutascope.report.triage.shapes import digest, parsed, shape

_FUNCTIONS = ast.FunctionDef, ast.AsyncFunctionDef
_BLOCKS = "body", "handlers", "orelse", "finalbody", "cases"


@dataclass(eq=False, slots=True)
class Unit:
    """An outermost function, or a statement or a header outside of any."""

    start: int
    end: int
    #: Stands for its own name, the classes around it and the conditions that it is under.
    name: str
    node: ast.AST
    is_header: bool


class Units:
    def __init__(self, lines: Lines) -> None:
        """There are none where the text cannot be parsed."""
        self._lines = lines
        self._widths: dict[int, list[int]] = {}
        self._all: list[Unit] = []
        self._codes: dict[Unit, str] = {}
        if tree := parsed(lines.text.removeprefix("\ufeff")):
            self._add(tree.body)
        self._starts = [unit.start for unit in self._all]
        self._by_name: dict[str, list[Unit]] = defaultdict(list)
        for unit, following in zip(self._all, [*self._starts[1:], len(lines.text)], strict=False):
            unit.end = min(unit.end, following)
            self._by_name[unit.name].append(unit)

    def holding(self, low: int, high: int) -> Unit | None:
        place = bisect_right(self._starts, low)
        return self._all[place - 1] if place and high <= self._all[place - 1].end else None

    def code(self, unit: Unit) -> str:
        """Twins are counted as well as ranked, or the second would step in when the first changes."""
        if unit not in self._codes:
            shapes = {each: shape(each.node, _BLOCKS * each.is_header) for each in self._by_name[unit.name]}
            totals, ranks = Counter(shapes.values()), Counter[str]()
            for each, own in shapes.items():
                ranks[own] += 1
                self._codes[each] = digest(each.name, own, ranks[own], totals[own])
        return self._codes[unit]

    def _add(self, body: Iterable[ast.AST]) -> None:
        """In the order of the source. Not recursive, since each `elif` is a level deeper."""
        pending: list[tuple[Any, str]] = [(node, "") for node in body][::-1]
        while pending:
            node, scope = pending.pop()
            is_named = isinstance(node, (*_FUNCTIONS, ast.ClassDef))
            name = digest(scope, node.name) if is_named else scope
            blocks = [] if isinstance(node, _FUNCTIONS) else [each for each in _BLOCKS if hasattr(node, each)]
            self._all.append(Unit(*self._span(node), name, node, bool(blocks)))
            for field in reversed(blocks):
                inner = name if is_named else digest(scope, shape(node, _BLOCKS), field)
                pending += ((child, inner) for child in reversed(getattr(node, field)))

    def _span(self, node: Any) -> tuple[int, int]:
        decorators = getattr(node, "decorator_list", ())
        first, last = (node.pattern, node.body[-1]) if hasattr(node, "guard") else (node, node)  # a `case`
        first = decorators[0] if decorators else first
        start = self._offset(first.lineno, first.col_offset)
        start = self._lines.text.rfind("@", 0, start) if decorators else start
        return start, self._offset(last.end_lineno, last.end_col_offset)

    def _offset(self, number: int, column: int) -> int:
        """The parser's columns are bytes."""
        row = number - 1
        line = self._lines.lines[row]
        if not line.isascii():
            if row not in self._widths:
                self._widths[row] = [0, *accumulate(len(each.encode()) for each in line)]
            column = bisect_left(self._widths[row], column + 3 * (row == 0 and line[0] == "\ufeff"))
        return self._lines.starts[row] + column
