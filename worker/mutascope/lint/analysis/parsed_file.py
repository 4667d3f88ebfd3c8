"""A file's bytes as lines and a syntax tree."""

import ast
import re
from dataclasses import dataclass

from mutascope.syntax import parse
from mutascope.syntax.source import SourceFile, Unreadable

_STARTS_CODE = re.compile(r"\s*(?:[#@\"']|(?:async|class|def|from|if|import|try|with)\b|[\w.]+\s*[=(\[])")


@dataclass(frozen=True, eq=False)
class ParsedFile:
    path: str
    lines: list[str]
    tree: ast.Module

    def line(self, number: int) -> str:
        return self.lines[number - 1] if 0 < number <= len(self.lines) else ""


def read(path: str, data: bytes) -> ParsedFile:
    """Raises Unreadable."""
    lines = SourceFile.decode(path, data).lines()
    try:
        return ParsedFile(path, lines, _parse(lines))
    except Unreadable:
        start = next((index for index, line in enumerate(lines) if _STARTS_CODE.match(line)), len(lines))
        # Pasted code has a title or a fence around it. They become blank, so that lines keep their numbers.
        code = ["" if index < start or line.startswith("```") else line for index, line in enumerate(lines)]
        if code == lines or not any(code):
            raise
    return ParsedFile(path, lines, _parse(code))


def _parse(lines: list[str]) -> ast.Module:
    try:
        return parse("\n".join(lines))
    except SyntaxError as error:
        raise Unreadable(f"line {error.lineno}: {error.msg}" if error.lineno else error.msg) from None
