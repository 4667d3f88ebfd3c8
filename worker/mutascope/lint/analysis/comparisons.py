"""Finds the two values that a check compares, and its tolerance."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from mutascope.float_types import FLOATS
from mutascope.lint.analysis.names import ExternalName, NameOrigin, origin_of
from mutascope.lint.analysis.values import LocalValues
from mutascope.syntax.queries import argument, last_name

_BROADCASTING = frozenset({"allclose", "isclose", "eq", "array_equiv"})
_PREDICATES = _BROADCASTING | {"equal", "array_equal"}
_ASSERTIONS = re.compile(
    r"assert(?:array|tensors?|trees?|list|tuple|dict|set|sequence|frame|series)?(?:all)?(?:almost|approx)?"
    r"(?:close|equals?|is)"
)
#: Functions that also take the tolerances by position, as in `allclose(a, b, rtol, atol)`.
_POSITIONAL = ("allclose", "isclose", "assert_allclose")
_DISTANCES = ("torch.dist", "torch.nn.functional.mse_loss", "torch.nn.functional.l1_loss")
_ABSOLUTE = ("atol", "abs_tol", "delta")
#: Each function's default `atol`, used when a call passes only the two values.
_DEFAULTS = {
    "torch.testing.assert_close": FLOATS["float32"].atol,
    "torch.allclose": 1e-8,
    "numpy.allclose": 1e-8,
    "numpy.isclose": 1e-8,
    "numpy.testing.assert_almost_equal": 1.5e-7,
    "numpy.testing.assert_array_almost_equal": 1.5e-6,
    "assertAlmostEqual": 5e-8,
}
_OPERATORS: dict[str, type[ast.cmpop]] = {
    "assertEqual": ast.Eq,
    "assertNotEqual": ast.NotEq,
    "assertIsNot": ast.IsNot,
    "assertGreater": ast.Gt,
    "assertGreaterEqual": ast.GtE,
    "assertIn": ast.In,
}


class CheckedPair(NamedTuple):
    actual: ast.expr
    expected: ast.expr
    #: The function's name, or the operator.
    api: str
    #: The comparison broadcasts operands of different shapes, and does not reject them.
    broadcasts: bool = False
    rtol: float | None = None
    atol: float | None = None

    @property
    def is_of_tensors(self) -> bool:
        return self.broadcasts or bool(re.search("^equal$|close|array|tensor", self.api.lower()))


def condition_of(check: ast.AST) -> ast.expr | None:
    """Return the condition that must be true for the check to pass."""
    if isinstance(check, ast.Assert):
        return check.test
    if isinstance(check, ast.Call) and last_name(check) in ("assertTrue", "assert_", "assert_true"):
        return argument(check, 0, "expr")
    return None


def as_comparison(check: ast.AST) -> ast.Compare | None:
    """Translate a unittest method such as `assertEqual` into the equivalent comparison."""
    match check:
        case ast.Call(args=[left, *_]) if last_name(check) == "assertIsNotNone":
            return ast.Compare(left, [ast.IsNot()], [ast.Constant(None)])
        case ast.Call(args=[left, right, *_]) if operator := _OPERATORS.get(last_name(check)):
            return ast.Compare(left, [operator()], [right])
    return None


def conjuncts(condition: ast.expr) -> list[ast.expr]:
    if isinstance(condition, ast.BoolOp) and isinstance(condition.op, ast.And):
        return [each for value in condition.values for each in conjuncts(value)]
    return [condition]


def unwrapped(node: ast.expr) -> tuple[ast.expr, bool]:
    """Strip `all`, `item` and `bool` from the expression. Also return whether there was an `all`."""
    is_reduced = False
    while isinstance(node, ast.Call) and last_name(node) in ("all", "item", "bool") and len(node.args) < 2:
        is_reduced |= last_name(node) == "all"
        if not (inner := node.args[0] if node.args else getattr(node.func, "value", None)):
            break
        node = getattr(inner, "elt", inner)
        is_reduced &= node is inner
    return node, is_reduced


def comparisons(values: LocalValues, check: ast.AST) -> Iterator[CheckedPair | None]:
    """Yield a pair for each condition of the check, or None for a condition that is not a comparison."""
    if condition := condition_of(check):
        yield from (_of_condition(values, values.follow(each)) for each in conjuncts(condition))
    elif not isinstance(check, ast.Call):
        yield None
    elif last_name(check) in ("assertLess", "assertLessEqual") and len(check.args) > 1:
        yield _of_distance(values, check.args[0], check.args[1])
    else:
        is_known = _ASSERTIONS.fullmatch(last_name(check).lower().replace("_", ""))
        yield _of_call(values, check, last_name(check), None) if is_known else None


def _of_condition(values: LocalValues, condition: ast.expr) -> CheckedPair | None:
    node, is_reduced = unwrapped(condition)
    match node:
        case ast.Compare(left=left, ops=[ast.Eq()], comparators=[right]):
            for actual, other in ((left, right), (right, left)):
                if isinstance(other, ast.Call) and last_name(other) == "approx" and other.args:
                    rtol, atol = map(values.number, (argument(other, 1, "rel"), argument(other, 2, "abs")))
                    return CheckedPair(actual, other.args[0], "approx", False, rtol, atol)
            return CheckedPair(left, right, "==", is_reduced)
        case ast.Compare(left=left, ops=[ast.Is()], comparators=[right]):
            return CheckedPair(left, right, "is")
        case ast.Compare(left=left, ops=[ast.Lt() | ast.LtE() as op], comparators=[right]):
            found = _of_distance(values, left, right)
            return found or (CheckedPair(left, right, "<=") if isinstance(op, ast.LtE) else None)
        case ast.Compare(left=left, ops=[ast.GtE()], comparators=[right]):
            return CheckedPair(left, right, ">=")
        case ast.Call():
            target = values.names.targets(values.scope, node.func)[0]
            name = target.name.rpartition(".")[2] if isinstance(target, ExternalName) else ""
            origin = origin_of(target) if name in _PREDICATES else None
            if origin is NameOrigin.LIBRARY:
                return _of_call(values, node, name, None)
            if origin is NameOrigin.LOCAL and isinstance(node.func, ast.Attribute):
                return _of_call(values, node, name, node.func.value)
    return None


def _of_call(values: LocalValues, call: ast.Call, name: str, receiver: ast.expr | None) -> CheckedPair | None:
    count = 1 if receiver else 2
    actual = receiver or argument(call, 0, "actual", "input", "first", "a")
    expected = argument(call, count - 1, "expected", "desired", "other", "second", "b")
    if not actual or not expected:
        return None
    places = (count, count + 1) if name in _POSITIONAL else (None, None)
    rtol = values.number(argument(call, places[0], "rtol", "rel_tol"))
    atol = values.number(argument(call, places[1], *_ABSOLUTE))
    digits = values.number(argument(call, 2, "decimal", "places")) if "almost" in name.lower() else None
    if digits is not None:
        atol = (0.5 if name == "assertAlmostEqual" else 1.5) * 10.0 ** -max(-300, digits)
    full_name = values.names.dotted(values.scope, call.func)
    if len(call.args) == count and not call.keywords:
        atol = _DEFAULTS.get(full_name or name)
        is_of_tensors = all(isinstance(values.follow(each), ast.Call) for each in call.args)
        if name == "assert_close" and atol and (values.may_be_double or not is_of_tensors):
            atol = FLOATS["float64"].atol
    is_scalar = full_name.startswith(("math.", "cmath.", "operator."))
    return CheckedPair(actual, expected, name, name in _BROADCASTING and not is_scalar, rtol, atol)


def _of_distance(values: LocalValues, distance: ast.expr, limit: ast.expr) -> CheckedPair | None:
    """Recognise a comparison of the form `abs(a - b).max() < t`, in any of its spellings."""
    distance, is_absolute = values.follow(distance), False
    for _ in range(4):
        if isinstance(distance, ast.Call) and last_name(distance) in ("abs", "fabs", "max", "mean", "item"):
            is_absolute |= last_name(distance).endswith("abs")
            inner = distance.args[0] if distance.args else getattr(distance.func, "value", distance)
            distance = values.follow(inner)
    if is_absolute and isinstance(distance, ast.BinOp) and isinstance(distance.op, ast.Sub):
        return CheckedPair(distance.left, distance.right, "abs", True, None, values.number(limit))
    # The limit on a norm or a loss is not a tolerance for single elements.
    match distance:
        case (
            ast.Call(args=[ast.BinOp(op=ast.Sub()) as gap])
            | ast.Call(func=ast.Attribute(value=ast.BinOp(op=ast.Sub()) as gap))
        ) if last_name(distance) == "norm":
            return CheckedPair(gap.left, gap.right, "norm", True)
        case ast.Call(args=[left, right]) if values.names.dotted(values.scope, distance.func) in _DISTANCES:
            return CheckedPair(left, right, last_name(distance), True)
    return None
