"""One project on GitLab."""

import itertools
from typing import Any
from urllib.parse import quote

from .api import Api
from .comments import Thread
from .documents import NAME_LIMIT, Document, cut, cut_bytes, is_page
from .gitlab_events import read_pull
from .model import Check, ForgeError, Outcome, Probe, Pull
from .probing import probe_gitlab

NOTE_LIMIT = 1_000_000

#: With a gate, and without. Never `running`, which cannot become `skipped`.
_STATES = {
    Outcome.QUEUED: ("pending", "pending"),
    Outcome.RUNNING: ("pending", "pending"),
    Outcome.HELD: ("pending", "skipped"),
    Outcome.PASSED: ("success", "success"),
    Outcome.INFORMS: ("success", "success"),
    Outcome.FAILED: ("failed", "failed"),
    Outcome.BROKEN: ("failed", "skipped"),
    Outcome.CANCELLED: ("canceled", "skipped"),
}


class GitLab:
    def __init__(self, api: Api, path: str) -> None:
        # With its dots spelled out, no path can climb out of /projects.
        name = quote(path, safe="", errors="replace")
        self._api, self._root = (
            api,
            f"/projects/{name if name.strip('.') else name.replace('.', '%2E') or '0'}",
        )
        self._user = 0

    def pull(self, number: int) -> Pull | None:
        if found := self._api.find(f"{self._root}/merge_requests/{number}"):
            return read_pull(found, found.commit("sha"), found.text("author.username"), found.page("web_url"))
        self._api.call("GET", self._root)  # a project that we may not see gives 404 too
        return None

    def merge_base(self, branch: str, commit: str) -> str | None:
        found = self._api.find(
            f"{self._root}/repository/merge_base", {"refs[]": [branch, commit]}, (400, 404)
        )
        return found.commit("id") if found else None

    def ancestors(self, commit: str, limit: int) -> list[str]:
        entries = self._api.each(f"{self._root}/repository/commits", {"ref_name": commit})
        listed = (entry.commit("id") for entry in entries)
        return list(itertools.islice((found for found in listed if found != commit), limit))

    def put_comment(self, number: int, marker: str, body: str, known_id: str | None) -> str:
        notes = f"/merge_requests/{number}/notes"
        thread = Thread(
            comments=lambda: self._api.each(self._root + notes, {"order_by": "created_at", "sort": "asc"}),
            is_ours=self._is_ours,
            add=lambda text: self._write("POST", notes, {"body": text}),
            edit=lambda note, text: self._write("PUT", f"{notes}/{note}", {"body": text}),
        )
        return thread.put(marker, cut_bytes(body, NOTE_LIMIT), known_id)

    def put_check(self, check: Check, known_id: str | None) -> str | None:
        state, name = _STATES[check.outcome][not check.is_gated], cut(check.name, NAME_LIMIT)
        status = {"name": name, "state": state, "description": cut(" ".join(check.title.split()), NAME_LIMIT)}
        if check.url and is_page(check.url) and len(check.url) <= NAME_LIMIT:
            status["target_url"] = check.url
        place = self._place(check)
        listed = self._api.each(f"{self._root}/repository/commits/{check.commit}/statuses", {"name": name})
        present = sorted(
            (entry for entry in listed if entry.get("name") == name), key=lambda entry: entry.id("id")
        )
        here = [entry for entry in present if all(entry.get(key) == place[key] for key in place)]
        # A pipeline may have begun since the status was made. None of the older ones may stay pending.
        waiting = [entry for entry in present if entry.get("status") == "pending" and state != "pending"]
        for entry in waiting:
            pipeline = {"pipeline_id": entry.id("pipeline_id")} if entry.get("pipeline_id") else {}
            self._post_status(check.commit, {**status, "ref": entry.name("ref"), **pipeline})
        if not here or not (here[-1] in waiting or _says(here[-1], status)):
            self._post_status(check.commit, {**status, **place})
        return None

    def test(self) -> list[Probe]:
        return probe_gitlab(self._api, self._root)

    def _place(self, check: Check) -> dict[str, Any]:
        """The merge request's own pipeline, since only a status there is shown and can block."""
        request = self._api.find(f"{self._root}/merge_requests/{check.pull}")
        if (
            request
            and request.get("head_pipeline.sha") == check.commit
            and request.same_id("head_pipeline.project_id", "target_project_id")
        ):
            return {"ref": request.name("head_pipeline.ref"), "pipeline_id": request.id("head_pipeline.id")}
        # A fork's branch is not in this project, though one of its name may be.
        return {"ref": f"refs/merge-requests/{check.pull}/head" if check.is_fork else check.branch}

    def _post_status(self, commit: str, status: dict[str, Any]) -> None:
        try:
            self._write("POST", f"/statuses/{commit}", status).name("status")
        except ForgeError as error:
            is_there = error.status == 400 and f"from :{status['state']}" in str(error)
            if not (is_there and "Cannot transition" in str(error)):
                raise

    def _write(self, method: str, path: str, body: dict[str, Any]) -> Document:
        try:
            return self._api.call(method, self._root + path, body)
        except ForgeError as error:
            if error.status != 405:
                raise
        # A project that has moved redirects only what reads.
        self._root = f"/projects/{self._api.call('GET', self._root).id('id')}"
        return self._api.call(method, self._root + path, body)

    def _is_ours(self, note: Document) -> bool:
        self._user = self._user or self._api.call("GET", "/user").id("id")
        return note.get("author.id") == self._user and not note.flag("system")


def _says(present: Document, status: dict[str, str]) -> bool:
    """The text of a pending status cannot be changed."""
    if present.get("status") != status["state"]:
        return False
    names = ("description", "target_url")
    return status["state"] == "pending" or all(
        (present.get(name) or "") == status.get(name, "") for name in names
    )
