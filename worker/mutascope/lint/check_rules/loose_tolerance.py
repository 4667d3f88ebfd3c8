"""`loose-tolerance`: a tolerance under which an answer of zero would pass."""

import ast
from collections.abc import Iterator

from mutascope.lint.analysis.arrays import Arrays
from mutascope.lint.analysis.comparisons import CheckedPair, comparisons
from mutascope.lint.flaws import Flaw
from mutascope.syntax.queries import argument, last_name, line_of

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


def _message(arrays: Arrays, comparison: CheckedPair) -> str | None:
    if not comparison.rtol and not comparison.atol:
        return None
    sizes = _sizes(arrays, comparison.expected, True) or _sizes(arrays, comparison.actual, False)
    if sizes == {0}:
        return None  # a comparison with zero needs an absolute tolerance
    atol = comparison.atol or 0
    if sizes and atol >= max(sizes):
        what = f"the expected {max(sizes):g}" if len(sizes) == 1 else "every expected value"
        return f"The tolerance of {atol:g} is as large as {what}, so even a result of zero would pass."
    return _relative(comparison.rtol)


def _relative(rtol: float | None) -> str | None:
    if rtol is None or rtol < 1:
        return None
    return (
        f"A relative tolerance of {rtol:g} allows an error of {rtol:.0%}, "
        "so even a result of zero would pass."
    )


def _sizes(arrays: Arrays, node: ast.expr, is_second: bool) -> set[float]:
    """Return the magnitudes in a value, or none if other code may write to it, as to a buffer."""
    array = arrays.of(node)
    if not array or not array.values:
        return set()
    is_handed_on = array.shape != () and last_name(node) in arrays.values.handed_on
    if is_handed_on and not (is_second and array.fill is None):
        return set()
    return set(map(abs, array.values))
