"""Tests masking passed variables and credentials in a task's output."""

import base64
import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mutascope.masking import environment_secrets
from mutascope_worker.masker import Masker

PASSED = {
    "HF_TOKEN": "hf_AbCdEfGhIjKlMnOpQrStUvWx",
    "PIP_INDEX_URL": "https://me:pa%2Fss-word@example.org/simple",
    "SIGNING_KEY": "first line of it\nsecond line of it",
    "DATA_ROOT": "/data/sets",
    "DEBUG": "1",
    "TOKENIZERS_PARALLELISM": "false",
}
MASKER = Masker(PASSED, ["x-access-token:ghp_0123456789", None])


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        ("assert 'hf_AbCdEfGhI...MnOpQrStUvWx' == 1", "assert '***...***' == 1"),
        ("GET https://me:pa%2Fss-word@example.org/simple", "GET https://me:***@example.org/simple"),
        ("1 is false", "1 is false"),
        ("password pa/ss-word", "password ***"),
        (f"Basic {base64.b64encode(b'me:pa/ss-word').decode()}", "Basic ***=="),
        ("> second line of it", "> ***"),
        ("ls /data/sets /data/set", "ls *** /data/set"),
        ("x-access-token ghp_0123456789", "x-access-token ***"),
    ],
)
def test_each_form_of_a_value_is_masked(said, shown):
    assert MASKER.text(said) == shown


@given(st.text(string.ascii_letters + string.digits + "-_/+=", min_size=4), st.text(), st.text())
def test_no_secret_is_left_whatever_surrounds_it(secret, before, after):
    assert secret not in Masker({"TOKEN": secret}).text(before + secret + after + secret)


def test_ordinary_variables_are_not_taken_for_secrets(tmp_path):
    secret = {"HF_TOKEN": "hf_0123456789", "DATABASE": "postgres://me:long-password@db/x"}
    ordinary = {"GIT_AUTHOR_NAME": "A Long Name", "SECRET_KEY": "test", "SSH_KEY": str(tmp_path)}
    ordinary |= {"TOKENIZERS_PARALLELISM": "disabled", "REMOTE": "ssh://somebody@host/x"}
    assert environment_secrets(secret | ordinary) == ["me:long-password", "hf_0123456789"]


def test_what_later_steps_rely_on_stays_exact():
    event = {"mutant": {"killedBy": ["test[/data/sets]"], "statusReason": "no /data/sets", "duration": 1}}
    assert MASKER.event(event)["mutant"] == event["mutant"] | {"statusReason": "no ***"}
    skipped = {"evidence": {"tests": [{"test": "test[/data/sets]", "reason": "no /data/sets"}]}}
    assert MASKER.event(skipped)["evidence"]["tests"] == [{"test": "test[/data/sets]", "reason": "no ***"}]
