"""The tightest tolerance that leaves a margin for other seeds and other machines."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field

from mutascope.report.sections.evidence import ToleranceAdvice

#: A tolerance as the test spells it, such as rtol and atol with their values.
Terms = Sequence[Sequence[str | float]]
#: Times the worst error that was seen without a mutant.
MARGIN = 4
_DIGITS = ("decimal", "places", "significant", "ndigits")


@dataclass
class ToleranceTrial:
    """One comparison with one tolerance, over all tests that make it and all seeds that were tried."""

    #: Per seed, the largest share of the tolerance.
    used: list[float] = field(default_factory=list)
    #: The share that rounding may take.
    floor: float = 0.0
    #: Other seeds gave the tests no other values, or a test passes only under its own.
    is_pinned: bool = False
    #: Why nothing can be proposed, if that is so.
    obstacle: str = ""


def spelled(terms: Terms, factor: float = 1.0) -> str:
    def value(name: str, number: float) -> float:
        return number - round(math.log10(factor)) if name in _DIGITS else number * factor

    return ", ".join(f"{name}={value(str(name), float(number)):.4g}" for name, number in terms)


def tightest(terms: Terms, trial: ToleranceTrial) -> float | None:
    """A round factor for the tolerance, below 1. The more the error varies, the wider the margin."""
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
    """The fields that a trial adds to the evidence of a mutant that uses this share of the tolerance."""
    if not terms or not trial.used:
        return {"note": "No value is proposed, as the helper keeps its tolerance to itself."}
    if trial.obstacle:
        return {"note": f"No tighter value is safe: {trial.obstacle}."}
    seeds = "on their fixed inputs" if trial.is_pinned else f"under {len(trial.used)} seeds"

    def taken(share: float, whole: str) -> str:
        use = f"use up to {math.ceil(100 * share)}% of {whole}" if share else "show no error at all"
        return f"Without a mutant, the tests {use} {seeds}."

    if (factor := tightest(terms, trial)) is None or used <= factor:
        why = "rounding on another machine" if trial.floor > MARGIN * max(trial.used) else "error"
        return {"note": f"{taken(max(trial.used), 'the tolerance')} No value kills with a margin for {why}."}
    return {
        "proposal": spelled(terms, factor),
        "killedByProposal": True,
        "note": taken(max(trial.used) / factor, "that value"),
    }
