"""Pairs mutants where both reports hold the source: the same edit to the same statement."""

from bisect import bisect_right
from collections.abc import Callable, Hashable, Mapping
from functools import cache, partial
from operator import attrgetter

from mutascope.report.comparison.alignment import align
from mutascope.report.comparison.compared_file import ComparedFile, StatementEdit
from mutascope.report.comparison.excerpts import name_of
from mutascope.report.comparison.pairing import Pairing
from mutascope.report.model import Lack

_MAX_LINE = 2000
_START, _END = attrgetter("start"), attrgetter("end")
_PLACE_AND_EDIT = attrgetter("start", "end", "operator", "replacement", "description")


class _Side:
    """Computes pairing keys for one report's mutants. `places` maps its statements to those of the head."""

    def __init__(self, code: ComparedFile, places: Mapping[int, int], doubtful: set[int]) -> None:
        self._code, self._places, self._mutants = code, places, code.file.mutants
        self._doubtful = doubtful
        # This must not refer to `self`: a cycle would leave both reports to the garbage collector.
        self.edit = cache(lambda number: code.edit(code.file.mutants[number]))

    def in_same_text(self, numbers: list[int]) -> list[Hashable | None]:
        """The keys for mutants whose statement's text is unchanged. Nearly all pair by these.

        This tokenises nothing, and takes all the mutants in one call, to be quick.
        """
        mutants, lines = [self._mutants[number] for number in numbers], self._code.lines
        lows, highs = lines.offsets(map(_START, mutants)), lines.offsets(map(_END, mutants))
        statements, starts = self._code.outline.statements, self._code.outline.starts
        keys: list[Hashable | None] = []
        for mutant, low, high in zip(mutants, lows, highs, strict=True):
            at = bisect_right(starts, low) - 1
            place = self._places.get(at)
            if place is None or high > statements[at].end:
                keys.append(None)
            else:
                keys.append((place, statements[at].text, low - starts[at], high - low, name_of(mutant)))
        return keys

    def by_operator_and_edit(self, number: int) -> Hashable | None:
        return self._located(self.edit(number), self._mutants[number].operator)

    def by_edit(self, number: int) -> Hashable | None:
        return self._located(self.edit(number))

    def by_operator_and_span(self, number: int) -> Hashable | None:
        mutant = self._mutants[number]
        return self._located(self._code.edit(mutant, with_replacement=False), mutant.operator)

    def in_same_item(self, number: int) -> Hashable | None:
        """The key for an unchanged default, keyword argument or dict item in a changed statement."""
        edit = self.edit(number)
        item = self._code.outline.item_at(edit.statement, edit.at) if edit else None
        return self._in_edited(edit, *item) if edit and item else None

    def on_same_line(self, number: int) -> Hashable | None:
        """The key for an unchanged line in a changed statement, such as a row of a table."""
        edit, start = self.edit(number), self._mutants[number].start
        line = self._code.lines.lines[start.line - 1] if start.line <= len(self._code.lines.lines) else ""
        if not edit or len(line) > _MAX_LINE:
            return None
        return self._in_edited(edit, line.strip().rstrip(","), start.column - len(line) + len(line.lstrip()))

    def _located(self, edit: StatementEdit | None, operator: str = "") -> Hashable | None:
        if not edit or edit.statement.number not in self._places:
            return None
        return self._places[edit.statement.number], edit.at, edit.effect, operator

    def _in_edited(self, edit: StatementEdit, *where: Hashable) -> Hashable | None:
        statement = edit.statement
        if statement.number in self._places or statement.number in self._doubtful:
            return None
        return statement.scope, self._code.outline.words(statement)[:2], where, edit.effect


def pair_by_source(pairing: Pairing, old: ComparedFile, new: ComparedFile) -> None:
    if old.file.source == new.file.source:
        pairing.pair_listed(
            list(map(_PLACE_AND_EDIT, pairing.olds)), list(map(_PLACE_AND_EDIT, pairing.news))
        )
    if not pairing.is_open:
        return
    moved, doubtful = align(old.outline, new.outline)
    in_place = {place: place for place in moved.values()}
    sides = _Side(old, moved, doubtful[0]), _Side(new, in_place, doubtful[1])

    def pair(key: Callable[[_Side, int], Hashable | None], only_if_even: bool = False) -> None:
        pairing.pair(partial(key, sides[0]), partial(key, sides[1]), only_if_even)

    pairing.pair_listed(sides[0].in_same_text(pairing.left[0]), sides[1].in_same_text(pairing.left[1]))
    for key in (_Side.by_operator_and_edit, _Side.by_edit):
        pair(key)
    for key in (_Side.in_same_item, _Side.on_same_line):
        pair(key, only_if_even=True)
    left = [(side, number) for side in (0, 1) for number in pairing.left[side]] if pairing.is_open else []
    if len({Lack.REPLACEMENT in (old, new)[side].file.mutants[number].lacks for side, number in left}) > 1:
        pair(_Side.by_operator_and_span, only_if_even=True)
        _doubt_the_undescribed(pairing)
    for side, number in left:
        edit = sides[side].edit(number)
        if edit and edit.statement.number in doubtful[side]:
            pairing.doubtful[side].add(number)


def _doubt_the_undescribed(pairing: Pairing) -> None:
    """Marks all unpaired mutants as doubtful if one report gives replacement code and the other does not."""
    kinds = [
        {Lack.REPLACEMENT in mutants[number].lacks for number in left}
        for mutants, left in zip((pairing.olds, pairing.news), pairing.left, strict=True)
    ]
    if all(kinds) and kinds[0].isdisjoint(kinds[1]):
        for doubtful, left in zip(pairing.doubtful, pairing.left, strict=True):
            doubtful.update(left)
