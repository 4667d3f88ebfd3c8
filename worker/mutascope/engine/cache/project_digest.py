"""Hashes the parts of the project that a verdict depends on. The verdict is reused until they change."""

import functools
import hashlib
import itertools
import os
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import PurePosixPath

from mutascope.engine.cache.environment_digest import deep_signature, digest, signature
from mutascope.engine.cache.fingerprints import Fingerprints
from mutascope.engine.model.plan import Selection
from mutascope.engine.model.suite import Suite, Test, TestTrace
from mutascope.engine.project import outline
from mutascope.engine.project.inventory import Inventory
from mutascope.mutate.generate import Candidate

#: A file with one of these endings affects verdicts only if a test process has opened it.
_PROSE = (".md", ".rst", ".txt", ".log", ".out", ".html", ".patch", ".diff", ".orig", ".swp", "~")
_HIDDEN_SETTINGS = (".ini", ".toml", ".env", ".cfg")
#: This path stands for the rest of the repository, outside the project.
_SIBLINGS = ".."


class FileHashes:
    """The project's files, as hashes."""

    def __init__(self, inventory: Inventory, outputs: Collection[str], prints: Fingerprints) -> None:
        self.inventory = inventory
        self._hashes: dict[str, object] = {
            path: hashlib.sha256(file.data).hexdigest()
            for path, file in inventory.files.items()
            if not file.data.startswith(b'{"schemaVersion"')  # skip Mutascope's own reports
        }
        for link, target in inventory.links.items():
            self._hashes[os.path.relpath(link, inventory.project)] = prints.name(str(target))
        #: Large data always affects verdicts, because we cannot see which parts of it are opened.
        self._large = {os.path.relpath(each.path, inventory.project): each for each in inventory.bulk}
        self._large |= {prints.name(str(each.path)): each for each in inventory.outside}
        self._hashes |= {name: deep_signature(str(each.path), prints) for name, each in self._large.items()}
        self._prints = prints
        for path in outputs:
            self._hashes.pop(path, None)
        self._listings = defaultdict(list)
        for path in sorted((*self._hashes, *inventory.folders)):
            self._listings[str(PurePosixPath(path).parent)].append(path)

    def of(self, paths: Iterable[str]) -> str:
        return digest([(path, self._hash(path), self._listings.get(path)) for path in sorted(set(paths))])

    def of_reads(self, paths: Collection[str]) -> str:
        """Like `of`, but a path within large data stands for all of that data."""
        large = [name for name in self._large if any(path.startswith(f"{name}/") for path in paths)]
        return self.of([*paths, *large])

    def _hash(self, path: str) -> object:
        if path == _SIBLINGS:
            return self._siblings
        return signature(path, self._prints) if os.path.isabs(path) else self._hashes.get(path)

    @functools.cached_property
    def _siblings(self) -> object:
        return [deep_signature(str(each.path), self._prints) for each in self.inventory.siblings]

    @functools.cache  # noqa: B019 - one instance a run
    def of_use(self, paths: tuple[str, ...] | None) -> str:
        """The digest of the files that one run has used. None stands for all files that it may have used."""
        if paths is None:
            return self.of(self.inputs())
        return self.of(path for path in paths if path not in self._listings or _is_hidden(path))

    def data_opened_by(self, suite: Suite) -> set[str]:
        opened = self.everything() if suite.opened is None else suite.opened
        return {path for path in opened if path in self._hashes and not path.endswith(".py")}

    def opened_by(self, suite: Suite) -> set[str]:
        """The data files that the baseline opened, and the folders in which a new file would matter too."""
        opened = self.everything() if suite.opened is None else suite.opened
        data = self.data_opened_by(suite)
        homes = {str(PurePosixPath(path).parent) for path in data - files_used(suite) if _is_incidental(path)}
        return data | homes - {"."} | {path for path in opened if path in self._listings and _is_hidden(path)}

    def hidden_from(self, seen: TestTrace, suite: Suite) -> list[str]:
        """The files that a test may have read without the probe seeing it, as through native code."""
        if seen.blind or suite.plain_reason:
            return [*self.everything(), _SIBLINGS]
        return [] if seen.is_pure or seen is suite.at_import else [*self._opened(suite), _SIBLINGS]

    _opened = functools.cache(opened_by)

    def inputs(self) -> list[str]:
        """Files that may matter even if no test was seen using them."""
        return [path for path in self._hashes if path in self._large or not _is_incidental(path)]

    def examples(self) -> list[str]:
        """Documents with code examples, which pytest may collect."""
        return [path for path, file in self.inventory.files.items() if outline.has_examples(file.data)]

    def everything(self) -> list[str]:
        return list(self._hashes)


