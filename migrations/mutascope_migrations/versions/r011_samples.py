"""Runs of a sample or of uncommitted changes, and the test map that CI uploads."""

import sqlalchemy as sa
from alembic import op

revision = "011"
down_revision = "010"


def upgrade() -> None:
    op.add_column("run", sa.Column("uncommitted", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("run", sa.Column("sample", sa.Integer))
    op.create_table(
        "uploaded_map",
        sa.Column("project_id", sa.Integer, nullable=False),
        sa.Column("content", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("project_id", name="pk_uploaded_map"),
        sa.ForeignKeyConstraint(
            ["project_id"], ["project.id"], name="fk_uploaded_map_project_id", ondelete="CASCADE"
        ),
    )
