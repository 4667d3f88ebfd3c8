"""One repository on GitHub."""

import itertools
import re
from collections.abc import Iterator
from urllib.parse import quote

from mutascope_server.forges.credentials import APP_ID, APP_KEY
from mutascope_server.forges.repository import check_visible, run_checks

from ..client import ForgeClient
from ..documents import Document, cut
from ..model import ConnectionResult, ForgeCheck, ForgeError, ForgePull, NoAccess
from ..repository import CommentThread
from .app import Installation
from .checks import put_run, put_status
from .events import read_pull

COMMENT_LIMIT = 65_536
#: The permissions that an App needs, as API name: (label in GitHub's settings, access level).
APP_PERMISSIONS = {
    "checks": ("Checks", "write"),
    "pull_requests": ("Pull requests", "write"),
    "contents": ("Contents", "read"),
}


def root_of(path: str) -> str:
    return f"/repos/{path}"


class GitHub:
    def __init__(self, api: ForgeClient, path: str, installation: Installation | None) -> None:
        self._api, self._path, self._installation = api, path, installation
        self._login = ""

    def pull(self, number: int) -> ForgePull | None:
        if found := self._api.find(f"{self._root}/pulls/{number}"):
            return read_pull(found)
        self._api.call("GET", self._root)  # Raise if the 404 was for the repository, not the pull request.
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
            api, root = self._api, self._root
        except ForgeError as error:
            return [ConnectionResult("Repository", False, str(error))]
        if self._installation:
            advice = (
                f"Check that {APP_ID} and {APP_KEY} are of one App, and that this machine's clock is right."
            )
            steps = _check_app(api, root, self._installation)
            return run_checks(api, steps, advice, "Install the App on this repository, and check its name.")
        advice = "Give the token access to this repository, and check its name."
        if_refused = "Make a new token: this one is wrong or has expired."
        return run_checks(api, _check_token(api, root), if_refused, advice)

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


def _check_app(api: ForgeClient, root: str, installation: Installation) -> Iterator[ConnectionResult]:
    app = installation.app
    slug = app.api.call("GET", "/app").name("slug")
    yield ConnectionResult("Credentials", True, f"The credentials belong to the App {slug}.")
    app.forget(root)  # A cached token may predate a change of the App's permissions.
    yield check_visible(api.call("GET", root), "full_name")
    granted = app.grant(root, installation.number).permissions
    for name, (label, access) in APP_PERMISSIONS.items():
        if granted.get(name) in (access, "write"):
            yield ConnectionResult(label, True, f"The App may {access}.")
        else:
            advice = f"Give the App {access} access to {label}, and accept that in its installation."
            yield ConnectionResult(label, False, advice)


def _check_token(api: ForgeClient, root: str) -> Iterator[ConnectionResult]:
    answer = api.ask("GET", "/user")
    yield ConnectionResult("Credentials", True, f"The token belongs to {api.read(answer).name('login')}.")
    repository = api.call("GET", root)
    yield check_visible(repository, "full_name")
    scopes = answer.headers.get("x-oauth-scopes")
    enough = {"repo"} if repository.flag("private") else {"repo", "public_repo"}
    if repository.get("permissions.push") is False:
        yield ConnectionResult(
            "Permissions", False, "Give the token's account write access, which statuses need."
        )
    elif scopes is None:
        needs = "write access to Pull requests and Commit statuses, and read access to Contents"
        yield ConnectionResult(
            "Permissions", None, f"GitHub does not show this token's permissions. It needs {needs}."
        )
    elif enough & {scope.strip() for scope in scopes.split(",")}:
        yield ConnectionResult("Permissions", True, "The token may write comments and statuses.")
    else:
        scopes_needed = " or ".join(sorted(enough))
        yield ConnectionResult("Permissions", False, f"Give the token the scope {scopes_needed}.")
