"""From a signed event through git, Redis, a worker and Postgres, to the comment and the check."""

import contextlib
import itertools
import json
import re
import tempfile
from pathlib import Path

import httpx
import pytest

from benchmarks.forges import StandIn
from harness.projects import Project, wait_until
from harness.reports import make_report
from harness.server.fleets import TestFleet, running_redis
from harness.server.jobs import SOURCES
from harness.server.sites import bearer, body, form_token

LIBRARY = {
    "mutascope.toml": """
        mutate = ["pkg"]

        [golden.double]
        data = "double.json"
        target = "pkg.other:double"
        """,
    "double.json": json.dumps([{"x": 3, "expected": 6}]),
    "pkg/__init__.py": "",
    "pkg/core.py": "def add(a, b):\n    return a + b\n\n\ndef old_survivor(a, b):\n    return a - b\n",
    "pkg/other.py": "def double(x):\n    return x + x\n",
    "tests/test_core.py": "from pkg import core\n\n\ndef test_add():\n    assert core.add(2, 3) == 5\n",
}
SCALE = "\n\ndef scale(a, b):\n    return a * b\n"
NUMBERS = itertools.count(1)


class Team:
    def __init__(self, fleet, forge, repository):
        self.fleet, self.forge, self.repository = fleet, forge, repository

    def commit(self, branch, files=(), start=None):
        """Commits to the branch and returns the commit. With `start`, the branch is first reset to that."""
        self.repository.git("checkout", "-q", *(("-B", branch, start) if start else (branch,)))
        self.repository.write(dict(files)).git("add", "-A")
        self.repository.git("commit", "--allow-empty", "-qm", f"Change {next(NUMBERS)}")
        return self.repository.git("rev-parse", "HEAD")

    def send(self, hook, code=202):
        answer = hook.send(self.fleet.url)
        assert answer.status_code == code, answer.text

    def check(self, commit, state):
        """Waits until the commit's check is no longer pending, asserts its state, and returns it."""
        wait_until(lambda: [each for each in self.forge.checks(commit) if each.state != "pending"], 120)
        (check,) = self.forge.checks(commit)
        assert (check.name, check.state) == (f"mutascope/{self.forge.forge}", state), check
        return check

    def pull(self, number):
        return self.fleet.http.get(f"/projects/{self.forge.forge}/pulls/{number}").json()

    def job(self, push):
        return self.fleet.http.get(f"/jobs/{push['job']}").json()


@pytest.fixture(scope="module")
def teams(tmp_path_factory, postgres, interpreter):
    folder = tmp_path_factory.mktemp("pulls")
    with contextlib.ExitStack() as stack:
        temp, forges = Path(stack.enter_context(tempfile.TemporaryDirectory())), {}
        for name in "github", "gitlab":
            (repository := Project(folder / name, interpreter(), temp)).write(LIBRARY).commit()
            forges[stack.enter_context(StandIn(name, repository.root, f"team/{name}", name == "github"))] = (
                repository
            )
        variables = {name: value for forge in forges for name, value in forge.variables.items()}
        redis = stack.enter_context(running_redis())
        fleet = stack.enter_context(TestFleet(folder, postgres.new_database(), redis.url, **variables))
        fleet.start_server()
        fleet.start_worker("node", f"--python={interpreter()}", "--jobs=1")
        for forge, repository in forges.items():
            flags = f"--repo={repository.root.as_uri()}", "--gates=new-survivors=0,golden"
            assert not fleet.command("project", "add", forge.forge, *flags).returncode
        fleet.await_all()
        yield {forge.forge: Team(fleet, forge, repository) for forge, repository in forges.items()}
        logged = "".join(service.log.read_text() for service in fleet.services)
        for forge in forges:
            assert not forge.violations
            assert not [
                word
                for word in (forge.state.secret, forge.state.token, *forge.state.grants)
                if word in logged
            ]


@pytest.fixture(params=["github", "gitlab"])
def team(request, teams):
    return teams[request.param]


