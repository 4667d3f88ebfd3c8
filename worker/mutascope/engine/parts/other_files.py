"""Decides from the test map which test files a mutant must pass before it counts as a survivor."""

from collections.abc import Callable, Iterable, Set

from mutascope.engine.parts.passes import Pass
from mutascope.engine.parts.ranking import Ranking
from mutascope.engine.test_map.current import TestMap
from mutascope.engine.test_map.shared_state import SharedState
from mutascope.engine.test_map.stored import MappedFile
from mutascope.mutate.generate import Candidate

#: If the files that a part leaves out take less than these seconds in all, its survivors meet them anyway.
QUICK_SECONDS = 2.0


class OtherFiles:
    def __init__(self, test_map: TestMap, ranking: Ranking) -> None:
        self._map, self._ranking = test_map, ranking
        #: All test files that pytest finds. It is empty until pytest has run.
        self.all: frozenset[str] = frozenset()
        #: Replace it when the map has changed.
        self.shared = SharedState(test_map)

    @property
    def unmapped(self) -> frozenset[str]:
        return self.all.difference(self._map.valid)

    def awaits_map(self, passed: Pass) -> bool:
        """Whether it is unknown what a file outside the part runs, or what any file leaves for others."""
        known = (self._map.edited.keys() & passed.files) - passed.storing_files
        return not self.unmapped <= known

    def unconfirmed(self, candidate: Candidate) -> set[str]:
        """The files whose tests did not pass when they were mapped, and may reach the mutant if they do."""
        return {path for path in self._map.unconfirmed & self.all if self._may_lead_to(path, candidate)}

    def _may_lead_to(self, path: str, candidate: Candidate) -> bool:
        return self.shared.references.may_lead_to(path, self.shared.entries[path], candidate)

    def needed(self, candidate: Candidate, passed: Pass) -> frozenset[str]:
        """The files that the mutant must pass together. It survives if they are among those it has passed."""
        valid, others = self._map.valid, self.all - passed.files
        if passed.why_whole_suite or self.awaits_map(passed):
            return self.all
        if sum(valid[path].seconds for path in others) < QUICK_SECONDS or self._is_doubtful(candidate):
            return self.all
        mapped, shared = self.all - self.unmapped, self.shared
        found = {path for path in mapped if self._may_kill(path, candidate)} | shared.readers(passed.stored)
        found.update(*map(shared.writers_for_file, found))
        found |= shared.writers_for_part(passed.reader, passed.words)
        found |= {path for path in mapped if changes_settings(valid[path], passed.words, passed.has_set)}
        return self.unmapped.union(found & self.all, self.unconfirmed(candidate))

    def _may_kill(self, path: str, candidate: Candidate) -> bool:
        entry = self._map.valid[path]
        if entry.is_blind or self._map.may_notice(path, candidate):
            return True
        if entry.failed and path in self._ranking.scores(candidate):  # with other files, it may get further
            return True
        # What other files leave may lead it down another path, or may itself be a function to call.
        writers = self.shared.writers_for_file(path)
        if not writers:
            return entry.has_native_threads and self._may_lead_to(path, candidate)
        imported = set[str]().union(*(self._map.imported(self.shared.entries[each]) for each in writers))
        if self.shared.references.may_define_chain(imported - self._map.imported(entry), candidate):
            return True
        return any(self._may_lead_to(each, candidate) for each in (path, *writers))

    def _is_doubtful(self, candidate: Candidate) -> bool:
        """Whether the map shows something that only a baseline of the whole suite can explain."""
        entries = [entry for path, entry in self._map.valid.items() if path in self.all]
        if any(entry.needs_other_files for entry in entries):
            return True
        if self.unmapped:
            return False
        may_use_copy = any(entry.has_subprocesses or entry.is_blind for entry in entries)
        if may_use_copy and not self._map.is_used(candidate.source.path):
            return True
        return not any(entry.passed for entry in entries)

    def uncollected(self) -> Iterable[tuple[str, MappedFile]]:
        return ((path, entry) for path, entry in self._map.valid.items() if entry.broken and path in self.all)


def changes_settings(entry: MappedFile, words: Set[str], has_set: Callable[[str], bool]) -> bool:
    """Whether the file changes the settings of a library in `words`, in a function yet to do so."""
    return any(not has_set(each) for each, names in entry.settings.items() if not words.isdisjoint(names))
