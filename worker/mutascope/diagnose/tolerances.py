"""Explains how a mutant changed a compared value, and proposes a tighter tolerance that is safe."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, cast

from mutascope.diagnose.definitions import Definitions
from mutascope.diagnose.observed import Move, place_of
from mutascope.probe.protocol import Terms
from mutascope.report.sections.evidence import PassedAssertion, ToleranceAdvice
from mutascope.report.sections.tolerances import DIGITS

#: A proposed tolerance is at least this multiple of the worst error without a mutant.
MARGIN = 4
#: The values that a tolerance may get, in the order of preference. Powers of ten come first: 1e-6, which is
#: customary, then looser ones where the errors need that, and then tighter ones where a mutant does.
_POWERS = (*range(-6, 7), *range(-7, -13, -1))
_ROUND_VALUES = [
    float(f"{digit}e{power}") for digits in ((1,), (2, 5)) for power in _POWERS for digit in digits
]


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
    #: For each survivor that the assertion lets pass, the share of the tolerance that it uses.
    hidden: list[float] = field(default_factory=list)


class Proposal(NamedTuple):
    terms: Terms
    #: The new tolerance as a share of the old one.
    factor: float


def spelled(terms: Terms) -> str:
    return ", ".join(f"{name}={number:.4g}" for name, number in terms)


def proposals(terms: Terms, trial: ToleranceTrial) -> list[Proposal]:
    """The tighter tolerances that are safe, those that a person would rather write first."""
    if trial.obstacle or not terms or not trial.used:
        return []
    worst, typical = max(trial.used), statistics.median(trial.used)
    margin = max(MARGIN, min(worst / typical if typical else 0, 100))
    least = max(margin * worst, trial.floor)
    largest = max(10.0**-number if name in DIGITS else number for name, number in terms)
    safe = [value for value in _ROUND_VALUES if least * largest <= value < 0.99 * largest]
    found = (_scaled(terms, value / largest) for value in safe)
    return [each for each in found if each.factor < 0.99]


def _scaled(terms: Terms, factor: float) -> Proposal:
    """Scales each term, and rounds it up. One that is already negligible stays as it is."""
    scaled, factors = [], []
    for name, number in terms:
        if name in DIGITS:
            added = math.floor(-math.log10(factor) + 1e-9)
            scaled.append((name, number + added))
            factors.append(10.0**-added)
        elif number <= min(_ROUND_VALUES):
            scaled.append((name, number))
        else:
            value = min(
                (each for each in _ROUND_VALUES if each >= 0.999999 * factor * number), default=number
            )
            scaled.append((name, min(value, number)))
            factors.append(min(value, number) / number)
    return Proposal(tuple(scaled), max(factors, default=1.0))


def chosen(terms: Terms, trial: ToleranceTrial) -> Proposal | None:
    """The first of the proposals that kill the most survivors."""
    return max(
        proposals(terms, trial),
        key=lambda each: sum(used > each.factor for used in trial.hidden),
        default=None,
    )


def advice(terms: Terms, trial: ToleranceTrial, used: float) -> ToleranceAdvice:
    """Propose a tolerance that kills a mutant whose error is `used` times the old one, or say why not."""
    if not terms or not trial.used:
        return {
            "note": "No tighter tolerance is proposed, since the helper function's tolerance is not known."
        }
    if trial.obstacle:
        return {"note": f"No tighter tolerance is safe: {trial.obstacle}."}
    seeds = "on their fixed inputs" if trial.is_pinned else f"under {len(trial.used)} seeds"

    def taken(share: float, whole: str) -> str:
        use = (
            f"use up to {math.ceil(100 * share)}% of {whole}"
            if share
            else "match the expected values exactly"
        )
        return f"Without a mutant, the tests {use} {seeds}."

    proposal = chosen(terms, trial)
    if proposal is None or used <= proposal.factor:
        why = (
            "rounding on another machine"
            if trial.floor > MARGIN * max(trial.used)
            else "the tests' own error"
        )
        return {
            "note": (
                f"{taken(max(trial.used), 'the tolerance')} A tolerance that kills the mutant would leave no "
                f"margin for {why}."
            )
        }
    return {
        "proposal": spelled(proposal.terms),
        "killedByProposal": True,
        "note": taken(max(trial.used) / proposal.factor, "the proposed tolerance"),
    }


#: A tolerance counts as tight if rounding may use at least this share of it.
_TIGHT = 0.03


class MovedValue(NamedTuple):
    summary: str
    step: str
    #: The assertion whose tolerance hid the change, if there is one.
    assertion: PassedAssertion | None = None
    #: The step does not say which value to compare.
    is_vague: bool = False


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
            f"A value at {place} changed its shape from {before} to {after}, "
            "and the assertion there still passes."
        )
        return MovedValue(summary, f"Check the shape at {place}.")
    if move["kind"] == "nan":
        summary = f"A value at {place} became NaN or infinite, and the assertion there still passes."
        return MovedValue(summary, f"Assert that the values at {place} are finite.")
    if move["kind"] == "bounded":
        summary = f"A value at {place} changed by {moved}, but the assertion there only checks a bound."
        return MovedValue(
            summary, f"Compare with a known value at {place}, or add golden data.", is_vague=True
        )
    if move["kind"] == "together":
        summary = f"Both sides at {place} changed by the same {moved}, since the mutated code computes both."
        return MovedValue(
            summary,
            f"Compare {subject} with expected values that do not come from the same code.",
            is_vague=True,
        )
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
        f"A value at {place} changed by {moved}, "
        f"which is within {tolerance or 'the tolerance of ' + move['api']}. "
        f"Its {error} is {move['error']:.2g} with the mutant and {move['error_without']:.2g} without."
    )
    if "proposal" in assertion:
        return MovedValue(summary, f"Tighten the tolerance at {place} to {assertion['proposal']}.", assertion)
    if move["is_rounding"]:
        summary += " That change is as small as a rounding error."
    step = f"Compare {subject} with known values, on inputs where this bug has a large effect."
    return MovedValue(summary, step, assertion, is_vague=True)
