"""The API's request and response models for jobs and nodes."""

from datetime import datetime
from typing import Self

from pydantic import ConfigDict, Field

from mutascope_server.jobs.nodes import NodeStatus
from mutascope_server.jobs.queries import JobOverview
from mutascope_server.jobs.submit import DEFAULT_KINDS
from mutascope_server.jobs.tables import State
from mutascope_server.web.schemas import ApiModel


class NewJobSchema(ApiModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    ref: str | None = Field(
        None, description="A branch, tag, commit or full ref. The default branch if left out"
    )
    kinds: list[str] = Field(list(DEFAULT_KINDS), max_length=100, description="Any of these, and `fix`")
    pull_request: int | None = Field(None, gt=0, lt=10**9, description="Gives it priority")
    no_cache: bool = Field(False, description="Reuse no earlier verdict")
    run: int | None = Field(None, gt=0, lt=2**31, description="Makes the fix of this run, and nothing else")


class TaskSchema(ApiModel):
    name: str
    queue: str
    state: State
    node: str
    device: str
    activity: str
    tries: int
    judged: int
    size: int


class JobSchema(ApiModel):
    id: int
    url: str = Field(description="Its page")
    project: str
    ref: str
    commit: str | None
    branch: str | None
    pull_request: int | None
    kinds: list[str]
    gpu: str | None = Field(description="The GPU policy, once known")
    state: State
    waiting: str = Field(description="Why it waits, if it does")
    reason: str = Field(description="Why it failed or was cancelled, or why it is done without its fix")
    run: int | None = Field(description="The id of its run, which fills in as it goes")
    judged: int = Field(description="It falls back when mutants go on to a GPU")
    total: int = Field(description="Of mutants to test")
    asked_by: str
    created: datetime
    started: datetime | None
    ended: datetime | None
    tasks: list[TaskSchema]

    @classmethod
    def of(cls, seen: JobOverview, site: str, with_log: bool = True) -> Self:
        job = seen.job
        own = {"url": f"{site}/jobs/{job.id}", "project": job.project.name, "run": job.run_id}
        own["reason"] = job.reason if with_log else job.public_reason
        progress = {name: getattr(seen, name) for name in ("waiting", "judged", "total")}
        return cls.from_row(job, **own, **progress, tasks=list(map(TaskSchema.from_row, seen.tasks)))


class LogEntrySchema(ApiModel):
    id: int = Field(description="Pass the last one as `after` to get what follows")
    at: datetime
    source: str = Field(description="The task's name, or empty for the job itself")
    text: str


class NodeSchema(ApiModel):
    name: str
    state: str = Field(description="`live`, `stopped` or `lost`")
    version: str
    queues: list[str]
    gpus: list[dict[str, str]] = Field(description="Each has `id` and `model`")
    slots: int
    busy: int = Field(description="Slots that have a task")
    lanes: int = Field(description="Mutants that a slot tests at once")
    started: datetime

    @classmethod
    def of(cls, status: NodeStatus) -> Self:
        return cls.from_row(status.node, state=status.state, busy=len(status.work))
