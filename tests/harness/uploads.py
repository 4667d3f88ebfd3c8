"""A stand-in for the server's upload route, which answers from a script."""

import contextlib
import gzip
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

TOKEN = "s3cret-t0ken-of-the-project"


class Request(NamedTuple):
    path: str
    query: dict
    headers: dict
    body: bytes

    @property
    def document(self):
        return json.loads(gzip.decompress(self.body))


def refusal(status, message, **headers):
    return status, {"error": {"status": status, "code": "refused", "message": message}}, headers


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        reply = server.script.pop(0) if server.script else None
        body = self.rfile.read(int(self.headers["Content-Length"])) if server.reads_body else b""
        url = urlsplit(self.path)
        server.requests.append(Request(url.path, dict(parse_qsl(url.query)), dict(self.headers), body))
        if reply == "silence":
            server.ended.wait()
        if reply in ("silence", "hang up"):
            return
        number = len(server.requests)
        status, content, headers = reply or (201, {"id": number, "url": f"{server.url}/runs/{number}"}, {})
        data = (content if isinstance(content, str) else json.dumps(content)).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(data), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_PUT = do_POST

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def receiving():
    """Runs a server that answers from its `script`: (status, body, headers), "hang up" or "silence".
    Once the script is used up, it answers 201."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.script, server.requests, server.reads_body, server.ended = [], [], True, threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield server
        finally:
            server.ended.set()
            server.shutdown()
