"""Logging in and out, with a limit on attempts."""

import ipaddress
from datetime import timedelta

from sqlalchemy import Engine, delete, select
from sqlalchemy.orm import Session

from mutascope_server.auth import accounts
from mutascope_server.auth.roles import ROLES, Caller
from mutascope_server.auth.tables import Account, Login, LoginAttempt, Membership
from mutascope_server.auth.tokens import hashed, new_key
from mutascope_server.db.base import now
from mutascope_server.db.database import lock, writing

LIFETIME = timedelta(days=14)
WINDOW = timedelta(minutes=15)
#: Failed logins allowed per `WINDOW`: for one name from one address, for one address, and for one name. The
#: last is high, so that one attacker cannot lock a user out.
MAX_BY_PAIR, MAX_BY_ADDRESS, MAX_BY_NAME = 5, 30, 50


class TooManyAttempts(Exception):
    def __init__(self, seconds: int) -> None:
        self.seconds = seconds


def log_in(engine: Engine, name: str, password: str, address: str) -> str | None:
    """Returns the key for the browser's cookie, or None. Raises TooManyAttempts."""
    attempt = {"name_hash": hashed(accounts.normal_name(name)), "address": _network(address)}
    with Session(engine) as session:
        _check_rate(session, **attempt)
    # The attempt is recorded before the password is checked, so that parallel attempts count too.
    with writing(engine) as session:
        lock(session, "login attempts")
        session.execute(delete(LoginAttempt).where(LoginAttempt.at < now() - WINDOW))
        _check_rate(session, **attempt)
        session.add(LoginAttempt(**attempt, at=now()))
        account = accounts.find_account(session, name)
    if not accounts.is_password(account, password) or account is None:
        return None
    key = new_key()
    with writing(engine) as session:
        lock(session, "login attempts")
        current = session.get(Account, account.id, with_for_update=True)
        if current is None or current.password_hash != account.password_hash:
            return None
        session.execute(delete(LoginAttempt).filter_by(**attempt))
        session.execute(delete(Login).where(Login.expires < now()))
        session.add(Login(hash=hashed(key), account_id=account.id, expires=now() + LIFETIME))
    return key


def log_out(engine: Engine, key: str) -> None:
    with writing(engine) as session:
        session.execute(delete(Login).filter_by(hash=hashed(key)))


def logged_in(session: Session, key: str) -> Caller | None:
    is_valid = Login.hash == hashed(key), Login.expires > now()
    account = session.scalar(select(Account).join(Login).where(*is_valid))
    if account is None:
        return None
    memberships = session.scalars(select(Membership).filter_by(account_id=account.id))
    granted = {each.project_id: ROLES[each.role] for each in memberships}
    return Caller(user=account.name, is_site_admin=account.is_admin, granted=granted)


def _check_rate(session: Session, name_hash: str, address: str) -> None:
    by_name, by_address = LoginAttempt.name_hash == name_hash, LoginAttempt.address == address
    limits = (by_name & by_address, MAX_BY_PAIR), (by_address, MAX_BY_ADDRESS), (by_name, MAX_BY_NAME)
    for condition, limit in limits:
        recent = select(LoginAttempt.at).where(condition, LoginAttempt.at > now() - WINDOW)
        if oldest := session.scalar(recent.order_by(LoginAttempt.at.desc()).offset(limit - 1).limit(1)):
            raise TooManyAttempts(int((oldest + WINDOW - now()).total_seconds()) + 1)


def _network(address: str) -> str:
    """Return the address to count attempts by. For IPv6 that is the /64, since one client has all of it."""
    try:
        found = ipaddress.ip_address(address)
    except ValueError:
        return hashed(address)
    if isinstance(found, ipaddress.IPv6Address):
        return str(found.ipv4_mapped or ipaddress.IPv6Network((int(found), 64), strict=False))
    return address
