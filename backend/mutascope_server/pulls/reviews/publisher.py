"""Tells the forge what it has not yet heard of a pull request, however long it is away."""

import functools
import logging
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from typing import TypeVar

from sqlalchemy import ColumnElement, Engine, select, update
from sqlalchemy.orm import Session

from mutascope.text import digest_of, printable
from mutascope_server import logs
from mutascope_server.fixes import store as fix_store
from mutascope_server.forges.connections import Forges
from mutascope_server.forges.model import TITLES, Forge, ForgeCheck, ForgeError, ForgePull
from mutascope_server.jobs.transactions import SHORT_WAIT, changing, clock
from mutascope_server.pulls import forge_sync, links, pushes
from mutascope_server.pulls.reviews import messages
from mutascope_server.pulls.tables import PullRequest, Push

T = TypeVar("T")

#: It is renewed while a server is at it. A dead server's pull requests wait this long.
LEASE = timedelta(seconds=30)
#: The longest pause after an outage, and after a refusal.
_OUTAGE_PAUSE, _REFUSAL_PAUSE = 60, 600
#: A refusal is tried again for this long after the pull request last changed. An outage always is.
_REFUSAL_PATIENCE = timedelta(days=7)
#: How often an answer may lag behind an event before it is believed.
_MAX_LAGS = 4


class _LeaseLost(Exception):
    """Another server has taken over, or the project is gone."""


def _is_due(now: datetime) -> ColumnElement[bool]:
    return (PullRequest.due <= now) & (PullRequest.lease_ends.is_(None) | (PullRequest.lease_ends < now))


def due(session: Session) -> Sequence[int]:
    """Return the pull requests that have something to publish and that no server holds, oldest first."""
    query = select(PullRequest.id).where(_is_due(clock(session)))
    return session.scalars(query.order_by(PullRequest.due)).all()


def claim(engine: Engine, pull_id: int) -> "Publication | None":
    """Take the pull request's lease, if it is due."""
    with changing(engine) as session:
        now = clock(session)
        taking = update(PullRequest).where(PullRequest.id == pull_id, _is_due(now))
        taking = taking.values(lease_ends=now + LEASE, rounds=PullRequest.rounds + 1)
        number = session.scalar(taking.returning(PullRequest.rounds))
    return Publication(engine, pull_id, number) if number else None


