"""`loose-tolerance`: a tolerance under which an answer of zero would pass."""

import ast
from collections.abc import Iterator

from mutascope.diagnose.lint.arrays import Arrays
from mutascope.diagnose.lint.comparisons import Comparison, comparisons
from mutascope.diagnose.lint.flaws import Flaw
from mutascope.diagnose.lint.scopes import line_of
from mutascope.diagnose.lint.syntax import argument, last_name

_STEP = "Choose a tolerance just above the error that correct code shows."


def loose_tolerances(arrays: Arrays, checks: list[ast.AST]) -> Iterator[Flaw]:
    values = arrays.values
    for check in checks:
        messages = [_message(arrays, each) for each in comparisons(values, check) if each]
        call = check.test if isinstance(check, ast.Assert) else check
        if isinstance(call, ast.Call) and last_name(call).endswith("gradcheck"):
            messages.append(_relative(values.number(argument(call, None, "rtol"))))
        if message := next(filter(None, messages), None):
            yield Flaw("loose-tolerance", values.scope.file, line_of(check), message, _STEP)


def _message(arrays: Arrays, comparison: Comparison) -> str | None:
    if not comparison.rtol and not comparison.atol:
        return None
    peak = _peak(arrays, comparison.expected)
    peak = _peak(arrays, comparison.actual) if peak is None else peak
    if peak == 0:
        return None  # only an absolute tolerance can say how near to zero is near enough
    atol = comparison.atol or 0
    if peak and atol >= peak:
        return f"The tolerance of {atol:g} is as large as the expected {peak:g}, so even zero would do."
    return _relative(comparison.rtol)


def _relative(rtol: float | None) -> str | None:
    if rtol is None or rtol < 1:
        return None
    return f"A relative tolerance of {rtol:g} allows an error of {rtol:.0%}, so even zero would do."


def _peak(arrays: Arrays, node: ast.expr) -> float | None:
    """The largest magnitude in a value that the code under test cannot have written to."""
    array = arrays.of(node)
    if not array or not array.values or (array.shape != () and last_name(node) in arrays.values.handed_on):
        return None
    return max(map(abs, array.values))
