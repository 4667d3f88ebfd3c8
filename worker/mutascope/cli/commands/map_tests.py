"""The command `mutascope map`, which brings the test map up to date and shares it with a server."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mutascope.cli import options
from mutascope.cli.commands.run import halting, hiding_destination
from mutascope.cli.main import INTERRUPTED
from mutascope.text import duration, headline, plural, printable

if TYPE_CHECKING:
    from mutascope.engine.test_map.stored import MappedFile


@click.command("map", cls=options.WithPytestArguments)
@options.project
@click.option("--python", metavar="EXE", help="The interpreter that runs the tests. [default: the project's]")
@click.option("--jobs", "-j", metavar="N", type=int, help="Test files to run at once. [default: the cores]")
@click.option("--no-cache", is_flag=True, help="Run every test file, even if its entry is up to date.")
@options.max_time
@click.option("--fetch", is_flag=True, help="Only download the server's map. No test runs.")
@click.option("--upload", "sends", is_flag=True, help="Send the map, with the token in MUTASCOPE_TOKEN.")
@click.option("--url", metavar="URL", help="The server. [default: $MUTASCOPE_URL]")
@click.option(
    "--project", "project_name", metavar="NAME", help="The project there. [default: $MUTASCOPE_PROJECT]"
)
def map_tests(path: Path, fetch: bool, sends: bool, **flags: Any) -> None:
    """Record what each test file runs, so that later runs can leave most of them out."""
    # Imported late, so that `--help` is quick.
    from mutascope.cli.client.destination import find_destination
    from mutascope.cli.client.shared_map import fetch_map, send_map
    from mutascope.cli.output import display
    from mutascope.engine.run import make_map
    from mutascope.engine.test_map.stored import MapFile, StoredMap
    from mutascope.errors import BadInput
    from mutascope.report import folder
    from mutascope.settings import load_settings
    from mutascope.text import write_atomically

    if fetch and sends:
        raise BadInput("--fetch only downloads, so it does not go with --upload.")
    settings = load_settings(path, flags)
    file = MapFile(settings.project).path
    server = (
        find_destination(flags["url"], flags["project_name"], lambda: settings) if fetch or sends else None
    )
    if server and fetch:
        if (data := fetch_map(server)) is None:
            click.echo("The server has no test map for this project yet.")
            return
        try:
            count = len(StoredMap.of(json.loads(data)).files)
        except ValueError as error:
            raise BadInput(f"The server's test map cannot be read by this release: {error}") from None
        folder.prepare(settings.project)
        write_atomically(file, data)
        click.echo(f"Fetched the map of {plural(count, 'test file')}.")
        return
    with halting(settings.max_time) as halt, display.progress() as progress, hiding_destination():
        entries, left = make_map(settings, progress, halt)
    for line in _summary(entries, left):
        click.echo(printable(line))
    if halt.is_requested:
        raise click.exceptions.Exit(INTERRUPTED)
    if server and entries:
        send_map(server, file.read_bytes())
        click.echo("Uploaded the map.")


def _summary(entries: "dict[str, MappedFile]", left: int) -> list[str]:
    from mutascope.cli.output.diagnosis import listing

    broken = [
        f"{id}: {headline(error, 100)}" for each in entries.values() for id, error in each.broken.items()
    ]
    blind = [path for path, each in sorted(entries.items()) if each.is_blind]
    tests, seconds = (
        sum(each.tests for each in entries.values()),
        sum(each.seconds for each in entries.values()),
    )
    return [
        *listing(f"pytest cannot collect {plural(len(broken), 'file')}:", broken),
        *listing(
            f"Coverage is incomplete for {plural(len(blind), 'file')}, "
            "whose tests must run on every survivor:",
            blind,
        ),
        f"Mapped {plural(tests, 'test')} in {plural(len(entries), 'file')}, which take {duration(seconds)}.",
        *([f"Stopped with {plural(left, 'file')} left. Run again to resume."] if left else []),
    ]
