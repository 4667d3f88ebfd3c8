"""Imports of libraries that depend on a call or a branch. A fork has them, and so hides a skipped one."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from mutascope.engine.model.suite import Marks, Suite, Test, TestTrace
from mutascope.probe.protocol import ImportPlace, LateImport

#: For a path and a line of a mutant's run, the line's number without the mutant.
Renumbering = Callable[[str, int], int]


def same_line(path: str, line: int) -> int:
    return line


@dataclass(frozen=True, eq=False)
class ImportCheck:
    """The late imports that a mutant's run in a fork must make, for a pass there to count."""

    #: The keys of the tests up to the last such import.
    keys: tuple[str, ...]
    #: By the test's key, the lines that it had run before each import. None stands for the collection.
    expected: Mapping[str | None, Mapping[ImportPlace, Marks]]

    @property
    def places(self) -> list[ImportPlace]:
        return [place for own in self.expected.values() for place in own]

    def is_passed_by(self, traces: Mapping[str | None, TestTrace], original_line: Renumbering) -> bool:
        """Whether the run asked for each module where the baseline did, and ran no other line before that."""
        for key, expected in self.expected.items():
            found = _lines_before(traces.get(key, TestTrace()).late_imports, original_line)
            for request, usual in expected.items():
                if request not in found:
                    return False
                if any(lines - usual.get(path, set()) for path, lines in found[request].items()):
                    return False
        return True


class LateImports:
    def __init__(self, suite: Suite) -> None:
        traces: dict[Test | None, TestTrace] = {None: suite.at_import}
        traces |= {test: test.seen for test in suite.tests.values()}
        #: For each test with such imports, what it had run by its last one. None stands for the collection.
        self._before_last: dict[Test | None, TestTrace] = {}
        expected: dict[str | None, dict[ImportPlace, Marks]] = {}
        for test, seen in traces.items():
            requests = _lines_before(seen.late_imports, same_line).items()
            if own := {request: lines for request, lines in requests if request[1] not in suite.test_code}:
                expected[test.key if test else None] = own
                self._before_last[test] = replace(seen, lines=list(own.values())[-1])
        places = {(path, line) for own in expected.values() for _, path, line in own}
        self._importers = set(self._before_last).union(
            test
            for test, seen in traces.items()
            if any(line in seen.lines.get(path, ()) for path, line in places)
        )
        self._last = max(self._before_last, key=_rank, default=None)
        keys = tuple(suite.tests)[: _rank(self._last) + 1]
        self._of_all = ImportCheck(keys, expected)
        self._of_tests = ImportCheck(keys, {key: own for key, own in expected.items() if key})

    def check_for(
        self, is_reached: Callable[[TestTrace | None], bool], reachers: Sequence[Test | None]
    ) -> ImportCheck | None:
        """None if the mutant cannot skip an import. `reachers` run the mutated code, in this order."""
        if self._importers.isdisjoint(reachers):
            return None
        if is_reached(self._before_last.get(None)):
            return self._of_all
        is_early = _rank(reachers[0]) < _rank(self._last) or is_reached(self._before_last[self._last])
        return self._of_tests if is_early else None


def _lines_before(imports: Iterable[LateImport], original_line: Renumbering) -> dict[ImportPlace, Marks]:
    """For each import of one test, all lines that the test had run by then."""
    found: dict[ImportPlace, Marks] = {}
    so_far: Marks = defaultdict(set)
    for each in imports:
        for path, lines in each["lines"].items():
            so_far[path] = so_far[path].union(original_line(path, line) for line in lines)
        found[each["module"], each["path"], original_line(each["path"], each["line"])] = dict(so_far)
    return found


def _rank(test: Test | None) -> int:
    return test.rank if test else -1
