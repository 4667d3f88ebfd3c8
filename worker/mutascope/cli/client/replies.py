"""What a server's reply to an upload means."""

import json
import re
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

import httpx

from mutascope.errors import MutascopeError
from mutascope.settings import TOKEN_VARIABLE
from mutascope.text import headline

_HINTS = {
    401: f"Check {TOKEN_VARIABLE}.",
    403: f"Check that {TOKEN_VARIABLE} belongs to this project.",
}
_FOREIGN_HINTS = {413: "If a proxy stands before the server, raise its limit on request bodies."}


class UploadFailed(MutascopeError):
    pass


class Transient(UploadFailed):
    """Another attempt may succeed."""

    def __init__(self, message: str, retry_after: float = 0.0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class UploadReply(NamedTuple):
    id: str
    url: str
    is_repeat: bool
    missing_shards: list[int]


def read_reply(response: httpx.Response, body: str) -> UploadReply:
    """Raises UploadFailed unless it is a Mutascope server's word that the report is stored."""
    code = response.status_code
    status, document = f"{code} {httpx.codes.get_reason_phrase(code)}".strip(), _object(body)
    id, url, missing = (document.get(name) for name in ("id", "url", "missing_shards"))
    if (
        response.is_success
        and isinstance(id, (int, str))
        and isinstance(url, str)
        and re.fullmatch(r"\S+", url)
    ):
        shards = [each for each in missing if isinstance(each, int)] if isinstance(missing, list) else []
        return UploadReply(str(id), url, code == 200, shards)
    if 300 <= code < 400:
        place = headline(response.headers.get("Location", "another address"))
        raise UploadFailed(
            f"The server redirects to {place} ({status}). The token is sent only to the URL that you"
            " give, so give the server's final address."
        )
    error = document.get("error")
    if not response.is_success and isinstance(error, dict) and isinstance(error.get("message"), str):
        message = f"The server answered {status}: {error['message'][:2000]} {_HINTS.get(code, '')}".strip()
    else:
        hint = _FOREIGN_HINTS.get(code, "Check the URL, and any proxy or login page before the server.")
        message = f"The answer was {status} with {_gist(body)}, which is not Mutascope's. {hint}"
    if code in (408, 429) or code >= 500:
        raise Transient(message, _retry_after(response.headers.get("Retry-After", "")))
    raise UploadFailed(message)


def _object(body: str) -> dict[str, Any]:
    try:
        document = json.loads(body)
    except (ValueError, RecursionError):
        return {}
    return document if isinstance(document, dict) else {}


def _gist(body: str) -> str:
    text = " ".join(body[:4096].split())
    if text.startswith("<"):
        title = re.search(r"<title>([^<]+)</title>", text, re.IGNORECASE)
        return f"a web page titled {headline(title[1], 100)!r}" if title else "a web page"
    return f"the text {headline(text, 100)!r}" if text else "an empty body"


def _retry_after(value: str) -> float:
    """The header holds seconds or a date."""
    if re.fullmatch(r"\d{1,12}(\.\d+)?", value.strip()):
        return float(value)
    try:
        moment = parsedate_to_datetime(value)
        return max(0.0, (moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.now(UTC)).total_seconds())
    except (ValueError, OverflowError):
        return 0.0
