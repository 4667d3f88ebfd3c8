"""The table of projects."""

from sqlalchemy import false, true
from sqlalchemy.orm import Mapped, mapped_column

from mutascope_server.db.base import Base


class Project(Base):
    __tablename__ = "project"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    public: Mapped[bool] = mapped_column(default=False, server_default=false())
    repo: Mapped[str | None]
    default_branch: Mapped[str | None]
    #: For jobs. A GPU policy here goes before the one in the project's files.
    gpu: Mapped[str | None]
    time_limit: Mapped[float | None]
    #: What a node fetches a private repository with. `credentials` encrypts these, and `forge_token`.
    repo_login: Mapped[str | None] = mapped_column(deferred=True)
    repo_token: Mapped[str | None] = mapped_column(deferred=True)
    deploy_key: Mapped[str | None] = mapped_column(deferred=True)
    #: For pull requests: `github` or `gitlab`, and the repository's path there. Without them, `repo` tells.
    forge: Mapped[str | None]
    forge_repo: Mapped[str | None]
    #: It goes before the server's credentials.
    forge_token: Mapped[str | None] = mapped_column(deferred=True)
    #: As `Gates.parse` reads them.
    gates: Mapped[str] = mapped_column(default="", server_default="")
    #: Whether a forge's events start jobs. If not, reviews come from uploads alone.
    pull_jobs: Mapped[bool] = mapped_column(default=True, server_default=true())
    #: Whether a review with survivors is followed by a job that makes their fix.
    pull_fix: Mapped[bool] = mapped_column(default=False, server_default=false())
