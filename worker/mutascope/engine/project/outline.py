"""Finds the tests, functions and import-time code of a Python file without running it."""

import ast
import re
from collections.abc import Collection, Iterator

from mutascope import syntax
from mutascope.json_input import collector_paused
from mutascope.syntax.queries import FunctionNode

_IMPORTS = (ast.Import, ast.ImportFrom)


def parse(data: bytes) -> ast.Module | None:
    with collector_paused():
        return syntax.try_parse(data)


def functions(node: ast.AST, prefix: str = "") -> Iterator[tuple[str, FunctionNode]]:
    """Yield the functions and methods that are not nested in a function, with names like `Class::method`."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, FunctionNode):
            yield prefix + child.name, child
        elif isinstance(child, ast.ClassDef):
            yield from functions(child, f"{prefix}{child.name}::")
        elif not isinstance(child, ast.expr):
            yield from functions(child, prefix)


def rows(function: FunctionNode) -> range:
    first = min(node.lineno for node in (function, *function.decorator_list))
    return range(first, (function.end_lineno or first) + 1)


def is_test_function(function: FunctionNode) -> bool:
    is_fixture = any("fixture" in syntax.unparse(decorator) for decorator in function.decorator_list)
    return function.name.startswith("test") and not is_fixture


def import_time_text(data: bytes, ran: Collection[int], holds_tests: bool) -> bytes:
    """The file without the function bodies that its import does not run, and without its tests."""
    tree = parse(data)
    if tree is None:
        return data
    dropped: set[int] = set()
    for _, function in functions(tree):
        body = range(function.body[0].lineno, rows(function).stop)
        if holds_tests and is_test_function(function):
            dropped.update(rows(function))
        elif not any(line in ran for line in body):
            dropped.update(body)
    # Drop a test file's import statements, since each imported module is hashed separately.
    for node in tree.body if holds_tests else ():
        if isinstance(node, _IMPORTS) and not any(
            other.lineno == node.lineno for other in set(tree.body) - {node}
        ):
            dropped.update(range(node.lineno, (node.end_lineno or node.lineno) + 1))
    in_text = set(_rows_in_text(tree, dropped))
    lines = ((number, line) for number, line in enumerate(data.splitlines(), 1) if number not in dropped)
    return b"\n".join(line for number, line in lines if line.strip() or number in in_text)


def _rows_in_text(tree: ast.AST, dropped: set[int]) -> Iterator[int]:
    pending = [tree]
    for node in pending:
        spanned = range(getattr(node, "lineno", 0), getattr(node, "end_lineno", None) or 0)
        if isinstance(node, (ast.Constant, ast.JoinedStr)):
            yield from spanned
        elif (
            not dropped.issuperset(spanned) or not hasattr(node, "lineno") or hasattr(node, "decorator_list")
        ):
            pending += ast.iter_child_nodes(node)


def holds_tests(data: bytes) -> bool:
    return bool(re.search(rb"\bdef test|\bimport (pytest|unittest)\b", data))


def has_examples(data: bytes) -> bool:
    return b">>> " in data or b"```py" in data


def words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))
