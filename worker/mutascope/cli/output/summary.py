"""Prints the summary at the end of a run."""

import sys
from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import Path

import click
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from mutascope.cli.options import path_argument
from mutascope.cli.output import checks, diagnosis
from mutascope.cli.output.diagnosis import listing
from mutascope.cli.output.mutant import by_seed, print_mutant
from mutascope.mutate.regions import SCOPE_KEY
from mutascope.report.model import (
    Report,
    Status,
    adjusted_score_text,
    file_rank,
    score_text,
    tested,
    total,
    whole_score_text,
)
from mutascope.report.sections.estimate import Estimate
from mutascope.report.wording import COLUMNS, MARKED, TERMS, killed_text, survivors_text
from mutascope.text import duration, headline, plural, printable

#: These columns are shown only if they have a mutant.
_RARE_COLUMNS = ("Ignored", "No verdict")
_MOST_FILES = 25
_MORE_TERMS = (
    "Not covered means that no test runs it. The score is the share of tested mutants that were killed."
)


def print_run(report: Report, path: Path, was_interrupted: bool, provisional: Collection[str] = ()) -> None:
    """`provisional` has the ids of the mutants that had only passed their likeliest tests at the end."""
    print_skipped(report)
    if "id" in report.scope:
        print_mutant(report, *next(report.mutants()))
        return
    if report.counts:
        _print_table(report)
        click.echo(f"{survivors_text(report.counts)}. {killed_text(report.counts)}.")
        click.echo(f"{TERMS}\n{_MORE_TERMS}\n")
    for lines in diagnosis.sections(report):
        click.echo("\n".join(map(printable, lines)) + "\n")
    if report.golden:
        checks.print_cases(report, with_passes=False)
        click.echo(f"{checks.count_cases(report)}.")
    if report.optimizers:
        checks.print_targets(report, checks.FAILURES)
        click.echo(f"{checks.count_checks(report)}.")
    for line in _remarks(report, was_interrupted, provisional):
        click.echo(printable(line))
    survivors = (mutant for _, mutant in report.mutants() if mutant.status is Status.SURVIVED)
    if first := next((mutant for mutant in survivors if not mutant.is_dismissed), None):
        where = path_argument(path)
        click.echo(f"See the survivors: mutascope serve{where}")
        click.echo(f"Or just one: mutascope show {first.id}{where}")


def print_skipped(report: Report) -> None:
    for file, reason in report.skipped_files.items():
        click.echo(printable(f"Skipped {file}: {reason}"), err=True)
    left_out = [f"{path}: {reason}" for path, reason in report.changes.left_out.items()]
    for line in listing(f"Left out {plural(len(left_out), 'changed file')}:", left_out):
        click.echo(printable(line), err=True)


def _print_table(report: Report) -> None:
    shown = {
        name: kinds
        for name, kinds in COLUMNS.items()
        if name not in _RARE_COLUMNS or total(report.counts, kinds)
    }
    table = Table(box=box.SIMPLE_HEAD if sys.stdout.isatty() else None, pad_edge=False, show_edge=False)
    table.add_column("File", overflow="fold")
    for name in (*shown, "Score"):
        table.add_column(name, justify="right", no_wrap=True)

    def add(name: str, counts: Mapping[str, int], stated: Estimate | None, style: str = "") -> None:
        numbers = (f"{total(counts, kinds):,}" for kinds in shown.values())
        table.add_row(Text(printable(name)), *numbers, score_text(counts, stated), style=style)

    files = {name: file.counts for name, file in report.files.items() if file.mutants}
    names = sorted(files, key=lambda name: (file_rank(files[name]), name))
    untried = set()
    if len(files) > _MOST_FILES or (report.drawn and len(files) > 1):
        untried = {name for name in files if set(+files[name]) <= {Status.PENDING, Status.IGNORED}}
    names = [name for name in names if name not in untried]
    for name in names[:_MOST_FILES]:
        add(name, files[name], None if len(files) > 1 else report.estimate)
    if len(names) > _MOST_FILES:
        table.add_row(f"and {plural(len(names) - _MOST_FILES, 'more file')}", style="dim")
    if untried:
        table.add_row(f"and {plural(len(untried), 'file')} without a verdict", style="dim")
    if len(files) > 1:
        add("Total", report.counts, report.estimate, "bold")
    click.echo()
    Console(width=None if sys.stdout.isatty() else 10_000, highlight=False).print(table)
    click.echo()


