"""Pairs the mutants of one file in two reports, in rounds from the strictest key to the loosest."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from operator import itemgetter

from mutascope.report.model import SURVIVORS, Mutant

#: Takes a mutant's index in its file, and returns what its partner must share, or None to skip it.
Key = Callable[[int], Hashable | None]


def shared_keys(numbers: Iterable[Iterable[int]], *keys: Key) -> list[tuple[list[int], list[int]]]:
    """Groups the indices of both sides by key, and returns the groups that have members on both sides."""
    found: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for side, (own, key) in enumerate(zip(numbers, keys, strict=True)):
        for number in own:
            if (value := key(number)) is not None:
                found[value][side].append(number)
    return [group for group in found.values() if all(group)]


class Pairing:
    def __init__(self, olds: list[Mutant], news: list[Mutant]) -> None:
        self.olds, self.news = olds, news
        self.pairs: list[tuple[int, int]] = []
        self.left = list(range(len(olds))), list(range(len(news)))
        #: The indices of unpaired old and new mutants that may have a partner. Their change is UNKNOWN.
        self.doubtful: tuple[set[int], set[int]] = set(), set()

    @property
    def is_open(self) -> bool:
        return all(self.left)

    def groups(self, old_key: Key, new_key: Key) -> list[tuple[list[int], list[int]]]:
        """Groups the unpaired mutants that share a key with one on the other side."""
        return shared_keys(self.left, old_key, new_key) if self.is_open else []

    def pair(self, old_key: Key, new_key: Key, only_if_even: bool = False) -> None:
        """Pairs mutants with equal keys in order. `only_if_even` skips groups whose sides differ in size."""
        groups = self.groups(old_key, new_key)
        sure = (group for group in groups if not only_if_even or len(group[0]) == len(group[1]))
        self.add([pair for olds, news in sure for pair in zip(olds, news, strict=False)])

    def pair_listed(self, old_keys: list[Hashable | None], new_keys: list[Hashable | None]) -> None:
        """Like `pair`, given the key of each unpaired mutant. It is much quicker if no key repeats."""
        partners = dict(zip(new_keys, self.left[1], strict=True))
        partners.pop(None, None)
        if len(partners) + new_keys.count(None) < len(new_keys):
            sides = zip(self.left, (old_keys, new_keys), strict=True)
            olds, news = (dict(zip(*side, strict=True)) for side in sides)
            self.pair(olds.get, news.get)
            return
        found = zip(self.left[0], [partners.pop(key, None) for key in old_keys], strict=True)
        self.add([(old, new) for old, new in found if new is not None])

    def add(self, pairs: list[tuple[int, int]]) -> None:
        self.pairs += pairs
        for side, left in enumerate(self.left):
            taken = set(map(itemgetter(side), pairs))
            left[:] = [number for number in left if number not in taken]

    def lone_survivors(self, side: int) -> Iterator[tuple[Mutant, bool]]:
        """Yields each unpaired survivor of a side (0 is the old one), and whether it surely is alone."""
        mutants = self.news if side else self.olds
        for number in self.left[side]:
            if mutants[number].status in SURVIVORS:
                yield mutants[number], number not in self.doubtful[side]
