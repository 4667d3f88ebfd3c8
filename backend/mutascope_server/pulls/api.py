"""The API routes for pull requests and webhook deliveries."""

from typing import Annotated, Literal

from fastapi import Request
from sqlalchemy.orm import Session

from mutascope_server.auth.roles import Caller, Right
from mutascope_server.jobs.transactions import changing
from mutascope_server.projects.tables import Project
from mutascope_server.pulls import actions, queries
from mutascope_server.pulls import schemas as shapes
from mutascope_server.pulls.tables import Delivery, DeliveryState, PullRequest
from mutascope_server.pulls.webhooks import inbox
from mutascope_server.web import guards
from mutascope_server.web.addresses import site_url
from mutascope_server.web.api import PROVEN, Paging, described, json_body, new_router
from mutascope_server.web.guards import Database, ReadableProject, ReadablePull, RunnablePull, Who
from mutascope_server.web.schemas import PageSchema

router = new_router("Pull requests")

PUSHES = 100
_PULL = "/projects/{name}/pulls/{number}"


def _whole(request: Request, session: Session, caller: Caller, pull: PullRequest) -> shapes.WholePullSchema:
    [status] = queries.statuses(session, [pull])
    return shapes.WholePullSchema.of(
        status,
        site_url(request),
        pushes=list(map(shapes.PushSchema.of, queries.pushes(session, pull, 0, PUSHES))),
        review=status.current.review if status.current else None,
        trouble=pull.trouble if Right.RUN in caller.rights(pull.project) else None,
    )


@router.get("/projects/{name}/pulls")
def list_pulls(
    request: Request,
    session: Database,
    project: ReadableProject,
    paging: Paging,
    state: Literal["open", "closed", "all"] = "open",
) -> PageSchema[shapes.PullSchema]:
    """The highest number first. Merged ones count as closed."""
    found = queries.pulls(session, project, state, paging.offset, paging.limit)
    items = [shapes.PullSchema.of(each, site_url(request)) for each in found]
    return paging.page(items, queries.counts(session, project)[state])


@router.get(_PULL)
def get_pull(request: Request, session: Database, caller: Who, pull: ReadablePull) -> shapes.WholePullSchema:
    return _whole(request, session, caller, pull)


@router.post(
    f"{_PULL}/approve", status_code=202, openapi_extra=described(shapes.ApprovalSchema), dependencies=PROVEN
)
def approve_pull(
    request: Request,
    approval: Annotated[shapes.ApprovalSchema, json_body(shapes.ApprovalSchema, '{"commit": "SHA"}')],
    caller: Who,
    pull: guards.ApprovablePull,
) -> shapes.WholePullSchema:
    """Lets the workers run that commit of a fork. It takes a login, and 409 means that the head has moved."""
    with changing(request.app.state.engine) as session:
        return _whole(
            request, session, caller, actions.approve(session, pull.id, approval.commit, caller.name)
        )


@router.post(f"{_PULL}/run-again", status_code=202, dependencies=PROVEN)
def run_pull_again(request: Request, caller: Who, pull: RunnablePull) -> shapes.WholePullSchema:
    """Reviews its head anew."""
    with changing(request.app.state.engine) as session:
        return _whole(request, session, caller, actions.run_again(session, pull.id, caller.name))


@router.get("/deliveries")
def list_deliveries(
    request: Request,
    session: Database,
    managed: guards.ManagedProjects,
    paging: Paging,
    project: str = "",
    state: DeliveryState | None = None,
) -> PageSchema[shapes.DeliverySchema]:
    """Newest first, of the projects that the caller is an admin of."""
    conditions = [managed, Project.name == project] if project else [managed]
    if state:
        conditions.append(Delivery.state == state)
    found = queries.deliveries(session, paging.offset, paging.limit, *conditions)
    items = [shapes.DeliverySchema.of(each, site_url(request)) for each in found]
    return paging.page(items, queries.delivery_count(session, *conditions))


@router.get("/deliveries/{delivery_id}", dependencies=guards.LOADS_RUNS)
def get_delivery(request: Request, received: guards.ManagedDelivery) -> shapes.WholeDeliverySchema:
    payload = inbox.payload_of(received.delivery).decode(errors="replace")
    return shapes.WholeDeliverySchema.of(received, site_url(request), payload=payload)


@router.post("/deliveries/{delivery_id}/replay", status_code=202, dependencies=PROVEN)
def replay_delivery(request: Request, received: guards.ManagedDelivery) -> shapes.DeliverySchema:
    """It is worked on once more, as if it had just come."""
    with changing(request.app.state.engine) as session:
        again = received._replace(delivery=inbox.replay(session, received.delivery.id))
        return shapes.DeliverySchema.of(again, site_url(request))
