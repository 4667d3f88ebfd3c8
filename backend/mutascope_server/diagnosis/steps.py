"""Orders a run's next steps by what is left of each after triage."""

from dataclasses import replace
from typing import NamedTuple

from sqlalchemy import func
from sqlalchemy.orm import Session

from mutascope_server.runs import queries
from mutascope_server.runs.tables import Run, SurvivorGroup
from mutascope_server.triage.matches import RunMarks
from mutascope_server.web.paging import ListPage, page_of, page_of_rows


class Step(NamedTuple):
    group: SurvivorGroup
    #: The number of the group's survivors that are not marked as equivalent or accepted.
    left: int


def page_of_steps(
    session: Session, run: Run, triaged: RunMarks, number: int, size: int, cause: str = ""
) -> ListPage[Step]:
    if triaged.dismissed:
        ranks = page_of(_ranks(session, run, triaged, cause), number, size)
        found = session.scalars(queries.groups(run).where(SurvivorGroup.rank.in_(ranks.items)))
        groups = sorted(found, key=lambda group: ranks.items.index(group.rank))
        page = ListPage(ranks.number, size, ranks.total, groups)
    else:
        page = page_of_rows(session, queries.groups(run, cause), number, size)
    steps = [Step(each, each.count - triaged.in_groups[each.key]) for each in page.items]
    return ListPage(page.number, size, page.total, steps)


def first_steps(session: Session, run: Run, triaged: RunMarks, count: int) -> ListPage[Step]:
    """Returns the first steps that still have survivors. Its `total` counts all steps."""
    page = page_of_steps(session, run, triaged, 1, count)
    return replace(page, items=[step for step in page.items if step.left])


def following(session: Session, run: Run, triaged: RunMarks, group: SurvivorGroup) -> SurvivorGroup | None:
    """Returns the step after this one. Once this one has no survivors left, it is the first that has."""
    if not triaged.dismissed:
        return session.get(SurvivorGroup, (run.id, group.rank + 1))
    ranks, is_done = _ranks(session, run, triaged), triaged.in_groups[group.key] >= group.count
    place = 0 if is_done else ranks.index(group.rank) + 1
    found = session.get(SurvivorGroup, (run.id, ranks[place])) if place < len(ranks) else None
    return found if found and triaged.in_groups[found.key] < found.count else None


def _ranks(session: Session, run: Run, triaged: RunMarks, cause: str = "") -> list[int]:
    """Returns the groups' ranks, ordered by the share of each group's priority that triage has left."""
    row, dismissed = SurvivorGroup, triaged.in_groups
    # Older releases stored no weight, and ordered the groups by their size.
    columns = row.rank, row.key, row.count, func.coalesce(row.weight, row.count)
    query = queries.groups(run, cause).with_only_columns(*columns)
    left = {
        rank: weight * (1 - dismissed[key] / count)
        for rank, key, count, weight in session.connection().execute(query)
    }
    return sorted(left, key=lambda rank: -round(left[rank], 6))
