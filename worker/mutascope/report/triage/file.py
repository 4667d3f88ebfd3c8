"""Reads and writes `mutascope-triage.json`, in which a project keeps its marks."""

import json
import os
import re
from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from msgspec import Struct, defstruct
from msgspec.structs import replace

from mutascope.errors import BadInput, TooLarge
from mutascope.json_input import Count, as_object, convert, one_of, parse_json
from mutascope.report.model import Report
from mutascope.report.triage.marks import MAX_MARKS, MAX_NOTE, STATES, Mark
from mutascope.text import decode_file, storable, write_atomically

NAME = "mutascope-triage.json"
VERSION = 1
MAX_BYTES = 32 * 2**20

_LENGTHS = {"path": 4096, "note": MAX_NOTE}
_MAX_OTHER = 255
#: The fields on each line of an entry. The first and last lines are unique to each mark, so git never mixes
#: two entries in a merge, and keeping both sides of a conflict leaves whole entries.
_ROWS = (
    ("path", "function", "line", "mutant"),
    ("operator", "original", "replacement"),
    ("state", "note"),
    ("by", "at", "anchor"),
)
_ANCHOR = re.compile(r"[0-9a-f]{16}\.[0-9a-f]{16}")
_CONFLICT = re.compile(r"^(?:<{7}|={7}|>{7})", re.MULTILINE)
_TEXT_FIELDS = [name for name in Mark._fields if name != "line"]
_MarkJson: Any = defstruct("_MarkJson", [*((name, str, "") for name in _TEXT_FIELDS), ("line", Count, 0)])


class _TriageJson(Struct):
    version: Count
    marks: list[Any] | None = None


def read(project: Path) -> list[Mark]:
    path = project / NAME
    if not os.path.lexists(path):
        return []
    if not os.path.isfile(path):
        raise BadInput(f"{path} is not a file.")
    try:
        with path.open("rb") as stream:
            return parse(stream.read(MAX_BYTES + 1), str(path))
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from None


def write(project: Path, marks: Iterable[Mark]) -> None:
    data = dump(marks)
    parse(data, str(project / NAME))  # never write a file that later runs would refuse to read
    write_atomically(project / NAME, data)


def with_marked_files(report: Report, project: Path, marks: Iterable[Mark]) -> Report:
    """Adds marked files that exist on disk to `other_files`, so that they are not taken for renamed."""
    existing = [path for path in {mark.path for mark in marks} if os.path.exists(project / path)]
    return replace(report, other_files=[*report.other_files, *existing])


def parse(data: bytes, name: str) -> list[Mark]:
    """Parses a triage file. Of two entries with the same path and anchor, the more recent one wins."""
    if len(data) > MAX_BYTES:
        raise TooLarge(f"{name} is larger than the limit of {MAX_BYTES // 2**20} MiB.")
    text = decode_file(data, name)
    if conflict := _CONFLICT.search(text):
        line = text.count("\n", 0, conflict.start()) + 1
        raise BadInput(f"{name} has a git conflict marker at line {line}. Keep the entries of both sides.")
    try:
        entries = _entries(parse_json(text)) if text.strip() else []
    except ValueError as error:
        raise BadInput(f"{name} is not a readable triage file: {error}.") from None
    if len(entries) > MAX_MARKS:
        raise TooLarge(f"{name} has more than {MAX_MARKS:,} marks.")
    found: dict[tuple[str, str], Mark] = {}
    for number, entry in enumerate(entries, 1):
        try:
            mark = _mark(entry)
        except ValueError as error:
            raise BadInput(f"{name}, entry {number}{_about(entry)}: {error}.") from None
        if mark.at >= found.get((mark.path, mark.anchor), mark).at:
            found[mark.path, mark.anchor] = mark
    return list(found.values())


def dump(marks: Iterable[Mark]) -> bytes:
    ordered = sorted(marks, key=lambda mark: (mark.path, mark.function, mark.line, mark))
    entries = ",".join(f"\n    {{{_entry(mark)}}}" for mark in ordered)
    return storable(f'{{\n  "version": {VERSION},\n  "marks": [{entries}\n  ]\n}}\n').encode()


def _entry(mark: Mark) -> str:
    values = {name: json.dumps(value, ensure_ascii=False) for name, value in mark._asdict().items() if value}
    rows = (", ".join(f'"{name}": {values[name]}' for name in row if name in values) for row in _ROWS)
    return ",\n     ".join(filter(None, rows))


def _entries(document: Any) -> list[Any]:
    if type(document) is not dict:
        raise ValueError("it should be an object with 'version' and 'marks'")
    file = convert(document, _TriageJson)
    if file.version > VERSION:
        raise ValueError(f"it has version {file.version}, and this release reads up to {VERSION}")
    if file.marks is None:
        raise ValueError("'marks' is missing")
    _refuse_others(document, ("version", "marks"))
    return file.marks


def _mark(entry: Any) -> Mark:
    given = convert(entry, _MarkJson)
    _refuse_others(entry, Mark._fields)
    texts = {name: _text(name, getattr(given, name)) for name in _TEXT_FIELDS}
    for name in ("path", "anchor", "state"):
        if not texts[name]:
            raise ValueError(f"{name!r} is missing")
    if not _ANCHOR.fullmatch(texts["anchor"]):
        raise ValueError("'anchor' is not one that `mutascope triage` or the server has written")
    one_of("state", texts["state"], tuple(STATES))
    texts["at"] = _moment(texts["at"])
    return Mark(**texts, line=given.line)


def _refuse_others(parent: dict[str, Any], known: Collection[str]) -> None:
    """Refuses unknown fields, since the next write would silently drop them."""
    for name in parent:
        if name not in known:
            raise ValueError(f"{name[:40]!r} is not one of the fields {', '.join(known)}")


def _text(name: str, text: str) -> str:
    text = storable(text)
    if name == "note":
        text = " ".join(text.split())
    limit = _LENGTHS.get(name, _MAX_OTHER)
    if len(text) > limit:
        raise ValueError(f"{name!r} is longer than {limit:,} characters")
    return text


def _moment(text: str) -> str:
    if not text:
        return ""
    try:
        moment = datetime.fromisoformat(text)
        moment = moment.astimezone(UTC) if moment.tzinfo else moment
    except (ValueError, OverflowError):
        raise ValueError(f"'at' is {text[:40]!r}, not a time such as 2026-01-02T03:04:05Z") from None
    return moment.replace(tzinfo=None).isoformat(timespec="seconds") + "Z"


def _about(entry: Any) -> str:
    path = as_object(entry).get("path")
    return f" (for {path[:200]!r})" if type(path) is str and path else ""
