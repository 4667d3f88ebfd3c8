"""What the forge is told of a push."""

from mutascope.report.review.annotations import annotations
from mutascope.report.review.comment import comment, notice, offer
from mutascope.report.review.model import Review
from mutascope.text import headline
from mutascope_server.forges.model import Check, Outcome
from mutascope_server.pulls import links
from mutascope_server.site import project_path
from mutascope_server.store.fix_tables import FixRow
from mutascope_server.store.pull_tables import Push, PushState

_PENDING = Outcome.RUNNING, "Testing the changed code."
_WITHOUT_REVIEW = {
    PushState.UNAPPROVED: (Outcome.HELD, "A fork's commit is tested once a maintainer has approved it."),
    PushState.FAILED: (Outcome.BROKEN, "There is no review, because the job failed."),
    PushState.CANCELLED: (Outcome.CANCELLED, "There is no review, because it was cancelled."),
}


def comment_of(push: Push, site: str, fix: FixRow | None) -> str:
    """The check's summary, and the way to the patch of the push's run."""
    text = check_of(push, site).summary
    if not (fix and fix.has_patch and push.state == PushState.DONE):
        return text
    page = f"{site}/runs/{fix.run_id}/fix"
    return "\n\n".join(filter(None, [text, offer(fix.killed, f"{page}.patch", page)]))


def check_of(push: Push, site: str) -> Check:
    pull, project = push.pull, push.pull.project
    url = f"{site}{project_path(project.name)}/pulls/{pull.number}" if site else None
    if push.state == PushState.DONE and push.review:
        review = Review.from_json(push.review)
        is_gated, title, remarks = review.passed is not None, review.headline, annotations(review)
        summary, outcome = comment(review, push.commit, url), _outcome(review)
    else:
        is_gated, remarks = bool(project.gates), []
        outcome, title = _WITHOUT_REVIEW.get(PushState(push.state), _PENDING)
        # The rest of a reason may quote a log, which is for those who may see the project.
        why = headline(push.reason, 300) if outcome in (Outcome.BROKEN, Outcome.CANCELLED) else ""
        summary = notice(f"{title} {why}".strip().removesuffix(":"), push.commit, url)
    # GitHub cannot take back a completed check run, so what follows an approval is another.
    key = f"mutascope-{push.id}-{push.created:%Y%m%d%H%M%S}" + "-approved" * bool(push.approved_by)
    return Check(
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


def _outcome(review: Review) -> Outcome:
    if review.passed is None:
        return Outcome.PASSED if review.is_clean else Outcome.INFORMS
    return Outcome.PASSED if review.passed else Outcome.FAILED


def wants_comment(push: Push) -> bool:
    """While a job runs, the last comment stays. It names its commit."""
    if push.state == PushState.CANCELLED:
        return push.pull.is_open and push.pull.comment_id is not None
    return push.state in (PushState.DONE, PushState.FAILED, PushState.UNAPPROVED)
