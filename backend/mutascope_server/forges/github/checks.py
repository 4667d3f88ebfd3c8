"""Check runs, which only an App can make, and commit statuses for a plain token."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from mutascope.review.model import Annotation

from ..client import ForgeClient, Query
from ..documents import NAME_LIMIT, Document, cut, cut_bytes, is_page
from ..model import CheckOutcome, ForgeCheck, ForgeError

BATCH = 50
ANNOTATION_LIMIT = 250
#: GitHub documents this limit both in characters and as 64 KB. Counting bytes satisfies both.
TEXT_LIMIT = 64_000
SUMMARY_LIMIT = 65_535
DESCRIPTION_LIMIT = 140

_UNFINISHED = {CheckOutcome.QUEUED: "queued", CheckOutcome.RUNNING: "in_progress"}
#: These two tables map an outcome to GitHub's value for a project (with gates, without gates).
_CONCLUSIONS = {
    CheckOutcome.HELD: ("action_required", "neutral"),
    CheckOutcome.PASSED: ("success", "success"),
    CheckOutcome.INFORMS: ("neutral", "neutral"),
    CheckOutcome.FAILED: ("failure", "failure"),
    CheckOutcome.BROKEN: ("failure", "neutral"),
    CheckOutcome.CANCELLED: ("cancelled", "cancelled"),
}
_STATES = {
    CheckOutcome.QUEUED: ("pending", "pending"),
    CheckOutcome.RUNNING: ("pending", "pending"),
    CheckOutcome.HELD: ("pending", "success"),
    CheckOutcome.PASSED: ("success", "success"),
    CheckOutcome.INFORMS: ("success", "success"),
    CheckOutcome.FAILED: ("failure", "failure"),
    CheckOutcome.BROKEN: ("error", "error"),
    CheckOutcome.CANCELLED: ("error", "error"),
}


def put_status(api: ForgeClient, root: str, check: ForgeCheck) -> None:
    # GitHub rejects a description with characters that take four bytes in UTF-8.
    title = re.sub("[\U00010000-\U0010ffff]", "\ufffd", " ".join(check.title.split()))
    status = {
        "context": cut(check.name, NAME_LIMIT),
        "state": _STATES[check.outcome][not check.is_gated],
        "description": cut(title, DESCRIPTION_LIMIT),
        "target_url": check.url if check.url and is_page(check.url) else None,
    }
    # A commit accepts only 1,000 statuses of one context, so do not post a status that it already has.
    try:
        listed = api.each(f"{root}/commits/{check.commit}/statuses")
        newest = next((entry for entry in listed if entry.get("context") == status["context"]), None)
    except ForgeError as error:
        if not error.is_refusal or error.status != 404:
            raise
        newest = None
    if not newest or any((newest.get(name) or "") != (value or "") for name, value in status.items()):
        api.call("POST", f"{root}/statuses/{check.commit}", status).name("state")


def put_run(api: ForgeClient, root: str, app: int, check: ForgeCheck, known_id: str | None) -> str:
    annotations = [_annotation(annotation) for annotation in check.annotations[:ANNOTATION_LIMIT]]
    headline = cut(check.title or check.name, NAME_LIMIT)
    output = {"title": headline, "summary": cut_bytes(check.summary, SUMMARY_LIMIT)}
    common = {"name": cut(check.name, NAME_LIMIT), "external_id": check.key}
    if check.url and is_page(check.url):
        common["details_url"] = check.url
    state = {"status": _UNFINISHED.get(check.outcome, "completed")}
    if check.outcome in _CONCLUSIONS:
        state["conclusion"] = _CONCLUSIONS[check.outcome][not check.is_gated]

    run_id, sent = None, 0
    run = _newest_run(api, root, app, check, known_id)
    if run and _can_go_on(api, root, run, state["status"], annotations):
        run_id, sent = run.id("id"), _count(run)
        wanted = {**common, **state, **{f"output.{name}": value for name, value in output.items()}}
        if sent == len(annotations) and all((run.get(name) or "") == value for name, value in wanted.items()):
            return str(run_id)

    for start in range(sent, len(annotations), BATCH) or [sent]:
        batch = annotations[start : start + BATCH]
        body = {
            **common,
            **(state if start + BATCH >= len(annotations) else {"status": "in_progress"}),
            "output": {**output, "annotations": batch} if batch else output,
        }
        if run_id:
            api.call("PATCH", f"{root}/check-runs/{run_id}", body).id("id")
        else:
            run_id = api.call("POST", f"{root}/check-runs", {**body, "head_sha": check.commit}).id("id")
    return str(run_id)


def _newest_run(
    api: ForgeClient, root: str, app: int, check: ForgeCheck, known_id: str | None
) -> Document | None:
    def is_it(run: Document) -> bool:
        found = run.get("external_id"), run.get("app.id"), run.get("head_sha")
        return found == (check.key, app, check.commit)

    known = api.find(f"{root}/check-runs/{known_id}") if known_id and known_id.isdecimal() else None
    runs = [known] if known and is_it(known) else []
    # Also search the commit's check runs: we may have created a newer one and lost the response.
    if not runs or runs[0].get("status") == "completed" or _count(runs[0]):
        query: Query = {"check_name": cut(check.name, NAME_LIMIT), "filter": "all", "app_id": app}
        runs += filter(is_it, api.each(f"{root}/commits/{check.commit}/check-runs", query, "check_runs"))
    return max(runs, key=lambda run: run.id("id"), default=None)


def _can_go_on(
    api: ForgeClient, root: str, run: Document, status: str, annotations: list[dict[str, Any]]
) -> bool:
    """Return whether the check run can be updated. GitHub cannot reopen one or remove its annotations."""
    sent = _count(run)
    if run.get("status") == "completed" and (status != "completed" or sent != len(annotations)):
        return False
    if not sent:
        return True
    return _counted(api.each(f"{root}/check-runs/{run.id('id')}/annotations")) == _counted(annotations[:sent])


def _count(run: Document) -> int:
    name = "output.annotations_count"
    return 0 if run.get(name) is None else run.number(name, least=0)


def _counted(annotations: Iterable[Document | dict[str, Any]]) -> Counter[str]:
    names = ("path", "start_line", "annotation_level", "title", "message")
    words = ([word for name in names for word in str(one.get(name) or "").split()] for one in annotations)
    return Counter(map(" ".join, words))


def _annotation(annotation: Annotation) -> dict[str, Any]:
    start = max(annotation.start_line, 1)
    return {
        "path": cut(annotation.path, 4096),
        "start_line": start,
        "end_line": max(annotation.end_line, start),
        "annotation_level": annotation.level,
        "title": cut(annotation.title, NAME_LIMIT),
        "message": cut_bytes(annotation.message.strip() or annotation.title or "-", TEXT_LIMIT),
    }
