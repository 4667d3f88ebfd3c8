"""A project in the API."""

from typing import Self

from mutascope_server.projects.store import shown_repo
from mutascope_server.projects.tables import Project
from mutascope_server.web.schemas import ApiModel


class ProjectSchema(ApiModel):
    name: str
    public: bool
    repo: str | None
    default_branch: str | None

    @classmethod
    def of(cls, project: Project) -> Self:
        name, branch = project.name, project.default_branch
        return cls(name=name, public=project.public, repo=shown_repo(project), default_branch=branch)
