"""The tables of accounts, roles, tokens and logins."""

from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from mutascope_server.db.base import BIG, Base


class Account(Base):
    __tablename__ = "account"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    password_hash: Mapped[str]
    #: A site admin has all rights in every project.
    is_admin: Mapped[bool]


class Membership(Base):
    __tablename__ = "membership"

    account_id: Mapped[int] = mapped_column(ForeignKey("account.id", ondelete="CASCADE"), primary_key=True)
    project_id: Mapped[int] = mapped_column(ForeignKey("project.id", ondelete="CASCADE"), primary_key=True)
    role: Mapped[str]


class TokenRow(Base):
    __tablename__ = "token"

    id: Mapped[int] = mapped_column(primary_key=True)
    project_id: Mapped[int] = mapped_column(ForeignKey("project.id", ondelete="CASCADE"))
    name: Mapped[str]
    hash: Mapped[str] = mapped_column(unique=True)
    #: The token's first characters, by which a person can recognise it in a list.
    prefix: Mapped[str]
    upload_only: Mapped[bool]
    created: Mapped[datetime]
    revoked: Mapped[datetime | None]

    @property
    def state(self) -> str:
        return "revoked" if self.revoked else "upload only" if self.upload_only else "read and upload"


class Login(Base):
    """A browser's session."""

    __tablename__ = "login"

    hash: Mapped[str] = mapped_column(primary_key=True)
    account_id: Mapped[int] = mapped_column(ForeignKey("account.id", ondelete="CASCADE"))
    expires: Mapped[datetime]


class LoginAttempt(Base):
    """A login that has not succeeded. Storing it makes the rate limit hold across servers and restarts."""

    __tablename__ = "login_attempt"

    id: Mapped[int] = mapped_column(BIG, primary_key=True)
    #: The name is hashed, since people sometimes type their password into the name field.
    name_hash: Mapped[str] = mapped_column(index=True)
    address: Mapped[str] = mapped_column(index=True)
    at: Mapped[datetime]
