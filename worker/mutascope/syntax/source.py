"""Decodes a Python file as the interpreter does, and encodes an edited text back to the same bytes."""

import io
import tokenize
from dataclasses import dataclass
from pathlib import Path

MAX_BYTES = 2 * 2**20
THROUGH_LINK = "it is reached through a symbolic link"


class Unreadable(Exception):
    """Why a file cannot be read as Python source."""


@dataclass(frozen=True)
class SourceFile:
    path: str
    #: The text keeps the file's own line endings, and has no byte order mark.
    text: str
    encoding: str = "utf-8"

    @classmethod
    def read(cls, project: Path, path: str) -> "SourceFile":
        file = project / path
        if file.resolve() != project.resolve() / path:
            raise Unreadable(THROUGH_LINK)
        try:
            with file.open("rb") as stream:
                return cls.decode(path, stream.read(MAX_BYTES + 1))
        except OSError as error:
            raise Unreadable(error.strerror) from None

    @classmethod
    def decode(cls, path: str, data: bytes) -> "SourceFile":
        """Follows the file's byte order mark or coding comment. Raises Unreadable."""
        if len(data) > MAX_BYTES:
            raise Unreadable(f"it is larger than {MAX_BYTES // 2**20} MiB")
        if b"\0" in data:
            raise Unreadable("it holds NUL bytes, as UTF-16 does, and Python cannot import that")
        try:
            encoding, _ = tokenize.detect_encoding(io.BytesIO(data).readline)
            source = cls(path, data.decode(encoding), encoding)
            if source.text.encode(encoding) != data:
                raise Unreadable(f"its text cannot be written back unchanged as {encoding}")
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise Unreadable(f"line {line} is not {error.encoding.upper()} text; save it as UTF-8") from None
        except (SyntaxError, UnicodeError, LookupError) as error:
            raise Unreadable(f"cannot decode it: {error}; save it as UTF-8") from None
        return source

    def edited(self, start: int, end: int, replacement: str) -> bytes:
        return (self.text[:start] + replacement + self.text[end:]).encode(self.encoding)
