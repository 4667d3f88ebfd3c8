"""Finds the state that a test file leaves for other files. `protocol.Leftover` describes one piece of it."""

from __future__ import annotations

import builtins
import contextlib
import functools
import hashlib
import re
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any, NamedTuple

from ..compat import cpython
from ..imports import Spec, after_import, around_execution, find_elsewhere
from ..protocol import ANY_NAME, SUBPROCESS_LOG, Leftover, LeftoverKind, SlotSetup
from ..state.descriptions import UNKNOWN, changes_of_value, describe, describe_change, is_memo, overwrites
from ..state.native_state import WATCHED_LIBRARIES, changed_settings, process_state
from ..state.own_modules import OwnModules
from ..state.snapshot import Change, Snapshot, attributes_of
from ..state.variable_names import VariableNames
from ..state.written_files import WrittenFiles
from ..system import inside, module_attributes, os
from ..tracing.observer import Observer

#: The words that code mentions if it depends on one of these settings. Others go by their library's name.
_SETTING_NAMES = {
    "argv": ["argv", "parse_args", "parse_known_args"],
    "folder": [ANY_NAME],
    "signals": ["signal"],
    "logging": ["caplog", "assertLogs"],
    "threads": [],
    "workers": [],
}
_IMPORT_FAILURES = ("importorskip", "ImportError", "ModuleNotFoundError")


class _Piece(NamedTuple):
    kind: LeftoverKind
    name: str
    description: str
    overwrites: bool = False


_UNKNOWN_STATE = _Piece("variable", ANY_NAME, UNKNOWN)


class _Watched:
    """Some objects and all that they hold. Changes go by the variables that lead to them, or by `fixture`."""

    def __init__(self, snapshot: Snapshot, kind: LeftoverKind = "variable", fixture: str = "") -> None:
        self.snapshot, self.kind, self.fixture = snapshot, kind, fixture
        self._has_changed = False

    def changes(self) -> list[Change]:
        self._has_changed = self._has_changed or self.snapshot.changed()
        changes = changes_of_value(self.snapshot) if self._has_changed else ()
        return [change for change in changes if not is_memo(change)]


