"""The command `mutascope triage`, which marks survivors and lists the marks."""

from collections.abc import Sequence
from pathlib import Path

import click

from mutascope.errors import BadInput

_NONE = "none"


@click.command()
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option(
    "--as",
    "state",
    type=click.Choice(["equivalent", "accepted", "to-fix", _NONE]),
    help="The state to give them. `none` takes their marks away.",
)
@click.option("--note", metavar="TEXT", help="Why.")
@click.option("--prune", is_flag=True, help="Drop the marks that have lapsed or have no survivor.")
@click.option(
    "--path", metavar="PATH", type=click.Path(path_type=Path), default=".", help="The project. [default: .]"
)
def triage(ids: Sequence[str], state: str | None, note: str | None, prune: bool, path: Path) -> None:
    """Mark survivors in mutascope-triage.json, or list the marks.

    Those marked as equivalent or accepted count in no gate. An ID may be shortened while it stays unique.
    """
    # Imported late, so that `--help` is quick.
    from mutascope.cli.commands import triage_actions

    if not path.is_dir():
        raise BadInput(f"{path} is not a folder.")
    if prune and (ids or state):
        raise BadInput("--prune takes no ID and no --as.")
    if bool(ids) != bool(state) or "" in ids:
        raise BadInput(
            "To mark survivors, give both their ids and --as, as in `triage 3f2a --as equivalent`."
        )
    if note is not None and state in (None, _NONE):
        raise BadInput("--note goes with --as equivalent, accepted or to-fix.")
    if state == _NONE:
        triage_actions.clear(path, ids)
    elif state:
        triage_actions.mark(path, ids, state, note)
    elif prune:
        triage_actions.prune(path)
    else:
        triage_actions.print_marks(path)
