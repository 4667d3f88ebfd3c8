"""One project on GitLab."""

import itertools
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from mutascope_server.forges.repository import check_visible, run_checks

from ..client import ForgeClient
from ..documents import NAME_LIMIT, Document, cut, cut_bytes, is_page
from ..model import CheckOutcome, ConnectionResult, ForgeCheck, ForgeError, ForgePull
from ..repository import CommentThread
from .events import read_pull

NOTE_LIMIT = 1_000_000
_DEVELOPER = 30

#: GitLab's state (with gates, without gates). We never send `running`: it cannot change to `skipped`.
_STATES = {
    CheckOutcome.QUEUED: ("pending", "pending"),
    CheckOutcome.RUNNING: ("pending", "pending"),
    CheckOutcome.HELD: ("pending", "skipped"),
    CheckOutcome.PASSED: ("success", "success"),
    CheckOutcome.INFORMS: ("success", "success"),
    CheckOutcome.FAILED: ("failed", "failed"),
    CheckOutcome.BROKEN: ("failed", "skipped"),
    CheckOutcome.CANCELLED: ("canceled", "skipped"),
}
#: Old GitLab releases reject `skipped`. There, `success` is the only state that does not block a merge.
_SKIPPED_IN_OLD_RELEASES = "success"


class GitLab:
    def __init__(self, api: ForgeClient, path: str) -> None:
        # Percent-encode a path such as `..`, so that the URL cannot escape from /projects.
        name = quote(path, safe="", errors="replace")
        self._api = api
        self._root = f"/projects/{name if name.strip('.') else name.replace('.', '%2E') or '0'}"
        self._user = 0

    def pull(self, number: int) -> ForgePull | None:
        if found := self._api.find(f"{self._root}/merge_requests/{number}"):
            return read_pull(found, found.commit("sha"), found.text("author.username"), found.page("web_url"))
        self._api.call("GET", self._root)  # Raise if the 404 was for the project, not the merge request.
        return None

    def merge_base(self, branch: str, commit: str) -> str | None:
        refs = {"refs[]": [branch, commit]}
        found = self._api.find(f"{self._root}/repository/merge_base", refs, (400, 404))
        return found.commit("id") if found else None

    def ancestors(self, commit: str, limit: int) -> list[str]:
        entries = self._api.each(f"{self._root}/repository/commits", {"ref_name": commit})
        listed = (entry.commit("id") for entry in entries)
        return list(itertools.islice((found for found in listed if found != commit), limit))

    def put_comment(self, number: int, marker: str, body: str, known_id: str | None) -> str:
        notes = f"/merge_requests/{number}/notes"
        thread = CommentThread(
            comments=lambda: self._api.each(self._root + notes, {"order_by": "created_at", "sort": "asc"}),
            is_ours=self._is_ours,
            add=lambda text: self._write("POST", notes, {"body": text}),
            edit=lambda note, text: self._write("PUT", f"{notes}/{note}", {"body": text}),
        )
        return thread.put(marker, cut_bytes(body, NOTE_LIMIT), known_id)

    def put_check(self, check: ForgeCheck, known_id: str | None) -> str | None:
        state, name = _STATES[check.outcome][not check.is_gated], cut(check.name, NAME_LIMIT)
        status = {"name": name, "state": state, "description": cut(" ".join(check.title.split()), NAME_LIMIT)}
        if check.url and is_page(check.url) and len(check.url) <= NAME_LIMIT:
            status["target_url"] = check.url
        commit, place = self._place(check)
        # A new pipeline may run on another commit. Finish our pending statuses on the earlier commits.
        for other in sorted({check.commit, known_id or commit} - {commit}):
            if self._api.find(f"{self._root}/repository/commits/{other}"):  # GitLab deletes old trial merges.
                self._settle(other, self._statuses(other, name), status)
        present = self._statuses(commit, name)
        settled = self._settle(commit, present, status)
        here = [entry for entry in present if all(entry.get(key) == place[key] for key in place)]
        if not here or not (here[-1] in settled or _says(here[-1], status)):
            self._post_status(commit, {**status, **place})
        return None if commit == check.commit else commit

    def test(self) -> list[ConnectionResult]:
        advice = "Make the token's account a member of this project, and check its path."
        steps = _check_token(self._api, self._root)
        return run_checks(self._api, steps, "Make a new token with the scope api.", advice)

    def _place(self, check: ForgeCheck) -> tuple[str, dict[str, Any]]:
        """Return the commit and pipeline to post to. Only a status in its head pipeline blocks a merge."""
        request = self._api.find(f"{self._root}/merge_requests/{check.pull}")
        if request and request.same_id("head_pipeline.project_id", "target_project_id"):
            commit, ref = request.commit("head_pipeline.sha"), request.name("head_pipeline.ref")
            is_head = request.get("sha") == check.commit
            if commit == check.commit or (is_head and self._is_result_of(check, commit, ref)):
                return commit, {"ref": ref, "pipeline_id": request.id("head_pipeline.id")}
        # For a fork, use the merge request's ref: this project may have another branch of that name.
        ref = f"refs/merge-requests/{check.pull}/head" if check.is_fork else check.branch
        return check.commit, {"ref": ref}

    def _is_result_of(self, check: ForgeCheck, commit: str, ref: str) -> bool:
        """Whether a pipeline tests a trial merge of the checked commit, and not of an earlier head."""
        if ref == f"refs/merge-requests/{check.pull}/train":
            return True  # Any push removes a merge request from the merge train, so this is current.
        if ref != f"refs/merge-requests/{check.pull}/merge":
            return False
        found = self._api.find(f"{self._root}/repository/commits/{commit}")
        parents = found and found.get("parent_ids")
        return isinstance(parents, list) and parents[1:] == [check.commit]

    def _statuses(self, commit: str, name: str) -> list[Document]:
        """Return the commit's statuses with this name, oldest first."""
        listed = self._api.each(f"{self._root}/repository/commits/{commit}/statuses", {"name": name})
        named = [entry for entry in listed if entry.get("name") == name]
        return sorted(named, key=lambda entry: entry.id("id"))

    def _settle(self, commit: str, present: list[Document], status: dict[str, str]) -> list[Document]:
        """Give the pending statuses their final state, and return them."""
        if status["state"] == "pending":
            return []
        waiting = [entry for entry in present if entry.get("status") == "pending"]
        for entry in waiting:
            pipeline = {"pipeline_id": entry.id("pipeline_id")} if entry.get("pipeline_id") else {}
            self._post_status(commit, {**status, "ref": entry.name("ref"), **pipeline})
        return waiting

    def _post_status(self, commit: str, status: dict[str, Any]) -> None:
        try:
            self._write("POST", f"/statuses/{commit}", status).name("status")
        except ForgeError as error:
            said = str(error) if error.status == 400 else ""
            if status["state"] == "skipped" and "state does not have a valid value" in said:
                self._post_status(commit, {**status, "state": _SKIPPED_IN_OLD_RELEASES})
            elif not ("Cannot transition" in said and f"from :{status['state']}" in said):
                raise

    def _write(self, method: str, path: str, body: dict[str, Any]) -> Document:
        try:
            return self._api.call(method, self._root + path, body)
        except ForgeError as error:
            if error.status != 405:
                raise
        # GitLab redirects only GET requests for a project that has moved, so address it by its id.
        self._root = f"/projects/{self._api.call('GET', self._root).id('id')}"
        return self._api.call(method, self._root + path, body)

    def _is_ours(self, note: Document) -> bool:
        self._user = self._user or self._api.call("GET", "/user").id("id")
        return note.get("author.id") == self._user and not note.flag("system")


