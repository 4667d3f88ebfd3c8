"""Finds checks whose failure is caught and ignored, and checks that a `raises` block never reaches."""

import ast
import re
from collections.abc import Iterator

from mutascope.lint.analysis.comparisons import condition_of
from mutascope.syntax.queries import argument, is_stub, last_name, root_name
from mutascope.syntax.scopes import CodeScope
from mutascope.text import vocabulary

NEVER_RUNS = (
    "The expected error ends the `with` block before this assertion runs.",
    "Move the assertion out of the `with` block.",
)
_RAISES = re.compile(r"raises|assertRaises(?:Regexp?)?")
#: In `pytest.raises(E)` with such an E, the assertion may be what raises, so it is not reported.
_OWN_ERRORS = re.compile(r"(?:Base)?Exception|(?:Assertion|Attribute|Key|Index|Lookup|Name)Error|[^A-Z].*|")
_HARMLESS = re.compile(r"assert.*|allclose|equal|array_equal|approx|all|any|item|size|abs|len|isinstance")


def unreached(scope: CodeScope) -> Iterator[ast.stmt]:
    for block in scope.body.all(ast.With):
        work = [each for each in block.body if not _is_assertion(each)]
        for item in block.items:
            if not work or not _RAISES.fullmatch(last_name(item.context_expr)):
                continue
            for statement in block.body[block.body.index(work[-1]) + 1 :]:
                is_idle = _reads_error(statement, item) or not _may_raise_it(statement, item, work[-1])
                if is_idle and not _is_guard(statement):
                    yield statement


def _is_assertion(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(value=ast.Call() as call):
            return last_name(call).startswith("assert")
    return isinstance(statement, ast.Assert)


def _is_guard(statement: ast.stmt) -> bool:
    """Return whether this is an `assert False` or the like, which is meant to be unreachable."""
    return isinstance(condition_of(getattr(statement, "value", statement)), ast.Constant)


def _reads_error(statement: ast.stmt, item: ast.withitem) -> bool:
    read = {each.id for each in ast.walk(statement) if isinstance(each, ast.Name)}
    return item.optional_vars is not None and root_name(item.optional_vars) in read


def _may_raise_it(statement: ast.stmt, item: ast.withitem, before: ast.stmt) -> bool:
    """Return whether this assertion, and not the statement `before` it, may raise the expected error."""
    manager, call = item.context_expr, getattr(before, "value", None)
    error = argument(manager, 0, "expected_exception") if isinstance(manager, ast.Call) else None
    if not error or _OWN_ERRORS.fullmatch(last_name(error)) or not isinstance(call, ast.Call):
        return True
    calls = [each for each in ast.walk(statement) if isinstance(each, ast.Call)]
    others = {ast.dump(each.func) for each in calls if not _HARMLESS.fullmatch(last_name(each))}
    if isinstance(before, ast.Expr):
        return bool(others - {ast.dump(call.func)})
    # An object that was just made may refuse to be compared, or raise in a property.
    return bool(others) or last_name(call)[:1].isupper() or last_name(error) == "TypeError"


_REMARKS = vocabulary("print print_exc debug info warn warning error exception skip skipTest xfail")


def catching_block(scope: CodeScope, check: ast.AST) -> ast.AST | None:
    """Return the `except` or `suppress` block that swallows the check's failure, if there is one."""
    caught = {"BaseException", ""}
    # `pytest.fail` and `pytest.raises` raise a BaseException, which `except Exception` does not catch.
    if last_name(check) not in ("raises", "warns", "deprecated_call") and not _is_pytest_fail(check):
        caught.add("Exception")
        caught.add(last_name(check.exc) if isinstance(check, ast.Raise) and check.exc else "AssertionError")
    for parent, child in scope.body.above(check):
        if isinstance(parent, ast.Try) and child in parent.body:
            for handler in parent.handlers:
                if not caught.isdisjoint(_kinds(handler.type)):
                    return handler if _forgets(parent, handler) and not _is_retried(scope, parent) else None
        elif isinstance(parent, ast.With) and child in parent.body:
            for call in (item.context_expr for item in parent.items):
                kinds = map(last_name, call.args) if isinstance(call, ast.Call) else ()
                if last_name(call) == "suppress" and not (caught - {""}).isdisjoint(kinds):
                    return None if any(map(_tells_success, parent.body)) else parent
    return None


def is_assertion(check: ast.AST) -> bool:
    """Return whether the check is an assertion, unlike a `raise ValueError` that a test means to catch."""
    name = last_name(check.exc) if isinstance(check, ast.Raise) and check.exc else last_name(check)
    return isinstance(check, ast.Assert) or name.lower().startswith(("assert", "fail", "raises", "warns"))


def _is_pytest_fail(check: ast.AST) -> bool:
    match check:
        case ast.Call(func=ast.Attribute(value=ast.Name(id="self"))):
            return False
    return last_name(check) == "fail"


def _kinds(node: ast.expr | None) -> list[str]:
    if node is None:
        return [""]
    return [last_name(each) or "?" for each in (node.elts if isinstance(node, ast.Tuple) else [node])]


def _forgets(block: ast.Try, handler: ast.ExceptHandler) -> bool:
    """Return whether the handler only logs, skips or passes, and the `try` does not record its success."""
    records_success = bool(block.orelse) or any(map(_tells_success, block.body))
    return all(map(_is_remark, handler.body)) and not records_success


def _is_remark(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(value=ast.Call() as call):
            return last_name(call) in _REMARKS
        case ast.Return(value=None) | ast.Continue() | ast.Assert(test=ast.Constant(value=True)):
            return True
    return is_stub(statement)


def _tells_success(statement: ast.stmt) -> bool:
    for node in ast.walk(statement):
        match node:
            case ast.Return() | ast.Break() | ast.AugAssign() | ast.Assign(value=ast.Constant(value=bool())):
                return True
            case ast.Attribute(attr="append" | "add" | "put" | "set"):
                return True
    return False


def _is_retried(scope: CodeScope, block: ast.Try) -> bool:
    """Return whether a handler's `continue` or `return` skips later code, as in a retry loop."""
    parent = scope.body.parents.get(block, scope.node)
    siblings: list[ast.stmt] = getattr(parent, "body", [])
    later = siblings[siblings.index(block) + 1 :] if block in siblings else []
    jumps = any(isinstance(each.body[-1], ast.Continue | ast.Return) for each in block.handlers)
    return jumps and bool(later)
