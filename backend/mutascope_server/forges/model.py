"""The events, checks and errors that both forges have in common, and the `Forge` protocol."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple, Protocol

from mutascope.review.model import Annotation

GITHUB, GITLAB = FORGES = ("github", "gitlab")
TITLES = {GITHUB: "GitHub", GITLAB: "GitLab"}


@dataclass(frozen=True)
class ForgeRepository:
    #: Such as `owner/name`, or `group/subgroup/name`.
    path: str
    #: The clone and web URLs, used only to find the matching project. Nothing is fetched from them.
    urls: tuple[str, ...] = ()
    default_branch: str | None = None
    #: The id of the GitHub App's installation.
    installation: int | None = None


class PullState(StrEnum):
    OPEN = "open"
    CLOSED = "closed"
    MERGED = "merged"


@dataclass(frozen=True)
class ForgePull:
    """A pull request as the forge described it at one moment."""

    number: int
    head: str
    branch: str
    base_branch: str
    state: PullState
    #: True if the head is in another repository, or if the payload does not say where it is.
    is_fork: bool
    is_draft: bool = False
    #: In UTC without a zone, and only to the second.
    updated: datetime | None = None
    title: str = ""
    author: str = ""
    #: The pull request's web page, or empty if the forge sent no valid http(s) URL.
    url: str = ""


class Action(StrEnum):
    OPENED = "opened"
    PUSHED = "pushed"
    REOPENED = "reopened"
    READY = "ready"
    RETARGETED = "retargeted"
    CLOSED = "closed"


@dataclass(frozen=True)
class PullEvent:
    repository: ForgeRepository
    action: Action
    pull: ForgePull
    #: The head before a push.
    before: str | None = None


@dataclass(frozen=True)
class PushEvent:
    """New commits on a branch. Deleting a branch gives an `Unused` event instead."""

    repository: ForgeRepository
    branch: str
    commit: str


@dataclass(frozen=True)
class RerunEvent:
    repository: ForgeRepository
    commit: str
    #: The check to run again, or None for all of our checks.
    check_name: str | None
    sender: str


@dataclass(frozen=True)
class QueueEvent:
    """GitHub's merge queue has made a commit for a pull request, and waits for its checks."""

    repository: ForgeRepository
    number: int
    commit: str


@dataclass(frozen=True)
class PipelineEvent:
    """A pipeline on GitLab is under way. If it is new, it lacks our status."""

    repository: ForgeRepository
    commit: str
    #: The merge request's number, or None for a branch's pipeline.
    number: int | None


@dataclass(frozen=True)
class Unused:
    #: A sentence that says why the event is ignored.
    why: str


Event = PullEvent | PushEvent | RerunEvent | QueueEvent | PipelineEvent | Unused


class CheckOutcome(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    #: A fork's commit waits for approval.
    HELD = "held"
    #: Nothing to report, or every gate holds.
    PASSED = "passed"
    #: The review has something to report, but the project has no gates.
    INFORMS = "informs"
    #: A gate does not hold.
    FAILED = "failed"
    #: There is no review, since the job failed or ran out of time.
    BROKEN = "broken"
    CANCELLED = "cancelled"


@dataclass(frozen=True)
class ForgeCheck:
    """A check run, or a commit status."""

    name: str
    commit: str
    pull: int
    branch: str
    is_fork: bool
    #: Identifies the check across its updates. A re-run gets a new key.
    key: str
    outcome: CheckOutcome
    #: Whether the project has gates. If it has none, the check must never block a merge.
    is_gated: bool
    #: The title is plain text, and the summary is Markdown.
    title: str
    summary: str = ""
    url: str | None = None
    annotations: Sequence[Annotation] = ()


class ConnectionResult(NamedTuple):
    """One line of a connection test."""

    subject: str
    #: None if the read-only test cannot tell, as when the forge does not list a token's scopes.
    is_fine: bool | None
    detail: str


class ForgeError(Exception):
    """A call to a forge has failed. The message never holds a credential."""

    def __init__(self, message: str, status: int | None = None, retry_after: float | None = None) -> None:
        super().__init__(message)
        #: The HTTP status, if there was an answer, and the seconds that the forge has asked us to wait.
        self.status, self.retry_after = status, retry_after

    @property
    def is_refusal(self) -> bool:
        """True for a permanent error such as 403 or 404, and False for an outage or a rate limit."""
        return self.status is not None and self.status < 500 and self.retry_after is None

    @property
    def lacks_login(self) -> bool:
        """Whether our credentials were rejected, so that every other call would fail too."""
        return self.status == 401 or isinstance(self, NoAccess)


class NoAccess(ForgeError):
    """The App got no token. The status is that of the token request, not of the intended call."""


class Forge(Protocol):
    """One repository on a forge. Every method is idempotent, and may raise ForgeError."""

    def pull(self, number: int) -> ForgePull | None:
        """Return the pull request, or None if the forge has none with that number."""

    def merge_base(self, branch: str, commit: str) -> str | None: ...

    def ancestors(self, commit: str, limit: int) -> list[str]:
        """Return the commit's ancestors, nearest first."""

    def put_comment(self, number: int, marker: str, body: str, known_id: str | None) -> str:
        """Update our comment that starts with `marker`, or create it, and return its id."""

    def put_check(self, check: ForgeCheck, known_id: str | None) -> str | None:
        """Create or update the check. Return the next call's `known_id`: a check run's id, or a commit."""

    def test(self) -> list[ConnectionResult]:
        """Test the connection and the permissions. This writes nothing and raises nothing."""
