"""The commit, branch and pull request that an upload names."""

import json

import pytest

from mutascope.cli.client.revision import UploadRevision, checkout, find_job, revision_of
from mutascope.report.model import Report

HEAD, MERGE = "a" * 40, "b" * 40
OURS, FORK = {"full_name": "acme/lib"}, {"full_name": "ada/lib"}
QUEUE = "gh-readonly-queue/main/pr-7-0123"


def pull(repo=OURS):
    head = {"sha": HEAD, "ref": "fix/it", "repo": repo}
    return {"pull_request": {"number": 7, "head": head, "base": {"ref": "main", "repo": OURS}}}


def earlier(event, repo=OURS, pulls=({"number": 7},)):
    run = {"head_sha": HEAD, "head_branch": "fix/it", "event": event, "pull_requests": pulls}
    return {"workflow_run": {**run, "head_repository": repo, "repository": OURS}}


@pytest.mark.parametrize(
    ("name", "ref", "event", "expected"),
    [
        ("push", "refs/heads/fix/it", {}, (MERGE, "fix/it", None)),
        ("push", "refs/tags/v1", {}, (MERGE, None, None)),
        ("schedule", "refs/heads/main", [], (MERGE, "main", None)),
        ("pull_request", "refs/pull/7/merge", pull(), (HEAD, "fix/it", 7)),
        ("pull_request", "refs/pull/7/merge", pull(FORK), (HEAD, "ada:fix/it", 7)),
        ("pull_request", "refs/pull/7/merge", pull(None), (HEAD, "fix/it", 7)),
        ("pull_request_target", "refs/heads/main", pull(), (HEAD, "fix/it", 7)),
        ("pull_request_review", "refs/pull/7/merge", pull(), (HEAD, "fix/it", 7)),
        ("merge_group", f"refs/heads/{QUEUE}", {"merge_group": {"head_sha": HEAD}}, (HEAD, QUEUE, None)),
        ("workflow_run", "refs/heads/main", earlier("pull_request"), (HEAD, "fix/it", 7)),
        ("workflow_run", "refs/heads/main", earlier("push"), (HEAD, "fix/it", None)),
        ("workflow_run", "refs/heads/main", earlier("pull_request", FORK, []), (HEAD, "ada:fix/it", None)),
    ],
)
def test_github_actions(tmp_path, name, ref, event, expected):
    (tmp_path / "event.json").write_text(json.dumps(event))
    variables = {"GITHUB_ACTIONS": "true", "GITHUB_EVENT_NAME": name, "GITHUB_REF": ref, "GITHUB_SHA": MERGE}
    variables |= {"GITHUB_EVENT_PATH": str(tmp_path / "event.json"), "GITHUB_HEAD_REF": ""}
    assert find_job(variables, tmp_path).revision == expected


def test_merge_commit_names_the_head_when_the_event_file_is_missing(project):
    project.write({"a": "1"}).commit()
    base = project.git("rev-parse", "HEAD")
    project.write({"a": "2"}).commit()
    head = project.git("rev-parse", "HEAD")
    merge = project.git("commit-tree", "-p", base, "-p", head, "-m", "Merge", "HEAD^{tree}")
    variables = {"GITHUB_ACTIONS": "true", "GITHUB_REF": "refs/pull/7/merge", "GITHUB_HEAD_REF": "fix"}
    variables["GITHUB_EVENT_PATH"] = str(project.root / "absent.json")
    assert find_job(variables | {"GITHUB_SHA": merge}, project.root).revision == (head, "fix", 7)
    assert find_job(variables | {"GITHUB_SHA": MERGE}, project.root).lacks_head


def on_branch(requests, **more):
    return {
        "CI_COMMIT_BRANCH": "fix",
        "CI_PROJECT_PATH": "acme/lib",
        "CI_OPEN_MERGE_REQUESTS": requests,
        **more,
    }


def request(prefix="CI_MERGE_REQUEST_", **more):
    return {prefix + name: value for name, value in {"IID": "7", "SOURCE_BRANCH_NAME": "fix", **more}.items()}


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"CI_COMMIT_BRANCH": "main"}, (MERGE, "main", None)),
        ({"CI_COMMIT_TAG": "v1", "CI_COMMIT_REF_NAME": "v1"}, (MERGE, None, None)),
        (on_branch("acme/lib!7,other/lib!3"), (MERGE, "fix", 7)),
        (on_branch("acme/lib!7,acme/lib!8"), (MERGE, "fix", None)),
        (on_branch("acme/lib!7", CI_COMMIT_REF_PROTECTED="true"), (MERGE, "fix", None)),
        (on_branch("acme/lib!7", CI_DEFAULT_BRANCH="fix"), (MERGE, "fix", None)),
        (request(SOURCE_BRANCH_SHA=""), (MERGE, "fix", 7)),
        (request(SOURCE_BRANCH_SHA=HEAD), (HEAD, "fix", 7)),
        (request(SOURCE_PROJECT_PATH="ada/lib", PROJECT_PATH="acme/lib"), (MERGE, "ada:fix", 7)),
        (request("CI_EXTERNAL_PULL_REQUEST_", SOURCE_BRANCH_SHA=HEAD), (HEAD, "fix", 7)),
    ],
)
def test_gitlab_ci(tmp_path, variables, expected):
    assert find_job({"GITLAB_CI": "true", "CI_COMMIT_SHA": MERGE, **variables}, tmp_path).revision == expected


def test_plain_git(project):
    assert checkout(project.root) == UploadRevision()
    project.write({"a": "1"}).commit()
    commit = project.git("rev-parse", "HEAD")
    project.git("tag", "main")
    assert checkout(project.root) == UploadRevision(commit, "main")
    project.git("switch", "-q", "--detach", commit)
    assert checkout(project.root) == UploadRevision(commit)


@pytest.mark.parametrize(
    ("given", "job", "own", "expected"),
    [
        ((), (), (None, None), ("local", "main", None)),
        ((), (), ("own", "old"), ("own", "old", None)),
        ((), (), ("own", None), ("own", None, None)),
        ((), (), ("local", None), ("local", "main", None)),
        ((), (HEAD, "fix", 7), (MERGE, None), (HEAD, "fix", 7)),
        ((), (HEAD,), (None, None), (HEAD, None, None)),
        (("given", None, 9), (HEAD, "fix", 7), (MERGE, None), ("given", "fix", 9)),
    ],
)
def test_flags_beat_the_job_which_beats_the_report_which_beats_the_checkout(given, job, own, expected):
    report = Report(commit=own[0], branch=own[1])
    assert (
        revision_of(report, UploadRevision(*given), UploadRevision(*job), UploadRevision("local", "main"))
        == expected
    )
