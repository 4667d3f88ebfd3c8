"""Fetches a project's test map from the server, and uploads one. Both retry, and raise UploadFailed."""

import httpx

from mutascope.cli.client.connection import Client, Request, failure, json_object
from mutascope.cli.client.destination import Destination
from mutascope.cli.client.sender import say

_ROUTE = "test-map"
#: A map that a job made may be larger than the server's limit on uploaded ones.
_MAX_BYTES = 2**28


def fetch_map(destination: Destination) -> bytes | None:
    """Return the map as a JSON object, or None if the project has none."""
    return Client(destination, say).send(Request("GET", _ROUTE, max_reply_bytes=_MAX_BYTES), _read_map)


def send_map(destination: Destination, data: bytes) -> None:
    Client(destination, say).send(Request("PUT", _ROUTE, data), _read_receipt)


def _read_map(response: httpx.Response, body: str) -> bytes | None:
    if response.is_success and json_object(body) is not None:
        return body.encode()
    # A wrong project or URL gives 404 too, and must not pass for a missing map.
    if response.status_code == 404 and "has no test map" in body:
        return None
    raise failure(response, body)


def _read_receipt(response: httpx.Response, body: str) -> None:
    if not (response.is_success and "size" in (json_object(body) or {})):
        raise failure(response, body)
