"""What users can do to a pull request: approve a fork's commit, or run the review again."""

from sqlalchemy.orm import Session

from mutascope.errors import BadInput
from mutascope_server import logs
from mutascope_server.pulls import pushes
from mutascope_server.pulls.tables import UNSETTLED, PullRequest, PushState
from mutascope_server.runs.store.run_columns import PartConflict


def approve(session: Session, pull_id: int, commit: str, by: str) -> PullRequest:
    """Approve the commit that the user saw. It is refused if the head has moved in the meantime."""
    pull = _existing(session, pull_id)
    if commit != pull.head:
        raise PartConflict(
            f"The head of this pull request is now {pull.head[:7]}, and not {commit[:7]}. "
            "Read what has changed, and approve that commit."
        )
    push = pushes.current(session, pull)
    if not push or push.state != PushState.UNAPPROVED:
        raise PartConflict("Nothing in this pull request waits for approval.")
    push.approved_by = by
    pushes.move(session, push, PushState.WAITING)
    logs.event("commit_approved", project=pull.project.name, pull=pull.number, commit=commit, by=by)
    return pull


def run_again(session: Session, pull_id: int, by: str) -> PullRequest:
    """Review the head again. This is no approval, and it does nothing while the head is being tested."""
    pull = _existing(session, pull_id)
    push = pushes.current(session, pull)
    if not pull.is_open:
        raise PartConflict(f"The pull request is {pull.state}.")
    if not pushes.starts_jobs(pull.project):
        raise PartConflict("The project starts no jobs. Run the pull request's CI again.")
    if not pull.base_branch:
        raise PartConflict("The forge has not yet said which branch this pull request is for.")
    if push and push.state == PushState.UNAPPROVED:
        raise PartConflict("This commit comes from a fork, and needs approval first.")
    if not push or push.state not in UNSETTLED:
        pushes.begin(session, pull, f"run again by {by}")
    return pull


def _existing(session: Session, pull_id: int) -> PullRequest:
    if pull := pushes.locked_by_id(session, pull_id):
        return pull
    raise BadInput("The pull request has been removed.")
