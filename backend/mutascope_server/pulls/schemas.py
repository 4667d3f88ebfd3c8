"""The API's request and response models for pull requests and deliveries."""

from datetime import datetime
from typing import Any, Self

from pydantic import ConfigDict, Field

from mutascope_server.jobs.schemas import RowSchema
from mutascope_server.pulls import tables
from mutascope_server.pulls.queries import ProjectDelivery, PullStatus
from mutascope_server.pulls.tables import DeliveryState, PushState
from mutascope_server.web.addresses import project_path
from mutascope_server.web.schemas import ApiModel


class ApprovalSchema(ApiModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    commit: str = Field(
        pattern="^[0-9a-f]{40}([0-9a-f]{24})?$", description="The head that was read, in full"
    )


class PushSchema(RowSchema):
    id: int
    commit: str
    base_branch: str
    occasion: str = Field(description="What started it", examples=["pushed"])
    state: PushState
    reason: str = Field(description="Why it waits, has failed or was cancelled")
    approved_by: str | None
    job: int | None
    base_job: int | None
    run: int | None = Field(description="Null again once the run is deleted")
    base_run: int | None
    headline: str = Field(description="Its review in a line")
    passed: bool | None = Field(description="Whether all gates hold. Null without gates or a review")
    created: datetime

    @classmethod
    def of(cls, push: tables.Push) -> Self:
        ids = {name: getattr(push, f"{name}_id") for name in ("job", "base_job", "run", "base_run")}
        return cls.from_row(push, **ids)


class PullSchema(RowSchema):
    number: int
    url: str = Field(description="Its page")
    project: str
    forge: str = Field(description="`github` or `gitlab`, or empty if only uploads have told of it")
    repository: str
    forge_url: str = Field(description="Its page on the forge, or empty")
    title: str
    author: str
    head: str
    branch: str
    base_branch: str
    state: str = Field(description="`open`, `closed` or `merged`")
    is_fork: bool
    is_draft: bool
    current: PushSchema | None = Field(description="The newest push of its head")

    @classmethod
    def of(cls, status: PullStatus, site: str, **more: Any) -> Self:
        pull, current = status
        url = f"{site}{project_path(pull.project.name)}/pulls/{pull.number}"
        own = {"url": url, "project": pull.project.name, "forge_url": pull.url}
        return cls.from_row(pull, **own, **more, current=PushSchema.of(current) if current else None)


class WholePullSchema(PullSchema):
    pushes: list[PushSchema] = Field(description="The newest 100, newest first")
    review: dict[str, Any] | None = Field(description="Of the current push. It outlives the runs")
    trouble: str | None = Field(
        description="Why the forge could not be told, or empty. Null without the right to start jobs"
    )


class DeliverySchema(RowSchema):
    id: int
    url: str = Field(description="Its page")
    forge: str
    key: str = Field(description="The same for a repeat")
    event: str
    repository: str
    project: str | None = Field(description="Null if no project has that repository")
    received: datetime
    state: DeliveryState
    outcome: str

    @classmethod
    def of(cls, received: ProjectDelivery, site: str, **more: Any) -> Self:
        delivery, project = received
        own = {"url": f"{site}/deliveries/{delivery.id}", "project": project.name if project else None}
        return cls.from_row(delivery, **own, **more)


class WholeDeliverySchema(DeliverySchema):
    payload: str = Field(description="Its JSON, as text")
