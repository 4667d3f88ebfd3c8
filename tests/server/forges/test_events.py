"""Tests parsing webhook payloads into events."""

import copy
import dataclasses
import json
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness import ROOT
from mutascope.errors import BadInput
from mutascope_server.forges.model import Action, PullEvent, PullState, PushEvent, RerunEvent, Unused
from mutascope_server.forges.signatures import verify
from mutascope_server.forges.webhooks import read_event, receive

PUBLIC = ROOT.parent / "shared" / "public"
HEAD = "ab" * 20
GITHUB = {
    "action": "synchronize",
    "before": "cd" * 20,
    "installation": {"id": 5},
    "repository": {"full_name": "team/lib", "clone_url": "https://example.org/team/lib.git"},
    "pull_request": {
        "number": 7,
        "state": "open",
        "title": "Mend",
        "user": {"login": "someone"},
        "html_url": "https://example.org/7",
        "updated_at": "2026-01-31T09:30:00Z",
        "head": {"sha": HEAD, "ref": "fix", "repo": {"id": 1, "fork": True}},
        "base": {"ref": "main", "repo": {"id": 1}},
    },
}
GITLAB = {
    "object_kind": "merge_request",
    "user": {"id": 3, "username": "someone"},
    "project": {"path_with_namespace": "a/b/lib", "git_http_url": "https://example.org/a/b/lib.git"},
    "changes": {"draft": {"previous": False, "current": True}},
    "object_attributes": {
        "action": "update",
        "oldrev": "cd" * 20,
        "iid": 7,
        "author_id": 3,
        "state": "opened",
        "title": "Mend",
        "url": "https://example.org/7",
        "updated_at": "2026-01-31 09:30:00 UTC",
        "last_commit": {"id": HEAD},
        "source_branch": "fix",
        "target_branch": "main",
        "source_project_id": 1,
        "target_project_id": 1,
    },
}
SAMPLES = {"github": ("pull_request", GITHUB), "gitlab": ("Merge Request Hook", GITLAB)}


def read(forge, changes=(), event=None):
    """`~` stands for the pull request's part of the payload."""
    usual, payload = copy.deepcopy(SAMPLES[forge])
    for name, value in dict(changes).items():
        *parents, last = name.replace(
            "~", "pull_request" if forge == "github" else "object_attributes"
        ).split(".")
        part = payload
        for parent in parents:
            part = part[parent]
        part[last] = value
    return read_event(forge, event or usual, json.dumps(payload).encode())


def names(value, prefix=""):
    for name, inner in value.items() if isinstance(value, dict) else ():
        yield prefix + name
        yield from names(inner, f"{prefix}{name}.")


def delivered(scene, hook):
    verify(hook.forge, *hook, scene.forges.settings[hook.forge].secret)
    return read_event(hook.forge, *receive(hook.forge, *hook)[1:])


def test_events_follow_a_pull_request_and_agree_with_the_api(scene):
    forge, first = scene.forge, scene.head

    def force_push():
        forge.state.git("update-ref", f"refs/heads/{forge.state.pulls[1].branch}", "main~2")
        return forge.push(1)

    steps = [
        (lambda: scene.opened, Action.OPENED, PullState.OPEN),
        (force_push, Action.PUSHED, PullState.OPEN),
        (lambda: forge.retarget(1, "release"), Action.RETARGETED, PullState.OPEN),
        (lambda: forge.ready(1), Action.READY, PullState.OPEN),
        (lambda: forge.close(1), Action.CLOSED, PullState.CLOSED),
        (lambda: forge.reopen(1), Action.REOPENED, PullState.OPEN),
        (lambda: forge.close(1, merged=True), Action.CLOSED, PullState.MERGED),
    ]
    updated = datetime.min
    for step, action, state in steps:
        event = delivered(scene, step())
        assert (event.action, event.pull.state, event.pull) == (action, state, scene.client.pull(1))
        assert event.before == (first if action is Action.PUSHED else None)
        assert updated < (updated := event.pull.updated)
    ref = "refs/pull/1/head" if forge.forge == "github" else "refs/merge-requests/1/head"
    assert (event.pull.head, event.pull.base_branch) == (forge.state.commit(ref), "release")
    assert event.repository.installation == (forge.state.installation if forge.as_app else None)


def test_forks_event_has_the_urls_of_the_base_alone(scene):
    event = delivered(scene, scene.forge.open_pull(2, "release", fork=True, draft=True))
    assert (event.pull.is_fork, event.pull.is_draft) == (True, True)
    assert event.repository == delivered(scene, scene.opened).repository
    assert str(scene.forge.state.repository) in event.repository.urls


def test_push_names_its_branch(scene):
    event = delivered(scene, scene.forge.push_branch("main"))
    assert event == PushEvent(event.repository, "main", scene.forge.state.commit("main"))
    assert (event.repository.path, event.repository.default_branch) == ("team/lib", "main")


@pytest.mark.parametrize("name", [None, "mutascope"])
def test_rerun_names_the_commit_and_who_asked(stage, name):
    scene = stage("app")
    event = delivered(scene, scene.forge.rerun(scene.head, name))
    assert event == RerunEvent(event.repository, scene.head, name, "maintainer")


def test_both_forges_and_a_system_hook_give_the_same_pull_request():
    assert read("github").pull == read("gitlab").pull == read("gitlab", event="System Hook").pull
    assert not read("github").pull.is_fork


