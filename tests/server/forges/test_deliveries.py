"""Signatures, and the bodies and keys of deliveries."""

import base64
import codecs
import json
import time
from urllib.parse import urlencode

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.forges.hooks import signed
from mutascope.errors import BadInput, TooLarge
from mutascope_server.forges.signatures import Unsigned, precheck, verify
from mutascope_server.forges.webhooks import BODY_LIMIT, receive

SIGNING = "whsec_" + base64.b64encode(b"k" * 32).decode()
SCHEMES = [("github", "s3cret-wörd"), ("gitlab", "s3cret-wörd"), ("gitlab", SIGNING)]
ODD_TEXT = st.lists(st.sampled_from([*"0aF ,\t\n\0é🔥\ud800\udcff", "sha256=", "v1,", "0" * 32])).map("".join)
PUSH = {"X-GitHub-Event": "push"}
DOCUMENT = {"title": "a+b & c=d 100% é 🔥", "payload": "payload=1"}
JSON = json.dumps(DOCUMENT, ensure_ascii=False).encode()
FORM = urlencode({"payload": JSON}).encode()


def test_githubs_documented_signature_is_accepted_for_its_body_alone():
    headers = {
        "x-hub-signature-256": "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
    }
    verify("github", headers, b"Hello, World!", "It's a Secret to Everybody")
    with pytest.raises(Unsigned, match="does not fit"):
        verify("github", headers, b"Hello, World!\n", "It's a Secret to Everybody")


@pytest.mark.parametrize(("forge", "secret"), SCHEMES)
def test_only_the_right_secret_lets_a_delivery_in(forge, secret):
    headers, body = signed(forge, secret, "push", {})
    precheck(forge, headers, secret)
    verify(forge, headers, body, secret)
    other = secret[:7] + "A" + secret[8:]
    with pytest.raises(Unsigned, match=r"does not fit|is not this") as caught:
        verify(forge, headers, body, other)
    assert secret[8:] not in str(caught.value)


@pytest.mark.parametrize("unset", [None, ""])
@pytest.mark.parametrize("forge", ["github", "gitlab"])
def test_server_with_no_secret_refuses_all(forge, unset):
    headers, body = signed(forge, "", "push", {})
    with pytest.raises(Unsigned, match=f"MUTASCOPE_{forge.upper()}_WEBHOOK_SECRET"):
        verify(forge, headers, body, unset)


@pytest.mark.parametrize(
    ("forge", "headers", "secret", "words"),
    [
        ("github", {}, "s", "is missing"),
        ("github", {"X-Hub-Signature": "sha1=" + "0" * 40, "X-Gitlab-Token": "s"}, "s", "is missing"),
        ("github", {"X-Hub-Signature-256": "sha256=" + "é" * 64}, "s", "64 hex digits"),
        ("gitlab", {}, "s", "is missing"),
        ("gitlab", {"X-Gitlab-Token": "S"}, "s", "is not this"),
        ("gitlab", {"webhook-signature": "v1,AA=="}, SIGNING, "needs webhook-id"),
    ],
)
def test_some_deliveries_are_refused_before_their_body_is_read(forge, headers, secret, words):
    with pytest.raises(Unsigned, match=words):
        precheck(forge, headers, secret)


def test_token_beyond_ascii_is_accepted_as_a_server_reads_it():
    assert verify("gitlab", {"x-gitlab-token": "ключ".encode().decode("latin-1")}, b"", "ключ") is None


def test_signing_token_covers_the_id_the_time_and_the_body():
    headers, body = signed("gitlab", SIGNING, "Push Hook", {})
    verify(
        "gitlab", {**headers, "webhook-signature": f"v1,old {headers['webhook-signature']}"}, body, SIGNING
    )
    earlier = str(int(headers["webhook-timestamp"]) - 1)
    for changes, tail in (({"webhook-id": "other"}, b""), ({"webhook-timestamp": earlier}, b""), ({}, b" ")):
        with pytest.raises(Unsigned, match="does not fit"):
            verify("gitlab", headers | changes, body + tail, SIGNING)


@pytest.mark.parametrize("skew", [-400, 400])
def test_signed_delivery_from_another_time_is_refused(monkeypatch, skew):
    with monkeypatch.context() as patch:
        then = time.time() + skew
        patch.setattr(time, "time", lambda: then)
        headers, body = signed("gitlab", SIGNING, "Push Hook", {})
    with pytest.raises(Unsigned, match="300 s"):
        verify("gitlab", headers, body, SIGNING)


