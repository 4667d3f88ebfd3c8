"""The libraries of the benchmark, and the commits in their clones."""

import functools
import importlib.util
import re
import subprocess
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

_SETTINGS = tomllib.loads(Path(__file__).with_name("libraries.toml").read_text())
_TEST_FILE = re.compile(r"(^|/)(test_[^/]*|[^/]*_test)\.py$")
_HUNK = re.compile(r"^@@ -\S+ \+(\d+)(?:,(\d+))? @@", re.MULTILINE)


@dataclass(frozen=True)
class Library:
    name: str
    github: str
    head: str
    package: str
    preload: Sequence[str] = ()
    options: Sequence[str] = ()

    @property
    def pytest_options(self) -> list[str]:
        # The libraries' own `addopts` ask for coverage, doctests and plugins that are not installed.
        return ["-q", "-o", "addopts=", "-p", "no:cacheprovider", *self.options]


REQUIRES: list[str] = _SETTINGS["requires"]
LIBRARIES = {name: Library(name, **fields) for name, fields in _SETTINGS["libraries"].items()}


class Clone:
    """A clone that belongs to the benchmark, which overwrites its files."""

    def __init__(self, library: Library, folder: Path, clones: Path | None = None) -> None:
        self.library, self.folder = library, folder
        if not folder.exists():
            origin = clones / library.name if clones else f"https://github.com/{library.github}.git"
            subprocess.run(["git", "clone", "--quiet", "--no-checkout", origin, folder], check=True)
            # These folders hold large files that no test needs.
            self.git(
                "sparse-checkout", "set", "--no-cone", "/*", "!/examples/", "!/notebooks/", "!/tutorials/"
            )

    def git(self, *arguments: str) -> str:
        done = subprocess.run(["git", *arguments], cwd=self.folder, check=True, stdout=subprocess.PIPE)
        return done.stdout.decode(errors="surrogateescape")

    def history(self, since: str) -> Iterator["Commit"]:
        """Yields the commits that are no merges, newest first."""
        log = self.git("log", "--no-merges", f"--since={since}", "--format=%H %s", self.library.head)
        for line in log.split("\n")[:-1]:
            id, _, subject = line.partition(" ")
            yield Commit(self, id, subject)

    def commit(self, id: str) -> "Commit":
        return Commit(self, id, self.git("log", "-1", "--format=%s", id).strip())

    def write(self, path: str, text: str) -> None:
        """Writes a file and removes its bytecode, which Python would keep if size and second were equal."""
        file = self.folder / path
        file.write_bytes(text.encode(errors="surrogateescape"))
        for cached in Path(importlib.util.cache_from_source(str(file))).parent.glob(f"{file.stem}.*.pyc"):
            cached.unlink()


@dataclass(frozen=True)
class Change:
    path: str
    #: Added and removed lines together.
    size: int
    #: Git's letter: A for added, D for deleted, M for modified.
    status: str


@dataclass(frozen=True)
class Commit:
    clone: Clone
    id: str
    subject: str

    @functools.cached_property
    def changes(self) -> list[Change]:
        """The Python files that the commit changes."""
        command = ("diff-tree", "-r", "--no-commit-id", "--no-renames", self.id)
        sizes = self.clone.git(*command, "--numstat", "--", "*.py").splitlines()
        statuses = self.clone.git(*command, "--name-status", "--", "*.py").splitlines()
        found = []
        for size, status in zip(sizes, statuses, strict=True):
            added, removed, path = size.split("\t")
            found.append(Change(path, int(added) + int(removed), status[0]))
        return found

    @property
    def source_changes(self) -> list[Change]:
        inside = [each for each in self.changes if each.path.startswith(f"{self.clone.library.package}/")]
        return [each for each in inside if not _TEST_FILE.search(each.path) and "/tests/" not in each.path]

    def test_files(self, statuses: str) -> list[str]:
        return [
            each.path for each in self.changes if _TEST_FILE.search(each.path) and each.status in statuses
        ]

    def text(self, path: str) -> str:
        return self.clone.git("show", f"{self.id}:{path}")

    def fixed_lines(self, path: str) -> set[int]:
        """Returns the lines that the commit wrote. A hunk that only deletes gives the line on each side."""
        diff = self.clone.git("diff-tree", "-p", "-U0", "--no-renames", self.id, "--", path)
        lines: set[int] = set()
        for first, count in _HUNK.findall(diff):
            lines.update(range(int(first), int(first) + (int(count or 1) or 2)))
        return lines & set(range(1, self.text(path).count("\n") + 1))

    def check_out(self, from_parent: Sequence[str] = ()) -> None:
        """Puts the commit's files into the clone, and the parent's versions of those that are named."""
        self.clone.git("checkout", "--quiet", "--force", "--detach", self.id)
        for path in (*self.test_files("AM"), *(change.path for change in self.source_changes)):
            revision = f"{self.id}^" if path in from_parent else self.id
            self.clone.write(path, self.clone.git("show", f"{revision}:{path}"))
