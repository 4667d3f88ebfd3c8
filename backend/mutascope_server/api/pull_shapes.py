"""What the API takes and answers about pull requests and deliveries."""

from datetime import datetime
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field

from mutascope_server.api.job_shapes import fields_of
from mutascope_server.site import project_path
from mutascope_server.store import pull_tables
from mutascope_server.store.pull_queries import Received, Standing
from mutascope_server.store.pull_tables import DeliveryState, PushState


class Approval(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    commit: str = Field(
        pattern="^[0-9a-f]{40}([0-9a-f]{24})?$", description="The head that was read, in full"
    )


class Push(BaseModel):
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
    def of(cls, push: pull_tables.Push) -> Self:
        ids = {name: getattr(push, f"{name}_id") for name in ("job", "base_job", "run", "base_run")}
        return cls(**fields_of(cls, push, **ids))


class Pull(BaseModel):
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
    current: Push | None = Field(description="The newest push of its head")

    @classmethod
    def of(cls, standing: Standing, site: str, **more: Any) -> Self:
        pull, current = standing
        url = f"{site}{project_path(pull.project.name)}/pulls/{pull.number}"
        own = {"url": url, "project": pull.project.name, "forge_url": pull.url}
        return cls(**fields_of(cls, pull, **own, **more, current=Push.of(current) if current else None))


class WholePull(Pull):
    pushes: list[Push] = Field(description="The newest 100, newest first")
    review: dict[str, Any] | None = Field(description="Of the current push. It outlives the runs")
    trouble: str | None = Field(
        description="Why the forge could not be told, or empty. Null without the right to start jobs"
    )


class Delivery(BaseModel):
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
    def of(cls, received: Received, site: str, **more: Any) -> Self:
        delivery, project = received
        own = {"url": f"{site}/deliveries/{delivery.id}", "project": project.name if project else None}
        return cls(**fields_of(cls, delivery, **own, **more))


class WholeDelivery(Delivery):
    payload: str = Field(description="Its JSON, as text")
