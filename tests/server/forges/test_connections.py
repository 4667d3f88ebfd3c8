"""Settings, the choice of credentials, an App's tokens and the connection test."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ed25519

from benchmarks.forges.github import CLIENT_ID, private_key
from mutascope.errors import BadInput
from mutascope_server.forges.connections import Forges
from mutascope_server.forges.credentials import VARIABLES, Credentials
from mutascope_server.forges.model import ForgeError


def settings(**given):
    return Credentials.from_environment({f"MUTASCOPE_{name}": value for name, value in given.items()})


def faults(scene, path="team/lib", token=None):
    probes = scene.forges.open(scene.forge.forge, path, token).test()
    return {probe.subject: probe.detail for probe in probes if probe.is_fine is False}


def test_empty_settings_are_unset():
    forges = Forges(Credentials.from_environment(dict.fromkeys(VARIABLES, "")))
    for forge in ("github", "gitlab"):
        assert (forges.settings[forge].secret, forges.way(forge, False), forges.open(forge, "a/b")) == (
            None,
        ) * 3
        assert (forges.host(forge), forges.way(forge, True)) == (f"{forge}.com", "token")


@pytest.mark.parametrize(
    ("forge", "given", "url", "host"),
    [
        ("github", "https://github.com", "https://api.github.com", "github.com"),
        ("github", "https://Git.example.org/api/v3/", "https://git.example.org/api/v3", "git.example.org"),
        ("github", "https://api.team.example.org", "https://api.team.example.org", "team.example.org"),
        (
            "gitlab",
            "http://api.example.org:81/git/",
            "http://api.example.org:81/git/api/v4",
            "api.example.org",
        ),
        ("gitlab", " https://example.org/api/v4/\n", "https://example.org/api/v4", "example.org"),
    ],
)
def test_api_url_implies_the_host(forge, given, url, host):
    forges = Forges(settings(**{f"{forge.upper()}_API_URL": given}))
    assert (forges.settings[forge].api_url, forges.host(forge)) == (url, host)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        *(
            ({"GITLAB_API_URL": url}, "GITLAB_API_URL")
            for url in (
                "hidden.org",
                "ftp://x",
                "https://u:hidden@x",
                "http://x?hidden",
                "http://[",
                "http://x:99999",
            )
        ),
        ({"GITHUB_TOKEN": "hidden word"}, "GITHUB_TOKEN"),
        ({"GITHUB_APP_ID": "7"}, "needs MUTASCOPE_GITHUB_APP_KEY"),
        ({"GITHUB_APP_KEY": "hidden"}, "needs MUTASCOPE_GITHUB_APP_ID"),
        ({"GITHUB_APP_ID": "my-app", "GITHUB_APP_KEY": "hidden"}, "App ID or the Client ID"),
        ({"GITHUB_APP_ID": "7", "GITHUB_APP_KEY": "hidden" * 300}, "neither PEM"),
        (
            {"GITHUB_APP_ID": "7", "GITHUB_APP_KEY": "-----BEGIN PRIVATE KEY-----\nhidden"},
            "whole private key",
        ),
    ],
)
def test_wrong_setting_is_named_and_not_repeated(given, words):
    with pytest.raises(BadInput, match=words) as caught:
        settings(**given)
    assert "hidden" not in str(caught.value)


def test_key_is_read_in_each_of_its_forms(tmp_path):
    key, file = private_key(), tmp_path / "app.pem"
    file.write_text(key, "utf-16")
    for form in (str(file), *(key.replace("\n", end) for end in ("\n", "\r\n", "\\n", "\\r\\n", " "))):
        assert settings(GITHUB_APP_ID="7", GITHUB_APP_KEY=form).github_app_key == key


def test_key_of_another_kind_is_refused():
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    key = ed25519.Ed25519PrivateKey.generate().private_bytes(*form).decode()
    with pytest.raises(BadInput, match="RSA"):
        settings(GITHUB_APP_ID="7", GITHUB_APP_KEY=key)


def test_repr_shows_no_secret():
    hidden = {
        f"{forge}_{name}": "hidden" for forge in ("GITHUB", "GITLAB") for name in ("TOKEN", "WEBHOOK_SECRET")
    }
    text = repr(settings(GITHUB_APP_ID="7", GITHUB_APP_KEY=private_key(), **hidden))
    assert "hidden" not in text and "BEGIN" not in text


def test_own_token_goes_before_the_app_and_the_app_before_the_servers_token(stage):
    scene = stage("app", MUTASCOPE_GITHUB_TOKEN="not-used")
    own = scene.forges.open("github", "team/lib", scene.forge.state.token)
    assert not scene.forge.requests
    assert (scene.forges.way("github", True), scene.forges.way("github", False)) == ("token", "app")
    assert own.put_check(scene.check(), None) is None
    assert scene.put() is not None


def test_history_comes_from_the_repository(scene):
    state, client = scene.forge.state, scene.client
    state.largest_page = 2
    history = state.history("main~1")
    assert client.merge_base("main", scene.head) == history[0]
    assert client.merge_base(state.pulls[1].branch, state.commit("main")) == history[0]
    assert client.ancestors(scene.head, 3) == history[:3]
    assert client.ancestors(scene.head, 50) == history
    assert client.merge_base("apart", scene.head) is client.merge_base("gone", scene.head) is None
    assert client.ancestors("1" * 40, 5) == []


def test_unknown_pull_request_is_none_but_an_unseen_repository_is_an_error(scene):
    assert scene.client.pull(9) is None
    for path in ("team/other", "team/..", "..", "a/b/c?d", ""):
        with pytest.raises(ForgeError) as caught:
            scene.forges.open(scene.forge.forge, path).pull(1)
        assert caught.value.is_refusal


def test_renamed_repository_is_followed(scene):
    scene.forge.rename("crew/library")
    assert scene.client.pull(1).head == scene.head
    scene.put()
    for text in ("m one", "m two"):
        scene.client.put_comment(1, "m", text, None)
    assert (scene.shown().state, scene.forge.comments(1)) == ("success", ["m two"])


def test_threads_share_one_narrowed_token(stage):
    scene = stage("app")
    with ThreadPoolExecutor(6) as pool:
        assert len(set(pool.map(lambda _: scene.client.pull(1), range(6)))) == 1
    assert [narrowed for _, narrowed in scene.forge.state.grants.values()] == [True]


@pytest.mark.parametrize(("installation", "lookups"), [(None, 1), (5150, 0), (404, 1)])
def test_installation_is_looked_up_if_unknown_or_gone(stage, installation, lookups):
    scene = stage("app", MUTASCOPE_GITHUB_APP_ID=CLIENT_ID)
    assert scene.forges.open("github", "team/lib", installation=installation).put_check(scene.check(), None)
    assert sum(request.path.endswith("/installation") for request in scene.forge.requests) == lookups


def test_token_is_renewed_before_it_ends(stage):
    scene = stage("app")
    scene.forge.state.token_seconds = 200
    assert scene.client.pull(1) == scene.client.pull(1)
    assert len(scene.forge.state.grants) == 2
    assert all(ends > time.time() for ends, _ in scene.forge.state.grants.values())


def test_refused_token_is_renewed_once(stage):
    scene = stage("app")
    known = scene.client.put_comment(1, "m", "m one", None)
    scene.forge.expire_tokens()
    assert scene.client.put_comment(1, "m", "m two", known) == known
    for _ in range(3):
        scene.forge.answer_next(401, {"message": "Bad credentials"}, method="PATCH")
    with pytest.raises(ForgeError, match="Bad credentials"):
        scene.client.put_comment(1, "m", "m three", known)
    assert [write.status for write in scene.writes()] == [201, 401, 200, 401, 401]


def test_connection_test_passes_and_writes_nothing(scene):
    probes = scene.client.test()
    assert [probe.subject for probe in probes][:3] == ["API", "Credentials", "Repository"]
    assert all(probe.is_fine for probe in probes) and len(probes) > 3
    assert not scene.writes()


def test_connection_test_names_the_step_that_fails(scene):
    assert "new token" in faults(scene, token="wrong-token")["Credentials"]
    assert "check its" in faults(scene, "team/other")["Repository"]
    scene.forge.answer_next(200, b"<html>Sign in</html>")
    assert "_API_URL" in faults(scene)["API"]
    scene.forge.outage()
    assert "later" in faults(scene)["API"]


@pytest.mark.parametrize(
    ("way", "name", "value", "subject", "words"),
    [
        (
            "app",
            "permissions",
            {"checks": "read", "pull_requests": "write", "contents": "write"},
            "Checks",
            "write",
        ),
        ("github", "role", 20, "Permissions", "write access"),
        ("github", "scopes", ["public_repo"], "Permissions", "scope repo"),
        ("gitlab", "role", 20, "Role", "Developer"),
        ("gitlab", "scopes", ["read_api"], "Scope", "scope api"),
    ],
)
def test_connection_test_names_a_missing_permission(stage, way, name, value, subject, words):
    scene = stage(way)
    assert not faults(scene)
    setattr(scene.forge.state, name, value)
    found = faults(scene)
    assert list(found) == [subject] and words in found[subject]


@pytest.mark.parametrize("way", ["github", "gitlab"])
def test_permissions_that_the_api_does_not_tell_stay_open(stage, way):
    scene = stage(way)
    scene.forge.state.scopes = None
    assert scene.client.test()[-1].is_fine is None
