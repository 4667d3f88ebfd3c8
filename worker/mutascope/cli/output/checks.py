"""Prints the results of golden cases and optimizer checks."""

from collections import Counter

import click

from mutascope.report.model import Report
from mutascope.report.sections.golden import CHECK_STATUSES
from mutascope.report.sections.optimizers import OptimizerCheck, count_results
from mutascope.text import duration, headline, plural, printable


def print_closing(report: Report, counts: str) -> None:
    click.echo(printable("\n".join([*report.notes, f"{counts} in {duration(report.seconds)}."])))


def has_failed_case(report: Report) -> bool:
    return any(case.status == "failed" for case in report.golden)


def _by_result(counts: Counter[str]) -> str:
    return ", ".join(f"{counts[name]:,} {name}" for name in (*CHECK_STATUSES, "waived") if counts[name])


def count_cases(report: Report) -> str:
    counts = Counter(case.status for case in report.golden)
    return f"{plural(len(report.golden), 'golden case')}: {_by_result(counts)}"


def print_cases(report: Report, with_passes: bool) -> None:
    for case in report.golden:
        if case.status in ("failed", "warned") or with_passes:
            used = f"  ({case.used:.1%} of its tolerance)" if case.used and case.status == "passed" else ""
            click.echo(printable(f"{case.change or case.status:8} {case.title}{used}"))
            for line in case.message.splitlines():
                click.echo(printable(f"           {line}"))


def all_checks(report: Report) -> list[OptimizerCheck]:
    return [check for target in report.optimizers for check in target.checks]


def has_failed_check(report: Report) -> bool:
    return any(check.status == "failed" for check in all_checks(report))


def count_checks(report: Report) -> str:
    checks = plural(len(all_checks(report)), "optimizer check")
    targets = plural(len(report.optimizers), "target")
    return f"{checks} of {targets}: {_by_result(count_results(report.optimizers))}"


#: The levels of detail. BRIEF adds a line for each target, DETAILED adds warnings, skips and scripts, and
#: FULL adds passed checks.
FAILURES, BRIEF, DETAILED, FULL = range(4)


def print_targets(report: Report, depth: int) -> None:
    for target in report.optimizers:
        checks = target.checks
        # If the first check is skipped, all are skipped for the same reason.
        shown = checks[:1] if checks[0].result == "skipped" else checks
        lines = [line for check in shown for line in _lines(check, depth, is_only=len(shown) == 1)]
        if lines or depth > FAILURES:
            device = "" if target.device == "cpu" else f" on {target.device}"
            suite = f" in {target.suite}" if target.suite else ""
            built = [f"  as {check.built}" for check in checks if check.built and depth >= DETAILED]
            heading = f"{target.target}{device}{suite}: {_by_result(count_results([target]))}"
            click.echo(printable("\n".join([heading, *built, *lines])))
    if depth < DETAILED and has_failed_check(report):
        click.echo("The report has a script for each failure, and `mutascope optim` on one target prints it.")


def _lines(check: OptimizerCheck, depth: int, is_only: bool) -> list[str]:
    status, message = "waived" if check.waived else check.status, check.message
    is_news = check.change or (is_only and status == "skipped" and depth >= BRIEF)
    if status != "failed" and not is_news and depth < (FULL if status == "passed" else DETAILED):
        return []
    head = f"  {check.change or status:8} {check.name}"
    if depth < DETAILED or status == "skipped":
        return [f"{head}: {headline(message, 400)}"]
    lines = [check.waived, *message.splitlines(), check.effect]
    shown = [head, *(f"           {line}" for line in lines if line)]
    if check.script and (status == "failed" or depth == FULL):
        shown += ["           To reproduce it:", "", check.script]  # not indented, so that it can be pasted
    return shown
