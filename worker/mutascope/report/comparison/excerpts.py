"""Extracts what is known of each mutant and its surroundings from a report that has no source."""

from collections.abc import Hashable
from functools import lru_cache
from itertools import chain, groupby
from typing import NamedTuple

from mutascope.report.comparison.compared_file import ComparedFile
from mutascope.report.diff import differing, hunk, marked_lines, split_rows
from mutascope.report.model import Lack, Mutant
from mutascope.syntax.tokens import words

_NEIGHBOURS = 12
_MAX_LINE = 2000

Words = tuple[Hashable, ...]


class Excerpt(NamedTuple):
    #: The tokens removed and added. Without a diff (see `shows_edit`), the tool's name for the edit, or None.
    edit: Hashable | None
    shows_edit: bool
    #: Whether the fields below hold tokens of code. Otherwise they hold the edits of neighbouring mutants.
    has_text: bool
    #: The tokens of the changed lines, and of the context lines above and below them.
    own: Words
    above: Words
    below: Words
    #: The tokens before and after the edit, regardless of line breaks.
    left: Words
    right: Words


def excerpts(code: ComparedFile) -> list[Excerpt]:
    mutants = code.file.mutants
    found: dict[int, Excerpt] = {}
    lines = [list(group) for _, group in groupby(in_order(code), lambda number: mutants[number].start.line)]
    names = [name_of(mutants[number]) for line in lines for number in line]
    for line in lines:
        start, end = len(found), len(found) + len(line)
        own = (hash(tuple(names[start:end])),)
        for at, number in enumerate(line, start):
            if rows := rows_of(code, mutants[number]):
                found[number] = _from_rows(rows, names[at], code.language)
                continue
            left, right = names[max(0, at - _NEIGHBOURS) : at], names[at + 1 : at + 1 + _NEIGHBOURS]
            found[number] = Excerpt(names[at], False, False, own, (), (), tuple(left), tuple(right))
    return [found[number] for number in range(len(mutants))]


def in_order(code: ComparedFile) -> list[int]:
    mutants = code.file.mutants
    return sorted(range(len(mutants)), key=lambda n: (mutants[n].start, mutants[n].replacement))


def rows_of(code: ComparedFile, mutant: Mutant) -> list[str]:
    """Returns the mutant's lines as in a unified diff, or none if they are unknown."""
    if mutant.hunk:
        return mutant.hunk.split("\n")
    if set(mutant.lacks) - {Lack.OPERATOR} or not code.file.source.strip():
        return []
    return marked_lines(code.lines, hunk(code.lines, mutant.start, mutant.end, mutant.replacement))


def row_words(rows: list[str], language: str) -> tuple[str, ...]:
    """Tokenises each diff line separately, since a hunk may begin inside a string."""
    return tuple(chain.from_iterable(_line_words(row[1:_MAX_LINE].rstrip(), language) for row in rows))


_line_words = lru_cache(4096)(words)


def name_of(mutant: Mutant) -> Hashable | None:
    """Returns a key for the edit that needs no code, or None if the report does not describe it."""
    is_named = mutant.description or Lack.OPERATOR not in mutant.lacks or Lack.REPLACEMENT not in mutant.lacks
    return (mutant.operator, mutant.description, mutant.replacement) if is_named else None


def _from_rows(rows: list[str], name: Hashable | None, language: str) -> Excerpt:
    top, middle, bottom = split_rows(rows)
    if not middle:
        own = row_words(rows, language)
        return Excerpt(name, False, True, own, (), (), own, ())
    above, below = row_words(top, language), row_words(bottom, language)
    old = row_words([row for row in middle if not row.startswith("+")], language)
    new = row_words([row for row in middle if not row.startswith("-")], language)
    at, removed, added = differing(old, new)
    edit = (removed, added) if removed or added else "".join("".join(middle).split())
    return Excerpt(edit, True, True, old, above, below, above + old[:at], old[at + len(removed) :] + below)
