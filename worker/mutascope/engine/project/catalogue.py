"""A project's mutants, and the report that lists them."""

import contextlib
import hashlib
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from mutascope import git
from mutascope.engine.halt import Halt
from mutascope.engine.host.parallel_map import parallel_map
from mutascope.engine.host.resources import cores
from mutascope.engine.project.checkout import CODE_DIGEST, code_digest
from mutascope.engine.project.inventory import FileSnapshot, Inventory, take_inventory
from mutascope.errors import BadInput
from mutascope.mutate.generate import Candidate, SyntaxCheck, generate
from mutascope.mutate.ignore.modules import ProjectModules
from mutascope.mutate.operators.selection import available, select
from mutascope.mutate.regions import SCOPE_KEY
from mutascope.mutate.targets import (
    PartialFiles,
    chosen_among,
    find_targets,
    passed_over,
    python_files,
    real_path,
)
from mutascope.report.model import FileReport, Report
from mutascope.report.working_tree import CHANGED_FILES, uncommitted_files
from mutascope.settings import Settings
from mutascope.syntax.source import SourceFile, Unreadable
from mutascope.text import storable


@dataclass
class Catalogue:
    #: All of the project's Python files, chosen or not.
    paths: list[str]
    #: Makes a file's mutants, or says why it cannot. It runs in up to `jobs` processes.
    make: Callable[[SourceFile], list[Candidate] | str]
    jobs: int
    sources: dict[str, SourceFile] = field(default_factory=dict)
    #: The mutants of the files for which they have been made so far.
    made: dict[str, list[Candidate]] = field(default_factory=dict)
    #: Why files cannot be mutated, by path.
    skipped: dict[str, str] = field(default_factory=dict)
    is_complete: bool = True
    operators: list[str] = field(default_factory=list)
    #: Describes the chosen operators, as in "all except X". Empty if all are used.
    narrowing: str = ""
    #: The entries of `mutate` that name only a part of a file.
    regions: str = ""
    #: The project's own helpers and patterns, by setting.
    ignore_settings: dict[str, list[str]] = field(default_factory=dict)

    @property
    def candidates(self) -> list[Candidate]:
        return [candidate for path in self.sources for candidate in self.made.get(path, ())]

    def make_mutants(self, only: Collection[str] | None = None, halt: Halt | None = None) -> None:
        """Make the mutants of these files, or of all, unless they have been made already."""
        paths = [
            path
            for path in self.sources
            if path not in self.made and (only is None or storable(path) in only)
        ]
        results = parallel_map(lambda path: self.make(self.sources[path]), paths, self.jobs)
        with contextlib.closing(results):
            for path in paths:
                self.is_complete &= not (halt and halt.is_due())
                found = next(results) if self.is_complete else "the run was stopped before it was read"
                if isinstance(found, str):
                    self.skipped[path] = found
                else:
                    self.made[path] = found
        for path in self.skipped:
            self.sources.pop(path, None)
        if not self.sources and self.is_complete:
            path, why = next(iter(self.skipped.items()))
            raise BadInput(f"No file can be mutated. {path}: {why}.")

    def inventory(self, settings: Settings, twin: Path | None) -> Inventory:
        """Take the inventory, with the sources as they were when the mutants were made."""
        found = take_inventory(settings.project, self.sources)
        found.twin = str(twin) if twin else None
        for path, source in self.sources.items():
            was = found.files.get(path, FileSnapshot(b""))
            found.files[path] = replace(was, data=source.text.encode(source.encoding))
        return found


def find_mutants(
    settings: Settings,
    newer: SyntaxCheck | None = None,
    halt: Halt | None = None,
    only: Collection[str] | None = None,
) -> Catalogue:
    """Make the project's mutants. With `only`, the other files are read but get no mutants."""
    catalogue = read_sources(settings, newer)
    catalogue.make_mutants(only, halt)
    return catalogue


