"""Pairs mutants where both reports hold the source: the same edit to the same statement."""

from bisect import bisect_left, bisect_right
from collections.abc import Hashable
from functools import cache, cached_property
from typing import NamedTuple

from mutascope.report.comparison.alignment import align
from mutascope.report.comparison.pairing import Key, Pairing
from mutascope.report.comparison.statements import Outline, Statement
from mutascope.report.comparison.tokens import difference, words
from mutascope.report.lines import Lines
from mutascope.report.model import FileReport, Lack, Mutant

#: A longer span is known by its two ends, and a longer token is not read again for each mutant in it.
_MAX_TOKENS, _MAX_CHARACTERS = 400, 20_000


class _Edit(NamedTuple):
    statement: Statement
    #: The first token that changes.
    at: int
    effect: Hashable


class Code:
    """A file of a report, read no further than is needed."""

    def __init__(self, file: FileReport) -> None:
        self.file = file

    @cached_property
    def lines(self) -> Lines:
        return Lines(self.file.source)

    @cached_property
    def outline(self) -> Outline:
        return Outline(self.file.source, self.file.language)

    @cached_property
    def _starts(self) -> list[int]:
        return [statement.span[0] for statement in self.outline.statements]

    def spot(self, mutant: Mutant) -> tuple[Statement, int, int] | None:
        """The statement that holds all of the mutant, and its offsets in that."""
        low, high = self.lines.offset(mutant.start), self.lines.offset(mutant.end)
        place = bisect_right(self._starts, low)
        if not place or high > (statement := self.outline.statements[place - 1]).span[1]:
            return None
        return statement, low - statement.span[0], high - statement.span[0]

    def edit(self, mutant: Mutant) -> _Edit | None:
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
        if Lack.REPLACEMENT in mutant.lacks:
            return _Edit(statement, first, (old, mutant.operator, mutant.description))
        start, end = (min(low, tokens[first].start), max(high, tokens[stop - 1].end)) if old else (low, high)
        if (low - start) + (end - high) > _MAX_CHARACTERS:
            return _Edit(statement, first, (low - start, high - low, mutant.replacement))
        new = words(text[start:low] + mutant.replacement + text[high:end], self.file.language)
        shared, removed, added = difference(old, new)
        if not removed and not added:  # it changes only what words leave out
            return _Edit(statement, first, (old, "".join(mutant.replacement.split())))
        return _Edit(statement, first + shared, (removed, added))


def pair_by_source(pairing: Pairing, old: Code, new: Code) -> None:
    if old.file.source == new.file.source:
        pairing.pair(_by_place(pairing.olds), _by_place(pairing.news))
    if not pairing.is_open:
        return
    moved = align(old.outline, new.outline)
    edits = cache(lambda n: old.edit(pairing.olds[n])), cache(lambda n: new.edit(pairing.news[n]))

    def in_same_text(side: int) -> Key:
        """Most statements have only moved, and then no edit needs to be read."""
        code = (old, new)[side]
        text = cache(lambda start, end: code.file.source[start:end])

        def key(number: int) -> Hashable | None:
            mutant = code.file.mutants[number]
            if not (spot := code.spot(mutant)):
                return None
            place = spot[0].first if side else moved.get(spot[0].first)
            return (
                place,
                text(*spot[0].span),
                spot[1:],
                mutant.operator,
                mutant.replacement,
                mutant.description,
            )

        return key

    def in_statement(side: int, with_operator: bool) -> Key:
        def key(number: int) -> Hashable | None:
            edit = edits[side](number)
            place = edit and (edit.statement.first if side else moved.get(edit.statement.first))
            if edit is None or place is None:
                return None
            operator = (pairing.olds, pairing.news)[side][number].operator if with_operator else ""
            return place, edit.at - edit.statement.first, edit.effect, operator

        return key

    def in_item(side: int) -> Key:
        outline, kept = (old, new)[side].outline, set(moved.values() if side else moved)
        shape = cache(lambda start, end: hash(tuple(token.text for token in outline.tokens[start:end])))

        def key(number: int) -> Hashable | None:
            edit = edits[side](number)
            if edit is None or edit.statement.first in kept or not (item := outline.items.get(edit.at)):
                return None
            return (
                edit.statement.scope,
                edit.statement.words[:2],
                shape(*item),
                edit.at - item[0],
                edit.effect,
            )

        return key

    pairing.pair(in_same_text(0), in_same_text(1))
    for with_operator in (True, False):
        pairing.pair(in_statement(0, with_operator), in_statement(1, with_operator))
    # A default or a keyword argument stays itself when another is added beside it.
    pairing.pair(in_item(0), in_item(1), only_if_even=True)
    _doubt_the_undescribed(pairing)


def _by_place(mutants: list[Mutant]) -> Key:
    def key(number: int) -> Hashable:
        mutant = mutants[number]
        return mutant.start, mutant.end, mutant.operator, mutant.replacement, mutant.description

    return key


def _doubt_the_undescribed(pairing: Pairing) -> None:
    """One report gives replacements and the other does not, so their mutants cannot be told apart."""
    kinds = [
        {Lack.REPLACEMENT in mutants[number].lacks for number in left}
        for mutants, left in zip((pairing.olds, pairing.news), pairing.left, strict=True)
    ]
    if all(kinds) and kinds[0].isdisjoint(kinds[1]):
        for doubtful, left in zip(pairing.doubtful, pairing.left, strict=True):
            doubtful.update(left)
