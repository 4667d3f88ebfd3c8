"""Which of the machine's files a task can see. Nothing is visible unless it is listed."""

import contextlib
import json
import os
import stat
import subprocess
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from mutascope.errors import BadInput

_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt", "/sys"),
    *("/nix/store", "/snap", "/var/cache/fontconfig", "/var/lib/dpkg"),
    "/etc/resolv.conf",  # It is often a link into /run.
)
_QUESTION = """
import glob, json, os, sys
from urllib.parse import unquote, urlsplit
editable = []
for folder in filter(None, sys.path):
    for record in glob.glob(os.path.join(glob.escape(folder), "*.dist-info", "direct_url.json")):
        with open(record, "rb") as file:
            origin = json.load(file)
        if origin.get("dir_info", {}).get("editable"):
            editable.append(unquote(urlsplit(origin["url"]).path))
print("\\n" + json.dumps([[sys.prefix, sys.base_prefix, sys.executable], sys.path + editable]))
"""
_PATIENCE, _MOST_LINKS = 60, 40


@dataclass(frozen=True)
class View:
    readable: tuple[Path, ...] = ()
    writable: tuple[Path, ...] = ()
    #: Paths to hide inside readable folders. A path that is itself `readable` or `writable` stays visible.
    hidden: tuple[Path, ...] = ()
    devices: tuple[Path, ...] = ()
    #: Folders of editable installs. They are readable, except for dot files such as `.env` at their top.
    working_trees: tuple[Path, ...] = ()

    def __or__(self, other: "View") -> "View":
        return View(*(mine + getattr(other, name) for name, mine in vars(self).items()))


@dataclass
class Entries:
    """A `View` resolved for bubblewrap or Landlock: real paths, each visible with all of its contents."""

    readable: list[Path] = field(default_factory=list)
    writable: list[Path] = field(default_factory=list)
    #: Folders that hold something hidden. Their other entries are listed one by one.
    partial: list[Path] = field(default_factory=list)
    #: Symbolic links on the way to these paths, with their targets. bubblewrap must recreate them.
    links: dict[Path, str] = field(default_factory=dict)


def system() -> View:
    """Return the system's folders. Private files in /etc are hidden, as a task may run as their owner."""
    closed = []
    for folder, folders, names in os.walk("/etc"):
        for name in (*folders, *names):
            with contextlib.suppress(OSError):
                if not os.lstat(os.path.join(folder, name)).st_mode & stat.S_IROTH:
                    closed.append(Path(folder, name))
    return View(readable=tuple(map(Path, _SYSTEM)), hidden=tuple(closed))


def of_python(python: str, variables: Mapping[str, str]) -> View:
    """Return a view of an interpreter and everything that it can import."""
    # Without -P, the working directory would be on `sys.path`, and so become visible.
    command = [python, *(["-P"] if python == sys.executable else []), "-c", _QUESTION]
    try:
        said = subprocess.check_output(
            command, cwd="/", env=variables, stdin=subprocess.DEVNULL, timeout=_PATIENCE
        )
        answer = json.loads(said.splitlines()[-1])
        installed, imported = ([Path(path) for path in paths if path] for paths in answer)
    except (OSError, ValueError, IndexError, subprocess.SubprocessError):
        raise BadInput(f"{python} is not a working Python.") from None
    packages: list[Path] = []
    trees: list[Path] = []
    for folder in imported:
        if any(map(folder.is_relative_to, installed)):
            packages += [folder, *filter(Path.is_symlink, _children(folder))]
        else:
            trees.append(folder)
    return View(readable=(*_with_manager(Path(python)), *installed, *packages), working_trees=tuple(trees))


def of_variables(variables: Mapping[str, str]) -> View:
    """Return a view of the programs, libraries and settings that variables such as PATH name."""
    named = (Path(part) for value in variables.values() for part in value.split(os.pathsep))
    general = (Path.home(), Path.cwd(), Path("/tmp"), Path("/run"), Path("/dev"), Path("/proc"))
    absolute = (path for path in named if path.is_absolute())
    specific = (path for path in absolute if not any(each.is_relative_to(path) for each in general))
    found = [each for path in specific for each in _with_manager(path)]
    folders = map(Path, variables.get("PATH", "").split(os.pathsep))
    programs = (program for folder in folders if folder in found for program in _children(folder))
    return View(readable=(*found, *(each for program in programs for each in _tool_environment(program))))


def entries(view: View) -> Entries:
    found = Entries()
    readable = (*view.readable, *view.working_trees)
    for path in (*readable, *view.writable):
        found.links |= _links_on_the_way(path)
    dotted = (path for tree in view.working_trees for path in tree.glob(".*") if not path.is_symlink())
    hidden = {Path(os.path.realpath(path)) for path in (*view.hidden, *dotted)}
    holding_hidden = {parent for path in hidden for parent in path.parents}

    def add(path: Path) -> None:
        if path not in holding_hidden:
            found.readable.append(path)
            return
        found.partial.append(path)
        for child in _children(path):
            if child.is_symlink():
                found.links[child] = os.readlink(child)
            elif child not in hidden:
                add(child)

    for path in _existing(readable):
        add(path)
    found.writable = _existing(view.writable)
    whole = {*found.readable, *found.writable}
    found.readable = sorted(_outside(whole, set(found.readable).difference(found.writable)))
    found.partial = list(_outside(whole, found.partial))
    found.links = {link: found.links[link] for link in _outside(whole, found.links)}
    return found


def _with_manager(path: Path) -> tuple[Path, ...]:
    """Add the parent of a `shims` folder, where pyenv, asdf and mise keep the real programs."""
    return path, *(folder.parent for folder in (path, path.parent) if folder.name == "shims")


def _tool_environment(program: Path) -> tuple[Path, ...]:
    """Return the virtual environment of a tool, such as Poetry, that pipx or uv has linked onto the PATH."""
    if not os.path.islink(program):
        return ()
    folder = Path(os.path.realpath(program)).parent.parent
    if not os.path.exists(folder / "pyvenv.cfg"):
        return ()
    python = folder / "bin" / "python"
    return program, folder, python, Path(os.path.realpath(python)).parent.parent


def _children(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir())
    except OSError:
        return []


def _existing(paths: Iterable[Path]) -> list[Path]:
    return sorted({Path(os.path.realpath(path)) for path in paths if os.path.exists(path)})


def _outside(folders: Collection[Path], paths: Iterable[Path]) -> Iterator[Path]:
    return (path for path in paths if not any(parent in folders for parent in path.parents))


def _links_on_the_way(path: Path, depth: int = 0) -> dict[Path, str]:
    found: dict[Path, str] = {}
    for step in (path, *path.parents) if depth < _MOST_LINKS else ():
        if os.path.islink(step):
            link = Path(os.path.realpath(step.parent), step.name)
            found[link] = os.readlink(link)
            found |= _links_on_the_way(link.parent / found[link], depth + 1)
    return found
