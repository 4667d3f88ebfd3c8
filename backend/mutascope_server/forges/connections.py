"""Chooses the credentials for a repository, and opens a `Forge` with them."""

import threading

import httpx

from mutascope.text import digest_of

from .client import ForgeClient, StaticToken
from .credentials import Credentials
from .github.app import GitHubApp, Installation
from .github.repository import GitHub, root_of
from .gitlab.repository import GitLab
from .model import GITHUB, TITLES, Forge
from .rate_limits import GITHUB_CREATIONS_AN_HOUR, RateLimiter
from .transport import Transport


class Forges:
    """Opens repositories on forges. All threads share its connections, App tokens and rate limiters."""

    def __init__(self, credentials: Credentials) -> None:
        self._credentials, self._transport = credentials, Transport()
        self._limiters: dict[tuple[str, str], RateLimiter] = {}
        self._lock = threading.Lock()
        self._app: GitHubApp | None = None

    def secret(self, forge: str) -> str | None:
        return self._credentials.github_secret if forge == GITHUB else self._credentials.gitlab_secret

    def api_url(self, forge: str) -> str:
        return self._credentials.github_api_url if forge == GITHUB else self._credentials.gitlab_api_url

    def host(self, forge: str) -> str:
        """Return the host of the forge's pages and clone URLs, in lower case and without a port."""
        url = httpx.URL(self.api_url(forge))
        return url.host.removeprefix("api.") if forge == GITHUB and url.path == "/" else url.host

    def way(self, forge: str, has_own_token: bool) -> str | None:
        """Return how we log in to the forge: `app`, `token`, or None without credentials."""
        if not has_own_token and forge == GITHUB and self._credentials.github_app_key:
            return "app"
        return "token" if has_own_token or self._token(forge) else None

    def open(
        self, forge: str, path: str, token: str | None = None, installation: int | None = None
    ) -> Forge | None:
        """Open a repository without making a request. `token` is the project's own, and has priority."""
        url, token = self.api_url(forge), (token or "").strip()
        if self.way(forge, bool(token)) == "app":
            installed = Installation(self._the_app(), root_of(path), installation)
            return GitHub(ForgeClient(forge, url, self._transport, installed), path, installed)
        token = token or self._token(forge)
        if not token:
            return None
        api = ForgeClient(
            forge, url, self._transport, StaticToken(token, self._limiter(forge, digest_of(token)))
        )
        return GitHub(api, path, None) if forge == GITHUB else GitLab(api, path)

    def close(self) -> None:
        self._transport.close()

    def _token(self, forge: str) -> str | None:
        return self._credentials.github_token if forge == GITHUB else self._credentials.gitlab_token

    def _limiter(self, forge: str, name: str) -> RateLimiter:
        is_counted = forge == GITHUB and name != "app"  # The App's JWT only requests tokens.
        fresh = RateLimiter(TITLES[forge], GITHUB_CREATIONS_AN_HOUR if is_counted else None)
        return self._limiters.setdefault((forge, name), fresh)

    def _the_app(self) -> GitHubApp:
        given = self._credentials
        with self._lock:
            self._app = self._app or GitHubApp(
                given.github_app_id or "",
                given.github_app_key or "",
                given.github_api_url,
                self._transport,
                lambda name: self._limiter(GITHUB, name),
            )
            return self._app
