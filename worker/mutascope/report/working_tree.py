"""Tells whether the files that a run tests differ from the commit."""

import os
from pathlib import Path, PurePosixPath

from mutascope import git
from mutascope.report import folder
from mutascope.report.document import is_report
from mutascope.report.triage import file as triage_file


def has_uncommitted_changes(project: Path, *outputs: str | None) -> bool:
    """Whether a file in `project` is edited, deleted or new. The run's own `outputs` do not count."""
    # `git diff` would rewrite the user's index. `git status` gives paths from the top of the repository.
    options = "--porcelain", "--no-renames", "--untracked-files=all", "--ignore-submodules=untracked"
    prefix = git.line(project, "rev-parse", "--show-prefix") or ""
    changed = [entry[3:].removeprefix(prefix) for entry in git.paths(project, "status", *options, "--", ".")]
    own = {os.path.realpath(path) for path in outputs if path}

    def is_tested(path: str) -> bool:
        if path == triage_file.NAME or any(map(_is_generated, PurePosixPath(path).parts[:-1])):
            return False
        # An earlier step of a CI job, such as another shard, may have left its report here.
        return os.path.realpath(project / path) not in own and not is_report(project / path)

    return any(map(is_tested, changed))


def _is_generated(name: str) -> bool:
    """Whether Mutascope, Python or pip fills a folder of this name. Not every project has git ignore them."""
    return name in (folder.NAME, "__pycache__") or name.endswith(".egg-info")
