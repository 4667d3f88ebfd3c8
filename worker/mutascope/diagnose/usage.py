"""Finds the tests that use a definition.

Coverage cannot say, since a definition's own line runs at import.
"""

import functools
import re
from collections import defaultdict
from collections.abc import Collection, Iterable

from mutascope.diagnose.definitions import Definition, Definitions
from mutascope.diagnose.observed import Lines, ObservedSuite, ObservedTest

_IMPORT = re.compile(r"\s*(from|import)\s")


class DefinitionUsage:
    def __init__(self, definitions: Definitions, observed: ObservedSuite) -> None:
        self._definitions, self._at_import = definitions, observed.at_import
        self._by_file: dict[str, list[ObservedTest]] = defaultdict(list)
        ran: dict[str, set[int]] = defaultdict(set)
        for test in observed.tests:
            for path, lines in test.lines.items():
                self._by_file[path].append(test)
                ran[path] |= lines if test.outcome == "passed" else set()
        self._ranks = {test: rank for rank, test in enumerate(observed.tests)}
        #: The lines that passing tests have run.
        self.ran: Lines = dict(ran)
        self.users = functools.cache(self._users)

    def has_run(self, path: str, lines: Collection[int]) -> bool:
        return any(not seen.get(path, set()).isdisjoint(lines) for seen in (self._at_import, self.ran))

    def running(self, path: str, lines: Collection[int] | None = None) -> list[ObservedTest]:
        """Return the tests that run any of `lines`, or without `lines` any function of the file."""
        if lines is None:
            lines = frozenset[int]().union(*(each.body for each in self._definitions.of(path)))
        return [test for test in self._by_file.get(path, ()) if not test.lines[path].isdisjoint(lines)]

    def _users(self, definition: Definition) -> list[ObservedTest]:
        path, at_import = definition.path, self._at_import
        found = self.running(path, definition.body)
        if definition.is_function and definition.body.isdisjoint(at_import.get(path, ())):
            return found
        # A class without methods, such as a dataclass, uses its fields wherever the class is used.
        owners = [definition.owner] if definition.owner and not definition.owner.body else []
        for each in (definition, *owners):
            for other, lines in self.naming(each).items():
                found += self.running(other, lines)
                # A line that names the definition ran at import, so add the tests of what that line built.
                if not at_import.get(other, set()).isdisjoint(lines):
                    found += self._holders(other, lines & at_import[other], definition)
        return self._in_order(found)

    def _holders(self, path: str, lines: Iterable[int], of: Definition) -> list[ObservedTest]:
        holders = {self._definitions.at(path, line) for line in lines} - {of}
        if all(holder and holder.body for holder in holders):
            return [test for holder in holders if holder for test in self.running(path, holder.body)]
        return self.running(path)

    def naming(self, definition: Definition) -> dict[str, set[int]]:
        """Return the lines that mention the definition's name, by path, in the files that ran."""
        owner = definition.owner
        name = owner.name if owner and definition.name == "__init__" else definition.name
        pattern = re.compile(rf"(?<![\w'\"]){re.escape(name)}\b")
        own = definition.rows
        found = {
            path: {
                number
                for number, line in enumerate(self._definitions.lines(path), 1)
                if name in line and pattern.search(line) and not _IMPORT.match(line)
                if path != definition.path or number not in own
            }
            for path in {*self._by_file, *self._at_import}
            if self._definitions.holds(path, name)
        }
        return {path: lines for path, lines in found.items() if lines}

    def callers(self, definition: Definition) -> list[ObservedTest]:
        """Return the tests that run a line naming this function. Coverage misses compiled functions."""
        named = self.naming(definition)
        return self._in_order(test for path, lines in named.items() for test in self.running(path, lines))

    def _in_order(self, tests: Iterable[ObservedTest]) -> list[ObservedTest]:
        return sorted(set(tests), key=self._ranks.__getitem__)
