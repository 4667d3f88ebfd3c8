"""Sends a request to a server, interprets the reply, and retries for a limited time."""

import gzip
import json
import random
import re
import ssl
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from time import monotonic, sleep
from typing import Any, NamedTuple, TypeVar

import httpx

from mutascope import __version__
from mutascope.cli.client.destination import Destination
from mutascope.errors import MutascopeError
from mutascope.settings import TOKEN_VARIABLE
from mutascope.text import duration, headline, plural

T = TypeVar("T")

_HINTS = {
    401: f"Check {TOKEN_VARIABLE}.",
    403: f"Check that {TOKEN_VARIABLE} belongs to this project.",
}
_FOREIGN_HINTS = {413: "If a proxy is in front of the server, raise its limit on request bodies."}


class UploadFailed(MutascopeError):
    pass


class Transient(UploadFailed):
    """A failure that may not recur, so the upload is tried again."""

    def __init__(self, message: str, retry_after: float = 0.0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class UploadReply(NamedTuple):
    id: str
    url: str
    is_repeat: bool
    missing_shards: list[int]


def read_reply(response: httpx.Response, body: str) -> UploadReply:
    """Parse the reply. Raises UploadFailed unless a Mutascope server confirms that it stored the report."""
    document = json_object(body) or {}
    id, url, missing = (document.get(name) for name in ("id", "url", "missing_shards"))
    has_url = isinstance(url, str) and re.fullmatch(r"\S+", url)
    if response.is_success and isinstance(id, (int, str)) and has_url:
        shards = [each for each in missing if isinstance(each, int)] if isinstance(missing, list) else []
        return UploadReply(str(id), str(url), response.status_code == 200, shards)
    raise failure(response, body)


def failure(response: httpx.Response, body: str) -> UploadFailed:
    """Return the error for a reply that is not the expected one."""
    code = response.status_code
    status = f"{code} {httpx.codes.get_reason_phrase(code)}".strip()
    if 300 <= code < 400:
        place = headline(response.headers.get("Location", "another address"))
        return UploadFailed(
            f"The server redirects to {place} ({status}). The token is sent only to the URL that you"
            " give, so give the server's final address."
        )
    error = (json_object(body) or {}).get("error")
    if not response.is_success and isinstance(error, dict) and isinstance(error.get("message"), str):
        message = f"The server answered {status}: {error['message'][:2000]} {_HINTS.get(code, '')}".strip()
    else:
        hint = _FOREIGN_HINTS.get(code, "Check the URL, and any proxy or login page in front of the server.")
        message = f"The answer was {status} with {_described(body)}, which is not Mutascope's. {hint}"
    if code in (408, 429) or code >= 500:
        return Transient(message, _retry_after(response.headers.get("Retry-After", "")))
    return UploadFailed(message)


def json_object(body: str) -> dict[str, Any] | None:
    try:
        document = json.loads(body)
    except (ValueError, RecursionError):
        return None
    return document if isinstance(document, dict) else None


def _described(body: str) -> str:
    text = " ".join(body[:4096].split())
    if text.startswith("<"):
        title = re.search(r"<title>([^<]+)</title>", text, re.IGNORECASE)
        return f"a web page titled {headline(title[1], 100)!r}" if title else "a web page"
    return f"the text {headline(text, 100)!r}" if text else "an empty body"


def _retry_after(value: str) -> float:
    """Return the seconds to wait. A Retry-After header holds either seconds or a date."""
    if re.fullmatch(r"\d{1,12}(\.\d+)?", value.strip()):
        return float(value)
    try:
        moment = parsedate_to_datetime(value)
        return max(0.0, (moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.now(UTC)).total_seconds())
    except (ValueError, OverflowError):
        return 0.0


ATTEMPTS = 6
#: No attempt begins later than this many seconds after the first.
PATIENCE = 180.0
#: The timeouts for connecting and for reading. The read timeout grows by a second for each MB uploaded.
CONNECT_SECONDS, SILENT_SECONDS = 10.0, 60.0
_CHUNK_BYTES, _MAX_REPLY_BYTES = 2**16, 2**22
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def connect(url: str) -> httpx.Client:
    try:
        # Bypass HTTP_PROXY for localhost by naming a transport, or the proxy would connect to itself.
        transport = httpx.HTTPTransport() if httpx.URL(url).host in _LOOPBACK else None
        return httpx.Client(transport=transport, follow_redirects=False)
    except (httpx.InvalidURL, ImportError, OSError, ValueError) as error:
        hint = "Check the URL, the proxy variables and SSL_CERT_FILE."
        raise UploadFailed(f"Cannot prepare a connection to {url}: {error}. {hint}") from None


class Request(NamedTuple):
    method: str
    #: The route below the project's, such as `runs`.
    route: str
    document: bytes = b""
    parameters: Mapping[str, str] = {}
    max_reply_bytes: int = _MAX_REPLY_BYTES


class Client:
    def __init__(self, destination: Destination, say: Callable[[str], None]) -> None:
        self._destination, self._say = destination, say
        self._http = connect(destination.url)

    def post(self, document: bytes, parameters: Mapping[str, str]) -> UploadReply:
        """Upload the report, with retries. Sending it twice is harmless, since the server detects repeats."""
        return self.send(Request("POST", "runs", document, parameters), read_reply)

    def send(self, request: Request, read: Callable[[httpx.Response, str], T]) -> T:
        """Send a request that is safe to repeat, and return what `read` makes of the reply and its body."""
        body = gzip.compress(request.document, compresslevel=6, mtime=0) if request.document else b""
        attempt, began = 0, monotonic()
        while True:
            attempt += 1
            try:
                return self._attempt(request, body, read)
            except Transient as error:
                cause = self._redacted(str(error))
                # Add jitter, so that the shards of one commit do not all retry at the same moment.
                wait = error.retry_after + random.uniform(0.5, 1) * 2 ** (attempt - 1)
                if attempt == ATTEMPTS or monotonic() - began + wait > PATIENCE:
                    if error.retry_after:
                        cause += f" It asks for a wait of {duration(error.retry_after)}."
                    raise UploadFailed(f"Gave up after {plural(attempt, 'attempt')}. {cause}") from None
                self._say(f"{cause} Trying again in {duration(wait)}.")
                sleep(wait)
            except UploadFailed as error:
                raise UploadFailed(self._redacted(str(error))) from None

    def _attempt(self, request: Request, body: bytes, read: Callable[[httpx.Response, str], T]) -> T:
        silence = SILENT_SECONDS + len(request.document) / 1e6
        headers = {
            "Authorization": f"Bearer {self._destination.token}",
            "Content-Length": str(len(body)),
            "Accept": "application/json",
            "Accept-Encoding": "identity",
            "User-Agent": f"mutascope/{__version__}",
            "Connection": "close",
        }
        if body:
            headers |= {"Content-Type": "application/json", "Content-Encoding": "gzip"}
        address = f"{self._destination.project_url}/{request.route}"
        chunks = (body[start : start + _CHUNK_BYTES] for start in range(0, len(body), _CHUNK_BYTES))
        timeout, url = httpx.Timeout(silence, connect=CONNECT_SECONDS), self._destination.url
        try:
            with self._http.stream(
                request.method,
                address,
                params=request.parameters,
                headers=headers,
                content=chunks,
                timeout=timeout,
            ) as response:
                text = _body(response, request.max_reply_bytes, monotonic() + silence).decode(
                    errors="replace"
                )
                return read(response, self._redacted(text))
        except httpx.ConnectTimeout:
            limit = duration(CONNECT_SECONDS)
            raise Transient(f"Cannot reach {url}: no connection within {limit}.") from None
        except httpx.TimeoutException:
            raise Transient(f"{url} did not answer within {duration(silence)}.") from None
        except (httpx.ConnectError, httpx.ProxyError) as error:
            if _is_untrusted(error):
                hint = "For a private certificate authority, name its certificate in SSL_CERT_FILE."
                raise UploadFailed(f"Cannot trust the certificate of {url}: {error}. {hint}") from None
            raise Transient(f"Cannot reach {url}: {error}.") from None
        except httpx.HTTPError as error:
            raise Transient(f"The connection to {url} broke: {str(error).rstrip('.')}.") from None
        except httpx.InvalidURL as error:
            raise UploadFailed(f"Cannot send to {url}: {error}.") from None

    def _redacted(self, text: str) -> str:
        """Hide the token, which a proxy may echo. One under 8 characters stays, as it could match words."""
        token = self._destination.token
        return text.replace(token, "***") if len(token) >= 8 else text


def _body(response: httpx.Response, limit: int, deadline: float) -> bytes:
    """Read the reply up to a size and a deadline, because a wrong URL may lead to an endless stream."""
    body = bytearray()
    try:
        for chunk in response.iter_bytes():
            body += chunk
            if len(body) > limit or monotonic() > deadline:
                break
    except httpx.HTTPError:
        if response.is_success:  # for an error, the status code is enough
            raise
    return bytes(body)


def _is_untrusted(error: BaseException | None) -> bool:
    while error and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error is not None
