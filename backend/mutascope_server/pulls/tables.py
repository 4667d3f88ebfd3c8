"""The tables of webhooks and pull requests. A change here needs a revision in `mutascope_migrations`."""

from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import JSON, BigInteger, ForeignKey, LargeBinary, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from mutascope_server.db.base import Base
from mutascope_server.projects.tables import Project


class DeliveryState(StrEnum):
    WAITING = "waiting"
    DONE = "done"
    IGNORED = "ignored"
    FAILED = "failed"


class PushState(StrEnum):
    #: Of a fork.
    UNAPPROVED = "unapproved"
    #: For room among the project's jobs, or for an upload if the project starts none.
    WAITING = "waiting"
    TESTING = "testing"
    #: It has its run, and is about to be reviewed.
    COMPARING = "comparing"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"
    #: Not a head, but the commit that a merge queue has made of it. Its check repeats the head's.
    ENQUEUED = "enqueued"


UNSETTLED = (PushState.UNAPPROVED, PushState.WAITING, PushState.TESTING, PushState.COMPARING)
SEEN_ON_FORGE = "seen on the forge"
#: The occasions of pushes whose commit the forge has named. An upload can name any commit.
NAMED_BY_FORGE = ("opened", "pushed", "reopened", "ready", "retargeted", SEEN_ON_FORGE)


class Delivery(Base):
    """A webhook's request, whose signature was right."""

    __tablename__ = "delivery"
    __table_args__ = (UniqueConstraint("forge", "key"), {"sqlite_autoincrement": True})

    id: Mapped[int] = mapped_column(primary_key=True)
    forge: Mapped[str]
    #: The same for a repeat.
    key: Mapped[str]
    #: As the forge's header names it.
    event: Mapped[str]
    repository: Mapped[str] = mapped_column(default="")
    #: The first of those that it is for.
    project_id: Mapped[int | None] = mapped_column(ForeignKey("project.id", ondelete="SET NULL"), index=True)
    #: The JSON, compressed by zlib.
    payload: Mapped[bytes] = mapped_column(LargeBinary, deferred=True)
    received: Mapped[datetime] = mapped_column(index=True)
    state: Mapped[str] = mapped_column(index=True)
    #: What came of it, in a sentence or two.
    outcome: Mapped[str] = mapped_column(default="")
    #: The address that it came to. Links begin with that, unless the server has a public URL.
    site: Mapped[str] = mapped_column(default="")


class PullRequest(Base):
    __tablename__ = "pull_request"
    __table_args__ = (UniqueConstraint("project_id", "number"), {"sqlite_autoincrement": True})

    id: Mapped[int] = mapped_column(primary_key=True)
    project_id: Mapped[int] = mapped_column(ForeignKey("project.id", ondelete="CASCADE"))
    number: Mapped[int]
    #: Empty if only uploads have told of it, and the project names no forge.
    forge: Mapped[str] = mapped_column(default="")
    repository: Mapped[str] = mapped_column(default="")
    installation: Mapped[int | None] = mapped_column(BigInteger)
    title: Mapped[str] = mapped_column(default="")
    author: Mapped[str] = mapped_column(default="")
    url: Mapped[str] = mapped_column(default="")
    head: Mapped[str]
    branch: Mapped[str] = mapped_column(default="")
    #: Empty until the forge has named it.
    base_branch: Mapped[str] = mapped_column(default="")
    #: `open`, `closed` or `merged`.
    state: Mapped[str]
    is_fork: Mapped[bool]
    is_draft: Mapped[bool] = mapped_column(default=False)
    #: By the forge's clock, which puts events in order; and by ours.
    updated: Mapped[datetime | None]
    touched: Mapped[datetime]
    site: Mapped[str] = mapped_column(default="")
    comment_id: Mapped[str | None]
    comment_digest: Mapped[str] = mapped_column(default="")
    #: When the forge is next to be told something, and until when a server is at it.
    due: Mapped[datetime | None] = mapped_column(index=True)
    lease_ends: Mapped[datetime | None]
    #: Goes up with each lease. Only the holder of the newest may write.
    rounds: Mapped[int] = mapped_column(default=0)
    #: Of telling the forge: how many in a row, and the last one's cause.
    failures: Mapped[int] = mapped_column(default=0)
    trouble: Mapped[str] = mapped_column(default="")

    project: Mapped[Project] = relationship(lazy="joined", innerjoin=True)

    @property
    def is_open(self) -> bool:
        return self.state == "open"

    @property
    def head_ref(self) -> str:
        return f"refs/{'merge-requests' if self.forge == 'gitlab' else 'pull'}/{self.number}/head"


class Push(Base):
    """One try at reviewing one head of a pull request. The newest that is for its `head` counts."""

    __tablename__ = "push"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[int] = mapped_column(primary_key=True)
    pull_id: Mapped[int] = mapped_column(ForeignKey("pull_request.id", ondelete="CASCADE"), index=True)
    commit: Mapped[str]
    #: The head that it replaced, where the event said so.
    before: Mapped[str | None]
    base_branch: Mapped[str]
    #: What started it, such as `opened`, `pushed`, `uploaded` or `run again by NAME`.
    occasion: Mapped[str]
    state: Mapped[str] = mapped_column(index=True)
    #: Why it waits, has failed or was cancelled.
    reason: Mapped[str] = mapped_column(default="")
    approved_by: Mapped[str | None]
    job_id: Mapped[int | None] = mapped_column(ForeignKey("job.id", ondelete="SET NULL"), index=True)
    base_job_id: Mapped[int | None] = mapped_column(ForeignKey("job.id", ondelete="SET NULL"), index=True)
    run_id: Mapped[int | None] = mapped_column(ForeignKey("run.id", ondelete="SET NULL"), index=True)
    base_run_id: Mapped[int | None] = mapped_column(ForeignKey("run.id", ondelete="SET NULL"), index=True)
    #: It outlives the runs. Lists need only its headline, and `passed`, which is None without gates.
    review: Mapped[dict[str, Any] | None] = mapped_column(JSON(none_as_null=True), deferred=True)
    headline: Mapped[str] = mapped_column(default="")
    passed: Mapped[bool | None]
    #: The last triage action that it was held against, and a digest of what its review left out.
    triage: Mapped[int] = mapped_column(default=0, server_default="0")
    dismissed: Mapped[str] = mapped_column(default="", server_default="")
    #: The id of its run's fix, once the comment is due to link to that.
    fix: Mapped[int] = mapped_column(default=0, server_default="0")
    #: Goes up with each change that the forge should hear of; and the last that it has heard.
    edition: Mapped[int] = mapped_column(default=1)
    told: Mapped[int] = mapped_column(default=0)
    #: The check's key and the forge's id for it, with a space between them.
    check_id: Mapped[str | None]
    created: Mapped[datetime]
    #: When it came into its state.
    since: Mapped[datetime]
    #: Its review waits for the forge until then.
    not_before: Mapped[datetime | None]

    pull: Mapped[PullRequest] = relationship()
