"""A project's API tokens, and the random keys for tokens and cookies."""

import hashlib
import secrets
from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from mutascope.errors import BadInput
from mutascope_server.auth.roles import ROLES, Caller, Right
from mutascope_server.auth.tables import TokenRow
from mutascope_server.db.base import now
from mutascope_server.projects.tables import Project


def new_key() -> str:
    return secrets.token_hex(24)


def hashed(key: str, purpose: str = "stored") -> str:
    return hashlib.sha256(f"{purpose}:{key}".encode("utf-8", "backslashreplace")).hexdigest()


_PREFIX = "mutascope_"
_MAX_NAME = 100


def add_token(session: Session, project: Project, name: str, upload_only: bool = False) -> str:
    """Create a token and return it. Only its hash is stored, so it cannot be shown again."""
    if not (0 < len(name) <= _MAX_NAME and name.isprintable()):
        raise BadInput(f"A token's name has 1 to {_MAX_NAME} printable characters.")
    token = _PREFIX + new_key()
    prefix = token[: len(_PREFIX) + 6]
    session.add(
        TokenRow(
            project_id=project.id,
            name=name,
            hash=hashed(token),
            prefix=prefix,
            upload_only=upload_only,
            created=now(),
        )
    )
    return token


def tokens(session: Session, project: Project) -> Sequence[TokenRow]:
    return session.scalars(select(TokenRow).filter_by(project_id=project.id).order_by(TokenRow.id)).all()


def revoke_token(session: Session, project: Project, id: str) -> None:
    token = next((each for each in tokens(session, project) if id in (str(each.id), each.prefix)), None)
    if token is None:
        raise BadInput(f"The project {project.name} has no such token. `mutascope token list` shows them.")
    token.revoked = token.revoked or now()


def token_holder(session: Session, token: str) -> Caller | None:
    is_valid = TokenRow.hash == hashed(token), TokenRow.revoked.is_(None)
    query = select(TokenRow, Project.name).join(Project).where(*is_valid)
    if not (found := session.execute(query).first()):
        return None
    rights = frozenset({Right.UPLOAD}) if found[0].upload_only else ROLES["member"]
    return Caller(token_of=found[1], granted={found[0].project_id: rights})
