"""Which of a run's survivors the project's marks apply to. That takes parsing, so it is remembered."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from mutascope.report.model import SURVIVORS, FileReport, Mutant, score
from mutascope.report.triage.marks import Mark, Marks, Standing, dismissed, standings, without_doubtful
from mutascope_server.store import marks, queries, rows
from mutascope_server.store.database import among
from mutascope_server.store.recent import Recent
from mutascope_server.store.tables import File, MutantRow, Run

_RUNS, _FILES, _PROJECTS = 32, 20_000, 8
Standings = dict[str, Standing]


@dataclass
class Triaged:
    #: Path to the standings of its survivors, by id.
    by_path: dict[str, Standings] = field(default_factory=dict)
    #: A group's key to the number of its survivors that are dismissed.
    in_groups: dict[str, int] = field(default_factory=dict)

    @cached_property
    def by_id(self) -> Standings:
        return {id: each for own in self.by_path.values() for id, each in own.items()}

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(each.state for each in self.by_id.values())

    @cached_property
    def dismissed(self) -> set[str]:
        return dismissed(self.by_id)

    def score(self, run: Run, file: File | None = None) -> float | None:
        """The adjusted one."""
        without = len(dismissed(self.by_path.get(file.path, {})) if file else self.dismissed)
        if not without:
            return run.score_of(file.counts) if file else run.score
        return None if run.survivors_only else score((file or run).counts, without)


class Triages:
    def __init__(self) -> None:
        self._runs, self._files = Recent[Triaged](_RUNS), Recent[Standings](_FILES)
        self._marks = Recent[list[Mark]](_PROJECTS)

    def marks(self, session: Session, project_id: int) -> list[Mark]:
        return self._at(session, project_id, marks.edition(session, project_id))

    def of(self, session: Session, run: Run) -> Triaged:
        if not (edition := marks.edition(session, run.project_id)):
            return Triaged()
        key = run.id, run.edition, edition
        return self._runs.made(
            key, lambda: self._find(session, run, self._at(session, run.project_id, edition))
        )

    def _at(self, session: Session, project_id: int, edition: int) -> list[Mark]:
        return self._marks.made(edition, lambda: marks.current(session, project_id))

    def _find(self, session: Session, run: Run, held: Sequence[Mark]) -> Triaged:
        files = queries.files(session, run)
        known = Marks(held, {*(file.path for file in files), *run.other_files, *run.skipped_files})
        homeless = hash(tuple(known.homeless))
        keys: dict[File, Hashable] = {
            file: (file.digest or (run.id, run.edition, file.id), homeless, *known.by_path.get(file.path, ()))
            for file in files
            if known.homeless or file.path in known.by_path
        }
        found = {file: own for file, key in keys.items() if (own := self._files.get(key)) is not None}
        if stale := [file for file in keys if file not in found]:
            read = _candidates(session, stale, known)
            for file in stale:
                bearing = [*known.homeless, *known.by_path.get(file.path, ())]
                found[file] = self._files.put(
                    keys[file], standings(read[file], bearing) if file in read else {}
                )
        triaged = Triaged(without_doubtful({file.path: own for file, own in found.items() if own}))
        if run.causes and triaged.dismissed:
            is_dismissed = among(session, MutantRow.id, list(triaged.dismissed))
            is_near = among(session, MutantRow.file_id, [file.id for file, own in found.items() if own])
            query = select(MutantRow.group_key, func.count()).where(is_near, is_dismissed)
            counted = session.execute(query.group_by(MutantRow.group_key))
            triaged.in_groups = {key: count for key, count in counted if key}
        return triaged


def _candidates(session: Session, files: Sequence[File], known: Marks) -> Mapping[File, FileReport]:
    """With the survivors that a mark could be for. One that has moved with its file keeps its function."""
    marked = [file.id for file in files if file.path in known.by_path]
    functions = list({mark.function for mark in known.homeless})
    query = rows.select_rows(with_tests=False).where(
        among(session, MutantRow.file_id, [file.id for file in files]),
        MutantRow.status.in_(SURVIVORS),
        among(session, MutantRow.file_id, marked) | among(session, MutantRow.function, functions),
    )
    mutants: dict[int, list[Mutant]] = defaultdict(list)
    for file_id, mutant in rows.from_rows(session.connection().execute(query), ()):
        mutants[file_id].append(mutant)
    texts = queries.sources(session, [file for file in files if file.id in mutants])
    return {
        file: FileReport(text, mutants[file.id], file.language, file.partial) for file, text in texts.items()
    }
