"""The command `mutascope lint`, which finds weak tests from their source."""

import os
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING

import click

from mutascope import git
from mutascope.cli import options
from mutascope.errors import BadInput, CannotJudge
from mutascope.report.document import write_report
from mutascope.report.model import Report
from mutascope.report.sections.findings import Finding
from mutascope.report.survivor_findings import merge_findings
from mutascope.text import duration, plural, printable, storable, suggestion

if TYPE_CHECKING:
    from mutascope.lint.projects import LintProject

#: This scope marks the report as lint only, so that it is never used for the project's score.
SCOPE = {"only": "lint"}


@click.command()
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=options.ANY_PATH)
@click.option("--rule", "chosen", metavar="RULE", multiple=True, help="Apply only this rule. [default: all]")
@click.option("--skip-rule", "skipped", metavar="RULE", multiple=True, help="Leave this rule out.")
@click.option("--report", metavar="FILE", help="Also write the findings as a report.")
@click.option("--fail", is_flag=True, help="Exit with 1 if there is a finding.")
def lint(
    paths: tuple[Path, ...], chosen: tuple[str, ...], skipped: tuple[str, ...], report: str | None, fail: bool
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
        raise BadInput("--report names a file that is to be read.")
    projects = find_projects(paths or [Path()])
    top = Path(os.path.commonpath([project.root for project in projects]))
    found, tests = _new_report(top), 0
    for project in projects:
        tests += _read(project, top, rules, found)
    for path, cause in found.skipped_files.items():
        click.echo(printable(f"Skipped {_shown(top, path)}: {cause}"), err=True)
    if not tests and not found.findings:
        raise CannotJudge(f"Found no tests in {', '.join(map(str, paths)) or top}. {_hint(found, projects)}")
    findings, found.findings = found.findings, merge_findings(found.findings, ())
    found.seconds = monotonic() - began
    write_report(found, *extra)
    _print(findings, top)
    counts = Counter(finding.rule for finding in found.findings)
    parts = ", ".join(f"{count:,} {rule}" for rule, count in counts.items())
    total = f"{plural(len(found.findings), 'finding')} ({parts})" if counts else "No findings"
    click.echo(f"{total} in {plural(tests, 'test')}, {duration(found.seconds)}.", err=True)
    if fail and findings:
        raise click.exceptions.Exit(1)


def _hint(report: Report, projects: list["LintProject"]) -> str:
    for path, cause in report.skipped_files.items():
        return f"{path} cannot be read: {cause}."
    if any(project.tests for project in projects):
        return "No function or class there is named as pytest's settings ask."
    return "A file that pytest's settings do not match is read if you name it."


def _rules(given: tuple[str, ...], known: tuple[str, ...]) -> set[str]:
    names = [name.strip() for each in given for name in each.split(",")]
    for name in names:
        if name not in known:
            raise BadInput(f"lint has no rule {name!r}. {suggestion(name, known)}")
    return set(names)


def _new_report(top: Path) -> Report:
    return Report(
        project=storable(top.name) or "root",
        started=datetime.now(UTC).isoformat(timespec="microseconds"),
        commit=git.line(top, "rev-parse", "--verify", "--quiet", "HEAD"),
        branch=git.line(top, "symbolic-ref", "--short", "--quiet", "HEAD"),
        scope=dict(SCOPE),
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


def _print(findings: list[Finding], top: Path) -> None:
    """Print the findings. A line that several tests share, as in a helper, is printed once."""
    places: dict[tuple[str, int | None, str, str], list[Finding]] = {}
    for each in findings:
        places.setdefault((each.path, each.line, each.rule, each.message), []).append(each)
    for (path, line, rule, message), (first, *others) in places.items():
        test = first.test.removeprefix(f"{path}::") + (f" and {len(others):,} more" if others else "")
        click.echo(printable(f"{_shown(top, path)}:{line}: {rule} {test}: {message} {first.next_step}"))
        click.echo(printable(f"    {first.code}"))


def _shown(top: Path, path: str) -> str:
    """Return the path relative to the working directory if possible, so that an editor can open it."""
    whole = top / path
    shown = whole.relative_to(Path.cwd()) if whole.is_relative_to(Path.cwd()) else whole
    return str(shown).replace("\n", "\\n")
