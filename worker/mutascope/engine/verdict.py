"""A mutant's verdict, with what it rests on."""

from dataclasses import dataclass, field

from mutascope.report.model import Mutant, Status


@dataclass
class Verdict:
    status: Status
    reason: str = ""
    #: Key and id of the test that failed or never ended.
    killer: str = ""
    killer_id: str = ""
    tests_completed: int | None = None
    duration_ms: float | None = None
    #: It took the whole suite, so it depends on all of that.
    is_whole: bool = False
    is_static: bool = False
    covered_by: list[str] = field(default_factory=list)
    is_reused: bool = False

    def apply(self, mutant: Mutant) -> None:
        mutant.status, mutant.reason, mutant.reused = self.status, self.reason, self.is_reused
        mutant.killed_by = [self.killer_id] if self.killer_id else []
        mutant.static, mutant.covered_by = self.is_static, self.covered_by
        mutant.tests_completed, mutant.duration_ms = self.tests_completed, self.duration_ms
