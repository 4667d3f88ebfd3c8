"""The queries behind the pages and API routes for pull requests and deliveries."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, Select, func, select
from sqlalchemy.orm import Session, aliased

from mutascope_server.jobs.tables import Job
from mutascope_server.projects.tables import Project
from mutascope_server.pulls.tables import Delivery, PullRequest, Push, PushState
from mutascope_server.runs.tables import Run


class PullStatus(NamedTuple):
    pull: PullRequest
    #: The newest push of the pull request's head.
    current: Push | None


def pull(session: Session, project: Project, number: int) -> PullRequest | None:
    return session.scalar(select(PullRequest).filter_by(project_id=project.id, number=number))


def counts(session: Session, project: Project) -> dict[str, int]:
    """Count the pull requests that are `open`, those that are `closed` (or merged), and `all`."""
    query = select(PullRequest.state, func.count()).filter_by(project_id=project.id)
    found = dict(session.execute(query.group_by(PullRequest.state)).all())
    every, still_open = sum(found.values()), found.get("open", 0)
    return {"open": still_open, "closed": every - still_open, "all": every}


def pulls(project: Project, state: str) -> Select[PullRequest]:
    """Select pull requests, highest number first. `state` is a key of `counts`."""
    query = select(PullRequest).filter_by(project_id=project.id).order_by(PullRequest.number.desc())
    if state == "all":
        return query
    return query.where(PullRequest.state == "open" if state == "open" else PullRequest.state != "open")


def statuses(session: Session, found: Sequence[PullRequest]) -> list[PullStatus]:
    """Find each pull request's current push, as `pushes.current` does for one."""
    each = aliased(Push)
    newest = (
        select(func.max(each.id))
        .join(PullRequest, PullRequest.id == each.pull_id)
        .where(each.pull_id.in_([row.id for row in found]), each.commit == PullRequest.head)
        .where(each.state != PushState.ENQUEUED)
        .group_by(each.pull_id)
    )
    current = {push.pull_id: push for push in session.scalars(select(Push).where(Push.id.in_(newest)))}
    return [PullStatus(row, current.get(row.id)) for row in found]


def pushes(of: PullRequest) -> Select[Push]:
    return select(Push).filter_by(pull_id=of.id).order_by(Push.id.desc())


def known(session: Session, rows: Iterable[Run | Job]) -> set[tuple[int, int]]:
    """Return (project id, number) for the stored pull requests that these runs or jobs refer to."""
    named = {(row.project_id, row.pull_request) for row in rows if row.pull_request}
    if not named:
        return set()
    projects, numbers = zip(*named, strict=True)
    is_wanted = PullRequest.project_id.in_(projects), PullRequest.number.in_(numbers)
    query = select(PullRequest.project_id, PullRequest.number).where(*is_wanted)
    return {(project, number) for project, number in session.execute(query)}


def deliveries(*conditions: ColumnElement[bool]) -> Select[Delivery]:
    return select(Delivery).outerjoin(Project).where(*conditions).order_by(Delivery.id.desc())


def approver(session: Session, pull: PullRequest, commit: str) -> str | None:
    query = select(Push.approved_by).filter_by(pull_id=pull.id, commit=commit)
    return session.scalar(query.where(Push.approved_by.is_not(None)).limit(1))


def job_that_ran(session: Session, pull: PullRequest) -> int | None:
    """Return the id of a job that has already tested the head commit, for example on a branch."""
    query = select(Job.id).filter_by(project_id=pull.project_id, commit=pull.head)
    return session.scalar(query.where(Job.run_id.is_not(None), Job.fix_of.is_(None)).limit(1))
