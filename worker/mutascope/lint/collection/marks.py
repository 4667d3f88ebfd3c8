"""Finds the pytest marks that apply to a test, and the cases of its `parametrize` marks."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from mutascope.lint.analysis.names import AssignedValue, ExternalName, NameResolver
from mutascope.lint.collection.collected_test import CollectedTest
from mutascope.syntax.queries import argument, as_call, last_name
from mutascope.syntax.scopes import CodeScope


class PytestMark(NamedTuple):
    #: Such as `pytest.mark.skip`.
    name: str
    #: The mark's call. A mark without parentheses gets a call with no arguments.
    call: ast.Call
    #: Where the call's names are looked up.
    scope: CodeScope
    #: The function, class or module that has the mark. `line` is where the mark is written.
    bearer: CodeScope
    line: int


def marks_of(names: NameResolver, subject: CollectedTest) -> Iterator[PytestMark]:
    for bearer in dict.fromkeys((subject.function, *subject.classes, *subject.owners, subject.module)):
        written = [(bearer.parent or bearer, each) for each in bearer.decorators]
        if not bearer.is_function and (value := fixed_value(bearer, "pytestmark")):
            written += ((bearer, each) for each in getattr(value, "elts", [value]))
        for place, node in written:
            scope, mark = resolved(names, place, node)
            call = as_call(mark)
            if isinstance(target := names.targets(scope, call.func)[0], ExternalName):
                yield PytestMark(target.name, call, scope, bearer, node.lineno)


def fixed_value(scope: CodeScope, name: str) -> ast.expr | None:
    """Return the value of a name that is assigned exactly once, and unconditionally."""
    match scope.bindings.get(name):
        case [binding] if binding.value and scope.body.statement(binding.site) not in scope.body.parents:
            return binding.value
    return None


def resolved(names: NameResolver, scope: CodeScope, node: ast.expr) -> tuple[CodeScope, ast.expr]:
    """If the node names a constant, return its scope and assigned value. Otherwise return the arguments."""
    if isinstance(node, ast.Name | ast.Attribute):
        match names.targets(scope, node):
            case [AssignedValue() as value]:
                statement = value.scope.body.statement(value.node)
                if statement not in value.scope.body.parents and fixed_value(value.scope, last_name(node)):
                    return value
    return scope, node


def cases_of(names: NameResolver, mark: PytestMark) -> tuple[CodeScope, list[ast.expr]] | None:
    """Return the cases of a `parametrize` mark with their scope, if the source lists them."""
    given = argument(mark.call, 1, "argvalues")
    if not mark.name.endswith("mark.parametrize") or not given:
        return None
    scope, node = resolved(names, mark.scope, given)
    match node:
        case ast.List(elts=[]) if isinstance(given, ast.Name) and _is_filled_later(scope, given.id):
            return None
        case ast.List(elts=[]) if isinstance(given, ast.Attribute):
            return None
        case ast.List(elts=cases) | ast.Tuple(elts=cases):
            return scope, cases
        case ast.Call(func=ast.Name(id="range"), args=[ast.Constant(value=0)]):
            return scope, []
    return None


def _is_filled_later(scope: CodeScope, name: str) -> bool:
    pattern = re.compile(rf"\b{name}\s*(?:[.\[]|\+=)")
    return name in scope.uses or any(map(pattern.search, scope.file.lines))
