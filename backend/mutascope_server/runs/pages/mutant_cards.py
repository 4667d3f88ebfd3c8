"""Renders a page of a run, and loads what it shows beside each mutant: triage mark, history and remedy."""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, TypeVar
from urllib.parse import quote, urlencode

from fastapi import Depends, HTTPException, Path, Request
from fastapi.responses import HTMLResponse
from sqlalchemy.orm import Session

from mutascope.report.model import Lack, Mutant, Status
from mutascope_server.auth.roles import Right
from mutascope_server.db.database import among
from mutascope_server.fixes.remedy_view import RemediesView
from mutascope_server.pulls import links
from mutascope_server.runs import queries
from mutascope_server.runs.history import SurvivorHistory
from mutascope_server.runs.pages.annotated_source import FileDiffs, paged
from mutascope_server.runs.pages.filters import MutantFilter
from mutascope_server.runs.tables import MutantRow, Run
from mutascope_server.triage import marks
from mutascope_server.triage.matches import RunMarks
from mutascope_server.triage.tables import TriageAction
from mutascope_server.web import flash
from mutascope_server.web.guards import Database, ReadableRun
from mutascope_server.web.paging import ListPage
from mutascope_server.web.rendering import render

T = TypeVar("T")
Index = Annotated[int, Path(ge=0)]


@dataclass
class MutantCards:
    request: Request
    session: Session
    run: Run
    since: Mapping[str, SurvivorHistory] = field(default_factory=dict)
    #: The filters that the links to files and mutants carry along.
    selection: MutantFilter = field(default_factory=MutantFilter)

    def render(self, template: str, **context: Any) -> HTMLResponse:
        return render(self.request, template, run=self.run, card_data=self, **context)

    def numbered(self, kind: str, entries: Sequence[T], number: int, first: int = 0) -> T:
        """Returns the entry that a URL names by its number, such as a finding."""
        if number - first >= len(entries):
            raise HTTPException(404, f"Run {self.run.id} has no {kind} {number}.")
        return entries[number - first]

    def listing(self, ids: Sequence[str], statuses: tuple[Status, ...], page: int) -> ListPage[FileDiffs]:
        """Loads one page of the mutants with these ids."""
        session, files = self.session, queries.files(self.session, self.run)
        chosen = queries.choose(session, files, statuses, among(session, MutantRow.id, ids))
        return paged(session, self.run, chosen, page)

    @cached_property
    def triaged(self) -> RunMarks:
        found: RunMarks = self.request.app.state.run_marks.of(self.session, self.run)
        return found

    @cached_property
    def remedies(self) -> RemediesView:
        rights = frozenset() if self.is_static else self.request.state.caller.rights(self.run.project)
        return RemediesView(self.session, self.run, rights)

    @cached_property
    def suite(self) -> list[str]:
        """The tests that can kill a mutant: all but the excluded ones, such as failing and flaky ones."""
        return [test for test in self.run.tests if test not in self.excluded]

    @cached_property
    def excluded(self) -> set[str]:
        return {finding.test for finding in self.run.findings if finding.is_set_aside}

    @cached_property
    def is_static(self) -> bool:
        return bool(self.request.app.state.is_static)

    @cached_property
    def may_triage(self) -> bool:
        return not self.is_static and Right.TRIAGE in self.request.state.caller.rights(self.run.project)

    @cached_property
    def forge(self) -> tuple[str, str] | None:
        commit = None if self.run.uncommitted else self.run.commit
        return links.lines_url(self.session, self.request.app.state.forges, self.run.project, commit)

    @cached_property
    def python_flag(self) -> list[str]:
        """The `--python` for commands on the page, if the run was made here with another interpreter."""
        engine, local = self.run.engine, self.request.app.state.local_reports
        python = engine.get("python")
        is_local = local.serves(self.run.project) and "job" not in engine
        is_other = isinstance(python, str) and python != sys.executable and os.path.isfile(python)
        return [f"--python={python}"] if is_local and is_other else []

    @property
    def is_triage_unsaved(self) -> bool:
        """Whether the last change of marks could not be written to the served folder's triage file."""
        local = self.request.app.state.local_reports
        return bool(local.save_problem) and local.serves(self.run.project)

    @cached_property
    def refused(self) -> flash.Flash:
        return flash.read(self.request)

    def forge_url(self, path: str, mutant: Mutant | None = None) -> str:
        line = f"#L{mutant.start.line}" if mutant and Lack.LINE not in mutant.lacks else ""
        return f"{self.forge[1]}{quote(path)}{line}" if self.forge else ""

    @property
    def just_done(self) -> TriageAction | None:
        return just_done(self.request, self.session, self.run.project_id)

    @property
    def here(self) -> str:
        """The address of this page, to which its forms redirect."""
        return return_address(self.request)


def return_address(request: Request) -> str:
    """Returns the address that a page's forms redirect to: its own, without the `triaged` of `just_done`."""
    kept = [pair for pair in request.query_params.multi_items() if pair[0] != "triaged"]
    return quote(request.scope["path"]) + (f"?{urlencode(kept)}" if kept else "")


def just_done(request: Request, session: Session, project_id: int) -> TriageAction | None:
    """Returns the triage action that redirected to this page, so that the page can offer to undo it."""
    given = request.query_params.get("triaged", "")
    return marks.action(session, project_id, int(given)) if given.isdecimal() and len(given) < 10 else None


def _cards(request: Request, session: Database, run: ReadableRun) -> MutantCards:
    return MutantCards(request, session, run)


RunCards = Annotated[MutantCards, Depends(_cards, scope="function")]
