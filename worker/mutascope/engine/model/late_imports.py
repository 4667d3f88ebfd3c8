"""Third-party imports in a function or branch. A fork has those modules, and so hides a skipped import."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from mutascope.engine.model.suite import Marks, Suite, Test, TestTrace
from mutascope.probe.protocol import LateImport


class LateImports:
    def __init__(self, suite: Suite) -> None:
        traces: dict[Test | None, TestTrace] = {None: suite.at_import}
        traces |= {test: test.seen for test in suite.tests.values()}
        #: By test. None stands for the collection.
        self._imports: dict[Test | None, list[LateImport]] = {}
        #: The rank of the test with the last such import, and what it had run by then.
        self._last, self._before_last = _rank(None), TestTrace()
        for test, seen in traces.items():
            if own := [each for each in seen.late_imports if each["path"] not in suite.test_code]:
                self._imports[test], self._last = own, _rank(test)
                self._before_last = replace(seen, lines=_lines_before(own[-1], seen.late_imports) or {})
        places = {(each["path"], each["line"]) for own in self._imports.values() for each in own}
        self._importers = {
            test
            for test, seen in traces.items()
            if test in self._imports or any(line in seen.lines.get(path, ()) for path, line in places)
        }
        self._traces = traces
        #: The keys of the tests up to the last such import.
        self.keys = tuple(suite.tests)[: self._last + 1]

    def may_be_skipped(
        self, is_reached: Callable[[TestTrace], bool], reachers: Sequence[Test | None]
    ) -> bool:
        """`reachers` run the mutated code, in this order. None stands for the collection."""
        if self._importers.isdisjoint(reachers):
            return False
        return _rank(reachers[0]) < self._last or is_reached(self._before_last)

    def modules(self, with_collection: bool) -> list[str]:
        wanted = (own for test, own in self._imports.items() if test or with_collection)
        return [each["module"] for own in wanted for each in own]

    def are_requested_in(self, traces: Mapping[str | None, TestTrace], with_collection: bool) -> bool:
        """Whether a run asked for each module where the baseline did, and ran no other line before that.

        `traces` are by the test's key. None stands for the collection.
        """
        for test, imports in self._imports.items():
            seen = traces.get(test.key if test else None, TestTrace())
            for each in imports if test or with_collection else ():
                usual = _lines_before(each, self._traces[test].late_imports) or {}
                lines = _lines_before(each, seen.late_imports)
                if lines is None or any(own - usual.get(path, set()) for path, own in lines.items()):
                    return False
        return True


def _lines_before(wanted: LateImport, imports: Iterable[LateImport]) -> Marks | None:
    """The lines that a test had run when it made this import. None if it is not among the test's."""
    lines: Marks = defaultdict(set)
    for each in imports:
        for path, new in each["lines"].items():
            lines[path].update(new)
        if (each["module"], each["path"], each["line"]) == (wanted["module"], wanted["path"], wanted["line"]):
            return dict(lines)
    return None


def _rank(test: Test | None) -> int:
    return test.rank if test else -1
