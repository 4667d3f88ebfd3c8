"""Credentials are encrypted, and a login in a repository's URL moves to a column of its own.

A pull request's page may be public, so it no longer repeats the end of a job's log. The job keeps that.
"""

import re

import sqlalchemy as sa
from alembic import context, op

revision = "010"
down_revision = "009"

_CREDENTIALS = ("repo_login", "repo_token", "deploy_key", "forge_token")
_LOG_QUOTE = " Its log ends:\n"


def upgrade() -> None:
    op.add_column("project", sa.Column("repo_login", sa.Text))
    project = sa.table("project", *map(sa.column, ("id", "repo", *_CREDENTIALS)))
    connection, encrypt = op.get_bind(), context.config.attributes["encrypt"]
    for row in connection.execute(sa.select(project)).mappings().all():
        changes = {name: encrypt(row[name]) for name in _CREDENTIALS if row[name]}
        if parts := re.fullmatch(r"(?is)(https?://)([^/]+)@(.*)", row["repo"] or ""):
            changes |= {"repo": parts[1] + parts[3], "repo_login": encrypt(parts[2])}
        if changes:
            connection.execute(project.update().where(project.c.id == row["id"]).values(changes))
    push = sa.table("push", sa.column("id"), sa.column("reason", sa.Text))
    for id, reason in connection.execute(sa.select(push).where(push.c.reason.contains(_LOG_QUOTE))).all():
        connection.execute(
            push.update().where(push.c.id == id).values(reason=reason.partition(_LOG_QUOTE)[0])
        )
