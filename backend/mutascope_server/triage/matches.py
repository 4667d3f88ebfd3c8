"""Which of a run's survivors the project's marks apply to."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from sqlalchemy.orm import Session

from mutascope.report.model import score
from mutascope.report.triage.marks import Mark, MarkMatch, dismissed, match_file, matched, without_doubtful
from mutascope_server.db.result_cache import ResultCache
from mutascope_server.runs import queries
from mutascope_server.runs.store import mutant_rows
from mutascope_server.runs.tables import FileRow, Run
from mutascope_server.triage import anchors, marks

_RUNS, _FILES, _PROJECTS = 32, 20_000, 8
Standings = dict[str, MarkMatch]


@dataclass
class RunMarks:
    #: The marks that match survivors, by path and then by mutant id.
    by_path: dict[str, Standings] = field(default_factory=dict)
    #: The key of each marked survivor's group, by mutant id.
    groups: dict[str, str | None] = field(default_factory=dict)

    @cached_property
    def by_id(self) -> Standings:
        return {id: each for own in self.by_path.values() for id, each in own.items()}

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(each.state for each in self.by_id.values())

    @cached_property
    def dismissed(self) -> set[str]:
        return dismissed(self.by_id)

    @cached_property
    def in_groups(self) -> Counter[str | None]:
        """Count the dismissed survivors in each group."""
        return Counter(self.groups[id] for id in self.dismissed)

    def score(self, run: Run, file: FileRow | None = None) -> float | None:
        """Return the adjusted score, which leaves out equivalent and accepted survivors."""
        without = len(dismissed(self.by_path.get(file.path, {})) if file else self.dismissed)
        if not without:
            return run.score_of(file.counts) if file else run.score
        return None if run.survivors_only else score((file or run).counts, without)


class _OfFile(NamedTuple):
    standings: Standings
    groups: dict[str, str | None]


class RunMarksCache:
    """Matches marks to a run's survivors. It caches by file too, since most files recur in every run."""

    def __init__(self) -> None:
        self._runs, self._files = ResultCache[RunMarks](_RUNS), ResultCache[_OfFile](_FILES)
        self._marks = ResultCache[list[Mark]](_PROJECTS)

    def marks(self, session: Session, project_id: int) -> list[Mark]:
        return self._at(session, project_id, marks.edition(session, project_id))

    def of(self, session: Session, run: Run) -> RunMarks:
        if not (edition := marks.edition(session, run.project_id)):
            return RunMarks()
        key = run.id, run.edition, edition
        return self._runs.made(
            key, lambda: self._find(session, run, self._at(session, run.project_id, edition))
        )

    def _at(self, session: Session, project_id: int, edition: int) -> list[Mark]:
        return self._marks.made(edition, lambda: marks.current(session, project_id))

    def _find(self, session: Session, run: Run, held: Sequence[Mark]) -> RunMarks:
        files = queries.files(session, run)
        known = anchors.bearing_on(run, files, held)
        without_file = hash(tuple(known.without_file))
        keys: dict[FileRow, Hashable] = {
            file: (
                file.digest or (run.id, run.edition, file.id),
                without_file,
                *known.by_path.get(file.path, ()),
            )
            for file in files
            if known.without_file or file.path in known.by_path
        }
        cached = {file: self._files.get(key) for file, key in keys.items()}
        found = {file: own for file, own in cached.items() if own is not None}
        if stale := [file for file in keys if file not in found]:
            stored = anchors.stored(session, stale)
            read = anchors.survivors(session, [file for file in stale if file not in stored], known)
            for file in stale:
                bearing = [*known.without_file, *known.by_path.get(file.path, ())]
                if file in read:
                    own_standings = match_file(read[file], bearing)
                    groups = {each.id: mutant_rows.grouping(each)[1] for each in read[file].mutants}
                else:
                    by_id, groups = stored.get(file, ({}, {}))
                    own_standings = matched(by_id, bearing)
                made = _OfFile(own_standings, {id: groups[id] for id in own_standings})
                found[file] = self._files.put(keys[file], made)
        return RunMarks(
            without_doubtful({file.path: own.standings for file, own in found.items() if own.standings}),
            {id: key for own in found.values() for id, key in own.groups.items()},
        )
