"""Reads the values that an existing test holds at its end, so that `fix` can add an assertion on one."""

from __future__ import annotations

import builtins
import contextlib
from collections.abc import Iterator
from typing import Any

from ..channel import Channel
from ..fix_protocol import READ_VALUES, ValueCheck
from . import machine, readings
from .callees import FileOwners
from .effects import ENVIRONMENT, Effects, Forbidden
from .jitter import jittering
from .limits import Overdue, limited

_SECONDS = 1.0


@contextlib.contextmanager
def reading_tests(channel: Channel, owners: FileOwners, jitter: int) -> Iterator[None]:
    """Provide the function that the engine has put at the end of the tests. `jitter` is 0, 1 or -1."""
    effects, asked = Effects(owners.root), list[str]()

    def read(key: str, roots: list[str], space: dict[str, Any]) -> None:
        checks: list[ValueCheck] = []
        had_effects = effects.found not in ("", ENVIRONMENT)  # pytest sets a variable for each test
        with contextlib.suppress(Overdue, Forbidden), limited(_SECONDS), effects.forbidden():
            roots = readings.with_getters(space, roots, owners)
            for expression, root, depth in readings.expressions(space, roots, owners):
                with contextlib.suppress(Exception):
                    if found := readings.reading(eval(expression, space)):
                        checks.append({**found, "expression": expression, "root": root, "depth": depth})
        # A value that comes from the machine or from outside the process would differ elsewhere.
        is_steady = not (jitter and (asked or had_effects))
        channel.send({"event": "replayed", "answer": {"key": key, "checks": checks if is_steady else []}})
        asked.clear()

    setattr(builtins, READ_VALUES, read)
    with contextlib.ExitStack() as stack:
        if jitter:
            stack.enter_context(jittering(jitter))
            stack.enter_context(machine.watching(owners, asked, lambda *_: None, is_strict=True))
        yield
