"""The mutants that `--for` selects: those that another commit's survivors are compared with."""

import dataclasses
from collections.abc import Sequence

from mutascope.engine.project import catalogue
from mutascope.engine.project.catalogue import Catalogue
from mutascope.mutate.generate import Candidate
from mutascope.report.comparison import compare
from mutascope.report.model import SURVIVORS, Report, total


class Counterparts:
    def __init__(self, head: Report) -> None:
        self._head = head
        delta = head.changes
        renamed = delta.renamed
        with_survivors = [path for path, file in head.files.items() if total(file.counts, SURVIVORS)]
        #: The files that need mutants. None where only their contents can tell which was renamed.
        self.paths = {renamed.get(path, path) for path in with_survivors} if delta.has_lines else None
        #: The run's scope, by which a comparison with that commit knows that nothing is missing.
        self.scope = {"for": head.commit or "uncommitted"}
        #: Those that the other commit has too. They stay in the report even without a mutant.
        self.files: set[str] = set()

    def among(self, found: Catalogue, pool: Sequence[Candidate]) -> set[Candidate]:
        listing = Report()
        catalogue.fill(listing, found, pool)
        if self.paths is not None:
            listing.other_files += sorted(listing.files.keys() - self.paths)
            listing.files = {path: file for path, file in listing.files.items() if path in self.paths}
        files = compare(listing, dataclasses.replace(self._head, golden=[], optimizers=[])).files
        self.files = {file.base_path for file in files if file.base_path and file.entries}
        ids = {entry.base.id for file in files for entry in file.entries if entry.base}
        return {candidate for candidate in pool if candidate.mutant.id in ids}
