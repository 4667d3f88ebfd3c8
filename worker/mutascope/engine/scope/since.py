"""The mutants that `--since` selects: changed lines, and code that changed or deleted tests cover."""

import contextlib
import functools
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from mutascope.engine.cache.project_digest import files_used
from mutascope.engine.execution.probe_process import ProbeLost
from mutascope.engine.execution.slot_pool import SlotPool
from mutascope.engine.model.plan import reaches
from mutascope.engine.model.suite import Marks, Mode, Suite, Test, TestTrace
from mutascope.engine.project import outline
from mutascope.engine.project.changes import GitChanges, changed_tests, examples
from mutascope.engine.project.inventory import CONFIGURATION, Inventory, line_count
from mutascope.engine.test_map.code import ProjectCode
from mutascope.mutate.generate import Candidate
from mutascope.project_layout import is_test
from mutascope.report.sections.delta import Delta
from mutascope.settings_file import FILE_NAMES

_FOR_THE_FOLDER = ("conftest.py", "__init__.py")


@dataclass(frozen=True)
class Reach:
    """The code that the changed tests run, and the names that this code mentions."""

    traces: list[TestTrace]
    names: set[str]

    def covers(self, candidate: Candidate) -> bool:
        placement = candidate.placement
        if not placement.scopes and placement.binds in self.names:
            return True
        return any(reaches(seen, candidate.source.path, placement) for seen in self.traces)

    def files(self, paths: Collection[str], code: ProjectCode) -> set[str]:
        """Those of these files in which it may cover a mutant."""
        if any(seen.blind for seen in self.traces):
            return set(paths)
        ran = {path for seen in self.traces for path in seen.files}
        return {path for path in paths if path in ran or not self.names.isdisjoint(code.units(path).names())}


def _may_involve_test(changes: GitChanges, now: Callable[[str], bytes], path: str) -> bool:
    if not path.endswith((".md", ".rst")) and (is_test(path) or not path.endswith(".py")):
        return True
    before, after = changes.old(changes.paths.get(path, path)), now(path)
    if path.endswith((".md", ".rst")):
        return outline.has_examples(before + after)
    return any(map(outline.holds_tests, (before, after))) or examples(before) != examples(after)


def edits_back_to_base(changes: GitChanges, pool: SlotPool) -> dict[str, bytes | None]:
    """A new test file is emptied and not removed, as pytest's arguments may name it."""
    edits = {path: b"" if is_test(path) and path.endswith(".py") else None for path in changes.paths}
    edits |= {old: changes.old(old) for old in (*changes.paths.values(), *changes.deleted) if old}
    return {path: data for path, data in edits.items() if pool.slot().workspace.can_edit(path)}


def _changed_data(changes: GitChanges, data: Collection[str]) -> set[str]:
    has_new_settings = not changes.paths.keys().isdisjoint(FILE_NAMES)
    return {path for path in data if has_new_settings or path in changes.paths}


