"""Pull requests, and the webhook deliveries that tell of them."""

from typing import Annotated, Literal

from fastapi import Request
from sqlalchemy.orm import Session

from mutascope_server.access.guards import (
    LOADS_RUNS,
    ApprovablePull,
    Database,
    ManagedDelivery,
    ManagedProjects,
    ReadableProject,
    ReadablePull,
    RunnablePull,
    Who,
)
from mutascope_server.access.roles import Caller, Right
from mutascope_server.api import pull_shapes as shapes
from mutascope_server.api.changes import PROVEN, described, json_body
from mutascope_server.api.paging import Paging
from mutascope_server.api.routing import new_router
from mutascope_server.api.shapes import Page
from mutascope_server.jobs.transactions import changing
from mutascope_server.pulls import actions, inbox
from mutascope_server.site import site_url
from mutascope_server.store import pull_queries
from mutascope_server.store.pull_tables import Delivery, DeliveryState, PullRequest
from mutascope_server.store.tables import Project

router = new_router("Pull requests")

PUSHES = 100
_PULL = "/projects/{name}/pulls/{number}"


def _whole(request: Request, session: Session, caller: Caller, pull: PullRequest) -> shapes.WholePull:
    [standing] = pull_queries.standings(session, [pull])
    return shapes.WholePull.of(
        standing,
        site_url(request),
        pushes=list(map(shapes.Push.of, pull_queries.pushes(session, pull, 0, PUSHES))),
        review=standing.current.review if standing.current else None,
        trouble=pull.trouble if Right.RUN in caller.rights(pull.project) else None,
    )


@router.get("/projects/{name}/pulls")
def list_pulls(
    request: Request,
    session: Database,
    project: ReadableProject,
    paging: Paging,
    state: Literal["open", "closed", "all"] = "open",
) -> Page[shapes.Pull]:
    """The highest number first. Merged ones count as closed."""
    found = pull_queries.pulls(session, project, state, paging.offset, paging.limit)
    items = [shapes.Pull.of(each, site_url(request)) for each in found]
    return paging.page(items, pull_queries.counts(session, project)[state])


@router.get(_PULL)
def get_pull(request: Request, session: Database, caller: Who, pull: ReadablePull) -> shapes.WholePull:
    return _whole(request, session, caller, pull)


@router.post(
    f"{_PULL}/approve", status_code=202, openapi_extra=described(shapes.Approval), dependencies=PROVEN
)
def approve_pull(
    request: Request,
    approval: Annotated[shapes.Approval, json_body(shapes.Approval, '{"commit": "SHA"}')],
    caller: Who,
    pull: ApprovablePull,
) -> shapes.WholePull:
    """Lets the workers run that commit of a fork. It takes a login, and 409 means that the head has moved."""
    with changing(request.app.state.engine) as session:
        return _whole(
            request, session, caller, actions.approve(session, pull.id, approval.commit, caller.name)
        )


@router.post(f"{_PULL}/run-again", status_code=202, dependencies=PROVEN)
def run_pull_again(request: Request, caller: Who, pull: RunnablePull) -> shapes.WholePull:
    """Reviews its head anew."""
    with changing(request.app.state.engine) as session:
        return _whole(request, session, caller, actions.run_again(session, pull.id, caller.name))


@router.get("/deliveries")
def list_deliveries(
    request: Request,
    session: Database,
    managed: ManagedProjects,
    paging: Paging,
    project: str = "",
    state: DeliveryState | None = None,
) -> Page[shapes.Delivery]:
    """Newest first, of the projects that the caller is an admin of."""
    conditions = [
        managed,
        *[Project.name == project] * bool(project),
        *[Delivery.state == state] * bool(state),
    ]
    found = pull_queries.deliveries(session, paging.offset, paging.limit, *conditions)
    items = [shapes.Delivery.of(each, site_url(request)) for each in found]
    return paging.page(items, pull_queries.delivery_count(session, *conditions))


@router.get("/deliveries/{delivery_id}", dependencies=LOADS_RUNS)
def get_delivery(request: Request, received: ManagedDelivery) -> shapes.WholeDelivery:
    payload = inbox.payload_of(received.delivery).decode(errors="replace")
    return shapes.WholeDelivery.of(received, site_url(request), payload=payload)


@router.post("/deliveries/{delivery_id}/replay", status_code=202, dependencies=PROVEN)
def replay_delivery(request: Request, received: ManagedDelivery) -> shapes.Delivery:
    """It is worked on once more, as if it had just come."""
    with changing(request.app.state.engine) as session:
        again = received._replace(delivery=inbox.replay(session, received.delivery.id))
        return shapes.Delivery.of(again, site_url(request))
