"""Triage, tolerances, and what spares pages the reading of mutants."""

import sqlalchemy as sa
from alembic import op

revision = "007"
down_revision = "006"

_BIG = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_FILE = sa.table("file", sa.column("id"), sa.column("survivors"))
_MUTANT = sa.table("mutant", sa.column("file_id"), sa.column("id", sa.Text), sa.column("status"))


def upgrade() -> None:
    op.add_column("run", sa.Column("tolerances", sa.JSON, nullable=False, server_default="[]"))
    op.add_column("run", sa.Column("killers", sa.JSON))
    op.add_column("run", sa.Column("sketch", sa.JSON, nullable=False, server_default="{}"))
    op.add_column("push", sa.Column("triage", sa.Integer, nullable=False, server_default="0"))
    op.add_column("push", sa.Column("dismissed", sa.Text, nullable=False, server_default=""))
    for name in ("survivors", "digest"):
        op.add_column("file", sa.Column(name, sa.Text))
    ids = sa.select(sa.func.aggregate_strings(_MUTANT.c.id, "\n")).where(
        _MUTANT.c.file_id == _FILE.c.id, _MUTANT.c.status.in_(("Survived", "NoCoverage"))
    )
    op.get_bind().execute(_FILE.update().values(survivors=sa.func.coalesce(ids.scalar_subquery(), "")))
    op.create_table(
        "triage_action",
        *(sa.Column(name, sa.Integer, nullable=False) for name in ("id", "project_id", "count")),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("kind", "by", "note")),
        sa.Column("at", sa.DateTime, nullable=False),
        sa.Column("undoes", sa.Integer),
        sa.PrimaryKeyConstraint("id", name="pk_triage_action"),
        _link("triage_action", "project_id", "project"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_triage_action_project_id", "triage_action", ["project_id"])
    op.create_table(
        "anchored",
        sa.Column("digest", sa.Text, nullable=False),
        *(sa.Column(name, sa.JSON, nullable=False) for name in ("anchors", "groups")),
        sa.PrimaryKeyConstraint("digest", name="pk_anchored"),
    )
    texts = "path anchor state note by at mutant function operator original replacement"
    op.create_table(
        "mark",
        sa.Column("id", _BIG, nullable=False),
        *(sa.Column(name, sa.Integer, nullable=False) for name in ("project_id", "action_id", "line")),
        *(sa.Column(name, sa.Text, nullable=False) for name in texts.split()),
        sa.Column("replaces", _BIG),
        *(sa.Column(name, sa.Boolean, nullable=False) for name in ("is_current", "is_filed")),
        sa.PrimaryKeyConstraint("id", name="pk_mark"),
        _link("mark", "project_id", "project"),
        _link("mark", "action_id", "triage_action"),
    )
    for columns in (["project_id", "is_current"], ["action_id"], ["anchor"]):
        op.create_index(f"ix_mark_{'_'.join(columns)}", "mark", columns)


def _link(table: str, column: str, target: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint(
        [column], [f"{target}.id"], name=f"fk_{table}_{column}", ondelete="CASCADE"
    )
