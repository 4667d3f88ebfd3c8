"""What both forges have in common."""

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
    #: Only to find the project by. Nothing is ever fetched from them.
    urls: tuple[str, ...] = ()
    default_branch: str | None = None
    #: Of the GitHub App.
    installation: int | None = None


class PullState(StrEnum):
    OPEN = "open"
    CLOSED = "closed"
    MERGED = "merged"


@dataclass(frozen=True)
class ForgePull:
    """A pull request at one moment."""

    number: int
    head: str
    branch: str
    base_branch: str
    state: PullState
    #: Also where the payload leaves it in doubt.
    is_fork: bool
    is_draft: bool = False
    #: UTC without a zone, to the second.
    updated: datetime | None = None
    title: str = ""
    author: str = ""
    #: Its page, if that is an http or https URL.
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
    """To a branch that still exists."""

    repository: ForgeRepository
    branch: str
    commit: str


@dataclass(frozen=True)
class RerunEvent:
    repository: ForgeRepository
    commit: str
    #: None for all of ours.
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
    #: Of its merge request. None for a branch's pipeline.
    number: int | None


@dataclass(frozen=True)
class Unused:
    #: A sentence.
    why: str


Event = PullEvent | PushEvent | RerunEvent | QueueEvent | PipelineEvent | Unused


class CheckOutcome(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    #: A fork's commit waits for approval.
    HELD = "held"
    #: Nothing to report, or every gate holds.
    PASSED = "passed"
    #: Something to report, and no gate.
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
    #: The same for every update of one check, and new for a re-run.
    key: str
    outcome: CheckOutcome
    #: Without gates, nothing that we say may block a merge.
    is_gated: bool
    #: Plain text, and Markdown.
    title: str
    summary: str = ""
    url: str | None = None
    annotations: Sequence[Annotation] = ()


class ConnectionResult(NamedTuple):
    """One line of a connection test."""

    subject: str
    #: None where it cannot be told without writing.
    is_fine: bool | None
    detail: str


class ForgeError(Exception):
    """Its message holds no credential."""

    def __init__(self, message: str, status: int | None = None, retry_after: float | None = None) -> None:
        super().__init__(message)
        #: Of the answer, if there was one; and the seconds that the forge has asked us to wait.
        self.status, self.retry_after = status, retry_after

    @property
    def is_refusal(self) -> bool:
        """It will not pass until someone changes a setting."""
        return self.status is not None and self.status < 500 and self.retry_after is None

    @property
    def lacks_login(self) -> bool:
        """The forge would then take nothing else from us either."""
        return self.status == 401 or isinstance(self, NoAccess)


class NoAccess(ForgeError):
    """No token could be had, so the status says nothing of what was asked for."""


class Forge(Protocol):
    """One repository. Every call may raise ForgeError, and may be repeated without doing anything twice."""

    def pull(self, number: int) -> ForgePull | None:
        """None if the forge knows none of that number."""

    def merge_base(self, branch: str, commit: str) -> str | None: ...

    def ancestors(self, commit: str, limit: int) -> list[str]:
        """The nearest first, without the commit itself."""

    def put_comment(self, number: int, marker: str, body: str, known_id: str | None) -> str:
        """Edits our comment that starts with `marker`, as `body` does, or else makes it. Returns its id."""

    def put_check(self, check: ForgeCheck, known_id: str | None) -> str | None:
        """Returns the `known_id` for its next update: a check run's id, or the commit that holds a status."""

    def test(self) -> list[ConnectionResult]:
        """Writes nothing, and raises nothing."""
