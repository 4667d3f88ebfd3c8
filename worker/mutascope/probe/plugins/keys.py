"""Gives tests keys that are the same in every process. Parameter ids are not, as they may hold addresses."""

from __future__ import annotations

import functools
from collections import Counter, defaultdict
from typing import Any

from ..system import os

_relative = functools.cache(os.path.relpath)


class KeyAssigner:
    """A pytest plugin that assigns keys. The third case of `test_x` in `t.py` gets `t.py::test_x#2`."""

    def __init__(self, root: str, order: dict[str, str], aside: list[str]) -> None:
        """`order` maps the baseline's keys to node ids. `aside` has the keys of the tests to leave out."""
        self._root, self._order, self._aside = root, order, set(aside)
        self._keys: dict[Any, str] = {}
        self._siblings: Counter[str] = Counter()

    def pytest_itemcollected(self, item: Any) -> None:
        path = _relative(item.path, self._root)  # node ids start at pytest's rootdir, which may differ
        stem = f"{path}::{item.nodeid.partition('::')[2].partition('[')[0]}"
        self._keys[item] = f"{stem}#{self._siblings[stem]}"
        self._siblings[stem] += 1

    def of(self, items: list[Any]) -> dict[str, Any]:
        """Map keys to items. Known node ids keep their keys, as parameters from a set can change order."""
        keys, known = self._keys, {nodeid: key for key, nodeid in self._order.items()}
        families = defaultdict(list)
        for item in items:
            if item not in keys:  # added by a plugin
                self.pytest_itemcollected(item)
            families[keys[item].rpartition("#")[0]].append(item)
        for family in families.values():
            if {known.get(item.nodeid) for item in family} == {keys[item] for item in family}:
                keys.update({item: known[item.nodeid] for item in family})
        return {keys[item]: item for item in items}

    def arrange(self, items: dict[str, Any]) -> tuple[dict[str, Any], bool]:
        """Return the tests to run in the baseline's order, and whether collection matches the baseline's."""
        order, aside = self._order, self._aside
        if items.keys() == order.keys():
            return {key: items[key] for key in order if key not in aside}, True
        # The mutant changed what is collected, so the numbers in keys have shifted. Prefer known node ids.
        ids, aside_ids = set(order.values()), {order[key] for key in aside if key in order}
        return {
            key: item
            for key, item in items.items()
            if item.nodeid not in aside_ids and (key not in aside or item.nodeid in ids)
        }, False
