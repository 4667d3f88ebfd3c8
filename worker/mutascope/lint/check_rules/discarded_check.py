"""`discarded-check`: a comparison whose result nothing looks at."""

import ast
import re
from collections.abc import Iterator

from mutascope.lint.analysis.checks import is_quiet_gradcheck
from mutascope.lint.analysis.names import ExternalName, NameOrigin, NameResolver
from mutascope.lint.flaws import Flaw
from mutascope.syntax.queries import argument, last_name, quoted
from mutascope.syntax.scopes import CodeScope
from mutascope.text import vocabulary

_LIBRARIES = vocabulary("torch numpy jax math cmath pytest cupy tensorflow paddle mindspore")
_PREDICATES = vocabulary("""
    allclose isclose equal array_equal array_equiv approx all any eq not_equal isfinite isnan is_tensor
    reduce_all
""")
_COMPARISONS = ("allclose", "array_equal", "equal", "isclose", "all")
_METHODS = frozenset({"allclose", "isclose", "equal", "equals", "all", "any"})
MOCK_SLIP = re.compile(
    r"called_once(?:_with)?|called_with|not_called|has_calls|any_call|awaited_once(?:_with)?"
)
_NO_HARM = re.compile(r"(?:no|not|n't|without)[ _](?:raise|error|warn|fail|throw)|crash|segfault|leak", re.I)
_EXPECTATIONS = ("pytest.raises", "pytest.warns", "assertRaises", "assertWarns")
_ASSERT_IT = "Put `assert` before it."


def discarded_checks(names: NameResolver, scope: CodeScope) -> Iterator[Flaw]:
    for statement in scope.body.all(ast.Expr):
        found = _dropped(names, scope, statement.value)
        if found and not expects_error(scope, statement) and not _is_only_tried(scope, statement):
            yield Flaw("discarded-check", scope.file, statement.lineno, *found)
    if scope.definitions or any(map(scope.body.all, (ast.Global, ast.Nonlocal))):
        return  # other code may read the function's variables
    for assignment in scope.body.all(ast.Assign):
        match assignment:
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Call() as call):
                is_unread = name not in scope.uses and not name.startswith("_")
                is_comparison = last_name(call) in _COMPARISONS or is_quiet_gradcheck(call)
                is_lost = is_unread and is_comparison and is_predicate_call(names, scope, call)
                if is_lost and not expects_error(scope, assignment):
                    message = f"The result of {quoted(call.func)} goes to `{name}`, which nothing reads."
                    yield Flaw("discarded-check", scope.file, assignment.lineno, message, f"Assert `{name}`.")


def expects_error(scope: CodeScope, node: ast.AST) -> bool:
    """True inside `pytest.raises` or a short `try`, where code is run only to provoke an error or warning."""
    for parent, child in scope.body.above(node):
        if isinstance(parent, ast.With):
            for item in parent.items:
                if re.search("raises|warn|deprecat|error|expectation", last_name(item.context_expr).lower()):
                    return True
        elif isinstance(parent, ast.Try) and child in parent.body and isinstance(node, ast.Expr):
            caught = (last_name(each.type) if each.type else "" for each in parent.handlers)
            if child is node and len(parent.body) <= 2 and any(each != "AssertionError" for each in caught):
                return True
    return False


def _is_only_tried(scope: CodeScope, statement: ast.Expr) -> bool:
    """Return whether a bare `a == b` only shows that `==` does not raise, as a name or comment may say."""
    if not isinstance(node := statement.value, ast.Compare):
        return False
    lines = (scope.file.line(statement.lineno - back) for back in (0, 1))
    remarks = " ".join([scope.name, *(line.partition("#")[2] for line in lines)])
    return bool(_NO_HARM.search(remarks)) or ast.dump(node.left) == ast.dump(node.comparators[0])


