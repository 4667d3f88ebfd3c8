"""Prints one mutant: its diff, its verdict and its tests."""

import ast

import click

from mutascope.report import diff
from mutascope.report.kills import CRASH
from mutascope.report.lines import Lines, split_lines
from mutascope.report.model import Mutant, Position, Report, Status, Triage
from mutascope.report.sections.evidence import LEVELS
from mutascope.report.wording import STATUS_LABELS
from mutascope.syntax.parser import try_parse
from mutascope.text import headline, plural, printable

_COLOURS = {"-": "red", "+": "green", "@": "cyan"}


def print_mutant(report: Report, file: str, mutant: Mutant) -> None:
    where = f" in {mutant.function}" if mutant.function else ""
    click.secho(printable(f"{STATUS_LABELS[mutant.status]}  {mutant.id}  {mutant.operator}"), bold=True)
    click.echo(printable(f"{file}:{mutant.start.line}{where}\n"))
    source = Lines(report.files[file].source)
    patch = diff.unified(file, source, diff.hunk(source, mutant.start, mutant.end, mutant.replacement))
    for number, line in enumerate(split_lines(patch)):
        click.secho(printable(line.rstrip("\r\n")), fg=_COLOURS.get(line[0]) if number > 1 else None)
    click.echo()
    for line in _evidence(mutant, source):
        click.echo(printable(line))


def by_seed(mutant: Mutant) -> list[str]:
    labels = {status.value: label for status, label in STATUS_LABELS.items()}
    return [f"{seed}: {labels.get(status, status)}" for seed, status in mutant.by_seed.items()]


def _triage(triage: Triage) -> list[str]:
    by, on = f" by {triage.by}" if triage.by else "", f" on {triage.at[:10]}" if triage.at else ""
    lines = [f"Marked as {triage.state}{by}{on}" + (f": {triage.note}" if triage.note else ".")]
    return [*lines, "The mark is outdated, because its function has changed."] if triage.is_lapsed else lines


def _evidence(mutant: Mutant, source: Lines) -> list[str]:
    how = {test: CRASH if test in mutant.crashed_in else mutant.killed_how for test in mutant.killed_by}
    lines = [f"Killed by {test} ({way})" if way else f"Killed by {test}" for test, way in how.items()]
    lines += _triage(mutant.triage) if mutant.triage else []
    lines += _diagnosis(mutant)
    lines += [mutant.reason] if mutant.reason else []
    lines += [f"With seed {each}" for each in by_seed(mutant)]
    if mutant.static and _runs_at_import(mutant, source):
        lines.append("This code runs at import, so any test that imports it may notice a change.")
    elif mutant.static:
        lines.append(
            "This code may be called outside any test, as during import, "
            "so any test that imports it may notice a change."
        )
    elif mutant.status is Status.NO_COVERAGE:
        lines.append("No test runs this code.")
    elif mutant.covered_by:
        lines.append(f"Covered by {plural(len(mutant.covered_by), 'test')}:")
        lines += [f"  {test}" for test in mutant.covered_by]
    return [*lines, "The verdict was reused from an earlier run."] if mutant.reused else lines


def _runs_at_import(mutant: Mutant, source: Lines) -> bool:
    """Whether the mutant is known to lie outside the body of every function and lambda."""
    tree = try_parse(source.text)
    if tree is None:
        return False
    line = mutant.start.line
    before = source.between(Position(line, 1), mutant.start)
    start = line, len(before.encode(errors="replace"))  # `ast` counts columns in bytes
    for node in ast.walk(tree):
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)):
            first = node.body if isinstance(node, ast.Lambda) else node.body[0]
            # A nested definition begins at its first decorator's `@`, before the place that `ast` gives.
            decorators = getattr(first, "decorator_list", ())
            begin = (decorators[0].lineno, 0) if decorators else (first.lineno, first.col_offset)
            if begin <= start < (node.end_lineno or 0, node.end_col_offset or 0):
                return False
    return True


def values_table(mutant: Mutant) -> list[str]:
    """The values that the mutant changed, beside the original's. The long names come last."""
    pairs = (mutant.evidence or {}).get("values", ())
    rows = [
        [headline(each[name], 140) for name in ("original", "mutant", "name")] + [each["at"]]
        for each in pairs
    ]
    widths = [max(len("Original"), *(len(row[column]) for row in rows)) for column in (0, 1)] if rows else []
    lines = [("Original", "Mutant", "")] if rows else []
    lines += [(original, changed, f"{name}, {LEVELS.get(at, at)}") for original, changed, name, at in rows]
    return [f"    {one:{widths[0]}}  {other:{widths[1]}}  {name}".rstrip() for one, other, name in lines]


def _diagnosis(mutant: Mutant) -> list[str]:
    evidence = mutant.evidence or {}
    lines = [f"Cause: {mutant.cause}. {evidence.get('summary', '')}".rstrip()] if mutant.cause else []
    lines += values_table(mutant)
    lines += [f"  {each['message']}" for each in evidence.get("weakInputs", ())[1:]]
    if assertion := evidence.get("assertion"):
        lines += [f"  {text}" for text in (assertion.get("code"), assertion.get("note")) if text]
    if not mutant.covered_by or mutant.cause == "skipped-tests":
        for each in evidence.get("tests", ()):
            lines.append(f"  {each['test']}" + (f": {headline(each['reason'])}" if "reason" in each else ""))
        lines += [f"  and {evidence['moreTests']:,} more"] if evidence.get("moreTests") else []
    return lines + ([f"Next step: {mutant.next_step}"] if mutant.next_step else [])
