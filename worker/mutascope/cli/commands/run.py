"""The command `mutascope run`, which tests a project's mutants, stores the report and may upload it."""

import contextlib
import os
import signal
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mutascope.cli import options
from mutascope.cli.main import INTERRUPTED
from mutascope.cli.output import checks
from mutascope.engine.halt import Halt
from mutascope.errors import CannotJudge, MutascopeError
from mutascope.report import folder
from mutascope.report.document import write_report
from mutascope.report.model import UNJUDGED, Report, total
from mutascope.text import printable

if TYPE_CHECKING:
    from mutascope.cli.output.events import EventWriter
    from mutascope.settings import Settings

#: The smaller of these is kept back from `--max-time`, for starting up and for writing the report.
_RESERVE_SECONDS, _RESERVE_SHARE = 1.0, 0.2
#: A key of `report.engine`: which of `python` and `pytest-args` came from the settings file, if any did.
FROM_SETTINGS_FILE = "fromSettingsFile"


@click.command(cls=options.WithPytestArguments)
@options.project
@options.selecting
@click.option("--python", metavar="EXE", help="The interpreter that runs the tests. [default: the project's]")
@click.option("--jobs", "-j", metavar="N", type=int, help="Mutants to test at once. [default: the cores]")
@click.option("--since", metavar="REF", help="Only what has changed since the merge base with REF.")
@click.option("--settings-from", metavar="REF", help="Read the settings from REF, not the working tree.")
@click.option("--for", "for_report", metavar="REPORT", help="Only what a comparison with REPORT needs.")
@click.option("--shard", metavar="K/N", help="Only part K of N.")
@click.option("--sample", metavar="N", type=int, help="Only N random mutants, to estimate the score.")
@click.option("--id", metavar="ID", help="Retest one mutant, and show pytest's output.")
@click.option("--events", metavar="FILE", help="Write verdicts as JSON lines as they come. - is stdout.")
@click.option("--no-cache", is_flag=True, help="Reuse no earlier verdict.")
@click.option(
    "--fail-under",
    metavar="PERCENT",
    type=float,
    help="Exit with 1 if the score, without marked survivors, is below this.",
)
@options.max_time
@click.option(
    "--seed",
    metavar="N",
    type=int,
    help="Seed for random generators that the tests leave unseeded. [default: 0]",
)
@click.option(
    "--seeds", metavar="N", type=int, help="Repeat under N seeds, and list what depends on the seed."
)
@click.option("--mode", metavar="MODE", help="auto, cold (import anew), fresh (never fork) or plain.")
@click.option("--all-tests", is_flag=True, help="Call a mutant a survivor only after the whole suite.")
@click.option("--matrix", is_flag=True, help="Run every covering test, and count each test's kills.")
@click.option("--no-diagnosis", is_flag=True, help="Give verdicts only, without causes and findings.")
@click.option(
    "--timeout", metavar="TIME", help="A test's time limit, added to 4 times its normal time. [default: 10s]"
)
@click.option(
    "--baseline-timeout", metavar="TIME", help="A test's time limit without a mutant. [default: 15m]"
)
@click.option("--max-memory", metavar="SIZE", help="Memory limit for one mutant's tests, such as 8G.")
@click.option(
    "--copy", metavar="GLOB", multiple=True, help="Large data that tests write to, so it must be copied."
)
@click.option(
    "--upload/--no-upload", default=None, help="Send the report, with the token in MUTASCOPE_TOKEN."
)
@click.option("--url", metavar="URL", help="The server to send it to. [default: $MUTASCOPE_URL]")
@click.option(
    "--project", "project_name", metavar="NAME", help="The project there. [default: $MUTASCOPE_PROJECT]"
)
def run(path: Path, **flags: Any) -> None:
    """Test a project's mutants and show the survivors per file."""
    # Imported late, so that `--help` is quick.
    from mutascope.cli.output.events import open_events

    settings = _settings(path, flags)
    with open_events(settings.events, settings.report) as events:
        _run(path, settings, flags, events)