def read_sources(settings: Settings, newer: SyntaxCheck | None) -> Catalogue:
    """Read the files to mutate, which is quick. `Catalogue.make_mutants` does the slow part."""
    # `--id` must find its mutant even if the settings skip that operator.
    chosen = available() if settings.id else select(settings.operator, settings.skip_operator)
    operators = [each.name for each in chosen]
    # `--id` and `--for` choose their own mutants, which may lie on other lines in this version of the code.
    partial = PartialFiles(settings.project, () if settings.id or settings.for_report else settings.mutate)
    paths = list(python_files(settings.project))
    custom, modules = settings.custom_ignores, ProjectModules(settings.project, paths)

    def make(source: SourceFile) -> list[Candidate] | str:
        try:
            found = generate(source, settings.no_ignore, newer, set(operators), custom, modules)
        except Unreadable as reason:
            return str(reason)
        return [each for each in found if partial.keeps(source.path, each.mutant)]

    catalogue = Catalogue(paths, make, settings.jobs or cores())
    catalogue.operators, catalogue.regions = operators, partial.description
    catalogue.ignore_settings = settings.ignore_settings
    if len(operators) < len(available()):
        wanted, skipped = ", ".join(settings.operator) or "all", ", ".join(settings.skip_operator)
        catalogue.narrowing = f"{wanted} except {skipped}" if skipped else wanted
    data = settings.golden_data
    code = [path for path in catalogue.paths if path not in data]
    for path in find_targets(settings.project, settings.mutate, settings.exclude, code):
        try:
            catalogue.sources[path] = SourceFile.read(settings.project, path)
        except Unreadable as reason:
            catalogue.skipped[path] = str(reason)
    catalogue.skipped |= _out_of_reach(settings, catalogue)
    return catalogue


def _out_of_reach(settings: Settings, catalogue: Catalogue) -> dict[str, str]:
    """Why files that `mutate` selects were not read: they lie behind a link or in a seeming virtualenv."""
    project, sources = settings.project, catalogue.sources
    hidden = passed_over(project, {*catalogue.paths, *sources})
    chosen = chosen_among(project, settings.mutate, settings.exclude, [*catalogue.paths, *hidden])
    wanted = [path for path in hidden if path in chosen]
    return {path: hidden[path] for path in wanted if real_path(project, path) not in sources}


def in_shard(candidate: Candidate, shard: tuple[int, int] | None) -> bool:
    """Whether the mutant is in this shard. Only its id counts, so all machines agree."""
    number = int.from_bytes(hashlib.sha256(candidate.mutant.id.encode()).digest()[:8])
    return shard is None or number % shard[1] == shard[0] - 1


def with_id(candidates: Iterable[Candidate], prefix: str) -> Candidate:
    found = [candidate for candidate in candidates if candidate.mutant.id.startswith(prefix)]
    if len(found) > 1:
        raise BadInput(f"The ids of {len(found)} mutants start with {prefix!r}. Give more of it.")
    if not found:
        raise BadInput(f"The code as it is now has no mutant {prefix!r}. `mutascope list` shows the ids.")
    return found[0]


_CHANGED_FILES_NAMED = 5


def new_report(settings: Settings) -> Report:
    project = settings.project
    commit = git.line(project, "rev-parse", "--verify", "--quiet", "HEAD")
    changed = uncommitted_files(project, settings.report, settings.events) if commit else []
    named = {CHANGED_FILES: changed[:_CHANGED_FILES_NAMED]} if changed else {}
    return Report(
        project=project.name or "root",
        started=datetime.now(UTC).isoformat(timespec="microseconds"),
        commit=commit,
        uncommitted=bool(changed),
        engine={CODE_DIGEST: code_digest(project), **named},
        branch=git.line(project, "symbolic-ref", "--short", "--quiet", "HEAD"),
    )


def fill(
    report: Report,
    catalogue: Catalogue,
    chosen: Iterable[Candidate],
    keep_empty: bool | Collection[str] = True,
) -> None:
    """Put the chosen mutants into the report. `keep_empty` says which files without any are listed."""
    report.skipped_files = catalogue.skipped
    report.engine["operators"] = catalogue.operators
    if catalogue.ignore_settings:
        report.engine["ignoreSettings"] = catalogue.ignore_settings
    if catalogue.regions:
        report.scope = report.scope | {SCOPE_KEY: catalogue.regions}
    if catalogue.narrowing:
        report.engine["operatorChoice"] = catalogue.narrowing
        report.notes = [*report.notes, f"Only some operators were used: {catalogue.narrowing}."]
    files = {path: FileReport(source.text, []) for path, source in catalogue.sources.items()}
    for candidate in chosen:
        files[candidate.source.path].mutants.append(candidate.mutant)
    kept = files if keep_empty is True else keep_empty or ()
    report.files = {path: file for path, file in files.items() if file.mutants or path in kept}
    report.other_files = sorted({*catalogue.paths, *files} - {*report.files, *report.skipped_files})
