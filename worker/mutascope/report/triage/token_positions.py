"""Places in Python code, counted in the tokens that a formatter neither adds nor removes.

The standard library's tokenizer would not do: it cuts f-strings differently from version to version.
"""

import keyword
import re
from bisect import bisect_left
from collections.abc import Iterator

from mutascope.report.triage.code_units import digest

_TOKEN = re.compile(
    r"""(?P<comment>\#[^\n]*)
    |(?P<string>(?:[bfBF][rR]?|[rR][bfBF]?|[uU])?
        (?:\"\"\"(?:\\.?|[^\\])*?(?:\"\"\"|\Z)|'''(?:\\.?|[^\\])*?(?:'''|\Z)
        |"(?:\\.|[^"\\\n])*+"?|'(?:\\.|[^'\\\n])*+'?))
    |(?P<number>\.?[0-9](?:[eE][-+]|[\w.])*+)
    |(?P<name>(?:\w+|[^\x00-\x7f])++)
    |(?P<joint>\\\n)
    |(?P<sign>[^ \t\f])""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
#: A formatter respells these.
_KINDS = {"string": '"', "number": "0"}
_FORMATTED = re.compile("[rR]?[fF]")
_Span = tuple[int, int]


def tokens(text: str, start: int, end: int) -> Iterator[tuple[str, str, _Span]]:
    """Kind, text and span. Line breaks are signs."""
    return ((each.lastgroup or "", each[0], each.span()) for each in _TOKEN.finditer(text, start, end))


class TokenPositions:
    """Of the code from `start` to `end`."""

    def __init__(self, text: str, start: int, end: int) -> None:
        self._text = text
        #: Each token that counts, as its pieces. Only adjacent strings give more than one.
        self._pieces: list[list[_Span]] = []
        #: Where commas, grouping brackets and the ends of statements are.
        self._layout: list[int] = []
        #: Comments and docstrings.
        self._prose: list[_Span] = []
        self._spellings: dict[int, str] = {}
        #: Places mean the same only while this stays the same.
        self.outline = digest(*self._read(start, end))
        self._starts = [pieces[0][0] for pieces in self._pieces]
        self._prose.sort()

    def of(self, low: int, high: int) -> tuple[object, ...] | None:
        """None for a span that lies in what does not count."""
        if self._is_prose(low) or self._is_prose(high):
            return None
        first, last = self._at(low), self._at(high)
        if first != last:
            return first, last
        if low < high:
            return None
        # What is inserted after `(a + b)` is not inserted after `b`.
        before = bisect_left(self._starts, low)
        since = self._pieces[before - 1][-1][1] if before else 0
        return first, bisect_left(self._layout, low) - bisect_left(self._layout, since)

    def is_within_token(self, offset: int) -> bool:
        if not (count := bisect_left(self._starts, offset)):
            return False
        pieces = self._pieces[count - 1]
        return offset < pieces[bisect_left(pieces, (offset, 0)) - 1][1]

    def _is_prose(self, offset: int) -> bool:
        place = bisect_left(self._prose, (offset, 0))
        return bool(place) and offset < self._prose[place - 1][1]

    def _at(self, offset: int) -> tuple[object, ...]:
        count = bisect_left(self._starts, offset)
        if not count or offset >= (pieces := self._pieces[count - 1])[-1][1]:
            return (count,)
        if count not in self._spellings:
            self._spellings[count] = digest(*(self._text[a:b].replace("'", '"') for a, b in pieces))
        piece = bisect_left(pieces, (offset, 0)) - 1
        return count, self._spellings[count], piece, min(offset, pieces[piece][1]) - pieces[piece][0]

    def _read(self, start: int, end: int) -> list[str]:
        words: list[str] = []
        #: For each open bracket, whether it counts.
        brackets: list[bool] = []
        last, is_operand, statement = "\n", False, 0
        for kind, text, span in tokens(self._text, start, end):
            word = _KINDS.get(kind, text)
            if kind == "comment":
                self._prose.append(span)
            if kind in ("comment", "joint") or (word == "\n" and (brackets or last == "\n")):
                continue
            counts = word not in (",", ";", "\n")
            if word in ("(", "[", "{"):
                brackets.append(counts := word != "(" or is_operand)
            elif word in (")", "]", "}"):
                counts = (brackets.pop() if brackets else True) or last == "("
            if word == last == '"':
                self._pieces[-1].append(span)
            elif counts:
                words.append(word)
                self._pieces.append([span])
            elif word != "\n" or not self._drop_docstring(words, statement):
                self._layout.append(span[0])
            statement = len(words) if word == "\n" else statement
            last, is_operand = (
                word,
                word in (")", "]", "}") or (kind != "sign" and not keyword.iskeyword(word)),
            )
        self._drop_docstring(words, statement)
        return words

    def _drop_docstring(self, words: list[str], statement: int) -> bool:
        """Returns whether the words from `statement` on were one."""
        if words[statement:] != ['"']:
            return False
        if any(_FORMATTED.match(self._text, start) for start, _ in self._pieces[-1]):
            return False
        words.pop()
        self._prose += self._pieces.pop()
        return True
