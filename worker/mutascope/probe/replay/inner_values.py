"""Sums up a function's variables, which shows whether a mutant changed a value that no result reveals."""

from __future__ import annotations

import contextlib
import zlib
from collections import Counter
from types import FrameType
from typing import Any

from . import readings

#: Only the first calls of each function are looked at.
_CALLS = 6


class InnerValues:
    def __init__(self) -> None:
        #: A checksum by the function's name.
        self.sums: dict[str, int] = {}
        self._calls: Counter[str] = Counter()

    def note_return(self, frame: FrameType, result: Any) -> None:
        name = frame.f_code.co_name
        self._calls[name] += 1
        if self._calls[name] > _CALLS:
            return
        with contextlib.suppress(Exception):
            own = getattr(frame.f_locals.get("self"), "__dict__", {})
            values = [*frame.f_locals.values(), *own.values(), result]
            numbers = [each.get("values", each.get("text")) for each in map(readings.reading, values) if each]
            self.sums[name] = zlib.crc32(repr(numbers).encode(), self.sums.get(name, 0))
