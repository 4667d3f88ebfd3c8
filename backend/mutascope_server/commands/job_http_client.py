"""The client for `mutascope job --url`, which asks a server's API."""

import time
from typing import Any
from urllib.parse import quote

import httpx

from mutascope.cli.client.connection import CONNECT_SECONDS, PATIENCE, SILENT_SECONDS, connect
from mutascope.cli.client.destination import checked_url, find_token
from mutascope.errors import BadInput
from mutascope.text import headline, storable

Record = dict[str, Any]
_PAUSE_SECONDS = 2


class HttpJobClient:
    def __init__(self, url: str) -> None:
        self._url, self._token = checked_url(url), find_token("A job")
        self._http = connect(self._url)
        self._has_answered = False

    def start(self, project: str, options: Record) -> Record:
        return dict(self._ask("POST", f"/projects/{quote(storable(project), safe='')}/jobs", json=options))

    def act(self, id: int, action: str) -> Record:
        return dict(self._ask("POST", f"/jobs/{id}/{action}"))

    def job(self, id: int) -> Record:
        return dict(self._ask("GET", f"/jobs/{id}"))

    def jobs(self, project: str) -> list[Record]:
        return list(self._ask("GET", f"/projects/{quote(storable(project), safe='')}/jobs")["items"])

    def log(self, id: int, after: int) -> list[Record]:
        return list(self._ask("GET", f"/jobs/{id}/log", params={"after": after}))

    def _ask(self, method: str, route: str, **options: Any) -> Any:
        """Retry a GET if the server has answered before, since it may be restarting. Never retry a POST."""
        deadline = time.monotonic() + (PATIENCE if self._has_answered and method == "GET" else 0)
        headers = {"Authorization": f"Bearer {self._token}"}
        timeout = httpx.Timeout(SILENT_SECONDS, connect=CONNECT_SECONDS)
        while True:
            try:
                url = f"{self._url}/api/v1{route}"
                answer = self._http.request(method, url, headers=headers, timeout=timeout, **options)
                if answer.status_code < 500 or time.monotonic() > deadline:
                    return self._read(answer)
            except httpx.HTTPError as error:
                if time.monotonic() > deadline:
                    raise BadInput(f"Cannot reach {self._url}: {str(error).rstrip('.')}.") from None
            time.sleep(_PAUSE_SECONDS)

    def _read(self, answer: httpx.Response) -> Any:
        try:
            body = answer.json()
            if not answer.is_success:
                raise BadInput(headline(str(body["error"]["message"]), 2000))
            if not isinstance(body, list) and not body.keys() & {"state", "items"}:
                raise ValueError
        except (ValueError, KeyError, TypeError, AttributeError):
            message = f"{self._url} answered with {answer.status_code}, and not as Mutascope does."
            raise BadInput(message) from None
        self._has_answered = True
        return body