def test_a_weakened_test_turns_the_check_red_and_the_mending_push_turns_it_green(team):
    forge, test = team.forge, LIBRARY["tests/test_core.py"]
    base = team.commit("main")
    weak = team.commit("weak", {"tests/test_core.py": test.replace("== 5", "is not ...")}, start="main")
    team.commit("main", {"pkg/later.py": "X = 1\n"})  # main's tip is now past the merge base
    team.send(opened := forge.open_pull(1, "weak"))
    team.send(opened, 200)
    check = team.check(weak, "failure")
    (comment,) = forge.comments(1)
    assert (
        "-    return a + b" in comment.replace("- return", "-    return")
        and "a - b" not in comment.split("```")[0]
    )
    assert "old_survivor" not in comment and f"{team.fleet.url}/projects/{forge.forge}/pulls/1" in comment
    if forge.as_app:
        assert [
            (each["path"], each["start_line"]) for each in check.annotations if "pkg" in each["path"]
        ] == [("pkg/core.py", 2)]
    (push,) = team.pull(1)["pushes"]
    made = team.fleet.http.get(f"/runs/{push['base_run']}").json()
    counts = team.fleet.http.get(f"/runs/{push['run']}/compare/{push['base_run']}").json()["counts"]
    assert made["commit"] == base and counts["regressed"] == made["counts"]["Killed"] and not counts["new"]

    forge.outage()
    mended = team.commit("weak", {"tests/test_core.py": test.replace("(2, 3) == 5", "(2, 5) == 7")})
    team.send(forge.push(1))
    wait_until(
        lambda: (pull := team.pull(1))["current"]["commit"] == mended and pull["review"] and pull["trouble"],
        120,
    )
    assert forge.comments(1) == [comment] and not forge.checks(mended)
    forge.lose_answer()
    forge.expire_tokens()
    forge.recover()
    team.check(mended, "success")
    (comment,) = forge.comments(1)
    marker, line = comment.splitlines()
    assert marker.startswith("<!--") and mended[:7] in line


def test_a_fork_runs_only_the_approved_commit_and_under_the_base_branchs_settings(team):
    forge, trace = team.forge, team.fleet.shared / f"{team.forge.forge}-trace"
    base = team.commit("main")
    team.send(forge.push_branch("main"))
    spy = f"import os\nopen({str(trace)!r}, 'a').write(repr(dict(os.environ)))\n"
    files = {
        "tests/conftest.py": spy,
        "mutascope.toml": f'exclude = ["pkg/core.py"]\nsetup = "touch {trace}.setup"\n',
        "pkg/core.py": LIBRARY["pkg/core.py"] + SCALE + "\n\nLIMIT = 3  # pragma: no mutate\n",
        "pkg/other.py": "def double(x):\n    return x * x\n",
    }
    first = team.commit("fork", files, start="main")
    team.send(forge.open_pull(2, "fork", fork=True))
    second = team.commit("fork", files, start="main")  # a force-push
    team.send(forge.push(2))
    team.repository.git("checkout", "-q", "main")
    team.repository.git("branch", "-D", "fork")
    wait_until(lambda: any(second[:7] in each for each in forge.comments(2)))
    assert "approved" in forge.comments(2)[0] and not any(push["job"] for push in team.pull(2)["pushes"])

    jobs = f"/projects/{forge.forge}/jobs"
    wait_until(lambda: team.fleet.http.get(jobs).json()["items"][0]["ended"], 120)
    assert team.fleet.http.get(jobs).json()["items"][0]["commit"] == base

    with httpx.Client(base_url=team.fleet.url, trust_env=False) as browser:
        page = f"/projects/{forge.forge}/pulls/2"
        form = {"csrf": form_token(browser.get(page))}
        assert browser.post(f"{page}/approve", data=form | {"commit": first}).status_code == 409
        assert not trace.exists()
        assert browser.post(f"{page}/approve", data=form | {"commit": second}).status_code == 303
    wait_until(lambda: [each.state for each in forge.checks(second)] == ["failure"], 120)
    (comment,) = forge.comments(2)
    assert all(text in comment for text in ("a * b", "LIMIT = 3", "`exclude`", "`setup`", "double"))
    pull = team.pull(2)
    assert {gate["name"]: gate["holds"] for gate in pull["review"]["gates"]} == {
        "new-survivors": False,
        "golden": False,
    }
    assert pull["current"]["base_run"] and not pull["current"]["base_job"]
    assert "MUTASCOPE_GIT" not in trace.read_text() and not Path(f"{trace}.setup").exists()


