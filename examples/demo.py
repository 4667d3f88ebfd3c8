"""Builds the demo: a git history of `halfstep`, with a real run of Mutascope on each commit."""

import argparse
import os
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic

from mutascope import __version__
from mutascope.report import folder as runs
from mutascope.report.document import read_report
from mutascope.report.model import Report, percent
from mutascope.text import digest_of, duration

EXAMPLE, HISTORY = (Path(__file__).resolve().with_name(name) for name in ("halfstep", "history"))
MAIN = "main"
#: This file marks a folder as the demo's. Once the history is complete, it identifies the inputs.
_STAMP = ".git/mutascope-demo"
_GIT_SETTINGS = {
    "user.name": "Mutascope demo",
    "user.email": "demo@example.invalid",
    "core.hooksPath": os.devnull,
    "core.excludesFile": os.devnull,
    "core.attributesFile": os.devnull,
    "commit.gpgSign": "false",
}


class Failed(Exception):
    pass


@dataclass(frozen=True)
class Commit:
    subject: str
    branch: str = MAIN
    takes: list[str] = field(default_factory=list)
    patch: str = ""


def commits() -> list[Commit]:
    return [Commit(**each) for each in tomllib.loads((HISTORY / "commits.toml").read_text())["commit"]]


def files_in(path: Path) -> list[Path]:
    """Lists the files at `path`, without hidden files and bytecode."""
    if not path.is_dir():
        return [path]
    inner = (each for each in sorted(path.iterdir()) if not each.name.startswith((".", "__pycache__")))
    return [file for each in inner for file in files_in(each)]


def _environment() -> dict[str, str]:
    """Returns an environment in which the user's settings can neither change nor upload the history."""
    foreign = ("GIT_", "MUTASCOPE_", "PYTEST_")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
    # The example needs no plugin of pytest, and those of a developer's environment take seconds to load.
    plugins = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    return kept | plugins | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


def git(folder: Path, *arguments: str) -> str:
    done = subprocess.run(
        ["git", *arguments], cwd=folder, env=_environment(), capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise Failed(f"`git {' '.join(arguments)}` failed: {done.stderr.strip()}")
    return done.stdout.strip()


def replay(folder: Path) -> Iterator[Commit]:
    """Rebuilds the repository, and yields each commit while it is checked out."""
    if (folder / _STAMP).exists():
        shutil.rmtree(folder)
    elif folder.exists() and any(folder.iterdir()):
        raise Failed(f"{folder} holds something else than the demo. Name an empty folder.")
    (folder / _STAMP).parent.mkdir(parents=True)
    (folder / _STAMP).touch()
    git(folder, "init", "--template=", f"--initial-branch={MAIN}")
    for name, value in _GIT_SETTINGS.items():
        git(folder, "config", name, value)
    for commit in commits():
        if commit.branch != git(folder, "branch", "--show-current"):
            git(folder, "switch", "--create", commit.branch)
        for file in (file for path in commit.takes for file in files_in(EXAMPLE / path)):
            copy = folder / file.relative_to(EXAMPLE)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
        if commit.patch:
            git(folder, "apply", str(HISTORY / commit.patch))
        git(folder, "add", "--all")
        git(folder, "commit", "--message", commit.subject)
        yield commit
    git(folder, "switch", MAIN)


def _run(folder: Path) -> Report:
    """Runs Mutascope and returns its report. Its progress is shown, but its stdout is discarded."""
    before = len(runs.run_paths(folder))
    command = [sys.executable, "-m", "mutascope", "run", str(folder), "--python", sys.executable]
    code = subprocess.run(command, env=_environment(), stdout=subprocess.DEVNULL, check=False).returncode
    made = runs.run_paths(folder)[before:]
    # It exits with 1 for the branch's failing golden case.
    if code not in (0, 1) or not made or not (report := read_report(made[-1])).complete:
        raise Failed(f"`mutascope run` did not finish; its exit code was {code}.")
    return report


def build(folder: Path) -> None:
    stamp = digest_of(__version__, [file.read_bytes() for file in (*files_in(EXAMPLE), *files_in(HISTORY))])
    if (folder / _STAMP).exists() and (folder / _STAMP).read_text() == stamp and runs.run_paths(folder):
        print(f"The demo's history in {folder} is current. Delete that folder to make it anew.")
        return
    began, count = monotonic(), len(commits())
    for number, commit in enumerate(replay(folder), 1):
        print(f"Commit {number} of {count}, on {commit.branch}: {commit.subject}", flush=True)
        report = _run(folder)
        reused = sum(mutant.reused for _, mutant in report.mutants())
        mutants = f"{report.counts.total()} mutants ({reused} reused)"
        print(f"Score {percent(report.score)}: {mutants} in {duration(report.seconds)}.\n", flush=True)
    (folder / _STAMP).write_text(stamp)
    print(f"Made the history in {duration(monotonic() - began)}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to make it; an outdated demo there is replaced")
    try:
        build(parser.parse_args().folder.resolve())
    except (Failed, OSError) as error:
        sys.exit(f"Cannot make the demo: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
