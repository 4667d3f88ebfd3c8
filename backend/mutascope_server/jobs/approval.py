"""Decides which commits a job may run.

A forge serves a fork's commits from the base repository, under many refs. So the rule is about the commit and
not its name: it may run if a branch or tag leads to it, or if `is_cleared` says so. Only a worker can check
the first, and it does so before it runs any code. The server rejects known fork commits at once.
"""

import re

from sqlalchemy import exists, func, select
from sqlalchemy.orm import Session

from mutascope.errors import BadInput
from mutascope_server.pulls.queries import approver
from mutascope_server.pulls.tables import NAMED_BY_FORGE, PullRequest, Push
from mutascope_server.runs.tables import Run

_PULL_REF = re.compile(r"refs/(?:pull|merge-requests)/([1-9][0-9]{0,8})/(.*)")
_COMMIT = re.compile(r"[0-9a-fA-F]{7,64}")


def pull_number(ref: str) -> int | None:
    found = _PULL_REF.fullmatch(ref)
    return int(found[1]) if found else None


def is_trial_merge(ref: str) -> bool:
    """Whether the ref is the forge's test merge of a pull request, such as `refs/pull/7/merge`."""
    found = _PULL_REF.fullmatch(ref)
    return found is not None and found[2] == "merge"


def is_cleared(session: Session, project_id: int, commit: str) -> bool:
    """Whether the commit was approved, or the forge named it as the head of a non-fork pull request."""
    is_own = ~PullRequest.is_fork & Push.occasion.in_(NAMED_BY_FORGE)
    query = select(Push.id).join(PullRequest).where(PullRequest.project_id == project_id)
    query = query.where(Push.commit == commit, Push.approved_by.is_not(None) | is_own)
    return session.scalar(query.limit(1)) is not None


def refusal(commit: str) -> BadInput:
    return BadInput(
        f"No branch or tag of the repository leads to the commit {commit[:12]}, so it may be a fork's. "
        "Approve it on its pull request's page, or push it to a branch."
    )


def checked_commit(session: Session, project_id: int, ref: str, commit: str | None) -> str | None:
    """Return the commit to pin the job to, and raise BadInput for a fork's commit without approval.

    A fork's ref may move at any time, so its job is pinned to the commit that was approved.
    """
    if _COMMIT.fullmatch(ref):
        _check_bare_commit(session, project_id, (commit or ref).lower())
    query = select(PullRequest).filter_by(project_id=project_id, number=pull_number(ref), is_fork=True)
    if (pull := session.scalar(query)) is None:
        return commit
    commit = commit or pull.head
    if not ref.endswith("/head") or approver(session, pull, commit) is None:
        raise _unapproved(pull.number)
    return commit


def _check_bare_commit(session: Session, project_id: int, start: str) -> None:
    # A fork's head may also be on a branch of this repository. If a run shows that, the worker decides.
    is_branch_run = Run.branch.is_not(None), Run.pull_request.is_(None)
    seen_on_branch = exists().where(Run.project_id == project_id, Run.commit == Push.commit, *is_branch_run)
    query = (
        select(Push.commit, func.max(PullRequest.number))
        .join(PullRequest)
        .where(PullRequest.project_id == project_id, PullRequest.is_fork, PullRequest.state != "merged")
        .where(Push.commit.startswith(start), ~seen_on_branch)
        .group_by(Push.commit)
    )
    for commit, number in session.execute(query).all():
        if not is_cleared(session, project_id, commit):
            raise _unapproved(number)


def _unapproved(number: int) -> BadInput:
    return BadInput(
        f"Pull request {number} comes from a fork, so only a head that was approved on its page may run."
    )