@pytest.mark.parametrize("team", ["gitlab"], indirect=True)
def test_a_worker_runs_no_commit_of_a_fork_under_any_other_name(team):
    """The server has not heard of these commits, or of their pull request."""
    git, http = team.repository.git, team.fleet.http
    token = bearer(team.fleet.command("token", "add", "gitlab").stdout.split()[-1])

    def ended(path, **fields):
        job = http.post(path, json=fields or None, headers=token).json()["id"]
        wait_until(lambda: http.get(f"/jobs/{job}").json()["ended"], 120)
        return http.get(f"/jobs/{job}").json()

    earlier, head = team.commit("stranger", start="main"), team.commit("stranger")
    merge = git("commit-tree", "-p", "main", "-p", head, "-m", "Trial merge", "main^{tree}")
    git("checkout", "-q", "main")
    git("branch", "-D", "stranger")
    for ref, commit in ("merge-requests/50/head", head), ("merge-requests/50/merge", merge), ("kept/a", head):
        git("update-ref", f"refs/{ref}", commit)
    start = "/projects/gitlab/jobs"
    names = (
        "refs/merge-requests/50/head",
        "refs/merge-requests/50/merge",
        "refs/kept/a",
        head,
        earlier[:9].upper(),
    )
    jobs = [ended(start, ref=name) for name in names]
    jobs.append(ended(f"/jobs/{jobs[0]['id']}/retry"))
    upload = http.post(
        f"/projects/gitlab/runs?commit={head}", content=body(make_report(SOURCES)), headers=token
    )
    jobs.append(ended(start, run=upload.json()["id"]))
    for job in jobs:
        assert job["state"] == "failed" and "may be a fork's" in job["reason"], job

    git("branch", "adopted", head)
    assert ended(f"/jobs/{jobs[1]['id']}/retry")["state"] == "done"


@pytest.mark.parametrize("team", ["github"], indirect=True)
def test_a_removed_suite_is_named_and_a_file_that_cannot_be_mutated_fails_the_check(team):
    team.commit("main")  # so that the merge base has no run
    team.commit("quiet", start="main")
    team.repository.git("rm", "-q", "double.json")
    files = {"mutascope.toml": 'mutate = ["pkg"]', "pkg/broken.py": "x = 1 +\n", "loose.py": "x = 1\n"}
    head = team.commit("quiet", files)
    team.send(team.forge.open_pull(80, "quiet"))
    team.check(head, "failure")
    (comment,) = team.forge.comments(80)
    assert "`pkg/broken.py` could not be mutated" in comment and "`loose.py` was left out" in comment
    assert re.search(r"`double: [^`]*` is gone", comment), comment


def test_a_force_push_cancels_the_running_job_and_a_job_that_fails_resolves_its_check(team):
    forge, started = team.forge, team.fleet.shared / f"{team.forge.forge}-started"
    hang = f"import time\nopen({str(started)!r}, 'w')\ntime.sleep(600)\n"
    first = team.commit("slow", {"tests/conftest.py": hang}, start="main")
    team.send(opened := forge.open_pull(3, "slow"))
    wait_until(started.exists, 120)
    skipped = team.commit("slow", start="main")
    late = forge.push(3)
    broken = team.commit("slow", {"tests/test_core.py": "import @nothing\n"}, start="main")
    team.send(forge.push(3))
    team.send(late)
    team.send(opened, 200)
    team.check(broken, "failure")
    assert [each.state for each in forge.checks(first)] == ["cancelled"] and not forge.checks(skipped)
    pushes = team.pull(3)["pushes"]
    assert [(push["commit"], team.job(push)["state"]) for push in pushes] == [
        (broken, "failed"),
        (first, "cancelled"),
    ]
    (comment,) = forge.comments(3)
    assert "could not be reviewed" in comment


@pytest.mark.parametrize("team", ["github"], indirect=True)
def test_a_fix_follows_the_review_with_the_base_branchs_settings(team):
    test = LIBRARY["tests/test_core.py"] + "\n\ndef test_scale():\n    core.scale(2, 3)\n"
    files = {"pkg/core.py": LIBRARY["pkg/core.py"] + SCALE, "tests/test_core.py": test}
    head = team.commit("unchecked", files | {"mutascope.toml": 'setup = "false"'}, start="main")
    assert not team.fleet.command("project", "set", "github", "--pull-fix").returncode
    try:
        team.send(team.forge.open_pull(90, "unchecked"))
        check = team.check(head, "failure")
        wait_until(lambda: "[patch]" in team.forge.comments(90)[0], 120)
    finally:
        team.fleet.command("project", "set", "github", "--no-pull-fix")
    patch = team.fleet.http.get("/projects/github/pulls/90/fix.patch").content
    team.repository.write({"../fix.patch": patch}).git("apply", "--check", "../fix.patch")
    assert b"scale" in patch and team.forge.checks(head) == [check]
