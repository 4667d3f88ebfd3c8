"""Cuts a Python file into the units that a mark can be tied to, and digests each without its layout."""

import ast
import itertools
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from mutascope.syntax import try_parse
from mutascope.syntax.queries import DefinitionNode, FunctionNode
from mutascope.syntax.spans import NodeSpans
from mutascope.syntax.tokens import literal_key
from mutascope.text import digest_of

_MAX_PARSED = 2**21


def digest(*parts: object) -> str:
    return digest_of(*parts)[:16]


def parsed(text: str) -> ast.Module | None:
    return try_parse(text) if len(text) <= _MAX_PARSED else None


def shape(root: ast.AST, without: Collection[str] = ()) -> str:
    """Digests a tree, ignoring docstrings and those fields of the root that `without` names."""
    words: list[str] = []
    pending: list[Any] = [root]
    while pending:
        item = pending.pop()
        if type(item) is ast.Constant:
            words.append(f"<{literal_key(item.value)}>")
        elif isinstance(item, ast.AST):
            words.append(f"({type(item).__name__}")
            pending.append(")")
            for name in sorted(set(item._fields).difference(without) if item is root else item._fields):
                value = getattr(item, name, None)
                if type(value) is list:
                    value = list(_significant(item, value))
                # Skip empty fields, so that fields added by newer Pythons do not change the digest.
                if value is not None and value != [] and name != "ctx":
                    pending += (*value, f"{name}=") if type(value) is list else (value, f"{name}=")
        else:
            words.append(str(item))
    return digest(" ".join(words))


def _significant(parent: ast.AST, children: list[Any]) -> Iterator[Any]:
    if type(parent) is not ast.JoinedStr:
        yield from (each for each in children if not _is_docstring(each))
        return
    # Python versions split an f-string's text differently, so join adjacent pieces.
    for is_text, run in itertools.groupby(children, lambda each: type(each) is ast.Constant):
        if not is_text:
            yield from run
        elif text := "".join(each.value for each in run):
            yield ast.Constant(text)


def _is_docstring(node: Any) -> bool:
    return type(node) is ast.Expr and type(node.value) is ast.Constant and type(node.value.value) is str


_BLOCKS = "body", "handlers", "orelse", "finalbody", "cases"


@dataclass(eq=False, slots=True)
class CodeUnit:
    """What a mark is tied to: an outermost function, or a statement or block header outside functions."""

    start: int
    end: int
    #: A digest of its own name and of the classes and conditions around it.
    name: str
    node: ast.AST
    is_header: bool


class CodeUnits:
    def __init__(self, text: str) -> None:
        """Finds the units of a text. A text that cannot be parsed has none."""
        self._nodes = NodeSpans(text if len(text) <= _MAX_PARSED else "")
        self._all: list[CodeUnit] = []
        self._codes: dict[CodeUnit, str] = {}
        self._add(self._nodes.tree.body)
        self._starts = [unit.start for unit in self._all]
        self._by_name: dict[str, list[CodeUnit]] = defaultdict(list)
        for unit, following in zip(self._all, [*self._starts[1:], len(text)], strict=False):
            unit.end = min(unit.end, following)
            self._by_name[unit.name].append(unit)

    def holding(self, low: int, high: int) -> CodeUnit | None:
        place = bisect_right(self._starts, low)
        return self._all[place - 1] if place and high <= self._all[place - 1].end else None

    def code(self, unit: CodeUnit) -> str:
        """Digests a unit. Duplicates also hash their rank and count, so one cannot take another's marks."""
        if unit not in self._codes:
            namesakes = self._by_name[unit.name]
            shapes = {each: shape(each.node, _BLOCKS if each.is_header else ()) for each in namesakes}
            totals, ranks = Counter(shapes.values()), Counter[str]()
            for each, own in shapes.items():
                ranks[own] += 1
                self._codes[each] = digest(each.name, own, ranks[own], totals[own])
        return self._codes[unit]

    def _add(self, body: Iterable[ast.AST]) -> None:
        """Adds units in source order. It uses no recursion, since a long `elif` chain is deeply nested."""
        pending: list[tuple[Any, str]] = [(node, "") for node in body][::-1]
        while pending:
            node, scope = pending.pop()
            is_named = isinstance(node, DefinitionNode)
            name = digest(scope, node.name) if is_named else scope
            is_function = isinstance(node, FunctionNode)
            blocks = [] if is_function else [each for each in _BLOCKS if hasattr(node, each)]
            self._all.append(CodeUnit(*self._span(node), name, node, bool(blocks)))
            for field in reversed(blocks):
                inner = name if is_named else digest(scope, shape(node, _BLOCKS), field)
                pending += ((child, inner) for child in reversed(getattr(node, field)))

    def _span(self, node: Any) -> tuple[int, int]:
        decorators = getattr(node, "decorator_list", ())
        # a `case` has no position
        first, last = (node.pattern, node.body[-1]) if hasattr(node, "guard") else (node, node)
        first = decorators[0] if decorators else first
        start = self._nodes.offset(first.lineno, first.col_offset)
        start = self._nodes.text.rfind("@", 0, start) if decorators else start
        return start, self._nodes.offset(last.end_lineno, last.end_col_offset)
