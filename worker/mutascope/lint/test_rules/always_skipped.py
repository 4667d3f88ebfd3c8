"""`always-skipped`: a test that runs on no machine."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from mutascope.lint.analysis.names import NameResolver, scopes_among
from mutascope.lint.collection.collected_test import CollectedTest
from mutascope.lint.collection.marks import PytestMark, cases_of, marks_of, resolved
from mutascope.lint.flaws import Flaw
from mutascope.report.accelerators import says_accelerator_is_needed
from mutascope.report.sections.findings import WARNING
from mutascope.syntax.queries import argument, arguments, as_call, constant, is_stub, last_name
from mutascope.syntax.scopes import CodeScope
from mutascope.text import headline

_STEP = "Fix it and let it run, skip it only where it cannot run, or delete it."


class Skip(NamedTuple):
    flaw: Flaw
    reason: str = ""

    @property
    def is_for_accelerator(self) -> bool:
        return says_accelerator_is_needed(self.reason)


def unconditional_skips(names: NameResolver, subject: CollectedTest) -> Iterator[Skip]:
    """A skip that is written as one is a note. Where pytest's output hides the cause, it is a warning."""
    for mark in marks_of(names, subject):
        if _skips(names, mark):
            whole = "Its class" if mark.bearer.is_class else "It" if mark.bearer.is_function else "Its file"
            yield _written_skip(f"{whole} is skipped on every machine", mark.call, mark.bearer, mark.line)
        listed = cases_of(names, mark)
        if listed and not listed[1]:
            message = "Its list of parameters is empty, so pytest skips it."
            step = "Give it a case, or delete it."
            yield Skip(Flaw("always-skipped", mark.bearer.file, mark.line, message, step, WARNING))
    hooks = ("setUp", "setUpClass", "setup_method", "setup_class") if subject.owners else ()
    set_up = (each for name in hooks for each in names.attribute(subject.owners[-1], name)[:1])
    for scope in (subject.function, *scopes_among(set_up), subject.module):
        if not (statement := _first_effect(scope)):
            continue
        if call := _skip_in(names, scope, statement):
            opening = "It is skipped before it does anything, on every machine"
            yield _written_skip(opening, call, scope, statement.lineno)
        if scope is subject.function and _is_bare_return(statement) and statement is not scope.statements[-1]:
            message = "It returns before it does anything, and so counts as passed."
            yield Skip(Flaw("always-skipped", scope.file, statement.lineno, message, _STEP, WARNING))


def _written_skip(opening: str, call: ast.expr, scope: CodeScope, line: int) -> Skip:
    given = map(constant, arguments(call))
    texts = [text for text in given if isinstance(text, str) and text.strip() not in ("", "True")]
    reason = texts[-1] if texts else ""
    message = f'{opening}: "{headline(reason, 100)}".' if reason else f"{opening}."
    return Skip(Flaw("always-skipped", scope.file, line, message, _STEP), reason)


def tests_skipping(subject: CollectedTest) -> bool:
    """Return whether the test is only `assert False`, written to show that a skip mark works."""
    match subject.function.statements:
        case [ast.Assert(test=ast.Constant(value=False), msg=None)]:
            return "skip" in subject.function.name or "mark" in subject.function.remarks
    return False


def is_opt_out(names: NameResolver, subject: CollectedTest) -> bool:
    """Return whether the test only overrides an inherited one, to switch that off for its class."""
    function = subject.function
    effects = (each for each in function.statements if not is_stub(each) and not _is_bare_return(each))
    if not subject.owners or not all(_skip_in(names, function, each) for each in effects):
        return False
    others = (base for base in subject.classes if base is not function.parent)
    is_alias = not subject.id.endswith(f"::{function.name}")
    return is_alias or subject.has_unread_base or any(function.name in base.bindings for base in others)


def _skips(names: NameResolver, mark: PytestMark) -> bool:
    kind = mark.name.rpartition(".")[2]
    if not mark.name.startswith(("pytest.mark.", "unittest.", "absl.")):
        return False
    condition = argument(mark.call, 0, "condition")
    if kind in ("skipif", "skipIf", "skipUnless") and condition:
        return _truth(resolved(names, mark.scope, condition)[1]) is (kind != "skipUnless")
    if kind == "xfail":
        return constant(argument(mark.call, None, "run")) is False and not condition
    return kind in ("skip", "skipif")


def _truth(node: ast.expr) -> bool | None:
    match node:
        case ast.Constant(value=str(text)):
            return True if text == "True" else None
        case ast.Constant(value=int(value)):
            return bool(value)
        case ast.UnaryOp(op=ast.Not()) if (inner := _truth(node.operand)) is not None:
            return not inner
        case ast.BoolOp():
            deciding = isinstance(node.op, ast.Or)
            return deciding if deciding in map(_truth, node.values) else None
    return None


def _first_effect(scope: CodeScope) -> ast.stmt | None:
    """Return a function's first statement after its imports, or a module's first top-level `skip` call."""
    if scope.is_function:
        effects = (each for each in scope.statements if not isinstance(each, ast.Import | ast.ImportFrom))
        return next(effects, None)
    calls = (each for each in scope.body.all(ast.Expr) if each not in scope.body.parents)
    return next((each for each in calls if last_name(each.value) == "skip"), None)


def _skip_in(names: NameResolver, scope: CodeScope, statement: ast.stmt) -> ast.expr | None:
    match statement:
        case ast.Expr(value=ast.Call() as call) | ast.Return(value=ast.Call() as call):
            if last_name(call) == "skipTest" or names.dotted(scope, call.func) == "pytest.skip":
                return call
        case ast.Raise(exc=ast.expr() as raised):
            if last_name(raised) == "SkipTest" or names.dotted(scope, as_call(raised).func) == "pytest.skip":
                return raised
    return None


def _is_bare_return(statement: ast.stmt | None) -> bool:
    match statement:
        case ast.Return(value=None | ast.Constant(value=None)):
            return True
    return False
