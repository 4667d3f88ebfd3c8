"""Reads a data file of any supported format."""

from __future__ import annotations

import keyword
import re
from pathlib import Path
from typing import Any, Callable

from ...errors import BadInput
from ...text import read_text
from .binary_formats import is_binary, read_binary
from .python_format import read_python
from .structure import MAX_BINARY_BYTES, MAX_TEXT_BYTES, DataError, check_size
from .text_formats import read_json, read_toml, read_yaml

Reader = Callable[[str], Any]
READERS: dict[str, Reader] = {
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), read_json),
    **dict.fromkeys((".yaml", ".yml"), read_yaml),
    ".toml": read_toml,
    ".py": read_python,
}
_BINARY = (".npz", ".pt", ".pth", ".safetensors")
_PICKLES = (".pkl", ".pickle", ".joblib")
#: Matches a first line that is a file name or a heading, and not data.
_TITLE = re.compile(rf"\A(\s*)(?!(?:{'|'.join(keyword.kwlist)})\b)[^\W\d][\w .,/\\-]*(?:: [\w .,/-]*)?\n")


def is_text(path: Path) -> bool:
    return not is_binary(_start(path))


def _start(path: Path) -> bytes:
    try:
        if not path.is_file():
            raise BadInput(f"{path} {'is not a file' if path.exists() else 'does not exist'}.")
        if path.stat().st_size > MAX_BINARY_BYTES:
            raise BadInput(f"{path} is larger than the limit of {MAX_BINARY_BYTES // 2**30} GiB.")
        with path.open("rb") as file:
            return file.read(16)
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from None


def text_of(path: Path) -> str:
    return re.sub(r"\r\n?", "\n", read_text(path, MAX_TEXT_BYTES))


def read_file(path: Path) -> Any:
    """Return the file's content. Raises BadInput, which names the file and the line."""
    suffix = path.suffix.lower()
    try:
        start = _start(path)
        if is_binary(start):
            content = read_binary(path, start)
        elif suffix in _PICKLES:
            raise DataError("a pickle can run code, and is not read")
        elif suffix in _BINARY:
            raise DataError(f"it is not a {suffix} file, or it is damaged")
        else:
            content = _parsed(text_of(path), READERS.get(suffix))
        check_size(content)
    except DataError as fault:
        raise fault.within(path) from None
    return content


def _parsed(text: str, reader: Reader | None) -> Any:
    if not text.strip():
        raise DataError("it is empty")
    title = _TITLE.match(text)
    is_titled = title and text[title.end() :].strip() and not (reader is read_yaml and ":" in title[0])
    try:
        content = (reader or _guess(text))(text)
        if not (is_titled and isinstance(content, str)):  # YAML may read the whole file as one string
            return content
    except DataError as fault:
        if not is_titled or (fault.line or 1) > _last_line_near_title(text, reader):
            raise
    untitled = _TITLE.sub("\\1\n", text)
    return (reader or _guess(untitled))(untitled)


def _last_line_near_title(text: str, reader: Reader | None) -> int:
    """Return the last line at which a title can cause an error. YAML only fails on the line after it."""
    lines = [number for number, line in enumerate(text.split("\n"), 1) if line.strip()[:1] not in ("", "#")]
    return lines[min(reader is read_yaml, len(lines) - 1)]


def _guess(text: str) -> Reader:
    if not text.lstrip().startswith(("[", "{")):
        return read_python
    try:
        read_json(text)
    except DataError:
        return read_python
    return read_json
