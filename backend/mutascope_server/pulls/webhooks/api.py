"""The webhook routes that forges call."""

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool

from mutascope.errors import BadInput
from mutascope_server.forges import signatures, webhooks
from mutascope_server.forges.model import GITHUB, GITLAB
from mutascope_server.pulls.tables import DeliveryState
from mutascope_server.pulls.webhooks import inbox
from mutascope_server.web.addresses import site_url
from mutascope_server.web.request_body import chunks
from mutascope_server.web.schemas import ApiModel, ErrorSchema

MAX_BYTES = webhooks.BODY_LIMIT
#: The limit on all request bodies that are being received at once, before their signatures are checked.
MAX_HELD_BYTES = 8 * MAX_BYTES


class ReceiptSchema(ApiModel):
    delivery: int
    #: `accepted`, `repeat` or `ignored`.
    status: str
    message: str


router = APIRouter(
    prefix="/webhooks",
    tags=["Webhooks"],
    responses={
        200: {"model": ReceiptSchema, "description": "A repeat, or an event that is of no use here"},
        "4XX": {"model": ErrorSchema, "description": "Refused"},
        503: {"model": ErrorSchema, "description": "Try again later"},
    },
)


@router.post("/github", status_code=202)
async def github_event(request: Request, response: Response) -> ReceiptSchema:
    """Signed in `X-Hub-Signature-256`."""
    return await _receive(GITHUB, request, response)


@router.post("/gitlab", status_code=202)
async def gitlab_event(request: Request, response: Response) -> ReceiptSchema:
    """With the secret in `X-Gitlab-Token`, or signed in `webhook-signature`."""
    return await _receive(GITLAB, request, response)


async def _receive(forge: str, request: Request, response: Response) -> ReceiptSchema:
    state, body = request.app.state, bytearray()
    secret = state.forges.settings[forge].secret

    def store() -> ReceiptSchema:
        whole = bytes(body)
        signatures.verify(forge, request.headers, whole, secret)
        received = webhooks.receive(forge, request.headers, whole)
        delivery, is_repeat = inbox.accept(state.engine, forge, received, site_url(request))
        if delivery.state == DeliveryState.FAILED:
            raise BadInput(delivery.outcome)
        if not is_repeat and delivery.state == DeliveryState.WAITING:
            status, message = "accepted", "It is stored, and will be acted on."
        else:
            response.status_code = 200
            status = "repeat" if is_repeat else "ignored"
            message = "It was already delivered once." if is_repeat else delivery.outcome
        return ReceiptSchema(delivery=delivery.id, status=status, message=message)

    try:
        signatures.precheck(forge, request.headers, secret)
        async for chunk in chunks(request, MAX_BYTES):
            if state.held_bytes + len(chunk) > MAX_HELD_BYTES:
                raise HTTPException(503, "Too many large events are arriving.", {"Retry-After": "10"})
            state.held_bytes += len(chunk)
            body += chunk
        return await run_in_threadpool(store)
    except signatures.Unsigned as error:
        raise HTTPException(401, str(error)) from None
    finally:
        state.held_bytes -= len(body)
