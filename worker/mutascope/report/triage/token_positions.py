"""Positions in Python code, counted in the tokens that a formatter neither adds nor removes."""

import keyword
import re
from bisect import bisect_left

from mutascope.report.triage.code_units import digest
from mutascope.syntax.tokens import lex

#: Strings and numbers count only by their kind, since a formatter may respell them.
_KINDS = {"string": '"', "number": "0"}
_FORMATTED = re.compile("[rR]?[fF]")
_Span = tuple[int, int]


class TokenPositions:
    """Converts offsets in `text[start:end]` to positions that reformatting does not change."""

    def __init__(self, text: str, start: int, end: int) -> None:
        self._text = text
        #: The spans of each token that formatters keep. Adjacent string literals are one token of many spans.
        self._pieces: list[list[_Span]] = []
        #: The offsets of commas, grouping parentheses and the ends of statements.
        self._layout: list[int] = []
        #: The spans of comments and docstrings.
        self._prose: list[_Span] = []
        self._spellings: dict[int, str] = {}
        #: A digest of the significant tokens. Positions are comparable only while it is the same.
        self.outline = digest(*self._read(start, end))
        self._starts = [pieces[0][0] for pieces in self._pieces]
        self._prose.sort()

    def of(self, low: int, high: int) -> tuple[object, ...] | None:
        """Returns a span's position, or None if it is in a comment or docstring, or is only punctuation."""
        if self._is_prose(low) or self._is_prose(high):
            return None
        first, last = self._at(low), self._at(high)
        if first != last:
            return first, last
        if low < high:
            return None
        # Count layout tokens too, since inserting after `(a + b)` differs from inserting after `b`.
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
        pieces = self._pieces[count - 1] if count else []
        if not pieces or offset >= pieces[-1][1]:
            return (count,)
        if count not in self._spellings:
            self._spellings[count] = digest(*(self._text[a:b].replace("'", '"') for a, b in pieces))
        piece = bisect_left(pieces, (offset, 0)) - 1
        return count, self._spellings[count], piece, min(offset, pieces[piece][1]) - pieces[piece][0]

    def _read(self, start: int, end: int) -> list[str]:
        words: list[str] = []
        #: For each open bracket, whether it is significant. Parentheses that only group are not.
        brackets: list[bool] = []
        last, is_operand, statement = "\n", False, 0
        for token in lex(self._text, "python", start, end):
            kind, span = token.lastgroup or "", token.span()
            word = _KINDS.get(kind, token[0])
            if kind == "comment":
                self._prose.append(span)
            if kind in ("comment", "continuation") or (word == "\n" and (brackets or last == "\n")):
                continue
            counts = word not in (",", ";", "\n")
            if word in ("(", "[", "{"):
                counts = word != "(" or is_operand
                brackets.append(counts)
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
            is_value = kind in ("name", "number", "string") and not keyword.iskeyword(word)
            last, is_operand = word, is_value or word in (")", "]", "}")
        self._drop_docstring(words, statement)
        return words

    def _drop_docstring(self, words: list[str], statement: int) -> bool:
        """Removes the statement that starts at index `statement` if it is a docstring, and says if it was."""
        if words[statement:] != ['"']:
            return False
        if any(_FORMATTED.match(self._text, start) for start, _ in self._pieces[-1]):
            return False
        words.pop()
        self._prose += self._pieces.pop()
        return True
