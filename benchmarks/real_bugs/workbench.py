"""What the stages share for one library: its clone, a way to run its tests, and a folder for results."""

import compileall
import json
import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.real_bugs.libraries import REQUIRES, Clone, Commit, Library
from benchmarks.support.timing import make_interpreter

#: The variables of every process that runs tests.
VARIABLES = {**os.environ, "OMP_NUM_THREADS": "1", "PYTHONHASHSEED": "0", "PYTHONDONTWRITEBYTECODE": ""}


class PytestResult(NamedTuple):
    #: Pytest's exit code, or None if it crashed or ran out of time.
    code: int | None
    outcomes: dict[str, str]

    def tests(self, outcome: str) -> list[str]:
        return [test for test, found in self.outcomes.items() if found == outcome]


class Workbench:
    def __init__(self, library: Library, folder: Path, clones: Path | None = None) -> None:
        self.library, self.folder = library, folder.absolute()
        self.clone = Clone(library, self.folder / "clones" / library.name, clones)
        self._server: subprocess.Popen[str] | None = None

    @property
    def python(self) -> Path:
        if not (self.folder / "env").exists():
            make_interpreter(self.folder / "env", [{"requires": REQUIRES}])
        return self.folder / "env" / "bin" / "python"

    @property
    def import_path(self) -> str:
        return str((self.clone.folder / self.library.package).parent)

    def results(self, commit: Commit) -> Path:
        folder = results_folder(self.folder, self.library.name, commit.id)
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def cached(self, commit: Commit, name: str, compute: Callable[[], Any]) -> Any:
        file = self.results(commit) / f"{name}.json"
        if not file.exists():
            file.write_text(json.dumps(compute(), indent=1))
        return json.loads(file.read_text())

    def compile(self) -> None:
        """Compiles the library, so that this does not count against a time limit."""
        compileall.compile_dir(self.clone.folder / self.library.package, quiet=2)

    def pytest(self, arguments: Sequence[str], seconds: int, only: list[str] | None = None) -> PytestResult:
        """Runs pytest on the clone as it is now, for at most `seconds` of CPU time."""
        if self._server is None:
            self._server = subprocess.Popen(
                [self.python, "-P", Path(__file__).with_name("pytest_server.py"), *self.library.preload],
                env=VARIABLES,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )
        assert self._server.stdin and self._server.stdout
        request = {
            "folder": str(self.clone.folder),
            "path": [self.import_path, str(self.clone.folder)],
            "arguments": [*self.library.pytest_options, "--tb=line", *arguments],
            "only": only,
            "seconds": seconds,
            "log": str(self.folder / "pytest.log"),
        }
        print(json.dumps(request), file=self._server.stdin, flush=True)
        if not (answer := self._server.stdout.readline()):
            sys.exit(f"The pytest server for {self.library.name} has ended.")
        return PytestResult(**json.loads(answer))

    def close(self) -> None:
        if self._server:
            self._server.communicate()
            self._server = None


def results_folder(folder: Path, library: str, commit: str) -> Path:
    return folder / "results" / f"{library}-{commit[:10]}"
