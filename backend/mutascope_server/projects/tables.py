"""The tables of projects, and of the test maps that their CI uploads."""

from sqlalchemy import ForeignKey, false, true
from sqlalchemy.orm import Mapped, mapped_column

from mutascope_server.db.base import Base


class Project(Base):
    __tablename__ = "project"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    public: Mapped[bool] = mapped_column(default=False, server_default=false())
    repo: Mapped[str | None]
    default_branch: Mapped[str | None]
    #: The settings for jobs. A GPU policy here overrides the one in the project's files.
    gpu: Mapped[str | None]
    time_limit: Mapped[float | None]
    #: The credentials with which a worker fetches a private repository. They are stored encrypted.
    repo_login: Mapped[str | None] = mapped_column(deferred=True)
    repo_token: Mapped[str | None] = mapped_column(deferred=True)
    deploy_key: Mapped[str | None] = mapped_column(deferred=True)
    #: `github` or `gitlab`, and the repository's path there. If they are unset, they are derived from `repo`.
    forge: Mapped[str | None]
    forge_repo: Mapped[str | None]
    #: This token is stored encrypted, and overrides the server's credentials for the forge.
    forge_token: Mapped[str | None] = mapped_column(deferred=True)
    #: The gates for pull requests, in the syntax of `Gates.parse`.
    gates: Mapped[str] = mapped_column(default="", server_default="")
    #: Whether a forge's events start jobs. If not, reviews come from uploads alone.
    pull_jobs: Mapped[bool] = mapped_column(default=True, server_default=true())
    #: Whether a review with survivors is followed by a job that makes their fix.
    pull_fix: Mapped[bool] = mapped_column(default=False, server_default=false())


class UploadedMap(Base):
    """The test map that was uploaded last. Jobs never read it, so a token cannot change their verdicts."""

    __tablename__ = "uploaded_map"

    project_id: Mapped[int] = mapped_column(ForeignKey("project.id", ondelete="CASCADE"), primary_key=True)
    content: Mapped[bytes]
