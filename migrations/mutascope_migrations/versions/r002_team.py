"""Accounts, tokens, shards, and what imported reports need."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "002"
down_revision = "001"


def _column(name: str, kind: Any, default: Any = None) -> "sa.Column[Any]":
    return sa.Column(name, kind, nullable=False, server_default=default)


def _owner(table: str, parent: str, on_delete: str = "CASCADE") -> sa.ForeignKeyConstraint:
    name = f"fk_{table}_{parent}_id"
    return sa.ForeignKeyConstraint([f"{parent}_id"], [f"{parent}.id"], name=name, ondelete=on_delete)


def upgrade() -> None:
    _add_columns()
    _add_run_tables()
    _add_access_tables()


def _add_columns() -> None:
    # Not in batch mode, where SQLite would drop each table and with it the rows that refer to it.
    for table, column in (
        ("project", _column("public", sa.Boolean, sa.false())),
        ("project", sa.Column("repo", sa.Text)),
        ("project", sa.Column("default_branch", sa.Text)),
        ("run", _column("edition", sa.Integer, "0")),
        ("run", sa.Column("pull_request", sa.Integer)),
        ("run", _column("missing_shards", sa.JSON, "[]")),
        ("run", _column("tool", sa.Text, "")),
        ("run", _column("survivors_only", sa.Boolean, sa.false())),
        ("run", sa.Column("stated_score", sa.Double)),
        ("run", _column("unlisted", sa.JSON, "{}")),
        ("run", _column("other_files", sa.JSON, "[]")),
        ("run", _column("golden", sa.JSON, "[]")),
        ("run", _column("optimizers", sa.JSON, "[]")),
        ("run", _column("test_results", sa.JSON, "[]")),
        ("run", _column("coverage", sa.JSON, "{}")),
        ("file", _column("language", sa.Text, "python")),
        ("file", _column("partial", sa.Boolean, sa.false())),
        ("file", _column("unlisted", sa.JSON, "{}")),
        ("mutant", sa.Column("part", sa.Integer)),
        ("mutant", sa.Column("details", sa.JSON)),
    ):
        op.add_column(table, column)


def _add_run_tables() -> None:
    op.create_table(
        "part",
        _column("id", sa.Integer),
        _column("run_id", sa.Integer),
        _column("name", sa.Text),
        _column("digest", sa.Text),
        _column("summary", sa.JSON),
        sa.PrimaryKeyConstraint("id", name="pk_part"),
        _owner("part", "run"),
        sa.UniqueConstraint("run_id", "name", name="uq_part_run_id_name"),
    )
    op.create_table(
        "picked_up",
        _column("project", sa.Text),
        _column("digest", sa.Text),
        sa.Column("run_id", sa.Integer),
        sa.PrimaryKeyConstraint("project", "digest", name="pk_picked_up"),
        _owner("picked_up", "run", "SET NULL"),
    )
    op.create_index("ix_picked_up_run_id", "picked_up", ["run_id"])


def _add_access_tables() -> None:
    op.create_table(
        "account",
        _column("id", sa.Integer),
        _column("name", sa.Text),
        _column("password_hash", sa.Text),
        _column("is_admin", sa.Boolean),
        sa.PrimaryKeyConstraint("id", name="pk_account"),
        sa.UniqueConstraint("name", name="uq_account_name"),
    )
    op.create_table(
        "membership",
        _column("account_id", sa.Integer),
        _column("project_id", sa.Integer),
        _column("role", sa.Text),
        sa.PrimaryKeyConstraint("account_id", "project_id", name="pk_membership"),
        _owner("membership", "account"),
        _owner("membership", "project"),
    )
    op.create_table(
        "token",
        _column("id", sa.Integer),
        _column("project_id", sa.Integer),
        _column("name", sa.Text),
        _column("hash", sa.Text),
        _column("prefix", sa.Text),
        _column("upload_only", sa.Boolean),
        _column("created", sa.DateTime),
        sa.Column("revoked", sa.DateTime),
        sa.PrimaryKeyConstraint("id", name="pk_token"),
        _owner("token", "project"),
        sa.UniqueConstraint("hash", name="uq_token_hash"),
    )
    op.create_table(
        "login",
        _column("hash", sa.Text),
        _column("account_id", sa.Integer),
        _column("expires", sa.DateTime),
        sa.PrimaryKeyConstraint("hash", name="pk_login"),
        _owner("login", "account"),
    )
    op.create_table(
        "login_attempt",
        _column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite")),
        _column("name_hash", sa.Text),
        _column("address", sa.Text),
        _column("at", sa.DateTime),
        sa.PrimaryKeyConstraint("id", name="pk_login_attempt"),
    )
    op.create_index("ix_login_attempt_name_hash", "login_attempt", ["name_hash"])
    op.create_index("ix_login_attempt_address", "login_attempt", ["address"])
