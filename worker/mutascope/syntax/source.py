"""Decodes a Python file as the interpreter does, and encodes an edited text back to the same bytes."""

import io
import tokenize
from dataclasses import dataclass
from pathlib import Path

MAX_BYTES = 2 * 2**20
THROUGH_LINK = "it is reached through a symbolic link"


class Unreadable(Exception):
    """Why a file cannot be mutated."""


@dataclass(frozen=True)
class SourceFile:
    path: str
    #: With the file's own line endings, without a byte order mark.
    text: str
    encoding: str = "utf-8"

    @classmethod
    def read(cls, project: Path, path: str) -> "SourceFile":
        file = project / path
        if file.resolve() != project.resolve() / path:
            raise Unreadable(THROUGH_LINK)
        try:
            if file.stat().st_size > MAX_BYTES:
                raise Unreadable(f"it is larger than {MAX_BYTES // 2**20} MiB")
            return cls.decode(path, file.read_bytes())
        except OSError as error:
            raise Unreadable(error.strerror) from None

    @classmethod
    def decode(cls, path: str, data: bytes) -> "SourceFile":
        if b"\0" in data:
            raise Unreadable("it holds NUL bytes, as UTF-16 does, and Python cannot import that")
        try:
            encoding, _ = tokenize.detect_encoding(io.BytesIO(data).readline)
            source = cls(path, data.decode(encoding), encoding)
            if source.text.encode(encoding) != data:
                raise Unreadable(f"its text cannot be written back unchanged as {encoding}")
        except (SyntaxError, UnicodeError, LookupError) as error:
            raise Unreadable(f"cannot decode it: {error}") from None
        return source

    def edited(self, start: int, end: int, replacement: str) -> bytes:
        return (self.text[:start] + replacement + self.text[end:]).encode(self.encoding)