def _dropped(names: NameResolver, scope: CodeScope, node: ast.expr) -> tuple[str, str] | None:
    match node:
        case ast.Compare():
            return f"The result of {quoted(node)} is dropped, so it checks nothing.", _ASSERT_IT
        case (
            ast.UnaryOp(op=ast.Not(), operand=inner)
            | ast.Tuple(elts=[inner, ast.Constant() | ast.JoinedStr()])
        ):
            return _dropped(names, scope, inner)
        case ast.Tuple(elts=[inner]) | ast.BoolOp(values=[*_, inner]) | ast.ListComp(elt=inner):
            return _dropped(names, scope, inner)
        case ast.IfExp():
            return _dropped(names, scope, node.body) or _dropped(names, scope, node.orelse)
        case ast.GeneratorExp(elt=ast.Call() as call) if last_name(call).startswith("assert"):
            message = f"Nothing runs this generator, so {quoted(call.func)} is never called."
            return message, "Write it as a loop."
        case ast.Attribute(attr=name) if re.match(r"assert[_A-Z]", name):
            return f"`{name}` is named but not called, so it checks nothing.", "Call it."
        case ast.Attribute(attr="called"):
            return f"The value of {quoted(node)} is dropped, so it checks nothing.", _ASSERT_IT
        case ast.Call(func=ast.Attribute(attr=name)) if MOCK_SLIP.fullmatch(name):
            return f"A mock has no check `{name}`, so the call checks nothing.", f"Call `assert_{name}`."
        case ast.Call(func=ast.Attribute(attr="item", value=inner)):
            return _dropped(names, scope, inner)
        case ast.Call() if _is_unentered(names, scope, node):
            message = f"{quoted(node.func)} checks nothing without a block or a function to call."
            return message, "Use it in a `with` statement around the code."
        case ast.Call() if is_predicate_call(names, scope, node):
            name = last_name(node)
            step = "Write `assert actual == approx(expected)`." if name == "approx" else _ASSERT_IT
            is_scalar = names.dotted(scope, node.func).startswith("math")
            if name in ("isclose", "eq", "isfinite") and not is_scalar:
                step = "Assert that it holds for all elements."
            return f"`{name}` returns its result and raises nothing, and the result is dropped.", step
    return None


def _is_unentered(names: NameResolver, scope: CodeScope, call: ast.Call) -> bool:
    name = names.dotted(scope, call.func) or last_name(call)
    arguments = {"assertRaisesRegex": 2} | dict.fromkeys(_EXPECTATIONS, 1)
    return len(call.args) == arguments.get(name) and not isinstance(call.args[-1], ast.Starred)


def is_predicate_call(names: NameResolver, scope: CodeScope, call: ast.Call) -> bool:
    target = names.targets(scope, call.func)[0]
    if isinstance(target, CodeScope):
        return _only_answers(names, target)
    if not isinstance(target, ExternalName) or argument(call, None, "out"):
        return False
    if is_quiet_gradcheck(call):
        return target.origin is NameOrigin.LIBRARY
    *path, name = target.name.split(".")
    if target.origin is NameOrigin.LIBRARY and not path:
        if name in ("all", "any") and call.args:  # `all(run(x) ...)` may serve only as a loop
            inner = getattr(call.args[0], "elt", call.args[0])
            return _dropped(names, scope, inner) is not None
        return name in ("isinstance", "issubclass")
    if target.origin is NameOrigin.LIBRARY:
        return path[0] in _LIBRARIES and name in _PREDICATES and "testing" not in path
    is_method = target.origin is NameOrigin.LOCAL and name in _METHODS
    if not is_method or not isinstance(call.func, ast.Attribute):
        return False
    if name in ("all", "any"):  # a database query also has `all`
        inner = call.func.value
        if isinstance(inner, ast.Name) and (bound := scope.bindings.get(inner.id)):
            inner = bound[-1].value or inner
        inner = inner.operand if isinstance(inner, ast.UnaryOp) else inner
        is_mask = isinstance(inner, ast.BinOp) and isinstance(inner.op, ast.BitAnd | ast.BitOr)
        is_compared = last_name(inner) in _PREDICATES | {"le", "ge", "lt", "gt"}
        return is_mask or is_compared or isinstance(inner, ast.Compare)
    return bool(call.args) and path[-1] not in ("self", "cls", "check", "checker", "should", "to", "be")


def _only_answers(names: NameResolver, function: CodeScope) -> bool:
    """Whether a helper does nothing but return a comparison."""
    match function.statements:
        case [ast.Return(value=ast.Compare())]:
            return function.is_function and not function.decorators
        case [ast.Return(value=ast.Call() as call)] if not function.decorators:
            is_helper = isinstance(names.targets(function, call.func)[0], CodeScope)
            is_named = last_name(call) in _PREDICATES
            return is_named and not is_helper and is_predicate_call(names, function, call)
    return False
