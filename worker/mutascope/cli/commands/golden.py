"""The command `mutascope golden`, which runs golden cases without mutants."""

from pathlib import Path
from typing import Any

import click

from mutascope.cli import options
from mutascope.cli.output import checks
from mutascope.errors import BadInput, CannotJudge
from mutascope.report import folder
from mutascope.report.document import write_report
from mutascope.report.sections.check_scope import ALL_CHECKS, SUITE_ARGUMENTS

#: With more cases than this, those that passed are only counted.
_LISTED = 40


@click.command(cls=options.WithPytestArguments)
@click.argument("data", required=False)
@click.option("--target", metavar="MODULE:FUNCTION", help="The function to call for each case of DATA.")
@click.option("--set", "chosen", metavar="NAME", help="The set of cases, if DATA has several.")
@options.suite_python
@options.report
@click.option("--rtol", type=float, help="Relative tolerance. [default: by dtype]")
@click.option("--atol", type=float, help="Absolute tolerance. [default: by dtype]")
@options.devices
@click.option("--ranks", metavar="N", type=int, help="Run each case on N ranks.")
@click.option("--per-rank", metavar="KEY[:AXIS]", multiple=True, help="A key that has a value for each rank.")
@click.option("--timeout", metavar="SECONDS", type=float, help="For one case. [default: 300]")
@click.option("--update", is_flag=True, help="Without DATA: record and rewrite the fixture's goldens.")
def golden(
    data: str | None,
    python: str | None,
    report: str | None,
    update: bool,
    pytest_args: list[str] | None,
    **suite: Any,
) -> None:
    """Check numeric code against stored values.

    Without DATA, it runs the project's declared suites and its tests that use `golden` or `parity`.
    """
    # Imported late, so that `--help` is quick.
    from mutascope.cli.output import display
    from mutascope.engine.checks.runs import run_goldens
    from mutascope.settings import Settings, load_settings

    given = {name: value for name, value in suite.items() if value not in (None, ())}
    if data is None and given:
        raise click.UsageError("These flags describe the suite in DATA. Name that file.")
    if data is not None and (update or pytest_args):
        raise click.UsageError(
            "DATA cannot be combined with --update or with pytest's arguments. A data file is never written."
        )
    extra = options.report_paths(report)
    settings = load_settings(Path(), {"python": python, "pytest_args": pytest_args})
    if data is not None:
        if extra and extra[0].resolve() == Path(data).resolve():
            raise BadInput("--report names the data file.")
        suites = {Path(data).stem: _suite(data, given)}
        settings = Settings(settings.project, python=settings.python, golden=suites)
    with display.progress() as progress:
        found = run_goldens(settings, progress, is_alone=data is not None, update=update)
    if data is not None and not found.golden:
        raise BadInput(f"The target {given['target']} does not import: its module skips itself.")
    if not found.golden:
        raise CannotJudge(
            f"There are no golden cases in {settings.project}. Name a data file and its --target, "
            "declare a suite in the settings, or use the fixtures `golden` and `parity` in a test."
        )
    found.engine[ALL_CHECKS] = data is None and not pytest_args
    if data is not None:
        found.engine[SUITE_ARGUMENTS] = [data, *options.given_flags("report", "python")]
    write_report(found, folder.new_run_path(settings.project), *extra)
    checks.print_cases(found, with_passes=len(found.golden) <= _LISTED)
    checks.print_closing(found, checks.count_cases(found))
    if checks.has_failed_case(found):
        raise click.exceptions.Exit(1)
    if all(case.status == "skipped" for case in found.golden):
        raise CannotJudge("Every golden case is skipped.")


def _suite(data: str, given: dict[str, Any]) -> dict[str, Any]:
    from mutascope.golden.suites.settings import read_suite

    if "target" not in given:
        raise click.UsageError("Name the function to call for each case with --target MODULE:FUNCTION.")
    pairs = (each.partition(":") for each in given.pop("per_rank", ()))
    axes = {key: int(axis) if axis.isdecimal() else axis or 0 for key, _, axis in pairs}
    table = {"data": data, "set": given.pop("chosen", None), "per-rank": axes, **given}
    table["devices"] = list(given.get("devices", ()))
    table = {name: value for name, value in table.items() if value not in (None, {}, [])}
    read_suite("", table)
    return table
