"""Notes the imports of libraries that a mutant could skip. Preloading one would hide that."""

from __future__ import annotations

import linecache
import sys
from collections.abc import Iterable
from types import FrameType
from typing import Callable

from ..compat import cpython
from ..protocol import ImportPlace, LateImport, Lines
from ..system import inside, module_attributes, os
from .callers import callers
from .tracer import Marks


class LateImports:
    def __init__(self, root: str, marks_so_far: Callable[[], list[Marks]]) -> None:
        self._root, self._marks_so_far = root, marks_so_far
        self._found: dict[ImportPlace, LateImport] = {}
        self._lines_noted: dict[str, set[int]] = {}

    def note(self, module: str) -> None:
        """Call this as the import begins."""
        places = [
            (os.path.relpath(frame.f_code.co_filename, self._root), frame.f_lineno)
            for frame in filter(self._may_skip_import, callers())
        ]
        if not places:
            return
        (path, line), *outer = places
        if (module, path, line) not in self._found:
            self._found[module, path, line] = LateImport(
                module=module, path=path, line=line, callers=outer, lines=self._new_lines()
            )

    def _may_skip_import(self, frame: FrameType) -> bool:
        """True for the project's code, apart from top-level import statements, which no mutant edits."""
        file = frame.f_code.co_filename
        if not inside(file, self._root):
            return False
        return not linecache.getline(file, frame.f_lineno).startswith(("import ", "from "))

    def _new_lines(self) -> Lines:
        new: Lines = {}
        for marks in self._marks_so_far():
            for path, lines in marks["lines"].items():
                noted = self._lines_noted.setdefault(path, set())
                if unnoted := set(lines) - noted:
                    new.setdefault(path, []).extend(unnoted)
                    noted |= unnoted
        return new

    def take(self) -> list[LateImport]:
        """What was noted since the last call."""
        found, self._found, self._lines_noted = self._found, {}, {}
        return list(found.values())

    def watch_preloaded(self, expected: Iterable[ImportPlace], ends_test: bool) -> None:
        """From now on, note each request for one of these modules, although the process has them already.

        With `ends_test`, the rest of the test that makes the last of these imports is skipped.
        """
        awaited = {(module, path, line) for module, path, line in expected}
        watched = {module for module, _, _ in awaited}
        # Until it is requested, a package must lack its submodule, or `from a import b` would not ask for it.
        withheld = set(filter(_take_from_package, watched))

        def on_request(name: str) -> None:
            while name:
                package, _, last = name.rpartition(".")
                if name in watched:
                    self.note(name)
                if name in withheld:
                    withheld.remove(name)
                    setattr(sys.modules[package], last, sys.modules[name])
                name = package
            if awaited:
                awaited.difference_update(self._found)
                if ends_test and not awaited:
                    sys.modules["pytest"].skip("All late imports have been made")

        cpython.before_each_import(on_request)


def _take_from_package(name: str) -> bool:
    package, _, last = name.rpartition(".")
    attributes = module_attributes(sys.modules.get(package))
    is_there = name in sys.modules and attributes.get(last) is sys.modules[name]
    if is_there:
        attributes.pop(last, None)
    return is_there
