"""Unpacks compressed files and archives, and lists folders. A member's name is never used as a path."""

import bz2
import contextlib
import gzip
import lzma
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from mutascope.errors import BadInput
from mutascope.formats.importers.common.limits import (
    MAX_DEFLATE_RATIO,
    MAX_MEMBERS,
    RATIO_FROM,
    ImportBudget,
    PastLimit,
    limit_ratio,
)
from mutascope.formats.importers.detect import START_BYTES, UnknownFormat, check_start

#: Maps each member's name, with forward slashes, to the file that holds its bytes.
Members = dict[str, Path]

_CHUNK = 2**20
_COMPRESSIONS: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]": bz2.open,
    rb"\xfd7zXZ\0": lzma.open,
}
# zipfile raises RuntimeError for a password, and its subclass NotImplementedError for an unknown method.
_DAMAGE = (EOFError, OSError, RuntimeError, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile, zlib.error)
_NOT_REPORTS = {"__MACOSX", "__pycache__", "node_modules", ".git", ".venv", ".tox", ".DS_Store"}


def gunzip(source: Path, target: Path, name: str) -> None:
    """Unpack a gzip file within the limits on size and ratio."""
    try:
        with _damage():
            _decompress(gzip.open, source, target, ImportBudget(source.stat().st_size))
    except PastLimit as error:
        raise error.named(name) from None
    except UnknownFormat as error:
        raise BadInput(f"{name} is not a readable report: {error}.") from None
    except ValueError as error:
        raise BadInput(f"{name} is not readable gzip: {error}.") from None


def is_packed(head: bytes) -> bool:
    return _is_zip(head) or _is_tar(head) or any(re.match(magic, head) for magic in _COMPRESSIONS)


def unpack(path: Path, head: bytes, folder: Path, budget: ImportBudget) -> Members:
    """Unpacks one layer into an empty folder. A compressed file gives a single member with an empty name."""
    members: Members = {}
    with _damage():
        if not _is_zip(head) and not _is_tar(head):
            opener = next(opener for magic, opener in _COMPRESSIONS.items() if re.match(magic, head))
            _decompress(opener, path, folder / "0", budget)
            return {"": folder / "0"}
        streams = _zip_streams if _is_zip(head) else _tar_streams
        for number, (name, stream) in enumerate(streams(path, budget)):
            with stream:
                if _is_wanted(name):
                    members[name] = folder / str(number)
                    copy(stream, members[name], budget)
    return members


def list_folder(folder: Path) -> Members:
    members: Members = {}
    for parent, folders, names in os.walk(folder.resolve()):
        folders[:] = sorted(filter(_is_wanted, folders))
        paths = (Path(parent, name) for name in sorted(filter(_is_wanted, names)))
        members |= {path.as_posix(): path for path in paths if path.is_file() and not path.is_symlink()}
        if len(members) > MAX_MEMBERS:
            raise PastLimit(f"it holds more than {MAX_MEMBERS:,} files")
    return members


def _is_zip(head: bytes) -> bool:
    return head.startswith((b"PK\3\4", b"PK\5\6"))


def _is_tar(head: bytes) -> bool:
    return head[257:263] in (b"ustar\0", b"ustar ") and b"\0" in head[:257]


def _is_wanted(name: str) -> bool:
    parts = name.split("/")
    return _NOT_REPORTS.isdisjoint(parts) and not parts[-1].startswith("._")


def _decompress(opener: Callable[[Any], Any], source: Path, target: Path, budget: ImportBudget) -> None:
    with source.open("rb") as file, opener(file) as stream, target.open("wb") as output:
        start = b""
        while chunk := stream.read(START_BYTES):
            start, size = start or chunk, output.tell() + len(chunk)
            limit_ratio(size, file.tell())  # check the part read so far, to stop a bomb early
            if output.tell() <= RATIO_FROM < size and not is_packed(start):
                check_start(start)
            if opener is gzip.open:
                limit_ratio(size, file.tell(), MAX_DEFLATE_RATIO)
            budget.spend(len(chunk))
            output.write(chunk)


def _zip_streams(path: Path, budget: ImportBudget) -> Iterator[tuple[str, Any]]:
    with path.open("rb") as file:  # count the members first, since zipfile loads its whole directory
        while chunk := file.read(_CHUNK):
            budget.add_members(chunk.count(b"PK\1\2"))
    with zipfile.ZipFile(path) as archive:
        for entry in archive.infolist():
            # zipfile unpacks the other methods without a bound on memory.
            if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise ValueError("its zip compression is not the usual one, deflate")
            limit_ratio(entry.file_size, entry.compress_size, MAX_DEFLATE_RATIO)
            if not entry.filename.endswith(("/", "\\")):
                yield _member_name(entry.filename), archive.open(entry)


def _tar_streams(path: Path, budget: ImportBudget) -> Iterator[tuple[str, Any]]:
    with path.open("rb") as file, tarfile.open(fileobj=file, mode="r:") as tar:
        for member in tar:
            budget.add_members(1)
            if member.isfile():
                yield _member_name(member.name), tar.extractfile(member)
        # tarfile takes a damaged header for the end of the archive, which would silently lose files.
        file.seek(tar.offset)
        if file.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise EOFError


def _member_name(name: str) -> str:
    parts = [part for part in name.replace("\\", "/").split("/") if part not in ("", ".")]
    if ".." in parts:
        raise ValueError(f"its member {name[:200]!r} has '..' in its path")
    return "/".join(parts)


def copy(stream: Any, target: Path, budget: ImportBudget) -> None:
    with target.open("wb") as output:
        while chunk := stream.read(_CHUNK):
            budget.spend(len(chunk))
            output.write(chunk)


@contextlib.contextmanager
def _damage() -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        detail = getattr(error, "strerror", None) or str(error) or "it ends too early"
        raise ValueError(f"the archive is cut short or damaged ({detail[:200]})") from None
