"""Reads a file, folder or archive into a checked report, and turns any error into one message."""

import contextlib
import os.path
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from mutascope.errors import BadInput
from mutascope.formats.importers import archives, mutmut2_html, mutmut3
from mutascope.formats.importers.archives import Members
from mutascope.formats.importers.common.limits import MAX_BYTES, MAX_NESTING, ImportBudget, PastLimit
from mutascope.formats.importers.detect import UnknownFormat, is_mutmut2_html, load_text, read_file
from mutascope.formats.importers.normalise import normalise
from mutascope.json_input import collector_paused
from mutascope.report.model import Report


def mutmut3_parts(members: Members) -> Members:
    sources = {name.removesuffix(".meta") for name in members if name.endswith(".py.meta")}
    return {
        name: path
        for name, path in members.items()
        if re.sub(r"\.(meta|spans)$", "", name) in sources
        or (sources and name.rpartition("/")[2] in mutmut3.STATS)
    }


def mutmut2_parts(members: Members) -> Members:
    return {name: path for name, path in members.items() if is_mutmut2_html(path)}


def read_parts(members: Members, budget: ImportBudget) -> Report | None:
    """Reads files that make up one report of mutmut together. Returns None if there are no such files."""

    def load(name: str) -> str:
        budget.admit(members[name].stat().st_size)
        return load_text(members[name])

    if parts := mutmut3_parts(members):
        return mutmut3.read_folder(parts, load)
    if parts := mutmut2_parts(members):
        return mutmut2_html.read_html(map(load, sorted(parts)))
    return None


_MAX_CANDIDATES = 20


def read_any(path: Path, *, name: str | None = None, root: Path | None = None) -> Report:
    """Read a file, folder or archive. Raises only BadInput, or TooLarge past a limit.

    Messages call the input `name`. `root`, the project's folder, serves to make absolute paths relative.
    """
    with _faults(name or str(path)), collector_paused(), contextlib.ExitStack() as cleanup:
        reader = _PathReader(root, cleanup)
        return normalise(reader.read_top(path), reader.roots)


def read_many(paths: Sequence[Path], *, root: Path | None = None) -> list[Report]:
    """Returns a report for each path, except that the files of one mutmut report become a single report."""
    files = {path.absolute().as_posix(): path for path in paths if path.is_file()}
    with _faults("One of the files"):
        groups = [mutmut3_parts(files), mutmut2_parts(files)]
    reports, done = [], set[str]()
    for path in paths:
        key = path.absolute().as_posix()
        group = next((group for group in groups if key in group and len(group) > 1), None)
        if group is None:
            reports.append(read_any(path, root=root))
        elif key not in done:
            done.update(group)
            with _faults(f"{path} with its other parts"), contextlib.ExitStack() as cleanup:
                reader = _PathReader(root, cleanup)
                reports.append(normalise(reader.read_members(group, 0), reader.roots))
    return reports


class _PathReader:
    def __init__(self, root: Path | None, cleanup: contextlib.ExitStack) -> None:
        if root in (Path("/"), Path(os.path.expanduser("~")), Path(tempfile.gettempdir())):
            root = None  # these folders contain projects, but are not a project
        self.roots = [root.absolute().as_posix(), root.resolve().as_posix()] if root else []
        self._cleanup = cleanup
        self._budget = ImportBudget(MAX_BYTES)

    def read_top(self, path: Path) -> Report:
        if path.is_dir():
            return self.read_members(archives.list_folder(path), 0)
        if not path.is_file():  # a pipe, as from `<(mutmut results)`, can be read only once
            with path.open("rb") as pipe:
                path = self._scratch() / "input"
                archives.copy(pipe, path, ImportBudget(MAX_BYTES))
        self._budget = ImportBudget(path.stat().st_size)
        return self._read(path, 0)

    def read_members(self, members: Members, depth: int) -> Report:
        if list(members) == [""]:
            return self._read(members[""], depth)
        if whole := read_parts(members, self._budget):
            return whole
        if len(members) == 1:
            return self._read(next(iter(members.values())), depth)
        if len(members) > _MAX_CANDIDATES:
            raise UnknownFormat(f"none of its {len(members):,} files is a page or a .meta file of mutmut")
        found = {}
        for name, path in members.items():
            with contextlib.suppress(UnknownFormat):
                found[name] = self._read(path, depth)
            if len(found) > 1:
                one, other = (name.rpartition("/")[2][:200] for name in found)
                raise ValueError(
                    f"it holds several reports, such as {one!r} and {other!r}. Give each by itself"
                )
        if not found:
            raise UnknownFormat("it holds no report of a known format")
        return found.popitem()[1]

    def _read(self, path: Path, depth: int) -> Report:
        with path.open("rb") as file:
            head = file.read(512)
        if not archives.is_packed(head):
            self._budget.admit(path.stat().st_size)
            return read_file(path, head, self.roots)
        if depth >= MAX_NESTING:
            raise ValueError("its archives are nested too deeply")
        return self.read_members(archives.unpack(path, head, self._scratch(), self._budget), depth + 1)

    def _scratch(self) -> Path:
        return Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="mutascope-")))


@contextlib.contextmanager
def _faults(name: str) -> Iterator[None]:
    try:
        yield
    except PastLimit as error:
        raise error.named(name) from None
    except MemoryError:
        raise PastLimit("it does not fit in memory").named(name) from None
    except ValueError as error:
        raise BadInput(f"{name} is not a readable report: {error}.") from None
    except OSError as error:
        raise BadInput(f"Cannot read {name}: {error.strerror}.") from None
    except Exception as error:  # a form that no reader expected is still bad input
        cause = f"it has an unexpected form ({type(error).__name__})"
        raise BadInput(f"{name} is not a readable report: {cause}.") from error
