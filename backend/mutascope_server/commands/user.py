"""The command `mutascope user`, which manages accounts and their roles."""

import sys

import click

from mutascope_server.commands.database import print_table, say, transaction


def _password() -> str:
    """Ask for the password or read it from stdin. As an argument, other users could see it."""
    if sys.stdin.isatty():
        return str(click.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))
    return sys.stdin.buffer.readline(10_000).decode("utf-8-sig", "replace").rstrip("\r\n")


@click.group()
def user() -> None:
    """Make and change the server's users. Once one exists, pages need a login."""


@user.command()
@click.argument("name")
@click.option("--admin", is_flag=True, help="An admin of every project.")
def add(name: str, admin: bool) -> None:
    """Make a user. The password is asked for, or read from stdin."""
    with transaction(writes=False) as session:
        from mutascope_server.auth import accounts

        accounts.check_new_name(session, name)
    password = _password()
    with transaction() as session:
        name = accounts.add_account(session, name, password, admin).name
    hint = "" if admin else f" Give a role: mutascope user role {name} PROJECT viewer"
    say(f"Made the user {name}.{hint}")


@user.command("set")
@click.argument("name")
@click.option("--password", is_flag=True, help="Ask for a new one, or read it from stdin.")
@click.option("--admin/--no-admin", default=None, help="An admin of every project.")
def change(name: str, password: bool, admin: bool | None) -> None:
    """Change a user. A new password ends the user's sessions."""
    if not password and admin is None:
        raise click.UsageError("Say what to change.")
    new = _password() if password else None
    with transaction() as session:
        from mutascope_server.auth import accounts

        account = accounts.account(session, name)
        if new is not None:
            accounts.set_password(session, account, new)
        if admin is not None:
            account.is_admin = admin
    say(f"Changed the user {name}.")


@user.command()
@click.argument("name")
@click.argument("project")
@click.argument("role", type=click.Choice(["viewer", "member", "admin", "none"]))
def role(name: str, project: str, role: str) -> None:
    """Give a user a role in a project, or take it away."""
    with transaction() as session:
        from mutascope_server.auth import accounts
        from mutascope_server.projects.store import named

        chosen_project, account = named(session, project), accounts.account(session, name)
        accounts.set_role(session, chosen_project, account, None if role == "none" else role)
    say(f"The role of {name} in {project} is now {role}.")


@user.command("list")
def list_users() -> None:
    """List the users and their roles."""
    with transaction(writes=False) as session:
        from mutascope_server.auth.accounts import roles_by_user

        rows = [(name, ", ".join(roles)) for name, roles in roles_by_user(session).items()]
    print_table(rows, "There are no users. `mutascope user add NAME` makes one.")


@user.command()
@click.argument("name")
def remove(name: str) -> None:
    """Delete a user."""
    with transaction() as session:
        from mutascope_server.auth import accounts

        session.delete(accounts.account(session, name))
        is_last = not accounts.has_accounts(session)
    note = " None is left, so a server on loopback needs no login." if is_last else ""
    say(f"Deleted the user {name}.{note}")
