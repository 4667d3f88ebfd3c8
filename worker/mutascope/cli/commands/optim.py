"""The command `mutascope optim`, which runs the checks of optimizers, schedulers, scalers and averagers."""

import ast
import json
from pathlib import Path
from typing import Any

import click

from mutascope.cli import options
from mutascope.cli.output import checks
from mutascope.errors import BadInput, CannotJudge
from mutascope.report import folder
from mutascope.report.document import write_report
from mutascope.report.sections.check_scope import ALL_CHECKS, SUITE_ARGUMENTS

#: With more targets than this, the output is shortened to a line for each target and each failure.
_FEW = 3
#: The options that are left out of the command which repeats one check of one target.
_NOT_FOR_ONE_CHECK = ("python", "report", "update", "checks", "exclude", "jobs", "verbose")


@click.command(cls=options.WithPytestArguments)
@click.argument("target", metavar="[MODULE:CLASS | PACKAGE]...", nargs=-1)
@options.suite_python
@options.report
@click.option("--arg", "arguments", metavar="NAME=VALUE", multiple=True, help="An argument, such as lr=0.1.")
@click.option("--wraps", metavar="MODULE:CLASS", help="The optimizer to wrap or schedule. [default: Adam]")
@click.option("--reference", metavar="MODULE:CLASS", help="An optimizer whose every step it must follow.")
@click.option(
    "--reference-arg",
    "reference_arguments",
    metavar="NAME=VALUE",
    multiple=True,
    help="An argument that only the reference gets.",
)
@click.option("--golden", metavar="FOLDER", help="Compare every step with what is recorded there.")
@click.option("--update", is_flag=True, help="Record and rewrite the goldens.")
@click.option("--rtol", type=float, help="For the reference and the golden. [default: 1e-6]")
@click.option("--expect", metavar="NAME=VALUE", multiple=True, help="Such as shared=false or values.step=20.")
@click.option("--check", "checks", metavar="NAME", multiple=True, help="Run only this check.")
@click.option("--enable", metavar="NAME", multiple=True, help="Also run this opt-in check, or `all`.")
@click.option("--strict", is_flag=True, default=None, help="Let warnings fail.")
@click.option("--waive", metavar="CHECK=REASON", multiple=True, help="Accept a known failure.")
@click.option("--kind", metavar="KIND", help="optimizer, scheduler, scaler or averager. [default: as found]")
@click.option("--exclude", metavar="CLASS", multiple=True, help="Leave out a class of the package.")
@options.devices
@click.option("--timeout", metavar="SECONDS", type=float, help="For one check. [default: 60]")
@click.option(
    "--jobs", "-j", metavar="N", type=int, help="Targets to check at once. [default: the cores, up to 8]"
)
@click.option("--verbose", "-v", is_flag=True, help="List every check, with the scripts of warnings too.")
def optim(
    python: str | None,
    report: str | None,
    update: bool,
    jobs: int | None,
    verbose: bool,
    pytest_args: list[str] | None,
    **suite: Any,
) -> None:
    """Find defects in optimizers, schedulers, loss scalers and weight averagers.

    Name classes, factories or a whole package. Without any, it runs the project's declared suites and
    its tests that use `checks_for`.
    """
    # Imported late, so that `--help` is quick.
    from mutascope.cli.output import display
    from mutascope.engine.checks.runs import run_optimizers
    from mutascope.settings import Settings, load_settings

    given = {name.replace("_", "-"): value for name, value in suite.items() if value not in (None, ())}
    is_named = "target" in given
    if given and not is_named:
        raise click.UsageError("These flags describe a target. Name one, as in torch.optim:Adam.")
    if is_named and pytest_args:
        raise click.UsageError(
            "A target cannot be combined with pytest's arguments. Choose checks with --check."
        )
    extra = options.report_paths(report)
    settings = load_settings(Path(), {"python": python, "pytest_args": pytest_args, "jobs": jobs})
    if is_named:
        suites = {"": _suite(given)}
        settings = Settings(settings.project, python=settings.python, jobs=settings.jobs, optim=suites)
    with display.progress() as progress:
        found = run_optimizers(settings, progress, is_alone=is_named, update=update)
    if not found.optimizers:
        raise CannotJudge(
            f"There are no optimizer checks in {settings.project}. Name a class, as in `mutascope optim "
            "torch.optim:Adam`, declare a suite in the settings, or use `checks_for` in a test."
        )
    results = checks.all_checks(found)
    refusals = [check.refused for check in results if check.refused and check.status == "failed"]
    if is_named and refusals:
        raise BadInput(refusals[0])
    found.engine[ALL_CHECKS] = not is_named and not pytest_args
    if is_named:
        found.engine[SUITE_ARGUMENTS] = options.given_flags(*_NOT_FOR_ONE_CHECK)
    write_report(found, folder.new_run_path(settings.project), *extra)
    usual = checks.DETAILED if len(found.optimizers) <= _FEW else checks.BRIEF
    checks.print_targets(found, checks.FULL if verbose else usual)
    checks.print_closing(found, checks.count_checks(found))
    if checks.has_failed_check(found):
        raise click.exceptions.Exit(1)
    if all(each.result == "skipped" for each in results):
        raise CannotJudge("Every check is skipped.")


def _suite(given: dict[str, Any]) -> dict[str, Any]:
    from mutascope.optim.suites import read_suite

    flags = {
        "arguments": "--arg",
        "reference-arguments": "--reference-arg",
        "expect": "--expect",
        "waive": "--waive",
    }
    for key in flags.keys() & given.keys():
        table: dict[str, Any] = {}
        for pair in given[key]:
            name, equals, text = pair.partition("=")
            if not equals or not name.strip():
                raise click.UsageError(f"{flags[key]} takes NAME=VALUE, not {pair!r}.")
            value = text if key == "waive" else _literal(text)
            if key == "expect" and name.startswith("values."):
                table["values"] = {**table.get("values", {}), name.removeprefix("values."): value}
            else:
                table[name.strip()] = value
        given[key] = table
    given["target"] = list(map(_as_module, given["target"]))
    read_suite("", given)
    return given


def _as_module(target: str) -> str:
    """Convert a path such as `pkg/adam.py`, which shell completion gives, into a module name."""
    path, colon, name = target.partition(":")
    is_path = ("/" in path or path.endswith(".py")) and Path(path).exists()
    parts = Path(path.removesuffix(".py")).parts
    return ".".join(parts[parts[:1] == ("src",) :]) + colon + name if is_path else target


def _literal(text: str) -> Any:
    """Parse a value as a JSON or Python literal. Anything else stays a string."""
    for read in (json.loads, ast.literal_eval, float):
        try:
            value = read(text.strip())
            json.dumps(value)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
        return value
    return text
