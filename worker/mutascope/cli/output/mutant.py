"""Prints one mutant: its diff, its verdict and its tests."""

import click

from mutascope.report import diff
from mutascope.report.kills import CRASH
from mutascope.report.lines import Lines, split_lines
from mutascope.report.model import Mutant, Report, Status, Triage
from mutascope.text import headline, plural, printable

_COLOURS = {"-": "red", "+": "green", "@": "cyan"}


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
    by, on = f" by {triage.by}" if triage.by else "", f" on {triage.at[:10]}" if triage.at else ""
    lines = [f"Marked as {triage.state}{by}{on}" + (f": {triage.note}" if triage.note else ".")]
    return [*lines, "The mark has lapsed, since its code has changed."] if triage.is_lapsed else lines


def _evidence(mutant: Mutant) -> list[str]:
    how = {test: CRASH if test in mutant.crashed_in else mutant.killed_how for test in mutant.killed_by}
    lines = [f"Killed by {test} ({way})" if way else f"Killed by {test}" for test, way in how.items()]
    lines += _triage(mutant.triage) if mutant.triage else []
    lines += _diagnosis(mutant)
    lines += [mutant.reason] if mutant.reason else []
    lines += [f"With seed {seed}: {status}" for seed, status in mutant.by_seed.items()]
    if mutant.static:
        lines.append("This code runs at import, so it is tested against the whole suite.")
    elif mutant.status is Status.NO_COVERAGE:
        lines.append("No test runs this code.")
    elif mutant.covered_by:
        lines.append(f"Covered by {plural(len(mutant.covered_by), 'test')}:")
        lines += [f"  {test}" for test in mutant.covered_by]
    return [*lines, "The verdict was reused from an earlier run."] if mutant.reused else lines


def _diagnosis(mutant: Mutant) -> list[str]:
    evidence = mutant.evidence or {}
    lines = [f"Cause: {mutant.cause}. {evidence.get('summary', '')}".rstrip()] if mutant.cause else []
    lines += [f"  {each['message']}" for each in evidence.get("weakInputs", ())[1:]]
    if assertion := evidence.get("assertion"):
        lines += [f"  {text}" for text in (assertion.get("code"), assertion.get("note")) if text]
    if not mutant.covered_by or mutant.cause == "skipped-tests":
        for each in evidence.get("tests", ()):
            lines.append(f"  {each['test']}" + (f": {headline(each['reason'])}" if "reason" in each else ""))
        lines += [f"  and {evidence['moreTests']:,} more"] if evidence.get("moreTests") else []
    return lines + ([f"Next step: {mutant.next_step}"] if mutant.next_step else [])
