"""Tells whether a test asks for an accelerator before it runs or checks anything."""

import ast

from mutascope.lint.analysis.names import NameResolver
from mutascope.lint.collection.collected_test import CollectedTest
from mutascope.lint.collection.marks import marks_of, resolved
from mutascope.report.accelerators import is_accelerator
from mutascope.syntax.queries import argument, as_call, last_name, words


def asks_for_accelerator(names: NameResolver, subject: CollectedTest) -> bool:
    """Return whether a decorator, a skip's condition, or an `if` or `for` of the test names one."""
    function = subject.function
    guards = [as_call(each).func for scope in (function, *subject.owners) for each in scope.decorators]
    for mark in marks_of(names, subject):
        guards.append(mark.call.func)
        if "skip" in mark.name and (condition := argument(mark.call, 0, "condition")):
            guards += (condition, resolved(names, mark.scope, condition)[1])
    guards += (each.test for each in function.body.all(ast.If))
    guards += (each.iter for each in function.body.all(ast.For))
    spelled = (last_name(node) for guard in guards for node in ast.walk(guard))
    return any(is_accelerator(word) for name in spelled for word in words(name))
