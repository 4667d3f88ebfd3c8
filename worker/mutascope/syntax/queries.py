"""Small questions about an `ast` node, such as its name, its arguments or its constant value."""

import ast
import functools
import re

from mutascope.syntax import unparse

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef
DefinitionNode = FunctionNode | ast.ClassDef

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


def chain(node: ast.AST) -> tuple[ast.AST, list[str]]:
    """Splits `f().a.b` into the node `f()` and the names `["a", "b"]`."""
    names = []
    while isinstance(node, ast.Attribute):
        names.append(node.attr)
        node = node.value
    return node, names[::-1]


def last_name(node: ast.AST) -> str:
    """Returns "b" for `b`, `a.b` and `a.b()`, and "" for any other kind of node."""
    node = node.func if isinstance(node, ast.Call) else node
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""


@functools.lru_cache(maxsize=4096)
def words(name: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in _WORD.findall(name))


def argument(call: ast.Call, position: int | None, *names: str) -> ast.expr | None:
    if position is not None and position < len(call.args):
        is_starred = any(isinstance(each, ast.Starred) for each in call.args[: position + 1])
        return None if is_starred else call.args[position]
    return next((keyword.value for keyword in call.keywords if keyword.arg in names), None)


def arguments(node: ast.AST | None) -> list[ast.expr]:
    """Returns the values of all of a call's arguments, and none for any other kind of node."""
    return [*node.args, *(each.value for each in node.keywords)] if isinstance(node, ast.Call) else []


def as_call(node: ast.expr) -> ast.Call:
    """Treats a decorator without parentheses as a call with no arguments."""
    return node if isinstance(node, ast.Call) else ast.Call(node, [], [])


def elements(node: ast.expr) -> list[ast.expr]:
    """Returns the items of a list or tuple, or else the node alone."""
    return node.elts if isinstance(node, ast.List | ast.Tuple) else [node]


def constant(node: ast.AST | None) -> object:
    return node.value if isinstance(node, ast.Constant) else None


def strings(node: ast.expr | None) -> list[str]:
    """Returns the value of a string literal, or the string literals in a list or tuple."""
    return [text for text in map(constant, elements(node) if node else ()) if isinstance(text, str)]


def quoted(node: ast.AST, width: int = 50) -> str:
    text = unparse(node)
    return f"`{text if len(text) <= width else text[: width - 3] + '...'}`"


def is_stub(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Pass) or (
        isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    )


def root_name(node: ast.AST) -> str:
    """Returns "a" for `a.b[0].c()`."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""


def name_of(node: ast.AST) -> str:
    """Returns the name of a variable, attribute or string key, without leading underscores."""
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name) | ast.Subscript(slice=ast.Constant(str(name))):
            return name.lstrip("_")
    return ""


def line_of(node: ast.AST) -> int:
    return getattr(node, "lineno", 0)


def first_line(definition: DefinitionNode) -> int:
    """Returns the line of the first decorator or else of the definition, as `co_firstlineno` does."""
    return min(each.lineno for each in (definition, *definition.decorator_list))


def place_of(node: ast.AST) -> tuple[int, int]:
    """Return the line and the column, which also orders statements that share a line."""
    return line_of(node), getattr(node, "col_offset", 0)
