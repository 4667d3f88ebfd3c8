"""Stores a report as a run."""

import hashlib
import re
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import insert, select
from sqlalchemy.orm import Session

from mutascope.report.model import Mutant, Report
from mutascope.text import storable
from mutascope_server.store.tables import File, MutantRow, Project, Run, Source


def find_run(session: Session, project: str, digest: str) -> int | None:
    query = select(Run.id).join(Project).where(Project.name == storable(project), Run.digest == digest)
    return session.scalar(query)


def save_run(session: Session, project: str, report: Report, digest: str) -> int:
    """Returns the run's id. A report with a known digest is not stored again."""
    if known := find_run(session, project, digest):
        return known
    named = (test for _, mutant in report.mutants() for test in (*mutant.covered_by, *mutant.killed_by))
    tests = {test: number for number, test in enumerate(dict.fromkeys((*report.tests, *named)))}
    name = storable(project)
    run = Run(
        project=session.scalar(select(Project).where(Project.name == name)) or Project(name=name),
        digest=digest,
        started=_utc(report.started),
        narrowed=bool(report.scope),
        counts=dict(report.counts),
        tests=list(map(storable, tests)),
        **_columns(report, "seconds commit branch complete scope engine notes findings skipped_files"),
    )
    session.add(run)
    session.flush()
    for path, entry in report.files.items():
        source = _source(session, entry.source)
        file = File(run_id=run.id, path=storable(path), source_hash=source, counts=dict(entry.counts))
        session.add(file)
        session.flush()
        if rows := [_row(file.id, rank, mutant, tests) for rank, mutant in enumerate(entry.mutants)]:
            session.execute(insert(MutantRow).execution_options(render_nulls=True), rows)
    return run.id


def _source(session: Session, text: str) -> str:
    text = _same_width(text)
    digest = hashlib.sha256(text.encode()).hexdigest()
    if not session.scalar(select(Source.hash).where(Source.hash == digest)):
        session.execute(insert(Source).values(hash=digest, text=text))
    return digest


def _row(file: int, rank: int, mutant: Mutant, tests: dict[str, int]) -> dict[str, Any]:
    return {
        "file_id": file,
        "rank": rank,
        "start_line": mutant.start.line,
        "start_column": mutant.start.column,
        "end_line": mutant.end.line,
        "end_column": mutant.end.column,
        "status": mutant.status.value,
        "covered_by": [tests[test] for test in mutant.covered_by],
        "killed_by": [tests[test] for test in mutant.killed_by],
        **_columns(mutant, "id operator replacement reason function ignored_by static tests_completed"),
        **_columns(mutant, "duration_ms reused by_seed"),
    }


def _columns(holder: object, names: str) -> dict[str, Any]:
    return {name: _clean(getattr(holder, name)) for name in names.split()}


def _clean(value: Any) -> Any:
    if isinstance(value, dict):
        return {storable(key): _clean(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(_clean, value))
    return storable(value) if isinstance(value, str) else value


def _same_width(text: str) -> str:
    """Replace what no database holds, without moving any column."""
    return re.sub("[\0\ud800-\udfff]", "\ufffd", text)


def _utc(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text)
        return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    except (ValueError, OverflowError):
        return datetime.now(UTC).replace(tzinfo=None)
