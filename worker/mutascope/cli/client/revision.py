"""Which commit, branch and pull request a report belongs to."""

from pathlib import Path
from typing import NamedTuple

from mutascope import git
from mutascope.report.model import Report


class UploadRevision(NamedTuple):
    commit: str | None = None
    branch: str | None = None
    pull_request: int | None = None

    def over(self, other: "UploadRevision") -> "UploadRevision":
        """This one, with its gaps filled from the other."""
        return UploadRevision(
            self.commit or other.commit, self.branch or other.branch, self.pull_request or other.pull_request
        )


def checkout(folder: Path) -> UploadRevision:
    """A detached HEAD has no branch, and none is guessed."""
    ref = git.line(folder, "symbolic-ref", "--quiet", "HEAD") or ""
    commit = git.line(folder, "rev-parse", "--verify", "--quiet", "HEAD")
    return UploadRevision(commit, ref.removeprefix("refs/heads/") or None)


def revision_of(
    report: Report, given: UploadRevision, job: UploadRevision, local: UploadRevision
) -> UploadRevision:
    """The flags win, then the CI job, then the report itself, then the checkout."""
    found = job
    for other in (UploadRevision(report.commit, report.branch, report.pull_request), local):
        # A branch that was named together with another commit says nothing about this one.
        if not found.commit or other.commit in (None, found.commit):
            found = found.over(other)
    return given.over(found)
