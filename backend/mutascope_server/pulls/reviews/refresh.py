"""Updates a finished review when triage, the project's gates or its run's fix change. No test runs."""

from collections.abc import Sequence

from sqlalchemy import Engine, select
from sqlalchemy.orm import Session

from mutascope.text import digest_of
from mutascope_server.fixes.tables import FixRow
from mutascope_server.forges.model import PullState
from mutascope_server.jobs.transactions import SHORT_WAIT, changing
from mutascope_server.projects.tables import Project
from mutascope_server.pulls import pushes
from mutascope_server.pulls.tables import PullRequest, Push, PushState
from mutascope_server.runs.tables import Run
from mutascope_server.triage import marks
from mutascope_server.triage.matches import RunMarksCache
from mutascope_server.triage.tables import TriageAction

#: The key under which a stored review names the gates that it was made with.
GATES_KEY = "configured_gates"
#: A push in these states has no review. Its check blocks a merge only if the project has gates.
_WITHOUT_REVIEW = (PushState.UNAPPROVED, PushState.FAILED, PushState.CANCELLED)


def digest(dismissed: set[str]) -> str:
    return digest_of(sorted(dismissed)) if dismissed else ""


def due(session: Session) -> Sequence[int]:
    """Return the reviewed pushes of open pull requests whose project has had a triage action since."""
    is_later = (TriageAction.project_id == PullRequest.project_id) & (TriageAction.id > Push.triage)
    query = (
        select(Push.id)
        .join(PullRequest, (PullRequest.id == Push.pull_id) & (PullRequest.head == Push.commit))
        .where(PullRequest.state == PullState.OPEN, Push.state == PushState.DONE, Push.run_id.is_not(None))
        .where(select(TriageAction.id).where(is_later).exists())
    )
    return session.scalars(query.order_by(Push.id)).all()


def follow_triage(engine: Engine, triages: RunMarksCache, push_id: int) -> None:
    """Queue a new review if the set of survivors dismissed by triage has changed since the last one."""
    with Session(engine) as session:  # The slow part holds no lock.
        run = session.scalar(select(Run).join(Push, Push.run_id == Run.id).where(Push.id == push_id))
        if run is None:
            return
        edition = marks.edition(session, run.project_id)
        dismissed = digest(triages.of(session, run).dismissed)
    with changing(engine) as session:
        push = pushes.locked_push(session, push_id, PushState.DONE)
        if push and push.triage < edition:
            push.triage = edition
            if push.dismissed != dismissed and push is pushes.current(session, push.pull):
                _again(session, push, "triaged")


class GateWatcher:
    """Polls the database for changed gates, since the command line changes them from another process."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._seen: dict[int, str] = {}

    def follow(self) -> None:
        """Update reviews whose gates changed. The first call checks all projects, to catch up on downtime."""
        with Session(self._engine) as session:
            projects = session.execute(select(Project.id, Project.gates)).all()
        for project_id, gates in projects:
            if self._seen.get(project_id) != gates:
                self._judge_again(project_id, self._seen.get(project_id, gates))
                self._seen[project_id] = gates

    def _judge_again(self, project_id: int, earlier: str) -> None:
        """Apply the current gates to open pull requests. Assume `earlier` for reviews that stored none."""
        query = select(PullRequest.id).filter_by(project_id=project_id, state=PullState.OPEN)
        with Session(self._engine) as session:
            pull_ids = session.scalars(query.order_by(PullRequest.id)).all()
        for pull_id in pull_ids:
            with changing(self._engine, SHORT_WAIT) as session:
                pull = pushes.locked_by_id(session, pull_id)
                push = pushes.current(session, pull) if pull and pull.is_open else None
                if push:
                    _apply_gates(session, push, earlier)


def _apply_gates(session: Session, push: Push, earlier: str) -> None:
    project = push.pull.project
    if push.state in _WITHOUT_REVIEW and push.edition:
        pushes.mark_unpublished(session, push)
    elif push.state == PushState.DONE and (push.review or {}).get(GATES_KEY, earlier) != project.gates:
        if push.run_id is None and push.job_id and pushes.starts_jobs(project):  # Its run was deleted.
            pushes.begin(session, push.pull, "gates changed")
        else:
            _again(session, push, "gates changed")


def _again(session: Session, old: Push, why: str) -> None:
    """Review the same run again as a new push, since a forge keeps a finished check's annotations."""
    occasion = old.occasion if old.occasion == pushes.UPLOADED else why
    push = pushes.add(session, old.pull, old.commit, occasion, old.before)
    push.job_id, push.base_job_id = old.job_id, old.base_job_id
    pushes.queue_review(session, push, old.run_id)


def follow_fixes(engine: Engine) -> None:
    """Republish comments whose run has a new fix. The fix job cannot: it must not lock a pull request."""
    query = (
        select(Push.id, FixRow.id)
        .join(PullRequest, (PullRequest.id == Push.pull_id) & (PullRequest.head == Push.commit))
        .join(FixRow, FixRow.run_id == Push.run_id)
        .where(PullRequest.state == PullState.OPEN, Push.state == PushState.DONE, Push.fix != FixRow.id)
    )
    with Session(engine) as session:
        behind = session.execute(query.order_by(Push.id)).all()
    for push_id, fix_id in behind:
        with changing(engine, SHORT_WAIT) as session:
            if push := pushes.locked_push(session, push_id, PushState.DONE):
                push.fix = fix_id
                pushes.publish_now(session, push.pull)
