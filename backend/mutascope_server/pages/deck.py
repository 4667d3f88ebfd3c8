"""What the cards of a page's mutants need beside the mutants."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated
from urllib.parse import quote, urlencode

from fastapi import Depends, Request
from sqlalchemy.orm import Session

from mutascope.report.findings import is_set_aside
from mutascope.report.model import Lack, Mutant
from mutascope_server.access.guards import Database, ReadableRun
from mutascope_server.access.roles import Right
from mutascope_server.pages.remedies import Remedies
from mutascope_server.pulls import links
from mutascope_server.store import marks
from mutascope_server.store.history import Since
from mutascope_server.store.tables import Run
from mutascope_server.store.triage_tables import TriageAction
from mutascope_server.store.triaged import Triaged


@dataclass
class Deck:
    request: Request
    session: Session
    run: Run
    since: Mapping[str, Since] = field(default_factory=dict)

    @cached_property
    def triaged(self) -> Triaged:
        found: Triaged = self.request.app.state.triages.of(self.session, self.run)
        return found

    @cached_property
    def remedies(self) -> Remedies:
        rights = frozenset() if self.is_static else self.request.state.caller.rights(self.run.project)
        return Remedies(self.session, self.run, rights)

    @cached_property
    def suite(self) -> list[str]:
        """The tests that can kill."""
        aside = {finding["test"] for finding in self.run.findings if is_set_aside(finding)}
        return [test for test in self.run.tests if test not in aside]

    @cached_property
    def is_static(self) -> bool:
        return bool(self.request.app.state.is_static)

    @cached_property
    def may_triage(self) -> bool:
        return not self.is_static and Right.TRIAGE in self.request.state.caller.rights(self.run.project)

    @cached_property
    def forge(self) -> tuple[str, str] | None:
        return links.lines_url(self.session, self.request.app.state.forges, self.run.project, self.run.commit)

    def forge_url(self, path: str, mutant: Mutant | None = None) -> str:
        line = f"#L{mutant.start.line}" if mutant and Lack.LINE not in mutant.lacks else ""
        return f"{self.forge[1]}{quote(path)}{line}" if self.forge else ""

    @property
    def just_done(self) -> TriageAction | None:
        return just_done(self.request, self.session, self.run.project_id)

    @property
    def here(self) -> str:
        """Where a form leads back to."""
        kept = [pair for pair in self.request.query_params.multi_items() if pair[0] != "triaged"]
        return quote(self.request.scope["path"]) + f"?{urlencode(kept)}" * bool(kept)


def just_done(request: Request, session: Session, project_id: int) -> TriageAction | None:
    """The triage that has led to this page."""
    given = request.query_params.get("triaged", "")
    return marks.action(session, project_id, int(given)) if given.isdecimal() and len(given) < 10 else None


def _deck(request: Request, session: Database, run: ReadableRun) -> Deck:
    return Deck(request, session, run)


RunDeck = Annotated[Deck, Depends(_deck, scope="function")]
