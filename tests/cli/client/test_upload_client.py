"""Tests which failed uploads are retried, and the messages for them."""

import random
import socket
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from harness.uploads import TOKEN, receiving, refusal
from mutascope.cli.client import connection
from mutascope.cli.client.connection import UploadFailed
from mutascope.cli.client.destination import Destination
from mutascope.cli.client.shared_map import fetch_map, send_map

pytestmark = pytest.mark.usefixtures("waits")
PAGE = "<html><head><title>Sign in</title></head><body>" + "x" * 9000


def post(url, document=b"{}"):
    return connection.Client(Destination(url, "demo", TOKEN), print).post(document, {})


def failure(url, document=b"{}"):
    with pytest.raises(UploadFailed) as caught:
        post(url, document)
    return str(caught.value)


@pytest.mark.parametrize(
    "reply",
    [
        *(refusal(status, "Not now.") for status in (408, 429, 500, 503)),
        (502, PAGE, {}),
        (201, '{"id": 1, "u', {"Content-Length": 99}),
        refusal(503, "Not now.", Retry_After="soon"),
        "hang up",
    ],
)
def test_passing_fault_is_retried_with_the_same_bytes(server, reply):
    server.script += [reply, reply]
    assert post(server.url).url == f"{server.url}/runs/3"
    assert len({request.body for request in server.requests}) == 1


def test_silent_server_is_not_waited_for_forever(server, monkeypatch):
    monkeypatch.setattr(connection, "SILENT_SECONDS", 0.02)
    server.script += ["silence"] * connection.ATTEMPTS
    assert "did not answer within" in failure(server.url)


def test_waits_grow_and_come_to_an_end(server, waits):
    server.script += [refusal(503, "The database is down.")] * 99
    message = failure(server.url)
    assert "6 attempts" in message and "The database is down." in message and len(server.requests) == 6
    assert len(waits) == 5 and all(2**n / 2 <= wait <= 2**n for n, wait in enumerate(waits))
    assert len({wait / 2**n for n, wait in enumerate(waits)}) > 1


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_obeyed(server, waits, as_date):
    moment = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=100)
    date = format_datetime(moment, usegmt=True)
    server.script.append(refusal(429, "Slow down.", Retry_After=date if as_date else 100))
    post(server.url)
    least = (moment - datetime.now(UTC)).total_seconds() if as_date else 100
    assert least <= sum(waits) <= 101


@pytest.mark.parametrize(("seconds", "attempts"), [(3600, 1), (80, 3)])
def test_retry_after_cannot_outlast_the_patience(server, waits, seconds, attempts):
    server.script += [refusal(429, "Slow down.", Retry_After=seconds)] * 9
    assert "asks for a wait" in failure(server.url)
    assert len(server.requests) == attempts and sum(waits) <= connection.PATIENCE


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (refusal(401, "No such token."), "401 Unauthorized: No such token. Check MUTASCOPE_TOKEN."),
        (refusal(422, "The file is cut short."), "The file is cut short."),
        ((413, PAGE, {}), "raise its limit"),
        ((200, PAGE, {}), "200 OK with a web page titled 'Sign in', which is not Mutascope's"),
        ((200, {"ok": True}, {}), "not Mutascope's"),
        ((200, "[" * 100_000, {}), "not Mutascope's"),
        ((204, "", {}), "an empty body"),
        ((400, "x" * 80 + f" Bearer {TOKEN}", {}), "Bearer ***"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusal_is_explained_and_not_retried(server, reply, message):
    server.script.append(reply)
    said = failure(server.url)
    assert message in said and len(said) < 300 and TOKEN[:6] not in said
    assert len(server.requests) == 1


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_token_follows_no_redirect(server, status):
    with receiving() as elsewhere:
        server.script.append((status, "", {"Location": elsewhere.url}))
        assert f"redirects to {elsewhere.url}" in failure(server.url)
    assert not elsewhere.requests


def test_refusal_before_the_body_is_read_keeps_its_message(server):
    server.reads_body = False
    server.script.append(refusal(413, "The limit is 1 MB."))
    assert "The limit is 1 MB." in failure(server.url, random.Random(0).randbytes(12 * 2**20))
    assert len(server.requests) == 1


def test_unreachable_server_is_named():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        assert f"Cannot reach {url}" in failure(url)


def test_proxy_is_not_used_for_this_machine(server, monkeypatch):
    with receiving() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        post(server.url)
    assert (len(server.requests), len(proxy.requests)) == (1, 0)


def test_a_login_page_passes_neither_for_a_test_map_nor_for_its_receipt(server):
    destination = Destination(server.url, "demo", TOKEN)
    server.script += [refusal(503, "Not now."), (200, {"tests": 1}, {}), (200, PAGE, {}), (200, PAGE, {})]
    assert fetch_map(destination) == b'{"tests": 1}'
    with pytest.raises(UploadFailed, match="Sign in"):
        fetch_map(destination)
    with pytest.raises(UploadFailed, match="Sign in"):
        send_map(destination, b"{}")
