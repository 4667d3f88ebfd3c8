"""Stores the engine's cache in the database. Nodes with the same CPU model and GPUs share its entries."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from mutascope_server.db.database import among, insert_into, lock
from mutascope_server.jobs.tables import CacheRow, Job
from mutascope_server.jobs.transactions import clock

#: Maps a mutant's id and a seed to the cache entry.
Entries = dict[tuple[str, int], dict[str, Any]]
#: The key of the entry that holds the last baseline.
BASELINE = ("", 0)


def _namespaces(job: Job, node_kind: str) -> list[str]:
    """Return the namespaces to read. Only the last is written, so a pull request cannot poison others."""
    return [node_kind, f"{node_kind}:{job.pull_request}"] if job.pull_request else [node_kind]


def load(session: Session, job: Job, node_kind: str, mutants: Collection[str]) -> Entries:
    is_wanted = among(session, CacheRow.mutant, [BASELINE[0], *mutants])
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
