"""Highlights source with Pygments, as pieces of styled text that the templates turn into markup."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cache, cached_property, lru_cache, partial
from itertools import groupby
from typing import Any, NamedTuple

from pygments.lexers import get_lexer_by_name
from pygments.token import Token

from mutascope.syntax.tokens import string_spans

#: A longer text in a language other than Python is not coloured, since that would be too slow.
MAX_CHARACTERS = 500_000

#: The languages that reports in Stryker's schema use. Any other is shown without colours.
_LANGUAGES = {name: name for name in ("python", "javascript", "typescript", "java", "scala", "php")} | {
    "cs": "csharp"
}
#: Lines up to _SHORT_LINE characters go in the large cache. Those over _MAX_LINE are not lexed.
_SHORT_LINE, _MAX_LINE = 200, 20_000
_ENDING = re.compile(r"\r\n?|\n")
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


#: Makes a `ColouredText` of a tuple in half the time. An unfolded file may have 100,000 pieces.
_piece = partial(tuple.__new__, ColouredText)
#: Where a style starts and ends.
_Span = tuple[int, int, str]


class Highlighted:
    def __init__(self, text: str, language: str = "python") -> None:
        self._text, self._language = text, language

    def pieces(self, start: int, end: int, is_changed: bool = False) -> Iterator[ColouredText]:
        text = self._text
        if start >= end:
            return
        styled = self._python(start, end) if self._language == "python" else self._other(start)
        for low, high, style in styled:
            if low >= end:
                break
            if high > start:
                if low > start:
                    yield _piece((text[start:low], "", is_changed))
                    start = low
                stop = high if high < end else end
                yield _piece((text[start:stop], style, is_changed))
                start = stop
        if start < end:
            yield ColouredText(text[start:end], "", is_changed)

    def _python(self, start: int, end: int) -> Iterator[_Span]:
        """Colours only the lines that are asked for, since Pygments takes a second for 5,000 lines.

        Each line can be lexed alone, except that the lines of a multi-line string are lexed together.
        """
        low = self._plain.rfind("\n", 0, start) + 1
        while string := self._string_around(low):
            low = self._plain.rfind("\n", 0, string[0]) + 1
        while low < min(end, len(self._plain)):
            high = self._plain.index("\n", low) + 1
            while string := self._string_around(high):
                high = self._plain.index("\n", string[1] - 1) + 1
            if high - low <= _MAX_LINE:
                lex = _lex_short_line if high - low <= _SHORT_LINE else _lex_long_line
                yield from ((low + a, low + b, style) for a, b, style in lex(self._plain[low:high], "python"))
            else:
                yield from ((a, b, "string") for a, b in self._strings if low <= a < high)
            low = high

    def _string_around(self, offset: int) -> tuple[int, int] | None:
        at = bisect_right(self._strings, (offset,))
        return self._strings[at - 1] if at and offset < self._strings[at - 1][1] else None

    @cached_property
    def _strings(self) -> list[tuple[int, int]]:
        has_long_ones = '"""' in self._text or "'''" in self._text
        return list(string_spans(self._plain)) if has_long_ones else []

    def _other(self, start: int) -> Iterator[_Span]:
        first = max(0, bisect_right(self._lexed, (start,)) - 1)
        return (self._lexed[at] for at in range(first, len(self._lexed)))

    @cached_property
    def _lexed(self) -> list[_Span]:
        return _lex(self._plain, self._language) if len(self._plain) <= MAX_CHARACTERS else []

    @cached_property
    def _plain(self) -> str:
        """The text with the line endings that Pygments expects, keeping every offset the same."""
        return self._text.replace("\r\n", " \n").replace("\r", "\n") + "\n"


def _lex(text: str, language: str) -> list[_Span]:
    tokens = _lexer(_LANGUAGES.get(language, "text")).get_tokens_unprocessed(text)
    spans = []
    for style, group in groupby(tokens, lambda token: _style(token[1])):
        run = list(group)
        start, end = run[0][0], run[-1][0] + len(run[-1][2])
        if style and start < end:
            spans.append((start, end, style))
    return spans


_lexer = cache(get_lexer_by_name)
# The key is the line's text, so a line is coloured once for all the runs and files that have it.
_lex_short_line, _lex_long_line = lru_cache(30_000)(_lex), lru_cache(256)(_lex)


@cache
def _style(kind: Any) -> str:
    return next((style for family, style in _STYLES if kind in family), "")


def into_lines(pieces: Iterable[ColouredText]) -> list[list[ColouredText]]:
    """Splits pieces into lines, and drops the line endings."""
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