def _says(present: Document, status: dict[str, str]) -> bool:
    """Return whether the existing status is up to date. A pending status's text cannot be changed."""
    stand_in = _SKIPPED_IN_OLD_RELEASES if status["state"] == "skipped" else status["state"]
    if present.get("status") not in (status["state"], stand_in):
        return False
    names = ("description", "target_url")
    is_same = all((present.get(name) or "") == status.get(name, "") for name in names)
    return status["state"] == "pending" or is_same


def _check_token(api: ForgeClient, root: str) -> Iterator[ConnectionResult]:
    user = api.call("GET", "/user")
    yield ConnectionResult("Credentials", True, f"The token belongs to {user.name('username')}.")
    project = api.call("GET", root)
    yield check_visible(project, "path_with_namespace")
    names = (f"permissions.{way}_access.access_level" for way in ("project", "group"))
    levels = [project.number(name, least=0) for name in names if project.get(name) is not None]
    if user.flag("is_admin") or max(levels, default=0) >= _DEVELOPER:
        yield ConnectionResult("Role", True, "The account may write notes and statuses.")
    else:  # GitLab does not list a role that comes through a shared group.
        yield ConnectionResult(
            "Role", False if levels else None, "The account needs the role Developer or a higher one."
        )
    token = api.find("/personal_access_tokens/self", absent=(400, 401, 403, 404))
    if not token:
        yield ConnectionResult("Scope", None, "GitLab does not show this token's scopes. It needs api.")
    elif "api" in (scope.value for scope in token.entries("scopes")):
        yield ConnectionResult("Scope", True, "The token has the scope api.")
    else:
        yield ConnectionResult("Scope", False, "Make a token with the scope api: this one cannot write.")
