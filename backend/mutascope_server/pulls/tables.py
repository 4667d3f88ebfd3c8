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
    #: A fork's commit waits for approval.
    UNAPPROVED = "unapproved"
    #: The push waits for room in the project's queue, or for an upload if the project starts no jobs.
    WAITING = "waiting"
    TESTING = "testing"
    #: The push has its run, and its review is being built or waits for a base.
    COMPARING = "comparing"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"
    #: The commit was made by a merge queue. It is not tested, and its check copies the head's check.
    ENQUEUED = "enqueued"


UNSETTLED = (PushState.UNAPPROVED, PushState.WAITING, PushState.TESTING, PushState.COMPARING)
SEEN_ON_FORGE = "seen on the forge"
#: Values of `Push.occasion` for which the forge itself gave the commit. An upload could claim any commit.
NAMED_BY_FORGE = ("opened", "pushed", "reopened", "ready", "retargeted", SEEN_ON_FORGE)


class Delivery(Base):
    """A webhook request whose signature was valid."""

    __tablename__ = "delivery"
    __table_args__ = (UniqueConstraint("forge", "key"), {"sqlite_autoincrement": True})

    id: Mapped[int] = mapped_column(primary_key=True)
    forge: Mapped[str]
    #: The key stays the same when the forge redelivers.
    key: Mapped[str]
    #: The event's name, from the forge's header.
    event: Mapped[str]
    repository: Mapped[str] = mapped_column(default="")
    #: The first of the projects that the event is for.
    project_id: Mapped[int | None] = mapped_column(ForeignKey("project.id", ondelete="SET NULL"), index=True)
    #: The JSON, compressed by zlib.
    payload: Mapped[bytes] = mapped_column(LargeBinary, deferred=True)
    received: Mapped[datetime] = mapped_column(index=True)
    state: Mapped[str] = mapped_column(index=True)
    #: What the delivery led to, in a sentence or two.
    outcome: Mapped[str] = mapped_column(default="")
    #: The server address that the request came to. Links use it unless the server has a public URL.
    site: Mapped[str] = mapped_column(default="")

    project: Mapped[Project | None] = relationship(lazy="joined", viewonly=True)


class PullRequest(Base):
    __tablename__ = "pull_request"
    __table_args__ = (UniqueConstraint("project_id", "number"), {"sqlite_autoincrement": True})

    id: Mapped[int] = mapped_column(primary_key=True)
    project_id: Mapped[int] = mapped_column(ForeignKey("project.id", ondelete="CASCADE"))
    number: Mapped[int]
    #: Empty if the pull request is known only from uploads and the project names no forge.
    forge: Mapped[str] = mapped_column(default="")
    repository: Mapped[str] = mapped_column(default="")
    installation: Mapped[int | None] = mapped_column(BigInteger)
    title: Mapped[str] = mapped_column(default="")
    author: Mapped[str] = mapped_column(default="")
    url: Mapped[str] = mapped_column(default="")
    head: Mapped[str]
    branch: Mapped[str] = mapped_column(default="")
    #: The target branch. Empty until the forge has told us, since an upload does not.
    base_branch: Mapped[str] = mapped_column(default="")
    #: `open`, `closed` or `merged`.
    state: Mapped[str]
    is_fork: Mapped[bool]
    is_draft: Mapped[bool] = mapped_column(default=False)
    #: `updated` is by the forge's clock and orders events. `touched` is our time of the last change.
    updated: Mapped[datetime | None]
    touched: Mapped[datetime]
    site: Mapped[str] = mapped_column(default="")
    comment_id: Mapped[str | None]
    comment_digest: Mapped[str] = mapped_column(default="")
    #: When to publish next, and until when a server holds the lease for publishing.
    due: Mapped[datetime | None] = mapped_column(index=True)
    lease_ends: Mapped[datetime | None]
    #: Goes up with each lease, and is the fencing token: only the newest lease may write.
    rounds: Mapped[int] = mapped_column(default=0)
    #: How many tries at publishing have failed in a row, and the last error.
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
    """One try at reviewing one head of a pull request. The newest push of the current head counts."""

    __tablename__ = "push"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[int] = mapped_column(primary_key=True)
    pull_id: Mapped[int] = mapped_column(ForeignKey("pull_request.id", ondelete="CASCADE"), index=True)
    commit: Mapped[str]
    #: The head that this commit replaced, if the event named it.
    before: Mapped[str | None]
    base_branch: Mapped[str]
    #: What started it, such as `opened`, `pushed`, `uploaded` or `run again by NAME`.
    occasion: Mapped[str]
    state: Mapped[str] = mapped_column(index=True)
    #: Why the push waits, has failed or was cancelled.
    reason: Mapped[str] = mapped_column(default="")
    approved_by: Mapped[str | None]
    job_id: Mapped[int | None] = mapped_column(ForeignKey("job.id", ondelete="SET NULL"), index=True)
    base_job_id: Mapped[int | None] = mapped_column(ForeignKey("job.id", ondelete="SET NULL"), index=True)
    run_id: Mapped[int | None] = mapped_column(ForeignKey("run.id", ondelete="SET NULL"), index=True)
    base_run_id: Mapped[int | None] = mapped_column(ForeignKey("run.id", ondelete="SET NULL"), index=True)
    #: The review outlives its runs. List pages load only `headline`, and `passed` (None without gates).
    review: Mapped[dict[str, Any] | None] = mapped_column(JSON(none_as_null=True), deferred=True)
    headline: Mapped[str] = mapped_column(default="")
    passed: Mapped[bool | None]
    #: The id of the last triage action applied to the review, and a digest of the dismissed survivors.
    triage: Mapped[int] = mapped_column(default=0, server_default="0")
    dismissed: Mapped[str] = mapped_column(default="", server_default="")
    #: The id of the fix that the comment links to, or will at the next publication.
    fix: Mapped[int] = mapped_column(default=0, server_default="0")
    #: `edition` goes up with each change that must be published, and `told` is the last one that was.
    edition: Mapped[int] = mapped_column(default=1)
    told: Mapped[int] = mapped_column(default=0)
    #: The check's key and the forge's id for it, with a space between them.
    check_id: Mapped[str | None]
    created: Mapped[datetime]
    #: When the push entered its current state.
    since: Mapped[datetime]
    #: After the forge has failed, the review is not tried again before this time.
    not_before: Mapped[datetime | None]

    pull: Mapped[PullRequest] = relationship()
