"""The command `mutascope upload`, which sends reports to a server."""

from pathlib import Path

import click


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--url", metavar="URL", help="The server. [default: $MUTASCOPE_URL]")
@click.option("--project", metavar="NAME", help="The project there. [default: $MUTASCOPE_PROJECT]")
@click.option("--commit", metavar="SHA", help="[default: from the CI job, the report or git]")
@click.option("--branch", metavar="NAME", help="[default: from the CI job, the report or git]")
@click.option(
    "--pull-request", metavar="N", type=click.IntRange(1, 10**9 - 1), help="[default: from the CI job]"
)
@click.option("--shard", metavar="K/N", help="The report is part K of N. [default: as the report says]")
def upload(
    files: tuple[Path, ...],
    url: str | None,
    project: str | None,
    commit: str | None,
    branch: str | None,
    pull_request: int | None,
    shard: str | None,
) -> None:
    """Send reports of any known format to a server.

    The token comes from MUTASCOPE_TOKEN. The last line printed is the run's URL.
    """
    # Imported late, so that `--help` is quick.
    from mutascope.cli.client.destination import find_destination
    from mutascope.cli.client.revision import UploadRevision
    from mutascope.cli.client.sender import Sender
    from mutascope.formats.importers import read_many
    from mutascope.settings import checked, load_settings

    if shard is not None:
        shard = "{}/{}".format(*checked("shard", shard, "--shard"))
    destination = find_destination(url, project, lambda: load_settings(Path(), {}))
    sender = Sender(destination, Path.cwd(), UploadRevision(commit or None, branch or None, pull_request))
    sender.send(read_many(list(files), root=Path.cwd()), shard)
