"""Finds the test files that leave state for others, and those that may read it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from mutascope.engine.test_map.current import TestMap
from mutascope.probe.protocol import ANY_NAME


class SharedState:
    """Describes the map as it is now, so make a new one after files have been mapped."""

    def __init__(self, test_map: TestMap) -> None:
        self._valid, self.references = dict(test_map.valid), test_map.references()
        #: By name and by digest, the files that leave some state, in pytest's usual order.
        self._writers: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for path in sorted(self._valid, key=lambda path: path.split("/")):
            for name, digest in self._valid[path].leaves.items():
                self._writers[name][digest].append(path)
        self._of_file: dict[str, set[str]] = {}

    def readers(self, names: Iterable[str]) -> set[str]:
        """The files that may see these variables, also through what other readers leave behind."""
        pending, found = list(names), set[str]()
        for name in pending:
            for path, entry in self._valid.items():
                if path not in found and self.references.mentions(path, entry, name):
                    found.add(path)
                    pending += [each for each in entry.leaves if each not in pending and "." not in each]
        return found

    def writers_for_words(self, words: Collection[str], files: Collection[str]) -> set[str]:
        """The files that leave something new for the tests of `files`, whose code has these words.

        A setting counts if they use its library at all, since it can change their results.
        """

        def is_read(name: str) -> bool:
            library, _, getter = name.rpartition(".")
            if library.partition(".")[0] in (ANY_NAME, *words):
                return True
            return not self.references.aliases(getter).isdisjoint(words)

        return set(self._first_writers(filter(is_read, self._writers), files))

    def writers_for_file(self, path: str) -> set[str]:
        """The files that leave something which this file mentions, and so may lead it down another path."""
        if path not in self._of_file:
            entry, mentions = self._valid[path], self.references.mentions
            names = (name for name in self._writers if mentions(path, entry, name.rpartition(".")[2]))
            self._of_file[path] = set(self._first_writers(names, [path]))
        return self._of_file[path]

    def _first_writers(self, names: Iterable[str], files: Collection[str]) -> Iterator[str]:
        """Of the files that leave the same, the first is enough."""
        for name in names:
            for writers in self._writers[name].values():
                if not any(path in files for path in writers):
                    yield writers[0]
