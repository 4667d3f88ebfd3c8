"""Stores the engine's cache in the database. Nodes with the same CPU model and GPUs share its entries."""

from collections.abc import Collection
from datetime import datetime
from typing import Any

from sqlalchemy import Select, Text, cast, delete, select
from sqlalchemy.orm import Session

from mutascope_server.db.database import among, insert_into, lock
from mutascope_server.jobs.tables import CacheRow, Job
from mutascope_server.jobs.transactions import clock

#: Maps a mutant's id and a seed to the cache entry.
Entries = dict[tuple[str, int], dict[str, Any]]
#: The key of the entry that holds the last baseline.
BASELINE = ("", 0)
#: The key of the entry that holds the test map. The engine checks it by content hashes before it uses it.
TEST_MAP = ("", 1)
_IS_MAP = (CacheRow.mutant == TEST_MAP[0]) & (CacheRow.seed == TEST_MAP[1])


def _namespaces(job: Job, node_kind: str) -> list[str]:
    """Return the namespaces to read. Only the last is written, so a pull request cannot poison others."""
    return [node_kind, f"{node_kind}:{job.pull_request}"] if job.pull_request else [node_kind]


def load(session: Session, job: Job, node_kind: str, mutants: Collection[str]) -> Entries:
    """Return the mutants' entries, the baseline and the test map. Without mutants, only the map."""
    is_wanted = among(session, CacheRow.mutant, [BASELINE[0], *mutants]) if mutants else _IS_MAP
    query = select(CacheRow.mutant, CacheRow.seed, CacheRow.body).where(is_wanted)
    return {
        (mutant, seed): body
        for shelf in _namespaces(job, node_kind)
        for mutant, seed, body in session.execute(query.filter_by(project_id=job.project_id, shelf=shelf))
    }


def save(session: Session, job: Job, node_kind: str, entries: Entries) -> None:
    if not entries:
        return
    place = {"project_id": job.project_id, "shelf": _namespaces(job, node_kind)[-1]}
    lock(session, "known", *place.values())
    insert = insert_into(session, CacheRow)
    newest = {"body": insert.excluded.body, "saved": insert.excluded.saved}
    replacing = insert.on_conflict_do_update(index_elements=[*place, "mutant", "seed"], set_=newest)
    saved = clock(session)
    rows = [
        place | {"mutant": mutant, "seed": seed, "body": body, "saved": saved}
        for (mutant, seed), body in entries.items()
    ]
    session.connection().execute(replacing, rows)


def newest_map(session: Session, project_id: int) -> str | None:
    """Return the JSON of the newest test map that a job made outside a pull request."""
    query = _newest_map_namespace(project_id).with_only_columns(cast(CacheRow.body, Text))
    return session.scalar(query)


def delete_old(session: Session, project_id: int, before: datetime) -> None:
    """Delete the entries that no job has renewed, except `newest_map`, which takes a whole suite to make."""
    query = delete(CacheRow).where(CacheRow.project_id == project_id, CacheRow.saved < before)
    if kept := session.scalar(_newest_map_namespace(project_id)):
        query = query.where(~(_IS_MAP & (CacheRow.shelf == kept)))
    session.execute(query)


def _newest_map_namespace(project_id: int) -> Select[str]:
    is_shared = ~CacheRow.shelf.contains(":")
    query = select(CacheRow.shelf).where(CacheRow.project_id == project_id, _IS_MAP, is_shared)
    return query.order_by(CacheRow.saved.desc(), CacheRow.shelf).limit(1)
