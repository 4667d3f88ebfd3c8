"""GitHub's merge queue wants every required check again, on a commit of its own.

That commit gets the verdict of the pull request's head. A review is about one pull request's changes, and the
queue's commit also holds those of the pull requests ahead of it.
"""

from sqlalchemy.orm import Session

from mutascope_server.forges.model import GITHUB, PullState, QueueEvent
from mutascope_server.jobs.transactions import clock
from mutascope_server.projects.tables import Project
from mutascope_server.pulls import pushes
from mutascope_server.pulls.tables import PullRequest, PushState

_OCCASION = "put into the merge queue"


def hear(session: Session, project: Project, event: QueueEvent, site: str) -> str:
    """Returns what came of it."""
    pull = pushes.locked_pull(session, project.id, event.number)
    if pull is None:  # the forge is asked for its head before the check goes out
        pull = PullRequest(project=project, number=event.number, head="", base_branch="")
        pull.state, pull.is_fork, pull.touched = PullState.OPEN, False, clock(session)
        session.add(pull)
        session.flush()
    pull.forge, pull.repository, pull.site = GITHUB, event.repository.path, site
    pull.installation = event.repository.installation or pull.installation
    enqueue(session, pull, event.commit)
    return f"Commit {event.commit[:7]} of the merge queue gets the check of pull request {pull.number}."


def enqueue(session: Session, pull: PullRequest, commit: str) -> None:
    """The pull request's lock is held. A head has its check already."""
    if not pushes.last_of(session, pull, commit):
        pushes.move(session, pushes.add(session, pull, commit, _OCCASION), PushState.ENQUEUED)
