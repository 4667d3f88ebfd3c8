"""Each survivor now has a list of anchors, which no longer depend on the server's version of Python."""

from alembic import op

revision = "009"
down_revision = "008"


def upgrade() -> None:
    op.execute("DELETE FROM anchored")  # they are made anew when they are needed
