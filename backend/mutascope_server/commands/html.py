"""The command `mutascope html`, which writes the pages of a report as static files."""

from pathlib import Path

import click

from mutascope.errors import BadInput
from mutascope.text import plural, printable
from mutascope_server.commands.database import server_extra

_PATH = click.Path(path_type=Path, readable=False)


@click.command()
@click.argument("reports", metavar="[REPORT]...", nargs=-1, type=_PATH)
@click.option("--output", "-o", metavar="FOLDER", type=_PATH, default="mutascope-html", show_default=True)
@click.option("--path", metavar="PATH", type=_PATH, default=".", help="The project. [default: .]")
def html(reports: tuple[Path, ...], output: Path, path: Path) -> None:
    """Write a run as pages that need no server.

    REPORT is of any known format, or all the shards of a run. The default is the checked-out code's run.
    """
    from mutascope.cli.options import last_run, read_joined
    from mutascope.report.triage import file as triage_file
    from mutascope.report.triage import marks

    if len(reports) == 1 and (reports[0] / ".mutascope").is_dir():
        path, reports = reports[0], ()
    if not path.is_dir():
        raise BadInput(f"{path} is not a project folder.")
    report = read_joined(reports, path) if reports else last_run(path, "use `mutascope run`")
    with server_extra():
        from mutascope_server.static_site import write_site
    held = triage_file.read(path) or marks.of_report(report)
    count = write_site(triage_file.with_marked_files(report, path, held), held, output)
    click.echo(printable(f"Wrote {plural(count, 'page')}. Open {output / 'index.html'}"))
