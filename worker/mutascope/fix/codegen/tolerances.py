"""Chooses a tolerance for each recorded value that holds on other machines, and drops badly scaled values."""

import math
import re
from collections.abc import Iterable

from mutascope.float_types import FLOATS
from mutascope.probe.fix_protocol import ValueCheck

#: The tolerance is this many times the measured noise from perturbing the last bits of each result.
_ROOM = 10
#: A value is too noisy to assert if its `atol` exceeds both this fraction of its size and this constant.
_LOOSEST_SHARE, _LOOSEST = 0.01, 1e-4
#: The range of a computed value's largest number, unless it is 0. A setting such as `eps` may be smaller.
_SMALLEST, _LARGEST = 1e-5, 1e6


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
    scale = max((abs(each) for each in values if math.isfinite(each)), default=0.0)
    is_plain = reading["kind"] not in ("tensor", "array") and not any(reading["noise"])
    is_setting = is_plain and all(math.isclose(each, float(f"{each:.5g}"), rel_tol=1e-12) for each in values)
    if (scale and not is_setting and not _SMALLEST <= scale <= _LARGEST) or (
        "reference" in reading and not scale
    ):
        return None
    if (
        is_setting
        and reading.get("expression", "result") != "result"
        and all(each == float(f"{each:.5g}") for each in values)
    ):
        return {**reading, "rtol": 0.0, "atol": 0.0}  # a stored setting, which no machine rounds otherwise
    relative = max(0 if is_setting else relative, FLOATS[reading["dtype"]].fix_rtol)
    if relative > FLOATS["float32"].fix_rtol:  # half precision differs too much between kernels
        return None
    least = relative * (scale or 0.1) / (100 if is_plain else 30)
    beyond = max(
        (_ROOM * noise - relative * abs(each) for each, noise in zip(values, reading["noise"], strict=True)),
        default=0,
    )
    absolute = float(f"1e{math.ceil(math.log10(max(least, beyond, 1e-300)))}")
    loosest = 10 * relative * scale
    if absolute > (loosest if "reference" in reading else max(_LOOSEST_SHARE * scale, _LOOSEST, loosest)):
        return None
    return {**reading, "rtol": relative, "atol": absolute}