@pytest.mark.parametrize(
    ("forge", "changes"),
    [
        ("github", {"~.head.repo": None}),
        ("github", {"~.head.repo.id": 2}),
        ("github", {"~.head.repo.id": True}),
        ("github", {"~.head.repo.id": None, "~.base.repo.id": None}),
        ("gitlab", {"~.source_project_id": 2}),
        ("gitlab", {"~.source_project_id": None, "~.target_project_id": None}),
    ],
)
def test_pull_request_is_a_fork_unless_shown_not_to_be(forge, changes):
    assert read(forge, changes).pull.is_fork


@pytest.mark.parametrize(
    ("forge", "event", "changes"),
    [
        ("github", "ping", {"repository": None}),
        ("github", "issues", {}),
        ("github", None, {"action": "labeled", "pull_request": None}),
        ("github", None, {"action": "edited", "changes": {"title": {"from": "x"}}}),
        ("github", "check_suite", {"action": "requested"}),
        ("github", "push", {"ref": "refs/tags/v1", "after": HEAD}),
        ("github", "push", {"ref": "refs/heads/old", "after": "0" * 40}),
        ("gitlab", None, {"~.action": "approved"}),
        ("gitlab", None, {"~.action": None}),
        ("gitlab", None, {"~.oldrev": None}),
        ("gitlab", "Note Hook", {"object_kind": "note"}),
        ("gitlab", "System Hook", {"object_kind": None, "event_name": "user_create"}),
        ("gitlab", "Tag Push Hook", {"object_kind": "tag_push"}),
        ("gitlab", "Push Hook", {"ref": "refs/heads/old", "after": "0" * 64}),
    ],
)
def test_other_events_are_unused(forge, event, changes):
    assert isinstance(read(forge, changes, event), Unused)


@pytest.mark.parametrize(
    ("forge", "name", "value"),
    [
        *(("github", "pull_request.number", value) for value in (None, 0, 2**31, True, "7", 7.5)),
        *(("github", "pull_request.head.sha", value) for value in (HEAD[:39], f"{HEAD}\n", "--all", 7)),
        *(("github", "pull_request.base.ref", value) for value in ("", "a\0", "\ud800", "x" * 256)),
        ("github", "pull_request.head", []),
        ("github", "repository", None),
        ("gitlab", "object_attributes.last_commit.id", None),
        ("gitlab", "object_attributes.state", "gone"),
        ("gitlab", "object_attributes.updated_at", "0001-01-01T00:00:00+01:00"),
        ("gitlab", "project.path_with_namespace", 3),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_wrong_field_is_named(forge, name, value):
    with pytest.raises(BadInput, match=f"'{name}' (is missing|should be)"):
        read(forge, {name: value})


@pytest.mark.parametrize(
    "text", ["2026-01-31T09:30:00.750Z", "2026-01-31 10:30:00 +0100", "2026-01-31T04:30:00-05:00"]
)
def test_times_are_utc_to_the_second(text):
    assert read("gitlab", {"~.updated_at": text}).pull.updated == datetime(2026, 1, 31, 9, 30)


def test_texts_are_made_safe_to_keep():
    changes = {
        "~.title": "\0\ud800" + "x" * 999,
        "~.html_url": "javascript:f('http://x')",
        "~.head.sha": "AB" * 32,
    }
    pull = read("github", changes).pull
    assert (pull.title[:11], len(pull.title), pull.url, pull.head) == ("\\x00\\ud800x", 255, "", "ab" * 32)


def test_whoever_acts_on_gitlab_is_not_taken_for_the_author():
    assert read("gitlab", {"user.id": 4}).pull.author == ""


@given(
    st.sampled_from([(forge, name) for forge in SAMPLES for name in names(SAMPLES[forge][1])]),
    st.sampled_from([None, True, -1, 1e99, [], {}, [{}], "\0", "\udc00"]) | st.text("0aZ:/- \né"),
)
def test_any_value_anywhere_gives_a_storable_event_or_bad_input(place, value):
    try:
        event = read(place[0], {place[1]: value})
    except BadInput as error:
        text = str(error)
    else:
        text = json.dumps(dataclasses.asdict(event), default=str, ensure_ascii=False).replace("\\u0000", "\0")
    assert "\0" not in text.encode().decode()


@pytest.mark.skipif(not PUBLIC.is_dir(), reason="needs the public payloads")
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("github/pull_request.opened", Action.OPENED),
        ("github/pull_request.opened.with-null-body", Action.OPENED),
        ("github/pull_request.synchronize", Action.PUSHED),
        ("github/pull_request.reopened", Action.REOPENED),
        ("github/pull_request.closed", Action.CLOSED),
        ("github/pull_request.labeled", Unused),
        ("github/ping", Unused),
        ("github/ping.with-app_id", Unused),
        ("github/ping.with-organization", Unused),
        ("github/push", Unused),
        ("github/push.with-installation", Unused),
        ("github/push.with-new-branch", PushEvent),
        ("github/check_run.rerequested", RerunEvent),
        ("github/check_suite.rerequested", RerunEvent),
        ("gitlab/merge-request-event", Action.OPENED),
        ("gitlab/push-event", PushEvent),
    ],
)
def test_real_payloads_are_read(name, expected):
    forge, _, stem = name.partition("/")
    received = receive(forge, {"X-GitHub-Event": stem.split(".")[0]}, (PUBLIC / f"{name}.json").read_bytes())
    event = read_event(forge, received.event, received.payload)
    if isinstance(event, PullEvent):
        assert (event.action, event.pull.is_fork, event.pull.base_branch) == (expected, False, "master")
    else:
        assert type(event) is expected
