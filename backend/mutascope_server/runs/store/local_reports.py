"""Brings the reports in a project's `.mutascope/runs` into the database, and syncs its triage file."""

import os
import threading
from collections.abc import Iterable
from pathlib import Path

from sqlalchemy import Engine, select
from sqlalchemy.exc import IntegrityError, OperationalError
from sqlalchemy.orm import Session

from mutascope.errors import BadInput
from mutascope.report import folder
from mutascope.report.document import MAX_BYTES, read_report
from mutascope.report.model import Report
from mutascope.report.triage import file as triage_file
from mutascope.report.triage.marks import Mark
from mutascope.text import headline, storable
from mutascope_server.db.database import Conflict, lock, writing
from mutascope_server.fixes.store import digest_without_fix
from mutascope_server.projects.tables import Project
from mutascope_server.runs import queries
from mutascope_server.runs.store.run_columns import PartKey, as_shard
from mutascope_server.runs.store.save import ensure_project, file_digest, find_run, store
from mutascope_server.runs.tables import LocalReportRow
from mutascope_server.triage import marks


def _decisions(found: Iterable[Mark]) -> set[tuple[str, str, str, str]]:
    return {(mark.path, mark.anchor, mark.state, mark.note) for mark in found}


class LocalReports:
    def __init__(self, engine: Engine, project: Path) -> None:
        self.project = project
        self._engine, self.name = engine, storable(project.name or "root")
        self._lock = threading.Lock()
        self._seen: dict[Path, tuple[int, int]] = {}
        self._problems: dict[Path, str] = {}
        #: Why the last `save_marks` failed. It is empty if it worked.
        self.save_problem = ""

    def serves(self, project: Project) -> bool:
        """Whether this is the project that the served folder's reports and marks belong to."""
        return project.name == self.name

    def refresh(self) -> list[str]:
        """Store what is new. Returns why some reports cannot be read; their files are left alone."""
        with self._lock:
            paths = folder.run_paths(self.project)
            for path in paths:
                try:
                    self._load(path)
                except BadInput as error:
                    self._problems[path] = str(error)
                except OSError as error:
                    self._problems[path] = f"Cannot read {path}: {error.strerror}."
                except (IntegrityError, OperationalError) as error:
                    self._problems[path] = f"Cannot store {path}: {headline(str(error.orig))}."
                    del self._seen[path]  # the database may only be busy or full
            paths.append(self.project / triage_file.NAME)
            self._load_triage(paths[-1])
            return [self._problems[path] for path in paths if path in self._problems]

    def save_marks(self) -> None:
        """Writes the project's marks to the triage file, if this folder has been tested or has that file."""
        path = self.project / triage_file.NAME
        with self._lock:
            if not (os.path.lexists(path) or folder.run_paths(self.project)):
                return
            self._load_triage(path)
            try:
                # Never overwrite marks that could not be imported.
                if os.path.lexists(path) and (path in self._problems or path not in self._seen):
                    raise BadInput(self._problems.get(path, f"{path} could not be read."))
                with Session(self._engine) as session:
                    project = queries.project(session, self.name)
                    held = marks.current(session, project.id) if project else []
                triage_file.write(self.project, held)
            except BadInput as error:
                self.save_problem = str(error)
            else:
                self.save_problem = ""
                self._load_triage(path)

    def lacks_marks(self, held: Iterable[Mark]) -> bool:
        """Whether the folder's triage file, which `mutascope run` reads, differs from these marks."""
        try:
            filed = triage_file.read(self.project)
        except BadInput:
            return False  # `refresh` reports that.
        is_same = _decisions(filed) == _decisions(held)
        return not is_same and bool(filed or folder.run_paths(self.project))

    def _load_triage(self, path: Path) -> None:
        """Imports the triage file, so that pages agree with `mutascope run`. Deleting it changes nothing."""
        try:
            if not self._has_changed(path):
                return
            found = triage_file.read(self.project)
            with writing(self._engine) as session:
                project = ensure_project(session, self.name)
                marks.sync(session, project.id, triage_file.NAME, found)
            self._problems.pop(path, None)
        except BadInput as error:
            self._problems[path] = str(error)
        except OSError:
            self._problems.pop(path, None)
        except OperationalError:
            del self._seen[path]

    def _has_changed(self, path: Path) -> bool:
        status, before = path.stat(), self._seen.get(path)
        self._seen[path] = status.st_size, status.st_mtime_ns
        return self._seen[path] != before

    def _load(self, path: Path) -> None:
        if not self._has_changed(path):
            return
        self._problems.pop(path, None)
        if not path.is_file() or path.stat().st_size > MAX_BYTES:
            raise BadInput(f"{path} is not a file of at most {MAX_BYTES // 2**20} MiB.")
        digest = file_digest(path)
        with Session(self._engine) as session:
            if session.get(LocalReportRow, (self.name, digest)):
                return
        report = read_report(path)
        try:
            self._store(report, digest, as_shard(report))
        except Conflict:  # shards of a working tree that was edited in between
            self._store(report, digest, None)

    def _store(self, report: Report, digest: str, part_key: PartKey | None) -> None:
        bare = digest_without_fix(report) if report.fix else digest
        with writing(self._engine) as session:
            lock(session, "pickup", self.name)
            if session.get(LocalReportRow, (self.name, digest)):
                return
            project = ensure_project(session, self.name)
            earlier, run = session.get(LocalReportRow, (self.name, bare)), None
            if not earlier or earlier.run_id:  # a fix does not bring a deleted run back
                is_whole = find_run(session, self.name, bare)
                run = store(session, project, report, bare, None if is_whole else part_key).run.id
            digests = {digest} if earlier else {digest, bare}
            session.add_all(LocalReportRow(project=self.name, digest=each, run_id=run) for each in digests)

    def delete_pruned_files(self) -> None:
        """Deletes the report files whose runs have been deleted."""
        with Session(self._engine) as session:
            query = select(LocalReportRow.digest).filter_by(project=self.name, run_id=None)
            digests = set(session.scalars(query))
        for path in folder.run_paths(self.project) if digests else ():
            if path not in self._problems and file_digest(path) in digests:
                try:
                    path.unlink(missing_ok=True)
                except OSError as error:
                    raise BadInput(f"Cannot delete {path}: {error.strerror}.") from None
