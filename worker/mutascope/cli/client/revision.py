"""Finds the commit, branch and pull request of a report, from git and from the CI job's variables."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from mutascope import git
from mutascope.errors import BadInput
from mutascope.report.model import Report
from mutascope.text import read_text


class UploadRevision(NamedTuple):
    commit: str | None = None
    branch: str | None = None
    pull_request: int | None = None

    def over(self, other: "UploadRevision") -> "UploadRevision":
        """Return this revision, with missing fields taken from the other."""
        return UploadRevision(
            self.commit or other.commit, self.branch or other.branch, self.pull_request or other.pull_request
        )


def checkout(folder: Path) -> UploadRevision:
    """Return the checked-out commit and branch. With a detached HEAD, the branch is None."""
    ref = git.line(folder, "symbolic-ref", "--quiet", "HEAD") or ""
    commit = git.line(folder, "rev-parse", "--verify", "--quiet", "HEAD")
    return UploadRevision(commit, ref.removeprefix("refs/heads/") or None)


def revision_of(
    report: Report, given: UploadRevision, job: UploadRevision, local: UploadRevision
) -> UploadRevision:
    """Take each field from the flags, or else from the CI job, the report or the checkout, in that order."""
    found = job
    for other in (UploadRevision(report.commit, report.branch, report.pull_request), local):
        # Ignore a source that names another commit, because its branch may not hold this one.
        if not found.commit or other.commit in (None, found.commit):
            found = found.over(other)
    return given.over(found)


_MAX_EVENT_BYTES = 64 * 2**20


class CiJob(NamedTuple):
    revision: UploadRevision = UploadRevision()
    #: The commit that the job should have checked out, such as a pull request's trial merge. None if unknown.
    stand_in: str | None = None
    #: The job is for a pull request whose head commit is unknown. The checkout would give a wrong commit.
    lacks_head: bool = False


def find_job(variables: Mapping[str, str], folder: Path) -> CiJob:
    variables = {name: value for name, value in variables.items() if value}
    if variables.get("GITHUB_ACTIONS") == "true":
        return _github(variables, folder)
    return _gitlab(variables) if variables.get("GITLAB_CI") == "true" else CiJob()


def _github(variables: Mapping[str, str], folder: Path) -> CiJob:
    name, event = variables.get("GITHUB_EVENT_NAME", ""), _event(variables.get("GITHUB_EVENT_PATH"))
    sha, ref = variables.get("GITHUB_SHA"), variables.get("GITHUB_REF", "")
    if name == "workflow_run":  # this event's variables describe the default branch
        revision = _earlier_run(_at(event, "workflow_run"))
        return CiJob(revision, lacks_head=not revision.commit)
    pull = _at(event, "pull_request")
    if pull or name.startswith("pull_request") or ref.startswith("refs/pull/"):
        numbered = re.fullmatch(r"refs/pull/(\d+)/\w+", ref)
        head = _text(pull, "head.sha") or (_merged_head(folder, sha) if ref.endswith("/merge") else None)
        branch = _text(pull, "head.ref") or variables.get("GITHUB_HEAD_REF")
        branch = _qualified(branch, _text(pull, "head.repo.full_name"), _text(pull, "base.repo.full_name"))
        revision = UploadRevision(head, branch, _number(_at(pull, "number") or (numbered and numbered[1])))
        # Under pull_request_target a plain checkout gives the base, without the pull request's changes.
        return CiJob(revision, head if name == "pull_request_target" else sha, lacks_head=not head)
    # A merge queue's commit is a real one on a branch of its own, which becomes the base's next commit.
    ref = _text(event, "merge_group.head_ref") or ref
    commit = _text(event, "merge_group.head_sha") or sha
    branch = ref.removeprefix("refs/heads/") if ref.startswith("refs/heads/") else None
    return CiJob(UploadRevision(commit, branch), commit)


def _earlier_run(run: Any) -> UploadRevision:
    commit, branch = _text(run, "head_sha"), _text(run, "head_branch")
    branch = _qualified(branch, _text(run, "head_repository.full_name"), _text(run, "repository.full_name"))
    # GitHub lists all open pull requests of the branch, whatever started the run, but none from a fork.
    pulls = _at(run, "pull_requests")
    is_for_pull = (_text(run, "event") or "").startswith("pull_request")
    pull = pulls[0] if is_for_pull and isinstance(pulls, list) and len(pulls) == 1 else None
    return UploadRevision(commit, branch, _number(_at(pull, "number")))


def _merged_head(folder: Path, merge: str | None) -> str | None:
    """Find the pull request's head from its trial merge, for a container that lacks the event file."""
    parents = _parents(folder, merge)
    return parents[1] if len(parents) == 2 else None


