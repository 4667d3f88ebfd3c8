"""The tables. A change here needs a revision in `mutascope_migrations`."""

from datetime import datetime
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Double,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Text,
    UniqueConstraint,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

_BIG = BigInteger().with_variant(Integer(), "sqlite")  # SQLite numbers only INTEGER keys by itself


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        }
    )
    type_annotation_map = {str: Text, float: Double}  # noqa: RUF012


class Project(Base):
    __tablename__ = "project"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)


class Source(Base):
    """A file's text, stored once for all runs."""

    __tablename__ = "source"

    hash: Mapped[str] = mapped_column(primary_key=True)
    text: Mapped[str]


class Run(Base):
    __tablename__ = "run"
    __table_args__ = (
        UniqueConstraint("project_id", "digest"),
        Index(None, "project_id", "started"),
        {"sqlite_autoincrement": True},  # a link to a deleted run must never lead to another
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    project_id: Mapped[int] = mapped_column(ForeignKey("project.id", ondelete="CASCADE"))
    #: Of the report, so that one is stored once.
    digest: Mapped[str]
    #: UTC.
    started: Mapped[datetime]
    seconds: Mapped[float]
    commit: Mapped[str | None]
    branch: Mapped[str | None]
    complete: Mapped[bool]
    #: Whether it has a scope, so that its score is not the project's.
    narrowed: Mapped[bool]
    scope: Mapped[dict[str, str]] = mapped_column(JSON)
    counts: Mapped[dict[str, int]] = mapped_column(JSON)
    engine: Mapped[dict[str, Any]] = mapped_column(JSON)
    notes: Mapped[list[str]] = mapped_column(JSON, deferred=True, deferred_group="remarks")
    findings: Mapped[list[dict[str, str]]] = mapped_column(JSON, deferred=True, deferred_group="remarks")
    skipped_files: Mapped[dict[str, str]] = mapped_column(JSON, deferred=True, deferred_group="remarks")
    tests: Mapped[list[str]] = mapped_column(JSON, deferred=True)

    project: Mapped[Project] = relationship(lazy="joined", innerjoin=True)


class File(Base):
    __tablename__ = "file"
    __table_args__ = (UniqueConstraint("run_id", "path"),)

    id: Mapped[int] = mapped_column(_BIG, primary_key=True)
    run_id: Mapped[int] = mapped_column(ForeignKey("run.id", ondelete="CASCADE"))
    path: Mapped[str]
    source_hash: Mapped[str] = mapped_column(ForeignKey("source.hash"), index=True)
    counts: Mapped[dict[str, int]] = mapped_column(JSON)

    source: Mapped[Source] = relationship()


class MutantRow(Base):
    __tablename__ = "mutant"

    file_id: Mapped[int] = mapped_column(_BIG, ForeignKey("file.id", ondelete="CASCADE"), primary_key=True)
    rank: Mapped[int] = mapped_column(primary_key=True)
    id: Mapped[str]
    operator: Mapped[str]
    start_line: Mapped[int]
    start_column: Mapped[int]
    end_line: Mapped[int]
    end_column: Mapped[int]
    replacement: Mapped[str]
    status: Mapped[str]
    reason: Mapped[str]
    function: Mapped[str]
    ignored_by: Mapped[str]
    static: Mapped[bool]
    #: Positions in the run's `tests`, since the same long names come up for every mutant.
    covered_by: Mapped[list[int]] = mapped_column(JSON)
    killed_by: Mapped[list[int]] = mapped_column(JSON)
    tests_completed: Mapped[int | None]
    duration_ms: Mapped[float | None]
    reused: Mapped[bool]
    by_seed: Mapped[dict[str, str]] = mapped_column(JSON)
