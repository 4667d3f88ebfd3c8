"""Projects, runs, sources, files and mutants."""

import sqlalchemy as sa
from alembic import op

revision = "001"
down_revision = None

_BIG = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "project",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_project"),
        sa.UniqueConstraint("name", name="uq_project_name"),
    )
    op.create_table(
        "source",
        sa.Column("hash", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("hash", name="pk_source"),
    )
    op.create_table(
        "run",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("project_id", sa.Integer(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("started", sa.DateTime(), nullable=False),
        sa.Column("seconds", sa.Double(), nullable=False),
        sa.Column("commit", sa.Text()),
        sa.Column("branch", sa.Text()),
        sa.Column("complete", sa.Boolean(), nullable=False),
        sa.Column("narrowed", sa.Boolean(), nullable=False),
        sa.Column("scope", sa.JSON(), nullable=False),
        sa.Column("counts", sa.JSON(), nullable=False),
        sa.Column("engine", sa.JSON(), nullable=False),
        sa.Column("notes", sa.JSON(), nullable=False),
        sa.Column("findings", sa.JSON(), nullable=False),
        sa.Column("skipped_files", sa.JSON(), nullable=False),
        sa.Column("tests", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_run"),
        sa.ForeignKeyConstraint(["project_id"], ["project.id"], name="fk_run_project_id", ondelete="CASCADE"),
        sa.UniqueConstraint("project_id", "digest", name="uq_run_project_id_digest"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_run_project_id_started", "run", ["project_id", "started"])
    op.create_table(
        "file",
        sa.Column("id", _BIG, nullable=False),
        sa.Column("run_id", sa.Integer(), nullable=False),
        sa.Column("path", sa.Text(), nullable=False),
        sa.Column("source_hash", sa.Text(), nullable=False),
        sa.Column("counts", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_file"),
        sa.ForeignKeyConstraint(["run_id"], ["run.id"], name="fk_file_run_id", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["source_hash"], ["source.hash"], name="fk_file_source_hash"),
        sa.UniqueConstraint("run_id", "path", name="uq_file_run_id_path"),
    )
    op.create_index("ix_file_source_hash", "file", ["source_hash"])
    op.create_table(
        "mutant",
        sa.Column("file_id", _BIG, nullable=False),
        sa.Column("rank", sa.Integer(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("operator", sa.Text(), nullable=False),
        sa.Column("start_line", sa.Integer(), nullable=False),
        sa.Column("start_column", sa.Integer(), nullable=False),
        sa.Column("end_line", sa.Integer(), nullable=False),
        sa.Column("end_column", sa.Integer(), nullable=False),
        sa.Column("replacement", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("function", sa.Text(), nullable=False),
        sa.Column("ignored_by", sa.Text(), nullable=False),
        sa.Column("static", sa.Boolean(), nullable=False),
        sa.Column("covered_by", sa.JSON(), nullable=False),
        sa.Column("killed_by", sa.JSON(), nullable=False),
        sa.Column("tests_completed", sa.Integer()),
        sa.Column("duration_ms", sa.Double()),
        sa.Column("reused", sa.Boolean(), nullable=False),
        sa.Column("by_seed", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("file_id", "rank", name="pk_mutant"),
        sa.ForeignKeyConstraint(["file_id"], ["file.id"], name="fk_mutant_file_id", ondelete="CASCADE"),
    )
