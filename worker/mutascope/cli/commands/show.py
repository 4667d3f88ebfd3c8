"""The command `mutascope show`, which prints one mutant of an earlier run."""

from pathlib import Path

import click

from mutascope.cli import options
from mutascope.cli.output.mutant import print_mutant
from mutascope.errors import BadInput
from mutascope.report import folder
from mutascope.report.triage import file as triage_file
from mutascope.report.triage.marks import apply, match_report


@click.command()
@click.argument("id")
@options.project
def show(id: str, path: Path) -> None:
    """Print a mutant's diff and its tests.

    ID may be shortened while it stays unique.
    """
    found = folder.find_mutant(path, id) if id else None
    if found is None and not folder.run_paths(path):
        raise BadInput(f"{path.absolute()} has no runs yet. Start one with `mutascope run`.")
    if found is None:
        raise BadInput(f"No run in {path.absolute()} has a mutant {id!r}.")
    # The triage file may have changed since the run.
    marks = triage_file.read(path)
    apply(found[0], match_report(triage_file.with_marked_files(found[0], path, marks), marks))
    print_mutant(*found)
