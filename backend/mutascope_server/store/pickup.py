"""Brings the reports in a project's `.mutascope/runs` into the database."""

import hashlib
import threading
from pathlib import Path

from sqlalchemy import Engine
from sqlalchemy.exc import IntegrityError, OperationalError
from sqlalchemy.orm import Session

from mutascope.errors import BadInput
from mutascope.report import folder
from mutascope.report.document import MAX_BYTES, read_report
from mutascope.text import headline
from mutascope_server.store.database import writing
from mutascope_server.store.saving import find_run, save_run


class Pickup:
    def __init__(self, engine: Engine, project: Path) -> None:
        self.project = project
        self._engine, self._name = engine, project.name or "root"
        self._lock = threading.Lock()
        self._seen: dict[Path, tuple[int, int]] = {}
        self._problems: dict[Path, str] = {}

    def refresh(self) -> list[str]:
        """Store what is new. Returns why some reports cannot be read; their files are left alone."""
        with self._lock:
            paths = folder.run_paths(self.project)
            for path in paths:
                try:
                    self._take(path)
                except BadInput as error:
                    self._problems[path] = str(error)
                except OSError as error:
                    self._problems[path] = f"Cannot read {path}: {error.strerror}."
                except (IntegrityError, OperationalError) as error:
                    self._problems[path] = f"Cannot store {path}: {headline(str(error.orig))}."
                    del self._seen[path]  # the database may only be busy or full
            return [self._problems[path] for path in paths if path in self._problems]

    def _take(self, path: Path) -> None:
        status = path.stat()
        if self._seen.get(path) == (status.st_size, status.st_mtime_ns):
            return
        self._seen[path] = status.st_size, status.st_mtime_ns
        self._problems.pop(path, None)
        if not path.is_file() or status.st_size > MAX_BYTES:
            raise BadInput(f"{path} is not a file of at most {MAX_BYTES // 2**20} MiB.")
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        with Session(self._engine) as session:
            if find_run(session, self._name, digest):
                return
        report = read_report(path)
        with writing(self._engine) as session:
            save_run(session, self._name, report, digest)
