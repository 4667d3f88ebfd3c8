"""`mutascope show`."""

from pathlib import Path

import click

from mutascope.cli import options
from mutascope.cli.output import diagnosis
from mutascope.errors import BadInput
from mutascope.report import diff, folder
from mutascope.report.kills import CRASH
from mutascope.report.lines import Lines, split_lines
from mutascope.report.model import Mutant, Report, Status, Triage
from mutascope.report.triage import file as triage_file
from mutascope.report.triage.marks import apply, standings_in
from mutascope.text import plural, printable

_COLOURS = {"-": "red", "+": "green", "@": "cyan"}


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
    # The file may have changed since the run.
    marks = triage_file.read(path)
    apply(found[0], standings_in(triage_file.with_marked_files(found[0], path, marks), marks))
    print_mutant(*found)


def print_mutant(report: Report, file: str, mutant: Mutant) -> None:
    where = f" in {mutant.function}" if mutant.function else ""
    click.secho(printable(f"{mutant.status}  {mutant.id}  {mutant.operator}"), bold=True)
    click.echo(printable(f"{file}:{mutant.start.line}{where}\n"))
    source = Lines(report.files[file].source)
    patch = diff.unified(file, source, diff.hunk(source, mutant.start, mutant.end, mutant.replacement))
    for number, line in enumerate(split_lines(patch)):
        click.secho(printable(line.rstrip("\r\n")), fg=_COLOURS.get(line[0]) if number > 1 else None)
    click.echo()
    for line in _evidence(mutant):
        click.echo(printable(line))


def _triage(triage: Triage) -> list[str]:
    said = (
        f"Marked as {triage.state}"
        + f" by {triage.by}" * bool(triage.by)
        + f" on {triage.at[:10]}" * bool(triage.at)
    )
    lapse = ["The mark has lapsed, since its code has changed."] * triage.is_lapsed
    return [f"{said}: {triage.note}" if triage.note else f"{said}.", *lapse]


def _evidence(mutant: Mutant) -> list[str]:
    how = {test: CRASH if test in mutant.crashed_in else mutant.killed_how for test in mutant.killed_by}
    lines = [f"Killed by {test}" + f" ({way})" * bool(way) for test, way in how.items()]
    lines += _triage(mutant.triage) if mutant.triage else []
    lines += diagnosis.of_survivor(mutant)
    lines += [mutant.reason] if mutant.reason else []
    lines += [f"With seed {seed}: {status}" for seed, status in mutant.by_seed.items()]
    if mutant.static:
        lines.append("This code runs at import, so it is tested against the whole suite.")
    elif mutant.status is Status.NO_COVERAGE:
        lines.append("No test runs this code.")
    elif mutant.covered_by:
        lines.append(f"Covered by {plural(len(mutant.covered_by), 'test')}:")
        lines += [f"  {test}" for test in mutant.covered_by]
    return lines + ["The verdict was reused from an earlier run."] * mutant.reused
