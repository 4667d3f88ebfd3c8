"""Parses GitHub's webhook events."""

import re

from .. import model
from ..documents import Document
from ..model import Action, Event, PullState, Unused

_ACTIONS = {
    "opened": Action.OPENED,
    "synchronize": Action.PUSHED,
    "reopened": Action.REOPENED,
    "ready_for_review": Action.READY,
    "edited": Action.RETARGETED,
    "closed": Action.CLOSED,
}
_QUEUE_BRANCH = re.compile(r"gh-readonly-queue/.+/pr-([1-9][0-9]{0,8})(?:-\w+)?")


def read(event: str, payload: Document) -> Event:
    if event == "pull_request":
        return _pull_event(payload)
    if event == "push":
        return _push(payload)
    if event == "merge_group":
        return _merge_group(payload)
    if event in ("check_run", "check_suite"):
        return _rerun(event, payload)
    if event == "ping":
        return Unused("The ping has arrived, and its signature is right.")
    return Unused(f"Events of the kind {event!r} are not used.")


def read_pull(pull: Document) -> model.ForgePull:
    """Parse a pull request. The API and the events use the same shape."""
    state = PullState.OPEN
    if (word := pull.name("state")) == "closed":
        state = PullState.MERGED if pull.flag("merged") or pull.get("merged_at") else PullState.CLOSED
    elif word != "open":
        raise pull.wrong("state", "should be open or closed")
    return model.ForgePull(
        number=pull.number("number"),
        head=pull.commit("head.sha"),
        branch=pull.name("head.ref"),
        base_branch=pull.name("base.ref"),
        state=state,
        # `head.repo.fork` would be wrong: it is also true for a branch of a repository that is itself a fork.
        is_fork=not pull.same_id("head.repo.id", "base.repo.id"),
        is_draft=pull.flag("draft"),
        updated=pull.moment("updated_at"),
        title=pull.text("title"),
        author=pull.text("user.login"),
        url=pull.page("html_url"),
    )


def queued_pull(branch: str | None) -> int | None:
    """Return the pull request number from a merge queue branch such as `gh-readonly-queue/main/pr-7`."""
    found = _QUEUE_BRANCH.fullmatch(branch or "")
    return int(found[1]) if found else None


def _merge_group(payload: Document) -> Event:
    if (word := payload.name("action")) != "checks_requested":
        return Unused(f"The action {word!r} on a merge group needs no check.")
    if not (number := queued_pull(payload.branch("merge_group.head_ref"))):
        raise payload.wrong("merge_group.head_ref", "should be a merge queue's branch")
    return model.QueueEvent(_repository(payload), number, payload.commit("merge_group.head_sha"))


def _pull_event(payload: Document) -> Event:
    word = payload.name("action")
    if not (action := _ACTIONS.get(word)):
        return Unused(f"The action {word!r} on a pull request changes no code.")
    if action is Action.RETARGETED and payload.get("changes.base") is None:
        return Unused("The edit does not change the pull request's base branch.")
    before = payload.earlier_commit("before") if action is Action.PUSHED else None
    return model.PullEvent(_repository(payload), action, read_pull(payload.part("pull_request")), before)


def _push(payload: Document) -> Event:
    if not (branch := payload.branch("ref")):
        return Unused("The push is not to a branch.")
    if payload.flag("deleted") or not payload.commit("after").strip("0"):
        return Unused("The push deletes a branch.")
    if number := queued_pull(branch):  # So the webhook need not subscribe to `merge_group`.
        return model.QueueEvent(_repository(payload), number, payload.commit("after"))
    return model.PushEvent(_repository(payload), branch, payload.commit("after"))


def _rerun(event: str, payload: Document) -> Event:
    if (word := payload.name("action")) != "rerequested":
        return Unused(f"The action {word!r} on a check asks for no re-run.")
    name = payload.name("check_run.name") if event == "check_run" else None
    commit = payload.commit(f"{event}.head_sha")
    return model.RerunEvent(_repository(payload), commit, name, payload.text("sender.login"))


def _repository(payload: Document) -> model.ForgeRepository:
    repository = payload.part("repository")
    return model.ForgeRepository(
        repository.name("full_name"),
        repository.urls("clone_url", "html_url", "ssh_url", "git_url", "svn_url"),
        repository.text("default_branch") or None,
        None if payload.get("installation") is None else payload.id("installation.id"),
    )
