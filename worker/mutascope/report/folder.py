"""The `.mutascope/` folder of a project, where its runs are kept."""

import secrets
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
    """Oldest first."""
    return sorted((project / NAME / "runs").glob("*.json"))


def find_mutant(project: Path, prefix: str) -> tuple[Report, str, Mutant] | None:
    """The mutant whose id starts so, with its file, from the newest run that has judged it."""
    pending = None
    for path in reversed(run_paths(project)):
        try:
            report = read_report(path)
        except BadInput:
            continue
        found = [(report, file, mutant) for file, mutant in report.mutants() if mutant.id.startswith(prefix)]
        if len(found) > 1:
            raise BadInput(f"The ids of {len(found)} mutants start with {prefix!r}. Give more of it.")
        if found and found[0][2].status is not Status.PENDING:
            return found[0]
        pending = pending or next(iter(found), None)
    return pending
