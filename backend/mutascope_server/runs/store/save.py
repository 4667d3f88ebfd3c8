"""Stores a report as a run, or as one part of a run."""

import hashlib
import re
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from mutascope.report.model import Mutant, Report
from mutascope.text import storable
from mutascope_server.checks import golden_history
from mutascope_server.comparison import cache
from mutascope_server.db.database import Conflict, insert_into, lock
from mutascope_server.diagnosis import store as diagnosis_store
from mutascope_server.fixes import store as fix_store
from mutascope_server.projects.tables import Project
from mutascope_server.runs.store import attachments, mutant_rows
from mutascope_server.runs.store.run_columns import (
    PartKey,
    Summary,
    baseline_of,
    blank_run,
    fill,
    merge_parts,
    summarise,
)
from mutascope_server.runs.tables import FileRow, MutantRow, Run, RunPart, SourceRow
from mutascope_server.triage import anchors


def prepare(session: Session, run: Run) -> None:
    if run.complete:
        session.flush()
        anchors.keep(session, anchors.missing(session, run))
        cache.keep_sketch(session, run)


class StoredRun(NamedTuple):
    run: Run
    is_repeat: bool
    #: The report was stored before, but now came with a fix that the run did not have.
    has_new_fix: bool = False


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def find_run(session: Session, project: str, digest: str) -> int | None:
    query = select(Run.id).join(Project).where(Project.name == storable(project), Run.digest == digest)
    return session.scalar(query)


def ensure_project(session: Session, name: str) -> Project:
    query = select(Project).where(Project.name == storable(name))
    if not session.scalar(query):
        lock(session, "projects")
        if not session.scalar(query):
            session.add(Project(name=storable(name)))
    return session.scalars(query).one()


def save_run(session: Session, project: str, report: Report, digest: str) -> int:
    """Returns the run's id. A report with a known digest is not stored again."""
    return store(session, ensure_project(session, project), report, digest).run.id


def store(
    session: Session, project: Project, report: Report, digest: str, part_key: PartKey | None = None
) -> StoredRun:
    """Stores a report as a run, or as the part `part_key`. Roll back if it raises Conflict."""
    key = part_key.key if part_key else digest
    lock(session, "sources", shared=True)  # keeps `prune` from deleting a source that we refer to
    lock(session, "run", project.id, key)
    run = session.scalar(select(Run).where(Run.project_id == project.id, Run.digest == key))
    stored_parts = session.scalars(select(RunPart).filter_by(run_id=run.id)) if run else ()
    parts = {part.name: part for part in stored_parts}
    part = parts.get(part_key.name) if part_key else None
    if run and (not part_key or (part and part.digest == digest)):
        return StoredRun(run, True, bool(report.fix) and fix_store.attach(session, run, report.fix, part))
    summary = whole = summarise(report, _store_sources(session, report))
    same = _same_run(session, project, summary) if report.fix and not part_key else None
    if same:
        return StoredRun(same, True, fix_store.attach(session, same, report.fix))
    earlier = {name: each.summary for name, each in parts.items()}
    if part_key:
        whole = merge_parts(earlier | {part_key.name: summary}, part_key.count_of_parts)
    run = run or attachments.adopt_waiting_run(session, project, report) or blank_run(project)
    run.digest, run.edition = key, run.edition + 1
    fill(run, whole)
    session.add(run)
    session.flush()
    if part_key:
        part = _replace_part(session, part or RunPart(run_id=run.id, name=part_key.name), digest, summary)
    _store_mutants(session, run, _store_files(session, run, whole["files"]), report, part)
    if len(parts) > bool(part_key and part_key.name in parts):
        _refuse_overlap(session, run)
        diagnosis_store.store_from_rows(session, run)
    else:
        diagnosis_store.store_from_report(session, run, report)
    attachments.store_baseline(session, run, whole["baseline"], baseline_of(earlier))
    attachments.attach(session, run, report)
    golden_history.store_points(session, run)
    if report.fix or part:
        fix_store.attach(session, run, report.fix, part)
    prepare(session, run)
    return StoredRun(run, is_repeat=False)


def _same_run(session: Session, project: Project, summary: Summary) -> Run | None:
    """Finds the same run under another digest, as when its file was downloaded or rewritten by `fix`."""
    same = {name: summary[name] for name in ("commit", "branch", "pull_request", "tool")}
    started = datetime.fromisoformat(summary["started"])
    query = select(Run).filter_by(project_id=project.id, started=started, **same).order_by(Run.id.desc())
    wanted = {path: (file["source_hash"], file["counts"]) for path, file in summary["files"].items()}
    for run in session.scalars(query.with_for_update(of=Run, read=True, key_share=True)).all():
        columns = FileRow.path, FileRow.source_hash, FileRow.counts
        files = session.execute(select(*columns).filter_by(run_id=run.id))
        if run.scope == summary["scope"] and {path: tuple(rest) for path, *rest in files} == wanted:
            return run
    return None


