"""Helpers for text: decoding files, writing them atomically, and wording messages."""

import difflib
import hashlib
import json
import os
import re
import secrets
import shutil
from collections.abc import Iterable
from pathlib import Path

from .errors import BadInput


def read_text(path: Path, limit: int) -> str:
    try:
        if path.stat().st_size > limit:
            raise BadInput(f"{path} is larger than the limit of {limit // 2**20} MiB.")
        return decode_file(path.read_bytes(), str(path))
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from None


def decode_file(data: bytes, name: str) -> str:
    """Like `decode`, but raises BadInput with the file's name and the line."""
    try:
        return decode(data)
    except UnicodeDecodeError as error:
        raise BadInput(f"{name}, {why_not_text(error)}.") from None


def why_not_text(error: UnicodeDecodeError) -> str:
    line = error.object.count(b"\n", 0, error.start) + 1
    return f"line {line}: not UTF-8 or UTF-16 text. Save it as UTF-8"


def decode(data: bytes, errors: str = "strict") -> str:
    """Decodes UTF-8 or UTF-16 as `json.loads` does. Drops a byte order mark. Raises UnicodeDecodeError."""
    return data.decode(json.detect_encoding(data), errors)


def write_atomically(path: Path, data: bytes) -> None:
    """Replace `path` atomically, keeping its mode. A device or pipe is written to directly."""
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(data)
            return
        path = path.resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{secrets.token_hex(6)}.tmp")
        try:
            draft.write_bytes(data)
            if path.exists():
                shutil.copymode(path, draft)
            os.replace(draft, path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise BadInput(f"Cannot write {path}: {error.strerror}.") from None


def storable(text: str) -> str:
    """Escapes NUL and lone surrogates, which databases and terminals refuse."""
    if text.isascii() and "\0" not in text:
        return text
    return text.replace("\0", "\\x00").encode("utf-8", "backslashreplace").decode()


def digest_of(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()


def vocabulary(text: str) -> frozenset[str]:
    """Splits a text into a set of words, which spares long constants their quotes and commas."""
    return frozenset(text.split())


def suggestion(word: str, known: Iterable[str]) -> str:
    names = sorted(known)
    close = difflib.get_close_matches(word, names, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(names)}."


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def headline(message: str, width: int = 200) -> str:
    first = message.strip().partition("\n")[0]
    return first if len(first) <= width else first[: width - 3] + "..."


def printable(text: str) -> str:
    """Escapes control characters, so that a test's name or message cannot send terminal commands."""
    if text.isprintable():
        return text
    return re.sub(r"[\0-\x08\x0b-\x1f\x7f-\x9f]", lambda match: f"\\x{ord(match[0]):02x}", storable(text))


def duration(seconds: float) -> str:
    if seconds < 59.5:
        return f"{seconds:.1f} s" if seconds < 9.95 else f"{seconds:.0f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"
