"""Finds the module-level variables through which other code can reach a changed object.

The test map knows the names that each test file mentions, so these names say which files may see a change.
"""

from __future__ import annotations

import gc
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from .snapshot import Change, Snapshot


class VariableNames:
    def __init__(self, snapshots: Iterable[Snapshot]) -> None:
        self._holders: dict[int, list[Any]] = defaultdict(list)
        for thing in (thing for snapshot in snapshots for thing in snapshot.things):
            for part in gc.get_referents(thing):
                self._holders[id(part)].append(thing)

    def of_change(self, change: Change) -> set[str]:
        if is_namespace(change.thing):
            return set(map(str, change.keys))
        return set(self.of(change.thing))

    def of(self, thing: Any) -> Iterator[str]:
        pending, seen = [thing], {id(thing)}
        for part in pending:
            for holder in self._holders[id(part)]:
                if is_namespace(holder):
                    yield from (str(name) for name, value in list(holder.items()) if value is part)
                elif id(holder) not in seen:
                    seen.add(id(holder))
                    pending.append(holder)


def is_namespace(thing: Any) -> bool:
    return type(thing) is dict and "__spec__" in thing and "__loader__" in thing
