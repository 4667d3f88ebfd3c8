"""Has a finished review made anew when triage has changed which of its survivors count. No test runs."""

from sqlalchemy import Engine, select
from sqlalchemy.orm import Session

from mutascope.text import digest_of
from mutascope_server.forges.model import PullState
from mutascope_server.jobs.transactions import changing
from mutascope_server.pulls import pushes
from mutascope_server.store import marks
from mutascope_server.store.pull_tables import PullRequest, Push, PushState
from mutascope_server.store.tables import Run
from mutascope_server.store.triage_tables import TriageAction
from mutascope_server.store.triaged import Triages


def digest(dismissed: set[str]) -> str:
    return digest_of(sorted(dismissed)) if dismissed else ""


def follow_triage(engine: Engine, triages: Triages) -> None:
    is_later = (TriageAction.project_id == PullRequest.project_id) & (TriageAction.id > Push.triage)
    query = (
        select(Push.id, Push.run_id)
        .join(PullRequest, (PullRequest.id == Push.pull_id) & (PullRequest.head == Push.commit))
        .where(PullRequest.state == PullState.OPEN, Push.state == PushState.DONE, Push.run_id.is_not(None))
        .where(select(TriageAction.id).where(is_later).exists())
    )
    with Session(engine) as session:
        behind = session.execute(query.order_by(Push.id)).all()
    for push_id, run_id in behind:
        with Session(engine) as session:  # the slow part holds no lock
            if not (run := session.get(Run, run_id)):
                continue
            edition, now = marks.edition(session, run.project_id), digest(triages.of(session, run).dismissed)
        with changing(engine) as session:
            if push := pushes.locked_push(session, push_id):
                push.triage = edition
                if push.dismissed != now and push is pushes.current(session, push.pull):
                    _again(session, push)


def _again(session: Session, old: Push) -> None:
    """As a push of its own, since a forge keeps the annotations of a finished check."""
    occasion = old.occasion if old.occasion == pushes.UPLOADED else "triaged"
    push = pushes.add(session, old.pull, old.commit, occasion, old.before)
    push.run_id, push.job_id, push.base_job_id = old.run_id, old.job_id, old.base_job_id
    push.state = PushState.COMPARING
