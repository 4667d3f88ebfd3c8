"""Prepares a run's fix for the templates. Each part is loaded once, and only if the page shows it."""

from dataclasses import dataclass
from functools import cached_property

from sqlalchemy.orm import Session

from mutascope.report.model import SURVIVORS, total
from mutascope.report.sections.remedies import Fix, Remedy
from mutascope_server.auth.roles import Right, Rights
from mutascope_server.fixes import store
from mutascope_server.fixes.tables import FixRow
from mutascope_server.jobs import submit
from mutascope_server.jobs.tables import Job
from mutascope_server.runs.tables import Run


@dataclass
class RemediesView:
    session: Session
    run: Run
    rights: Rights

    @cached_property
    def row(self) -> FixRow | None:
        return store.of(self.session, self.run.id)

    @cached_property
    def fix(self) -> Fix:
        """The fix without its patches."""
        return Fix.of(self.row.body) if self.row else Fix()

    @cached_property
    def by_id(self) -> dict[str, tuple[int, Remedy]]:
        """Maps each mutant to the first remedy that kills it, and that remedy's number from 1."""
        numbered = reversed(list(enumerate(self.fix.remedies, 1)))
        return {id: (number, remedy) for number, remedy in numbered for id in remedy.mutants}

    @cached_property
    def candidates(self) -> set[str]:
        return set(self.fix.candidates)

    @cached_property
    def paths(self) -> list[str]:
        return store.patched_paths(self.session, self.row) if self.row else []

    @cached_property
    def job(self) -> Job | None:
        return submit.open_fix(self.session, self.run.id)

    @property
    def survivors(self) -> int:
        return total(self.run.counts, SURVIVORS)

    @property
    def may_start(self) -> bool:
        is_possible = self.run.project.repo and self.survivors and not submit.why_no_fix(self.run)
        return bool(Right.RUN in self.rights and is_possible and not self.job)