def merged_into(folder: Path, tested: str | None, head: str | None) -> str | None:
    """If the tested commit is a trial merge of the head, return its parent on the base branch."""
    parents = _parents(folder, tested)
    return parents[0] if parents[1:] == [head] else None


def _parents(folder: Path, commit: str | None) -> list[str]:
    """Read the parents from the commit object itself, which works in a shallow clone too."""
    text = git.line(folder, "cat-file", "commit", commit) if commit and commit.isalnum() else None
    return re.findall(r"^parent (\w+)$", (text or "").partition("\n\n")[0], re.MULTILINE)


def _gitlab(variables: Mapping[str, str]) -> CiJob:
    get, sha = variables.get, variables.get("CI_COMMIT_SHA")
    for prefix, source, target in (
        ("CI_MERGE_REQUEST_", "SOURCE_PROJECT_PATH", "PROJECT_PATH"),
        ("CI_EXTERNAL_PULL_REQUEST_", "SOURCE_REPOSITORY", "TARGET_REPOSITORY"),
    ):
        if number := _number(get(prefix + "IID")):
            name = get(prefix + "SOURCE_BRANCH_NAME")
            branch = _qualified(name, get(prefix + source), get(prefix + target))
            # GitLab sets SOURCE_BRANCH_SHA only when CI_COMMIT_SHA is a trial merge.
            return CiJob(UploadRevision(get(prefix + "SOURCE_BRANCH_SHA") or sha, branch, number), sha)
    branch = None if get("CI_COMMIT_TAG") else get("CI_COMMIT_BRANCH") or get("CI_COMMIT_REF_NAME")
    return CiJob(UploadRevision(sha, branch, _open_request(variables) if branch else None), sha)


def _open_request(variables: Mapping[str, str]) -> int | None:
    """Return the branch's only open merge request.

    Protected and default branches get None, so that their runs stay usable as bases.
    """
    get = variables.get
    if get("CI_COMMIT_REF_PROTECTED") == "true" or get("CI_COMMIT_BRANCH") == get("CI_DEFAULT_BRANCH"):
        return None
    listed = (each.rpartition("!") for each in get("CI_OPEN_MERGE_REQUESTS", "").split(","))
    numbers = [number for project, _, number in listed if project == get("CI_PROJECT_PATH")]
    return _number(numbers[0]) if len(numbers) == 1 else None


def _qualified(branch: str | None, source: str | None, target: str | None) -> str | None:
    """Prefix a fork's branch with its owner, so that its `main` is not taken for the project's."""
    is_fork = branch and source and target and source != target
    return f"{str(source).rpartition('/')[0]}:{branch}" if is_fork else branch


def _event(path: str | None) -> Any:
    try:
        return json.loads(read_text(Path(path), _MAX_EVENT_BYTES)) if path else None
    except (BadInput, ValueError, RecursionError):
        return None


def _at(value: Any, path: str) -> Any:
    for name in path.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _text(value: Any, path: str) -> str | None:
    found = _at(value, path)
    return found if isinstance(found, str) and found else None


def _number(value: Any) -> int | None:
    return int(value) if re.fullmatch(r"[1-9][0-9]{0,8}", str(value)) else None
