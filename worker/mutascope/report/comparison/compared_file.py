"""One file of a report, with its mutants expressed as token edits to its statements."""

from bisect import bisect_left, bisect_right
from collections.abc import Hashable
from functools import cached_property
from typing import NamedTuple

from mutascope.report.comparison.statements import Outline, OutlineStatement
from mutascope.report.diff import differing
from mutascope.report.lines import Lines
from mutascope.report.model import FileReport, Lack, Mutant
from mutascope.syntax.tokens import words

#: Limits on work: a span of over twice _MAX_TOKENS is compared by its two ends, and an edit within a huge
#: token, such as a long string, is compared as raw text.
_MAX_TOKENS, _MAX_CHARACTERS = 400, 20_000


class StatementEdit(NamedTuple):
    statement: OutlineStatement
    #: The first token that changes.
    at: int
    effect: Hashable


class ComparedFile:
    """Splits a file into lines and statements lazily, since most files need neither."""

    def __init__(self, file: FileReport) -> None:
        self.file = file
        name = file.language.lower()
        self.language = "python" if name in ("py", "python3") else name

    @cached_property
    def lines(self) -> Lines:
        return Lines(self.file.source)

    @cached_property
    def outline(self) -> Outline:
        return Outline(self.file.source, self.language)

    @cached_property
    def _starts(self) -> list[int]:
        return [statement.span[0] for statement in self.outline.statements]

    def spot(self, mutant: Mutant) -> tuple[OutlineStatement, int, int] | None:
        """Returns the statement that contains the whole mutant, and the mutant's offsets within it."""
        low, high = self.lines.offset(mutant.start), self.lines.offset(mutant.end)
        place = bisect_right(self._starts, low)
        statement = self.outline.statements[place - 1] if place else None
        if not statement or high > statement.span[1]:
            return None
        return statement, low - statement.span[0], high - statement.span[0]

    def edit(self, mutant: Mutant, with_replacement: bool = True) -> StatementEdit | None:
        tokens, text = self.outline.tokens, self.file.source
        if not tokens:
            return None
        low, high = self.lines.offset(mutant.start), self.lines.offset(mutant.end)
        first = bisect_right(tokens, low, key=lambda token: token.end)
        stop = max(first, bisect_left(tokens, high, key=lambda token: token.start))
        statements = self.outline.statements
        statement = statements[bisect_right(statements, first, key=lambda each: each.first) - 1]
        is_long = stop - first > 2 * _MAX_TOKENS
        span = tokens[first : first + _MAX_TOKENS] + tokens[stop - _MAX_TOKENS : stop] if is_long else None
        old = tuple(token.text for token in span or tokens[first:stop])
        if not with_replacement:
            return StatementEdit(statement, first, old)
        if Lack.REPLACEMENT in mutant.lacks:
            return StatementEdit(statement, first, (old, mutant.operator, mutant.description))
        start, end = (min(low, tokens[first].start), max(high, tokens[stop - 1].end)) if old else (low, high)
        if (low - start) + (end - high) > _MAX_CHARACTERS:
            return StatementEdit(statement, first, (low - start, high - low, mutant.replacement))
        new = words(text[start:low] + mutant.replacement + text[high:end], self.language)
        shared, removed, added = differing(old, new)
        if not removed and not added:  # it changes only parentheses or commas
            return StatementEdit(statement, first, (old, "".join(mutant.replacement.split())))
        return StatementEdit(statement, first + shared, (removed, added))
