"""Each golden case's result in each run."""

import sqlalchemy as sa
from alembic import op

revision = "004"
down_revision = "003"


def upgrade() -> None:
    op.create_table(
        "golden_point",
        *(sa.Column(name, sa.Integer, nullable=False) for name in ("run_id", "number")),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("name", "device", "status")),
        sa.Column("used", sa.Double),
        sa.PrimaryKeyConstraint("run_id", "number", name="pk_golden_point"),
        sa.ForeignKeyConstraint(["run_id"], ["run.id"], name="fk_golden_point_run_id", ondelete="CASCADE"),
    )
    op.create_index("ix_golden_point_name_run_id", "golden_point", ["name", "run_id"])
