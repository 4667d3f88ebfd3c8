"""The total priority of each group of survivors, so that groups can be ordered again after triage."""

import sqlalchemy as sa
from alembic import op

revision = "012"
down_revision = "011"


def upgrade() -> None:
    op.add_column("survivor_group", sa.Column("weight", sa.Double))
