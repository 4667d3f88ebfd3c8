"""The API routes for pull requests and webhook deliveries, and their schemas."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from fastapi import Request
from pydantic import ConfigDict, Field
from sqlalchemy.orm import Session

from mutascope_server.auth.roles import Caller, Right
from mutascope_server.jobs.transactions import changing
from mutascope_server.projects.tables import Project
from mutascope_server.pulls import pushes, queries
from mutascope_server.pulls.queries import PullStatus
from mutascope_server.pulls.tables import Delivery, DeliveryState, PullRequest, Push, PushState
from mutascope_server.pulls.webhooks import inbox
from mutascope_server.web import guards
from mutascope_server.web.addresses import project_path, site_url
from mutascope_server.web.api import PROVEN, Paging, described, json_body, new_router
from mutascope_server.web.guards import Database, ReadableProject, ReadablePull, RunnablePull, Who
from mutascope_server.web.schemas import ApiModel, PageSchema

router = new_router("Pull requests")

PUSHES = 100
_PULL = "/projects/{name}/pulls/{number}"


class ApprovalSchema(ApiModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    commit: str = Field(
        pattern="^[0-9a-f]{40}([0-9a-f]{24})?$", description="The head that was read, in full"
    )


class PushSchema(ApiModel):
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
    def of(cls, push: Push) -> Self:
        ids = {name: getattr(push, f"{name}_id") for name in ("job", "base_job", "run", "base_run")}
        return cls.from_row(push, **ids)


class PullSchema(ApiModel):
    number: int
    url: str = Field(description="Its page")
    project: str
    forge: str = Field(description="`github` or `gitlab`, or empty if only uploads have told of it")
    repository: str
    forge_url: str = Field(description="Its page on GitHub or GitLab, or empty")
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
        description="Why the review could not be posted, or empty. Null without the right to start jobs"
    )


class DeliverySchema(ApiModel):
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
    def of(cls, delivery: Delivery, site: str, **more: Any) -> Self:
        project = delivery.project.name if delivery.project else None
        return cls.from_row(delivery, url=f"{site}/deliveries/{delivery.id}", project=project, **more)


class WholeDeliverySchema(DeliverySchema):
    payload: str = Field(description="Its JSON, as text")


def _whole(request: Request, session: Session, caller: Caller, pull: PullRequest) -> WholePullSchema:
    current = pushes.current(session, pull)
    return WholePullSchema.of(
        PullStatus(pull, current),
        site_url(request),
        pushes=list(map(PushSchema.of, session.scalars(queries.pushes(pull).limit(PUSHES)))),
        review=current.review if current else None,
        trouble=pull.trouble if Right.RUN in caller.rights(pull.project) else None,
    )


@router.get("/projects/{name}/pulls")
def list_pulls(
    request: Request,
    session: Database,
    project: ReadableProject,
    paging: Paging,
    state: Literal["open", "closed", "all"] = "open",
) -> PageSchema[PullSchema]:
    """The highest number first. Merged ones count as closed."""
    found, total = paging.read(session, queries.pulls(project, state))
    items = [PullSchema.of(each, site_url(request)) for each in queries.statuses(session, found)]
    return paging.page(items, total)


@router.get(_PULL)
def get_pull(request: Request, session: Database, caller: Who, pull: ReadablePull) -> WholePullSchema:
    return _whole(request, session, caller, pull)


@router.post(
    f"{_PULL}/approve", status_code=202, openapi_extra=described(ApprovalSchema), dependencies=PROVEN
)
def approve_pull(
    request: Request,
    approval: Annotated[ApprovalSchema, json_body(ApprovalSchema, '{"commit": "SHA"}')],
    caller: Who,
    pull: guards.ApprovablePull,
) -> WholePullSchema:
    """Lets the workers run that commit of a fork. It takes a login, and 409 means that the head has moved."""
    with changing(request.app.state.engine) as session:
        approved = pushes.approve(session, pull.id, approval.commit, caller.name)
        return _whole(request, session, caller, approved)


@router.post(f"{_PULL}/run-again", status_code=202, dependencies=PROVEN)
def run_pull_again(request: Request, caller: Who, pull: RunnablePull) -> WholePullSchema:
    """Reviews its head anew."""
    with changing(request.app.state.engine) as session:
        return _whole(request, session, caller, pushes.run_again(session, pull.id, caller.name))


@router.get("/deliveries")
def list_deliveries(
    request: Request,
    session: Database,
    managed: guards.ManagedProjects,
    paging: Paging,
    project: str = "",
    state: DeliveryState | None = None,
) -> PageSchema[DeliverySchema]:
    """Newest first, of the projects that the caller is an admin of."""
    conditions = [managed, Project.name == project] if project else [managed]
    if state:
        conditions.append(Delivery.state == state)
    found, total = paging.read(session, queries.deliveries(*conditions))
    return paging.page([DeliverySchema.of(each, site_url(request)) for each in found], total)


@router.get("/deliveries/{delivery_id}", dependencies=guards.LOADS_RUNS)
def get_delivery(request: Request, received: guards.ManagedDelivery) -> WholeDeliverySchema:
    payload = inbox.payload_of(received).decode(errors="replace")
    return WholeDeliverySchema.of(received, site_url(request), payload=payload)


@router.post("/deliveries/{delivery_id}/replay", status_code=202, dependencies=PROVEN)
def replay_delivery(request: Request, received: guards.ManagedDelivery) -> DeliverySchema:
    """It is worked on once more, as if it had just come."""
    with changing(request.app.state.engine) as session:
        return DeliverySchema.of(inbox.replay(session, received.id), site_url(request))
