"""The report that a command works on: those named, or the project's last."""

from collections.abc import Sequence
from pathlib import Path

from mutascope.errors import BadInput
from mutascope.report import folder
from mutascope.report.document import read_report
from mutascope.report.model import Report


def read_joined(files: Sequence[Path], project: Path) -> Report:
    """Of any known format. Several are the shards of one run."""
    from mutascope.formats.importers import read_many
    from mutascope.report.shards import whole_run

    found = [report for report in read_many(files, root=project) if not report.is_attachment]
    if not found:
        raise BadInput(f"{files[0]} holds only test results or coverage, and this needs mutants.")
    return whole_run(found)


def last_run(project: Path, remedy: str) -> Report:
    for each in reversed(folder.run_paths(project)):
        if not (report := read_report(each)).scope.keys() & {"id", "for"}:
            return report
    raise BadInput(f"{project / folder.NAME} holds no run. Name a report, or {remedy} to make one.")
