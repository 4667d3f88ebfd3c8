"""Parses GitLab's webhook events, from the hooks of a project, a group or the system."""

from .. import model
from ..documents import Document
from ..model import Action, Event, PullState, Unused

_KINDS = {"Merge Request Hook": "merge_request", "Push Hook": "push", "Pipeline Hook": "pipeline"}
_ACTIONS = {"open": Action.OPENED, "reopen": Action.REOPENED, "close": Action.CLOSED, "merge": Action.CLOSED}
_STATES = {
    "opened": PullState.OPEN,
    "reopened": PullState.OPEN,
    "locked": PullState.OPEN,  # GitLab locks it during a merge, which may still fail.
    "closed": PullState.CLOSED,
    "merged": PullState.MERGED,
}


def read(event: str, payload: Document) -> Event:
    kind = _KINDS.get(event) or payload.text("object_kind") or payload.text("event_name") or event
    if kind == "merge_request":
        return _pull_event(payload)
    if kind == "push":
        return _push(payload)
    if kind == "pipeline":
        return _pipeline(payload)
    return Unused(f"Events of the kind {kind!r} are not used.")


def read_pull(request: Document, head: str, author: str, url: str) -> model.ForgePull:
    """Parse a merge request. The API and the events have `head`, `author` and `url` in different places."""
    if not (state := _STATES.get(request.name("state"))):
        raise request.wrong("state", "should be opened, locked, closed or merged")
    return model.ForgePull(
        number=request.number("iid"),
        head=head,
        branch=request.name("source_branch"),
        base_branch=request.name("target_branch"),
        state=state,
        is_fork=not request.same_id("source_project_id", "target_project_id"),
        is_draft=request.flag("draft") or request.flag("work_in_progress"),
        updated=request.moment("updated_at"),
        title=request.text("title"),
        author=author,
        url=url,
    )


def _pull_event(payload: Document) -> Event:
    request = payload.part("object_attributes")
    if not (word := request.text("action")):
        return Unused(
            "The event has no action, which is normal for a test of the webhook. Its token is right."
        )
    before = request.earlier_commit("oldrev") if word == "update" else None
    action = (Action.PUSHED if before else _change(payload)) if word == "update" else _ACTIONS.get(word)
    if not action:
        return Unused(f"The action {word!r} on a merge request changes no code here.")
    # `user` is whoever caused the event, who need not be the author.
    is_by_author = payload.same_id("user.id", "object_attributes.author_id")
    author = payload.text("user.username") if is_by_author else ""
    pull = read_pull(request, request.commit("last_commit.id"), author, request.page("url"))
    return model.PullEvent(_repository(payload), action, pull, before)


def _change(payload: Document) -> Action | None:
    if payload.get("changes.target_branch") is not None:
        return Action.RETARGETED
    for name in ("changes.draft", "changes.work_in_progress"):
        if payload.flag(f"{name}.previous") and not payload.flag(f"{name}.current"):
            return Action.READY
    return None


def _push(payload: Document) -> Event:
    if not (branch := payload.branch("ref")):
        return Unused("The push is not to a branch.")
    commit = payload.commit("after")
    if not commit.strip("0"):
        return Unused("The push deletes a branch.")
    return model.PushEvent(_repository(payload), branch, commit)


def _pipeline(payload: Document) -> Event:
    if payload.text("object_attributes.status") in ("success", "failed", "canceled", "skipped"):
        return Unused("The pipeline has ended.")
    if payload.text("object_attributes.source") in ("external", "parent_pipeline"):
        return Unused("The pipeline holds only external statuses, or is part of another pipeline.")
    number = None if payload.get("merge_request") is None else payload.number("merge_request.iid")
    return model.PipelineEvent(_repository(payload), payload.commit("object_attributes.sha"), number)


def _repository(payload: Document) -> model.ForgeRepository:
    project = payload.part("project")
    return model.ForgeRepository(
        project.name("path_with_namespace"),
        project.urls("git_http_url", "web_url", "git_ssh_url", "http_url", "ssh_url", "url", "homepage"),
        project.text("default_branch") or None,
    )
