"""One repository on GitHub."""

import itertools
import re
from urllib.parse import quote

from ..client import ForgeClient
from ..comments import CommentThread
from ..connection_check import probe_github
from ..documents import Document, cut
from ..model import ConnectionResult, ForgeCheck, ForgeError, ForgePull, NoAccess
from .app import Installation
from .checks import put_run, put_status
from .events import read_pull

COMMENT_LIMIT = 65_536


def root_of(path: str) -> str:
    return f"/repos/{path}"


class GitHub:
    def __init__(self, api: ForgeClient, path: str, installation: Installation | None) -> None:
        self._api, self._path, self._installation = api, path, installation
        self._login = ""

    def pull(self, number: int) -> ForgePull | None:
        if found := self._api.find(f"{self._root}/pulls/{number}"):
            return read_pull(found)
        self._api.call("GET", self._root)  # a repository that we may not see gives 404 too
        return None

    def merge_base(self, branch: str, commit: str) -> str | None:
        ends = f"{quote(branch, safe='')}...{quote(commit, safe='')}"
        found = self._api.find(f"{self._root}/compare/{ends}", {"per_page": 1})
        return found.commit("merge_base_commit.sha") if found else None

    def ancestors(self, commit: str, limit: int) -> list[str]:
        listed = (entry.commit("sha") for entry in self._api.each(f"{self._root}/commits", {"sha": commit}))
        try:
            return list(itertools.islice((found for found in listed if found != commit), limit))
        except ForgeError as error:
            if error.is_refusal and error.status in (404, 409, 422) and not isinstance(error, NoAccess):
                return []
            raise

    def put_comment(self, number: int, marker: str, body: str, known_id: str | None) -> str:
        api, issues = self._api, f"{self._root}/issues"
        thread = CommentThread(
            comments=lambda: api.each(f"{issues}/{number}/comments"),
            is_ours=self._is_ours,
            add=lambda text: api.call("POST", f"{issues}/{number}/comments", {"body": text}),
            edit=lambda comment, text: api.call("PATCH", f"{issues}/comments/{comment}", {"body": text}),
        )
        return thread.put(marker, cut(body, COMMENT_LIMIT), known_id)

    def put_check(self, check: ForgeCheck, known_id: str | None) -> str | None:
        if self._installation:
            return put_run(self._api, self._root, self._installation.app.id(), check, known_id)
        put_status(self._api, self._root, check)
        return None

    def test(self) -> list[ConnectionResult]:
        try:
            return probe_github(self._api, self._root, self._installation)
        except ForgeError as error:
            return [ConnectionResult("Repository", False, str(error))]

    @property
    def _root(self) -> str:
        if not re.fullmatch(r"[\w-][\w.-]*/(?!\.\.?$)[\w.-]+", self._path, re.ASCII):
            raise ForgeError(f"A repository on GitHub is named owner/name, not {self._path[:200]!r}.", 404)
        return root_of(self._path)

    def _is_ours(self, comment: Document) -> bool:
        if not self._login:
            app = self._installation and self._installation.app
            self._login = app.login() if app else self._api.call("GET", "/user").name("login")
        return comment.text("user.login").lower() == self._login.lower()
