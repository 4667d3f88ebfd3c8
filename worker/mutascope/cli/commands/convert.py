"""The command `mutascope convert`, which converts a report from one format into another."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import click

from mutascope.cli import options
from mutascope.errors import BadInput
from mutascope.report.model import SURVIVORS, Report, total, whole_score_text
from mutascope.text import plural, printable, suggestion, write_atomically


@click.command("convert")
@click.argument("file", type=click.Path(allow_dash=True, readable=False))
@click.option("--report", "output", metavar="FILE", help="Write here, not to standard output.")
@click.option(
    "--to",
    metavar="FORMAT",
    default="report",
    help="report (the default), sarif, junit, codequality, markdown or badge.",
)
def convert(file: str, output: str | None, to: str) -> None:
    """Convert a report of any known format. FILE may be a folder, an archive, or - for stdin."""
    # Imported late, so that `--help` is quick.
    from mutascope.formats.exports import FORMATS

    if to not in FORMATS:
        raise BadInput(f"--to {to} is not a format. {suggestion(to, FORMATS)}")
    targets = options.report_paths(None if output == "-" else output)
    if targets and _is_input(targets[0], file):
        raise BadInput(f"--report {output} would overwrite the input. Name another file.")
    report = _read(file)
    data = FORMATS[to].render(report)
    if targets:
        write_atomically(targets[0], data)
    else:
        click.echo(data, nl=False)
    click.echo(printable(_summary(report)), err=True)


def _is_input(target: Path, file: str) -> bool:
    if not target.is_file():
        return False
    try:
        if os.path.isdir(file):
            return target.resolve().is_relative_to(Path(file).resolve())
        return os.path.samestat(target.stat(), os.fstat(0) if file == "-" else os.stat(file))
    except OSError:
        return False


def _read(file: str) -> Report:
    from mutascope.formats.importers import read_any

    if file != "-":
        return read_any(Path(file), root=Path.cwd())
    with tempfile.NamedTemporaryFile() as spool:
        shutil.copyfileobj(sys.stdin.buffer, spool)
        spool.flush()
        return read_any(Path(spool.name), name="Standard input", root=Path.cwd())


def _summary(report: Report) -> str:
    counts, parts = report.counts, []
    if counts or report.files:
        files = f" in {plural(len(report.files), 'file')}" if report.files else ""
        parts += [plural(counts.total(), "mutant") + files, plural(total(counts, SURVIVORS), "survivor")]
    if report.score is not None:
        parts.append(f"score {whole_score_text(report)}")
    elif parts:
        parts.append(
            "no score, since the report lists only survivors" if report.survivors_only else "no score"
        )
    if report.test_results:
        parts.append(plural(len(report.test_results), "test result"))
    if report.coverage:
        parts.append(f"coverage of {plural(len(report.coverage), 'file')}")
    if report.golden or report.optimizers:
        parts += [plural(len(report.golden), "golden case"), plural(len(report.optimizers), "optimizer")]
    if not report.complete:
        parts.append("incomplete")
    return f"{report.tool or 'Mutascope'}: {', '.join(parts) or 'no mutants'}."
