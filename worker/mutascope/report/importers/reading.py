"""From a path to a checked report, through any packing. Every fault becomes one message."""

import contextlib
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from mutascope.errors import BadInput
from mutascope.report.fields import collector_paused
from mutascope.report.importers import archives
from mutascope.report.importers.detect import read_file
from mutascope.report.importers.limits import MAX_BYTES, Budget, PastLimit
from mutascope.report.model import Report


def read_any(path: Path, *, name: str | None = None, root: Path | None = None) -> Report:
    with _faults(name or str(path)), collector_paused(), tempfile.TemporaryDirectory() as scratch:
        if path.stat().st_size > MAX_BYTES:
            raise PastLimit("it is over 1,024 MiB")
        head = path.open("rb").read(512)
        if archives.is_packed(head):
            path = next(
                iter(archives.unpack(path, head, Path(scratch), Budget(path.stat().st_size)).values())
            )
        return read_file(path, head, [str(root.absolute())] if root else [])


def read_many(paths: Sequence[Path], *, root: Path | None = None) -> list[Report]:
    return [read_any(path, root=root) for path in paths]


@contextlib.contextmanager
def _faults(name: str) -> Iterator[None]:
    try:
        yield
    except PastLimit as error:
        raise error.named(name) from None
    except ValueError as error:
        raise BadInput(f"{name} is not a readable report: {error}.") from None
    except OSError as error:
        raise BadInput(f"Cannot read {name}: {error.strerror}.") from None
