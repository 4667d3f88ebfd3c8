"""What is known of a mutant and its surroundings when the source is not."""

from collections.abc import Hashable
from functools import lru_cache
from itertools import chain, groupby
from typing import NamedTuple

from mutascope.report.comparison.by_source import Code
from mutascope.report.comparison.tokens import difference, words
from mutascope.report.diff import hunk, marked_lines
from mutascope.report.model import Lack, Mutant

_NEIGHBOURS = 12
_MAX_LINE = 2000

Words = tuple[Hashable, ...]


class Excerpt(NamedTuple):
    #: The words removed and added; failing that, the tool's name for the edit; failing that, None.
    edit: Hashable | None
    shows_edit: bool
    #: Whether the following are words of code. Otherwise they are the edits of other mutants.
    has_text: bool
    #: The changed lines, and the lines around them.
    own: Words
    above: Words
    below: Words
    #: What comes before and after the edit, whatever the line breaks.
    left: Words
    right: Words


def excerpts(code: Code) -> list[Excerpt]:
    mutants, language = code.file.mutants, code.file.language
    by_line = [tuple(map(_name, group)) for _, group in groupby(mutants, lambda mutant: mutant.start.line)]
    names = list(chain.from_iterable(by_line))
    found: list[Excerpt] = []
    for line in by_line:
        start, end = len(found), len(found) + len(line)
        above, below = (
            tuple(names[max(0, start - _NEIGHBOURS) : start]),
            tuple(names[end : end + _NEIGHBOURS]),
        )
        own = (hash(line),)
        for at in range(start, end):
            if rows := rows_of(code, mutants[at]):
                found.append(_from_rows(rows, names[at], language))
                continue
            left, right = names[max(0, at - _NEIGHBOURS) : at], names[at + 1 : at + 1 + _NEIGHBOURS]
            found.append(Excerpt(names[at], False, False, own, above, below, tuple(left), tuple(right)))
    return found


def rows_of(code: Code, mutant: Mutant) -> list[str]:
    """Its lines as in a unified diff."""
    if mutant.hunk:
        return mutant.hunk.split("\n")
    if set(mutant.lacks) - {Lack.OPERATOR} or not code.file.source.strip():
        return []
    return marked_lines(code.lines, hunk(code.lines, mutant.start, mutant.end, mutant.replacement))


def row_words(rows: list[str], language: str) -> tuple[str, ...]:
    """Line by line, since a hunk may begin inside a string."""
    return tuple(chain.from_iterable(_line_words(row[1:_MAX_LINE].rstrip(), language) for row in rows))


_line_words = lru_cache(4096)(words)


def _name(mutant: Mutant) -> Hashable | None:
    is_named = mutant.description or Lack.OPERATOR not in mutant.lacks
    return (mutant.operator, mutant.description) if is_named else None


def _from_rows(rows: list[str], name: Hashable | None, language: str) -> Excerpt:
    changed = [number for number, row in enumerate(rows) if row.startswith(("-", "+"))]
    if not changed:
        own = row_words(rows, language)
        return Excerpt(name, False, True, own, (), (), own, ())
    middle = rows[changed[0] : changed[-1] + 1]
    above, below = row_words(rows[: changed[0]], language), row_words(rows[changed[-1] + 1 :], language)
    old = row_words([row for row in middle if not row.startswith("+")], language)
    new = row_words([row for row in middle if not row.startswith("-")], language)
    at, removed, added = difference(old, new)
    edit = (removed, added) if removed or added else "".join("".join(middle).split())
    return Excerpt(edit, True, True, old, above, below, above + old[:at], old[at + len(removed) :] + below)
