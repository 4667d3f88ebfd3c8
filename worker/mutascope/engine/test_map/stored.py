"""The test map as it is stored. It holds names and hashes, but no code and no value of a variable."""

import contextlib
import json
from pathlib import Path
from typing import Any, Protocol

import msgspec
from msgspec import Struct

from mutascope.errors import BadInput
from mutascope.probe.protocol import Leftover
from mutascope.report import folder
from mutascope.text import write_atomically

FILE_NAME = "test-map.json"


class CodeVersion(Struct, array_like=True):
    """A Python file as it was when a test file ran. `units` has the digests from `Units.digests`."""

    path: str
    digest: str
    units: dict[str, str]


class MappedFile(Struct, kw_only=True, omit_defaults=True, eq=False):
    """What one test file did when it ran in a process of its own."""

    #: Covers the test file, its settings, the environment, and all that `reads` to `missing` name.
    digest: str
    #: The project's files that it imported, as indexes into the map's `code`.
    code: list[int]
    #: The qualified names of the functions that ran, by file.
    functions: dict[str, list[str]]
    #: The data that it read in the project, and what it used outside. See `OutsideUses`.
    reads: list[str] = []
    outside: list[str] = []
    variables: list[str] = []
    sought: list[str] = []
    #: The project's folders that its tests have listed.
    listed: list[str] = []
    #: Those of `variables` that it was seen to read. The others are only named in the code that it imports.
    variables_read: list[str] = []
    #: The names of the modules that it looked for in vain. The project may get one of them.
    missing: list[str] = []
    leftovers: list[Leftover] = []
    #: For each function that changed the settings of libraries, their names, and the tests that ran these.
    settings: dict[str, list[str]] = {}
    setting_tests: list[str] = []
    setting_seconds: float = 0.0
    seconds: float = 0.0
    tests: int = 0
    passed: int = 0
    failed: int = 0
    #: The tests that failed or were skipped, perhaps for a passing reason such as a service that was down.
    unsteady: list[str] = []
    #: It may have run any code: it started a program that cannot be traced, or it did not reach its end.
    is_blind: bool = False
    #: It started Python processes, whose code may use any name.
    has_subprocesses: bool = False
    #: Python code has run unseen, in a thread that native code started.
    has_native_threads: bool = False
    #: It can be collected only with the rest of the suite, as when another file extends `sys.path`.
    needs_other_files: bool = False
    #: The errors of its collectors, by pytest's id.
    broken: dict[str, str] = {}
    without_gpu: list[str] = []


class StoredMap(Struct):
    code: list[CodeVersion] = []
    files: dict[str, MappedFile] = {}

    @classmethod
    def of(cls, document: Any) -> "StoredMap":
        """Raises ValueError if the document is no map."""
        found = msgspec.convert(document, cls)
        if any(not 0 <= index < len(found.code) for entry in found.files.values() for index in entry.code):
            raise ValueError("An entry refers to code that the map lacks")
        return found

    def document(self) -> dict[str, Any]:
        """The map as JSON, without the versions of code that no entry refers to any more."""
        used = sorted({index for entry in self.files.values() for index in entry.code})
        moved = {old: new for new, old in enumerate(used)}
        files = {
            path: msgspec.structs.replace(entry, code=[moved[index] for index in entry.code])
            for path, entry in self.files.items()
        }
        document: dict[str, Any] = msgspec.to_builtins(StoredMap([self.code[index] for index in used], files))
        return document


class MapStore(Protocol):
    def load_map(self) -> StoredMap: ...

    def save_map(self, found: StoredMap) -> None: ...


class MapFile:
    """The map in the project's `.mutascope` folder. A damaged or read-only file only costs time."""

    def __init__(self, project: Path) -> None:
        self.path = project / folder.NAME / FILE_NAME

    def load_map(self) -> StoredMap:
        with contextlib.suppress(OSError, ValueError, RecursionError):
            return StoredMap.of(json.loads(self.path.read_bytes()))
        return StoredMap()

    def save_map(self, found: StoredMap) -> None:
        with contextlib.suppress(BadInput):
            write_atomically(self.path, json.dumps(found.document(), separators=(",", ":")).encode())
