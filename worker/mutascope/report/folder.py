"""The `.mutascope/` folder of a project, where its runs are kept."""

import contextlib
import secrets
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from mutascope.errors import BadInput
from mutascope.report.document import read_report
from mutascope.report.model import Mutant, Report, Status

NAME = ".mutascope"


def prepare(project: Path) -> Path:
    """Create the folder, ignored by git, and return it."""
    folder = project / NAME
    try:
        (folder / "runs").mkdir(parents=True, exist_ok=True)
        if not (folder / ".gitignore").exists():
            (folder / ".gitignore").write_text("*\n")
    except OSError as error:
        raise BadInput(f"Cannot create {folder}: {error.strerror}.") from None
    return folder


def new_run_path(project: Path) -> Path:
    return prepare(project) / "runs" / f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}-{secrets.token_hex(3)}.json"


def run_paths(project: Path) -> list[Path]:
    """Returns the paths of the project's reports, oldest first."""
    return sorted((project / NAME / "runs").glob("*.json"))


def readable_runs(project: Path) -> Iterator[Report]:
    """Yields the project's reports, newest first, and skips those that cannot be read."""
    for path in reversed(run_paths(project)):
        with contextlib.suppress(BadInput):
            yield read_report(path)


def is_main_run(report: Report) -> bool:
    """False for a retest of one mutant, and for a base that was tested only for a comparison."""
    return not report.scope.keys() & {"id", "for"}


def refuse_several(prefix: str, count: int) -> None:
    if count > 1:
        raise BadInput(f"The ids of {count} mutants start with {prefix!r}. Give more of it.")


def find_mutant(project: Path, prefix: str) -> tuple[Report, str, Mutant] | None:
    """Returns (report, path, mutant) for an id prefix, preferring the newest run that has a verdict on it."""
    pending = None
    for report in readable_runs(project):
        found = [(report, file, mutant) for file, mutant in report.mutants() if mutant.id.startswith(prefix)]
        refuse_several(prefix, len(found))
        if found and found[0][2].status is not Status.PENDING:
            return found[0]
        pending = pending or next(iter(found), None)
    return pending
