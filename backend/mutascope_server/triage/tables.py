"""The tables of triage. Marks are only ever added, so the same rows serve as the history."""

from datetime import datetime

from sqlalchemy import JSON, ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from mutascope_server.db.base import BIG, Base


class TriageAction(Base):
    """What one click, request or import has changed."""

    __tablename__ = "triage_action"
    __table_args__ = {"sqlite_autoincrement": True}  # noqa: RUF012 - the highest id tells caches what is stale

    id: Mapped[int] = mapped_column(primary_key=True)
    project_id: Mapped[int] = mapped_column(ForeignKey("project.id", ondelete="CASCADE"), index=True)
    #: A state, `clear`, `undo`, `import`, or `sync` for the file in the served folder.
    kind: Mapped[str]
    by: Mapped[str]
    at: Mapped[datetime]
    note: Mapped[str]
    count: Mapped[int]
    #: The action that this one takes back.
    undoes: Mapped[int | None]


class MarkRow(Base):
    """A stored `Mark`. A row with an empty state records that the mark was removed."""

    __tablename__ = "mark"
    __table_args__ = (Index(None, "project_id", "is_current"),)

    id: Mapped[int] = mapped_column(BIG, primary_key=True)
    project_id: Mapped[int] = mapped_column(ForeignKey("project.id", ondelete="CASCADE"))
    action_id: Mapped[int] = mapped_column(ForeignKey("triage_action.id", ondelete="CASCADE"), index=True)
    #: The earlier row for the same mutant, which an undo restores.
    replaces: Mapped[int | None] = mapped_column(BIG)
    is_current: Mapped[bool]
    #: True if the local triage file held this mark when last read, so that edits to the file override it.
    is_filed: Mapped[bool]
    path: Mapped[str]
    anchor: Mapped[str] = mapped_column(index=True)
    state: Mapped[str]
    note: Mapped[str]
    by: Mapped[str]
    at: Mapped[str]
    mutant: Mapped[str]
    function: Mapped[str]
    line: Mapped[int]
    operator: Mapped[str]
    original: Mapped[str]
    replacement: Mapped[str]


class AnchorRow(Base):
    """A cache of the survivors' anchors, shared by all files that have this `FileRow.digest`."""

    __tablename__ = "anchored"

    digest: Mapped[str] = mapped_column(primary_key=True)
    #: Each survivor's accepted anchors, and the key of its group, by id.
    anchors: Mapped[dict[str, list[str]]] = mapped_column(JSON)
    groups: Mapped[dict[str, str | None]] = mapped_column(JSON)
