"""Users, their passwords and their roles."""

import re
import threading
import unicodedata
from collections.abc import Sequence
from functools import cache

from argon2 import PasswordHasher
from argon2.exceptions import InvalidHashError, VerificationError
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from mutascope.errors import BadInput
from mutascope.text import storable, suggestion
from mutascope_server.auth.roles import ROLES
from mutascope_server.auth.tables import Account, Login, Membership
from mutascope_server.auth.tokens import new_key
from mutascope_server.db.database import lock
from mutascope_server.projects.tables import Project

MIN_PASSWORD, MAX_PASSWORD = 8, 1024

_HASHER = PasswordHasher()
#: Each hash needs 64 MiB of memory, so only two are computed at once.
_HASHING = threading.Semaphore(2)


def normal_name(name: str) -> str:
    return storable(unicodedata.normalize("NFKC", name).strip().casefold())


def find_account(session: Session, name: str) -> Account | None:
    return session.scalar(select(Account).filter_by(name=normal_name(name)))


def account(session: Session, name: str) -> Account:
    if found := find_account(session, name):
        return found
    raise BadInput(f"There is no user {name}. `mutascope user add` makes one.")


def has_accounts(session: Session) -> bool:
    return session.scalar(select(Account.id).limit(1)) is not None


def check_new_name(session: Session, name: str) -> None:
    if not re.fullmatch(r"\w[\w.@+-]{0,99}", normal_name(name)):
        raise BadInput(
            "A user's name has up to 100 letters, digits and `_ . @ + -`, and starts with a letter or digit."
        )
    if find_account(session, name):
        raise BadInput(f"The user {name} exists. `mutascope user set` changes one.")


def add_account(session: Session, name: str, password: str, is_admin: bool = False) -> Account:
    lock(session, "accounts")
    check_new_name(session, name)
    added = Account(name=normal_name(name), password_hash=_hash(password), is_admin=is_admin)
    session.add(added)
    session.flush()
    return added


def set_password(session: Session, account: Account, password: str) -> None:
    """Set the password, and log the user out of every browser."""
    account.password_hash = _hash(password)
    session.execute(delete(Login).filter_by(account_id=account.id))


def is_password(account: Account | None, password: str) -> bool:
    """Check a password. An unknown user takes as long, so that timing does not reveal which users exist."""
    try:
        with _HASHING:
            return _HASHER.verify(account.password_hash if account else _decoy(), _encoded(password))
    except (VerificationError, InvalidHashError):
        return False


def set_role(session: Session, project: Project, account: Account, role: str | None) -> None:
    if role is not None and role not in ROLES:
        raise BadInput(f"There is no role {role!r}. {suggestion(role, ROLES)}")
    lock(session, "accounts")
    session.execute(delete(Membership).filter_by(account_id=account.id, project_id=project.id))
    if role:
        session.add(Membership(account_id=account.id, project_id=project.id, role=role))


def members(session: Session, project: Project) -> Sequence[tuple[str, str]]:
    """Return each member's name and role."""
    query = select(Account.name, Membership.role).join(Membership).where(Membership.project_id == project.id)
    return sorted((name, role) for name, role in session.execute(query))


def roles_by_user(session: Session) -> dict[str, list[str]]:
    everyone = session.scalars(select(Account).order_by(Account.name))
    found = {each.name: ["admin of every project"] if each.is_admin else [] for each in everyone}
    query = select(Account.name, Membership.role, Project.name).join_from(Membership, Account).join(Project)
    for name, role, project in session.execute(query.order_by(Project.name)):
        found[name].append(f"{role} of {project}")
    return found


def _hash(password: str) -> str:
    if not MIN_PASSWORD <= len(password) <= MAX_PASSWORD:
        raise BadInput(f"A password has {MIN_PASSWORD} to {MAX_PASSWORD:,} characters.")
    return _HASHER.hash(_encoded(password))


def _encoded(password: str) -> bytes:
    return unicodedata.normalize("NFKC", password).encode("utf-8", "backslashreplace")


@cache
def _decoy() -> str:
    return _HASHER.hash(new_key())