def _remarks(report: Report, was_interrupted: bool, provisional: Collection[str]) -> list[str]:
    mutants = list(report.mutants())
    aside = [finding for finding in report.findings if finding.is_set_aside]
    rows = [f"{each.severity:7}  {each.rule:5}  {each.test}: {headline(each.message, 100)}" for each in aside]
    lines = listing(f"Excluded {plural(len(aside), 'failing or flaky test')} from the run:", rows)
    varying = [
        f"{mutant.id}  {file}:{mutant.start.line}  " + ", ".join(by_seed(mutant))
        for file, mutant in mutants
        if mutant.by_seed
    ]
    lines += listing(f"The random seed decides the verdict of {plural(len(varying), 'mutant')}:", varying)
    seeds = report.engine.get("seeds", ())
    if not varying and len(seeds) > 1 and report.complete:
        lines.append(f"No verdict differs between the {len(seeds)} seeds.")
    errors = [f"{m.id}  {headline(m.reason, 100)}" for _, m in mutants if m.status is Status.RUNTIME_ERROR]
    lines += listing(f"{plural(len(errors), 'mutant')} got no verdict because of an error:", errors)
    lines += report.notes + _triage(report)
    if regions := report.scope.get(SCOPE_KEY):
        lines.append(f"Some files were mutated only in part: {regions}.")
    if not report.complete:
        lines += _why_incomplete(report, was_interrupted, provisional)
    if not mutants and report.complete:
        since = report.scope.get("since")
        nothing = (
            f"There are no mutants in the code that has changed since {since}."
            if since
            else "There are no mutants."
        )
        return [*lines, nothing]
    reused = sum(mutant.reused for _, mutant in mutants)
    adjusted = f", adjusted {adjusted_score_text(report)}" if report.dismissed else ""
    closing = f"Score {whole_score_text(report)}{adjusted}: {plural(len(mutants), 'mutant')}"
    if ignored := report.counts[Status.IGNORED]:
        closing += f" ({ignored:,} ignored)"
    closing += f" in {duration(report.seconds)}"
    return [*lines, closing + (f", {plural(reused, 'verdict')} reused." if reused else ".")]


def _why_incomplete(report: Report, was_interrupted: bool, provisional: Collection[str]) -> list[str]:
    pending, drawn = report.counts[Status.PENDING], report.drawn
    unconfirmed = sum(
        each.status is Status.PENDING and each.id in provisional for _, each in report.mutants()
    )
    if report.sample and not (was_interrupted or unconfirmed):
        population = plural(tested(report.counts) + pending, "mutant")
        return [f"This is a random sample of {drawn:,} of {population}. Run without --sample to test all."]
    why = "Interrupted" if was_interrupted else "Out of time"
    left = f", with {plural(pending, 'mutant')} not tested yet" if pending else ""
    if drawn:
        left = f", with {plural(tested(report.counts), 'verdict')} for a sample of {drawn:,}"
    lines = []
    if unconfirmed:
        passed = (
            "passed its likeliest tests and is"
            if unconfirmed == 1
            else "passed their likeliest tests and are"
        )
        lines.append(
            f"{plural(unconfirmed, 'mutant')} {passed} left without a verdict, "
            "since other tests have not run."
        )
    return [*lines, f"{why}{left}. Run again to resume."]


def _triage(report: Report) -> list[str]:
    marked = [(file, mutant, mutant.triage) for file, mutant in report.mutants() if mutant.triage]
    states = Counter(triage.state for _, _, triage in marked if not triage.is_lapsed)
    tally = ", ".join(f"{count:,} {state}" for state, count in sorted(states.items()))
    lapsed = [
        f"{m.id}  {file}:{m.start.line}  was {triage.state}" for file, m, triage in marked if triage.is_lapsed
    ]
    title = f"{plural(len(lapsed), 'outdated triage mark')}, because the marked function has changed:"
    lines = [f"Survivors marked in triage: {tally}."] if tally else []
    lines += [f"The adjusted score leaves out those that are {MARKED}."] if report.dismissed else []
    return lines + listing(title, lapsed)