class ChangeSelector:
    def __init__(self, changes: GitChanges, inventory: Inventory, data: Collection[str] = ()) -> None:
        """`data` names the files of golden and optimizer suites. They count as changed if the settings do."""
        self._changes, self._inventory, self._data = changes, inventory, data
        self._changed_data = _changed_data(changes, data)
        self._lines: dict[str, set[int]] = {}
        #: Maps each changed or deleted file to its path at the base.
        self._old_paths = {path: old for path, old in changes.touched.items() if old}

    @functools.cached_property
    def may_involve_tests(self) -> bool:
        changes = self._changes
        return bool(self._changed_data) or any(
            _may_involve_test(changes, self._now, path) for path in changes.touched
        )

    @property
    def has_code(self) -> bool:
        return any(path.endswith(".py") for path in self._changes.touched)

    def delta(self, mutated: Collection[str]) -> Delta:
        return self._changes.delta(self._now, mutated)

    def is_changed(self, test: str) -> bool:
        """Whether the file of the test with this id has changed."""
        return test.partition("::")[0] in self._changes.paths

    def is_on_changed_line(self, candidate: Candidate) -> bool:
        path, mutant = candidate.source.path, candidate.mutant
        if path not in self._lines:
            self._lines[path] = self._changes.changed_lines(path, self._now(path))
        last = mutant.end.line - (mutant.end.column == 1 and mutant.end.line > mutant.start.line)
        return not self._lines[path].isdisjoint(range(mutant.start.line, last + 1))

    def _now(self, path: str) -> bytes:
        return self._inventory.files[path].data if path in self._inventory.files else b""

    def changed_tests(self, suite: Suite) -> list[Test]:
        others = {path: self._changes.old(old) for path, old in self._changes.paths.items()}
        touched = touched_tests(suite.tests.values(), suite.at_import, self._now, others)
        cases = [test for test in suite.tests.values() if test.path in self._changed_data]
        return list(dict.fromkeys((*touched, *cases)))

    def _may_have_lost_coverage(self, suite: Suite) -> bool:
        """Whether the change edits or deletes a test, or data or settings that tests used at the base."""
        used = files_used(suite)
        for path, old in self._old_paths.items():
            before, after = self._changes.old(old), self._now(path)
            if not old.endswith(".py") or path in self._changed_data:
                is_gone = path not in self._inventory.files and (is_test(old) or outline.has_examples(before))
                if is_gone or path in used or PurePosixPath(old).name in CONFIGURATION:
                    return True
            elif is_test(old) or outline.holds_tests(before):
                names = changed_tests(before, after)
                if names is None or any(name.rpartition("::")[2].encode() in before for name in names):
                    return True
            elif examples(before) != examples(after):
                return True
        return False

    def _involving_tests(self, code: Mapping[str, bytes]) -> Iterator[str]:
        """The changed files that may change a test. Data that no code names is not among them."""
        for path in self._changes.touched:
            file = PurePosixPath(path)
            words = filter(None, (file.stem, file.parent.name, file.suffix and f"*{file.suffix}"))
            hints = [word.encode(errors="replace") for word in words]
            is_for_pytest = is_test(path) or file.name in CONFIGURATION or path in self._data
            is_code = file.suffix == ".py" or outline.has_examples(self._both_versions(path))
            is_named = (
                is_for_pytest or is_code or any(hint in data for hint in hints for data in code.values())
            )
            if is_named and _may_involve_test(self._changes, self._now, path):
                yield path

    def _both_versions(self, path: str) -> bytes:
        return self._now(path) + self._changes.old(self._old_paths.get(path))

    def _holds_own_tests(self, path: str) -> bool:
        """Whether the file matters to tests because it has some, and is no helper, setting or data."""
        data = self._both_versions(path)
        if not is_test(path) and (path.endswith((".md", ".rst")) or outline.has_examples(data)):
            return PurePosixPath(path).name not in CONFIGURATION
        is_shared = PurePosixPath(path).name in _FOR_THE_FOLDER or not path.endswith(".py")
        return not is_shared and (b"def test" in data or PurePosixPath(path).name.startswith("test_"))

    def with_users(self, code: Mapping[str, bytes]) -> set[str]:
        """The changed files that involve tests, and the test files whose code names them."""
        changed = {*self._involving_tests(code), *self._changed_data}
        support = {path: data for path, data in code.items() if is_test(path)}
        prefixes = tuple(_users(changed, support))
        return changed | {path for path in support if f"{path}::".startswith(prefixes)}

    def changed_test_files(self, code: Mapping[str, bytes]) -> set[str] | None:
        """The files that hold all changed tests. None if the change edits something that tests share."""
        is_simple = all(map(self._holds_own_tests, self._involving_tests(code)))
        return self.with_users(code) if is_simple and not self._changed_data else None

    def changed_shared_files(self, code: Mapping[str, bytes]) -> list[str] | None:
        """The changed helpers and data. None if any test may have changed, as through pytest's settings."""
        shared = [path for path in self._involving_tests(code) if not self._holds_own_tests(path)]
        is_general = (
            PurePosixPath(path).name in CONFIGURATION or path in self._changes.deleted for path in shared
        )
        return None if any(is_general) else shared

    def reach(self, pool: SlotPool, suite: Suite, tests: list[Test]) -> "Reach":
        """What these tests reach, and what changed and deleted tests reached at the base."""
        traces = [seen for test in tests for seen in (test.seen, test.alone) if seen]
        traces += self._at_base(pool, suite)
        # A constant or a decorator runs at import, so it counts where the tests' code names it.
        names: set[str] = set()
        for path, lines in _merged(seen.lines for seen in traces).items():
            text = self._now(path).decode(errors="replace").splitlines()
            names.update(*(outline.words(text[line - 1]) for line in lines if line <= len(text)))
        for path in filter(is_test, self._changes.touched):
            before, after = self._changes.old(self._changes.paths.get(path, path)), self._now(path)
            for line in set(before.splitlines()) ^ set(after.splitlines()):
                names |= outline.words(line.decode(errors="replace"))
        return Reach(traces, names)

    def _at_base(self, pool: SlotPool, suite: Suite) -> list[TestTrace]:
        """Trace the old tests on the old code, since a weakened test may no longer call what it did."""
        if not self._may_have_lost_coverage(suite):
            return []
        if suite.plain_reason:
            return [TestTrace(blind=True)]
        edits = edits_back_to_base(self._changes, pool)
        line_counts = self._inventory.line_counts()
        modules = {path: data for path, data in edits.items() if data and path.endswith(".py")}
        line_counts |= {path: line_count(data) for path, data in modules.items()}
        attempt = None
        with contextlib.suppress(ProbeLost):
            files = None if suite.files is None else [self._old_paths.get(path, path) for path in suite.files]
            at_base = Suite(suite.seed, files=files, only=suite.only, broken=suite.broken)
            attempt = pool.attempt(at_base, Mode.FRESH, None, edits=edits, observe=line_counts, stop=False)
        if attempt is None or attempt.done is None or attempt.collected is None:
            return [TestTrace(blind=True)]  # what they covered is unknown, so it may be anything
        tests = [Test(each.key, each.id, 0, each.trace) for each in attempt.results]
        renamed = {old: path for path, old in self._old_paths.items()}
        touched = touched_tests(
            tests,
            TestTrace.of(attempt.collected["seen"]),
            lambda path: edits.get(path, self._now(path)) or b"",
            {old: self._now(path) for old, path in renamed.items()},
        )
        for test in tests:
            if renamed.get(test.path, test.path) + test.key.removeprefix(test.path) not in suite.order:
                touched.append(test)
        return [self._moved(test.seen) for test in touched]

    def _moved(self, seen: TestTrace) -> TestTrace:
        def move(marks: Marks) -> Marks:
            moved = dict(marks)
            for path, old in self._changes.paths.items():
                if old is not None and old in marks:
                    numbers = {0: 0} | self._changes.moved_lines(path, self._now(path))
                    moved[path] = {numbers[line] for line in marks[old] if line in numbers}
            return moved

        return TestTrace(move(seen.lines), move(seen.signatures), move(seen.sources), blind=seen.blind)


