"""The Python that runs the project's tests, and the newest releases that our shortcuts are tested with."""

import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from mutascope.errors import BadInput

#: The newest releases that Mutascope has been tested with. Its shortcuts rely on their private details.
NEWEST = {"Python": (3, 14), "pytest": (9, 2), "torch": (2, 13)}


def untested_releases(**versions: str) -> str:
    """Names the given releases that are newer than those tested. Empty if there are none."""
    newer = []
    for name, version in versions.items():
        if tuple(map(int, re.findall(r"\d+", version)[:2])) > NEWEST[name]:
            newer.append(f"{name} {version}")
    return " and ".join(newer)


OLDEST_PYTHON = (3, 9)
OLDEST_PYTEST = 7
_PATIENCE = 60

# This script runs on any Python, so that we can tell the user if theirs is too old.
_QUESTION = """
import sys
del sys.path[0]
import json, os
facts = dict(executable=sys.executable, version=sys.version_info[:3], path=sys.path, pytest=None)
facts["forks_safely"] = hasattr(os, "fork") and sys.platform != "darwin"
if sys.version_info >= (3, 9):
    import importlib.util
    if importlib.util.find_spec("pytest"):
        import _pytest
        facts["pytest"] = _pytest.__version__
print("\\n" + json.dumps(facts))
"""
_COMPILE = "import sys; compile(sys.stdin.buffer.read().decode(), '<mutant>', 'exec')"


@dataclass(frozen=True)
class Interpreter:
    executable: str
    version: tuple[int, ...]
    pytest: str
    path: list[str]
    forks_safely: bool

    @property
    def release(self) -> str:
        return ".".join(map(str, self.version))

    def syntax_error(self, text: str) -> str:
        command = [self.executable, "-I", "-S", "-c", _COMPILE]
        done = subprocess.run(command, input=text.encode(), capture_output=True, check=False)
        return "it does not compile" if done.returncode else ""


def locate_python(project: Path, given: str | None) -> str:
    if os.name != "posix":
        raise BadInput("Mutascope runs tests on Linux and macOS. On Windows, use WSL.")
    name = os.path.expanduser(given or next(_candidates(project)))
    if os.path.exists(os.path.join(name, "bin", "python")):
        name = os.path.join(name, "bin", "python")
    found = shutil.which(name)
    if not found:
        problem = "is not an executable file" if os.path.exists(name) else "does not exist"
        raise BadInput(
            f"The interpreter {name} {problem}. Name the project's Python with `mutascope run --python`."
        )
    return os.path.abspath(found)  # resolving the link would leave the virtual environment


def find_interpreter(project: Path, given: str | None) -> Interpreter:
    name = locate_python(project, given)
    interpreter = _ask(name, project)
    if interpreter.version < OLDEST_PYTHON:
        raise BadInput(
            f"{name} is Python {interpreter.release}, and Mutascope needs 3.9 or newer to run tests."
        )
    major = interpreter.pytest.partition(".")[0]
    if not major or (major.isdigit() and int(major) < OLDEST_PYTEST):
        has = f"has pytest {interpreter.pytest}" if major else "has no pytest"
        raise BadInput(
            f"{name} {has}. Install pytest {OLDEST_PYTEST} or newer there, "
            "or name the project's Python with `mutascope run --python`."
        )
    return interpreter


def _candidates(project: Path) -> Iterator[str]:
    folders = [project / name for name in (".venv", "venv", "env")]
    folders += [Path(os.environ[name]) for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if os.environ.get(name)]
    yield from filter(os.path.lexists, (str(folder / "bin" / "python") for folder in folders))
    if importlib.util.find_spec("pytest") is None:  # installed as a tool, in an environment of its own
        yield from filter(None, map(shutil.which, ("python", "python3")))
    yield sys.executable


def _ask(executable: str, project: Path) -> Interpreter:
    try:
        done = subprocess.run(
            [executable, "-B", "-c", _QUESTION],
            cwd=project,  # version managers choose by folder
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PATIENCE,
            check=False,
        )
    except OSError as error:
        raise BadInput(f"Cannot start {executable}: {error.strerror}.") from None
    except subprocess.TimeoutExpired:
        raise BadInput(f"{executable} did not answer within {_PATIENCE} s. Is it a Python?") from None
    for line in reversed(done.stdout.splitlines()):
        if line.startswith(b"{") and b'"forks_safely"' in line:
            facts = json.loads(line)
            # Keep a wrapper script, which may set up its Python. Bypass only shims, such as pyenv's.
            chosen = facts["executable"] if "shims" in Path(executable).parts else executable
            version, pytest = tuple(facts["version"]), facts["pytest"] or ""
            return Interpreter(chosen, version, pytest, facts["path"], facts["forks_safely"])
    said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2][:200]
    raise BadInput(f"{executable} is not a working Python{f': {said}' if said else '.'}")
