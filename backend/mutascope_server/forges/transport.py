"""Sends one HTTP request to a forge, with limits on the time and on the answer's size."""

import functools
import ssl
import threading
import time
from concurrent.futures import Future
from datetime import UTC
from email.utils import parsedate_to_datetime
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any, NamedTuple

import httpx

from mutascope import __version__

from .model import ForgeError

CONNECT_SECONDS = 5.0
ANSWER_SECONDS = 20.0
ANSWER_LIMIT = 32 * 2**20


class Answer(NamedTuple):
    url: httpx.URL
    status: int
    headers: httpx.Headers
    body: bytes

    @property
    def sent(self) -> float:
        """The forge's own time when it answered. Its reset and expiry times are measured from this."""
        return http_time(self.headers.get("date", "")) or time.time()


def http_time(text: str) -> float | None:
    try:
        found = parsedate_to_datetime(text)
        return found.replace(tzinfo=found.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None


class Transport:
    """An HTTP client that all threads share. It follows no redirect and keeps no cookie."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._client: httpx.Client | None = None

    def send(self, method: str, url: httpx.URL, headers: dict[str, str], body: Any) -> Answer:
        # httpx's timeout is per read, so a very slow answer could block forever. The thread limits the total.
        outcome: Future[Answer] = Future()

        def work() -> None:
            try:
                outcome.set_result(self._exchange(method, url, headers, body))
            except Exception as error:
                outcome.set_exception(error)

        threading.Thread(target=work, name="forge-request", daemon=True).start()
        try:
            return outcome.result(ANSWER_SECONDS)
        except httpx.ConnectTimeout:
            raise ForgeError(f"Cannot connect to {url.host} within {CONNECT_SECONDS:g} s.") from None
        except (TimeoutError, httpx.TimeoutException):
            raise ForgeError(f"{url.host} did not answer within {ANSWER_SECONDS:g} s.") from None
        except (httpx.ConnectError, OSError) as error:
            raise ForgeError(f"Cannot connect to {url.host}: {error}.") from None
        except (httpx.HTTPError, httpx.InvalidURL, ValueError, RuntimeError, ImportError) as error:
            # These exceptions may quote a header with the token, so only their type is shown.
            raise ForgeError(f"The exchange with {url.host} broke off ({type(error).__name__}).") from None

    def close(self) -> None:
        with self._lock:
            client, self._client = self._client, None
        if client:
            client.close()

    def _exchange(self, method: str, url: httpx.URL, headers: dict[str, str], body: Any) -> Answer:
        deadline, data = time.monotonic() + ANSWER_SECONDS, bytearray()
        timeout = httpx.Timeout(ANSWER_SECONDS, connect=CONNECT_SECONDS)
        with self._opened().stream(method, url, headers=headers, json=body, timeout=timeout) as response:
            for chunk in response.iter_bytes():
                data += chunk
                if len(data) > ANSWER_LIMIT:
                    raise ForgeError(f"The answer of {url.host} is larger than {ANSWER_LIMIT // 2**20} MiB.")
                if time.monotonic() > deadline:
                    raise TimeoutError
        return Answer(url, response.status_code, response.headers, bytes(data))

    def _opened(self) -> httpx.Client:
        with self._lock:
            self._client = self._client or httpx.Client(
                headers={"User-Agent": f"mutascope/{__version__}"},
                cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
                verify=_certificates(),
                mounts={"all://127.0.0.1": None, "all://localhost": None},  # No proxy can reach loopback.
            )
            return self._client


@functools.cache
def _certificates() -> ssl.SSLContext:
    return httpx.create_ssl_context()
