"""The data model of a review. Its text is plain and cut to length, and must be treated as untrusted."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec

from mutascope.errors import BadInput
from mutascope.report.sections.delta import Pragma
from mutascope.report.sections.evidence import ValuePair
from mutascope.report.sections.findings import SEVERITIES, usual_severity

VERSION = 1


class Annotation(NamedTuple):
    """A plain-text note that the forge shows beside some lines of the pull request."""

    path: str
    start_line: int
    end_line: int
    #: `notice`, `warning` or `failure`.
    level: str
    title: str
    message: str


@dataclass(frozen=True)
class GateResult:
    #: One of `gates.NAMES`.
    name: str
    holds: bool
    #: The reason, as a phrase without a capital or a full stop.
    phrase: str
    #: False if the gate fails only for lack of data, as when the run is incomplete.
    is_judged: bool = True


@dataclass(frozen=True)
class ReviewSurvivor:
    path: str
    #: This is None if an imported report does not give the line.
    line: int | None
    end_line: int | None
    id: str
    #: `regressed`, `new`, `unchanged` or `unknown`.
    change: str
    is_on_changed_line: bool
    #: `Survived` or `NoCoverage`.
    status: str
    operator: str = ""
    function: str = ""
    #: One of `causes.CAUSES`, and the evidence for it in words.
    cause: str = ""
    why: str = ""
    next_step: str = ""
    #: The edit in a few words, and as lines that each start with " ", "-" or "+". Empty if not known.
    edit: str = ""
    diff: str = ""
    #: The values that it changed, beside the original's.
    values: list[ValuePair] = field(default_factory=list)
    #: For a regressed survivor, a test that detected it at the base.
    was_killed_by: str = ""

    @property
    def place(self) -> str:
        return self.path if self.line is None else f"{self.path}:{self.line}"


@dataclass(frozen=True)
class Regression:
    """A golden case or an optimizer check that newly fails, or that no longer runs."""

    title: str
    #: A key of FAILURES or of LOSSES.
    change: str
    message: str = ""
    #: For a case or check that no longer runs: it failed at the base.
    was_failing: bool = False

    @property
    def words(self) -> str:
        return (FAILURES | LOSSES)[self.change] + (", and failed at the base" if self.was_failing else "")


#: The wording for each `Regression.change`. FAILURES fail a gate, and LOSSES are only reported.
FAILURES = {
    "regressed": "fails, and did not at the base",
    "new": "fails, and did not run at the base",
    "failed": "fails, with no base to compare with",
}
LOSSES = {
    "removed": "is gone",
    "suite-removed": "is gone, with all its checks",
    "skipped": "is now skipped",
    "waived": "is now waived",
}


@dataclass
class SuiteChanges:
    ran: int = 0
    failures: list[Regression] = field(default_factory=list)
    losses: list[Regression] = field(default_factory=list)
    failed_before: int = 0
    #: The run was stopped, and may not have reached every item.
    is_cut_short: bool = False


@dataclass(frozen=True)
class ReviewFinding:
    #: See `findings.RULES`.
    rule: str
    test: str
    message: str = ""
    next_step: str = ""
    path: str = ""
    line: int | None = None
    #: The test was left out of the run as failing or flaky. `message` is then its error's text.
    is_set_aside: bool = False
    #: One of `findings.SEVERITIES`. A review that was stored without it gets the rule's usual one.
    severity: str = ""

    def __post_init__(self) -> None:
        if self.severity not in SEVERITIES:
            object.__setattr__(self, "severity", usual_severity(self.rule))


@dataclass(frozen=True)
class ReviewCounts:
    """Totals, including items too many to list. Survivors dismissed by triage count only in `dismissed`."""

    new: int = 0
    regressed: int = 0
    fixed: int = 0
    #: Survivors that the base has too, or that other commits added between the base and the merge base.
    unchanged: int = 0
    #: Survivors off the changed lines that are not known to be new.
    unknown: int = 0
    #: Those of `unknown` that a changed test reaches. Counted only if the base is missing or incomplete.
    suspects: int = 0
    dismissed: int = 0
    #: These three count the mutants on changed lines.
    detected: int = 0
    judged: int = 0
    unjudged: int = 0
    #: Golden cases and optimizer checks that newly fail. `_lost` counts those now gone, skipped or waived.
    golden: int = 0
    golden_lost: int = 0
    optimizers: int = 0
    optimizers_lost: int = 0
    findings: int = 0
    pragmas: int = 0
    overruled: int = 0
    #: Changed files that could not be mutated, and those that the settings or the layout leave out.
    unmutable: int = 0
    left_out: int = 0


@dataclass(frozen=True)
class Review:
    #: The verdict in one line of fewer than 140 characters, which holds no text from the reports.
    headline: str
    counts: ReviewCounts = field(default_factory=ReviewCounts)
    gates: list[GateResult] = field(default_factory=list)
    has_base: bool = False
    #: The regressed and new survivors, the most useful first. If the score gate fails, the old survivors on
    #: changed lines follow.
    survivors: list[ReviewSurvivor] = field(default_factory=list)
    #: How many more survivors belong in `survivors`, but were left out to keep it short.
    more_survivors: int = 0
    #: Survivors that changed tests reach, and so may be regressions. Empty if there is a complete base.
    suspects: list[ReviewSurvivor] = field(default_factory=list)
    golden: list[Regression] = field(default_factory=list)
    optimizers: list[Regression] = field(default_factory=list)
    findings: list[ReviewFinding] = field(default_factory=list)
    pragmas: list[Pragma] = field(default_factory=list)
    overruled: list[str] = field(default_factory=list)
    #: Sentences on what the review may have missed, such as mutants that got no verdict.
    gaps: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def score(self) -> float | None:
        """The score on the changed lines, in percent."""
        return 100 * self.counts.detected / self.counts.judged if self.counts.judged else None

    @property
    def passed(self) -> bool | None:
        """Whether all gates hold, or None if there are no gates."""
        return all(gate.holds for gate in self.gates) if self.gates else None

    @property
    def is_clean(self) -> bool:
        """Whether there is nothing to report besides the headline and the notes."""
        lists = self.survivors, self.suspects, self.golden, self.optimizers, self.findings, self.pragmas
        return not (any(lists) or self.overruled or self.gaps or self.passed is False)

    def to_json(self) -> dict[str, Any]:
        return {"version": VERSION, **msgspec.to_builtins(self)}

    @classmethod
    def from_json(cls, document: dict[str, Any]) -> "Review":
        """Read what `to_json` wrote in this or an earlier release. A new field therefore needs a default."""
        version = document.get("version")
        if version not in range(1, VERSION + 1):
            raise BadInput(f"The review has version {version}, and this release reads up to {VERSION}.")
        return msgspec.convert(document, cls)
