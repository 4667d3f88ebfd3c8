"""Pairs mutants where a report lacks the source, by the code around each edit or by the edits' order."""

from collections import Counter
from collections.abc import Callable, Hashable

from mutascope.report.comparison.compared_file import ComparedFile
from mutascope.report.comparison.excerpts import Excerpt, excerpts, in_order
from mutascope.report.comparison.pairing import Key, Pairing
from mutascope.report.model import DETECTED


def pair_by_names(
    pairing: Pairing,
    old: ComparedFile,
    new: ComparedFile,
    sides: tuple[list[Excerpt], list[Excerpt]],
    is_whole: bool,
) -> None:
    """Pairs mutants by the order of their edits. `is_whole` says that both reports list every mutant."""
    olds, news = orders = in_order(old), in_order(new)
    names = [[sides[side][number].edit for number in orders[side]] for side in (0, 1)]
    if names[0] == names[1] or is_whole:
        head, tail = _common_start(*names), _common_start(names[0][::-1], names[1][::-1])
        # If the common prefix and suffix overlap (AA to AAA), we cannot tell which duplicate was added.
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


_MAX_TRIED = 250_000

_Rule = Callable[[Excerpt], Hashable | None]


def _on_its_line(each: Excerpt) -> Hashable:
    return each.own, len(each.left) - len(each.above) if each.shows_edit else 0


#: Keys for the code around an edit, strictest first: both sides, ignoring line breaks, then one side.
_RULES: tuple[_Rule, ...] = (
    lambda each: (_on_its_line(each), each.above[-12:], each.below[:12]),
    lambda each: (each.left[-8:], each.right[:8]),
    lambda each: (_on_its_line(each), each.above[-6:]) if each.above else None,
    lambda each: (_on_its_line(each), each.below[:6]) if each.below else None,
)


def pair_by_excerpt(
    pairing: Pairing, old: ComparedFile, new: ComparedFile, whole_sides: int, is_one_tool: bool
) -> None:
    """Pairs mutants by the code around them. `whole_sides` counts the reports that list every mutant."""
    sides, mutants = (excerpts(old), excerpts(new)), (pairing.olds, pairing.news)
    has_functions = is_one_tool and all(any(mutant.function for mutant in side) for side in mutants)

    def keys(rule: _Rule, by_edit: bool = True, needs_text: bool = False) -> tuple[Key, Key]:
        def key(side: int, number: int) -> Hashable | None:
            each = sides[side][number]
            is_usable = (each.edit is not None or not by_edit) and (each.has_text or not needs_text)
            place = rule(each) if is_usable else None
            if place is None:
                return None
            return by_edit and each.edit, has_functions and mutants[side][number].function, place

        return lambda number: key(0, number), lambda number: key(1, number)

    if not any(each.has_text for side in sides for each in side):
        pair_by_names(pairing, old, new, sides, is_whole=whole_sides == 2)
    for rule in (*_RULES, _on_its_line) if whole_sides or has_functions else _RULES:
        pairing.pair(*keys(rule, needs_text=True), only_if_even=True)
    if is_one_tool:
        _pair_with_unshown_kills(pairing, sides, keys(lambda each: each.own, by_edit=False, needs_text=True))
    for rule in (_on_its_line, lambda each: (each.left[-2:], each.right[:2]) if each.has_text else ()):
        for group in pairing.groups(*keys(rule)):
            for doubtful, numbers in zip(pairing.doubtful, group, strict=True):
                doubtful.update(numbers)
    _doubt_the_incomparable(pairing, sides)
    _doubt_the_rewrapped(pairing, sides)


def _pair_with_unshown_kills(
    pairing: Pairing, sides: tuple[list[Excerpt], list[Excerpt]], by_line: tuple[Key, Key]
) -> None:
    """Pairs survivors with killed mutants on the same line, for formats that omit a killed mutant's edit."""
    pairs: list[tuple[int, int]] = []
    for group in pairing.groups(*by_line):
        for side, mutants in enumerate((pairing.olds, pairing.news)):
            shown = [number for number in group[1 - side] if sides[1 - side][number].shows_edit]
            kills = group[side]
            is_hidden = all(mutants[n].status in DETECTED and not sides[side][n].shows_edit for n in kills)
            if is_hidden and len(shown) <= len(kills):
                pairs += zip(shown, kills, strict=False) if side else zip(kills, shown, strict=False)
    pairing.add(pairs)


def _doubt_the_incomparable(pairing: Pairing, sides: tuple[list[Excerpt], list[Excerpt]]) -> None:
    """Marks a mutant as doubtful if its partner may be unrecognisable: one has a diff, the other a name."""

    def kind(each: Excerpt) -> bool | None:
        return None if each.edit is None else each.shows_edit

    for side in (0, 1):
        lines: dict[bool | None, set[Hashable]] = {}
        for number in pairing.left[1 - side]:
            other = sides[1 - side][number]
            lines.setdefault(kind(other), set()).add(other.own if other.has_text else None)
        for number in pairing.left[side]:
            each = sides[side][number]
            rivals = (known for other, known in lines.items() if other is None or other != kind(each))
            if any(not each.has_text or None in known or each.own in known for known in rivals):
                pairing.doubtful[side].add(number)


def _doubt_the_rewrapped(pairing: Pairing, sides: tuple[list[Excerpt], list[Excerpt]]) -> None:
    """Marks a mutant as doubtful if the other report may have the same edit on a rewrapped line."""

    def key(side: int) -> Key:
        return lambda n: (
            (sides[side][n].shows_edit and sides[side][n].edit) if sides[side][n].has_text else None
        )

    for group in pairing.groups(key(0), key(1)):
        lines = [
            {n: "".join(f"{word}\n" for word in sides[side][n].own) for n in group[side]} for side in (0, 1)
        ]
        is_too_many = len(group[0]) * len(group[1]) > _MAX_TRIED
        for side in (0, 1):
            others = set(lines[1 - side].values())
            for number, line in lines[side].items():
                if is_too_many or any(line in other or other in line for other in others):
                    pairing.doubtful[side].add(number)
