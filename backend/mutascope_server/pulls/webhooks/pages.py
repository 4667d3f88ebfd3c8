"""The pages that show webhook deliveries and their outcomes."""

import contextlib
import json

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from mutascope.json_input import parse_json
from mutascope_server.jobs.transactions import changing
from mutascope_server.projects.tables import Project
from mutascope_server.pulls import queries
from mutascope_server.pulls.webhooks import inbox
from mutascope_server.web.forms import Form
from mutascope_server.web.guards import LOADS_RUNS, Database, ManagedDelivery, ManagedProjects
from mutascope_server.web.paging import page_of_rows
from mutascope_server.web.rendering import render

PER_PAGE = 50
#: The page shows no more of a payload than this.
PAYLOAD_BYTES = 100_000

router = APIRouter(include_in_schema=False)


@router.get("/deliveries")
def deliveries(
    request: Request, session: Database, managed: ManagedProjects, project: str = "", page: int = 1
) -> HTMLResponse:
    conditions = [managed, *([Project.name == project] if project else [])]
    shown = page_of_rows(session, queries.deliveries(*conditions), page, PER_PAGE)
    return render(request, "pulls/deliveries.html", chosen=project, page=shown)


@router.get("/deliveries/{delivery_id}", dependencies=LOADS_RUNS)
def delivery(request: Request, received: ManagedDelivery) -> HTMLResponse:
    payload = inbox.payload_of(received)
    return render(
        request,
        "pulls/delivery.html",
        delivery=received,
        project=received.project,
        payload=_readable(payload),
        size=len(payload),
        most=PAYLOAD_BYTES,
    )


def _readable(payload: bytes) -> str:
    """Indent the payload for display, unless it is cut off or nested so deeply that it would grow a lot."""
    text = payload[:PAYLOAD_BYTES].decode(errors="replace")
    with contextlib.suppress(ValueError, RecursionError):
        indented = json.dumps(parse_json(text), indent=2, ensure_ascii=False)
        return indented if len(indented) <= 3 * PAYLOAD_BYTES else text
    return text


@router.post("/deliveries/{delivery_id}/replay")
def replay(request: Request, _: Form, received: ManagedDelivery) -> Response:
    with changing(request.app.state.engine) as session:
        inbox.replay(session, received.id)
    return RedirectResponse(f"/deliveries/{received.id}", 303)
