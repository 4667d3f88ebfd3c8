"""Finds the test files that leave state for others, and those that may read it."""

import functools
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from mutascope.engine.test_map.current import TestMap
from mutascope.engine.test_map.library_settings import COMPUTING
from mutascope.engine.test_map.stored import MappedFile
from mutascope.probe.protocol import ANY_NAME, Leftover

_SUBCLASSES = "__subclasses__"


@dataclass
class Reader:
    """What some tests look at, apart from the names that their code mentions."""

    #: Their files.
    files: Collection[str]
    imported: Collection[str]
    #: The modules that they looked for in vain.
    missing: Collection[str]
    #: The project's paths that they read or looked for. None if that may be any.
    paths: Collection[str] | None
    #: The project's folders that they listed, after the collection.
    listed: Collection[str]

    def sees(self, left: Leftover, writer: str, mentions: Callable[[str], bool]) -> bool:
        match left.kind:
            case "variable":
                return left.name == ANY_NAME or mentions(left.name)
            case "test variable":
                return writer in self.imported and mentions(left.name)
            case "module":
                return left.name in self.missing or mentions(left.name)
            case "file":
                folder = str(PurePosixPath(left.name).parent)
                return self.paths is None or left.name in self.paths or folder in self.listed


class SharedState:
    """Describes the map as it is now, so make a new one after files have been mapped."""

    def __init__(self, test_map: TestMap) -> None:
        self._map, self.references = test_map, test_map.references()
        #: After an edit of its code, a file is taken to leave what it did before, unless it is seen to store.
        self.entries = test_map.edited | test_map.valid
        self.writers_for_file = functools.cache(self._find_writers)
        self._readers_of = functools.cache(self._find_readers)

    @functools.cached_property
    def _writers(self) -> dict[Leftover, str]:
        """Each distinct leftover with the first file that leaves it. Later ones would add nothing."""
        found: dict[Leftover, str] = {}
        for path in sorted(self.entries, key=lambda path: path.split("/")):
            for left in self._leftovers(self.entries[path]):
                found.setdefault(left, path)
        return found

    def _leftovers(self, entry: MappedFile) -> Iterator[Leftover]:
        yield from entry.leftovers
        # The settings of numeric libraries are left out: nearly all code would count as reading them.
        for function, libraries in entry.settings.items():
            is_early = function.endswith("::") or function.partition("::")[0].endswith("conftest.py")
            yield from (Leftover("variable", each, function, is_early) for each in set(libraries) - COMPUTING)
        for path in self._with_visible_classes & self._map.imported(entry):
            yield Leftover("variable", _SUBCLASSES, path, is_early=True)

    @functools.cached_property
    def _with_visible_classes(self) -> set[str]:
        """If any code lists the subclasses of a class, it can notice the mere import of these files."""
        code = self._map.code
        return set(code.files_with({"class"})) if code.files_with({_SUBCLASSES}) else set()

    def _find_writers(self, path: str) -> set[str]:
        entry = self.entries[path]
        paths = None if entry.unsteady else self._map.paths_of(entry)
        mentions = functools.partial(self.references.mentions, path, entry)
        reader = Reader([path], self._map.imported(entry), entry.missing, paths, entry.listed)
        return self._writers_for(reader, mentions) - {path}

    def _find_readers(self, name: str) -> set[str]:
        return {path for path, entry in self.entries.items() if self.references.mentions(path, entry, name)}

    def readers(self, names: Iterable[str]) -> set[str]:
        """The files that may see these variables, also through what other readers leave behind."""
        pending, found = list(names), set[str]()
        for name in pending:
            for path in self._readers_of(name) - found:
                found.add(path)
                pending += [left.name for left in self.entries[path].leftovers if not left.is_early]
        return found

    def writers_for_part(self, reader: Reader, words: Collection[str]) -> set[str]:
        return self._writers_for(reader, lambda name: not self.references.aliases(name).isdisjoint(words))

    def _writers_for(self, reader: Reader, mentions: Callable[[str], bool]) -> set[str]:
        """The files that can give these tests another state than they have alone."""
        entries = filter(None, map(self.entries.get, reader.files))
        own = {_identity(left) for entry in entries for left in self._leftovers(entry) if left.is_early}
        found = set()
        for left, writer in self._writers.items():
            if _identity(left) not in own and reader.sees(left, writer, mentions):
                found.add(writer)
                # Another file may set it back, which changes nothing when that file runs alone.
                found.update(self._readers_of(left.name) if left.overwrites else ())
        return found


def _identity(left: Leftover) -> tuple[str, ...]:
    return left.kind, left.name, left.digest
