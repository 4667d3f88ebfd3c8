"""The command `mutascope list`, which lists a project's mutants without running tests."""

import contextlib
import functools
from pathlib import Path
from typing import Any

import click

from mutascope.cli import options
from mutascope.errors import BadInput
from mutascope.report.document import write_report
from mutascope.report.lines import Lines
from mutascope.report.model import Status
from mutascope.text import headline, plural, printable

_WIDTH = 40


@click.command("list")
@options.project
@options.selecting
def list_mutants(path: Path, **flags: Any) -> None:
    """List a project's mutants without running any test."""
    # Imported late, so that `--help` is quick.
    from mutascope.cli.output.summary import print_skipped
    from mutascope.engine.project import catalogue
    from mutascope.engine.project.interpreter import find_interpreter
    from mutascope.mutate.ignore.rules import IGNORED_BY
    from mutascope.settings import load_settings

    settings = load_settings(path, flags)
    paths = options.report_paths(flags["report"])  # never overwrite the settings' report file
    interpreter = functools.cache(lambda: find_interpreter(settings.project, settings.python))

    def newer(text: str) -> str:
        with contextlib.suppress(BadInput):
            return interpreter().syntax_error(text)
        return "no interpreter"

    report, found = catalogue.new_report(settings), catalogue.find_mutants(settings, newer)
    catalogue.fill(report, found, found.candidates)
    report.complete = False
    write_report(report, *paths)
    print_skipped(report)
    for name, file in report.files.items():
        source, rows = Lines(file.source), []
        for mutant in file.mutants:
            old = source.between(mutant.start, mutant.end)
            change = f"{_short(old)} -> {_short(mutant.replacement)}"
            why = mutant.reason.removeprefix(IGNORED_BY)
            note = f"  (ignored: {why})" if mutant.ignored_by else ""
            place = f"{name}:{mutant.start.line}"
            rows.append(printable(f"{mutant.id}  {place}  {mutant.operator}  {change}{note}"))
        click.echo("\n".join(rows), nl=bool(rows))
    ignored = report.counts[Status.IGNORED]
    mutants, files = plural(len(found.candidates), "mutant"), plural(len(report.files), "file")
    click.echo(f"{mutants} in {files}, {ignored:,} of them ignored.", err=True)


def _short(code: str) -> str:
    return headline(" ".join(code.split()), _WIDTH) or "(nothing)"
