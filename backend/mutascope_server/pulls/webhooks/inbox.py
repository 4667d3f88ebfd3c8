"""Stores a webhook's deliveries at once, and acts on them later."""

import logging
import zlib
from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import Engine, delete, select
from sqlalchemy.orm import Session

from mutascope.errors import BadInput
from mutascope.text import printable
from mutascope_server import logs
from mutascope_server.broker import PROCESS_DELIVERY, send_after_commit
from mutascope_server.db.database import lock
from mutascope_server.forges.model import Event, Unused
from mutascope_server.forges.webhooks import WebhookRequest, read_event
from mutascope_server.jobs.transactions import SHORT_WAIT, changing, clock, is_outage
from mutascope_server.pulls import links
from mutascope_server.pulls.tables import Delivery, DeliveryState
from mutascope_server.pulls.webhooks import handlers

KEPT = timedelta(days=30)
REPLAYED = "An admin has asked for a replay."
_MAX_OUTCOME = 2000


def accept(engine: Engine, forge: str, received: WebhookRequest, site: str) -> tuple[Delivery, bool]:
    """Store a delivery. Return it, and True if it duplicates one that is waiting or done."""
    event = _read(forge, received.event, received.payload)
    packed = zlib.compress(received.payload, 1)
    with changing(engine) as session:
        lock(session, "delivery", forge, received.key)
        delivery = session.scalar(select(Delivery).filter_by(forge=forge, key=received.key))
        if delivery and delivery.state in (DeliveryState.WAITING, DeliveryState.DONE):
            return delivery, True
        delivery = delivery or Delivery(forge=forge, key=received.key)
        delivery.event, delivery.payload, delivery.site = received.event, packed, site
        delivery.received, delivery.state, delivery.outcome = clock(session), DeliveryState.WAITING, ""
        with session.no_autoflush:
            _sort(session, delivery, event)
        session.add(delivery)
        if delivery.state == DeliveryState.WAITING:
            session.flush()
            send_after_commit(session, PROCESS_DELIVERY, delivery.id)
        return delivery, False


def replay(session: Session, delivery_id: int) -> Delivery:
    delivery = _locked(session, delivery_id)
    if delivery is None:
        raise BadInput(f"There is no delivery {delivery_id}.")
    delivery.state, delivery.outcome = DeliveryState.WAITING, REPLAYED
    send_after_commit(session, PROCESS_DELIVERY, delivery.id)
    return delivery


def payload_of(delivery: Delivery) -> bytes:
    return zlib.decompress(delivery.payload)


def due(session: Session) -> Sequence[int]:
    """Return the waiting deliveries, newest first."""
    query = select(Delivery.id).filter_by(state=DeliveryState.WAITING)
    return session.scalars(query.order_by(Delivery.id.desc())).all()


def process(engine: Engine, delivery_id: int) -> None:
    """Act on this delivery. Earlier ones that still wait go first, since messages can arrive in any order."""
    with Session(engine) as session:
        ids = [id for id in due(session) if id <= delivery_id]
    for id in reversed(ids):
        try:
            with changing(engine) as session:
                delivery = _locked(session, id)
                if delivery and delivery.state == DeliveryState.WAITING:
                    _act(session, delivery)
        except Exception as error:
            if is_outage(error):
                raise
            _note_failure(engine, id, error)


def forget_old(engine: Engine) -> None:
    with changing(engine, SHORT_WAIT) as session:
        is_old = Delivery.received < clock(session) - KEPT
        session.execute(delete(Delivery).where(is_old, Delivery.state != DeliveryState.WAITING))


def _read(forge: str, name: str, payload: bytes) -> Event | BadInput:
    try:
        return read_event(forge, name, payload)
    except BadInput as error:
        return error


def _locked(session: Session, delivery_id: int) -> Delivery | None:
    if delivery := session.get(Delivery, delivery_id):
        lock(session, "delivery", delivery.forge, delivery.key)
        session.refresh(delivery)
    return delivery


def _sort(session: Session, delivery: Delivery, event: Event | BadInput) -> None:
    """Find the delivery's project, and mark it as failed or ignored if there is nothing to do."""
    if isinstance(event, BadInput):
        _settle(delivery, DeliveryState.FAILED, str(event))
    elif isinstance(event, Unused):
        _settle(delivery, DeliveryState.IGNORED, event.why)
    else:
        delivery.repository = event.repository.path
        projects = links.projects_for(session, delivery.forge, event.repository)
        delivery.project_id = projects[0].id if projects else None
        if not projects:
            _settle(delivery, DeliveryState.IGNORED, f"No project has the repository {delivery.repository}.")
        elif why := handlers.why_unused(projects, event):
            _settle(delivery, DeliveryState.IGNORED, why)


def _act(session: Session, delivery: Delivery) -> None:
    event = _read(delivery.forge, delivery.event, payload_of(delivery))
    _sort(session, delivery, event)
    if delivery.state == DeliveryState.WAITING and not isinstance(event, BadInput | Unused):
        projects = links.projects_for(session, delivery.forge, event.repository)
        said = [
            handlers.handle(session, each, event, delivery, delivery.outcome == REPLAYED) for each in projects
        ]
        _settle(delivery, DeliveryState.DONE, " ".join(dict.fromkeys(said)))


def _note_failure(engine: Engine, delivery_id: int, error: Exception) -> None:
    if not isinstance(error, BadInput):
        logging.getLogger("mutascope").error("A delivery failed", exc_info=error)
    why = str(error) if isinstance(error, BadInput) else f"The server failed: {logs.described(error)}"
    with changing(engine) as session:
        if delivery := _locked(session, delivery_id):
            _settle(delivery, DeliveryState.FAILED, why)


def _settle(delivery: Delivery, state: DeliveryState, outcome: str) -> None:
    delivery.state, delivery.outcome = state, printable(outcome[:_MAX_OUTCOME])
    logs.event(
        "delivery", forge=delivery.forge, key=delivery.key, state=state, outcome=delivery.outcome[:200]
    )
