"""Finds the mutants that may skip a third-party import. A fork has that module, and so would hide them."""

import dataclasses
from collections.abc import Callable, Sequence

from mutascope.engine.model.suite import Suite, Test, TestTrace


class LateImports:
    def __init__(self, suite: Suite) -> None:
        traces: list[tuple[Test | None, TestTrace]] = [(None, suite.at_import)]
        traces += [(test, test.seen) for test in suite.tests.values()]
        places = set[tuple[str, int]]()
        #: The test with the last such import, and what it had run by then.
        self._last, self._before_last = _rank(None), TestTrace()
        for test, seen in traces:
            if own := {place for place in seen.late_imports if place[0] not in suite.test_code}:
                places |= own
                later = seen.lines_after_imports
                earlier = {path: lines.difference(later.get(path, ())) for path, lines in seen.lines.items()}
                self._last, self._before_last = _rank(test), dataclasses.replace(seen, lines=earlier)
        self._importers = {
            test for test, seen in traces if any(line in seen.lines.get(path, ()) for path, line in places)
        }

    def may_be_skipped(
        self, is_reached: Callable[[TestTrace], bool], reachers: Sequence[Test | None]
    ) -> bool:
        """`reachers` run the mutated code, in this order. None stands for the collection."""
        if self._importers.isdisjoint(reachers):
            return False
        return _rank(reachers[0]) < self._last or is_reached(self._before_last)


def _rank(test: Test | None) -> int:
    return test.rank if test else -1
