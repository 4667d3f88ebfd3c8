"""Compares two runs, and remembers the last few results for paging."""

import threading

from sqlalchemy.orm import Session

from mutascope.report.comparison import Comparison, compare
from mutascope.report.fields import collector_paused
from mutascope_server.store.loading import load_report
from mutascope_server.store.tables import Run

_REMEMBERED = 4


class Comparisons:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._recent: dict[tuple[int, ...], Comparison] = {}

    def get(self, session: Session, base: Run, head: Run) -> Comparison:
        key = base.id, base.edition, head.id, head.edition
        if (found := self._recent.get(key)) is None:
            with collector_paused():
                reports = {run: load_report(session, run, with_tests=False) for run in {base, head}}
                found = compare(reports[base], reports[head])
            with self._lock:
                self._recent = dict([*self._recent.items(), (key, found)][-_REMEMBERED:])
        return found
