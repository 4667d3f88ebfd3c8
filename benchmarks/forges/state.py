"""A stand-in's state, and the types and helpers that its GitHub and GitLab APIs share."""

import itertools
import re
import secrets
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlencode

REPOSITORY_ID, FORK_ID, APP_ID = 4100, 4200, 77


class Account(NamedTuple):
    id: int
    login: str


BOT, APP_BOT = Account(11, "review-bot"), Account(12, "mutascope[bot]")
AUTHOR, MAINTAINER = Account(21, "contributor"), Account(22, "maintainer")


@dataclass
class Request:
    method: str
    #: The path as it was sent, without the query.
    path: str
    query: dict[str, list[str]]
    #: The names are in lower case.
    headers: dict[str, str]
    body: Any
    #: The status code of the answer.
    status: int = 0

    def asked(self, name: str, default: str = "") -> str:
        return self.query.get(name, [default])[0]


class Reply(NamedTuple):
    status: int
    #: Bytes are sent unchanged, and anything else as JSON.
    body: Any
    headers: dict[str, str] | None = None


class Refused(Exception):
    def __init__(self, status: int, message: str, is_violation: bool = False) -> None:
        super().__init__(message)
        self.status, self.is_violation = status, is_violation


class Shown(NamedTuple):
    """A check run or a status, as the page of a commit has it."""

    name: str
    state: str
    title: str
    annotations: list[dict[str, Any]]
    summary: str = ""
    url: str | None = None


@dataclass
class PullRequest:
    number: int
    branch: str
    base: str
    head: str
    is_fork: bool
    is_draft: bool
    updated: datetime
    #: `open`, `closed` or `merged`.
    state: str = "open"


@dataclass
class Comment:
    id: int
    number: int
    author: Account
    body: str


@dataclass
class State:
    repository: Path
    path: str
    url: str = ""
    token: str = field(default_factory=lambda: f"token-{secrets.token_hex(12)}")
    secret: str = field(default_factory=lambda: secrets.token_hex(16))
    installation: int = 5150
    default_branch: str = "main"
    former_paths: list[str] = field(default_factory=list)
    pulls: dict[int, PullRequest] = field(default_factory=dict)
    comments: list[Comment] = field(default_factory=list)
    #: Commit statuses and check runs in the API's own format, oldest first.
    statuses: list[dict[str, Any]] = field(default_factory=list)
    runs: list[dict[str, Any]] = field(default_factory=list)
    #: GitLab's pipelines, oldest first.
    pipelines: list[dict[str, Any]] = field(default_factory=list)
    #: Each installation token's expiry, and whether it is limited to the repository.
    grants: dict[str, tuple[float, bool]] = field(default_factory=dict)
    token_seconds: float = 3600
    #: The App's permissions, a token's scopes (None if fine-grained), and a GitLab account's role.
    permissions: dict[str, str] = field(
        default_factory=lambda: {"checks": "write", "pull_requests": "write", "contents": "read"}
    )
    scopes: list[str] | None = field(default_factory=lambda: ["repo", "api"])
    role: int = 30
    #: Older releases of GitLab refuse a commit status of `skipped`.
    takes_skipped: bool = True
    #: The largest page size that is served. Lower it to test pagination with short lists.
    largest_page: int = 100
    _ids: "itertools.count[int]" = field(default_factory=lambda: itertools.count(2**32))
    _seen: set[str] = field(default_factory=set)
    _time: datetime = datetime.min

    def new_id(self) -> int:
        return next(self._ids)

    def tick(self) -> datetime:
        """Returns the current time, but at least a second later than the previous call did."""
        now = datetime.now(UTC).replace(tzinfo=None, microsecond=0)
        self._time = max(now, self._time + timedelta(seconds=1))
        return self._time

    def start_pipeline(self, commit: str, ref: str) -> dict[str, Any]:
        self.pipelines.append({"id": self.new_id(), "project_id": REPOSITORY_ID, "sha": commit, "ref": ref})
        return self.pipelines[-1]

    def git(self, *arguments: str) -> str | None:
        done = subprocess.run(["git", "-C", self.repository, *arguments], capture_output=True, check=False)
        return None if done.returncode else done.stdout.decode().strip()

    def commit(self, name: str) -> str | None:
        if name in self._seen:
            return name
        if found := self.git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}"):
            self._seen.add(found)
        return found

    def history(self, name: str) -> list[str]:
        commit = self.commit(name)
        return (self.git("rev-list", commit) or "").split() if commit else []

    def page(self, request: Request, entries: Sequence[Any], usual: int) -> Reply:
        size = min(int(request.asked("per_page", str(usual))), self.largest_page)
        number, headers = int(request.asked("page", "1")), {}
        if number * size < len(entries):
            query = urlencode({**request.query, "page": [str(number + 1)]}, doseq=True)
            headers["Link"] = f'<{self.url}{request.path}?{query}>; rel="next"'
        return Reply(200, list(entries[(number - 1) * size : number * size]), headers)


Route = tuple[str, str, Callable[..., Reply]]


def dispatch(routes: Sequence[Route], request: Request, path: str, missing: str) -> Reply:
    for method, pattern, answer in routes:
        if method == request.method and (found := re.fullmatch(pattern, path)):
            return answer(request, *found.groups())
    raise Refused(404, missing)


def check_text(parent: Any, name: str, limit: int, status: int, is_needed: bool = False) -> str:
    value = parent.get(name) if isinstance(parent, dict) else None
    if not isinstance(value, str | None) or (is_needed and not (value or "").strip()):
        raise Refused(status, f"{name} is missing or is not text", True)
    if len(value or "") > limit:
        raise Refused(status, f"{name} is too long (maximum is {limit} characters)", True)
    return value or ""


def check_choice(parent: Any, name: str, known: str, status: int) -> str:
    if (value := check_text(parent, name, 100, status)) not in known.split():
        raise Refused(status, f"{name} does not have a valid value", True)
    return value
