"""Words for a compared value that a mutant has moved without failing the comparison."""

from collections.abc import Sequence
from typing import NamedTuple

from mutascope.diagnose.definitions import Definitions
from mutascope.diagnose.observed import Facts, place_of
from mutascope.diagnose.tolerances import spelled
from mutascope.report.sections.evidence import PassedAssertion

#: A tolerance of which rounding may take this share is not loose.
_TIGHT = 0.03


class MovedValue(NamedTuple):
    summary: str
    step: str
    #: Only where a tolerance has hidden it.
    assertion: PassedAssertion | None = None


def explain(moves: Sequence[Facts], subject: str, definitions: Definitions) -> MovedValue | None:
    """The moves come with the most telling first. One that a tighter tolerance would kill goes before all."""
    if not moves:
        return None
    move = next((move for move in moves if move.get("advice", {}).get("killedByProposal")), moves[0])
    path, line = place_of(move["site"])
    place, moved = f"{path}:{line}", f"{move['moved']:.2g}"
    if move["kind"] == "reshaped":
        before, after = map(tuple, move["shapes"])
        summary = (
            f"A value at {place} changed its shape from {before} to {after}, which that check lets pass."
        )
        return MovedValue(summary, f"Check the shape at {place}.")
    if move["kind"] == "nan":
        summary = f"A value at {place} became NaN or infinite, which that check lets pass."
        return MovedValue(summary, f"Assert that the values at {place} are finite.")
    if move["kind"] == "bounded":
        summary = f"A value at {place} moved by {moved}, but that check only sets a bound."
        return MovedValue(summary, f"Compare with a known value at {place}, or add golden data.")
    if move["kind"] == "together":
        summary = f"Both sides at {place} moved alike, by {moved}, since this code computes both."
        return MovedValue(summary, f"Compare {subject} with values that it did not compute.")
    tolerance = spelled(move["terms"])
    assertion: PassedAssertion = {
        "test": move["test"],
        "path": path,
        "line": line,
        "code": definitions.code(path, line),
        "api": move["api"],
        "tolerance": tolerance,
        "moved": move["moved"],
        "error": move["error"],
        "errorWithout": move["error_without"],
    }
    if tolerance:
        assertion["used"], assertion["usedWithout"] = move["used"], move["used_without"]
    if move["is_rounding"]:
        assertion["isRounding"] = True
    if tolerance and move["floor"] >= _TIGHT:
        assertion["isTight"] = True
    assertion.update(move.get("advice", {}))
    error = "squared error" if move["api"] == "squared error" else "error"
    summary = (
        f"A value at {place} moved by {moved}, within {tolerance or 'the tolerance of ' + move['api']}. "
        f"Its {error} is {move['error']:.2g} with the mutant and {move['error_without']:.2g} without."
    )
    if "proposal" in assertion:
        return MovedValue(summary, f"Tighten the tolerance at {place} to {assertion['proposal']}.", assertion)
    if move["is_rounding"]:
        summary += " That is no more than rounding."
    return MovedValue(
        summary, f"Compare {subject} with known values, where a fault has a large effect.", assertion
    )
