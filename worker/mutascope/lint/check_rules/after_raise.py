"""Assertions that follow the raising call in a `raises` block."""

import ast
import re
from collections.abc import Iterator

from mutascope.lint.analysis.comparisons import condition_of
from mutascope.lint.analysis.scopes import CodeScope
from mutascope.syntax.queries import argument, last_name, root_name

NEVER_RUNS = (
    "The error that the block expects ends it before this assertion runs.",
    "Move the assertion out of the `with` block.",
)
_RAISES = re.compile(r"raises|assertRaises(?:Regexp?)?")
#: An assertion may be there to raise these itself, by failing or by looking something up.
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
    """`assert False` says that it is not to be reached."""
    return isinstance(condition_of(getattr(statement, "value", statement)), ast.Constant)


def _reads_error(statement: ast.stmt, item: ast.withitem) -> bool:
    read = {each.id for each in ast.walk(statement) if isinstance(each, ast.Name)}
    return item.optional_vars is not None and root_name(item.optional_vars) in read


def _may_raise_it(statement: ast.stmt, item: ast.withitem, before: ast.stmt) -> bool:
    """Whether the error may be meant to come from the assertion, so that `before` only prepares it."""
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
