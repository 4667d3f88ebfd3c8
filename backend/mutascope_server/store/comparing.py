"""Compares two runs, and remembers the last few results for paging."""

from sqlalchemy import select
from sqlalchemy.orm import Session, aliased

from mutascope.report.comparison import Comparison, compare
from mutascope.report.fields import collector_paused
from mutascope.report.model import SURVIVORS, total
from mutascope_server.store.loading import load_report
from mutascope_server.store.recent import Recent
from mutascope_server.store.tables import File, Run

_REMEMBERED = 4


class Comparisons:
    def __init__(self) -> None:
        self._recent = Recent[Comparison](_REMEMBERED)

    def get(self, session: Session, base: Run, head: Run, with_unchanged: bool = True) -> Comparison:
        """Without the unchanged, a file with the same text and survivors is only counted, as `unread`."""

        def make() -> Comparison:
            same = {} if with_unchanged else _same_files(session, base, head)
            with collector_paused():
                reports = {run: load_report(session, run, False, unread=same) for run in {base, head}}
                return compare(reports[base], reports[head], unread=same)

        return self._recent.made((base.id, base.edition, head.id, head.edition, with_unchanged), make)


def _same_files(session: Session, base: Run, head: Run) -> dict[str, int]:
    """Path to its number of survivors."""
    old = aliased(File)
    query = (
        select(File.path, File.counts, File.unlisted, old.unlisted)
        .join(old, (old.path == File.path) & (old.digest == File.digest))
        .where(File.run_id == head.id, old.run_id == base.id, ~File.partial, ~old.partial)
    )
    return {
        path: total(counts, SURVIVORS)
        for path, counts, *unlisted in session.execute(query)
        if not any(unlisted)
    }
