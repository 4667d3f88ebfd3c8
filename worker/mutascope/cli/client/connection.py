"""Posts a report to a server, and tries again for a bounded time."""

import gzip
import random
import ssl
from collections.abc import Callable, Mapping
from time import monotonic, sleep

import httpx

from mutascope import __version__
from mutascope.cli.client.destination import Destination
from mutascope.cli.client.replies import Transient, UploadFailed, UploadReply, read_reply
from mutascope.text import duration, plural

ATTEMPTS = 6
#: No attempt begins later than this many seconds after the first.
PATIENCE = 180.0
#: Seconds to connect, and of silence after that. A server also gets a second for each MB that it must read.
CONNECT_SECONDS, SILENT_SECONDS = 10.0, 60.0
_CHUNK_BYTES, _MAX_REPLY_BYTES = 2**16, 2**22
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def connect(url: str) -> httpx.Client:
    try:
        # A transport of its own keeps HTTP_PROXY out of it, whose localhost is another machine.
        transport = httpx.HTTPTransport() if httpx.URL(url).host in _LOOPBACK else None
        return httpx.Client(transport=transport, follow_redirects=False)
    except (httpx.InvalidURL, ImportError, OSError, ValueError) as error:
        hint = "Check the URL, the proxy variables and SSL_CERT_FILE."
        raise UploadFailed(f"Cannot prepare a connection to {url}: {error}. {hint}") from None


class Client:
    def __init__(self, destination: Destination, say: Callable[[str], None]) -> None:
        self._destination, self._say = destination, say
        self._url, self._http = destination.runs_url, connect(destination.url)

    def post(self, document: bytes, parameters: Mapping[str, str]) -> UploadReply:
        """The server knows a repeat, so it does no harm to send again what may have arrived."""
        body, began = gzip.compress(document, compresslevel=6, mtime=0), monotonic()
        silence = SILENT_SECONDS + len(document) / 1e6
        attempt = 0
        while True:
            attempt += 1
            try:
                return self._attempt(body, parameters, silence)
            except Transient as error:
                cause = self._redacted(str(error))
                # Jitter, or the shards of one commit would all come back at the same moment.
                wait = error.retry_after + random.uniform(0.5, 1) * 2 ** (attempt - 1)
                if attempt == ATTEMPTS or monotonic() - began + wait > PATIENCE:
                    if error.retry_after:
                        cause += f" It asks for a wait of {duration(error.retry_after)}."
                    raise UploadFailed(f"Gave up after {plural(attempt, 'attempt')}. {cause}") from None
                self._say(f"{cause} Trying again in {duration(wait)}.")
                sleep(wait)
            except UploadFailed as error:
                raise UploadFailed(self._redacted(str(error))) from None

    def _attempt(self, body: bytes, parameters: Mapping[str, str], silence: float) -> UploadReply:
        headers = {
            "Authorization": f"Bearer {self._destination.token}",
            "Content-Type": "application/json",
            "Content-Encoding": "gzip",
            "Content-Length": str(len(body)),
            "Accept": "application/json",
            "Accept-Encoding": "identity",
            "User-Agent": f"mutascope/{__version__}",
            "Connection": "close",
        }
        chunks = (body[start : start + _CHUNK_BYTES] for start in range(0, len(body), _CHUNK_BYTES))
        timeout, url = httpx.Timeout(silence, connect=CONNECT_SECONDS), self._destination.url
        try:
            with self._http.stream(
                "POST", self._url, params=parameters, headers=headers, content=chunks, timeout=timeout
            ) as response:
                text = _body(response, monotonic() + silence).decode(errors="replace")
                return read_reply(response, self._redacted(text))
        except httpx.ConnectTimeout:
            raise Transient(
                f"Cannot reach {url}: no connection within {duration(CONNECT_SECONDS)}."
            ) from None
        except httpx.TimeoutException:
            raise Transient(f"{url} did not answer within {duration(silence)}.") from None
        except (httpx.ConnectError, httpx.ProxyError) as error:
            if _is_untrusted(error):
                hint = "For a private authority, name its certificate in SSL_CERT_FILE."
                raise UploadFailed(f"Cannot trust the certificate of {url}: {error}. {hint}") from None
            raise Transient(f"Cannot reach {url}: {error}.") from None
        except httpx.HTTPError as error:
            raise Transient(f"The connection to {url} broke: {str(error).rstrip('.')}.") from None
        except httpx.InvalidURL as error:
            raise UploadFailed(f"Cannot send to {url}: {error}.") from None

    def _redacted(self, text: str) -> str:
        """A proxy may quote the request. A few letters are no real token, and would match ordinary words."""
        token = self._destination.token
        return text.replace(token, "***") if len(token) >= 8 else text


def _body(response: httpx.Response, deadline: float) -> bytes:
    """Bounded, since a wrong URL may lead to an endless stream."""
    body = bytearray()
    try:
        for chunk in response.iter_bytes():
            body += chunk
            if len(body) > _MAX_REPLY_BYTES or monotonic() > deadline:
                break
    except httpx.HTTPError:
        if response.is_success:  # otherwise the status is the answer, even if the rest was lost
            raise
    return bytes(body)


def _is_untrusted(error: BaseException | None) -> bool:
    while error and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error is not None
