"""Follows names through the project's code, for what a trace cannot show.

A trace has the path that a test file took when it ran alone. Where it may take another, as after a failure is
mended, the names that its code mentions bound what it can reach.
"""

import functools
from collections.abc import Iterable, Set
from typing import NamedTuple

from mutascope.engine.test_map.code import ProjectCode, module_name
from mutascope.engine.test_map.edits import CodeEdits
from mutascope.engine.test_map.stored import MappedFile
from mutascope.engine.test_map.units import BODY, EFFECTS, NAME, outermost_name
from mutascope.mutate.generate import Candidate
from mutascope.probe.protocol import ANY_NAME
from mutascope.project_layout import is_test


class _Chain(NamedTuple):
    """The names that lead to some code, and the modules whose import may hand one of them to anybody."""

    names: frozenset[str]
    modules: set[str]


class References:
    def __init__(self, code: ProjectCode, edits: CodeEdits, imported: Set[str]) -> None:
        """`imported` has the files that any test imports."""
        self._code, self._edits, self._imported = code, edits, imported
        self._folders = {"", *map(_top_folder, imported)}
        self._leading_to = functools.cache(self._find_leading_to)
        self._users = functools.cache(self._find_users)
        self.aliases = functools.cache(self._find_aliases)

    def may_lead_to(self, test_file: str, entry: MappedFile, candidate: Candidate) -> bool:
        """Whether any chain of names leads from the code that the test file has run to the mutant."""
        chain = self._chain(candidate)
        if chain is None or self._edits.has_unknown_words(test_file, entry):
            return True
        if chain.modules & self._edits.imported(entry) or self._uses_any(test_file, entry, chain.names):
            return True
        # A library that looks up names at run time mostly gets them from the test, where they are seen.
        return any(ANY_NAME in unit.words for unit in self._code.units(test_file).by_key.values())

    def may_define_chain(self, paths: Set[str], candidate: Candidate) -> bool:
        """Whether any of these files has code that leads to the mutant."""
        chain = self._chain(candidate)
        return chain is None or not paths.isdisjoint(self._users(chain.names))

    def _chain(self, candidate: Candidate) -> _Chain | None:
        function = self._code.function_of(candidate)
        start = {function.partition(".")[0]} if function else self._edits.changed_names(candidate)
        return None if start is None else self._leading_to(frozenset(start))

    def _find_leading_to(self, start: frozenset[str]) -> _Chain:
        names, new, modules = set(start), set(start), set[str]()
        while new:
            found: set[str] = set()
            for path in filter(self._is_library, self._code.files_with(new)):
                units = self._code.units(path).by_key
                users = {key for key, unit in units.items() if not new.isdisjoint(unit.words)}
                is_registered = any(unit.may_be_registered and key[1:] in new for key, unit in units.items())
                if EFFECTS in users or is_registered:
                    modules.add(path)
                if path not in modules:
                    found.update(map(outermost_name, users - {f"{NAME}__all__"}))
                elif path not in self._imported:
                    found.add(module_name(path))
            new = found - names
            names |= new
        return _Chain(frozenset(names), modules)

    def _is_library(self, path: str) -> bool:
        """Whether tests may call this file's code. Examples and other tests would only add common names."""
        is_test_file = is_test(path) and b"def test" in self._code.files[path] and "conftest" not in path
        return _top_folder(path) in self._folders and not is_test_file

    def mentions(self, test_file: str, entry: MappedFile, name: str) -> bool:
        """Whether the code that the test file has run mentions this variable, also under another name."""
        names = self.aliases(name)
        at_import = self._edits.imported(entry).intersection(self._users(names))
        if any(EFFECTS in self._users(names)[path] for path in at_import):
            return True
        variables = entry.variables if entry.has_subprocesses else entry.variables_read
        return name in variables or self._uses_any(test_file, entry, names)

    def _uses_any(self, test_file: str, entry: MappedFile, names: frozenset[str]) -> bool:
        users = self._users(names)
        return test_file in users or any(
            not functions.isdisjoint(entry.functions.get(path, ())) for path, functions in users.items()
        )

    def _find_users(self, names: frozenset[str]) -> dict[str, set[str]]:
        """The files that mention one of these names, each with its functions that do, or `EFFECTS`."""
        found = {}
        for path in self._code.files_with(names):
            libraries, units = self._code.units(path).libraries(), self._code.units(path).by_key.items()
            here = names.union(name for name, modules in libraries.items() if modules & names)
            parts = ((key.removeprefix(BODY), unit) for key, unit in units if key[0] in (BODY, EFFECTS))
            found[path] = {each for each, unit in parts if _has_any(here, unit.words, each.split("."))}
        return found

    def _find_aliases(self, name: str) -> frozenset[str]:
        """The name, and those that modules define from it, as by `import ... as` or an assignment."""
        names, new = {name}, {name}
        while new:
            paths = filter(self._is_library, self._code.files_with(new))
            units = (each for path in paths for each in self._code.units(path).by_key.items())
            defined = {outermost_name(key) for key, unit in units if key[0] == NAME and new & unit.words}
            new = defined - names - {"__all__"}
            names |= new
        return frozenset(names)


def _top_folder(path: str) -> str:
    return path.partition("/")[0] if "/" in path else ""


def _has_any(names: frozenset[str], *words: Iterable[str]) -> bool:
    return not all(map(names.isdisjoint, words))