def _merged(all_marks: Iterable[Marks]) -> Marks:
    merged: Marks = defaultdict(set)
    for marks in all_marks:
        for path, lines in marks.items():
            merged[path] |= lines
    return merged


def touched_tests(
    tests: Collection[Test], at_import: TestTrace, read: Callable[[str], bytes], others: Mapping[str, bytes]
) -> list[Test]:
    """The tests whose code, fixtures, helpers or data have changed.

    `read` gives the files on one side of the change, the base or the head, and `others` has the other side.
    """
    # A file with nothing but doctests is part of the product.
    test_files = {path for path in {test.path for test in tests} if outline.holds_tests(read(path))}
    found: set[Test] = set()
    shared: set[str] = set()
    for path, other in others.items():
        own = [test for test in tests if test.path == path]
        if not path.endswith(".py"):
            found.update(own, (test for test in tests if path in test.seen.reads))
            shared |= {path} & at_import.reads
        elif path not in test_files and not is_test(path):
            found.update(own if examples(other) != examples(read(path)) else ())
        elif (names := changed_tests(other, read(path))) is None:
            found.update(own, (test for test in tests if path in test.seen.files))
            shared.add(path)
        else:
            found.update(test for test in own if test.name in names)
            rows = _rows(read(path), names)  # other classes may inherit these tests
            found.update(test for test in tests if not rows.isdisjoint(test.seen.lines.get(path, ())))
    imported_support = [path for path in at_import.files if is_test(path) or path in test_files]
    support = {path: read(path) for path in (*imported_support, *test_files)}
    prefixes = tuple(_users(shared, support))
    return [test for test in tests if test in found or test.key.startswith(prefixes)]


def _rows(data: bytes, names: Collection[str]) -> set[int]:
    tree = outline.parse(data)
    functions = outline.functions(tree) if tree else ()
    return {row for name, function in functions if name in names for row in outline.rows(function)}


def _users(paths: Collection[str], support: Mapping[str, bytes]) -> list[str]:
    """The key prefixes of the tests that may use these files at import, because their code names them."""
    words = {path: outline.words(data.decode(errors="replace")) for path, data in support.items()}
    reached, prefixes = list(paths), []
    for path in reached:
        file = PurePosixPath(path)
        if file.name in _FOR_THE_FOLDER:
            prefixes.append(path.removesuffix(file.name))
            continue
        prefixes.append(f"{path}::")
        users = [user for user, named in words.items() if user != path and outline.words(file.stem) <= named]
        if not users and file.suffix != ".py":  # it may be found through a glob pattern
            users = [user for user, named in words.items() if {file.parent.name, file.suffix[1:]} & named]
        reached += (user for user in users if user not in reached)
    return prefixes
