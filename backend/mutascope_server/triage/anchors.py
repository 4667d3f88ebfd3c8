"""Stores the anchors by which survivors are matched with marks, since computing them means parsing source."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from mutascope.json_input import collector_paused
from mutascope.report.model import SURVIVORS, FileReport, Mutant
from mutascope.report.triage.anchors import Anchors
from mutascope.report.triage.marks import Mark, MarksByPath
from mutascope_server.db.database import among, insert_into
from mutascope_server.runs import queries
from mutascope_server.runs.store import mutant_rows
from mutascope_server.runs.tables import FileRow, MutantRow, Run
from mutascope_server.triage import marks
from mutascope_server.triage.tables import AnchorRow


def bearing_on(run: Run, files: Iterable[FileRow], held: Iterable[Mark]) -> MarksByPath:
    return MarksByPath(held, {*(file.path for file in files), *run.other_files, *run.skipped_files})


def stored(
    session: Session, files: Sequence[FileRow]
) -> dict[FileRow, tuple[dict[str, list[str]], dict[str, str | None]]]:
    """Return each survivor's anchors and group key, for the files whose anchors are stored."""
    query = select(AnchorRow.digest, AnchorRow.anchors, AnchorRow.groups)
    is_wanted = among(session, AnchorRow.digest, [file.digest for file in files if file.digest])
    found = {digest: (anchors, groups) for digest, anchors, groups in session.execute(query.where(is_wanted))}
    return {file: found[file.digest] for file in files if file.digest in found}


def survivors(session: Session, files: Sequence[FileRow], known: MarksByPath) -> dict[FileRow, FileReport]:
    """Load the survivors of files with marks, and of files with the function of a mark whose file is gone."""
    is_survivor = MutantRow.status.in_(SURVIVORS)
    ids = [file.id for file in files if file.path in known.by_path]
    if others := [file.id for file in files if known.without_file and file.path not in known.by_path]:
        is_named = among(session, MutantRow.function, list({mark.function for mark in known.without_file}))
        in_others = among(session, MutantRow.file_id, others)
        query = select(MutantRow.file_id).where(in_others, is_survivor, is_named)
        ids += session.scalars(query.distinct())
    mutants: dict[int, list[Mutant]] = defaultdict(list)
    in_files = among(session, MutantRow.file_id, ids)
    found = mutant_rows.select_rows(with_tests=False).where(in_files, is_survivor)
    for file_id, mutant in mutant_rows.from_rows(session.connection().execute(found), ()):
        mutants[file_id].append(mutant)
    texts = queries.sources(session, [file for file in files if file.id in mutants])
    return {
        file: FileReport(text, mutants[file.id], file.language, file.partial) for file, text in texts.items()
    }


def missing(session: Session, run: Run, more: Iterable[Mark] = ()) -> list[dict[str, object]]:
    """Compute, without storing them, the `AnchorRow`s that the run lacks for the stored marks and `more`."""
    if not (held := [*marks.current(session, run.project_id), *more]):
        return []
    files = queries.files(session, run)
    digests = [file.digest for file in files if file.digest]
    stored = select(AnchorRow.digest).where(among(session, AnchorRow.digest, digests))
    known = {None, *session.scalars(stored)}
    without_anchors = [file for file in files if file.digest not in known]
    lacking = survivors(session, without_anchors, bearing_on(run, files, held))
    found: list[dict[str, object]] = []
    with collector_paused():
        for file, own in lacking.items():
            anchors = Anchors(own)
            by_id = {each.id: anchors.accepted(each) for each in own.mutants}
            groups = {each.id: mutant_rows.grouping(each)[1] for each in own.mutants}
            found.append({"digest": file.digest, "anchors": by_id, "groups": groups})
    # A fixed order keeps two concurrent inserts from deadlocking.
    return sorted(found, key=lambda row: str(row["digest"]))


def keep(session: Session, made: list[dict[str, object]]) -> None:
    if made:
        session.connection().execute(insert_into(session, AnchorRow).on_conflict_do_nothing(), made)
