"""Notices a function of any module or class that a test has replaced and not put back."""

from __future__ import annotations

import gc
import itertools
import operator
import sys
from types import FunctionType, ModuleType
from typing import Any

from .memory import HAS_VERSIONS, version_reader

HEAP_TYPE = 1 << 9
#: They replace functions of their own as they go.
_RESTLESS = ("_pytest", "coverage", "hypothesis", "pluggy", "pytest", "sys", "warnings", str(__package__))


class Patches:
    """Libraries keep counters and caches among their globals, so only what can be called counts."""

    def __init__(self) -> None:
        self._spaces = _namespaces() if HAS_VERSIONS else []  # too many to compare by content
        self._copies = list(map(dict, self._spaces))
        self._read_versions = version_reader(self._spaces)
        self._versions = self._read_versions()

    def changed(self) -> bool:
        """Since the last call."""
        before, self._versions = self._versions, self._read_versions()
        found = False
        if before != self._versions:
            for at in itertools.compress(itertools.count(), map(operator.ne, before, self._versions)):
                if _is_patched(self._spaces[at], self._copies[at]):
                    self._copies[at], found = dict(self._spaces[at]), True
        return found


def _namespaces() -> list[dict[str, Any]]:
    spaces = [
        vars(module)
        for name, module in list(sys.modules.items())
        if type(module) is ModuleType and name.partition(".")[0] not in _RESTLESS
    ]
    classes: list[Any] = [object]
    seen = set()
    for kind in classes:
        for subclass in type.__subclasses__(kind):
            if id(subclass) not in seen:
                seen.add(id(subclass))
                classes.append(subclass)
    for kind in classes:
        if type.__dict__["__flags__"].__get__(kind) & HEAP_TYPE:
            (space,) = gc.get_referents(type.__dict__["__dict__"].__get__(kind))
            if str(space.get("__module__")).partition(".")[0] not in _RESTLESS:
                spaces.append(space)
    return spaces


def is_hooked_step(new: Any, old: Any) -> bool:
    """An optimizer's first instance has torch wrap `step` for the profiler, which no later test can tell."""
    if type(new) is not FunctionType or new.__globals__.get("__name__") != "torch.optim.optimizer":
        return False
    return vars(new).get("hooked") is True and (old is None or vars(new).get("__wrapped__") is old)


def _is_patched(now: dict[str, Any], before: dict[str, Any]) -> bool:
    if is_hooked_step(now.get("step"), before.get("step")):
        before["step"] = now["step"]
    if any(now.get(name) is not value and callable(value) for name, value in before.items()):
        return True
    is_class = "__spec__" not in now  # where a new function hides an inherited one
    return is_class and any(type(now[name]) is FunctionType for name in now.keys() - before.keys())
