"""A check belongs to a commit, and several pull requests may have that commit as their head."""

import dataclasses

from sqlalchemy import select
from sqlalchemy.orm import Session

from mutascope_server.forges.model import Check, ForgeError, Outcome, PullState
from mutascope_server.pulls import pushes, wording
from mutascope_server.store.pull_tables import PullRequest, Push, PushState

#: The gravest last. A fork that offers a commit anew takes nothing from its review.
_ORDER = (
    Outcome.HELD,
    Outcome.PASSED,
    Outcome.INFORMS,
    Outcome.QUEUED,
    Outcome.RUNNING,
    Outcome.CANCELLED,
    Outcome.BROKEN,
    Outcome.FAILED,
)


def gravest_check(session: Session, push: Push, site: str) -> Check:
    """So that no pull request clears another's failure. Raises ForgeError while it has to wait for one."""
    is_enqueued = push.state == PushState.ENQUEUED
    own = _check_in_queue(session, push, site) if is_enqueued else wording.check_of(push, site)
    others = [wording.check_of(other, site) for other in _rivals(session, push)]
    if own.outcome == Outcome.RUNNING or not others:
        return own
    counts = is_enqueued or (push.pull.is_open and push is pushes.current(session, push.pull))
    gravest = max([own] * counts + others, key=lambda check: _ORDER.index(check.outcome))
    if gravest is own:
        return own
    if gravest.outcome == Outcome.RUNNING:
        raise ForgeError(f"The check waits for pull request {gravest.pull}, which has the same commit.")
    return dataclasses.replace(
        own,
        outcome=gravest.outcome,
        is_gated=gravest.is_gated,
        title=f"For pull request {gravest.pull}: {gravest.title}",
        summary=gravest.summary,
        url=gravest.url,
        annotations=(),
    )


def _check_in_queue(session: Session, push: Push, site: str) -> Check:
    """That of the pull request's head, or a pending one while there is none."""
    own = wording.check_of(push, site)
    if not (head := pushes.current(session, push.pull)):
        return own
    check = gravest_check(session, head, site)
    return dataclasses.replace(check, commit=push.commit, key=f"{own.key}-{check.key}", annotations=())


def _rivals(session: Session, push: Push) -> list[Push]:
    """One without a base branch has only been named by an upload, and may not exist."""
    query = select(PullRequest).filter_by(
        project_id=push.pull.project_id, head=push.commit, state=PullState.OPEN
    )
    found = session.scalars(query.where(PullRequest.id != push.pull_id, PullRequest.base_branch != ""))
    return [other for pull in found.all() if (other := pushes.current(session, pull)) and other.edition]
