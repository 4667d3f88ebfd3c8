"""The project's Python files as they are now, each analysed when it is first needed."""

import functools
import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Set
from pathlib import PurePosixPath

from mutascope.engine.model.suite import Marks, TestTrace
from mutascope.engine.project import outline
from mutascope.engine.test_map.library_settings import SettingChange, setting_changes
from mutascope.engine.test_map.units import BODY, Units
from mutascope.mutate.generate import Candidate
from mutascope.project_layout import is_test

#: The qualified names of functions, by file.
Functions = Mapping[str, Iterable[str]]
_FEW_WORDS = 20


def module_name(path: str) -> str:
    """The last part of the name under which the file is imported."""
    file = PurePosixPath(path)
    return file.parent.name if file.stem == "__init__" else file.stem


class ProjectCode:
    def __init__(self, files: Mapping[str, bytes]) -> None:
        self.files = files
        #: The project's top-level modules.
        self.own = own = frozenset(map(self._top_module, files))
        self.digest = functools.cache(lambda path: hashlib.sha256(files.get(path, b"")).hexdigest()[:16])
        self.units = functools.cache(lambda path: Units(files.get(path, b""), own))
        self._changes = functools.cache(lambda path: setting_changes(files.get(path, b""), own))
        self._words = functools.cache(lambda path: outline.words(files[path].decode(errors="replace")))

    @functools.cached_property
    def modules(self) -> dict[str, list[str]]:
        """The files by the last part of their module's name. A folder's name stands for all files in it."""
        found = defaultdict(list)
        for path in sorted(self.files):
            file = PurePosixPath(path)
            found[file.stem].append(path)
            found[file.parent.name].append(path)
        return dict(found)

    def files_with(self, words: Set[str]) -> list[str]:
        """The files that have one of these words anywhere. None is parsed to find that out."""
        paths: Iterable[str] = self.files
        if len(words) <= _FEW_WORDS:  # searching is then quicker than splitting each file into words
            texts = [word.encode(errors="replace") for word in words]
            paths = (path for path, data in self.files.items() if any(text in data for text in texts))
        return [path for path in paths if not words.isdisjoint(self._words(path))]

    def _top_module(self, path: str) -> str:
        """The first part of the name under which the file is imported."""
        *folders, name = path.removesuffix(".py").split("/")
        while folders and "/".join([*folders, "__init__.py"]) in self.files:
            name = folders.pop()
        return name

    def function_of(self, candidate: Candidate) -> str:
        """The outermost function that holds the mutant. Empty for code outside any function."""
        scopes = candidate.placement.scopes
        return self.units(candidate.source.path).headers.get(scopes[-1][2], "") if scopes else ""

    def functions_in(self, traces: Iterable[TestTrace]) -> dict[str, set[str]]:
        """The functions that ran, or whose source or defaults were read."""
        lines: Marks = {}
        first_lines: Marks = {}
        for seen in traces:
            # pytest reads the signature of every test and fixture, whether it runs or not.
            signatures = {path: own for path, own in seen.signatures.items() if not is_test(path)}
            for marks, merged in (
                (seen.lines, lines),
                (seen.sources, first_lines),
                (signatures, first_lines),
            ):
                for path, own in marks.items():
                    merged.setdefault(path, set()).update(own)
        found = {}
        for path in {*lines, *first_lines}:
            units, read = self.units(path), first_lines.get(path, set())
            ran = {units.bodies[line] for line in lines.get(path, ()) if line in units.bodies}
            found[path] = ran | {name for line, name in units.headers.items() if line in read or 0 in read}
        return found

    def words_of(self, functions: Functions) -> set[str]:
        """What these functions mention, with their own names and those of their classes and libraries."""
        found: set[str] = set()
        for path, names in functions.items():
            units, words = self.units(path), set[str]()
            for name in names:
                unit = units.by_key.get(BODY + name)
                words.update(name.split("."), unit.words if unit else ())
            found.update(words, *(modules for name, modules in units.libraries().items() if name in words))
        return found

    def changes_in(self, traces: Iterable[TestTrace]) -> Iterator[tuple[str, SettingChange]]:
        """Yields the executed changes of libraries' settings, each with the function that makes it."""
        for seen in traces:
            for path, lines in seen.lines.items():
                for line in self._changes(path).keys() & lines:
                    yield f"{path}::{self.units(path).bodies.get(line, '')}", self._changes(path)[line]

    def has_changed_library(self, traces: Iterable[TestTrace], function: str) -> bool:
        """Whether `changes_in` would yield this function. Only its own file is analysed."""
        path = function.partition("::")[0]
        own = (TestTrace({path: seen.lines[path]}) for seen in traces if path in seen.lines)
        return any(found == function for found, _ in self.changes_in(own))

    def may_change_library(self, path: str, function: str) -> bool:
        return any(self.units(path).bodies.get(line) == function for line in self._changes(path))