def _is_hidden(path: str) -> bool:
    return any(part.startswith(".") for part in path.split("/"))


def _is_incidental(path: str) -> bool:
    return path.endswith(_PROSE) or (_is_hidden(path) and not path.endswith((*_HIDDEN_SETTINGS, ".py")))


def files_used(suite: Suite) -> set[str]:
    """The project's files that the tests read, or that contain tests."""
    read = {path for each in suite.traces() for path in each.reads if not os.path.isabs(path)}
    return read | {key.partition("::")[0] for key in suite.order}


class VerdictDigests:
    def __init__(self, contents: FileHashes, suite: Suite, environment: str) -> None:
        self._contents, self._suite = contents, suite
        self._test_files = {key.partition("::")[0] for key in suite.order}
        self._selections: dict[Selection, str] = {}
        self._tests: dict[Test, str] = {}
        used = files_used(suite)
        data = (*contents.inputs(), *contents.opened_by(suite))
        unexplained = (path for path in data if path not in used and not path.endswith(".py"))
        self._common = digest(
            environment,
            suite.seed,
            suite.environment,
            contents.of(unexplained),
            self._at_import(),
        )

    def of(self, candidate: Candidate, selection: Selection) -> str:
        if selection not in self._selections:
            tests = list(self._suite.tests.values()) if selection is None else selection
            parts = [self._test(test) for test in tests]
            # A test that never ran alone may rely on any earlier one, as via a scoped fixture. Hash those.
            unknown = max((test.rank for test in tests if test.alone is None), default=0)
            parts += map(self._test, itertools.islice(self._suite.tests.values(), unknown))
            if selection is None:  # a mutant may also bring back tests that were deselected or set aside
                parts.append(self._contents.of(self._test_files | self._suite.at_import.files))
            self._selections[selection] = digest(parts)
        own = self._contents.of([candidate.source.path])
        edit = candidate.span, candidate.mutant.replacement
        return digest(self._common, self._selections[selection], own, *edit)

    def _at_import(self) -> str:
        """Hash the code that runs at import, which affects every test. Other code is hashed per test."""
        seen, files = self._suite.at_import, self._contents.inventory.files
        whole = {*seen.sources, *(path for path in seen.files if path.endswith("conftest.py"))}
        texts = {
            path: outline.import_time_text(files[path].data, lines, path in self._test_files)
            for path, lines in sorted(seen.lines.items())
        }
        reads = (path for path in seen.reads if not os.path.isabs(path))
        unseen = self._contents.hidden_from(seen, self._suite)
        code = [(path, text) for path, text in texts.items() if text]
        return digest(code, self._contents.of([*whole, *reads, *unseen]))

    def _test(self, test: Test) -> str:
        if test not in self._tests:
            paths = {test.path}
            for seen in filter(None, (test.seen, test.alone)):
                paths.update(seen.files, self._contents.hidden_from(seen, self._suite))
                paths.update(path for path in seen.reads if not os.path.isabs(path))
            self._tests[test] = digest(test.key, test.outcome, test.randomness, self._contents.of(paths))
        return self._tests[test]
