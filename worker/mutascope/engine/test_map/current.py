"""The test map as it applies to the project now: which entries still hold, and adding new ones."""

import functools
import os
import threading
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from time import monotonic

from mutascope.engine.cache.environment_digest import (
    OutsideUses,
    digest,
    map_environment_digest,
    outside_digest,
)
from mutascope.engine.cache.fingerprints import Fingerprints, PortableFingerprints
from mutascope.engine.cache.project_digest import FileHashes
from mutascope.engine.model.suite import Suite
from mutascope.engine.project.interpreter import Interpreter
from mutascope.engine.project.inventory import CONFIGURATION
from mutascope.engine.test_map import entries
from mutascope.engine.test_map.code import ProjectCode
from mutascope.engine.test_map.edits import CodeEdits
from mutascope.engine.test_map.references import References
from mutascope.engine.test_map.stored import CodeVersion, MappedFile, MapStore, StoredMap
from mutascope.mutate.generate import Candidate
from mutascope.probe.protocol import FileSummary
from mutascope.settings import Settings

#: While files are being mapped, the map is saved this often, so that a killed run loses little.
_SAVE_SECONDS = 10


class TestMap:
    def __init__(
        self,
        store: MapStore,
        settings: Settings,
        interpreter: Interpreter,
        contents: FileHashes,
        code: ProjectCode,
        prints: Fingerprints,
    ) -> None:
        self.code, self._store, self._contents = code, store, contents
        self._prints = _portable(prints, settings.project, interpreter)
        self._environment = map_environment_digest(settings, interpreter, contents.inventory, self._prints)
        self._stored = StoredMap() if settings.no_cache else store.load_map()
        self._indexes = {(each.path, each.digest): index for index, each in enumerate(self._stored.code)}
        self._lock, self._saved, self._has_news = threading.Lock(), monotonic(), False
        self._edits = edits = CodeEdits(code, self._stored.code)
        self._conftests = sorted(path for path in code.files if PurePosixPath(path).name == "conftest.py")
        known = self._stored.files.items()
        current = {path: entry for path, entry in known if entry.digest == self._digest(path, entry)}
        #: The entries that only an edit of Python code has made invalid.
        self.edited = {path: entry for path, entry in current.items() if edits.may_touch(path, entry)}
        #: The entries that describe what their test files do now.
        self.valid = {path: entry for path, entry in current.items() if path not in self.edited}
        #: Those that hold only if their `unsteady` tests still do not pass, which this run has not checked.
        self.unconfirmed = {path for path, entry in self.valid.items() if entry.unsteady}

    def references(self) -> References:
        """For the entries that there are now."""
        return References(self.code, self._edits, {each.path for each in self._stored.code})

    @property
    def known(self) -> dict[str, MappedFile]:
        """All entries. One that no longer holds is still a good guess at what its file runs."""
        return self._stored.files

    def imports(self, entry: MappedFile, path: str) -> bool:
        """Whether the test file imports or reads the file at `path`."""
        return path in entry.reads or path in self._edits.imported(entry)

    def imported(self, entry: MappedFile) -> set[str]:
        return self._edits.imported(entry)

    def paths_of(self, entry: MappedFile) -> set[str]:
        """The project's files and folders that the test file has read or looked for."""
        project = self._contents.inventory.project
        return {*entry.reads, *(os.path.relpath(self._prints.here(path), project) for path in entry.sought)}

    def is_used(self, path: str) -> bool:
        return any(self.imports(entry, path) for entry in self.valid.values())

    @functools.cache  # noqa: B019 - one instance a run
    def running(self, path: str, function: str) -> list[str]:
        """The test files that ran this function when they were mapped. Later entries may be missing."""
        files = self._contents.inventory.files
        known = ((test, entry) for test, entry in self.known.items() if test in files)
        return [test for test, entry in known if function in entry.functions.get(path, ())]

    def may_notice(self, test_file: str, candidate: Candidate) -> bool:
        """Whether this file, whose entry must hold, runs the mutant or uses a name that it changes."""
        entry, path = self.valid[test_file], candidate.source.path
        if path in entry.reads:
            return True
        if function := self.code.function_of(candidate):
            return function in entry.functions.get(path, ())
        return self.imports(entry, path) and self._edits.may_notice(test_file, entry, candidate)

    def is_same_with(self, test_file: str, contents: Mapping[str, bytes | None]) -> bool:
        """Whether the map shows that the test file does the same if these files have these contents."""
        entry = self.valid.get(test_file)
        return entry is not None and all(
            data is not None
            and path in self.code.files
            and path not in entry.reads
            and self._edits.is_same_with(entry, path, data)
            for path, data in contents.items()
        )

    def uses_of(self, entry: MappedFile) -> OutsideUses:
        files, sought = (list(map(self._prints.here, paths)) for paths in (entry.outside, entry.sought))
        return OutsideUses(files, entry.variables, sought)

    def _digest(self, path: str, entry: MappedFile) -> str:
        folders = PurePosixPath(path).parents
        configurations = [str(folder / name) for folder in folders for name in CONFIGURATION]
        inside = self._contents.of_reads([path, *configurations, *entry.reads])
        found = [self.code.modules.get(name) for name in entry.missing]
        outside = outside_digest(self.uses_of(entry), self._prints)
        # The imports that have failed in a subprocess are not known.
        modules = sorted(self.code.files) if entry.has_subprocesses else []
        return digest(self._environment, self._conftests, inside, found, outside, modules)

    def add(
        self, path: str, suite: Suite, summary: FileSummary | None, needs_other_files: bool = False
    ) -> None:
        """Record what `suite`, which has only this file's tests, did. May be called from any thread.

        There is no `summary` if the tests did not reach their end.
        """
        with self._lock:
            functions = entries.functions_run(suite, summary, self.code)
            entry = entries.new_entry(suite, summary, functions, self._contents, self._prints)
            entries.add_library_settings(entry, suite, self.code)
            entry.code = list(map(self._index, sorted(functions)))
            entry.unsteady = sorted(entries.unsteady_tests(suite, path))
            entry.digest, entry.needs_other_files = self._digest(path, entry), needs_other_files
            self.valid[path] = self._stored.files[path] = entry
            self._has_news = True
        if monotonic() - self._saved > _SAVE_SECONDS:
            self.save()

    def _index(self, path: str) -> int:
        key = path, self.code.digest(path)
        if key not in self._indexes:
            self._indexes[key] = len(self._stored.code)
            self._stored.code.append(CodeVersion(*key, self.code.units(path).digests()))
        return self._indexes[key]

    def save(self) -> None:
        with self._lock:
            if self._has_news:
                files = self._contents.inventory.files
                kept = {path: entry for path, entry in self._stored.files.items() if path in files}
                self._store.save_map(StoredMap(self._stored.code, kept))
            self._saved, self._has_news = monotonic(), False


def _portable(prints: Fingerprints, project: Path, interpreter: Interpreter) -> PortableFingerprints:
    """Fingerprints that survive a new checkout and a new install, so that CI can cache the map."""
    if isinstance(prints, PortableFingerprints):
        return prints
    folders = {project: "<checkout>", Path(interpreter.executable).parents[1]: "<environment>"}
    named = {str(folder): name for folder, name in folders.items() if len(folder.parts) > 2}
    return PortableFingerprints(named, os.environ.get("CUDA_VISIBLE_DEVICES", "all"))
