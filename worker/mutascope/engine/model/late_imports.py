"""Imports of libraries that depend on a call or a branch. A fork has them loaded from the start."""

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


@dataclass(frozen=True)
class _Importer:
    """A test, or the collection, that makes late imports."""

    #: None stands for the collection.
    test: Test | None
    expected: dict[ImportPlace, Marks]
    #: What it had run by its last import.
    before: TestTrace
    #: Some source uses one of the modules without importing it, so an earlier test could lack it too.
    is_relied_on: bool


class LateImports:
    def __init__(self, suite: Suite) -> None:
        self._keys = tuple(suite.tests)
        self._importers: list[_Importer] = []
        for test, seen in zip([None, *suite.tests.values()], suite.traces(), strict=True):
            requests = _lines_before(seen.late_imports, same_line).items()
            if own := {place: lines for place, lines in requests if place not in suite.harmless_imports}:
                before = replace(seen, lines=list(own.values())[-1])
                is_relied_on = any(module in suite.relied_on_imports for module, _, _ in own)
                self._importers.append(_Importer(test, own, before, is_relied_on))

    def check_for(
        self, is_reached: Callable[[TestTrace], bool], first: Test | None, affected: Sequence[Test] | None
    ) -> ImportCheck | None:
        """None if the mutant can neither skip a late import nor use its module too early.

        `first` is the first test to run the mutated code, or None if the collection does. `affected` has the
        tests that the mutant can affect, or is None for all.
        """
        at_risk = [
            each
            for each in self._importers
            if _rank(first) < _rank(each.test) or is_reached(each.before)
            if each.is_relied_on or affected is None or each.test in affected
        ]
        if not at_risk:
            return None
        last = _rank(at_risk[-1].test)
        # Tracing the collection means importing the project again, so include it only if it is at risk.
        start = 0 if at_risk[0].test else _rank(None)
        importers = (each for each in self._importers if start <= _rank(each.test) <= last)
        expected = {each.test.key if each.test else None: each.expected for each in importers}
        return ImportCheck(self._keys[: last + 1], expected)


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
