"""One file of a report, with its mutants expressed as token edits to its statements."""

from collections.abc import Hashable
from functools import cached_property
from itertools import islice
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
    #: The index of the first token that changes, counted from the statement's start.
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

    def edit(self, mutant: Mutant, with_replacement: bool = True) -> StatementEdit | None:
        outline, text = self.outline, self.file.source
        if not outline.statements:
            return None
        low, high = self.lines.offset(mutant.start), self.lines.offset(mutant.end)
        statement, first = outline.token_after(low)
        tokens = list(islice(outline.tokens_from(statement, first, high), 2 * _MAX_TOKENS + 1))
        if len(tokens) > 2 * _MAX_TOKENS:
            tokens[_MAX_TOKENS:] = list(islice(outline.tokens_before(high), _MAX_TOKENS))[::-1]
        old = tuple(token.text for token in tokens)
        if not with_replacement:
            return StatementEdit(statement, first, old)
        if Lack.REPLACEMENT in mutant.lacks:
            return StatementEdit(statement, first, (old, mutant.operator, mutant.description))
        start, end = (min(low, tokens[0].start), max(high, tokens[-1].end)) if old else (low, high)
        if (low - start) + (end - high) > _MAX_CHARACTERS:
            return StatementEdit(statement, first, (low - start, high - low, mutant.replacement))
        new = words(text[start:low] + mutant.replacement + text[high:end], self.language)
        shared, removed, added = differing(old, new)
        if not removed and not added:  # it changes only parentheses or commas
            return StatementEdit(statement, first, (old, "".join(mutant.replacement.split())))
        return StatementEdit(statement, first + shared, (removed, added))
