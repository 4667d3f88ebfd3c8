"""The gates: conditions that a change must meet. It parses and judges them, and writes the headline."""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple

from mutascope.errors import BadInput
from mutascope.report.model import percent
from mutascope.report.wording import MARKED, marked_text
from mutascope.review.model import GateResult, ReviewCounts, SuiteChanges
from mutascope.text import plural, suggestion

NAMES = ("new-survivors", "changed-score", "golden", "optimizer")
NEW_SURVIVORS, CHANGED_SCORE, GOLDEN, OPTIMIZER = NAMES
#: The most characters in a headline. GitHub allows 140 in a commit status.
_WIDTH = 139


@dataclass(frozen=True)
class Gates:
    #: The most new and regressed survivors that a change may have.
    new_survivors: int | None = None
    #: The lowest score on its changed lines, in percent.
    changed_score: float | None = None
    golden: bool = False
    optimizer: bool = False

    @classmethod
    def parse(cls, text: str) -> "Gates":
        """Parse text such as `new-survivors=0,changed-score=80,golden,optimizer`."""
        if text.strip() == "none":
            return cls()
        values: dict[str, Any] = {}
        for part in filter(None, map(str.strip, re.split(r"[,\n]", text))):
            name, has_value, value = (each.strip() for each in part.partition("="))
            if name not in NAMES:
                raise BadInput(f"{name[:40]!r} is not a gate. {suggestion(name[:40], NAMES)}")
            field = name.replace("-", "_")
            if field in values:
                raise BadInput(f"The gate {name} is given twice.")
            values[field] = _value(name, value if has_value else None)
        return cls(**values)

    @property
    def needs_mutants(self) -> bool:
        return self.new_survivors is not None or self.changed_score is not None

    def __str__(self) -> str:
        parts = []
        if self.new_survivors is not None:
            parts.append(f"{NEW_SURVIVORS}={self.new_survivors}")
        if self.changed_score is not None:
            parts.append(f"{CHANGED_SCORE}={self.changed_score:g}")
        if self.golden:
            parts.append(GOLDEN)
        if self.optimizer:
            parts.append(OPTIMIZER)
        return ",".join(parts) or "none"

    def __bool__(self) -> bool:
        return self != Gates()


def _value(name: str, text: str | None) -> float:
    if name == NEW_SURVIVORS:
        if not re.fullmatch(r"[0-9]{1,9}", text or ""):
            raise BadInput(f"The gate {name} needs the number of survivors that it allows, as in {name}=0.")
        return int(text or "")
    if name == CHANGED_SCORE:
        found = re.fullmatch(r"([0-9]{1,3}(?:\.[0-9]{1,3})?)%?", text or "")
        if not found or float(found[1]) > 100:
            raise BadInput(
                f"The gate {name} needs a percentage from 0 to 100 with up to 3 decimals, as in {name}=80."
            )
        return float(found[1])
    if text is not None:
        raise BadInput(f"The gate {name} takes no value. Name it to set it, or leave it out.")
    return True


class Unknowns(NamedTuple):
    """Why the number of new survivors or the score is unknown. Each field is empty if its value is known."""

    survivors: str = ""
    score: str = ""


class Unscored(NamedTuple):
    """The mutants on changed lines that count neither in the score nor in a gate."""

    #: Survivors that are marked as equivalent or accepted.
    marked: int = 0
    #: Mutants that are ignored or do not compile.
    untested: int = 0


def judge(
    gates: Gates,
    counts: ReviewCounts,
    unknowns: Unknowns,
    unscored: Unscored,
    golden: SuiteChanges,
    optimizers: SuiteChanges,
) -> list[GateResult]:
    found = []
    unmutable = f"{plural(counts.unmutable, 'changed file')} could not be mutated" if counts.unmutable else ""
    if gates.new_survivors is not None:
        found.append(_new_survivors(gates.new_survivors, counts, unknowns.survivors or unmutable, unscored))
    if gates.changed_score is not None:
        found.append(_changed_score(gates.changed_score, counts, unknowns.score or unmutable, unscored))
    if gates.golden:
        found.append(_suite(GOLDEN, "golden case", golden))
    if gates.optimizer:
        found.append(_suite(OPTIMIZER, "optimizer check", optimizers))
    return found


def _new_survivors(most: int, counts: ReviewCounts, unknown: str, unscored: Unscored) -> GateResult:
    number = counts.new + counts.regressed
    phrase = f"{plural(number, 'new or regressed survivor')}, with {f'{most:,}' if most else 'none'} allowed"
    phrase += _not_counting(unscored)
    if number > most:
        return GateResult(NEW_SURVIVORS, False, phrase)
    if unknown or number + counts.unjudged > most:
        return _undecidable(NEW_SURVIVORS, unknown or _unjudged(counts))
    if number + counts.unjudged + counts.suspects > most:
        suspects = plural(counts.suspects, "survivor")
        reason = f"changed tests cover {suspects} that may be new, and there is no finished base run to tell"
        return _undecidable(NEW_SURVIVORS, reason)
    return GateResult(NEW_SURVIVORS, True, phrase)