def retire_unless_newest(session: Session, project: Project, digest: str) -> None:
    """Frees a run's digest if its branch has a later run, so that the same report can be stored again."""
    lock(session, "run", project.id, digest)
    if run := session.scalar(select(Run).filter_by(project_id=project.id, digest=digest)):
        later = select(Run.id).filter_by(project_id=project.id, branch=run.branch).where(Run.id > run.id)
        if session.scalar(later.limit(1)):
            run.digest = f"retired:{run.id}"


def _store_sources(session: Session, report: Report) -> dict[str, str]:
    """Stores the source texts that are new, and returns the hash of each path's text."""
    hashes, texts = {}, {}
    for path, file in report.files.items():
        # Databases refuse these characters. Each is replaced by one character, so that no column moves.
        text = re.sub("[\0\ud800-\udfff]", "\ufffd", file.source)
        hashes[path] = hashlib.sha256(text.encode()).hexdigest()
        texts[hashes[path]] = text
    if texts:
        # Insert in a fixed order, or two uploads could deadlock on each other's rows.
        values = [{"hash": digest, "text": texts[digest]} for digest in sorted(texts)]
        session.connection().execute(insert_into(session, SourceRow).on_conflict_do_nothing(), values)
    return hashes


def _replace_part(session: Session, part: RunPart, digest: str, summary: Summary) -> RunPart:
    if part.id:
        files = select(FileRow.id).filter_by(run_id=part.run_id)
        is_of_part = MutantRow.file_id.in_(files), MutantRow.part == part.id
        session.connection().execute(delete(MutantRow).where(*is_of_part))
    part.digest, part.summary = digest, summary
    session.add(part)
    session.flush()
    return part


def _store_files(session: Session, run: Run, wanted: dict[str, Summary]) -> dict[str, int]:
    """Makes the run's file rows match `wanted`, and returns their ids by path."""
    files = {file.path: file for file in session.scalars(select(FileRow).filter_by(run_id=run.id))}
    for path in files.keys() - wanted.keys():
        session.delete(files.pop(path))
    for path, columns in wanted.items():
        if path not in files:
            files[path] = FileRow(run_id=run.id, path=path)
            session.add(files[path])
        for name, value in columns.items():
            setattr(files[path], name, value)
    session.flush()
    return {path: file.id for path, file in files.items()}


def number_tests(run: Run, tests: Iterable[str], mutants: Iterable[Mutant]) -> dict[str, int]:
    """Adds `tests`, and those that the mutants name, to `run.tests`. Returns each name's index there."""
    names = dict.fromkeys(tests)
    for mutant in mutants:
        names.update(dict.fromkeys(mutant.covered_by + mutant.killed_by))
    run.tests = list(dict.fromkeys((*run.tests, *map(storable, names))))
    places = {name: place for place, name in enumerate(run.tests)}
    return {name: places[storable(name)] for name in names}


def _store_mutants(
    session: Session, run: Run, files: dict[str, int], report: Report, part: RunPart | None
) -> None:
    tests = number_tests(run, report.tests, (mutant for _, mutant in report.mutants()))
    last_rank = select(func.max(MutantRow.rank)).where(MutantRow.file_id == FileRow.id).scalar_subquery()
    highest = select(func.max(last_rank)).where(FileRow.run_id == run.id)
    first = (session.scalar(highest) or 0) + 1 if part else 0
    part_id = part.id if part else None
    found = (
        mutant_rows.to_row(file_id, mutant, tests, rank, part_id)
        for file_id, file in ((files[storable(path)], file) for path, file in report.files.items())
        for rank, mutant in enumerate(file.mutants, first)
    )
    mutant_rows.insert_rows(session, found)


def _refuse_overlap(session: Session, run: Run) -> None:
    """Refuses a mutant that is in two shards. An import's ids are not stable, so its edits are compared."""
    row = MutantRow
    query = select(func.min(row.id)).join_from(row, FileRow).where(FileRow.run_id == run.id)
    if run.tool:
        edit = row.start_line, row.start_column, row.end_line, row.end_column, row.operator, row.replacement
        query = query.where(~FileRow.partial, row.replacement != "").group_by(row.file_id, *edit)
    else:
        query = query.group_by(row.id)
    if twice := session.scalar(query.having(func.min(row.part) != func.max(row.part)).limit(1)):
        raise Conflict(f"Mutant {twice} is in another shard of this commit already.")
