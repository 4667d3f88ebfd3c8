"""The expression behind a name that a test gets from its file: a constant or a plain fixture."""

import ast
import re

from mutascope.diagnose.lint.fixtures import fixture_mark
from mutascope.diagnose.lint.names import Names, Value
from mutascope.diagnose.lint.scopes import Scope


def given(names: Names, scope: Scope, name: str) -> Value | None:
    module = scope.module
    if len(bindings := module.bindings.get(name, [])) != 1:
        return None
    (binding,) = bindings
    if scope.holder(name) is module:
        return Value(module, binding.value) if binding.value and not _is_replaced(module, name) else None
    # A class may have a fixture of its own, and a helper's parameter is no fixture.
    is_asked_for = [type(each.node) for each in scope.bindings.get(name, ())] == [ast.arg]
    if not is_asked_for or scope.parent is not module or not scope.name.startswith("test"):
        return None
    match binding.node:
        case ast.FunctionDef() if fixture_mark(names, fixture := module.child(binding.node)):
            match fixture.statements:
                case [
                    ast.Return(value=ast.expr() as value)
                    | ast.Expr(value=ast.Yield(value=ast.expr() as value))
                ]:
                    return None if _is_replaced(module, name) else Value(fixture, value)
    return None


def _is_replaced(module: Scope, name: str) -> bool:
    """Whether `global`, or a string as in `parametrize` and `patch`, may give the name another value."""
    pattern = re.compile(rf"""(?:\bglobal\b|["']).*\b{name}\b""")
    return any(map(pattern.search, module.file.lines))