class Publication:
    """No transaction is open while the forge is asked, and each answer is stored before the next question."""

    def __init__(self, engine: Engine, pull_id: int, number: int) -> None:
        self._engine, self._id, self._number = engine, pull_id, number
        self._due: datetime | None = None

    def renew(self) -> None:
        with changing(self._engine, SHORT_WAIT) as session:
            mine = update(PullRequest).filter_by(id=self._id, rounds=self._number)
            session.execute(
                mine.where(PullRequest.lease_ends.is_not(None)).values(lease_ends=clock(session) + LEASE)
            )

    def publish(self, forges: Forges, site: str | None) -> float | None:
        """Return the seconds until the next try if the forge failed.

        If the database fails, the lease runs out and the pull request becomes due again.
        """
        failure = None
        try:
            self._send(forges, site)
        except _LeaseLost:
            return None
        except ForgeError as error:
            failure = error
        except Exception as error:
            logging.getLogger("mutascope").exception("Publishing a review failed")
            failure = ForgeError(f"The server failed: {logs.described(error)}")
        with logs.FailureLog("database").noted():
            return self._held(lambda session, pull: self._end(session, pull, failure))
        return None

    def _held(self, step: Callable[[Session, PullRequest], T]) -> T:
        with changing(self._engine) as session:
            pull = pushes.locked_by_id(session, self._id)
            if pull is None or pull.rounds != self._number:
                raise _LeaseLost
            return step(session, pull)

    def _send(self, forges: Forges, site: str | None) -> None:
        forge, pull = self._held(lambda session, pull: (self._open(session, forges, pull), pull))
        if forge is None:
            return
        site, refusals = site or pull.site, list[ForgeError]()

        def attempt(step: Callable[[], object]) -> None:
            """One missing permission must not keep the rest from the forge."""
            try:
                step()
            except ForgeError as error:
                if not error.is_refusal:
                    raise
                refusals.append(error)

        # The comment follows right on the question for the head, and a check never leads to an old comment.
        attempt(lambda: self._sync(forge.pull(pull.number)))
        attempt(lambda: self._comment(forge, site))
        for push_id in self._held(_unpublished):
            attempt(functools.partial(self._check, forge, push_id, site))
        if refusals:
            raise refusals[-1]

    def _open(self, session: Session, forges: Forges, pull: PullRequest) -> Forge | None:
        pull.due = self._due = clock(session)
        place = pull.forge or ((found := links.place_of(session, pull.project, forges)) and found.forge)
        forge = links.open_forge(session, forges, pull.project, pull)
        if place and forge is None:
            raise ForgeError(
                f"There is no token or App for {TITLES[place]}. The setup page says how to add one.", 401
            )
        return forge

    def _sync(self, told: ForgePull | None) -> None:
        def note(session: Session, pull: PullRequest) -> None:
            assert told
            push = pushes.current(session, pull)
            is_older = bool(told.updated and pull.updated and told.updated < pull.updated)
            is_later = bool(told.updated and pull.updated and told.updated > pull.updated)
            may_lag = is_older or (not is_later and push is not None and told.head == push.before)
            if may_lag and told.head != pull.head and pull.failures < _MAX_LAGS:
                raise ForgeError("The forge's API has not caught up with its last event.")
            if not is_older or told.head != pull.head:
                forge_sync.adopt(session, pull, told)

        if told:
            self._held(note)

    def _comment(self, forge: Forge, site: str) -> None:
        def read(session: Session, pull: PullRequest) -> tuple[PullRequest, str, str]:
            push = pushes.current(session, pull)
            fix = fix_store.of(session, push.run_id) if push else None
            text = messages.comment_of(push, site, fix) if push and messages.wants_comment(push) else ""
            return pull, text, digest_of(text, push and push.id)

        pull, text, digest = self._held(read)
        marker = links.marker(pull.project)
        if text and digest != pull.comment_digest:
            id = forge.put_comment(pull.number, marker, f"{marker}\n{text}", pull.comment_id)
            self._store(PullRequest, self._id, comment_id=id, comment_digest=digest)

    def _check(self, forge: Forge, push_id: int, site: str) -> None:
        def read(session: Session, pull: PullRequest) -> tuple[Push, ForgeCheck, bool]:
            push = session.get_one(Push, push_id)
            return push, messages.worst_check(session, push, site), push is pushes.current(session, pull)

        push, check, is_current = self._held(read)
        key, _, known = (push.check_id or "").rpartition(" ")
        try:
            id = forge.put_check(check, known if key == check.key else None)
        except ForgeError as error:
            if is_current or not error.is_refusal or error.lacks_login or error.status == 403:
                raise
            id = None  # its commit may be gone
        self._store(Push, push_id, told=push.edition, check_id=id and f"{check.key} {id}")

    def _store(self, table: type[PullRequest | Push], id: int, **values: object) -> None:
        self._held(lambda session, _: session.execute(update(table).filter_by(id=id).values(**values)))

    def _end(self, session: Session, pull: PullRequest, trouble: ForgeError | None) -> float | None:
        now, pull.lease_ends = clock(session), None
        if trouble is None:
            has_news = self._due is not None and pull.touched > self._due
            pull.failures, pull.trouble, pull.due = 0, "", now if has_news else None
            return None
        if not pull.failures:
            logs.event(
                "forge_failed",
                logging.WARNING,
                project=pull.project.name,
                pull=pull.number,
                error=str(trouble),
            )
        pull.failures, pull.trouble = pull.failures + 1, printable(str(trouble)[:1000])
        if trouble.is_refusal and now - pull.touched > _REFUSAL_PATIENCE:
            pull.due = None
            return None
        longest = _REFUSAL_PAUSE if trouble.is_refusal else _OUTAGE_PAUSE
        pause = max(min(2 ** min(pull.failures - 1, 20), longest), trouble.retry_after or 0.0)
        pull.due = now + timedelta(seconds=pause)
        return float(pause)


def _unpublished(session: Session, pull: PullRequest) -> list[int]:
    """The oldest first, since a commit's last status is the one that shows."""
    query = select(Push.id).where(Push.pull_id == pull.id, Push.told < Push.edition)
    return list(session.scalars(query.order_by(Push.id)))
