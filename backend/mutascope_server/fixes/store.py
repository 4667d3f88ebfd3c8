"""Stores a run's fix and loads it. The patches are loaded only for a download or an export."""

import hashlib

from msgspec import structs
from sqlalchemy import delete, insert, select
from sqlalchemy.orm import Session

from mutascope.report.document import to_bytes
from mutascope.report.model import SURVIVORS, Report
from mutascope.report.sections import remedies
from mutascope.report.sections.remedies import Fix
from mutascope.text import digest_of, storable
from mutascope_server.db.database import lock
from mutascope_server.fixes.tables import WHOLE, FixRow, PatchRow
from mutascope_server.runs.store import mutant_rows
from mutascope_server.runs.tables import FileRow, MutantRow, Run, RunPart

_EXACT = "surrogatepass"


def digest_without_fix(report: Report) -> str:
    """Return the digest that the report's file had before `mutascope fix` added to it."""
    return hashlib.sha256(to_bytes(structs.replace(report, fix=None))).hexdigest()


def attach(session: Session, run: Run, fix: Fix | None, part: RunPart | None = None) -> bool:
    """Replace the fix of the run, or of that shard. Return whether anything has changed."""
    lock(session, "fix", run.id)
    if part:
        own = fix.to_json() if fix else None
        if own == part.fix:
            return False
        part.fix = own
        session.flush()
        has_fix = RunPart.fix.is_not(None)
        query = select(RunPart.fix).filter_by(run_id=run.id).where(has_fix).order_by(RunPart.name)
        fix = remedies.merge_fixes(list(map(Fix.of, session.scalars(query))))
    digest = fix and digest_of(fix.to_json())
    if digest == session.scalar(select(FixRow.digest).filter_by(run_id=run.id)):
        return False
    session.execute(delete(FixRow).filter_by(run_id=run.id))
    if fix and digest:
        _insert(session, run, _fitted(session, run, fix), digest)
    return True


def _fitted(session: Session, run: Run, fix: Fix) -> Fix:
    """Drop unknown and repeated mutant ids from a fix. It is untrusted, since tested code can write it."""
    ids = select(MutantRow.id).join(FileRow).where(FileRow.run_id == run.id, MutantRow.status.in_(SURVIVORS))
    unclaimed = set(session.scalars(ids))
    paths = set(session.scalars(select(FileRow.path).filter_by(run_id=run.id)))
    remedies = []
    for each in fix.remedies:
        if own := tuple(id for id in dict.fromkeys(each.mutants) if id in unclaimed):
            remedies.append(structs.replace(each, mutants=own))
    unclaimed -= fix.killed
    candidates = [id for id in dict.fromkeys(fix.candidates) if id in unclaimed]
    unclaimed -= set(candidates)
    return structs.replace(
        fix,
        remedies=remedies,
        patch=fix.patch if remedies else "",
        patches={path: text for path, text in fix.patches.items() if remedies and storable(path) in paths},
        candidates=candidates,
        left={id: why for id, why in fix.left.items() if id in unclaimed},
    )


def _insert(session: Session, run: Run, fix: Fix, digest: str) -> None:
    row = FixRow(run_id=run.id, digest=digest, remedy_count=len(fix.remedies), killed=len(fix.killed))
    row.has_patch, row.files = bool(fix.patch), mutant_rows.clean(remedies.changed_files(fix.patch))
    row.body = mutant_rows.clean(structs.replace(fix, patch="", patches={}).to_json())
    session.add(row)
    session.flush()
    texts = {**{storable(path): text for path, text in fix.patches.items()}, WHOLE: fix.patch}
    if values := [
        {"fix_id": row.id, "path": path, "content": text.encode(errors=_EXACT)}
        for path, text in texts.items()
        if text
    ]:
        session.connection().execute(insert(PatchRow), values)


def of(session: Session, run_id: int | None) -> FixRow | None:
    return session.scalar(select(FixRow).filter_by(run_id=run_id)) if run_id else None


def load(session: Session, run: Run) -> Fix | None:
    """Load the run's fix with its patches."""
    if not (row := of(session, run.id)):
        return None
    fix = Fix.of(row.body)
    query = select(PatchRow.path, PatchRow.content).filter_by(fix_id=row.id)
    found = session.execute(query.order_by(PatchRow.path))
    fix.patches = {path: content.decode(errors=_EXACT) for path, content in found}
    fix.patch = fix.patches.pop(WHOLE, "")
    return fix


def patched_paths(session: Session, row: FixRow) -> list[str]:
    """Return the mutated files that have a patch of their own."""
    query = select(PatchRow.path).filter_by(fix_id=row.id).where(PatchRow.path != WHOLE)
    return sorted(session.scalars(query))


def patch(session: Session, run_id: int, path: str = WHOLE) -> bytes | None:
    is_wanted = FixRow.run_id == run_id, PatchRow.path == storable(path)
    query = select(PatchRow.content).join(FixRow).where(*is_wanted)
    content = session.scalar(query)
    return content and remedies.patch_bytes(content.decode(errors=_EXACT))
