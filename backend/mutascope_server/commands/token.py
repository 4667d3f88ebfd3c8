"""The command `mutascope token`, which manages a project's API tokens."""

import click

from mutascope_server.commands.database import print_table, say, transaction


@click.group()
def token() -> None:
    """Make and revoke a project's tokens."""


@token.command()
@click.argument("project")
@click.option("--name", default="token", help="What it is for.")
@click.option("--upload-only", is_flag=True, help="It cannot read the project.")
def add(project: str, name: str, upload_only: bool) -> None:
    """Make a token, and print it."""
    with transaction() as session:
        from mutascope_server.auth.tokens import add_token
        from mutascope_server.projects.store import named

        made = add_token(session, named(session, project), name, upload_only)
    say("Keep this token, since it is not shown again:")
    click.echo(made)


@token.command("list")
@click.argument("project")
def list_tokens(project: str) -> None:
    """List a project's tokens: id, start, name, date and rights."""
    with transaction(writes=False) as session:
        from mutascope_server.auth.tokens import tokens
        from mutascope_server.projects.store import named

        found = tokens(session, named(session, project))
        rows = [(each.id, each.prefix, each.name, each.created.date(), each.state) for each in found]
    print_table(rows, "It has no tokens. `mutascope token add` makes one.")


@token.command()
@click.argument("project")
@click.argument("id")
def revoke(project: str, id: str) -> None:
    """Revoke a token, by the id or the start that `list` shows."""
    with transaction() as session:
        from mutascope_server.auth.tokens import revoke_token
        from mutascope_server.projects.store import named

        revoke_token(session, named(session, project), id)
    say("Revoked the token.")
