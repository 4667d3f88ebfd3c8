"""The command `mutascope key`, which replaces the key that encrypts stored credentials."""

import os

import click

from mutascope.text import plural
from mutascope_server.commands.database import say, transaction


@click.group()
def key() -> None:
    """Manage the key that credentials are encrypted with."""


@key.command()
def rotate() -> None:
    """Encrypt all credentials with a new key.

    A key file gets a new first line. In MUTASCOPE_SECRET_KEY, put the new key first yourself: NEW,OLD.
    """
    with transaction() as session:
        from mutascope_server.db import key_file
        from mutascope_server.projects import credentials

        # This first pass only proves that every credential can be read.
        count = credentials.encrypt_again(session)
        path = key_file.key_file(session.get_bind().engine.url)
        if path and path.exists():
            key_file.add_key(path)
            credentials.encrypt_again(session)
    say(
        f"Encrypted {plural(count, 'credential')} with the first key in {path or key_file.KEYS_VARIABLE}. "
        "Every server and worker needs that key. Only older backups need the others."
    )


@key.command()
@click.option("--yes", is_flag=True, help="Do not ask.")
def forget(yes: bool) -> None:
    """Delete the credentials whose key is lost, so that they can be entered again."""
    with transaction(writes=False) as session:
        from mutascope_server.db import key_file
        from mutascope_server.projects import credentials

        url = session.get_bind().engine.url
        path = key_file.key_file(url)
        if not path or os.path.lexists(path):
            # This raises for a mistyped or unreadable key, which must not count as lost.
            key_file.cipher(url)
        lost = {(project.name, name) for project, name in credentials.unreadable(session)}
    place = path or key_file.KEYS_VARIABLE
    for project_name, name in sorted(lost):
        say(f"No key in {place} opens the {name.replace('_', ' ')} of {project_name}.")
    if lost and not yes:
        click.confirm("Delete these?", abort=True, err=True)
    with transaction() as session:
        for project, name in credentials.unreadable(session):
            if (project.name, name) in lost:
                credentials.store(project, name, None)
    say(f"Deleted {plural(len(lost), 'credential')}.")
