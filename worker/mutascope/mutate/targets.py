"""Chooses which files of a project are mutated."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from mutascope import git
from mutascope.errors import BadInput
from mutascope.mutate.regions import Region, glob_of, read_region, split_entry
from mutascope.project_layout import is_test
from mutascope.report.model import Mutant
from mutascope.syntax.source import THROUGH_LINK
from mutascope.text import vocabulary

_NOT_THE_PRODUCT = vocabulary("""
    bench benchmark benchmarks build demo demos dist doc docs example examples mutants notebooks scripts
    testing third_party tools tutorials vendor
""")
_SCRIPTS = {"setup.py", "noxfile.py", "tasks.py", "versioneer.py", "hubconf.py", "manage.py"}
#: git's mode for a symbolic link.
_LINK = "120000"
IN_ENVIRONMENT = "it lies in a folder that looks like an installed environment"


def is_environment(folder: Path) -> bool:
    """Whether a folder is an installed environment. A lone `pyvenv.cfg` is not enough, nor is a package."""

    def holds(*names: str) -> bool:
        return any(os.path.lexists(folder / name) for name in names)

    is_virtual = holds("pyvenv.cfg") and holds("bin/python", "bin/activate", "Scripts/python.exe")
    is_marked = is_virtual or holds("conda-meta/history") or folder.name in ("node_modules", "site-packages")
    return is_marked and not holds("__init__.py")


def find_targets(
    project: Path, mutate: Sequence[str], exclude: Sequence[str] = (), files: list[str] | None = None
) -> list[str]:
    """Returns the sorted relative paths to mutate. Pass `python_files` as `files` to save a second walk."""
    files = list(python_files(project)) if files is None else files
    named = [path for entry in mutate for path in _matching(project, files, glob_of(project, entry))]
    found = sorted(chosen_among(project, mutate, exclude, named or files))
    if not found and exclude:
        raise BadInput("--exclude leaves no file to mutate.")
    if not found:
        raise BadInput(f"Found no Python package or module in {project}. Name the files with --mutate GLOB.")
    return found


def chosen_among(project: Path, mutate: Sequence[str], exclude: Sequence[str], files: list[str]) -> set[str]:
    """Returns the paths that would be mutated if `files` were the project's files."""
    globs = [_normalised(project, glob_of(project, entry)) for entry in mutate]
    excluded = [_normalised(project, glob) for glob in exclude]

    def is_named(path: str) -> bool:
        return path in globs or (not is_test(path) and any(matches(path, glob) for glob in globs))

    wanted = filter(is_named, files) if globs else _product(project, files)
    return {path for path in wanted if not any(matches(path, glob) for glob in excluded)}


class PartialFiles:
    """The files of which `mutate` names only some lines or functions. Raises BadInput for a bad region."""

    def __init__(self, project: Path, mutate: Sequence[str]) -> None:
        whole = [entry for entry in mutate if not split_entry(project, entry)[1]]
        self._regions: dict[str, list[Region]] = {}
        entries = []
        for entry in dict.fromkeys(mutate):
            glob, text = split_entry(project, entry)
            if not text:
                continue
            path, region = _normalised(project, glob), read_region(project, entry)
            # Entries add up, so one that names the whole file wins.
            if not (whole and chosen_among(project, whole, (), [path])):
                self._regions.setdefault(path, []).append(region)
                entries.append(path + text)
        #: The entries that narrow a file, for the report's scope. Empty if all files are whole.
        self.description = ", ".join(entries)

    def keeps(self, path: str, mutant: Mutant) -> bool:
        return path not in self._regions or any(region.holds(mutant) for region in self._regions[path])


def is_excluded(project: Path, path: str, exclude: Sequence[str]) -> bool:
    return any(matches(path, _normalised(project, glob)) for glob in exclude)


def passed_over(project: Path, files: Collection[str]) -> dict[str, str]:
    """Maps each committed, importable module that `python_files` leaves out to the reason."""
    found, top = {}, git.top_level(project) or project
    for entry in git.paths(project, "ls-files", "--stage"):
        mode, path = entry[:6], entry.partition("\t")[2]
        if path in files or re.search(r"(^|/)(\.|site-packages/)", path):
            continue
        place = project / path
        if path.endswith(".py") and os.path.isfile(place):
            found[path] = IN_ENVIRONMENT
        elif mode == _LINK and os.path.isdir(place) and place.resolve().is_relative_to(top):
            found |= {f"{path}/{inner}": THROUGH_LINK for inner in python_files(place)}
    return found


def python_files(project: Path) -> Iterator[str]:
    """Yields the project's Python files, except hidden, git-ignored and installed ones."""
    ignored = git.ignored(project)
    for folder, folders, names in os.walk(project):
        prefix = "" if folder == str(project) else Path(folder).relative_to(project).as_posix() + "/"
        visible = [name for name in folders if not name.startswith(".") and prefix + name not in ignored]
        folders[:] = [name for name in visible if not is_environment(Path(folder, name))]
        yield from (prefix + name for name in names if name.endswith(".py") and prefix + name not in ignored)


def real_path(project: Path, path: str) -> str:
    """Resolves the symbolic links in a path, and returns it relative to the project."""
    return os.path.relpath(os.path.realpath(project / path), project)


def _normalised(project: Path, glob: str) -> str:
    path = PurePosixPath(os.path.normpath(glob))
    if path.is_absolute() and (real := Path(path).resolve()).is_relative_to(project):
        return real.relative_to(project).as_posix()
    if path.is_absolute() or path.parts[:1] == ("..",):
        raise BadInput(f"{glob!r} lies outside the project. Globs are relative to {project}.")
    return str(path)


def _matching(project: Path, files: list[str], glob: str) -> list[str]:
    pattern = _normalised(project, glob)
    if pattern.endswith(".py") and os.path.isfile(project / pattern):
        return [pattern]
    matched = [path for path in files if matches(path, pattern)]
    if not matched:
        raise BadInput(f"--mutate {glob!r} matches no Python file. Globs are relative to {project}.")
    if all(map(is_test, matched)):
        raise BadInput(f"--mutate {glob!r} matches only tests. To mutate such a file, give its exact path.")
    return [path for path in matched if not is_test(path)]


def matches(path: str, glob: str) -> bool:
    """Matches a glob: `*` stays within a folder, `**` spans folders, and a folder matches all below it."""
    names = path.split("/")
    reached = {0}
    for part in PurePosixPath(glob).parts:
        if part == "**":
            reached = set(range(min(reached, default=len(names) + 1), len(names) + 1))
        else:
            reached = {
                i + 1 for i in reached if i < len(names) and (names[i] == part or fnmatchcase(names[i], part))
            }
    return bool(reached)


def _product(project: Path, files: list[str]) -> list[str]:
    """The default targets: `src/` and the top-level packages or, if there are none, all other modules."""
    files = [path for path in files if not is_test(path) and path not in _SCRIPTS]
    own = project.name.replace("-", "_")
    excluded = _NOT_THE_PRODUCT - {own}
    plausible = [path for path in files if path.split("/")[0] not in excluded]
    packages = {"src"} | {path.split("/")[0] for path in plausible if path.split("/")[1:] == ["__init__.py"]}
    return [path for path in plausible if path.split("/")[0] in packages] or plausible
