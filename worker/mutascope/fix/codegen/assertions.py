"""Chooses a portable tolerance for each recorded value, and writes the assertion that checks it."""

import ast
import math
import re
from collections.abc import Collection, Iterable
from typing import Any

from mutascope.fix.codegen import literals
from mutascope.fix.codegen.literals import NUMPY, PYTEST, TORCH, literal
from mutascope.float_types import FLOATS

#: A *pin* is a value to assert: its expression, its recorded result, and the `rtol` and `atol` to use.
Pin = dict[str, Any]

#: New tests call these only if the project's tests already do, as torch's takes a second to import.
HELPERS = ("assert_close", "assert_allclose")
_PICKED = re.compile(r"\[::\d+\]$|\.mean\(\)$")
#: The tolerance is this many times the measured noise from perturbing the last bits of each result.
_ROOM = 10
#: A value is too noisy to assert if its `atol` exceeds both this fraction of its size and this constant.
_LOOSEST_SHARE, _LOOSEST = 0.01, 1e-4


def pins_of(readings: Iterable[Pin], text: str) -> list[Pin]:
    """Turns the stable readings into pins. Tolerances suit the coarsest dtype in the script's `text`."""
    coarsest = next((name for name in ("bfloat16", "float16", "float32") if name in text), "float64")
    if coarsest == "float64" and re.search(r"\b(torch|jnp)\b", text) and "rates = []" not in text:
        coarsest = "float64" if "float64" in text else "float32"
    return list(filter(None, (_pinned(each, FLOATS[coarsest].fix_rtol) for each in readings)))


def _pinned(reading: Pin, relative: float) -> Pin | None:
    if reading["kind"] == "unsteady":
        return None
    if reading["kind"] == "raises":
        return {**reading, "name": reading["error"]["text"].rpartition(".")[2], "root": 0, "depth": 0}
    if "values" not in reading or "float" not in reading["dtype"]:
        return {**reading, "rtol": 0.0, "atol": 0.0}
    values = reading["values"]
    if any(map(math.isnan, values)) or not all(map(math.isfinite, reading["noise"])):
        return None
    relative = max(relative, FLOATS[reading["dtype"]].fix_rtol)
    scale = max((abs(each) for each in values if math.isfinite(each)), default=0.0)
    beyond = (
        _ROOM * noise - relative * abs(each) for each, noise in zip(values, reading["noise"], strict=True)
    )
    absolute = float(f"1e{math.ceil(math.log10(max(relative * (scale or 0.1) / 100, *beyond, 1e-300)))}")
    if absolute > max(_LOOSEST_SHARE * scale, _LOOSEST, 10 * relative * scale):
        return None
    return {**reading, "rtol": relative, "atol": absolute}


def is_copy(pin: Pin) -> bool:
    """Whether the pin asserts that a result does not share an argument's memory."""
    return ".data_ptr() != " in pin.get("expression", "")


def cost(pin: Pin) -> float:
    """Scores a pin, lower being better: a result beats an object's state, and a whole value its parts."""
    return float(1 + 0.4 * min(pin["root"], 3) + (0.6 if pin["kind"] == "exact" else 0.3) * pin["depth"])


def raising(pin: Pin) -> tuple[str, set[str]]:
    """Returns the `with pytest.raises(...)` line for a pin, and its imports."""
    match = f", match={literal(pin['words'])}" if pin["words"] else ""
    return f"with pytest.raises({pin['error']['text']}{match}):", {PYTEST, *pin["error"]["imports"]}


def assertion(pin: Pin, used_helpers: Collection[str]) -> tuple[list[str], set[str]]:
    """Returns the statements that assert a pin, and their imports. `used_helpers` is a subset of HELPERS."""
    actual, kind = pin["expression"], pin["kind"]
    if kind == "exact":
        return [_exact(pin)], set()
    relative, absolute = (
        f"{pin[name]:.0e}".replace("e-0", "e-") if pin[name] < 0.01 else repr(pin[name])
        for name in ("rtol", "atol")
    )
    values = [_rounded(each, pin) for each in pin["values"]]
    tolerance = f", rtol={relative}, atol={absolute}" if pin["rtol"] else ""
    expected = literals.nested(values, pin["shape"])
    # Most comparisons broadcast, so assert the shape too. A sample or a mean needs no such check.
    shape = [] if _PICKED.search(actual) else [f"assert {actual}.shape == {literal(tuple(pin['shape']))}"]
    if kind in ("tensor", "array") and not tolerance and not pin["shape"]:
        return [f"assert {actual}.item() {'is' if type(expected) is bool else '=='} {expected}"], set()
    if kind in ("tensor", "array") and not (tolerance and values):
        return [f"assert {actual}.tolist() == {literal(expected)}"] if values else shape, set()
    if kind == "tensor":
        tensor = literals.array("torch", "" if pin["is_usual"] else pin["dtype"], pin["shape"], values)
        if "assert_close" in used_helpers:
            return [f"torch.testing.assert_close({actual}, {tensor}{tolerance})"], {TORCH}
        return [*shape, f"assert torch.allclose({actual}, {tensor}{tolerance})"], {TORCH}
    if kind == "array":
        check = "np.testing.assert_allclose" if "assert_allclose" in used_helpers else "assert np.allclose"
        return [*shape, f"{check}({actual}, {literal(expected)}{tolerance})"], {NUMPY}
    text = literal(tuple(expected) if kind == "tuple" else expected)
    return [f"assert {actual} == pytest.approx({text}, rel={relative}, abs={absolute})"], {PYTEST}


def _exact(pin: Pin) -> str:
    actual, expected = pin["expression"], ast.literal_eval(pin["text"])
    if type(expected) is bool and (pin.get("is_scalar") or actual.endswith(".requires_grad") or is_copy(pin)):
        return f"assert {'' if expected else 'not '}{actual}"
    if expected is None or type(expected) is bool:
        return f"assert {actual} is {expected}"
    text = literals.joined("set", list(map(literal, expected))) if pin.get("is_set") else literal(expected)
    return f"assert {actual} == {text}"


def _rounded(value: Any, pin: Pin) -> Any:
    """Rounds a value for display, by at most a twentieth of its tolerance."""
    if type(value) is not float or not math.isfinite(value):
        return value
    allowed = max(pin["atol"], pin["rtol"] * abs(value))
    return round(value, 1 - math.floor(math.log10(allowed))) + 0.0
