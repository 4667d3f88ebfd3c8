"""The `ast` nodes of a text with their character offsets."""

import ast
import functools

from mutascope.syntax import parse

Span = tuple[int, int]
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
DEFINITIONS = (*FUNCTIONS, ast.ClassDef)


class NodeSpans:
    """Empty for a file that cannot be parsed."""

    def __init__(self, text: str) -> None:
        try:
            self.tree = parse(text)
        except SyntaxError:
            self.tree = ast.Module([], [])
        self._lines, self._starts = text.replace("\r\n", " \n").replace("\r", "\n").split("\n"), [0]
        for line in self._lines:
            self._starts.append(self._starts[-1] + len(line) + 1)
        kinds = (ast.stmt, ast.expr, ast.keyword, ast.arg)
        self.spans: dict[ast.AST, Span] = {
            node: (
                self._offset(node.lineno, node.col_offset),
                self._offset(node.end_lineno, node.end_col_offset),
            )
            for node in ast.walk(self.tree)
            if isinstance(node, kinds)
        }

    def _offset(self, line: int | None, column: int | None) -> int:
        row = (line or 1) - 1
        return self._starts[row] + len(self._lines[row].encode()[:column].decode(errors="ignore"))

    def around(self, span: Span) -> list[ast.AST]:
        """Outermost first."""
        return [node for node, (start, end) in self.spans.items() if start <= span[0] and span[1] <= end]

    def parameter(self, span: Span) -> tuple[ast.arg, ast.expr] | None:
        """The one whose default holds the span, with that default."""
        nodes = self.around(span)
        for given in (node.args for node in nodes if isinstance(node, FUNCTIONS)):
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


def name_of(node: ast.AST) -> str:
    """What a variable, an attribute or a key is called, without leading underscores."""
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name) | ast.Subscript(slice=ast.Constant(str(name))):
            return name.lstrip("_")
    return ""
