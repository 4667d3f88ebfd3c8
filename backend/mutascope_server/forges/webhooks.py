"""Parses the bytes of a webhook delivery into an event."""

import hashlib
import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import unquote_plus

from mutascope.errors import BadInput, TooLarge
from mutascope.json_input import MAX_DEPTH, parse_json
from mutascope.text import decode, digest_of

from .documents import Document
from .github import events
from .gitlab import events as gitlab_events
from .model import GITHUB, TITLES, Event
from .signatures import header

#: GitHub sends nothing larger.
BODY_LIMIT = 25 * 2**20

_KEY = re.compile(r"[!-~]{1,64}")
_EVENT = re.compile(r"[ -~]{1,64}")
_FORM = re.compile(r"(?:[\w%.+-]+=[^&]*&){0,20}?payload=([^&]*)", re.ASCII)


class WebhookRequest(NamedTuple):
    #: The delivery's id, which a redelivery keeps. Like `event`, it has at most 64 characters.
    key: str
    event: str
    #: A JSON object, in UTF-8.
    payload: bytes


def receive(forge: str, headers: Mapping[str, str], body: bytes) -> WebhookRequest:
    if len(body) > BODY_LIMIT:
        raise TooLarge(f"The delivery is larger than the limit of {BODY_LIMIT // 2**20} MiB.")
    text = _json_text(body)
    document, payload = _parse(text), text.encode()
    attributes = document.get("object_attributes")
    # A pipeline's variables may be secret, so they are not stored.
    if isinstance(attributes, dict) and attributes.pop("variables", None):
        payload = json.dumps(document).encode()
    name = "X-GitHub-Event" if forge == GITHUB else "X-Gitlab-Event"
    event = header(headers, name)
    if not event and forge != GITHUB and isinstance(document.get("object_kind"), str):
        event = document["object_kind"]
    if not _EVENT.fullmatch(event):
        raise BadInput(f"{name} should name the event, in at most 64 ASCII characters.")
    return WebhookRequest(_key(forge, headers, event, payload), event, payload)


def read_event(forge: str, event: str, payload: bytes) -> Event:
    def fault(clause: str) -> BadInput:
        return BadInput(f"Cannot read {TITLES[forge]}'s event {event[:64]!r}: {clause}.")

    reader = events if forge == GITHUB else gitlab_events
    found: Event = reader.read(event, Document(_parse(payload.decode()), fault))
    return found


def _key(forge: str, headers: Mapping[str, str], event: str, payload: bytes) -> str:
    for name in ("X-GitHub-Delivery",) if forge == GITHUB else ("Idempotency-Key", "webhook-id"):
        if given := header(headers, name):
            return given if _KEY.fullmatch(given) else digest_of(given)
    # Older GitLab releases send only a UUID that several events can share, so hash the payload too.
    cause = "" if forge == GITHUB else header(headers, "X-Gitlab-Event-UUID")
    return digest_of(cause, event, hashlib.sha256(payload).hexdigest())


def _json_text(body: bytes) -> str:
    """Decode the body, which is JSON or a form. Content-Type is ignored, as proxies get it wrong."""
    try:
        text = decode(body)
        form = _FORM.match(text.lstrip())
        return unquote_plus(form[1], "utf-8-sig", "strict") if form else text
    except UnicodeDecodeError as error:
        raise BadInput(f"Cannot read the delivery: byte {error.start} is not UTF-8.") from None


def _parse(text: str) -> dict[str, Any]:
    try:
        if not text.strip():
            raise ValueError("it is empty")
        document = parse_json(text)
        if not isinstance(document, dict):
            raise ValueError("it should be a JSON object")
        _check_depth(document)
    except ValueError as error:
        raise BadInput(f"Cannot read the delivery: {error}.") from None
    return document


def _check_depth(document: dict[str, Any]) -> None:
    level: list[Any] = [document]
    for _ in range(MAX_DEPTH):
        values = (value for part in level for value in (part.values() if type(part) is dict else part))
        if not (level := [value for value in values if type(value) in (dict, list)]):
            return
    raise ValueError(f"it is nested more than {MAX_DEPTH} deep")
