"""Decides whether the edits made since a test file was mapped can change what it runs."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from mutascope.engine.project import outline
from mutascope.engine.test_map.code import ProjectCode, module_name
from mutascope.engine.test_map.stored import CodeVersion, MappedFile
from mutascope.engine.test_map.units import (
    BODY,
    EFFECTS,
    LIBRARY_IMPORT,
    NAME,
    Units,
    outermost_name,
)
from mutascope.mutate.generate import Candidate
from mutascope.probe.protocol import ANY_NAME


@dataclass
class _Edit:
    """How one file differs from an earlier version of it."""

    path: str
    #: The functions whose bodies differ.
    functions: set[str] = field(default_factory=set)
    #: The names that may now mean something else anywhere, and those that do so only within the file.
    names: set[str] = field(default_factory=set)
    local_names: set[str] = field(default_factory=set)
    #: Importing one of these files may now do something else than bind names.
    files_with_effects: set[str] = field(default_factory=set)
    #: The files with effects at import that a changed import may bring in.
    new_imports: set[str] = field(default_factory=set)


class CodeEdits:
    def __init__(self, code: ProjectCode, versions: Sequence[CodeVersion]) -> None:
        self._code, self._versions = code, versions
        self._since = functools.cache(
            lambda index: self._find_edit(versions[index].path, versions[index].units)
        )
        self.imported = functools.cache(lambda entry: {versions[index].path for index in entry.code})
        self._words_of = functools.cache(self._find_words)

    def may_touch(self, test_file: str, entry: MappedFile) -> bool:
        for index in entry.code:
            path, digest = self._versions[index].path, self._versions[index].digest
            is_edited = digest != self._code.digest(path)
            if is_edited and (
                path not in self._code.files or self._touches(self._since(index), test_file, entry)
            ):
                return True
        return False

    def may_notice(self, test_file: str, entry: MappedFile, candidate: Candidate) -> bool:
        """A mutant is an edit like any other, so it can affect only the test files that it would touch."""
        return self._touches(self._edit_of(candidate), test_file, entry)

    def changed_names(self, candidate: Candidate) -> set[str] | None:
        """The names that a mutant outside functions changes. None if it may do more than that."""
        edit = self._edit_of(candidate)
        return None if edit.files_with_effects else edit.names | edit.local_names

    def is_same_with(self, entry: MappedFile, path: str, other: bytes) -> bool:
        """Whether another version of this file differs only in functions that the test file does not run."""
        edit = self._find_edit(path, Units(other, self._code.own).digests())
        has_more = edit.names or edit.local_names or edit.files_with_effects
        return not has_more and edit.functions.isdisjoint(entry.functions.get(path, ()))

    @functools.lru_cache(maxsize=64)  # noqa: B019 - one instance a run
    def _edit_of(self, candidate: Candidate) -> _Edit:
        return self._find_edit(candidate.source.path, Units(candidate.content(), self._code.own).digests())

    def _touches(self, edit: _Edit, test_file: str, entry: MappedFile) -> bool:
        imported, ran = self.imported(entry), entry.functions.get(edit.path, ())
        if (
            not edit.functions.isdisjoint(ran)
            or edit.files_with_effects & imported
            or edit.new_imports - imported
        ):
            return True
        # A file without tests could not be collected, or skipped itself, perhaps for that very import.
        if edit.local_names and (not entry.tests or edit.local_names & self._code.words_of({edit.path: ran})):
            return True
        return bool(edit.names) and not self._words_of(test_file, entry).isdisjoint({ANY_NAME, *edit.names})

    def has_unknown_words(self, test_file: str, entry: MappedFile) -> bool:
        """The words of doctests and of commands are not known, nor what a failed import needs."""
        has_examples = outline.has_examples(self._code.files.get(test_file, b""))
        return bool(entry.broken) or entry.has_subprocesses or not test_file.endswith(".py") or has_examples

    def _find_words(self, test_file: str, entry: MappedFile) -> set[str]:
        if self.has_unknown_words(test_file, entry):
            return {ANY_NAME}
        own = (unit.words for unit in self._code.units(test_file).by_key.values())
        return self._code.words_of(entry.functions).union(*own)

    def _find_edit(self, path: str, other: Mapping[str, str]) -> _Edit:
        """Compares the file as it is now with another version, given as the digests of its units."""
        edit, units = _Edit(path), self._code.units(path)
        now = units.digests()
        for key in {*other, *now}:
            if other.get(key) == now.get(key):
                continue
            if key == EFFECTS:
                edit.files_with_effects.add(path)
            elif key[0] == BODY:
                edit.functions.add(key[1:])
            else:
                (edit.names if key[0] == NAME else edit.local_names).add(outermost_name(key))
                if key in now and key[0] == NAME and units.by_key[key].modules:
                    edit.new_imports |= self._modules_with_effects(units.by_key[key].modules)
                elif key not in other and key[0] == NAME:
                    edit.names |= self._project_bases(path, key)
        edit.names.discard("__all__")  # it matters to a star import only with a name that is new itself
        self._follow(edit)
        return edit

    def _project_bases(self, path: str, key: str) -> set[str]:
        """The bases of a new class, if the project has a hook that sees new subclasses."""
        hooks = (b"__init_subclass__", b"__subclasses__", b"metaclass=")
        words = self._code.units(path).by_key[key].words
        with_hooks = (data for data in self._code.files.values() if any(hook in data for hook in hooks))
        return {word for data in with_hooks for word in words if f"class {word}".encode() in data}

    def _modules_with_effects(self, words: set[str]) -> set[str]:
        named = (path for path in self._code.files if module_name(path) in words)
        return {path for path in named if EFFECTS in self._code.units(path).by_key}

    def _follow(self, edit: _Edit) -> None:
        """Add the names whose definitions use a changed name, such as a subclass or a table of functions."""
        pending = [(edit.path, set(edit.local_names))]
        followed: set[str] = set()
        while pending:
            for path, names in pending:
                for key, unit in self._code.units(path).by_key.items():
                    if key[0] in (BODY, LIBRARY_IMPORT) or names.isdisjoint(unit.words):
                        continue
                    if key == EFFECTS:
                        edit.files_with_effects.add(path)
                    elif key != f"{NAME}__all__":
                        edit.names.add(outermost_name(key))
            new = edit.names - followed
            followed |= new
            pending = [(path, new) for path in self._code.files_with(new)]
