"""Selects a run's mutants. With `--for`, these are the counterparts of another commit's survivors."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from mutascope.engine.assignment import Assignment
from mutascope.engine.checks.runs import has_goldens, has_optimizers
from mutascope.engine.project import catalogue
from mutascope.engine.project.base_settings import added_ignore_settings
from mutascope.engine.project.catalogue import Catalogue
from mutascope.engine.project.changes import GitChanges
from mutascope.engine.project.inventory import Inventory
from mutascope.engine.scope.left_out import LeftOut, base_suites
from mutascope.engine.scope.since import ChangeSelector, Reach
from mutascope.engine.test_map.code import ProjectCode
from mutascope.errors import BadInput
from mutascope.formats.importers import read_any
from mutascope.mutate.generate import Candidate
from mutascope.report.comparison import compare
from mutascope.report.model import SURVIVORS, Report, Status, total
from mutascope.report.sections.findings import Finding
from mutascope.settings import Settings
from mutascope.text import storable


class Counterparts:
    def __init__(self, head: Report) -> None:
        self._head = head
        delta = head.changes
        renamed = delta.renamed
        with_survivors = [path for path, file in head.files.items() if total(file.counts, SURVIVORS)]
        #: The files that need mutants. None, for all, if the head's report does not list its renamed files.
        self.paths = {renamed.get(path, path) for path in with_survivors} if delta.has_lines else None
        #: Stored as the report's scope, so that a comparison with that commit treats this run as complete.
        self.scope = {"for": head.commit or "uncommitted"}
        #: The files that the other commit has too. They stay in the report even without a mutant.
        self.files: set[str] = set()

    def among(self, found: Catalogue, pool: Sequence[Candidate]) -> set[Candidate]:
        listing = Report()
        catalogue.fill(listing, found, pool)
        if self.paths is not None:
            listing.other_files += sorted(listing.files.keys() - self.paths)
            listing.files = {path: file for path, file in listing.files.items() if path in self.paths}
        files = compare(listing, replace(self._head, golden=[], optimizers=[])).files
        self.files = {file.base_path for file in files if file.base_path and file.entries}
        ids = {entry.base.id for file in files for entry in file.entries if entry.base}
        return {candidate for candidate in pool if candidate.mutant.id in ids}


#: A key of `report.engine`, set if this shard has no mutant to judge: how many the other shards have.
IN_OTHER_SHARDS = "mutantsInOtherShards"
#: A key of `report.engine`: the ignore settings to which the change itself adds.
ADDED_IGNORES = "addedIgnoreSettings"


class RunScope:
    def __init__(self, settings: Settings, assignment: Assignment) -> None:
        self._settings, self._wanted = settings, assignment.mutants
        head = assignment.head or (read_any(Path(settings.for_report)) if settings.for_report else None)
        if head and (settings.since or settings.id):
            raise BadInput("--for cannot be combined with --since or --id.")
        self._counterparts = Counterparts(head) if head else None
        self._changes = (
            GitChanges(settings.project, settings.since, settings.outputs)
            if settings.since and not settings.id
            else None
        )
        self.since: ChangeSelector | None = None
        self._left_out: LeftOut | None = None
        #: `pool` has this shard's mutants, and `chosen` those of them that are in scope.
        self.pool: list[Candidate] = []
        self.chosen: set[Candidate] = set()

    def paths(self) -> set[str] | None:
        """The files that need mutants at first, or None for all."""
        if self._wanted is not None:
            return set(self._wanted.values())
        if self._changes:
            return set(map(storable, self._changes.paths))
        return self._counterparts.paths if self._counterparts else None

    def choose(self, found: Catalogue, inventory: Inventory) -> None:
        """Choose the mutants in scope. Those that changed tests cover are added after the tests have run."""
        settings = self._settings
        self._fill_pool(found)
        if settings.id:
            self.pool = [catalogue.with_id(found.candidates, settings.id)]
            self.pool[0].mutant.status, self.pool[0].mutant.ignored_by = Status.PENDING, ""
        if changes := self._changes:
            self._left_out = LeftOut(settings, changes, found)
            changes.moved_in = self._left_out.moved_in()
            self.since = ChangeSelector(changes, inventory, settings.suite_files)
        self.chosen = {each for each in self.pool if not self.since or self.since.is_on_changed_line(each)}
        if self._counterparts:
            self.chosen &= self._counterparts.among(found, found.candidates)

    def _fill_pool(self, found: Catalogue) -> None:
        self.pool = [each for each in found.candidates if catalogue.in_shard(each, self._settings.shard)]
        if self._wanted is not None:
            self.pool = [each for each in self.pool if each.mutant.id in self._wanted]

    def add_covered(self, reach: Reach, found: Catalogue, code: ProjectCode) -> None:
        """Add the mutants that the changed tests cover, making those of further files as needed."""
        found.make_mutants(set(map(storable, reach.files(found.sources, code))))
        self._fill_pool(found)
        self.chosen |= set(filter(reach.covers, self.pool))

    def in_order(self) -> list[Candidate]:
        return [candidate for candidate in self.pool if candidate in self.chosen]

    def related(self, findings: list[Finding]) -> list[Finding]:
        """With `--since`, only the findings on changed test files and on tests of the chosen mutants.

        Tests that are set aside stay, since they might have killed a survivor.
        """
        if self.since is None:
            return findings
        mutants = [each.mutant for each in self.chosen]
        tests = {test.partition("[")[0] for each in mutants for test in (*each.covered_by, *each.killed_by)}
        return [
            each
            for each in findings
            if each.is_set_aside
            or each.mutants
            or each.test.partition("[")[0] in tests
            or self.since.is_changed(each.test)
            or self.since.is_changed(each.path)
        ]

    @property
    def needs_suites(self) -> bool:
        """Whether to run the golden and optimizer suites, which a change without mutants can break too."""
        is_for_review = bool(self._counterparts or (self.since and self.since.has_code))
        return is_for_review and (has_goldens(self._settings) or has_optimizers(self._settings))

    def write_into(self, report: Report, found: Catalogue) -> None:
        settings, counterparts = self._settings, self._counterparts
        kept = counterparts.files if counterparts else not (settings.id or settings.since)
        catalogue.fill(report, found, self.in_order(), keep_empty=kept)
        shard = settings.shard and "{}/{}".format(*settings.shard)
        scope = {"id": self.pool[0].mutant.id} if settings.id else {"since": settings.since, "shard": shard}
        report.scope |= {name: value for name, value in scope.items() if value}
        report.scope |= counterparts.scope if counterparts else {}
        if settings.shard and all(each.mutant.ignored_by for each in self.chosen):
            wanted = (
                each for each in found.candidates if not self.since or self.since.is_on_changed_line(each)
            )
            report.engine[IN_OTHER_SHARDS] = sum(not each.mutant.ignored_by for each in wanted)
        self._describe_change(report, found)

    def _describe_change(self, report: Report, found: Catalogue) -> None:
        changes, left_out = self._changes, self._left_out
        if not (self.since and changes and left_out):
            return
        delta = self.since.delta(found.sources)
        report.skipped_files = found.skipped | left_out.unmutable
        # Readers of the report treat a skipped file as changed if it has an entry here. A link counts as
        # changed if its target is.
        lines = {path: spans for path, spans in delta.lines.items() if path not in report.skipped_files}
        delta.lines = lines | {path: delta.lines.get(path, []) for path in left_out.unmutable}
        delta.left_out, delta.overruled = left_out.unchosen(), list(self._settings.overruled)
        delta.suite_kinds, delta.removed_suites = base_suites(self._settings, changes)
        report.changes = delta
        if added := added_ignore_settings(self._settings, changes.base):
            report.engine[ADDED_IGNORES] = added
            report.notes = [
                *report.notes,
                f"This change adds to {', '.join(added)}, and the run used the new values.",
            ]
