"""The stand-in refuses what the forges refuse, so that passing against it means something."""

import time

import httpx
import jwt
import pytest

from benchmarks.forges.github import private_key
from mutascope_server.forges.credentials import loaded_key

REMARK = {"path": "a.py", "start_line": 1, "end_line": 1, "annotation_level": "notice", "message": "m"}


@pytest.fixture
def http():
    with httpx.Client(trust_env=False, verify=False) as client:
        yield client


def poster(http, scene, token=None):
    forge = scene.forge.forge
    root = scene.forges.settings[forge].api_url + (
        "/repos/team/lib" if forge == "github" else "/projects/team%2Flib"
    )
    headers = {"Authorization": f"Bearer {token or scene.forge.state.token}"}

    def post(path, **body):
        """Returns the status code, and whether the request counted as a violation."""
        status = http.post(root + path, json=body, headers=headers).status_code
        return status, bool(scene.forge.violations and scene.forge.violations.pop())

    return post


def test_github_holds_a_token_to_its_limits(stage, http):
    scene = stage("github")
    post, statuses = poster(http, scene), f"/statuses/{scene.head}"
    assert post("/issues/1/comments", body="x" * 65_536) == (201, False)
    assert post("/issues/1/comments", body="x" * 65_537) == (422, True)
    assert post(statuses, state="success", description="x" * 141) == (422, True)
    assert post(statuses, state="failed") == post(f"/statuses/{'1' * 40}", state="success") == (422, True)
    assert post("/check-runs", name="n", head_sha=scene.head) == (403, True)
    assert poster(http, scene, "wrong")(statuses, state="success") == (401, False)
    assert [post(statuses, state="success") for _ in range(74)][-2:] == [(201, False), (403, True)]


def test_github_holds_a_check_run_to_its_limits(stage, http):
    scene = stage("app")
    scene.client.pull(1)
    post = poster(http, scene, *scene.forge.state.grants)

    def run(**output):
        return post(
            "/check-runs", name="n", head_sha=scene.head, output={"title": "t", "summary": ""} | output
        )

    assert run(annotations=[REMARK] * 50) == (201, False)
    assert run(annotations=[REMARK] * 51) == run(summary="x" * 65_536) == (422, True)
    assert run(annotations=[REMARK | {"title": "x" * 256}]) == (422, True)
    assert post("/check-runs", name="n", head_sha=scene.head, status="completed") == (422, True)
    scene.forge.expire_tokens()
    assert run() == (401, False)


def test_github_checks_an_apps_jwt(stage, http):
    scene, now = stage("app"), int(time.time())

    def status(key=None, algorithm="RS256", **changes):
        claims = {"iss": "77", "iat": now - 60, "exp": now + 300} | changes
        token = jwt.encode(claims, key or loaded_key(private_key()), algorithm)
        return http.get(
            f"{scene.forge.url}/api/v3/app", headers={"Authorization": f"Bearer {token}"}
        ).status_code

    assert status() == 200
    wrong = [status(iss="78"), status(exp=now + 700), status(exp=now - 1), status("k" * 32, "HS256")]
    assert (wrong, len(scene.forge.violations)) == ([401] * 4, 3)
    scene.forge.violations.clear()


def test_gitlab_holds_a_status_to_its_limits_and_transitions(stage, http):
    scene = stage("gitlab")
    post, statuses = poster(http, scene), f"/statuses/{scene.head}"
    assert (
        post(statuses, state="failure")
        == post(statuses, state="failed", description="x" * 256)
        == (400, True)
    )
    states = ["pending", "pending", "running", "skipped", "failed", "pending"]
    assert [post(statuses, state=state)[0] for state in states] == [201, 400, 201, 400, 201, 201]
    assert post(f"/statuses/{'1' * 40}", state="success") == (404, True)


def test_hook_is_sent_to_its_forges_route(stage):
    scene = stage("gitlab")
    scene.opened.send(scene.forge.url)
    (request,) = scene.forge.requests
    assert (request.path, request.headers["x-gitlab-token"]) == ("/webhooks/gitlab", scene.forge.state.secret)
