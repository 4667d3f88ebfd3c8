"""Writes the statement that asserts a check, in the way that the project's tests assert."""

import ast
import math
from dataclasses import dataclass
from typing import Any

from mutascope.fix.codegen import literals
from mutascope.fix.codegen.literals import NUMPY, PYTEST, TORCH, literal
from mutascope.probe.fix_protocol import ValueCheck
from mutascope.syntax import parse

_PACKAGES = {"torch": TORCH, "np": NUMPY, "pytest": PYTEST}
#: What `pytest.approx` allows if it is given no tolerance.
_APPROX_RELATIVE = 1e-6


@dataclass(frozen=True)
class AssertionStyle:
    """`tensors` and `arrays` start a statement that takes two values, `rtol` and `atol`."""

    tensors: str = "assert torch.allclose"
    arrays: str = "np.testing.assert_allclose"
    #: The tests are methods of a `unittest.TestCase`, and do not use pytest.
    is_unittest: bool = False


def imports_of(statements: list[str]) -> set[str]:
    names = {node.id for node in ast.walk(parse("\n".join(statements))) if isinstance(node, ast.Name)}
    return {line for name, line in _PACKAGES.items() if name in names}


def is_copy(check: ValueCheck) -> bool:
    """Whether the check asserts that a result does not share an argument's memory."""
    return ".data_ptr() != " in check.get("expression", "")


def is_structural(check: ValueCheck) -> bool:
    return check.get("expression", "").endswith((".shape", ".dtype", ".requires_grad")) or is_copy(check)


def is_recorded(check: ValueCheck) -> bool:
    """Whether the check holds numbers that a reader cannot confirm at a glance."""
    numbers = check.get("values", ()) if "reference" not in check else ()
    return any(type(each) is float and float(f"{each:.3g}") != float(f"{each:.6g}") for each in numbers)


def cost(check: ValueCheck) -> float:
    """Scores a check, lower being better: a result beats an object's state, and a whole value its parts."""
    depth = check["depth"] - is_structural(check) + check.get("expression", "").count("state")
    return 1 + 0.3 * min(check["root"], 3) + 0.4 * depth + 0.2 * is_recorded(check)


def raising(check: ValueCheck, style: AssertionStyle) -> str:
    """Returns the `with` line that expects a check's exception."""
    error, words = check["error"]["text"], check["words"] and literal(check["words"])
    if style.is_unittest:
        return (
            f"with self.assertRaisesRegex({error}, {words}):"
            if words
            else f"with self.assertRaises({error}):"
        )
    return f"with pytest.raises({error}, match={words}):" if words else f"with pytest.raises({error}):"


def assertion(check: ValueCheck, style: AssertionStyle) -> list[str]:
    actual, kind, reference = check["expression"], check["kind"], check.get("reference")
    if kind == "dtype":
        is_torchs = check["text"].startswith("torch.")
        return [_equal(actual, check["text"] if is_torchs else literal(check["text"]), style)]
    if kind == "exact":
        return [_exact(check, style)]
    values = [_rounded(each, check) for each in check["values"]]
    numbers = literals.nested(values, check["shape"])
    is_array = kind in ("tensor", "array")
    if not check["rtol"] or not values:
        listed = ".tolist()" if check["shape"] else ".item()"
        return [_equal(actual + listed, f"{reference}{listed}" if reference else literal(numbers), style)]
    if not is_array or (
        kind == "tensor" and not (check["shape"] or reference) and "allclose" in style.tensors
    ):
        expected = reference or literal(tuple(numbers) if kind == "tuple" else numbers)
        return [_approximately(f"{actual}.item()" if is_array else actual, expected, check, style)]
    start = style.tensors if kind == "tensor" else style.arrays
    dtype = "" if check.get("has_default_dtype") else check["dtype"]
    expected = reference or (
        literals.array("torch", dtype, check["shape"], values) if kind == "tensor" else literal(numbers)
    )
    shape = (
        [_equal(f"{actual}.shape", f"{reference}.shape", style)] if reference and "allclose" in start else []
    )
    return [*shape, _close(start, actual, expected, check, style)]


def _close(start: str, actual: str, expected: str, check: ValueCheck, style: AssertionStyle) -> str:
    statement = f"{start}({actual}, {expected}, rtol={_number(check['rtol'])}, atol={_number(check['atol'])})"
    return _true(statement.removeprefix("assert "), style) if start.startswith("assert ") else statement


def _approximately(actual: str, expected: str, check: ValueCheck, style: AssertionStyle) -> str:
    sizes = [check["rtol"] * abs(each) for each in check["values"]]
    if style.is_unittest and check["shape"]:
        return _close(style.arrays, actual, expected, check, style)
    if style.is_unittest:
        delta = float(f"{max(*sizes, check['atol']):.1g}")
        return f"self.assertAlmostEqual({actual}, {expected}, delta={_number(delta)})"
    options = [f"rel={_number(check['rtol'])}"] if check["rtol"] != _APPROX_RELATIVE else []
    if min(sizes) < max(check["atol"], 1e-12):
        options = [f"rel={_number(check['rtol'])}", f"abs={_number(check['atol'])}"]
    return f"assert {actual} == pytest.approx({', '.join([expected, *options])})"


def _exact(check: ValueCheck, style: AssertionStyle) -> str:
    actual, expected = check["expression"], ast.literal_eval(check["text"])
    if check.get("reference", "True") != "True":
        return _equal(actual, check["reference"], style)
    if type(expected) is bool and (check.get("is_scalar") or is_structural(check) or "reference" in check):
        return _true(actual if expected else f"not {actual}", style)
    if expected is None or type(expected) is bool:
        return (
            f"self.assertIs({actual}, {expected})" if style.is_unittest else f"assert {actual} is {expected}"
        )
    text = literals.joined("set", list(map(literal, expected))) if check.get("is_set") else literal(expected)
    return _equal(actual, text, style)


def _equal(actual: str, expected: str, style: AssertionStyle) -> str:
    return (
        f"self.assertEqual({actual}, {expected})" if style.is_unittest else f"assert {actual} == {expected}"
    )


def _true(condition: str, style: AssertionStyle) -> str:
    return f"self.assertTrue({condition})" if style.is_unittest else f"assert {condition}"


def _number(value: float) -> str:
    return f"{value:.0e}".replace("e-0", "e-") if value < 0.01 else repr(value)


def _rounded(value: Any, check: ValueCheck) -> Any:
    """Rounds a value for display, by at most a twentieth of its tolerance."""
    if type(value) is not float or not math.isfinite(value):
        return value
    allowed = max(check["atol"], check["rtol"] * abs(value))
    return round(value, 1 - math.floor(math.log10(allowed))) + 0.0
