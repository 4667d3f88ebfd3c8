"""`no-assertion`: a test that reaches no check."""

import ast
import re
from collections.abc import Iterator

from mutascope.lint.analysis.names import NameResolver, scopes_among
from mutascope.lint.collection.collected_test import CollectedTest
from mutascope.lint.collection.facts import Unit
from mutascope.lint.collection.marks import marks_of
from mutascope.lint.flaws import Flaw
from mutascope.syntax.queries import is_stub, last_name, words
from mutascope.syntax.scopes import CodeScope

_ACCEPTS = re.compile(r"\b(?:accepts?|accepted|allows?|allowed|tolerates)\b")
_DOES_NOT_RAISE = re.compile(
    r"(?:\bnot|n'?t|\bno|\bnever) (?:raise|throw|error|exception)"
    r"|before the fix|used to (?:raise|crash|fail|hang)|infinite (?:loop|recursion)|segfault|deadlock"
)


def no_assertion(
    names: NameResolver, subject: CollectedTest, reached: list[Unit], has_uniform_inputs: bool
) -> Iterator[Flaw]:
    """Yield the flaw for a test that checks nothing, unless that looks deliberate."""
    function = subject.function
    is_benchmark = any(parameter.arg == "benchmark" for parameter in function.parameters)
    is_to_fail = any(mark.name.lower().endswith("xfail") for mark in marks_of(names, subject))
    is_to_fail |= any(
        names.dotted(function, call.func) == "pytest.xfail" for call in function.body.all(ast.Call)
    )
    if is_benchmark or is_to_fail or _is_about_not_raising(function) or _hands_over(subject, reached):
        return
    message = "It has no assertion, so it fails only if the code raises."
    if all(map(is_stub, function.statements)):
        message = "Its body is empty, so it passes without testing anything."
    ending = ", on inputs whose elements differ." if has_uniform_inputs else "."
    step = f"Assert something about the result{ending}"
    uncalled = (each for each in function.definitions if each.is_function and each not in reached)
    if idle := next((each for each in uncalled if each.body.all(ast.Assert)), None):
        message, step = f"Its assertions are in `{idle.name}`, which nothing calls.", f"Call `{idle.name}`."
    yield Flaw("no-assertion", function.file, subject.line, message, step)


def _is_about_not_raising(function: CodeScope) -> bool:
    """Return whether the test is meant to show only that code imports or does not raise.

    Its name, docstring, comments or a `does_not_raise` block may say so. A name with "smoke" or "runs" is no
    excuse.
    """
    title = " ".join(words(function.name))
    if re.search(r"\b(?:imports?|importable)\b", title):
        return True
    if function.body.all(ast.alias) and not function.body.all(ast.Call):
        return True
    if any(last_name(call) == "does_not_raise" for call in function.body.all(ast.Call)):
        return True
    if re.search(r"\b(?:smoke|runs)\b", title):
        return False
    return bool(_ACCEPTS.search(title) or _DOES_NOT_RAISE.search(f"{title} {function.remarks}"))


def _hands_over(subject: CollectedTest, reached: list[Unit]) -> bool:
    """Return whether the test calls another test, which then gets the `no-assertion` finding instead."""
    tests = (each for each in scopes_among(reached[1:]) if each.is_function and each.name.startswith("test_"))
    return any(
        each.parent in subject.classes or (each.parent is subject.module and not each.decorators)
        for each in tests
    )
