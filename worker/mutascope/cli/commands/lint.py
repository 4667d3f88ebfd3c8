"""The command `mutascope lint`, which finds weak tests from their source."""

import os
from datetime import UTC, datetime
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING

import click

from mutascope import git
from mutascope.cli import options
from mutascope.cli.output.lint import lines, shown_path
from mutascope.errors import BadInput, CannotJudge
from mutascope.report.document import write_report
from mutascope.report.finding_groups import severities_text
from mutascope.report.model import Report
from mutascope.report.sections.findings import LINT_SCOPE, NOTE, SEVERITIES, Finding
from mutascope.report.survivor_findings import merge_findings
from mutascope.report.working_tree import uncommitted_files
from mutascope.text import duration, plural, printable, storable, suggestion

if TYPE_CHECKING:
    from mutascope.lint.projects import LintProject

_SEVERITY = click.Choice(SEVERITIES)


@click.command()
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=options.ANY_PATH)
@click.option("--rule", "chosen", metavar="RULE", multiple=True, help="Apply only this rule. [default: all]")
@click.option("--skip-rule", "skipped", metavar="RULE", multiple=True, help="Leave this rule out.")
@click.option("--severity", type=_SEVERITY, default=NOTE, help="Leave out findings that are less severe.")
@click.option("--all", "shows_all", is_flag=True, help="Print every finding in full, and group no repeats.")
@click.option(
    "--format",
    "output",
    type=click.Choice(("text", "json", "sarif", "junit", "markdown")),
    default="text",
    help="What to print. json is the report. [default: text]",
)
@click.option("--report", metavar="FILE", help="Also write the findings as a report.")
@click.option("--fail-on", type=_SEVERITY, help="Exit with 1 if a finding is at least this severe.")
@click.option("--fail", is_flag=True, help="Exit with 1 if there is any finding, like --fail-on note.")
def lint(
    paths: tuple[Path, ...],
    chosen: tuple[str, ...],
    skipped: tuple[str, ...],
    severity: str,
    shows_all: bool,
    output: str,
    report: str | None,
    fail_on: str | None,
    fail: bool,
) -> None:
    """Find weak tests from their source, without running or importing anything.

    PATH is a project, a folder in one, or a file of any name.
    """
    # Imported late, so that `--help` is quick.
    from mutascope.lint import RULES
    from mutascope.lint.projects import find_projects

    began, rules = monotonic(), (_rules(chosen, RULES) or set(RULES)) - _rules(skipped, RULES)
    if not rules:
        raise BadInput("--skip-rule leaves no rule to apply.")
    extra = options.report_paths(report)
    if any(each.resolve() == path.resolve() for each in extra for path in paths):
        raise BadInput("--report would overwrite a file that is being linted.")
    projects = find_projects(paths or [Path()])
    top = Path(os.path.commonpath([project.root for project in projects]))
    found, tests = _new_report(top), 0
    for project in projects:
        tests += _read(project, top, rules, found)
    for path, cause in found.skipped_files.items():
        click.echo(printable(f"Skipped {shown_path(top, path)}: {cause}"), err=True)
    if not tests and not found.findings:
        raise CannotJudge(f"Found no tests in {', '.join(map(str, paths)) or top}. {_hint(found, projects)}")
    found.findings = merge_findings(_at_least(severity, found.findings), ())
    found.seconds = monotonic() - began
    write_report(found, *extra)
    _print(found, top, output, shows_all)
    count = len(found.findings)
    total = f"{plural(count, 'finding')} ({severities_text(found.findings)})" if count else "No findings"
    click.echo(f"{total} in {plural(tests, 'test')}, {duration(found.seconds)}.", err=True)
    if (fail or fail_on) and _at_least(fail_on or NOTE, found.findings):
        raise click.exceptions.Exit(1)


def _at_least(severity: str, findings: list[Finding]) -> list[Finding]:
    return [each for each in findings if SEVERITIES.index(each.severity) <= SEVERITIES.index(severity)]


def _hint(report: Report, projects: list["LintProject"]) -> str:
    for path, cause in report.skipped_files.items():
        return f"{path} cannot be read: {cause}."
    if any(project.tests for project in projects):
        return "No function or class there matches pytest's name patterns for tests."
    return "A file that pytest's settings do not match is read if you name it."


def _rules(given: tuple[str, ...], known: tuple[str, ...]) -> set[str]:
    names = [name.strip() for each in given for name in each.split(",")]
    for name in names:
        if name not in known:
            raise BadInput(f"lint has no rule {name!r}. {suggestion(name, known)}")
    return set(names)


def _new_report(top: Path) -> Report:
    commit = git.commit_of(top, "HEAD")
    return Report(
        project=storable(top.name) or "root",
        started=datetime.now(UTC).isoformat(timespec="microseconds"),
        commit=commit,
        uncommitted=bool(commit and uncommitted_files(top)),
        branch=git.line(top, "symbolic-ref", "--short", "--quiet", "HEAD"),
        scope=dict(LINT_SCOPE),
    )


def _read(project: "LintProject", top: Path, rules: set[str], report: Report) -> int:
    """Add a project's findings to the report, with paths relative to `top`. Return its number of tests."""
    from mutascope.lint import Linter

    linter = Linter(project.files, project.conventions, project.tests)
    prefix = "" if project.root == top else f"{project.root.relative_to(top).as_posix()}/"
    for path in project.tests:
        for each in sorted(linter.findings(path), key=lambda each: (each.path != path, each.path, each.line)):
            if each.rule in rules:
                report.findings.append(Finding.of(each, test=prefix + each.test, path=prefix + each.path))
    causes = {**linter.unreadable, **project.files.unreadable}
    report.skipped_files |= {prefix + path: cause for path, cause in causes.items()}
    return sum(len(linter.tests(path)) for path in project.tests)


def _print(report: Report, top: Path, output: str, shows_all: bool) -> None:
    if output == "text":
        for line in lines(report.findings, top, shows_all):
            click.echo(printable(line))
        return
    from mutascope.formats.exports import FORMATS

    click.echo(FORMATS["report" if output == "json" else output].render(report), nl=False)
