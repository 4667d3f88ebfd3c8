"""A mutant's verdict, with what it rests on."""

from dataclasses import dataclass, field

from mutascope.diagnose.observed import Trail
from mutascope.probe.protocol import ChangedValue
from mutascope.report.kills import ASSERTION, CRASH
from mutascope.report.model import DETECTED, Mutant, Status
from mutascope.report.sections.evidence import Evidence


@dataclass
class Verdict:
    status: Status
    reason: str = ""
    #: Key and id of the test that failed or never ended.
    killer: str = ""
    killer_id: str = ""
    tests_completed: int | None = None
    duration_ms: float | None = None
    #: The deciding run was the whole suite, so the verdict depends on every test.
    is_whole: bool = False
    #: The files that the deciding run used. None if unknown, in which case the verdict depends on all files.
    uses: list[str] | None = None
    is_static: bool = False
    covered_by: list[str] = field(default_factory=list)
    is_reused: bool = False
    #: The killer failed an assertion, and did not crash.
    is_check: bool = False
    #: With `matrix`: for the id of every killer, whether it failed an assertion.
    killers: dict[str, bool] = field(default_factory=dict)
    #: For a survivor, the compared values that the mutant changed.
    moves: list[ChangedValue] = field(default_factory=list)
    #: For a survivor, where its changed value went. None until it has been followed.
    trail: Trail | None = None
    #: The variables in which the tests leave something else for other files with this mutant than without it.
    #: `ANY_NAME` stands for other state, and for a run that did not look.
    stored: list[str] = field(default_factory=list)
    #: The cause may still change: it needs extra test runs, which happen after all mutants are judged.
    awaits_cause: bool = False
    cause: str = ""
    evidence: Evidence | None = None
    next_step: str = ""

    def apply(self, mutant: Mutant) -> None:
        mutant.status, mutant.reason, mutant.reused = self.status, self.reason, self.is_reused
        killers = ({self.killer_id: self.is_check} if self.killer_id else {}) | self.killers
        is_check = any(killers.values())
        mutant.killed_by = list(killers)
        mutant.killed_how = (ASSERTION if is_check else CRASH) if self.status in DETECTED else ""
        mutant.crashed_in = tuple(test for test in killers if is_check and not killers[test])
        mutant.cause, mutant.evidence, mutant.next_step = self.cause, self.evidence, self.next_step
        mutant.static, mutant.covered_by = self.is_static, self.covered_by
        mutant.tests_completed, mutant.duration_ms = self.tests_completed, self.duration_ms
