"""A GitHub App, and the short-lived tokens of its installations."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC
from typing import Any

import jwt

from ..client import ForgeClient, StaticToken
from ..credentials import loaded_key
from ..model import GITHUB, ForgeError, NoAccess
from ..rate_limits import HOUR, RateLimiter
from ..transport import Transport

#: An installation token is replaced this long before it expires.
MARGIN_SECONDS = 300


@dataclass(frozen=True)
class Grant:
    token: str = field(repr=False)
    installation: int
    renew_at: float
    permissions: dict[str, Any]


class GitHubApp:
    """Creates and caches installation tokens for all threads. `limiter` looks up a rate limiter by name."""

    def __init__(
        self, issuer: str, key: str, url: str, transport: Transport, limiter: Callable[[str], RateLimiter]
    ) -> None:
        self._issuer, self.limiter = issuer, limiter
        self._key = loaded_key(key)
        self.api = ForgeClient(GITHUB, url, transport, self)
        self._about: tuple[int, str] | None = None
        self._grants: dict[str, Grant] = {}
        self._locks: dict[str, threading.Lock] = {}

    def present(self) -> tuple[str, RateLimiter]:
        # The JWT's lifetime has a minute to spare at each end, in case our clock differs from GitHub's.
        now = int(time.time())
        claims = {"iss": self._issuer, "iat": now - 60, "exp": now + 540}
        return jwt.encode(claims, self._key, "RS256"), self.limiter("app")

    def refused(self, token: str) -> bool:
        return False

    def id(self) -> int:
        return int(self._issuer) if self._issuer.isdigit() else self._described()[0]

    def login(self) -> str:
        return f"{self._described()[1]}[bot]"

    def grant(self, root: str, installation: int | None) -> Grant:
        """Return a cached or new token that is valid only for the repository at `root`."""
        with self._locks.setdefault(root, threading.Lock()):
            held = self._grants.get(root)
            if not held or time.time() >= held.renew_at:
                try:
                    held = self._grants[root] = self._ask(root, held.installation if held else installation)
                except ForgeError as error:
                    message = f"The App got no token for {root.removeprefix('/repos/')}. {error}"
                    raise NoAccess(message, error.status, error.retry_after) from None
            return held

    def forget(self, root: str, token: str | None = None) -> None:
        """Drop the cached token, unless another thread has already replaced `token`."""
        with self._locks.setdefault(root, threading.Lock()):
            held = self._grants.get(root)
            if held and token in (None, held.token):
                del self._grants[root]

    def _described(self) -> tuple[int, str]:
        if not self._about:
            about = self.api.call("GET", "/app")
            self._about = about.id("id"), about.name("slug")
        return self._about

    def _ask(self, root: str, installation: int | None) -> Grant:
        narrowed = {"repositories": [root.rpartition("/")[2]]}
        if installation:
            try:
                return self._mint(installation, narrowed)
            except ForgeError as error:  # A reinstalled App has a new installation id.
                if not error.is_refusal or error.status not in (404, 422):
                    raise
        installation = self.api.call("GET", f"{root}/installation").id("id")
        try:
            return self._mint(installation, narrowed)
        except ForgeError as error:
            if not error.is_refusal or error.status != 422:
                raise
        # The repository may have been renamed. Follow the redirect from its old name to learn its id.
        reader = self._mint(installation, {"permissions": {"metadata": "read"}})
        bearer = StaticToken(reader.token, self.limiter(f"installation {installation}"))
        repository = ForgeClient(GITHUB, self.api.url, self.api.transport, bearer).call("GET", root)
        return self._mint(installation, {"repository_ids": [repository.id("id")]})

    def _mint(self, installation: int, scope: dict[str, Any]) -> Grant:
        answer = self.api.ask("POST", f"/app/installations/{installation}/access_tokens", scope)
        made = self.api.read(answer)
        ends = made.moment("expires_at")
        life = min(ends.replace(tzinfo=UTC).timestamp() - answer.sent, HOUR) if ends else HOUR
        permissions = made.part("permissions").value if made.get("permissions") else {}
        return Grant(made.name("token", 8000), installation, time.time() + life - MARGIN_SECONDS, permissions)


@dataclass(frozen=True, repr=False)
class Installation:
    """Supplies the App's tokens for one repository."""

    app: GitHubApp
    root: str
    number: int | None

    def present(self) -> tuple[str, RateLimiter]:
        grant = self.app.grant(self.root, self.number)
        return grant.token, self.app.limiter(f"installation {grant.installation}")

    def refused(self, token: str) -> bool:
        self.app.forget(self.root, token)
        return True
