"""The command `mutascope apply`, which writes a mutant into the user's source file."""

from pathlib import Path

import click

from mutascope.cli import options
from mutascope.errors import BadInput
from mutascope.report import folder
from mutascope.report.lines import Lines
from mutascope.report.model import Mutant
from mutascope.text import printable, write_atomically


@click.command()
@click.argument("id")
@options.project
def apply(id: str, path: Path) -> None:
    """Write a mutant into your source file.

    The mutant is made anew from the file as it is now, so your other edits are kept.
    """
    # Imported late, so that `--help` is quick.
    from mutascope.engine.project import catalogue
    from mutascope.settings import load_settings

    if not id:
        raise BadInput("Name a mutant. `mutascope list` shows the ids.")
    found = folder.find_mutant(path, id)
    settings = load_settings(path, {"mutate": [found[1]] if found else None, "id": id})
    candidate = catalogue.with_id(catalogue.find_mutants(settings).candidates, id)
    source, mutant = candidate.source, candidate.mutant
    if found and _is_applied(found[0].files[found[1]].source, found[2], source.text):
        raise BadInput(f"{source.path} already contains this mutant.")
    write_atomically(settings.project / source.path, candidate.content())
    old = source.text[slice(*candidate.span)]
    place = f"{source.path}:{mutant.start.line}"
    click.echo(printable(f"{place} now has {mutant.replacement!r} in place of {old!r}."))


def _is_applied(original: str, mutant: Mutant, text: str) -> bool:
    """Return whether the file already holds the mutant, whose id may then name a similar edit further on."""
    lines = Lines(original)
    before, after = original[: lines.offset(mutant.start)], original[lines.offset(mutant.end) :]
    return text == before + mutant.replacement + after
