"""Pairs mutants where neither report has any code, but only the order of its edits."""

from collections import Counter
from collections.abc import Hashable

from mutascope.report.comparison.code import Code
from mutascope.report.comparison.excerpts import Excerpt, in_order
from mutascope.report.comparison.pairing import Key, Pairing


def pair_by_names(
    pairing: Pairing, old: Code, new: Code, sides: tuple[list[Excerpt], list[Excerpt]], is_whole: bool
) -> None:
    """`is_whole`: both list every mutant, so that their neighbours are known."""
    olds, news = orders = in_order(old), in_order(new)
    names = [[sides[side][number].edit for number in orders[side]] for side in (0, 1)]
    if names[0] == names[1] or is_whole:
        head, tail = _common_start(*names), _common_start(names[0][::-1], names[1][::-1])
        # Where the two overlap, any of a run of like edits may be the one that has come or gone.
        overlap = 0 if names[0] == names[1] else max(0, head + tail - min(len(olds), len(news)))
        places = [*range(head - overlap), *(-1 - at for at in range(tail - overlap) if names[0] != names[1])]
        pairing.add([(olds[at], news[at]) for at in places if names[0][at] is not None])

    def key(side: int) -> Key:
        marks: list[Hashable] = [
            (each.edit, each.left[-8:], each.right[:8]) if is_whole else (each.edit, mutant.start)
            for each, mutant in zip(sides[side], (old, new)[side].file.mutants, strict=True)
        ]
        return _if_unique(marks, sides[side])

    pairing.pair(key(0), key(1))
    if is_whole:
        by_name = [_if_unique([(each.edit, each.own) for each in side], side) for side in sides]
        pairing.pair(by_name[0], by_name[1])


def _common_start(one: list[Hashable], other: list[Hashable]) -> int:
    differing = (at for at, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1])
    return next(differing, min(len(one), len(other)))


def _if_unique(marks: list[Hashable], side: list[Excerpt]) -> Key:
    tally = Counter(marks)
    return lambda n: marks[n] if tally[marks[n]] == 1 and side[n].edit is not None else None
