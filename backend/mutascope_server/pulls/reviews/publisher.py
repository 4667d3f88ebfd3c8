"""Publishes a pull request's comment and checks on the forge, under a lease and with back-off."""

import contextlib
import logging
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, Engine, select, update
from sqlalchemy.orm import Session

from mutascope.text import digest_of, printable
from mutascope_server import logs
from mutascope_server.fixes import store as fix_store
from mutascope_server.forges.connections import Forges
from mutascope_server.forges.model import TITLES, Forge, ForgeError, ForgePull
from mutascope_server.jobs.transactions import SHORT_WAIT, changing, clock
from mutascope_server.pulls import forge_sync, links, pushes
from mutascope_server.pulls.reviews import messages
from mutascope_server.pulls.tables import PullRequest, Push

#: A server renews the lease while it publishes. If it dies, the pull request waits this long.
LEASE = timedelta(seconds=30)
#: The longest pause in seconds after an outage, and after a refusal such as a missing permission.
_OUTAGE_PAUSE, _REFUSAL_PAUSE = 60, 600
#: A refusal is retried for this long after the pull request last changed. An outage is retried forever.
_REFUSAL_PATIENCE = timedelta(days=7)
#: The forge's API can lag behind its webhooks. After this many tries, trust the head that the API gives.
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
    """One attempt to publish. No transaction is open during a forge call; each result is saved at once."""

    def __init__(self, engine: Engine, pull_id: int, number: int) -> None:
        self._engine, self._id, self._number = engine, pull_id, number
        self._due: datetime | None = None

    def renew(self) -> None:
        with changing(self._engine, SHORT_WAIT) as session:
            mine = update(PullRequest).filter_by(id=self._id, rounds=self._number)
            mine = mine.where(PullRequest.lease_ends.is_not(None))
            session.execute(mine.values(lease_ends=clock(session) + LEASE))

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
        with logs.FailureLog("database").noted(), self._locked() as (session, pull):
            return self._end(session, pull, failure)
        return None

    @contextlib.contextmanager
    def _locked(self) -> Iterator[tuple[Session, PullRequest]]:
        with changing(self._engine) as session:
            pull = pushes.locked_by_id(session, self._id)
            if pull is None or pull.rounds != self._number:
                raise _LeaseLost
            yield session, pull

    def _send(self, forges: Forges, site: str | None) -> None:
        with self._locked() as (session, pull):
            pull.due = self._due = clock(session)
            found = None if pull.forge else links.place_of(session, pull.project, forges)
            name = found.forge if found else pull.forge
            forge = links.open_forge(session, forges, pull.project, pull)
            if name and forge is None:
                advice = "The setup page says how to add one."
                raise ForgeError(f"There is no token or App for {TITLES[name]}. {advice}", 401)
        if forge is None:
            return
        site, refusals = site or pull.site, list[ForgeError]()
        # Read the head just before the comment, and write the comment before the checks that link to it.
        with _collect_refusal(refusals):
            if remote := forge.pull(pull.number):
                self._sync(remote)
        with _collect_refusal(refusals):
            self._comment(forge, site)
        with self._locked() as (session, pull):
            # The oldest goes first, since a commit's last status is the one that shows.
            query = select(Push.id).where(Push.pull_id == pull.id, Push.told < Push.edition)
            unpublished = session.scalars(query.order_by(Push.id)).all()
        for push_id in unpublished:
            with _collect_refusal(refusals):
                self._check(forge, push_id, site)
        if refusals:
            raise refusals[-1]

    def _sync(self, remote: ForgePull) -> None:
        with self._locked() as (session, pull):
            push = pushes.current(session, pull)
            is_older = bool(remote.updated and pull.updated and remote.updated < pull.updated)
            is_later = bool(remote.updated and pull.updated and remote.updated > pull.updated)
            may_lag = is_older or (not is_later and push is not None and remote.head == push.before)
            if may_lag and remote.head != pull.head and pull.failures < _MAX_LAGS:
                raise ForgeError("The API of GitHub or GitLab does not show the newest commit yet.")
            if not is_older or remote.head != pull.head:
                forge_sync.adopt(session, pull, remote)

    def _comment(self, forge: Forge, site: str) -> None:
        with self._locked() as (session, pull):
            push = pushes.current(session, pull)
            fix = fix_store.of(session, push.run_id) if push else None
            text = messages.comment_of(push, site, fix) if push and messages.wants_comment(push) else ""
        marker, digest = links.marker(pull.project), digest_of(text, push and push.id)
        if text and digest != pull.comment_digest:
            id = forge.put_comment(pull.number, marker, f"{marker}\n{text}", pull.comment_id)
            with self._locked() as (_, pull):
                pull.comment_id, pull.comment_digest = id, digest

    def _check(self, forge: Forge, push_id: int, site: str) -> None:
        with self._locked() as (session, pull):
            push = session.get_one(Push, push_id)
            check = messages.worst_check(session, push, site)
            is_current = push is pushes.current(session, pull)
        key, _, known = (push.check_id or "").rpartition(" ")
        try:
            id = forge.put_check(check, known if key == check.key else None)
        except ForgeError as error:
            if is_current or not error.is_refusal or error.lacks_login or error.status == 403:
                raise
            id = None  # The commit of an older push may be gone.
        with self._locked() as (session, pull):
            stored = session.get_one(Push, push_id)
            stored.told, stored.check_id = push.edition, id and f"{check.key} {id}"

    def _end(self, session: Session, pull: PullRequest, failure: ForgeError | None) -> float | None:
        now, pull.lease_ends = clock(session), None
        if failure is None:
            has_news = self._due is not None and pull.touched > self._due
            pull.failures, pull.trouble, pull.due = 0, "", now if has_news else None
            return None
        if not pull.failures:
            where = {"project": pull.project.name, "pull": pull.number}
            logs.event("forge_failed", logging.WARNING, **where, error=str(failure))
        pull.failures, pull.trouble = pull.failures + 1, printable(str(failure)[:1000])
        if failure.is_refusal and now - pull.touched > _REFUSAL_PATIENCE:
            pull.due = None
            return None
        longest = _REFUSAL_PAUSE if failure.is_refusal else _OUTAGE_PAUSE
        pause = max(min(2 ** min(pull.failures - 1, 20), longest), failure.retry_after or 0.0)
        pull.due = now + timedelta(seconds=pause)
        return float(pause)


@contextlib.contextmanager
def _collect_refusal(refusals: list[ForgeError]) -> Iterator[None]:
    """Collect a permanent error instead of raising it, so one missing permission stops no other call."""
    try:
        yield
    except ForgeError as error:
        if not error.is_refusal:
            raise
        refusals.append(error)
