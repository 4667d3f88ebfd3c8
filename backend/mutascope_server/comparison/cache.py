"""Compares two runs, and caches recent results in memory.

An upload also stores a sketch: its comparison with the likely base, reduced to counts and mutant ids.
"""

from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session, aliased

from mutascope import __version__
from mutascope.json_input import collector_paused
from mutascope.report.comparison import Change, Comparison, FileChanges, SurvivorChange, compare
from mutascope.report.model import SURVIVORS, Mutant, Position, total
from mutascope.report.sections.golden import compare_cases
from mutascope.report.sections.optimizers import compare_checks
from mutascope_server.comparison.packed import packed
from mutascope_server.db.result_cache import ResultCache
from mutascope_server.runs import choice
from mutascope_server.runs.store.load import load_for_comparison
from mutascope_server.runs.tables import FileRow, Run

_REMEMBERED = 4
#: An upload stores no sketch if the comparison would have to read more mutants than this.
MAX_SKETCHED = 30_000
_NOWHERE = Position(1, 1)


class ComparisonCache:
    def __init__(self) -> None:
        self._recent = ResultCache[Comparison](_REMEMBERED)

    def get(self, session: Session, base: Run, head: Run, with_unchanged: bool = True) -> Comparison:
        """Compare the runs. To show a mutant of the result, read it with `brief_mutants.in_full`.

        Without `with_unchanged`, identical files are only counted, as `unread`.
        """
        key = base.id, base.edition, head.id, head.edition, with_unchanged
        return self._recent.made(
            key,
            lambda: _compared(
                session, base, head, {} if with_unchanged else _same_files(session, base, head)
            ),
        )

    def sketch(self, session: Session, base: Run, head: Run) -> Comparison:
        """Return a comparison without unchanged survivors. If it was stored, its mutants have only ids."""
        if head.sketch.get("of") != _stamp(base, head):
            return self.get(session, base, head, with_unchanged=False)
        files = []
        for old, new, entries, *numbers in head.sketch["files"]:
            changes = [SurvivorChange(Change(each), _stub(a), _stub(b)) for each, a, b in entries]
            files.append(FileChanges(old, new, changes, *numbers))
        checks = compare_checks(base.optimizers, head.optimizers)
        return Comparison(files, head.sketch["counts"], compare_cases(base.golden, head.golden), checks)


def keep_sketch(session: Session, head: Run) -> None:
    base = choice.likely_base(session, head) if head.counts else None
    if not base:
        return
    same = _same_files(session, base, head)
    of_both = FileRow.run_id.in_((base.id, head.id))
    files = session.execute(select(FileRow.path, FileRow.counts).where(of_both))
    if sum(sum(counts.values()) for path, counts in files if path not in same) <= MAX_SKETCHED:
        stamp, found = _stamp(base, head), _compared(session, base, head, same)
        head.sketch = {"of": stamp, "counts": found.counts, "files": list(map(_in_short, found.files))}


def _stamp(base: Run, head: Run) -> list[object]:
    """Identify what a stored sketch is valid for. A later release may match mutants better."""
    return [__version__, base.id, base.edition, head.edition]


def _in_short(file: FileChanges) -> list[Any]:
    entries = [[change.value, base and base.id, head and head.id] for change, base, head in file.entries]
    return [file.base_path, file.head_path, entries, file.unlisted, file.unread]


def _stub(id: str | None) -> Mutant | None:
    return None if id is None else Mutant(id, "", _NOWHERE, _NOWHERE, "")


def _compared(session: Session, base: Run, head: Run, same: dict[str, int]) -> Comparison:
    with collector_paused():
        reports = {run: load_for_comparison(session, run, same) for run in {base, head}}
        found = packed(compare(reports[base], reports[head], unread=same))
        reports.clear()  # before the collector resumes, so that it need not visit all the mutants
        return found


def _same_files(session: Session, base: Run, head: Run) -> dict[str, int]:
    """Return the files with the same source and survivors in both runs, with their survivor counts."""
    old = aliased(FileRow)
    query = (
        select(FileRow.path, FileRow.counts, FileRow.unlisted, old.unlisted)
        .join(old, (old.path == FileRow.path) & (old.digest == FileRow.digest))
        .where(FileRow.run_id == head.id, old.run_id == base.id, ~FileRow.partial, ~old.partial)
    )
    found = session.execute(query)
    return {path: total(counts, SURVIVORS) for path, counts, *unlisted in found if not any(unlisted)}
