"""Digests of what in the project a verdict rests on. A verdict is reused only while its digest holds."""

import functools
import hashlib
import itertools
import os
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import PurePosixPath

from mutascope.engine import outline
from mutascope.engine.fingerprints import Fingerprints
from mutascope.engine.inventory import Inventory
from mutascope.engine.plan import Selection
from mutascope.engine.suite import Seen, Suite, Test
from mutascope.engine.surroundings import LOCAL, deep_signature, digest
from mutascope.mutate.generate import Candidate
from mutascope.mutate.targets import is_test

#: Such a file counts only for the tests that were seen reading it.
_PROSE = (".md", ".rst", ".txt", ".log", ".out", ".html", ".patch", ".diff", ".orig", ".swp", "~")
_HIDDEN_SETTINGS = (".ini", ".toml", ".env", ".cfg")


class Contents:
    """The project's files, as hashes."""

    def __init__(
        self, inventory: Inventory, outputs: Collection[str] = (), prints: Fingerprints = LOCAL
    ) -> None:
        self.inventory = inventory
        self._hashes: dict[str, object] = {
            path: hashlib.sha256(file.data).hexdigest()
            for path, file in inventory.files.items()
            if not file.data.startswith(b'{"schemaVersion"')  # a report
        }
        shared = set(inventory.shared())
        for path, target in inventory.links.items():
            self._hashes[path] = deep_signature(target, prints) if target in shared else target
        for path in outputs:
            self._hashes.pop(path, None)
        self._listings = defaultdict(list)
        for path in sorted((*self._hashes, *inventory.folders)):
            self._listings[str(PurePosixPath(path).parent)].append(path)

    def of(self, paths: Iterable[str]) -> str:
        return digest(
            [(path, self._hashes.get(path), self._listings.get(path)) for path in sorted(set(paths))]
        )

    def inputs(self) -> list[str]:
        """Files that may matter even if no test was seen using them, as C code opens files unseen."""
        return [path for path in self._hashes if not _is_incidental(path)]

    def examples(self) -> list[str]:
        """Prose with code in it, which pytest may collect."""
        return [path for path, file in self.inventory.files.items() if outline.has_examples(file.data)]

    def everything(self) -> list[str]:
        return list(self._hashes)


def _is_incidental(path: str) -> bool:
    is_hidden = any(part.startswith(".") for part in path.split("/"))
    return path.endswith(_PROSE) or (is_hidden and not path.endswith(_HIDDEN_SETTINGS))


def files_used(suite: Suite) -> set[str]:
    """Those in the project that were read, or hold tests."""
    seen = [suite.at_import, *(test.seen for test in suite.tests.values())]
    read = {path for each in seen for path in each.reads if not os.path.isabs(path)}
    return read | {key.partition("::")[0] for key in suite.order}


class Evidence:
    def __init__(self, contents: Contents, suite: Suite, surroundings: str) -> None:
        self._contents, self._suite = contents, suite
        self._test_files = {key.partition("::")[0] for key in suite.order}
        self._selections: dict[Selection, str] = {}
        self._tests: dict[Test, str] = {}
        used = files_used(suite)
        unexplained = (path for path in contents.inputs() if path not in used and not path.endswith(".py"))
        self._common = digest(
            surroundings,
            suite.seed,
            suite.environment,
            contents.of(unexplained),
            self._at_import(),
        )

    def of(self, candidate: Candidate, selection: Selection) -> str:
        if selection not in self._selections:
            tests = list(self._suite.tests.values()) if selection is None else selection
            parts = [self._test(test) for test in tests]
            # What a test inherits, as from a scoped fixture, is known only if it has run alone.
            unknown = max((test.rank for test in tests if test.alone is None), default=0)
            parts += map(self._test, itertools.islice(self._suite.tests.values(), unknown))
            if selection is None:  # a mutant may also bring back tests that were deselected or set aside
                parts.append(
                    self._contents.of(self._test_files | self._with_callees(self._suite.at_import.files))
                )
            self._selections[selection] = digest(parts)
        own = self._own(candidate.source.path)
        return digest(
            self._common, self._selections[selection], own, candidate.span, candidate.mutant.replacement
        )

    @functools.cache  # noqa: B019 - one instance a run
    def _own(self, path: str) -> str:
        return self._contents.of(self._with_callees([path]))

    def _at_import(self) -> str:
        """Importing a module matters to every test; its functions matter only where they run."""
        seen, files = self._suite.at_import, self._contents.inventory.files
        whole = {*seen.sources, *(path for path in seen.files if path.endswith("conftest.py"))}
        texts = {
            path: outline.import_time_text(files[path].data, lines, path in self._test_files)
            for path, lines in sorted(seen.lines.items())
        }
        reads = (path for path in seen.reads if not os.path.isabs(path))
        unseen = self._unseen(seen)
        return digest(
            [item for item in texts.items() if item[1]], self._contents.of([*whole, *reads, *unseen])
        )

    def _test(self, test: Test) -> str:
        if test not in self._tests:
            paths = {test.path}
            for seen in filter(None, (test.seen, test.alone)):
                paths |= self._with_callees(seen.files)
                paths.update(self._unseen(seen), (path for path in seen.reads if not os.path.isabs(path)))
            self._tests[test] = digest(test.key, test.outcome, test.randomness, self._contents.of(paths))
        return self._tests[test]

    def _unseen(self, seen: Seen) -> list[str]:
        if seen.blind:
            return self._contents.everything()
        return [path for path in self._contents.everything() if seen.forked and not path.endswith(".py")]

    def _with_callees(self, paths: Iterable[str]) -> set[str]:
        """A mutant may take a branch that the baseline never took, and call whatever the code names."""
        found = set(paths)
        pending = [path for path in found if not is_test(path) and path not in self._test_files]
        for path in pending:
            new = self._callees(path) - found
            found |= new
            pending += new
        return found

    @functools.cache  # noqa: B019
    def _callees(self, path: str) -> set[str]:
        tree = outline.parse(self._product[path]) if path in self._product else None
        return {
            home for name in (outline.used_names(tree) if tree else ()) for home in self._homes.get(name, ())
        }

    @functools.cached_property
    def _product(self) -> dict[str, bytes]:
        files = self._contents.inventory.files
        return {path: file.data for path, file in files.items() if path.endswith(".py") and not is_test(path)}

    @functools.cached_property
    def _homes(self) -> dict[str, set[str]]:
        homes = defaultdict(set)
        for path, data in self._product.items():
            for name in outline.defined_names(tree) if (tree := outline.parse(data)) else ():
                homes[name].add(path)
        return homes