class LeftState:
    """It is also an import hook, which watches each of the project's modules from the end of its import."""

    def __init__(self, slot: SlotSetup, observer: Observer) -> None:
        self._root, self._folder, self._temp = slot["root"], slot["folder"], slot["temp"]
        self._own, self._observer = OwnModules(self._root), observer
        self._watched: list[_Watched] = []
        self._seen: set[int] = set()
        self._process, self._modules, self._files = process_state(), dict(sys.modules), WrittenFiles(slot)
        self._builtins = dict(vars(builtins))
        self._test_files: list[str] = []
        #: What there was at the end of the collection, and at the start of the first test.
        self._collected: set[_Piece] = set()
        self._early: set[_Piece] = set()
        self._unknown: set[_Piece] = set()
        self._watch(self._loaded())
        sys.meta_path.insert(0, self)
        for name in WATCHED_LIBRARIES:
            after_import(name, self._note_defaults)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Spec | None:
        spec = find_elsewhere(self, name, path, target)
        if spec is not None and inside(spec.origin or "", self._root):
            around_execution(spec, self._importing)
        return spec

    @contextlib.contextmanager
    def _importing(self, module: ModuleType) -> Iterator[None]:
        self._seen.add(id(module))  # a circular import must not lead a snapshot into the unfinished module
        yield
        self._watch([module_attributes(module)])

    def _note_defaults(self, library: Any) -> None:
        with self._observer.paused():
            self._process = process_state() | self._process

    def _loaded(self) -> list[dict[str, Any]]:
        return [module_attributes(each) for name, each in list(sys.modules.items()) if name in self._own]

    def _watch(self, roots: list[Any], kind: LeftoverKind = "variable", fixture: str = "") -> None:
        try:
            with self._observer.paused():
                snapshot = Snapshot(roots, self._own, self._seen)
        except Exception:  # this must not fail the project's import
            self._unknown.add(_UNKNOWN_STATE)
            return
        self._watched.append(_Watched(snapshot, kind, fixture))
        self._seen |= snapshot.seen

    def watch_fixture(self, name: str, value: Any) -> None:
        self._watch([value], fixture=name)

    def end_collection(self, test_files: list[str]) -> None:
        self._test_files = [os.path.join(self._root, path) for path in test_files]
        # pytest loads conftests and test files with a hook of its own.
        loaded = self._loaded()
        self._watch([each for each in loaded if each["__file__"] not in self._test_files])
        self._watch(loaded, "test variable")
        self._collected = self._pieces()

    def begin_tests(self) -> None:
        self._early = self._pieces()

    def leftovers(self) -> list[Leftover]:
        """What the collection has left counts too, as pytest collects all files before it runs any test."""
        pieces, early = self._pieces() | self._collected | self._unknown, self._early | self._collected
        for path in self._files.take():
            # The engine sees the project's own files. One outside it goes by the longest word of its name.
            if inside(path, self._temp) or not inside(path, self._folder):
                words = re.findall(r"\w+", os.path.basename(path))
                pieces.add(_Piece("variable", max(words, key=len, default=ANY_NAME), path))
        found = []
        for piece in sorted(pieces):
            is_unique = UNKNOWN in piece.description and piece not in early
            text = ascii([piece.description, is_unique and self._test_files]).replace(self._folder, "")
            digest = hashlib.sha256(text.encode()).hexdigest()[:12]
            found.append(Leftover(piece.kind, piece.name, digest, piece in early, piece.overwrites))
        return found

    def _pieces(self) -> set[_Piece]:
        with self._observer.paused():
            try:
                return {*self._variables(), *self._cached_objects(), *self._settings(), *self._stubs()}
            except Exception:  # some objects raise when they are inspected
                return {_UNKNOWN_STATE}

    def _variables(self) -> Iterator[_Piece]:
        @functools.cache
        def names_in(kind: LeftoverKind) -> VariableNames:
            return VariableNames(each.snapshot for each in self._watched if each.kind == kind)

        for watched in self._watched:
            if watched.snapshot.has_overflowed:
                yield _Piece("variable", watched.fixture or ANY_NAME, UNKNOWN)
            for change in watched.changes():
                names = {watched.fixture} if watched.fixture else names_in(watched.kind).of_change(change)
                text = describe_change(change)
                yield from (_Piece(watched.kind, name, text, overwrites(change)) for name in names)

    def _cached_objects(self) -> Iterator[_Piece]:
        """Settings are often an object in a `functools` cache, whose earlier state no snapshot has."""
        for cache in (cache for watched in self._watched for cache in watched.snapshot.caches):
            for value in cpython.cached_values(cache) if cache.cache_info().currsize else ():
                is_container = type(value) in (dict, list, set) and value is not vars(cache)
                if is_container or (type(value).__module__ in self._own and attributes_of(value)):
                    text = describe(value).replace(UNKNOWN, "")  # its arguments decide what a cache holds
                    yield _Piece("variable", str(getattr(cache, "__name__", ANY_NAME)), text)

    def _settings(self) -> Iterator[_Piece]:
        for key, value in changed_settings(self._process, process_state()).items():
            was = self._process[key]
            if key == "environment":
                changed = (name for name in {*value, *was} if value.get(name) != was.get(name))
                for name in set(changed) - {SUBPROCESS_LOG}:
                    yield _Piece("variable", name, ascii(value.get(name)), overwrites=True)
            elif key == "builtins":  # doctests leave `_` there
                for name, each in vars(builtins).items():
                    if name != "_" and each is not self._builtins.get(name):
                        yield _Piece("variable", name, UNKNOWN)
            elif key == "path":
                added = [each for each in value if each not in was and self._is_added_by_tests(str(each))]
                yield from (_Piece("variable", name, ascii(added)) for name in _IMPORT_FAILURES if added)
            else:
                names = _SETTING_NAMES.get(key, [key.partition(".")[0]])
                yield from (_Piece("variable", name, ascii((key, value))) for name in names)

    def _is_added_by_tests(self, entry: str) -> bool:
        """Whether the tests have put this folder on `sys.path`, and not pytest or a library."""
        folder = os.path.abspath(entry)
        has_tests = any(inside(path, folder) for path in self._test_files)
        return inside(folder, self._root) and not has_tests and not os.path.exists(f"{folder}/conftest.py")

    def _stubs(self) -> Iterator[_Piece]:
        """The top-level modules that were replaced, or put in `sys.modules` without an import."""
        for name, module in list(sys.modules.items()):
            if module is not self._modules.get(name) and type(name) is str and "." not in name:
                spec = module_attributes(module).get("__spec__")
                is_stub = name in self._modules or getattr(spec, "name", "") != name
                if is_stub and not name.startswith("_"):
                    yield _Piece("module", name, type(module).__name__)
