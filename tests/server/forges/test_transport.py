"""Tests outages, rate limits and malformed answers."""

import functools
import logging
import socket
import threading
from concurrent.futures import Future
from types import SimpleNamespace

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.forges import serving
from mutascope_server.forges import client, connections, transport
from mutascope_server.forges.connections import Forges
from mutascope_server.forges.credentials import Credentials, ForgeSettings
from mutascope_server.forges.model import ForgeError
from mutascope_server.forges.rate_limits import RateLimiter

DATE = {"date": "Thu, 01 Jan 1970 00:16:40 GMT"}  # 1,000 s after the epoch


def failure(call, *arguments):
    with pytest.raises(ForgeError) as caught:
        call(*arguments)
    return caught.value


def answer(status, headers, body=b""):
    return transport.Answer(httpx.URL(), status, httpx.Headers(DATE | headers), body)


def test_outage_is_no_refusal_and_passes(scene):
    scene.forge.outage(502)
    error = failure(scene.put)
    assert (error.status, error.is_refusal) == (502, False)
    scene.forge.recover()
    scene.put()
    assert scene.shown().state == "success"


def test_forge_that_is_down_is_no_refusal():
    with socket.socket() as held:  # bound and not listening, so it refuses
        held.bind(("127.0.0.1", 0))
        forges = Forges(Credentials({"gitlab": ForgeSettings(f"http://127.0.0.1:{held.getsockname()[1]}")}))
        error = failure(forges.open("gitlab", "a/b", "token").pull, 1)
    forges.close()
    assert "Cannot connect" in str(error) and not error.is_refusal


@pytest.mark.parametrize(("way", "secondary"), [("app", True), ("github", False), ("gitlab", True)])
def test_rate_limit_stops_further_requests_with_that_credential_alone(stage, monkeypatch, way, secondary):
    monkeypatch.setattr(serving, "time", SimpleNamespace(time=lambda: 1000))
    monkeypatch.setattr(serving._Handler, "date_time_string", lambda _: DATE["date"])
    monkeypatch.setattr(connections, "RateLimiter", functools.partial(RateLimiter, clock=lambda: 0))
    scene = stage(way)
    scene.forge.rate_limit(120, secondary)
    assert failure(scene.client.pull, 1).retry_after == 120
    count, error = len(scene.forge.requests), failure(scene.put)
    assert error.retry_after == 120 and not error.is_refusal and len(scene.forge.requests) == count
    scene.forge.recover()
    assert failure(scene.forges.open(scene.forge.forge, "team/lib", "another-token").pull, 1).status == 401


@pytest.mark.parametrize(
    ("status", "headers", "body", "pause"),
    [
        (403, {"retry-after": "7", "x-ratelimit-remaining": "0", "x-ratelimit-reset": "1900"}, b"", 7),
        (503, {"retry-after": "Thu, 01 Jan 1970 00:17:10 GMT"}, b"", 30),
        (429, {"retry-after": "nan"}, b"", 60),
        (429, {"retry-after": "99999999"}, b"", 3600),
        (200, {"x-ratelimit-remaining": "0", "x-ratelimit-reset": "1900"}, b"", 900),
        (429, {"ratelimit-remaining": "0", "ratelimit-reset": "5"}, b"", 1),
        (403, {"x-ratelimit-remaining": "9"}, b"You have exceeded a secondary rate limit", 60),
        (422, {}, b"was submitted too quickly", 60),
        (403, {"x-ratelimit-remaining": "9", "x-ratelimit-reset": "1900"}, b"Forbidden", None),
    ],
)
def test_pause_goes_by_the_forges_own_clock_and_then_ends(status, headers, body, pause):
    now = 0
    allowance = RateLimiter("GitHub", None, lambda: now)
    assert allowance.note(answer(status, headers, body)) == pause
    if pause:
        assert failure(allowance.take, "GET").retry_after == pause
        now = pause
    assert allowance.take("GET") == 0


@given(st.sampled_from(["retry-after", "x-ratelimit-reset", "date"]), st.text(" +-.,:0123456789eGMTJan"))
def test_any_header_gives_a_sane_pause(name, text):
    headers = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": "1", name: text}
    assert 1 <= RateLimiter("GitHub", None).note(answer(429, headers)) <= 3600


def test_writes_keep_within_githubs_rates_and_the_first_do_not_wait():
    now, sent = 0.0, []
    allowance = RateLimiter("GitHub", 500, lambda: now)
    while len(sent) < 600:
        try:
            now += allowance.take("POST") + 0.001
            sent.append(now)
        except ForgeError as error:
            now += error.retry_after
    assert sent[19] < 0.1
    for most, seconds in ((80, 60), (500, 3600)):
        assert min(later - earlier for earlier, later in zip(sent, sent[most:], strict=False)) >= seconds


