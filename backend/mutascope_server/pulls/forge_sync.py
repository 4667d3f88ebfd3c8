"""Updates a stored pull request from its forge's events and answers, in whatever order they arrive."""

from sqlalchemy.orm import Session

from mutascope_server.forges.model import Action, ForgePull, PullEvent, PullState
from mutascope_server.projects.tables import Project
from mutascope_server.pulls import pushes, uploads
from mutascope_server.pulls.tables import SEEN_ON_FORGE, UNSETTLED, PullRequest, Push, PushState

_BEGUN = {
    PushState.UNAPPROVED: "Commit {} is a fork's, and waits for approval.",
    PushState.WAITING: "Commit {} will be reviewed.",
}


def apply_event(
    session: Session, project: Project, forge: str, event: PullEvent, site: str, is_replay: bool = False
) -> str:
    """Apply the event and describe its effect. Replaying it restarts a failed or cancelled review."""
    remote, place = event.pull, event.repository
    pull = pushes.locked_pull(session, project.id, remote.number)
    if pull is None:
        pull = pushes.add_pull(
            session, project, remote.number, head=remote.head, state=remote.state, is_fork=remote.is_fork
        )
    elif _is_stale(pull, event, pushes.all_of(session, pull)):
        return "A newer event has already been handled."
    is_later = bool(remote.updated and pull.updated and remote.updated > pull.updated)
    looks_reopened = not pull.is_open and remote.state == PullState.OPEN
    if looks_reopened and not is_later and event.action != Action.REOPENED:
        return "The pull request has been closed."
    pull.forge, pull.repository, pull.site = forge, place.path, site
    pull.installation = place.installation or pull.installation
    was_draft, is_moved = pull.is_draft, _take(session, pull, remote)
    if not pull.is_open:
        return f"The pull request is {pull.state}, and its jobs are cancelled."
    push = pushes.current(session, pull)
    if push and push.run_id and not push.job_id:
        if not pushes.starts_jobs(project):
            pushes.mark_unpublished(session, push)
            return f"Commit {pull.head[:7]} has been uploaded already."
        is_moved = is_moved or pushes.could_test(session, project)  # A job has priority over an upload.
    is_renewed = event.action in (Action.READY, Action.REOPENED) and (is_later or was_draft > pull.is_draft)
    has_failed = push and push.state in (PushState.FAILED, PushState.CANCELLED)
    if push and not is_moved and (push.state in UNSETTLED or not (is_renewed or (is_replay and has_failed))):
        return f"Commit {pull.head[:7]} is known already."
    push = pushes.begin(session, pull, event.action, event.before)
    said = _BEGUN[PushState(push.state)].format(pull.head[:7])
    if not pushes.starts_jobs(project):
        uploads.take_branch_runs(session, pull)
    return said


def adopt(session: Session, pull: PullRequest, remote: ForgePull) -> None:
    """Apply the state that the forge's API reports. This makes up for events that were lost."""
    is_by_events = any(push.occasion != pushes.UPLOADED for push in pushes.all_of(session, pull))
    before = pull.head  # Empty if we know the pull request only from a merge queue event.
    if not _take(session, pull, remote) or not pull.is_open:
        return
    push = pushes.current(session, pull)
    if (is_by_events or not before) and (pushes.starts_jobs(pull.project) or not push):
        pushes.begin(session, pull, SEEN_ON_FORGE, before if before not in ("", pull.head) else None)


def _is_stale(pull: PullRequest, event: PullEvent, known: list[Push]) -> bool:
    remote = event.pull
    if remote.updated and pull.updated and remote.updated != pull.updated:
        return remote.updated < pull.updated
    # Equal timestamps: the event is stale if its head is one we saw earlier. `adopt` corrects mistakes.
    if remote.head == pull.head or event.before == pull.head:
        return False
    from_events = [push for push in known if push.occasion != pushes.UPLOADED]
    is_opening = event.action == Action.OPENED and bool(from_events)
    return is_opening or any(remote.head in (push.commit, push.before) for push in from_events)


def _take(session: Session, pull: PullRequest, remote: ForgePull) -> bool:
    """Copy the forge's fields. Return True if the head or base branch changed, or if `pull` was closed."""
    has_other_base = pull.base_branch not in ("", remote.base_branch)
    is_moved = remote.head != pull.head or has_other_base or not pull.is_open
    # Never clear `is_fork`: a later payload must not remove the need for approval.
    pull.is_fork = pull.is_fork or remote.is_fork
    for name in ("head", "branch", "base_branch", "state", "is_draft", "title", "author", "url"):
        setattr(pull, name, getattr(remote, name))
    pull.updated = remote.updated or pull.updated
    if not pull.is_open:
        pushes.cancel_all(session, pull, f"The pull request was {pull.state}.")
    return is_moved
