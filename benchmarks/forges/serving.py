"""The HTTP side of a stand-in, and the ways in which it can be made to fail."""

import contextlib
import json
import math
import socket
import threading
import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import parse_qs

from .state import Refused, Reply, Request

_PROXY_PAGE = b"<html><body><h1>Try again later</h1></body></html>"


class Service:
    def __init__(self, forge: str, answer: Callable[[Request], Reply]) -> None:
        self.forge, self._answer = forge, answer
        self.requests: list[Request] = []
        #: Each request that broke a documented limit or rule.
        self.violations: list[str] = []
        self._lock = threading.RLock()
        self._outage = self._limit = (0.0, Reply(0, b""))
        self._is_told = False
        self._scripted: list[tuple[str | None, Reply]] = []
        self._losing: tuple[str, int] | None = None
        self._creations: list[float] = []
        self._server = _Server(self)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()
        for connection in list(self._server.connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def outage(self, status: int = 503, seconds: float = math.inf) -> None:
        """Answers with a proxy's page, until the time is up or `recover` is called."""
        self._outage = time.time() + seconds, Reply(status, _PROXY_PAGE)

    def rate_limit(self, seconds: int = 1, secondary: bool = True) -> None:
        """A request that comes after the first refusal and before the time is up is a violation."""
        ends = time.time() + seconds
        if self.forge == "gitlab":
            reply = Reply(429, b"Retry later", {"Retry-After": str(seconds)})
        elif secondary:
            reply = Reply(
                403, {"message": "You have exceeded a secondary rate limit"}, {"Retry-After": str(seconds)}
            )
        else:
            headers = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(math.ceil(ends))}
            reply = Reply(403, {"message": "API rate limit exceeded"}, headers)
        self._limit, self._is_told = (ends, reply), False

    def recover(self) -> None:
        self._outage = self._limit = (0.0, Reply(0, b""))

    def lose_answer(self, to: str = "", after: int = 0) -> None:
        """Applies a write whose path contains `to`, but hangs up. It first lets `after` such writes pass."""
        self._losing = to, after

    def answer_next(
        self, status: int, body: Any, headers: dict[str, str] | None = None, method: str | None = None
    ) -> None:
        """Gives the next request this answer, without carrying the request out."""
        self._scripted.append((method, Reply(status, body, headers)))

    def handle(self, request: Request) -> Reply | None:
        with self._lock:
            self.requests.append(request)
            reply = self._fault(request) or self._served(request)
            request.status = reply.status
            if self._losing and _is_write(request) and reply.status < 300 and self._losing[0] in request.path:
                to, after = self._losing
                self._losing = (to, after - 1) if after else None
                return reply if after else None
            return reply

    def _fault(self, request: Request) -> Reply | None:
        if time.time() < self._outage[0]:
            return self._outage[1]
        if time.time() < self._limit[0] and not request.path.startswith("/api/v3/app"):
            if self._is_told:
                self.violations.append(f"{request.method} {request.path}: sent during a rate limit")
            self._is_told = True
            return self._limit[1]
        if self._scripted and self._scripted[0][0] in (None, request.method):
            return self._scripted.pop(0)[1]
        return None

    def _served(self, request: Request) -> Reply:
        try:
            if request.method != "GET" and not isinstance(request.body, dict | None):
                raise Refused(400, "Problems parsing JSON", True)
            if self.forge == "github" and request.method == "POST" and _is_write(request):
                self._count_creation()
            return self._answer(request)
        except Refused as refusal:
            if refusal.is_violation:
                self.violations.append(f"{request.method} {request.path}: {refusal}")
            return Reply(refusal.status, {"message": str(refusal)})

    def _count_creation(self) -> None:
        now = time.time()
        for seconds, most in ((60, 80), (3600, 500)):
            if len(self._creations) >= most and now - self._creations[-most] < seconds:
                raise Refused(403, f"You have exceeded a secondary rate limit: {most} in {seconds} s", True)
        self._creations.append(now)


def _is_write(request: Request) -> bool:
    return request.method != "GET" and not request.path.endswith("/access_tokens")


class _Server(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, service: Service) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.service = service
        self.connections: set[socket.socket] = set()

    def server_bind(self) -> None:
        """Binds without looking up the host's name, which can take seconds."""
        self.socket.bind(self.server_address)
        self.server_port = self.socket.getsockname()[1]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def handle(self) -> None:
        self.server.connections.add(self.connection)
        with contextlib.suppress(ConnectionError):
            super().handle()
        self.server.connections.discard(self.connection)

    def do_GET(self) -> None:
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            body = json.loads(data) if data else None
        except ValueError:
            body = data
        path, _, query = self.path.partition("?")
        headers = {name.lower(): value for name, value in self.headers.items()}
        if not (
            reply := self.server.service.handle(Request(self.command, path, parse_qs(query), headers, body))
        ):
            self.close_connection = True
            return
        is_raw = isinstance(reply.body, bytes)
        data = reply.body if is_raw else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        usual = {
            "Content-Type": "text/html" if is_raw else "application/json",
            "Content-Length": str(len(data)),
        }
        for name, value in (usual | (reply.headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        """Logs nothing, since every request is recorded in `requests`."""
