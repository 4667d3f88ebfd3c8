"""Reads the values that an existing test holds at its end, so that `fix` can add an assertion on one."""

from __future__ import annotations

import builtins
import contextlib
from collections.abc import Iterator
from typing import Any

from ..channel import Channel
from ..fix_protocol import READ_VALUES, ValueCheck
from . import readings
from .callees import FileOwners
from .effects import Effects, Forbidden
from .jitter import jittering
from .limits import Overdue, limited

_SECONDS = 1.0


@contextlib.contextmanager
def reading_tests(channel: Channel, owners: FileOwners, jitter: int) -> Iterator[None]:
    """Provide the function that the engine has put at the end of the tests. `jitter` is 0, 1 or -1."""
    effects = Effects(owners.root)

    def read(key: str, roots: list[str], space: dict[str, Any]) -> None:
        checks: list[ValueCheck] = []
        with contextlib.suppress(Overdue, Forbidden), limited(_SECONDS), effects.forbidden():
            roots = readings.with_getters(space, roots, owners)
            for expression, root, depth in readings.expressions(space, roots, owners):
                with contextlib.suppress(Exception):
                    if found := readings.reading(eval(expression, space)):
                        checks.append({**found, "expression": expression, "root": root, "depth": depth})
        channel.send({"event": "replayed", "answer": {"key": key, "checks": checks}})

    setattr(builtins, READ_VALUES, read)
    with jittering(jitter) if jitter else contextlib.nullcontext():
        yield
