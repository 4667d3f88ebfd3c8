"""What a webhook answers, and stores."""

import json
from urllib.parse import urlencode

import pytest

from benchmarks.forges import Hook
from benchmarks.forges.hooks import signed
from harness.server.jobs import LONG_AGO
from harness.server.sites import browser_for
from mutascope_server.app import create_app
from mutascope_server.forges.model import ForgeRepository
from mutascope_server.jobs import submit
from mutascope_server.projects.tables import Project
from mutascope_server.pulls import links
from mutascope_server.pulls.tables import Delivery
from mutascope_server.pulls.webhooks import api as webhook_api
from mutascope_server.pulls.webhooks import inbox


def test_nothing_is_stored_without_the_right_secret(site, monkeypatch, tmp_path):
    forge = site.forge
    site.commit("topic", "main")
    good = forge.open_pull(1, "topic")
    event = good.headers.get("X-GitHub-Event", "Merge Request Hook")
    assert site.post(signed(forge.forge, "guess", event, json.loads(good.body))).status_code == 401
    assert site.post(Hook({}, b"not even JSON")).json()["error"]["status"] == 401
    monkeypatch.setattr(webhook_api, "MAX_BYTES", 100)
    assert site.post(good).status_code == 413
    monkeypatch.setenv(f"MUTASCOPE_{forge.forge.upper()}_WEBHOOK_SECRET", "")
    site.client = browser_for(create_app(site.engine, tmp_path))
    assert site.post(signed(forge.forge, "", event, {})).status_code == 401
    assert not site.all(Delivery)


def test_each_answer_says_what_became_of_the_event(site):
    forge, head = site.forge, site.commit("topic", "main")
    opened = forge.open_pull(1, "topic")
    event = opened.headers.get("X-GitHub-Event", "Merge Request Hook")

    def answer(hook):
        found = site.post(hook)
        return found.status_code, found.json().get("status")

    assert answer(forge.hook("ping", {})) == answer(forge.push_branch("topic")) == (200, "ignored")
    assert answer(forge.hook(event, {"action": "opened", "object_attributes": {"action": "open"}}))[0] == 422
    site.configure(repo="https://elsewhere.example/team/lib")
    assert "No project has the repository team/lib" in site.post(opened).json()["message"]
    site.configure(repo=str(site.repository.root))
    assert [answer(opened), answer(opened)] == [(202, "accepted"), (200, "repeat")]
    assert not site.jobs() and not forge.requests
    site.work()
    assert answer(opened) == (200, "repeat")
    # with a new delivery id
    site.send(signed(forge.forge, forge.state.secret, event, json.loads(opened.body)))
    assert site.jobs() == [(head, "queued")]
    site.driver.set(Delivery, 1, received=LONG_AGO - inbox.KEPT)
    inbox.forget_old(site.engine)
    assert [each.state for each in site.all(Delivery)] == ["ignored", "failed", "done", "done"]


@pytest.mark.parametrize("site", ["gitlab"], indirect=True)
def test_a_failed_delivery_can_be_sent_again_or_replayed(site, monkeypatch):
    head, hook = site.commit("topic", "main"), site.forge.push_branch("main")
    with monkeypatch.context() as crowded:
        crowded.setattr(submit, "MAX_OPEN_JOBS", 0)
        opened = site.forge.open_pull(1, "topic")
        site.send(hook, Hook(opened.headers, urlencode({"payload": opened.body}).encode()))
    assert [each.state for each in site.all(Delivery)] == ["failed", "done"] and not site.jobs()
    site.send(hook)
    assert site.jobs() == [(None, "queued"), (head, "queued")]
    site.driver.do(inbox.replay, 2)
    site.work()
    assert len(site.jobs()) == 2
    site.driver.do(submit.cancel, 2, "someone")
    site.work()
    site.driver.do(inbox.replay, 2)
    site.work()
    assert site.jobs()[1:] == [(head, "cancelled"), (head, "queued")]


@pytest.mark.parametrize(
    ("columns", "is_for_it"),
    [
        ({"repo": "https://user:secret@GitHub.com/Team/lib/"}, True),
        ({"repo": "git@github.com:team/lib.git"}, True),
        ({"repo": "ssh://git@github.com:22/team/lib"}, True),
        ({"repo": "file:///mirrors/team/lib.git"}, True),
        ({"repo": "https://mirror.example/x", "forge_repo": "team/LIB"}, True),
        ({"repo": "https://gitlab.com/team/lib"}, False),
        ({"repo": "https://github.com/other-team/lib"}, False),
        ({"repo": "/mirrors/other-team/lib"}, False),
        ({"repo": "https://github.com/team/lib", "forge_repo": "team/other"}, False),
        ({"forge": "gitlab", "forge_repo": "team/lib"}, False),
        ({}, False),
    ],
)
def test_a_project_is_known_by_any_spelling_of_its_repository(columns, is_for_it):
    repository = ForgeRepository("team/lib", ("https://github.com/team/lib.git",))
    assert links.is_for(Project(**columns), "github", repository) == is_for_it
