"""Source as coloured pieces, which templates turn into markup."""

import keyword
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from typing import Any, NamedTuple

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.token import Token

#: Longer texts are not given to Pygments, which would keep the reader waiting.
MAX_CHARACTERS = 500_000

#: Those of the producers of Stryker's schema. Others are shown without colours.
_LANGUAGES = {name: name for name in ("javascript", "typescript", "java", "scala", "php")} | {"cs": "csharp"}
_LONG = r"""\"\"\"(?:\\[\s\S]|[^\\])*?(?:\"\"\"|\\?\Z)|'''(?:\\[\s\S]|[^\\])*?(?:'''|\\?\Z)"""
_SHORT = r""""(?:\\.|[^"\\\r\n])*"?|'(?:\\.|[^'\\\r\n])*'?"""
_CONSTANTS = "True", "False", "None"
#: Pygments takes about a second for 5,000 lines of Python, and cannot start in the middle of a file.
_PYTHON = re.compile(
    rf"""(?P<comment>\#[^\r\n]*|^[ \t]*[rRuU]?(?:{_LONG}))"""
    rf"""|(?P<string>(?:\b[rRbBuUfFtT]{{1,2}})?(?:{_LONG}|{_SHORT}))"""
    rf"""|(?P<literal>\b(?:{"|".join(_CONSTANTS)})\b|\b[0-9](?:[eE][-+]|[\w.])*)"""
    rf"""|(?P<keyword>\b(?:{"|".join(word for word in keyword.kwlist if word not in _CONSTANTS)})\b)"""
    r"""|(?P<definition>(?:(?<=\bdef )|(?<=\bclass ))\w+|^[ \t]*@[\w.]+)""",
    re.MULTILINE,
)
_TEXTS = re.compile(rf"\#[^\r\n]*|({_LONG})|{_SHORT}")
_ENDING = re.compile(r"\r\n?|\n")
#: How far back the start of a line is sought, and how far on the end of a keyword.
_MAX_LINE, _MAX_WORD = 2000, 10
_STYLES = (
    (Token.Comment, "comment"),
    (Token.String.Doc, "comment"),
    (Token.String, "string"),
    (Token.Number, "literal"),
    (Token.Keyword.Constant, "literal"),
    (Token.Keyword, "keyword"),
    (Token.Operator.Word, "keyword"),
    (Token.Name.Function, "definition"),
    (Token.Name.Class, "definition"),
    (Token.Name.Decorator, "definition"),
)


class ColouredText(NamedTuple):
    text: str
    style: str = ""
    is_changed: bool = False


#: Where a style starts and ends.
_Span = tuple[int, int, str]


class Highlighted:
    def __init__(self, text: str, language: str = "python") -> None:
        self._text, self._language = text, language

    def pieces(self, start: int, end: int, is_changed: bool = False) -> Iterator[ColouredText]:
        text = self._text
        if start >= end:
            return
        for low, high, style in (
            self._python(start, end) if self._language == "python" else self._other(start)
        ):
            if low >= end:
                break
            if high > start:
                if low > start:
                    yield ColouredText(text[start:low], "", is_changed)
                yield ColouredText(text[max(low, start) : (start := min(high, end))], style, is_changed)
        if start < end:
            yield ColouredText(text[start:end], "", is_changed)

    def _python(self, start: int, end: int) -> Iterator[_Span]:
        """From the start of the line, or of that on which the string around it began."""
        start = self._line_start(start)
        while (at := bisect_right(self._long_strings, (start,))) and self._long_strings[at - 1][1] > start:
            start = self._line_start(self._long_strings[at - 1][0])
        tokens = _PYTHON.finditer(self._text, start, end + _MAX_WORD)
        return ((*found.span(), found.lastgroup or "") for found in tokens)

    def _line_start(self, offset: int) -> int:
        found = self._text.rfind("\n", max(0, offset - _MAX_LINE), offset) + 1
        return found if found or offset <= _MAX_LINE else offset

    @cached_property
    def _long_strings(self) -> list[tuple[int, int]]:
        has_any = '"""' in self._text or "'''" in self._text
        return [found.span() for found in _TEXTS.finditer(self._text) if found[1]] if has_any else []

    def _other(self, start: int) -> Iterator[_Span]:
        first = max(0, bisect_right(self._lexed, (start,)) - 1)
        return (self._lexed[at] for at in range(first, len(self._lexed)))

    @cached_property
    def _lexed(self) -> list[_Span]:
        plain = self._text.replace("\r\n", " \n").replace("\r", "\n") + "\n"  # keeps every offset
        tokens = _lexer(self._language).get_tokens_unprocessed(plain if len(plain) <= MAX_CHARACTERS else "")
        return [(at, at + len(text), style) for at, kind, text in tokens if text and (style := _style(kind))]


def _lexer(language: str) -> Lexer:
    return _named_lexer(_LANGUAGES.get(language, "text"))


_named_lexer = cache(get_lexer_by_name)


@cache
def _style(kind: Any) -> str:
    return next((style for family, style in _STYLES if kind in family), "")


def into_lines(pieces: Iterable[ColouredText]) -> list[list[ColouredText]]:
    """Split at line endings, which are dropped."""
    lines: list[list[ColouredText]] = [[]]
    after_return = False
    for piece in pieces:
        if piece.text and "\n" not in piece.text and "\r" not in piece.text:
            lines[-1].append(piece)
            after_return = False
            continue
        text = piece.text.removeprefix("\n") if after_return else piece.text
        after_return = piece.text.endswith("\r")
        for number, part in enumerate(_ENDING.split(text)):
            if number:
                lines.append([])
            if part:
                lines[-1].append(ColouredText(part, piece.style, piece.is_changed))
    return lines if lines[-1] else lines[:-1]
