"""What a caller may do in a project."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum

from sqlalchemy import ColumnElement, true

from mutascope_server.projects.tables import Project


class Right(Enum):
    READ = "read"
    #: A job's setup command may print secrets, so a public project does not grant this right to everyone.
    READ_LOGS = "read the job logs of"
    UPLOAD = "upload to"
    RUN = "start and stop jobs in"
    TRIAGE = "triage survivors in"
    MANAGE = "manage"


Rights = frozenset[Right]

ROLES: dict[str, Rights] = {
    "viewer": frozenset({Right.READ, Right.READ_LOGS}),
    "member": frozenset({Right.READ, Right.READ_LOGS, Right.UPLOAD, Right.RUN, Right.TRIAGE}),
    "admin": frozenset(Right),
}


@dataclass(frozen=True)
class Caller:
    user: str | None = None
    #: The project of the token that came with the request.
    token_of: str | None = None
    #: True if the server listens on loopback and has no users. Every caller then has all rights.
    is_local: bool = False
    is_site_admin: bool = False
    #: The caller's rights, by project id.
    granted: Mapping[int, Rights] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.user or ("a token" if self.token_of else "the local user")

    @property
    def is_anonymous(self) -> bool:
        return not (self.user or self.token_of or self.is_local)

    @property
    def has_all_rights(self) -> bool:
        return self.is_local or self.is_site_admin

    def rights(self, project: Project) -> Rights:
        if self.has_all_rights:
            return ROLES["admin"]
        return self.granted.get(project.id, frozenset()) | ({Right.READ} if project.public else set())

    def readable(self) -> ColumnElement[bool]:
        """Return the SQL condition for the projects that this caller may read."""
        ids = [id for id, rights in self.granted.items() if Right.READ in rights]
        return true() if self.has_all_rights else Project.public | Project.id.in_(ids)
