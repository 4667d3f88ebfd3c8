"""Source as coloured pieces, which templates turn into markup."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.token import Token

#: Longer texts are shown without colours, since lexing them would keep the reader waiting.
MAX_CHARACTERS = 500_000

#: Those of the producers of Stryker's schema. Others are shown without colours.
_LANGUAGES = {name: name for name in ("python", "javascript", "typescript", "java", "scala", "php")} | {
    "cs": "csharp"
}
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


class Piece(NamedTuple):
    text: str
    style: str = ""
    is_changed: bool = False


class Highlighted:
    def __init__(self, text: str, language: str = "python") -> None:
        self._text = text
        self._starts, self._styles = [0], [""]
        plain = text.replace("\r\n", " \n").replace("\r", "\n") + "\n"  # keeps every offset
        for start, kind, _ in _lexer(language).get_tokens_unprocessed(
            plain if len(text) <= MAX_CHARACTERS else ""
        ):
            if (style := _style(kind)) != self._styles[-1]:
                self._starts.append(start)
                self._styles.append(style)

    def pieces(self, start: int, end: int, is_changed: bool = False) -> Iterator[Piece]:
        at = bisect_right(self._starts, start) - 1
        while start < end:
            stop = min(end, self._starts[at + 1]) if at + 1 < len(self._starts) else end
            yield Piece(self._text[start:stop], self._styles[at], is_changed)
            start, at = stop, at + 1


def _lexer(language: str) -> Lexer:
    return _named_lexer(_LANGUAGES.get(language, "text"))


_named_lexer = cache(get_lexer_by_name)


@cache
def _style(kind: Any) -> str:
    return next((style for family, style in _STYLES if kind in family), "")


def into_lines(pieces: Iterable[Piece]) -> list[list[Piece]]:
    """Split at line endings, which are dropped."""
    lines: list[list[Piece]] = [[]]
    after_return = False
    for piece in pieces:
        text = piece.text.removeprefix("\n") if after_return else piece.text
        after_return = piece.text.endswith("\r")
        for number, part in enumerate(re.split(r"\r\n?|\n", text)):
            if number:
                lines.append([])
            if part:
                lines[-1].append(piece._replace(text=part))
    return lines if lines[-1] else lines[:-1]
