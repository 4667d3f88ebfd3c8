"""Identifies the code that is checked out, and finds the stored run that tested it."""

import contextlib
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from mutascope import git
from mutascope.errors import BadInput
from mutascope.mutate.targets import python_files
from mutascope.report import folder
from mutascope.report.document import read_report
from mutascope.report.model import Report
from mutascope.report.working_tree import revision_text, uncommitted_files
from mutascope.text import digest_of

#: The key in a report's `engine` for `code_digest`.
CODE_DIGEST = "codeDigest"


def code_digest(project: Path) -> str:
    """Hashes the project's Python files. Unlike a commit, this also tells two sets of edits apart."""
    hashes = {}
    for path in python_files(project):
        with contextlib.suppress(OSError):
            if (project / path).is_file():
                hashes[path] = hashlib.sha256((project / path).read_bytes()).hexdigest()
    return digest_of(sorted(hashes.items()))[:32]


class CheckoutRun(NamedTuple):
    path: Path
    report: Report
    #: The run tested the files as they are now. If not, they have changed since, on the same commit or code.
    is_current: bool

    @property
    def name(self) -> str:
        started = self.report.started[:16].replace("T", " ")
        tested = revision_text(self.report.commit, self.report.branch, self.report.uncommitted)
        changed = "" if self.is_current else ". Files have changed since then"
        return f"the run of {started} UTC{f', on {tested}' if tested else ''}{changed}"


def run_of_checkout(project: Path, is_wanted: Callable[[Report], bool], advice: str) -> CheckoutRun:
    """Returns the newest run of the files as they are now, or else of the checked-out commit.

    Raises BadInput, which ends with `advice`, if all runs are of other code.
    """
    commit, digest = git.commit_of(project, "HEAD"), code_digest(project)
    is_edited = bool(commit and uncommitted_files(project))
    nearest = newest = None
    for path in reversed(folder.run_paths(project)):
        try:
            report = read_report(path)
        except BadInput as error:
            if nearest:
                continue
            # Do not pass over a damaged run, or older results would be taken for the newest.
            remedy = "Make a new one with `mutascope run`, or delete that file to use the run before it."
            raise BadInput(f"The last run cannot be used. {error} {remedy}") from None
        if not is_wanted(report):
            continue
        newest = newest or report
        # Without both commits, only the digest can tell that a run is of other code.
        is_unknown = not commit or not report.commit
        is_of_commit = is_unknown or (report.commit == commit and (is_edited or not report.uncommitted))
        has_same_code = report.engine.get(CODE_DIGEST) == digest
        if CODE_DIGEST not in report.engine:
            has_same_code = is_of_commit and not is_edited
        # The edits that a run tested may have been committed since.
        was_committed = (report.uncommitted or not report.commit) and report.commit != commit
        has_new_edits = is_edited and not report.uncommitted  # They may be to data or settings.
        if has_same_code and (was_committed or (is_of_commit and not has_new_edits)):
            return CheckoutRun(path, report, is_current=True)
        if has_same_code or is_of_commit:
            nearest = nearest or CheckoutRun(path, report, is_current=False)
    if nearest:
        return nearest
    if newest is None:
        raise BadInput(f"{project.absolute()} has no run to work from. {advice}")
    branch = git.line(project, "symbolic-ref", "--short", "--quiet", "HEAD")
    here = revision_text(commit, branch, is_edited)
    other = revision_text(newest.commit, newest.branch, newest.uncommitted)
    raise BadInput(
        f"No run has tested the code that is checked out, which is {here}. "
        f"The last run tested {other}. {advice}"
    )
