"""The project's Python files as they are now, each analysed when it is first needed."""

import functools
import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePosixPath

from mutascope.engine.model.suite import Marks, TestTrace
from mutascope.engine.test_map.state_changes import Owner, StateChange, state_changes
from mutascope.engine.test_map.units import BODY, Units
from mutascope.mutate.generate import Candidate

#: The qualified names of functions, by file.
Functions = Mapping[str, Iterable[str]]


class ProjectCode:
    def __init__(self, files: Mapping[str, bytes]) -> None:
        self.files = files
        #: The project's top-level modules.
        self.own = own = frozenset(map(self._top_module, files))
        self.digest = functools.cache(lambda path: hashlib.sha256(files.get(path, b"")).hexdigest()[:16])
        self.units = functools.cache(lambda path: Units(files.get(path, b""), own))
        self.state_changes = functools.cache(lambda path: state_changes(files.get(path, b""), own))

    @functools.cached_property
    def modules(self) -> dict[str, list[str]]:
        """The files by the last part of their module's name. A folder's name stands for all files in it."""
        found = defaultdict(list)
        for path in sorted(self.files):
            file = PurePosixPath(path)
            found[file.stem].append(path)
            found[file.parent.name].append(path)
        return dict(found)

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
            for marks, merged in (
                (seen.lines, lines),
                (seen.sources, first_lines),
                (seen.signatures, first_lines),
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
        """What these functions mention, with their own names and those of their classes."""
        found: set[str] = set()
        for path, names in functions.items():
            for name in names:
                unit = self.units(path).by_key.get(BODY + name)
                found.update(name.split("."), unit.words if unit else ())
        return found

    def changes_in(self, traces: Iterable[TestTrace]) -> Iterator[tuple[str, StateChange]]:
        """Yields the changes of state that were executed, each with the function that makes it."""
        for seen in traces:
            for path, lines in seen.lines.items():
                for line in self.state_changes(path).keys() & lines:
                    yield f"{path}::{self.units(path).bodies.get(line, '')}", self.state_changes(path)[line]

    def may_change_library(self, path: str, function: str) -> bool:
        bodies, changes = self.units(path).bodies, self.state_changes(path).items()
        return any(bodies.get(line) == function and each.owner is not Owner.PROJECT for line, each in changes)
