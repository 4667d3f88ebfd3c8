"""Finds the survivor that each of a project's marks applies to, on whichever branch that is."""

from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy.orm import Session

from mutascope.report.triage.marks import Mark
from mutascope_server.projects.tables import Project
from mutascope_server.runs import choice
from mutascope_server.runs.tables import Run
from mutascope_server.triage.matches import RunMarksCache

#: Besides the run with the project's score, this many of the branches' newest runs are searched.
MOST_RUNS = 24


class MarkPlace(NamedTuple):
    run: Run
    mutant: str
    #: The mark's state, or `lapsed` if the function has changed in that run.
    state: str


def find(
    session: Session, cache: RunMarksCache, project: Project, marks: Iterable[Mark]
) -> dict[tuple[str, str], MarkPlace]:
    """Returns the places by path and anchor. A run where a mark holds wins over one where it is outdated."""
    found: dict[tuple[str, str], MarkPlace] = {}
    wanted = {(mark.path, mark.anchor) for mark in marks}
    main = choice.score_run(session, project)
    runs = dict.fromkeys(filter(None, (main, *choice.branch_heads(session, project, MOST_RUNS))))
    for run in runs:
        if not wanted:
            break
        for id, match in cache.of(session, run).by_id.items():
            key = match.mark.path, match.mark.anchor
            # A branch that is behind the main one does not bring a mark back into effect.
            is_settled = key in found and main and found[key].run is main and run.started < main.started
            if key in wanted and not is_settled and (key not in found or not match.is_lapsed):
                found[key] = MarkPlace(run, id, match.state)
                if not match.is_lapsed:
                    wanted.remove(key)
    return found
