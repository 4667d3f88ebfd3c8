"""Finds the projects and the test files for the paths on a command line."""

import configparser
import os
import shlex
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mutascope.errors import BadInput
from mutascope.lint.analysis.layout import Conventions, matches_glob
from mutascope.mutate.targets import is_environment, matches, python_files
from mutascope.settings_file import PYTEST_FILES
from mutascope.syntax.source import MAX_BYTES
from mutascope.text import read_text

_MARKERS = (*PYTEST_FILES, "setup.py", "mutascope.toml", ".git")
_NOT_ENTERED = ("*.egg", "_darcs", "build", "CVS", "dist", "venv", "{arch}")


class LazyFiles(Mapping[str, bytes]):
    """A project's Python files, each read when it is asked for."""

    def __init__(self, root: Path, paths: Iterable[str]) -> None:
        self._root, self._paths = root, dict.fromkeys(paths)
        #: Maps the path of each unreadable file to the reason.
        self.unreadable: dict[str, str] = {}

    def __getitem__(self, path: str) -> bytes:
        if path not in self._paths:
            raise KeyError(path)
        try:
            if not (self._root / path).is_file():
                raise OSError(0, "it is not a plain file")
            with (self._root / path).open("rb") as file:
                return file.read(MAX_BYTES + 1)
        except OSError as error:
            self.unreadable[path] = str(error.strerror)
            return b""

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)


@dataclass
class LintProject:
    root: Path
    conventions: Conventions
    files: LazyFiles
    #: The files to report on, relative to the root.
    tests: list[str] = field(default_factory=list)


def find_projects(paths: Iterable[Path]) -> list[LintProject]:
    places: dict[tuple[Path, bool], list[Path]] = {}
    for path in paths:
        if not os.path.exists(path):
            raise BadInput(f"There is no file or folder {path}.")
        place = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
        places.setdefault(_root_of(place), []).append(place)
    return [_project(root, is_marked, named) for (root, is_marked), named in places.items()]


def _root_of(place: Path) -> tuple[Path, bool]:
    """Return the project's root, and whether a file such as pyproject.toml confirms it."""
    start = place if place.is_dir() else place.parent
    for folder in (start, *start.parents):
        if is_environment(folder):
            break
        if any(os.path.exists(folder / name) for name in _MARKERS):
            return folder, True
    root = start
    for folder in (start, *start.parents[:3]):
        if folder.name in ("test", "tests") or (folder is root and os.path.exists(folder / "__init__.py")):
            root = folder.parent
    while os.path.exists(root / "__init__.py") and root != root.parent:
        root = root.parent
    return root, False


def _project(root: Path, is_marked: bool, places: list[Path]) -> LintProject:
    settings = _pytest_settings(root)
    given = {name: _list(settings, f"python_{name}") for name in ("files", "classes", "functions")}
    conventions = Conventions(**{name: globs for name, globs in given.items() if globs})
    paths = set(python_files(root) if is_marked else _nearby(root, places))
    tests: dict[str, None] = {}
    for place in places:
        prefix = "" if place == root else f"{place.relative_to(root).as_posix()}/"
        if not place.is_dir():
            tests[prefix.rstrip("/")] = None
            continue
        below = sorted(path for path in paths if path.startswith(prefix))
        # If the project's listing has nothing there, the user has named a hidden or ignored folder.
        below = below or sorted(prefix + path for path in python_files(place))
        paths.update(below)
        skipped = _list(settings, "norecursedirs") or _NOT_ENTERED
        named = filter(conventions.is_file, below)
        found = [path for path in named if not _is_skipped(path, prefix, skipped)]
        starts = () if prefix else _list(settings, "testpaths")
        preferred = [path for path in found if any(matches(path, each) for each in starts)]
        tests |= dict.fromkeys(preferred or found)
    return LintProject(root, conventions, LazyFiles(root, sorted({*paths, *tests})), list(tests))


def _nearby(root: Path, places: list[Path]) -> Iterator[str]:
    """Yield the Python files near these places. The root may be a home folder, too large to search."""
    tops = {root / place.relative_to(root).parts[0] if place != root else root for place in places}
    try:
        entries = sorted(root.iterdir())
    except OSError:
        entries = []
    for entry in entries:
        is_package = os.path.exists(entry / "__init__.py") and not is_environment(root)
        if os.path.isdir(entry) and (entry in tops or is_package or entry.name == "src") and root not in tops:
            yield from (f"{entry.name}/{path}" for path in python_files(entry))
        elif entry.suffix == ".py":
            yield entry.name
    if root in tops:
        yield from python_files(root)


def _is_skipped(path: str, prefix: str, globs: tuple[str, ...]) -> bool:
    parts = path.split("/")
    return any(matches_glob("/".join(parts[:end]), globs) for end in range(prefix.count("/") + 1, len(parts)))


def _pytest_settings(root: Path) -> Mapping[str, Any]:
    for name, section in PYTEST_FILES.items():
        if not (path := root / name).is_file():
            continue
        text = read_text(path, MAX_BYTES)
        try:
            if path.suffix == ".toml":
                table = tomllib.loads(text)
                for key in ("tool", section) if name == "pyproject.toml" else (section,):
                    table = table.get(key) if isinstance(table, dict) else None  # type: ignore[assignment]
                found = table.get("ini_options", table) if isinstance(table, dict) else None
            else:
                parser = configparser.ConfigParser(interpolation=None, strict=False, allow_no_value=True)
                parser.read_string(text)
                found = dict(parser[section]) if parser.has_section(section) else None
        except (tomllib.TOMLDecodeError, configparser.Error) as error:
            cause = str(error).splitlines()[0]
            raise BadInput(f"Cannot read pytest's settings from {path}: {cause}") from None
        if isinstance(found, dict) or name.lstrip(".").startswith("pytest"):
            return found if isinstance(found, dict) else {}
    return {}


def _list(settings: Mapping[str, Any], name: str) -> tuple[str, ...]:
    value = settings.get(name) or []
    try:
        return tuple(map(str, value) if isinstance(value, list) else shlex.split(str(value)))
    except ValueError as error:
        raise BadInput(f"Cannot read pytest's setting {name}: {error}.") from None
