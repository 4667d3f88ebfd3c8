"""Finds out whether the tests can lead the project to register a function with `atexit`.

Watching the baseline's registrations would not do, since a mutant may take a branch that the baseline did
not. So the search goes by names, from `atexit` to its callers, until it meets a function that has run.
"""

import ast
from collections.abc import Collection, Iterator, Mapping

from mutascope.engine.project import outline
from mutascope.syntax.queries import FunctionNode

#: The function in which a node lies, and the name by which that is called. None outside functions.
_Caller = tuple[FunctionNode, str] | None


def may_register(files: Mapping[str, bytes], lines_run: Mapping[str, Collection[int]]) -> bool:
    """Whether code that has run names `atexit`, or names a function that leads there."""
    names, pending = {"atexit"}, ["atexit"]
    trees: dict[str, ast.AST | None] = {}
    while pending:
        name = pending.pop()
        for path in (path for path, data in files.items() if name.encode() in data):
            if path not in trees:
                trees[path] = outline.parse(files[path])
            tree = trees[path]
            if tree is None:
                return True
            found = set(_aliases(tree, name))
            for caller in _callers(tree, name):
                if caller is None or _has_run(caller[0], lines_run[path]):
                    return True
                found.add(caller[1])
            if "*" in found:
                return True
            pending += found - names
            names |= found
    return False


def _aliases(tree: ast.AST, name: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            is_its_module = isinstance(node, ast.ImportFrom) and node.module == name == "atexit"
            yield from (each.asname or each.name for each in node.names if is_its_module or each.name == name)


def _callers(tree: ast.AST, name: str) -> Iterator[_Caller]:
    pending: list[tuple[ast.AST, _Caller, str]] = [(tree, None, "")]
    while pending:
        node, caller, owner = pending.pop()
        match node:
            case ast.Name(id=word) | ast.Attribute(attr=word) if word == name:
                yield caller
            case ast.Call(args=arguments):  # as in `import_module("atexit")` or `getattr(module, "start")`
                if any(isinstance(each, ast.Constant) and each.value == name for each in arguments):
                    yield caller
            case ast.If(test=ast.Compare(ast.Name("__name__"), [ast.Eq()], [ast.Constant("__main__")])):
                pending += [(child, caller, owner) for child in node.orelse]
                continue
            case ast.ClassDef():
                owner = node.name
        inner, body = caller, list[ast.stmt]()
        if isinstance(node, FunctionNode) and caller is None:
            inner, body = (node, owner if owner and node.name.endswith("__") else node.name), node.body
        pending += [(each, inner if each in body else caller, owner) for each in ast.iter_child_nodes(node)]


def _has_run(function: FunctionNode, lines: Collection[int]) -> bool:
    return any(line in lines for line in range(function.body[0].lineno, (function.end_lineno or 0) + 1))
