"""The `ast` nodes of a text with their character offsets."""

import ast
import functools
import re
from bisect import bisect_left
from itertools import accumulate
from typing import Any

from mutascope.syntax import try_parse
from mutascope.syntax.queries import FunctionNode, first_line
from mutascope.syntax.tokens import code_start

Span = tuple[int, int]
_Located = ast.stmt | ast.expr | ast.keyword | ast.arg


class NodeSpans:
    """A parsed text that converts node positions to offsets. The tree is empty if it does not parse."""

    def __init__(self, text: str) -> None:
        self.text, self.tree = text, try_parse(text) or ast.Module([], [])
        #: The lines keep their endings.
        self.lines: list[str] = re.findall(r"[^\r\n]*(?:\r\n?|\n|\Z)", text[code_start(text) :])
        self._starts = list(accumulate(map(len, self.lines), initial=code_start(text)))
        self._widths: dict[int, list[int]] = {}

    def offset(self, line: int | None, column: int | None) -> int:
        """Converts a position of `ast`, whose columns count UTF-8 bytes."""
        row, column = (line or 1) - 1, column or 0
        if not self.lines[row].isascii():
            if row not in self._widths:
                self._widths[row] = [0, *accumulate(len(each.encode()) for each in self.lines[row])]
            column = bisect_left(self._widths[row], column)
        return self._starts[row] + column

    def span(self, node: _Located) -> Span:
        return self.offset(node.lineno, node.col_offset), self.offset(node.end_lineno, node.end_col_offset)

    @functools.cached_property
    def spans(self) -> dict[ast.AST, Span]:
        return {node: self.span(node) for node in ast.walk(self.tree) if isinstance(node, _Located)}

    def around(self, span: Span) -> list[ast.AST]:
        """Returns the nodes that contain the span, outermost first."""
        return [node for node, (start, end) in self.spans.items() if start <= span[0] and span[1] <= end]

    def path_to(self, span: Span) -> list[ast.AST]:
        """Like `around`, but quicker for a few questions. A definition includes its decorators here."""
        path: list[ast.AST] = [self.tree]
        while inner := next(
            (each for each in ast.iter_child_nodes(path[-1]) if self._holds(each, span)), None
        ):
            path.append(inner)
        return path[1:]

    def _holds(self, node: Any, span: Span) -> bool:
        if not hasattr(node, "lineno"):
            return any(self._holds(each, span) for each in ast.iter_child_nodes(node))
        start, end = self.span(node)
        if getattr(node, "decorator_list", None):
            start = self.offset(first_line(node), 0)
        return start <= span[0] and span[1] <= end

    def parameter(self, span: Span) -> tuple[ast.arg, ast.expr] | None:
        """Returns the parameter whose default value contains the span, and that default."""
        nodes = self.around(span)
        for given in (node.args for node in nodes if isinstance(node, FunctionNode)):
            for name, value in (
                *zip([*given.posonlyargs, *given.args][::-1], given.defaults[::-1], strict=False),
                *zip(given.kwonlyargs, given.kw_defaults, strict=True),
            ):
                if value and value in nodes:
                    return name, value
        return None


@functools.lru_cache(maxsize=4)
def spans_of(text: str) -> NodeSpans:
    return NodeSpans(text)
