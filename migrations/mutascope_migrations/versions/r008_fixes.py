"""Fixes with their patches, and the jobs that make them."""

import sqlalchemy as sa
from alembic import op

revision = "008"
down_revision = "007"


def upgrade() -> None:
    op.add_column("project", sa.Column("pull_fix", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("part", sa.Column("fix", sa.JSON))
    op.add_column("job", sa.Column("fix_of", sa.Integer))
    op.add_column("job", sa.Column("is_fixing", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("push", sa.Column("fix", sa.Integer, nullable=False, server_default="0"))
    op.create_table(
        "fix",
        *(sa.Column(name, sa.Integer, nullable=False) for name in ("id", "run_id", "remedy_count", "killed")),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("has_patch", sa.Boolean, nullable=False),
        *(sa.Column(name, sa.JSON, nullable=False) for name in ("body", "files")),
        sa.PrimaryKeyConstraint("id", name="pk_fix"),
        sa.UniqueConstraint("run_id", name="uq_fix_run_id"),
        sa.ForeignKeyConstraint(["run_id"], ["run.id"], name="fk_fix_run_id", ondelete="CASCADE"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "patch",
        sa.Column("fix_id", sa.Integer, nullable=False),
        sa.Column("path", sa.Text, nullable=False),
        sa.Column("content", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("fix_id", "path", name="pk_patch"),
        sa.ForeignKeyConstraint(["fix_id"], ["fix.id"], name="fk_patch_fix_id", ondelete="CASCADE"),
    )
