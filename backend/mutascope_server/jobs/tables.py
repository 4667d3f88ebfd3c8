"""The tables of jobs and nodes. A change here needs a revision in `mutascope_migrations`."""

from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import JSON, ForeignKey, Index, false
from sqlalchemy.orm import Mapped, mapped_column, relationship

from mutascope_server.db.base import BIG, Base
from mutascope_server.projects.tables import Project


class State(StrEnum):
    """Of a job, and of a task."""

    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


class Step(StrEnum):
    PLAN = "plan"
    SHARD = "shard"
    FINISH = "finish"
    FIX = "fix"


OPEN = (State.QUEUED, State.RUNNING)
CPU, GPU = QUEUES = ("cpu", "gpu")
#: In the reason for a failure, this comes before the last lines of the log.
LOG_QUOTE = " Its log ends:\n"


class Job(Base):
    __tablename__ = "job"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[int] = mapped_column(primary_key=True)
    project_id: Mapped[int] = mapped_column(ForeignKey("project.id", ondelete="CASCADE"), index=True)
    run_id: Mapped[int | None] = mapped_column(ForeignKey("run.id", ondelete="SET NULL"), index=True)
    ref: Mapped[str]
    kinds: Mapped[list[str]] = mapped_column(JSON)
    pull_request: Mapped[int | None]
    #: For a review: the branch that the change is for, and its tip at planning, whose settings count.
    base_ref: Mapped[str | None]
    base_tip: Mapped[str | None]
    #: The job that this one is the base of. It tests what their comparison needs, with that one's `base_tip`.
    base_of: Mapped[int | None]
    #: The run that it makes a fix for, if it makes no run of its own.
    fix_of: Mapped[int | None]
    #: Its run is final. Whatever becomes of the job, only that run's fix may change.
    is_fixing: Mapped[bool] = mapped_column(default=False, server_default=false())
    no_cache: Mapped[bool]
    #: Of mutants to test.
    total: Mapped[int] = mapped_column(default=0)
    #: What the ref meant when the job was planned.
    commit: Mapped[str | None]
    branch: Mapped[str | None]
    #: The policy. If the server has none for the project, it is known once the job is planned.
    gpu: Mapped[str | None]
    state: Mapped[str] = mapped_column(index=True)
    #: Why it failed or was cancelled.
    reason: Mapped[str] = mapped_column(default="")
    asked_by: Mapped[str]
    time_limit: Mapped[float]
    #: The limit counts only the time in which a task was running: so much before, and all since then.
    spent: Mapped[float] = mapped_column(default=0.0)
    busy_since: Mapped[datetime | None]
    created: Mapped[datetime]
    started: Mapped[datetime | None]
    #: When one of its tasks last got a slot.
    served: Mapped[datetime | None]
    ended: Mapped[datetime | None]

    project: Mapped[Project] = relationship(lazy="joined", innerjoin=True)

    @property
    def is_open(self) -> bool:
        return self.state in OPEN

    @property
    def is_only_a_fix(self) -> bool:
        return self.kinds == [Step.FIX]

    @property
    def public_reason(self) -> str:
        """For those who may not read its log."""
        return self.reason.partition(LOG_QUOTE)[0]

    def worked(self, now: datetime) -> float:
        return self.spent + (now - (self.busy_since or now)).total_seconds()


class Task(Base):
    """A step of a job, which one slot of one node does."""

    __tablename__ = "task"
    __table_args__ = (Index(None, "state", "queue"), {"sqlite_autoincrement": True})

    id: Mapped[int] = mapped_column(primary_key=True)
    job_id: Mapped[int] = mapped_column(ForeignKey("job.id", ondelete="CASCADE"), index=True)
    step: Mapped[str]
    #: Of a shard.
    kind: Mapped[str] = mapped_column(default="")
    #: Counts a job's shards from 1.
    number: Mapped[int] = mapped_column(default=0)
    queue: Mapped[str]
    state: Mapped[str] = mapped_column(default=State.QUEUED)
    #: Goes up with each claim. Only the holder of the newest may write.
    tries: Mapped[int] = mapped_column(default=0)
    #: Since it last got further, and how many it had judged at that failure.
    failures: Mapped[int] = mapped_column(default=0)
    furthest: Mapped[int] = mapped_column(default=0)
    #: The ids of the nodes on which it has failed, each between commas.
    failed_on: Mapped[str] = mapped_column(default=",")
    not_before: Mapped[datetime]
    lease_ends: Mapped[datetime | None]
    #: Of the last try.
    node_id: Mapped[int | None]
    node: Mapped[str] = mapped_column(default="")
    device: Mapped[str] = mapped_column(default="")
    activity: Mapped[str] = mapped_column(default="")
    started: Mapped[datetime | None]
    ended: Mapped[datetime | None]
    size: Mapped[int] = mapped_column(default=0)
    judged: Mapped[int] = mapped_column(default=0)
    #: It should take so many seconds on a slot with so many lanes.
    expected: Mapped[float] = mapped_column(default=0.0)
    lanes: Mapped[int] = mapped_column(default=1)
    #: Seconds that the engine took before its first mutant.
    overhead: Mapped[float | None]
    #: `file_id` and `rank` of each of its mutants. Those that it has judged have its id as their `part`.
    mutants: Mapped[list[list[int]]] = mapped_column(JSON, default=list, deferred=True)
    #: Key to finding, for the flaky tests that it was told of or has found.
    flaky: Mapped[dict[str, dict[str, str]]] = mapped_column(JSON, default=dict, deferred=True)
    #: What its report says beside the mutants.
    summary: Mapped[dict[str, Any]] = mapped_column(JSON, default=dict, deferred=True)

    @property
    def name(self) -> str:
        return f"shard {self.number}" if self.step == Step.SHARD else self.step


class LogEntry(Base):
    __tablename__ = "log_entry"

    id: Mapped[int] = mapped_column(BIG, primary_key=True)
    job_id: Mapped[int] = mapped_column(ForeignKey("job.id", ondelete="CASCADE"), index=True)
    #: The task's name, or empty for the job itself.
    source: Mapped[str]
    at: Mapped[datetime]
    text: Mapped[str]


class Node(Base):
    """One worker process."""

    __tablename__ = "node"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    version: Mapped[str]
    #: Each has `id` and `model`.
    gpus: Mapped[list[dict[str, str]]] = mapped_column(JSON)
    has_gpu: Mapped[bool]
    #: How many tasks it does at once, and how many mutants each of those tests at once.
    slots: Mapped[int]
    lanes: Mapped[int]
    started: Mapped[datetime]
    #: It counts as lost from then on, unless it reports again.
    expires: Mapped[datetime]
    has_stopped: Mapped[bool] = mapped_column(default=False)

    @property
    def queues(self) -> tuple[str, ...]:
        return QUEUES if self.has_gpu else (CPU,)


class CacheRow(Base):
    """An entry of the engine's cache, shared by the nodes of one kind."""

    __tablename__ = "known"

    project_id: Mapped[int] = mapped_column(ForeignKey("project.id", ondelete="CASCADE"), primary_key=True)
    shelf: Mapped[str] = mapped_column(primary_key=True)
    #: Empty for what the last baseline saw.
    mutant: Mapped[str] = mapped_column(primary_key=True)
    seed: Mapped[int] = mapped_column(BIG, primary_key=True)
    body: Mapped[dict[str, Any]] = mapped_column(JSON)
    saved: Mapped[datetime]
