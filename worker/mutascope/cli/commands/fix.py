"""The command `mutascope fix`, which writes a patch with tests that kill a run's survivors."""

import os
import shlex
from collections import Counter
from pathlib import Path
from typing import Any

import click

from mutascope.cli import options
from mutascope.cli.commands.run import halting, hiding_destination
from mutascope.cli.main import INTERRUPTED
from mutascope.errors import BadInput
from mutascope.report.document import read_report, write_report
from mutascope.report.lines import Lines
from mutascope.report.model import Mutant, Report
from mutascope.report.sections.remedies import CAVEAT, KINDS, NO_INPUT, Fix
from mutascope.text import duration, headline, plural, printable, write_atomically

_LISTED = 10


@click.command()
@options.project
@click.option("--output", "-o", metavar="PATCH", required=True, help="Write the patch here.")
@click.option("--report", metavar="FILE", help="Also write the run's report here, with its remedies.")
@options.max_time
@click.option("--python", metavar="EXE", help="The interpreter that runs the tests. [default: the run's]")
@click.option("--jobs", "-j", metavar="N", type=int, help="Replays to run at once. [default: the run's]")
def fix(path: Path, output: str, **flags: Any) -> None:
    """Write a patch with tests that are proven to kill the survivors of the checked-out code's run."""
    # Imported late, so that `--help` is quick.
    from mutascope.cli.output import display
    from mutascope.engine.fix.run import fix as run_engine
    from mutascope.engine.project.checkout import run_of_checkout
    from mutascope.report.triage import file as triage_file
    from mutascope.report.triage.marks import apply, match_report
    from mutascope.settings import load_settings, project_folder, settings_of_run

    target = options.output_path("--output", output, "the output is a patch. Try --output fix.patch")
    extra = options.report_paths(flags.pop("report"))
    if output == "-" or any(target.resolve() == each.resolve() for each in extra):
        raise BadInput(f"--output {output} will not do: the patch needs a file of its own.")
    project = project_folder(path)
    command = f"mutascope run{options.path_argument(path)}"
    last = run_of_checkout(project, _has_tested_mutants, f"Start with `{command}`.")
    stored, report = last.path, last.report
    click.echo(printable(f"Using {last.name}."), err=True)
    settings = settings_of_run(load_settings(path, {}), report.engine, flags)
    # Apply the current triage marks to a copy, so that the stored report keeps its own.
    marked = read_report(stored)
    apply(marked, match_report(marked, triage_file.read(settings.project)))
    with halting(settings.max_time) as halt:
        with display.progress() as progress, hiding_destination():
            report.fix = found = run_engine(settings, marked, progress, halt)
        if found.patch:
            write_atomically(target, found.patch.encode())
        is_stopped = halt.is_due() and not found.remedies  # if so, keep the stored run's earlier fix
        # A patch that was proven on other files may fail on the run's own, so its pages must not offer it.
        write_report(report, *([stored] if last.is_current and not is_stopped else []), *extra)
    if not last.is_current:
        click.echo(printable(f"The dashboard will not show this fix. For that, do `{command}` first."))
    for line in _summary(found, report, output, path):
        click.echo(printable(line))
    if halt.is_requested:
        raise click.exceptions.Exit(INTERRUPTED)


def _has_tested_mutants(report: Report) -> bool:
    """False for a retest of one mutant, and for a run of checks alone."""
    return "pytestArgs" in report.engine and "seeds" in report.engine and "id" not in report.scope


def _summary(found: Fix, report: Report, output: str, project: Path) -> list[str]:
    total = len(found.killed) + len(found.left)
    remedies = [f"{len(each.mutants):>3}  {KINDS[each.kind]:<17}  {each.test}" for each in found.remedies]
    lines = _listed("Remedies, and the survivors that they kill:", remedies, most=100)
    places = {mutant.id: (path, mutant) for path, mutant in report.mutants()}
    searched = {id: reason for id, reason in found.left.items() if reason.startswith(NO_INPUT)}
    title = "No input was found that kills these, but one may exist. See one with `mutascope show ID`:"
    lines += _listed(title, [f"{id}  {_edit(report, *places[id])}  {why}" for id, why in searched.items()])
    lines += _listed("Skipped calls:", [f"{name}: {reason}" for name, reason in found.skipped.items()])
    reasons = Counter(reason for id, reason in found.left.items() if id not in searched).most_common()
    others = [f"{count:>3}  {reason}" for reason, count in reasons]
    lines += _listed("Other survivors without a remedy:", others)
    lines += found.notes
    if not found.patch:
        why = f"No remedy was proven for {plural(total, 'survivor')}. " if total else ""
        older = ", and the file there is an older one" if os.path.exists(output) else ""
        return [*lines, f"{why}No patch was written{older}."]
    is_recorded = any(each.kind not in ("assert", "tolerance") for each in found.remedies)
    cost = f" The new tests take {found.test_seconds:.2f} s." if is_recorded else ""
    command = "git" if project == Path() else f"git -C{options.path_argument(project)}"
    patch = shlex.quote(output if project == Path() else os.path.abspath(output))
    return [
        *lines,
        f"The patch kills {len(found.killed):,} of {plural(total, 'survivor')}, "
        f"and was made in {duration(found.seconds)}.{cost}",
        *([CAVEAT] if is_recorded else []),
        f"Read it, then: {command} apply {patch}",
    ]


def _listed(title: str, rows: list[str], most: int = _LISTED) -> list[str]:
    more = [f"and {len(rows) - most:,} more; `mutascope serve` shows all"] if len(rows) > most else []
    return [title, *(f"  {row}" for row in (*rows[:most], *more)), ""] if rows else []


def _edit(report: Report, path: str, mutant: Mutant) -> str:
    old = Lines(report.files[path].source).between(mutant.start, mutant.end)
    return f"{path}:{mutant.start.line}  {headline(old, 30)!r} -> {headline(mutant.replacement, 30)!r}"
