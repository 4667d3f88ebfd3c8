"""The tables of fixes. A change here needs a revision in `mutascope_migrations`."""

from typing import Any

from sqlalchemy import JSON, ForeignKey, LargeBinary
from sqlalchemy.orm import Mapped, mapped_column

from mutascope_server.db.base import Base

#: The `path` of the patch that covers the whole run.
WHOLE = ""


class FixRow(Base):
    """A run's newest fix."""

    __tablename__ = "fix"
    __table_args__ = ({"sqlite_autoincrement": True},)  # Pull requests notice a new fix by its new id.

    id: Mapped[int] = mapped_column(primary_key=True)
    run_id: Mapped[int] = mapped_column(ForeignKey("run.id", ondelete="CASCADE"), unique=True)
    #: The digest of the fix as it arrived, so that storing it again changes nothing.
    digest: Mapped[str]
    remedy_count: Mapped[int]
    #: How many survivors the remedies kill.
    killed: Mapped[int]
    has_patch: Mapped[bool]
    #: The fix's JSON as in a report, but without the patches.
    body: Mapped[dict[str, Any]] = mapped_column(JSON, deferred=True)
    #: The files that the whole patch changes.
    files: Mapped[list[str]] = mapped_column(JSON, deferred=True)


class PatchRow(Base):
    __tablename__ = "patch"

    fix_id: Mapped[int] = mapped_column(ForeignKey("fix.id", ondelete="CASCADE"), primary_key=True)
    #: The mutated file whose survivors this patch kills, or WHOLE.
    path: Mapped[str] = mapped_column(primary_key=True)
    #: Stored as bytes, since a text column would reject some bytes that a test file may hold.
    content: Mapped[bytes] = mapped_column(LargeBinary)