@pytest.mark.parametrize("secret", ["whsec_", "whsec_!!!", "whsec_é", "whsec_A"])
def test_broken_signing_token_is_not_taken_for_an_empty_key(secret):
    headers, body = signed("gitlab", "whsec_", "Push Hook", {})
    with pytest.raises(Unsigned, match="not Base64"):
        verify("gitlab", headers, body, secret)


@given(st.sampled_from(SCHEMES), ODD_TEXT)
def test_any_other_header_is_refused_and_nothing_else_is_raised(scheme, text):
    forge, secret = scheme
    names = ("X-Hub-Signature-256", "X-Gitlab-Token", "webhook-signature", "webhook-id")
    with pytest.raises(Unsigned):
        verify(
            forge, {**dict.fromkeys(names, text), "webhook-timestamp": str(int(time.time()))}, b"{}", secret
        )


@pytest.mark.parametrize(
    "body",
    [
        JSON,
        codecs.BOM_UTF8 + JSON,
        b"\r\n " + JSON + b"\n",
        JSON.decode().encode("utf-16"),
        FORM,
        FORM + b"\n",
        codecs.BOM_UTF8 + FORM,
        b"first=1&" + FORM + b"&last=2",
        urlencode({"payload": codecs.BOM_UTF8 + JSON}).encode(),
    ],
    ids=range(9),
)
def test_body_is_read_by_its_looks(body):
    received = receive("github", {**PUSH, "Content-Type": "application/json"}, body)
    assert json.loads(received.payload.decode()) == DOCUMENT


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b"", "empty"),
        (b"payload=", "empty"),
        (b"[]", "JSON object"),
        (b"other=1", "broken"),
        (JSON[:-4], "cut short"),
        (b'{"a": "\xff"}', "not UTF-8"),
        (b'{"a":' * 65 + b"1" + b"}" * 65, "more than 64 deep"),
        (b"[" * 100_000, "nested too deeply"),
    ],
    ids=range(8),
)
def test_unreadable_body_names_its_fault(body, words):
    with pytest.raises(BadInput, match=words):
        receive("github", PUSH, body)


def test_body_has_a_limit():
    with pytest.raises(TooLarge, match="25 MiB"):
        receive("github", PUSH, bytes(BODY_LIMIT + 1))


def test_event_is_named_by_its_header_or_on_gitlab_by_its_kind():
    assert receive("gitlab", {}, b'{"object_kind": "push"}').event == "push"
    with pytest.raises(BadInput, match="X-GitHub-Event"):
        receive("github", {}, b"{}")


def test_key_is_the_forges_own_where_that_survives_a_retry():
    assert receive("github", {**PUSH, "x-github-delivery": "one"}, JSON).key == "one"
    for name in ("Idempotency-Key", "webhook-id"):
        headers = {"X-Gitlab-Event": "Push Hook", name: "one", "X-Gitlab-Event-UUID": "two"}
        assert receive("gitlab", headers, JSON).key == "one"


def test_events_that_share_a_uuid_or_have_none_are_told_apart():
    cases = [("", "a", JSON), ("", "b", JSON), ("", "a", b"{}"), ("u", "a", JSON), ("u", "a", b"{}")]
    keys = [
        receive("gitlab", {"X-Gitlab-Event-UUID": uuid, "X-Gitlab-Event": event}, body).key
        for uuid, event, body in cases * 2
    ]
    assert len(set(keys)) == len(cases)


@given(ODD_TEXT)
def test_key_is_short_and_printable(text):
    key = receive("github", {**PUSH, "X-GitHub-Delivery": text * 9}, b"{}").key
    assert 0 < len(key) <= 64 and key.isascii() and key.isprintable()


@given(st.sampled_from([JSON, FORM]), st.integers(0, 60), st.integers(0, 5), st.binary(max_size=5))
def test_damaged_body_is_an_object_or_bad_input(body, at, gone, added):
    try:
        received = receive("github", PUSH, body[:at] + added + body[at + gone :])
    except BadInput as error:
        assert str(error).startswith("Cannot read the delivery")
    else:
        assert isinstance(json.loads(received.payload), dict)
