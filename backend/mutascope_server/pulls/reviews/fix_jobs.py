"""Has a review followed by the fix of its run, and the comment link to that. The check never hears of it."""

import contextlib

from sqlalchemy import Engine, exists, select
from sqlalchemy.orm import Session

from mutascope.errors import BadInput
from mutascope.review.model import Review
from mutascope_server.fixes.tables import FixRow
from mutascope_server.forges.model import PullState
from mutascope_server.jobs import submit
from mutascope_server.jobs.tables import Job
from mutascope_server.jobs.transactions import SHORT_WAIT, changing
from mutascope_server.pulls import pushes
from mutascope_server.pulls.tables import PullRequest, Push, PushState
from mutascope_server.runs.tables import Run


def launch(session: Session, push: Push, review: Review) -> None:
    """Only after a job, whose commit was allowed to run. A review that is made anew starts no second one."""
    project = push.pull.project
    is_wanted = project.pull_fix and pushes.starts_jobs(project) and (review.survivors or review.suspects)
    if not (is_wanted and push.job_id and push.run_id and (run := session.get(Run, push.run_id))):
        return
    if not session.scalar(select(exists().where(Job.run_id == run.id, Job.is_fixing))):
        with contextlib.suppress(BadInput):  # with a full queue, the button on its page is still there
            submit.submit_fix(session, run, f"job {push.job_id}")


def follow_fixes(engine: Engine) -> None:
    """Looked for from here, since a job that stores a fix must not wait for a pull request's lock."""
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
            if push := pushes.locked_push(session, push_id):
                push.fix = fix_id
                pushes.publish_now(session, push.pull)
