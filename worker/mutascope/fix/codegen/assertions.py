"""Chooses a portable tolerance for each recorded value, and writes the assertion that checks it."""

import ast
import math
import re
from collections.abc import Collection, Iterable
from typing import Any

from mutascope.fix.codegen import literals
from mutascope.fix.codegen.literals import NUMPY, PYTEST, TORCH, literal
from mutascope.float_types import FLOATS
from mutascope.probe.fix_protocol import ValueCheck

#: New tests call these only if the project's tests already do, as torch's takes a second to import.
HELPERS = ("assert_close", "assert_allclose")
_PICKED = re.compile(r"\[::\d+\]$|\.mean\(\)$")
#: The tolerance is this many times the measured noise from perturbing the last bits of each result.
_ROOM = 10
#: A value is too noisy to assert if its `atol` exceeds both this fraction of its size and this constant.
_LOOSEST_SHARE, _LOOSEST = 0.01, 1e-4


def with_tolerances(readings: Iterable[ValueCheck], text: str) -> list[ValueCheck]:
    """Keeps the stable readings, with tolerances that suit the coarsest dtype in the script's `text`."""
    coarsest = next((name for name in ("bfloat16", "float16", "float32") if name in text), "float64")
    if coarsest == "float64" and re.search(r"\b(torch|jnp)\b", text) and "rates = []" not in text:
        coarsest = "float64" if "float64" in text else "float32"
    return list(filter(None, (_with_tolerance(each, FLOATS[coarsest].fix_rtol) for each in readings)))


def _with_tolerance(reading: ValueCheck, relative: float) -> ValueCheck | None:
    if reading["kind"] == "unsteady":
        return None
    if reading["kind"] == "raises":
        return {**reading, "root": 0, "depth": 0}
    if "values" not in reading or "float" not in reading["dtype"]:
        return {**reading, "rtol": 0.0, "atol": 0.0}
    values = reading["values"]
    if any(map(math.isnan, values)) or not all(map(math.isfinite, reading["noise"])):
        return None
    relative = max(relative, FLOATS[reading["dtype"]].fix_rtol)
    scale = max((abs(each) for each in values if math.isfinite(each)), default=0.0)
    pairs = zip(values, reading["noise"], strict=True)
    beyond = (_ROOM * noise - relative * abs(each) for each, noise in pairs)
    absolute = float(f"1e{math.ceil(math.log10(max(relative * (scale or 0.1) / 100, *beyond, 1e-300)))}")
    if absolute > max(_LOOSEST_SHARE * scale, _LOOSEST, 10 * relative * scale):
        return None
    return {**reading, "rtol": relative, "atol": absolute}


def is_copy(check: ValueCheck) -> bool:
    """Whether the check asserts that a result does not share an argument's memory."""
    return ".data_ptr() != " in check.get("expression", "")


def cost(check: ValueCheck) -> float:
    """Scores a check, lower being better: a result beats an object's state, and a whole value its parts."""
    per_level = 0.6 if check["kind"] == "exact" else 0.3
    return 1 + 0.4 * min(check["root"], 3) + per_level * check["depth"]


def raising(check: ValueCheck) -> tuple[str, set[str]]:
    """Returns the `with pytest.raises(...)` line for a check, and its imports."""
    match = f", match={literal(check['words'])}" if check["words"] else ""
    return f"with pytest.raises({check['error']['text']}{match}):", {PYTEST, *check["error"]["imports"]}


def assertion(check: ValueCheck, used_helpers: Collection[str]) -> tuple[list[str], set[str]]:
    """Returns a check's statements and their imports. `used_helpers` is a subset of HELPERS."""
    actual, kind = check["expression"], check["kind"]
    if kind == "exact":
        return [_exact(check)], set()
    relative, absolute = (
        f"{each:.0e}".replace("e-0", "e-") if each < 0.01 else repr(each)
        for each in (check["rtol"], check["atol"])
    )
    values = [_rounded(each, check) for each in check["values"]]
    tolerance = f", rtol={relative}, atol={absolute}" if check["rtol"] else ""
    expected = literals.nested(values, check["shape"])
    # Most comparisons broadcast, so assert the shape too. A sample or a mean needs no such check.
    shape = [] if _PICKED.search(actual) else [f"assert {actual}.shape == {literal(tuple(check['shape']))}"]
    if kind in ("tensor", "array") and not tolerance and not check["shape"]:
        return [f"assert {actual}.item() {'is' if type(expected) is bool else '=='} {expected}"], set()
    if kind in ("tensor", "array") and not (tolerance and values):
        return [f"assert {actual}.tolist() == {literal(expected)}"] if values else shape, set()
    if kind == "tensor":
        dtype = "" if check["has_default_dtype"] else check["dtype"]
        tensor = literals.array("torch", dtype, check["shape"], values)
        if "assert_close" in used_helpers:
            return [f"torch.testing.assert_close({actual}, {tensor}{tolerance})"], {TORCH}
        return [*shape, f"assert torch.allclose({actual}, {tensor}{tolerance})"], {TORCH}
    if kind == "array":
        call = "np.testing.assert_allclose" if "assert_allclose" in used_helpers else "assert np.allclose"
        return [*shape, f"{call}({actual}, {literal(expected)}{tolerance})"], {NUMPY}
    text = literal(tuple(expected) if kind == "tuple" else expected)
    return [f"assert {actual} == pytest.approx({text}, rel={relative}, abs={absolute})"], {PYTEST}


def _exact(check: ValueCheck) -> str:
    actual, expected = check["expression"], ast.literal_eval(check["text"])
    is_condition = check.get("is_scalar") or actual.endswith(".requires_grad") or is_copy(check)
    if type(expected) is bool and is_condition:
        return f"assert {'' if expected else 'not '}{actual}"
    if expected is None or type(expected) is bool:
        return f"assert {actual} is {expected}"
    text = literals.joined("set", list(map(literal, expected))) if check.get("is_set") else literal(expected)
    return f"assert {actual} == {text}"


def _rounded(value: Any, check: ValueCheck) -> Any:
    """Rounds a value for display, by at most a twentieth of its tolerance."""
    if type(value) is not float or not math.isfinite(value):
        return value
    allowed = max(check["atol"], check["rtol"] * abs(value))
    return round(value, 1 - math.floor(math.log10(allowed))) + 0.0
