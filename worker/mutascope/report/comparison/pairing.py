"""Pairs the mutants of one file in two reports, in rounds from the surest key to the loosest."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable

from mutascope.report.model import Mutant

#: From a mutant's position in its file's list to what it must share with its partner, or None.
Key = Callable[[int], Hashable | None]


def shared_keys(numbers: Iterable[Iterable[int]], *keys: Key) -> list[tuple[list[int], list[int]]]:
    """Of two sides' numbers, the groups that have a key in common across the sides."""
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
        #: Those left over that may have a partner all the same.
        self.doubtful: tuple[set[int], set[int]] = set(), set()

    @property
    def is_open(self) -> bool:
        return all(self.left)

    def groups(self, old_key: Key, new_key: Key) -> list[tuple[list[int], list[int]]]:
        """Of the unpaired, those that share a key across the sides."""
        return shared_keys(self.left, old_key, new_key) if self.is_open else []

    def pair(self, old_key: Key, new_key: Key, only_if_even: bool = False) -> None:
        """Twins pair up in their order. With `only_if_even`, not where one of them is missing."""
        groups = self.groups(old_key, new_key)
        sure = (group for group in groups if not only_if_even or len(group[0]) == len(group[1]))
        self.add([pair for olds, news in sure for pair in zip(olds, news, strict=False)])

    def add(self, pairs: list[tuple[int, int]]) -> None:
        self.pairs += pairs
        for side, left in enumerate(self.left):
            taken = {pair[side] for pair in pairs}
            left[:] = [number for number in left if number not in taken]