def test_crowd_of_writers_is_told_to_come_back_and_not_put_to_sleep():
    allowance = RateLimiter("GitHub", None, lambda: 0)
    assert max(allowance.take("PATCH") for _ in range(22)) == 2
    assert failure(allowance.take, "PATCH").retry_after == 3


@pytest.mark.parametrize("way", ["github", "gitlab"])
def test_garbage_is_an_error_to_try_again(stage, way):
    scene = stage(way)
    client = scene.client
    calls = [
        lambda: client.pull(1),
        lambda: client.merge_base("main", scene.head),
        lambda: client.ancestors(scene.head, 5),
        lambda: client.put_comment(1, "m", "m", None),
        lambda: client.put_comment(1, "m", "m", "5"),
    ]
    for body in (b"<html>", b"", b"\xff", b"[" * 50_000, None, 3, [3], {"id": "x", "sha": []}):
        for call in calls:
            scene.forge.answer_next(200, body)
            error = failure(call)
            assert "Cannot read" in str(error) and not error.is_refusal
    assert not scene.forge.comments(1)


def test_credentials_follow_no_redirect_or_link_to_another_origin(stage):
    scene, other = stage("github"), stage("github").forge
    scene.forge.answer_next(302, b"", {"Location": f"{other.url}/api/v3/user"})
    assert "another site" in str(failure(scene.client.pull, 1))
    scene.forge.answer_next(200, [], {"Link": f'<{other.url}/x?cursor=2>; rel="next"'})
    assert "another site" in str(failure(scene.client.ancestors, scene.head, 5))
    scene.forge.answer_next(
        200, [], {"Link": f'<{other.url}/x?page=9>; rel="last", <{other.url}/x?page=2>; rel="next"'}
    )
    scene.client.ancestors(scene.head, 5)
    assert scene.forge.requests[-1].asked("page") == "2"
    assert not other.requests


def test_redirects_pages_and_size_have_limits(stage, monkeypatch):
    scene = stage("gitlab")
    for _ in range(4):
        scene.forge.answer_next(307, b"", {"Location": "/again"})
    assert "more than 3 times" in str(failure(scene.client.pull, 1))
    monkeypatch.setattr(client, "PAGE_LIMIT", 2)
    for _ in range(2):
        scene.forge.answer_next(200, [], {"X-Next-Page": "1"})
    assert "more than 2 pages" in str(failure(scene.client.put_comment, 1, "m", "m", None))
    monkeypatch.setattr(transport, "ANSWER_LIMIT", 2**20)
    scene.forge.answer_next(200, "x" * 2**20)
    assert "larger than 1 MiB" in str(failure(scene.client.pull, 1))


@pytest.mark.parametrize(
    "start", [b"HTTP/1.1 200 OK\r\nSlow: ", b"HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\n"]
)
def test_answer_that_drips_is_given_up(monkeypatch, start):
    """The deadline passes after the answer has begun, and before httpx's own read timeout would."""
    monkeypatch.setattr(transport, "ANSWER_SECONDS", 600.0)
    begun, done, limits = threading.Event(), threading.Event(), []

    class Overdue(Future):
        def result(self, timeout=None):
            limits.append(timeout)
            assert begun.wait(60)
            return super().result(0)

    def drip(listener):
        with listener.accept()[0] as connection:
            connection.sendall(start + b"x")
            begun.set()
            done.wait()

    monkeypatch.setattr(transport, "Future", Overdue)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=drip, args=(listener,), daemon=True).start()
        forges = Forges(
            Credentials({"github": ForgeSettings(f"http://127.0.0.1:{listener.getsockname()[1]}")})
        )
        error = failure(forges.open("github", "a/b", "token").pull, 1)
        done.set()
    forges.close()
    assert "did not answer within 600 s" in str(error) and limits == [600]


def test_no_credential_is_in_a_message_or_the_log(stage, caplog):
    caplog.set_level(logging.DEBUG)
    scene = stage("github")
    token = scene.forge.state.token
    scene.forge.answer_next(400, {"message": f"\x1b[2J{'x' * 280} Bearer {token}"})
    texts = [str(failure(scene.client.pull, 1))]
    texts += [
        str(failure(scene.forges.open("github", "team/lib", f"{token}{tail}").pull, 1))
        for tail in ("\nx", "é")
    ]
    assert not [text for text in (*texts, caplog.text) if token[:8] in text or "\x1b" in text]


def test_cookie_is_not_carried_to_the_next_request(stage):
    scene = stage("gitlab")
    scene.forge.answer_next(500, b"", {"Set-Cookie": "session=1"})
    failure(scene.client.pull, 1)
    scene.client.pull(1)
    assert "cookie" not in scene.forge.requests[-1].headers
