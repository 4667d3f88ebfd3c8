"""The worker that a server without a broker runs for itself."""

import contextlib
import os
import subprocess
import sys
import threading
from pathlib import Path

from sqlalchemy import Engine, select
from sqlalchemy.orm import Session

from mutascope.engine.project.interpreter import locate_python
from mutascope.report import folder
from mutascope_server import logs
from mutascope_server.db.database import VARIABLE
from mutascope_server.forges import credentials
from mutascope_server.projects.tables import Project

_PAUSE_SECONDS, _LONGEST_PAUSE, _SHUTDOWN_SECONDS = 1.0, 60.0, 30


class LocalWorker:
    """Runs `mutascope worker` as a child process, which exits whenever the server does."""

    def __init__(self, engine: Engine, project: Path, python: str | None, flags: list[str]) -> None:
        self._engine, self._project, self._python, self._flags = engine, project, python, flags
        self._process: subprocess.Popen[bytes] | None = None

    def keep_running(self, stop: threading.Event) -> None:
        """Start the worker once some project has a repository, and restart it with back-off if it exits."""
        failure_log, pause = logs.FailureLog("local_worker"), _PAUSE_SECONDS
        while not stop.is_set():
            with failure_log.noted():
                if self._process and self._process.poll() is not None:
                    logs.event("local_worker_ended", code=self._process.returncode)
                    self._process, pause = None, min(2 * pause, _LONGEST_PAUSE)
                elif not self._process and self._is_needed():
                    self._process = self._start()
            stop.wait(_PAUSE_SECONDS if self._process else pause)
        if self._process:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.communicate(timeout=_SHUTDOWN_SECONDS)
            self._process.kill()

    def _is_needed(self) -> bool:
        with Session(self._engine) as session:
            return bool(session.scalar(select(Project.id).where(Project.repo.is_not(None)).limit(1)))

    def _start(self) -> "subprocess.Popen[bytes]":
        place = os.environ.get("MUTASCOPE_NODE_FOLDER") or folder.prepare(self._project) / "nodes"
        python = locate_python(self._project, self._python)
        flags = [*self._flags, "--with-parent", f"--python={python}", f"--folder={place}"]
        variables = {name: value for name, value in os.environ.items() if name not in credentials.VARIABLES}
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "mutascope", "worker", *flags],
            env={**variables, VARIABLE: self._engine.url.render_as_string(hide_password=False)},
            stdin=subprocess.PIPE,
            start_new_session=True,  # Only the server should get Ctrl-C.
        )
