"""Writes the statement that asserts a check, in the way that the project's tests assert."""

import ast
import math
import re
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


def is_sample(check: ValueCheck) -> bool:
    """Whether the check stands for a value that is too large to write out."""
    return bool(re.search(r"\[::|^abs\(|^int\(|\[-?60|:60\]", check.get("expression", "")))


def cost(check: ValueCheck) -> float:
    """Scores a check, lower being better: a result beats an object's state, and a whole value its parts."""
    expression = check.get("expression", "")
    says_little = expression.endswith(".requires_grad") or check.get("text") == "()" or is_sample(check)
    depth = check["depth"] - 0.25 * is_structural(check) + expression.count("state") + 3 * says_little
    is_loose = check.get("atol", 0) > 1e-3 * max(map(abs, check.get("values", ())), default=1) > 0
    is_fragile = is_recorded(check) and (check.get("is_seeded", False) or is_loose)
    return 1 + 0.3 * min(check["root"], 3) + 0.4 * depth + 0.2 * is_recorded(check) + 0.7 * is_fragile


def raising(check: ValueCheck, style: AssertionStyle) -> str:
    """Returns the `with` line that expects a check's exception or warning."""
    error, words = check["error"]["text"], check["words"] and literal(check["words"])
    verb = "warns" if check.get("is_warning") else "raises"
    if not style.is_unittest:
        return f"with pytest.{verb}({error}, match={words}):" if words else f"with pytest.{verb}({error}):"
    method = f"self.assert{verb.title()}"
    return f"with {method}Regex({error}, {words}):" if words else f"with {method}({error}):"


def assertion(check: ValueCheck, style: AssertionStyle, variable: str = "") -> list[str]:
    """Returns the statements of a check. An expected array is assigned to `variable`, if one is named."""
    actual, kind, reference = check["expression"], check["kind"], check.get("reference")
    if kind == "dtype":
        name = check["text"] if check["text"].startswith("torch.") else literal(check["text"])
        return [_equal(actual, name, style)]
    if kind == "exact":
        return [_exact(check, style)]
    is_array = kind in ("tensor", "array")
    numbers = literals.nested([_rounded(each, check) for each in check["values"]], check["shape"])
    expected = reference or literal(tuple(numbers) if kind == "tuple" else numbers)
    if not check["rtol"] or not check["values"]:
        if reference and is_array:
            return sameness(check, style)
        if type(numbers) is bool:
            return [_true(actual if numbers else f"not {actual}", style)]
        listed = (".tolist()" if check["shape"] else ".item()") if is_array else ""
        return [_equal(actual + listed, expected, style)]
    if not is_array or (
        kind == "tensor" and not (check["shape"] or reference) and "allclose" in style.tensors
    ):
        return [_approximately(f"{actual}.item()" if is_array else actual, expected, check, style)]
    start, lines = style.tensors if kind == "tensor" else style.arrays, []
    if reference and "allclose" in start:  # these functions broadcast
        lines.append(_equal(f"{actual}.shape", f"{reference}.shape", style))
    if kind == "tensor" and not reference:
        values = [_rounded(each, check) for each in check["values"]]
        expected = literals.array(
            "torch", "" if check["has_default_dtype"] else check["dtype"], check["shape"], values
        )
    if variable and check["shape"] and not reference:
        lines.append(f"{variable} = {expected}")
        expected = variable
    return [*lines, _close(start, actual, expected, check, style)]


def sameness(check: ValueCheck, style: AssertionStyle) -> list[str]:
    """Asserts that two values are equal, for a check whose reference is computed in the very same way."""
    pair = check["expression"], check["reference"]
    if check["kind"] == "array":
        return [f"np.testing.assert_array_equal({', '.join(pair)})"]
    if check["kind"] != "tensor":
        return [_equal(*pair, style)]
    if "allclose" in style.tensors or not check["rtol"]:
        return [_true(f"torch.equal({', '.join(pair)})", style)]
    return [f"{style.tensors}({', '.join(pair)})"]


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
    if type(value) is not float or not math.isfinite(value) or not check["rtol"]:
        return value
    allowed = max(check["atol"], check["rtol"] * abs(value))
    return round(value, 1 - math.floor(math.log10(allowed))) + 0.0