def _changed_score(bar: float, counts: ReviewCounts, unknown: str, unscored: Unscored) -> GateResult:
    def reaches(detected: int, judged: int) -> bool:
        return 100 * detected >= (bar - 1e-9) * judged

    if unknown:
        return _undecidable(CHANGED_SCORE, unknown)
    phrase = "no mutant on a changed line was tested"
    if counts.judged:
        phrase = f"{percent(100 * counts.detected / counts.judged)} on changed lines, with {bar:g}% required"
        phrase += _not_counting(unscored)
    elif unscored.marked:
        phrase = marked_text(unscored.marked, " on changed lines") + ", and no other mutant there was tested"
    if not reaches(counts.detected, counts.judged):
        return GateResult(CHANGED_SCORE, False, phrase)
    if not reaches(counts.detected, counts.judged + counts.unjudged):
        return _undecidable(CHANGED_SCORE, _unjudged(counts))
    return GateResult(CHANGED_SCORE, True, phrase)


def _not_counting(unscored: Unscored) -> str:
    return f", not counting {plural(unscored.marked, 'survivor')} {MARKED}" if unscored.marked else ""


def _suite(name: str, noun: str, outcome: SuiteChanges) -> GateResult:
    if outcome.failures:
        failures = plural(len(outcome.failures), noun)
        return GateResult(name, False, f"{failures} of {outcome.ran:,} newly failed")
    if outcome.is_cut_short:
        return _undecidable(name, f"the run ended before it had tried every {noun}")
    if not outcome.ran:
        return GateResult(name, True, f"no {noun} ran")
    before = f", and {outcome.failed_before:,} failed at the base too" if outcome.failed_before else ""
    return GateResult(name, True, f"no new failure in {plural(outcome.ran, noun)}{before}")


def _unjudged(counts: ReviewCounts) -> str:
    return f"{plural(counts.unjudged, 'mutant')} on changed lines got no verdict"


def _undecidable(name: str, why: str) -> GateResult:
    return GateResult(name, False, f"it cannot be checked, since {why}", is_judged=False)


def headline(gates: list[GateResult], counts: ReviewCounts, unknowns: Unknowns, unscored: Unscored) -> str:
    """Return a line with as many facts as fit, the most severe first."""
    failed = [gate.name for gate in gates if not gate.holds]
    opening = f"{'Gates' if len(failed) > 1 else 'Gate'} {', '.join(failed)} failed: " if failed else ""
    first, *rest = _facts(counts, unknowns, unscored)
    text = opening + first if failed else first[0].upper() + first[1:]
    for fact in rest:
        if len(f"{text}, {fact}.") <= _WIDTH:
            text += f", {fact}"
    return f"{text[: _WIDTH - 1]}."


def _facts(counts: ReviewCounts, unknowns: Unknowns, unscored: Unscored) -> list[str]:
    def some(count: int, noun: str, ending: str = "") -> list[str]:
        return [plural(count, noun) + ending] if count else []

    facts = some(counts.new, "new survivor") + some(counts.regressed, "regressed survivor")
    has_survivors = bool(facts)
    facts += some(counts.golden, "golden failure") + some(counts.optimizers, "optimizer failure")
    if unknowns.survivors:
        facts.append(unknowns.survivors)
    facts += some(counts.unjudged, "mutant", " without a verdict")
    facts += some(counts.unmutable, "changed file", " not mutated")
    if not has_survivors and not unknowns.survivors:
        facts.append("no new survivors" + (" on changed lines" if counts.unknown else ""))
    facts += some(unscored.marked, "survivor", f" on changed lines {MARKED}")
    facts += some(counts.suspects, "survivor", " covered by changed tests")
    facts += some(counts.left_out, "changed file", " left out")
    facts += some(counts.golden_lost + counts.optimizers_lost, "check", " dropped")
    facts += some(counts.findings, "finding") + some(counts.pragmas, "new no-mutate pragma")
    facts += some(counts.overruled, "setting", " taken from the base")
    if counts.judged and not unknowns.score:
        facts.append(f"{counts.detected:,} of {plural(counts.judged, 'mutant')} on changed lines killed")
    elif not (unknowns.score or counts.unjudged or has_survivors or unscored.marked):
        facts.append("no mutant on a changed line" + (" was tested" if unscored.untested else ""))
    return facts + some(counts.fixed, "survivor", " fixed")
