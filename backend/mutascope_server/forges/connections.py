"""Chooses the credentials for a repository, and opens a `Forge` with them."""

import functools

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
        self.settings, self._transport = credentials.by_forge, Transport()
        self._limiters: dict[tuple[str, str], RateLimiter] = {}
        self._app: GitHubApp | None = None
        if credentials.github_app_id and credentials.github_app_key:
            url, limiter = self.settings[GITHUB].api_url, functools.partial(self._limiter, GITHUB)
            self._app = GitHubApp(
                credentials.github_app_id, credentials.github_app_key, url, self._transport, limiter
            )

    def host(self, forge: str) -> str:
        """Return the host of the forge's pages and clone URLs, in lower case and without a port."""
        url = httpx.URL(self.settings[forge].api_url)
        return url.host.removeprefix("api.") if forge == GITHUB and url.path == "/" else url.host

    def way(self, forge: str, has_own_token: bool) -> str | None:
        """Return how we log in to the forge: `app`, `token`, or None without credentials."""
        if not has_own_token and forge == GITHUB and self._app:
            return "app"
        return "token" if has_own_token or self.settings[forge].token else None

    def open(
        self, forge: str, path: str, token: str | None = None, installation: int | None = None
    ) -> Forge | None:
        """Open a repository without making a request. `token` is the project's own, and has priority."""
        url, token = self.settings[forge].api_url, (token or "").strip()
        if self._app and self.way(forge, bool(token)) == "app":
            installed = Installation(self._app, root_of(path), installation)
            return GitHub(ForgeClient(forge, url, self._transport, installed), path, installed)
        token = token or self.settings[forge].token
        if not token:
            return None
        credential = StaticToken(token, self._limiter(forge, digest_of(token)))
        api = ForgeClient(forge, url, self._transport, credential)
        return GitHub(api, path, None) if forge == GITHUB else GitLab(api, path)

    def close(self) -> None:
        self._transport.close()

    def _limiter(self, forge: str, name: str) -> RateLimiter:
        is_counted = forge == GITHUB and name != "app"  # The App's JWT only requests tokens.
        fresh = RateLimiter(TITLES[forge], GITHUB_CREATIONS_AN_HOUR if is_counted else None)
        return self._limiters.setdefault((forge, name), fresh)
