"""Tells whether the files that a run tests differ from the commit."""

import os
from pathlib import Path, PurePosixPath

from mutascope import git
from mutascope.report import folder
from mutascope.report.document import is_report
from mutascope.report.triage import file as triage_file

#: The key in a report's `engine` that names the first few of the `uncommitted_files`.
CHANGED_FILES = "uncommittedFiles"
#: This file marks a folder that `mutascope html` has written.
HTML_MANIFEST = ".mutascope-html"
#: What tests, builds and CI jobs commonly leave in a checkout. Not every project has git ignore it.
_OUTPUT_FOLDERS = ("__pycache__", "*.egg-info")
_TOP_OUTPUTS = (".*", "build", "dist", "htmlcov", "*.patch", "*.diff", "*.log", "*.sarif", "*.xml", "*.whl")


def uncommitted_files(project: Path, *outputs: str | None) -> list[str]:
    """Returns the files in `project` that are edited, deleted or new, except outputs such as `outputs`."""
    # `git diff` would rewrite the user's index. `git status` gives paths from the top of the repository.
    options = "--porcelain", "--no-renames", "--untracked-files=all", "--ignore-submodules=untracked"
    prefix = git.line(project, "rev-parse", "--show-prefix") or ""
    own = {os.path.realpath(path) for path in outputs if path}

    def is_tested(path: str, is_untracked: bool) -> bool:
        if path == triage_file.NAME or path.startswith(f"{folder.NAME}/"):
            return False
        if _is_generated(path) or (is_untracked and _is_output(project, path)):
            return False
        # An earlier step of a CI job, such as another shard, may have left its report here.
        return os.path.realpath(project / path) not in own and not is_report(project / path)

    entries = git.paths(project, "status", *options, "--", ".")
    changed = ((entry[3:].removeprefix(prefix), entry.startswith("??")) for entry in entries)
    return [path for path, is_untracked in changed if is_tested(path, is_untracked)]


def _is_generated(path: str) -> bool:
    return any(up.match(glob) for up in PurePosixPath(path).parents for glob in _OUTPUT_FOLDERS)


def _is_output(project: Path, path: str) -> bool:
    top = PurePosixPath(path).parts[0]
    marks = (project / top / name for name in (HTML_MANIFEST, "pyvenv.cfg"))
    return any(map(PurePosixPath(top).match, _TOP_OUTPUTS)) or any(map(os.path.exists, marks))


def revision_text(commit: str | None, branch: str | None, uncommitted: bool) -> str:
    """Returns words such as `main at 1a2b3c4d`. They are empty outside of git."""
    place = " at ".join(filter(None, (branch, commit and commit[:8])))
    return f"{place} with uncommitted changes" if uncommitted else place
