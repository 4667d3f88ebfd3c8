"""Explains how a mutant changed a compared value, and proposes the tightest safe tolerance."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, cast

from mutascope.diagnose.definitions import Definitions
from mutascope.diagnose.observed import Move, place_of
from mutascope.probe.protocol import Terms
from mutascope.report.sections.evidence import PassedAssertion, ToleranceAdvice

#: A proposed tolerance is at least this multiple of the worst error without a mutant.
MARGIN = 4
_DIGITS = ("decimal", "places", "significant", "ndigits")


@dataclass
class ToleranceTrial:
    """How much of its tolerance one assertion uses without a mutant, over all its tests and seeds."""

    #: For each seed, the largest share of the tolerance that was used.
    used: list[float] = field(default_factory=list)
    #: The share of the tolerance that rounding may use on another machine.
    floor: float = 0.0
    #: The inputs are fixed: other seeds did not change them, or a test passes only under its own seed.
    is_pinned: bool = False
    #: The reason why no tolerance can be proposed, or an empty string.
    obstacle: str = ""


def spelled(terms: Terms, factor: float = 1.0) -> str:
    def value(name: str, number: float) -> float:
        return number - round(math.log10(factor)) if name in _DIGITS else number * factor

    return ", ".join(f"{name}={value(name, number):.4g}" for name, number in terms)


def tightest(terms: Terms, trial: ToleranceTrial) -> float | None:
    """Return a round factor such as 0.02 that safely tightens the tolerance, or None if there is none."""
    if trial.obstacle or not terms or not trial.used:
        return None
    worst, typical = max(trial.used), statistics.median(trial.used)
    margin = max(MARGIN, min(worst / typical if typical else 0, 100))
    needed = max(margin * worst, trial.floor, 1e-30)
    if needed >= 1:
        return None
    steps = (1, 10) if any(name in _DIGITS for name, _ in terms) else (1, 2, 5, 10)
    power = 10.0 ** math.floor(math.log10(needed))
    factor = next(step * power for step in steps if step * power >= needed)
    return factor if factor < 0.99 else None


def advice(terms: Terms, trial: ToleranceTrial, used: float) -> ToleranceAdvice:
    """Propose a tolerance that kills a mutant whose error is `used` times the old one, or say why not."""
    if not terms or not trial.used:
        return {"note": "No value is proposed, as the helper keeps its tolerance to itself."}
    if trial.obstacle:
        return {"note": f"No tighter value is safe: {trial.obstacle}."}
    seeds = "on their fixed inputs" if trial.is_pinned else f"under {len(trial.used)} seeds"

    def taken(share: float, whole: str) -> str:
        use = f"use up to {math.ceil(100 * share)}% of {whole}" if share else "show no error at all"
        return f"Without a mutant, the tests {use} {seeds}."

    factor = tightest(terms, trial)
    if factor is None or used <= factor:
        why = "rounding on another machine" if trial.floor > MARGIN * max(trial.used) else "error"
        return {"note": f"{taken(max(trial.used), 'the tolerance')} No value kills with a margin for {why}."}
    return {
        "proposal": spelled(terms, factor),
        "killedByProposal": True,
        "note": taken(max(trial.used) / factor, "that value"),
    }


#: A tolerance counts as tight if rounding may use at least this share of it.
_TIGHT = 0.03


class MovedValue(NamedTuple):
    summary: str
    step: str
    #: The assertion whose tolerance hid the change, if there is one.
    assertion: PassedAssertion | None = None


def explain_move(moves: Sequence[Move], subject: str, definitions: Definitions) -> MovedValue | None:
    """Explain why a check passed though the mutant changed its value. Prefer one that can be tightened."""
    if not moves:
        return None
    move = next((move for move in moves if move.get("advice", {}).get("killedByProposal")), moves[0])
    path, line = place_of(move["site"])
    place, moved = f"{path}:{line}", f"{move['moved']:.2g}"
    if move["kind"] == "reshaped":
        before, after = map(tuple, move["shapes"] or ())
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
    assertion.update(cast(PassedAssertion, move.get("advice", {})))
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
