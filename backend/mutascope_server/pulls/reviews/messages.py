"""The comment and the check that the forge gets for a push.

Several pull requests may share a head commit, and its check then shows the worst of their results.
"""

import dataclasses

from sqlalchemy import select
from sqlalchemy.orm import Session

from mutascope.review.annotations import annotations
from mutascope.review.comment import comment, notice, offer
from mutascope.review.model import Review
from mutascope.text import headline
from mutascope_server.fixes.tables import FixRow
from mutascope_server.forges.model import CheckOutcome, ForgeCheck, ForgeError, PullState
from mutascope_server.pulls import links, pushes
from mutascope_server.pulls.tables import PullRequest, Push, PushState
from mutascope_server.web.addresses import project_path

_PENDING = CheckOutcome.RUNNING, "Testing the changed code."
_WITHOUT_REVIEW = {
    PushState.UNAPPROVED: (CheckOutcome.HELD, "A fork's commit is tested once a maintainer has approved it."),
    PushState.FAILED: (CheckOutcome.BROKEN, "The commit could not be reviewed."),
    PushState.CANCELLED: (CheckOutcome.CANCELLED, "There is no review, because it was cancelled."),
}


def comment_of(push: Push, site: str, fix: FixRow | None) -> str:
    """Return the comment's text: the check's summary, and a link to the run's patch if it has one."""
    text = check_of(push, site).summary
    if not (fix and fix.has_patch and push.state == PushState.DONE):
        return text
    page = f"{site}/runs/{fix.run_id}/fix"
    return "\n\n".join(filter(None, [text, offer(fix.killed, f"{page}.patch", page)]))


def check_of(push: Push, site: str) -> ForgeCheck:
    pull, project = push.pull, push.pull.project
    url = f"{site}{project_path(project.name)}/pulls/{pull.number}" if site else None
    if push.state == PushState.DONE and push.review:
        review = Review.from_json(push.review)
        is_gated, title, remarks = review.passed is not None, review.headline, annotations(review)
        summary, outcome = comment(review, push.commit, url), _outcome(review)
    else:
        is_gated, remarks = bool(project.gates), []
        outcome, title = _WITHOUT_REVIEW.get(PushState(push.state), _PENDING)
        # Only the first line is published. The rest may quote a log that not everyone may read.
        why = headline(push.reason, 300) if outcome in (CheckOutcome.BROKEN, CheckOutcome.CANCELLED) else ""
        summary = notice(f"{title} {why}".strip().removesuffix(":"), push.commit, url)
    # GitHub cannot reopen a completed check run, so an approved push gets a new key and a new check run.
    key = f"mutascope-{push.id}-{push.created:%Y%m%d%H%M%S}" + ("-approved" if push.approved_by else "")
    return ForgeCheck(
        name=links.check_name(project),
        commit=push.commit,
        pull=pull.number,
        branch=pull.branch,
        is_fork=pull.is_fork,
        key=key,
        outcome=outcome,
        is_gated=is_gated,
        title=title,
        summary=summary,
        url=url,
        annotations=remarks,
    )


def _outcome(review: Review) -> CheckOutcome:
    if review.passed is None:
        return CheckOutcome.PASSED if review.is_clean else CheckOutcome.INFORMS
    return CheckOutcome.PASSED if review.passed else CheckOutcome.FAILED


def wants_comment(push: Push) -> bool:
    """Whether to write the comment. While a job runs, the last comment stays and names its own commit."""
    if push.state == PushState.CANCELLED:
        return push.pull.is_open and push.pull.comment_id is not None
    return push.state in (PushState.DONE, PushState.FAILED, PushState.UNAPPROVED)


#: From best to worst. HELD is first, so an unapproved fork cannot block a commit reviewed elsewhere.
_ORDER = (
    CheckOutcome.HELD,
    CheckOutcome.PASSED,
    CheckOutcome.INFORMS,
    CheckOutcome.QUEUED,
    CheckOutcome.RUNNING,
    CheckOutcome.CANCELLED,
    CheckOutcome.BROKEN,
    CheckOutcome.FAILED,
)


def worst_check(session: Session, push: Push, site: str) -> ForgeCheck:
    """Return the worst check of all open pull requests with this head. Raise ForgeError if one is running."""
    is_enqueued = push.state == PushState.ENQUEUED
    own = _check_in_queue(session, push, site) if is_enqueued else check_of(push, site)
    others = [check_of(other, site) for other in _with_same_commit(session, push)]
    if own.outcome == CheckOutcome.RUNNING or not others:
        return own
    counts = is_enqueued or (push.pull.is_open and push is pushes.current(session, push.pull))
    worst = max([own, *others] if counts else others, key=lambda check: _ORDER.index(check.outcome))
    if worst is own:
        return own
    if worst.outcome == CheckOutcome.RUNNING:
        raise ForgeError(f"The check waits for pull request {worst.pull}, which has the same commit.")
    return dataclasses.replace(
        own,
        outcome=worst.outcome,
        is_gated=worst.is_gated,
        title=f"For pull request {worst.pull}: {worst.title}",
        summary=worst.summary,
        url=worst.url,
        annotations=(),
    )


def _check_in_queue(session: Session, push: Push, site: str) -> ForgeCheck:
    """Return the check for a merge queue's commit: that of the head, or a pending one until there is one."""
    own = check_of(push, site)
    if not (head := pushes.current(session, push.pull)):
        return own
    check = worst_check(session, head, site)
    return dataclasses.replace(check, commit=push.commit, key=f"{own.key}-{check.key}", annotations=())


def _with_same_commit(session: Session, push: Push) -> list[Push]:
    """Return the published pushes of other open pull requests with this head, if the forge knows them."""
    query = select(PullRequest).filter_by(
        project_id=push.pull.project_id, head=push.commit, state=PullState.OPEN
    )
    found = session.scalars(query.where(PullRequest.id != push.pull_id, PullRequest.base_branch != ""))
    heads = [pushes.current(session, pull) for pull in found.all()]
    return [head for head in heads if head and head.edition]