def _run(path: Path, settings: "Settings", flags: dict[str, Any], events: "EventWriter | None") -> None:
    from mutascope.cli.output import display, summary
    from mutascope.cli.output.survivors import SurvivorPrinter
    from mutascope.engine.run import run as run_engine
    from mutascope.report.triage import file as triage_file
    from mutascope.report.triage.marks import apply, match_report
    from mutascope.settings import remembered

    extra = options.report_paths(settings.report)
    # A base run needs no marks, and a broken triage file there must not block the change that repairs it.
    marks = [] if flags["for_report"] else triage_file.read(settings.project)
    send = _sender(settings, flags)
    with halting(settings.max_time) as halt:
        with display.progress() as progress, hiding_destination():
            survivors = SurvivorPrinter(progress.print_result, settings.project, marks)
            # A retest prints its mutant in full, and a base's survivors are not the user's to fix.
            shows_survivors = not (settings.id or settings.for_report)
            progress.listeners += [events] if events else []
            progress.listeners += [survivors] if shows_survivors else []
            report = run_engine(settings, progress, halt)
        report.engine |= remembered(settings) | _origins(settings, flags)
        apply(report, match_report(report, marks))
        stored, errors = _store(report, settings.project, extra)
    if events:
        events.finish(report, stored)
        errors += [events.error] if events.error else []
    if shows_survivors:
        survivors.finish(report)
    summary.print_run(report, path, halt.is_requested, progress.unconfirmed)
    try:
        if send and not halt.is_requested:
            send(report, stored)
    except MutascopeError as error:
        errors.append(error)
    for failure in errors:  # print them and go on, so that a failed gate sets the exit code
        click.echo(f"Error: {printable(str(failure))}", err=True)
    if halt.is_requested:
        raise click.exceptions.Exit(INTERRUPTED)
    _gate(report, settings.fail_under)
    if (checks.has_failed_case(report) or checks.has_failed_check(report)) and not settings.id:
        raise click.exceptions.Exit(1)
    if errors:
        raise click.exceptions.Exit(errors[0].exit_code)


def _origins(settings: "Settings", flags: dict[str, Any]) -> dict[str, list[str]]:
    """Record what the settings file chose, since a review must not inherit that from the change itself."""
    names = ["python"] if settings.python and not flags["python"] else []
    names += ["pytest-args"] if settings.pytest_args and flags["pytest_args"] is None else []
    return {FROM_SETTINGS_FILE: names} if names else {}


def _store(report: Report, project: Path, extra: Iterable[Path]) -> tuple[Path | None, list[MutascopeError]]:
    """Write the report to each path, even if some fail. Return a path that was written, and the errors."""
    stored, errors = None, []
    for path in (*extra, None):
        try:
            target = path or folder.new_run_path(project)
            write_report(report, target)
            stored = target
        except MutascopeError as error:
            errors.append(error)
    return stored, errors


def _sender(settings: "Settings", flags: dict[str, Any]) -> Callable[[Report, Path | None], None] | None:
    """Prepare the upload now, so that a missing URL or token is reported before hours of testing."""
    # A retest of one mutant is uploaded only with --upload, and not because of the settings file.
    is_wanted = settings.upload and not settings.id if flags["upload"] is None else flags["upload"]
    if not is_wanted:
        return None
    from mutascope.cli.client.destination import find_destination
    from mutascope.cli.client.sender import Sender

    destination = find_destination(flags["url"], flags["project_name"], lambda: settings)
    return Sender(destination, settings.project).send_stored


@contextlib.contextmanager
def hiding_destination() -> Iterator[None]:
    """Hide the upload variables, so that tests cannot read the token or depend on the destination."""
    from mutascope.cli.client.destination import VARIABLES

    hidden = {name: os.environ.pop(name) for name in VARIABLES if name in os.environ}
    try:
        yield
    finally:
        os.environ.update(hidden)


def _settings(path: Path, flags: dict[str, Any]) -> "Settings":
    """Load the settings. A retest of one mutant inherits those of the run that it comes from."""
    from mutascope.engine.project.base_settings import load_from
    from mutascope.settings import load_settings

    settings = load_settings(path, flags)
    if settings.settings_from and not settings.id:
        return load_from(path, settings.settings_from, flags)
    found = folder.find_mutant(settings.project, settings.id) if settings.id else None
    if found:
        report, file, _ = found
        inherited = {
            "mutate": None if flags["mutate"] else [file],
            "python": flags["python"] or report.engine.get("python"),
            "pytest_args": report.engine.get("pytestArgs") if flags["pytest_args"] is None else None,
            "seed": next(iter(report.engine.get("seeds") or ()), None) if flags["seed"] is None else None,
        }
        settings = load_settings(path, flags | {name: value for name, value in inherited.items() if value})
    return settings


@contextlib.contextmanager
def halting(limit: float | None) -> Iterator[Halt]:
    """Ask for an orderly stop at the time limit or the first signal. A second signal ends the process."""
    halt = Halt(limit and limit - min(_RESERVE_SECONDS, _RESERVE_SHARE * limit))

    def stop(number: int, _: object) -> None:
        halt.request()
        signal.signal(number, signal.SIG_DFL)

    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # nohup ignores SIGHUP, and that must stay so
        numbers.append(signal.SIGHUP)
    before = {number: signal.signal(number, stop) for number in numbers}
    try:
        yield halt
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _gate(report: Report, bar: float | None) -> None:
    from mutascope.cli.fail_under import shortfall

    if report.complete and report.score is None and total(report.counts, UNJUDGED):
        raise CannotJudge("No mutant has a verdict.")
    why = "" if bar is None else shortfall(report, bar)
    if why:
        click.echo(printable(why), err=True)
        raise click.exceptions.Exit(1)
