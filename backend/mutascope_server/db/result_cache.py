"""A thread-safe cache that drops the least recently used entry."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class ResultCache(Generic[T]):
    def __init__(self, size: int) -> None:
        self._size, self._lock = size, threading.Lock()
        self._held: OrderedDict[Hashable, T] = OrderedDict()

    def get(self, key: Hashable) -> T | None:
        with self._lock:
            if (found := self._held.pop(key, None)) is not None:
                self._held[key] = found
            return found

    def put(self, key: Hashable, value: T) -> T:
        with self._lock:
            self._held[key] = value
            if len(self._held) > self._size:
                self._held.popitem(last=False)
        return value

    def made(self, key: Hashable, make: Callable[[], T]) -> T:
        """Return the cached value, or else call `make`. Two threads may both call it, as no lock is held."""
        found = self.get(key)
        return self.put(key, make()) if found is None else found
