"""Notices tests that import some other copy of the code, which no mutant would reach."""

from collections.abc import Iterator
from pathlib import Path

from mutascope.engine.execution.slot_pool import SlotPool
from mutascope.engine.model.suite import Mode, Suite
from mutascope.engine.project.inventory import Inventory
from mutascope.errors import CannotJudge

_ADVICE = "Install the project in editable mode (pip install -e .), or put it first on PYTHONPATH."


def check_other_copies(pool: SlotPool, suite: Suite) -> list[str]:
    """Raises CannotJudge if the tests import another copy. Returns the files to mutate that none imports."""
    used = suite.at_import.files.union(*(test.seen.files for test in suite.tests.values()))
    unseen, others = [path for path in pool.targets if path not in used], used.difference(pool.targets)
    for path in unseen:
        for other in _other_copies(path, pool.inventory, suite.summary["foreign"], others):
            raise CannotJudge(
                f"The tests import {other} instead of {path}, so no mutant would reach them. {_ADVICE}"
            )
    return unseen


def check_imports(pool: SlotPool, suite: Suite) -> None:
    unseen = check_other_copies(pool, suite)
    is_blind = any(seen.blind for seen in suite.traces()) and not suite.left_out
    if is_blind and len(unseen) == len(pool.targets) and not _is_imported_by_subprocess(pool, suite):
        raise CannotJudge(
            f"No test imports {unseen[0]}{' or any other file to mutate' if len(unseen) > 1 else ''}. "
            f"The processes that the tests start may be using another copy. {_ADVICE}"
        )


def _other_copies(path: str, inventory: Inventory, foreign: dict[str, str], used: set[str]) -> Iterator[str]:
    parts = path.removesuffix(".py").removesuffix("/__init__").split("/")
    folders = path.split("/")[:-1]
    top = len(folders)
    while top and "/".join([*folders[:top], "__init__.py"]) in inventory.files:
        top -= 1
    source = inventory.files[path].data
    for start in range(len(parts)):
        # Trust a dotted name that starts at the root, the top package or `src/`. Any other, such as `random`
        # for a script, may match by chance, so then the contents must be alike too.
        is_its_name = len(parts) - start > 1 and start in (0, top, int(parts[0] == "src"))
        other = foreign.get(".".join(parts[start:]))
        if other and (is_its_name or _is_alike(source, _read(other))):
            yield other
    tail = "/".join(path.split("/")[top:])
    for other in sorted(used):  # such as build/lib
        if f"/{other}".endswith(f"/{tail}") and _is_alike(source, inventory.files[other].data):
            yield other


def _read(path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError:
        return b""


def _is_alike(source: bytes, other: bytes) -> bool:
    ours, theirs = ({line.strip() for line in data.splitlines()} - {b""} for data in (source, other))
    return len(ours & theirs) > max(1, len(ours | theirs) / 2)


def _is_imported_by_subprocess(pool: SlotPool, suite: Suite) -> bool:
    """Whether a subprocess imports the files to mutate. They are replaced by ones that create a marker."""
    mark = pool.new_file("imported")
    code = f"open({str(mark)!a}, 'w').close()\n".encode()
    attempt = pool.attempt(suite, Mode.FRESH, None, edits=dict.fromkeys(pool.targets, code))
    return mark.exists() or not attempt.passed
