"""A client for a forge's REST API, with one credential: paging, redirects and error messages."""

import json
import re
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import httpx

from mutascope.text import headline, printable

from .credentials import is_token
from .documents import Document
from .model import GITHUB, TITLES, ForgeError, NoAccess
from .rate_limits import RateLimiter
from .transport import Answer, Transport

PAGE_SIZE = 100
PAGE_LIMIT = 100
REDIRECT_LIMIT = 3

_NEXT = re.compile(r'<([^<>]*)>\s*;\s*rel="?next\b')
Query = Mapping[str, str | int | list[str]]


class Bearer(Protocol):
    def present(self) -> tuple[str, RateLimiter]:
        """Return the token to send, and the rate limiter that requests with it count against."""

    def refused(self, token: str) -> bool:
        """Note that the forge rejected this token. Return whether `present` will now give another."""


@dataclass(frozen=True, repr=False)
class StaticToken:
    text: str
    limiter: RateLimiter

    def present(self) -> tuple[str, RateLimiter]:
        return self.text, self.limiter

    def refused(self, token: str) -> bool:
        return False


@dataclass(frozen=True, repr=False)
class ForgeClient:
    forge: str
    url: str
    transport: Transport
    bearer: Bearer

    def call(self, method: str, path: str, body: Any = None, query: Query | None = None) -> Document:
        return self.read(self.ask(method, path, body, query))

    def find(
        self, path: str, query: Query | None = None, absent: tuple[int, ...] = (404,)
    ) -> Document | None:
        try:
            return self.call("GET", path, query=query)
        except ForgeError as error:
            if error.is_refusal and error.status in absent and not isinstance(error, NoAccess):
                return None
            raise

    def each(self, path: str, query: Query | None = None, under: str = "") -> Iterator[Document]:
        """Yield the entries of a paged list. Each page is fetched only when it is needed."""
        url: httpx.URL | None = self._address(path, {"per_page": PAGE_SIZE, **(query or {})})
        for _ in range(PAGE_LIMIT):
            if url is None:
                break
            answer = self._request("GET", url, None)
            yield from self.read(answer).entries(under)
            url = _next_page(answer)
        if url is not None:
            raise ForgeError(f"{TITLES[self.forge]} lists more than {PAGE_LIMIT} pages for {path}.")

    def ask(self, method: str, path: str, body: Any = None, query: Query | None = None) -> Answer:
        return self._request(method, self._address(path, query), body)

    def read(self, answer: Answer) -> Document:
        def fault(clause: str) -> ForgeError:
            title = TITLES[self.forge]
            return ForgeError(f"Cannot read {title}'s answer for {_shown(answer.url)}: {clause}.")

        try:
            return Document(json.loads(answer.body), fault)
        except (ValueError, RecursionError):
            raise fault("it is not JSON. Check the API's URL, and any proxy before it") from None

    def _address(self, path: str, query: Query | None) -> httpx.URL:
        url = httpx.URL(self.url + path)
        return url.copy_merge_params(query) if query else url

    def _request(self, method: str, url: httpx.URL, body: Any) -> Answer:
        for is_last in (False, True):
            token, limiter = self.bearer.present()
            if not is_token(token):
                raise ForgeError("The token holds a space or another character that no token has.", 401)
            if wait := limiter.take(method):
                time.sleep(wait)
            answer = self._followed(method, url, token, body)
            pause = limiter.note(answer)
            if answer.status != 401 or not self.bearer.refused(token) or is_last:
                break
        if 200 <= answer.status < 300:
            return answer
        if answer.status == 408 or (answer.status == 409 and method != "GET"):
            pause = pause or 1.0
        said = printable(headline(_without(token, _complaint(answer)), 300)).rstrip(".")
        message = f"{TITLES[self.forge]} answered {answer.status} to {method} {_shown(url)}"
        raise ForgeError(f"{message}: {said}." if said else f"{message}.", answer.status, pause)

    def _followed(self, method: str, url: httpx.URL, token: str, body: Any) -> Answer:
        accept = "application/vnd.github+json" if self.forge == GITHUB else "application/json"
        headers = {"Authorization": f"Bearer {token}", "Accept": accept}
        for _ in range(REDIRECT_LIMIT + 1):
            answer = self.transport.send(method, url, headers, body)
            if answer.status not in (301, 302, 307, 308):
                return answer
            if not (moved := _at_same_origin(url, answer.headers.get("location", ""))):
                raise ForgeError(
                    f"{url.host} redirects to another site, which gets no credentials. Check the API's URL.",
                    answer.status,
                )
            url = moved
        raise ForgeError(f"{url.host} redirects more than {REDIRECT_LIMIT} times in a row.")


def _shown(url: httpx.URL) -> str:
    return headline(url.raw_path.decode().partition("?")[0])


def _at_same_origin(url: httpx.URL, reference: str) -> httpx.URL | None:
    try:
        other = url.join(reference)
        is_same = (other.scheme, other.host, other.port) == (url.scheme, url.host, url.port)
    except (httpx.InvalidURL, ValueError):
        return None
    return other if reference and is_same and not other.userinfo else None


def _next_page(answer: Answer) -> httpx.URL | None:
    number = answer.headers.get("x-next-page", "")
    link = _NEXT.search(answer.headers.get("link", ""))
    if link and not number:
        if same := _at_same_origin(answer.url, link[1]):
            return same
        # Behind a proxy, the forge may link to itself by another host name. Take only the page number.
        if not (page := re.search(r"[?&]page=([0-9]+)", link[1])):
            raise ForgeError(
                f"{answer.url.host} has its next page on another site, which gets no credentials."
            )
        number = page[1]
    return answer.url.copy_set_param("page", number[:20]) if number else None


def _without(token: str, text: str) -> str:
    """Remove the token from an error, in case a proxy quotes it. A very short token is left as it is."""
    return text.replace(token, "...") if len(token) > 5 else text


def _complaint(answer: Answer) -> str:
    try:
        said = json.loads(answer.body[:100_000])
        parts = (said.get(name) for name in ("message", "errors", "error", "error_description"))
        return " ".join(part if isinstance(part, str) else json.dumps(part) for part in parts if part)
    except (ValueError, RecursionError, AttributeError):
        return ""
