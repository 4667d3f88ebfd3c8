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
#: In the reason for a failure, this text comes before the last lines of the log.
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
    #: For a review: the base branch, and its tip at planning, from which the settings are read.
    base_ref: Mapped[str | None]
    base_tip: Mapped[str | None]
    #: If this job tests a merge base: the id of the pull request's own job, whose `base_tip` it shares.
    base_of: Mapped[int | None]
    #: The id of the run that this job makes a fix for, if it makes no run of its own.
    fix_of: Mapped[int | None]
    #: True once the run is finished and the job only works on its fix.
    is_fixing: Mapped[bool] = mapped_column(default=False, server_default=false())
    no_cache: Mapped[bool]
    #: The number of mutants to test.
    total: Mapped[int] = mapped_column(default=0)
    #: What the ref pointed to when the job was planned.
    commit: Mapped[str | None]
    branch: Mapped[str | None]
    #: The GPU policy. If the project has none on the server, the plan reads it from the commit's settings.
    gpu: Mapped[str | None]
    state: Mapped[str] = mapped_column(index=True)
    #: Why the job failed or was cancelled.
    reason: Mapped[str] = mapped_column(default="")
    asked_by: Mapped[str]
    time_limit: Mapped[float]
    #: The time limit counts only time with a running task: `spent` seconds, plus the time since `busy_since`.
    spent: Mapped[float] = mapped_column(default=0.0)
    busy_since: Mapped[datetime | None]
    created: Mapped[datetime]
    started: Mapped[datetime | None]
    #: When one of the job's tasks last got a slot.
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
    def follows_branch(self) -> bool:
        """Whether a job on its ref could test a newer commit. A review's jobs follow their pull request."""
        is_pinned = bool(self.commit and self.commit.startswith(self.ref))
        return not (is_pinned or self.fix_of or self.base_of or self.base_ref)

    @property
    def public_reason(self) -> str:
        """The reason without its quote from the log, for users who may not read the log."""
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
    #: For a shard: `mutants`, `golden` or `optim`.
    kind: Mapped[str] = mapped_column(default="")
    #: Counts a job's shards from 1.
    number: Mapped[int] = mapped_column(default=0)
    queue: Mapped[str]
    state: Mapped[str] = mapped_column(default=State.QUEUED)
    #: Goes up with each claim, and is the fencing token: only the newest claim may write.
    tries: Mapped[int] = mapped_column(default=0)
    #: `failures` counts failures in a row. It restarts if `judged` passes `furthest`, its best so far.
    failures: Mapped[int] = mapped_column(default=0)
    furthest: Mapped[int] = mapped_column(default=0)
    #: The ids of the nodes on which the task has failed, such as `,3,7,`.
    failed_on: Mapped[str] = mapped_column(default=",")
    not_before: Mapped[datetime]
    lease_ends: Mapped[datetime | None]
    #: The node and the device of the last try.
    node_id: Mapped[int | None]
    node: Mapped[str] = mapped_column(default="")
    device: Mapped[str] = mapped_column(default="")
    activity: Mapped[str] = mapped_column(default="")
    started: Mapped[datetime | None]
    ended: Mapped[datetime | None]
    size: Mapped[int] = mapped_column(default=0)
    judged: Mapped[int] = mapped_column(default=0)
    #: The estimated seconds on a slot that tests `lanes` mutants at once.
    expected: Mapped[float] = mapped_column(default=0.0)
    lanes: Mapped[int] = mapped_column(default=1)
    #: Seconds that the engine took before its first mutant.
    overhead: Mapped[float | None]
    #: The (`file_id`, `rank`) of each mutant. Judging one sets its `MutantRow.part` to this task's id.
    mutants: Mapped[list[list[int]]] = mapped_column(JSON, default=list, deferred=True)
    #: Findings on flaky tests, by test key: those passed to this shard, and those that it found.
    flaky: Mapped[dict[str, dict[str, str]]] = mapped_column(JSON, default=dict, deferred=True)
    #: The parts of the shard's report other than its mutants.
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
    #: Each entry has `id` and `model`.
    gpus: Mapped[list[dict[str, str]]] = mapped_column(JSON)
    has_gpu: Mapped[bool]
    #: How many tasks the node runs at once, and how many mutants each task tests at once.
    slots: Mapped[int]
    lanes: Mapped[int]
    started: Mapped[datetime]
    #: The node counts as lost after this time, which its heartbeat keeps moving.
    expires: Mapped[datetime]
    has_stopped: Mapped[bool] = mapped_column(default=False)

    @property
    def queues(self) -> tuple[str, ...]:
        return QUEUES if self.has_gpu else (CPU,)


class CacheRow(Base):
    """An entry of the engine's cache. `shelf` names the kind of node and, if any, the pull request."""

    __tablename__ = "known"

    project_id: Mapped[int] = mapped_column(ForeignKey("project.id", ondelete="CASCADE"), primary_key=True)
    shelf: Mapped[str] = mapped_column(primary_key=True)
    #: The mutant's id, or empty for the entries that hold the last baseline and the test map.
    mutant: Mapped[str] = mapped_column(primary_key=True)
    seed: Mapped[int] = mapped_column(BIG, primary_key=True)
    body: Mapped[dict[str, Any]] = mapped_column(JSON)
    saved: Mapped[datetime]
