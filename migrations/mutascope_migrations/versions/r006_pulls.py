"""Webhook deliveries, pull requests and their pushes."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "006"
down_revision = "005"


def upgrade() -> None:
    for name in ("forge", "forge_repo", "forge_token"):
        op.add_column("project", sa.Column(name, sa.Text))
    op.add_column("project", sa.Column("gates", sa.Text, nullable=False, server_default=""))
    op.add_column("project", sa.Column("pull_jobs", sa.Boolean, nullable=False, server_default=sa.true()))
    op.add_column("run", sa.Column("changes", sa.JSON, nullable=False, server_default="{}"))
    for name in ("base_ref", "base_tip"):
        op.add_column("job", sa.Column(name, sa.Text))
    op.add_column("job", sa.Column("base_of", sa.Integer))
    _create(
        "delivery",
        *_columns(sa.Text, "forge key event repository state outcome site"),
        *_columns(sa.LargeBinary, "payload"),
        *_columns(sa.DateTime, "received"),
        *_link("delivery", "project_id", "project", "SET NULL"),
        sa.UniqueConstraint("forge", "key", name="uq_delivery_forge_key"),
        indexed="project_id received state",
    )
    _create(
        "pull_request",
        *_columns(sa.Text, "forge repository title author url head branch base_branch state"),
        *_columns(sa.Text, "comment_id? comment_digest trouble site"),
        *_columns(sa.Integer, "number failures rounds"),
        *_columns(sa.BigInteger, "installation?"),
        *_columns(sa.Boolean, "is_fork is_draft"),
        *_columns(sa.DateTime, "updated? touched due? lease_ends?"),
        *_link("pull_request", "project_id", "project", "CASCADE"),
        sa.UniqueConstraint("project_id", "number", name="uq_pull_request_project_id_number"),
        indexed="due",
    )
    _create(
        "push",
        *_columns(
            sa.Text, "commit before? base_branch occasion state reason approved_by? headline check_id?"
        ),
        *_columns(sa.Integer, "edition told"),
        *_columns(sa.JSON, "review?"),
        *_columns(sa.Boolean, "passed?"),
        *_columns(sa.DateTime, "created since not_before?"),
        *_link("push", "pull_id", "pull_request", "CASCADE"),
        *(each for name in ("job_id", "base_job_id") for each in _link("push", name, "job", "SET NULL")),
        *(each for name in ("run_id", "base_run_id") for each in _link("push", name, "run", "SET NULL")),
        indexed="pull_id state job_id base_job_id run_id base_run_id",
    )


def _columns(kind: Any, names: str) -> list[Any]:
    """A name that ends in `?` may be null."""
    return [sa.Column(name.rstrip("?"), kind, nullable=name.endswith("?")) for name in names.split()]


def _link(table: str, column: str, target: str, on_delete: str) -> list[Any]:
    return [
        sa.Column(column, sa.Integer, nullable=on_delete == "SET NULL"),
        sa.ForeignKeyConstraint([column], [f"{target}.id"], name=f"fk_{table}_{column}", ondelete=on_delete),
    ]


def _create(table: str, *parts: Any, indexed: str) -> None:
    key = sa.PrimaryKeyConstraint("id", name=f"pk_{table}")
    op.create_table(table, *_columns(sa.Integer, "id"), *parts, key, sqlite_autoincrement=True)
    for column in indexed.split():
        op.create_index(f"ix_{table}_{column}", table, [column])
