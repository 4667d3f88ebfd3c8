"""The mutants that `--since` selects: changed lines, and code that changed or deleted tests cover."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable

from mutascope.engine import outline
from mutascope.engine.changes import Changes, changed_tests
from mutascope.engine.inventory import Inventory, line_count
from mutascope.engine.plan import reaches
from mutascope.engine.rig import Rig
from mutascope.engine.server import Lost
from mutascope.engine.suite import Marks, Mode, Seen, Suite, Test
from mutascope.mutate.generate import Candidate
from mutascope.mutate.targets import is_test


class Since:
    def __init__(self, changes: Changes, inventory: Inventory) -> None:
        self._changes, self._inventory = changes, inventory
        self._lines: dict[str, set[int]] = {}

    @property
    def may_involve_tests(self) -> bool:
        return any(map(is_test, (*self._changes.paths, *self._changes.deleted)))

    def is_on_changed_line(self, candidate: Candidate) -> bool:
        path, mutant = candidate.source.path, candidate.mutant
        if path not in self._lines:
            self._lines[path] = self._changes.changed_lines(path, self._now(path))
        last = mutant.end.line - (mutant.end.column == 1 and mutant.end.line > mutant.start.line)
        return not self._lines[path].isdisjoint(range(mutant.start.line, last + 1))

    def _now(self, path: str) -> bytes:
        return self._inventory.files[path].data if path in self._inventory.files else b""

    def changed_tests(self, suite: Suite) -> list[Test]:
        """Those whose own code, fixtures, helpers or data have changed."""
        prefixes = tuple(self._prefixes(old_names=False))
        support = {path for path in self._changes.paths if is_test(path) or not path.endswith(".py")}
        support -= {test.path for test in suite.tests.values()}
        return [
            test
            for test in suite.tests.values()
            if test.key.startswith(prefixes) or support & (test.seen.files | test.seen.reads)
        ]

    def _prefixes(self, old_names: bool) -> list[str]:
        """Beginnings of the keys of changed tests, as they are called now or were at the base."""
        changes, prefixes = self._changes, []
        pairs = [*changes.paths.items(), *((path, path) for path in changes.deleted)]
        for path, old in pairs:
            name = old if old_names else path
            if name is None or not is_test(name) or not name.endswith(".py"):
                continue
            before, after = changes.old(old), self._now(path)
            names = changed_tests(before, after)
            if names is None:
                prefixes.append(
                    name.removesuffix("conftest.py") if name.endswith("conftest.py") else f"{name}::"
                )
            else:
                existing = dict(outline.functions(tree)) if (tree := outline.parse(before)) else {}
                prefixes += (f"{name}::{each}#" for each in names if each in existing or not old_names)
        return prefixes

    def covered(
        self, rig: Rig, suite: Suite, tests: list[Test], candidates: Iterable[Candidate]
    ) -> set[Candidate]:
        """The mutants that these tests reach, or that changed and deleted tests reached at the base."""
        sights = [seen for test in tests for seen in (test.seen, test.alone) if seen]
        sights += self._at_base(rig, suite)
        # A constant or a decorator runs at import, so it counts where the tests' code names it.
        names: set[str] = set()
        for path, lines in _merged(seen.lines for seen in sights).items():
            text = self._now(path).decode(errors="replace").splitlines()
            names.update(*(outline.words(text[line - 1]) for line in lines if line <= len(text)))
        for path in filter(is_test, (*self._changes.paths, *self._changes.deleted)):
            before, after = self._changes.old(self._changes.paths.get(path, path)), self._now(path)
            for line in set(before.splitlines()) ^ set(after.splitlines()):
                names |= outline.words(line.decode(errors="replace"))

        def is_covered(path: str, candidate: Candidate) -> bool:
            placement = candidate.placement
            if not placement.scopes and placement.binds in names:
                return True
            return any(reaches(seen, path, placement) for seen in sights)

        return {candidate for candidate in candidates if is_covered(candidate.source.path, candidate)}

    def _at_base(self, rig: Rig, suite: Suite) -> list[Seen]:
        """Trace the old tests on the old code, since a weakened test may no longer call what it did."""
        changes, slot = self._changes, rig.slot()
        only = self._prefixes(old_names=True)
        if not only:
            return []
        edits: dict[str, bytes | None] = dict.fromkeys(changes.paths)
        edits |= {old: changes.old(old) for old in (*changes.paths.values(), *changes.deleted) if old}
        edits = {path: data for path, data in edits.items() if slot.workspace.can_edit(path)}
        line_counts = self._inventory.line_counts()
        line_counts |= {
            path: line_count(data) for path, data in edits.items() if data and path.endswith(".py")
        }
        briefing = rig.brief(Suite(suite.seed))
        with contextlib.suppress(Lost):
            attempt = slot.attempt(
                Mode.FRESH, briefing, None, edits=edits, observe=line_counts, only=only, stop=False
            )
            if attempt.done is not None:
                return [self._moved(Seen.of(result["seen"])) for result in attempt.results]
        return [Seen(blind=True)]  # what they covered is unknown, so it may be anything

    def _moved(self, seen: Seen) -> Seen:
        def move(marks: Marks) -> Marks:
            moved = dict(marks)
            for path, old in self._changes.paths.items():
                if old is not None and old in marks:
                    numbers = {0: 0} | self._changes.moved_lines(path, self._now(path))
                    moved[path] = {numbers[line] for line in marks[old] if line in numbers}
            return moved

        return Seen(move(seen.lines), move(seen.signatures), move(seen.sources), blind=seen.blind)


def _merged(all_marks: Iterable[Marks]) -> Marks:
    merged: Marks = defaultdict(set)
    for marks in all_marks:
        for path, lines in marks.items():
            merged[path] |= lines
    return merged
