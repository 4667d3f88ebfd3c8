"""Detects monkeypatches: attributes of any module or class that a test has replaced and not restored."""

from __future__ import annotations

import gc
import itertools
import operator
import sys
from types import FunctionType, ModuleType
from typing import Any

from ..compat.cpython import HEAP_TYPE
from ..compat.dict_versions import HAS_VERSIONS, version_reader
from ..compat.torch_internals import is_hooked_step
from ..system import module_attributes

#: These packages change their own attributes all the time, so they are not watched.
_SELF_PATCHING = (
    "_pytest", "coverage", "hypothesis", "pluggy", "sys", "tempfile", "warnings",
    str(__package__).partition(".")[0],
)  # fmt: skip
#: unittest and abc store this internal state in the user's classes.
BOOKKEEPING = {"tearDown_exceptions", "_classSetupFailed", "_class_cleanups", "_abc_impl"}
_MISSING = object()


class Patches:
    """Watches all modules and classes. Private attributes that are not functions are ignored as caches."""

    def __init__(self) -> None:
        self._spaces = _namespaces()
        self._copies = list(map(dict, self._spaces))
        self._read_versions = version_reader(self._spaces) if HAS_VERSIONS else None
        self._versions = self._read_versions() if self._read_versions else ()

    def changed(self) -> bool:
        """Whether anything was patched since the last call."""
        found = False
        for at in self._suspects():
            now, before = self._spaces[at], self._copies[at]
            found |= _is_patched(now, before)
            self._copies[at] = dict(now)
        return found

    def _suspects(self) -> list[int]:
        if self._read_versions is None:
            moved = map(_has_moved, self._spaces, self._copies)
        else:
            before, self._versions = self._versions, self._read_versions()
            moved = map(operator.ne, before, self._versions if before != self._versions else ())
        return list(itertools.compress(itertools.count(), moved))


def _has_moved(now: dict[str, Any], before: dict[str, Any]) -> bool:
    return len(now) != len(before) or not all(map(operator.is_, now.values(), before.values()))


def _namespaces() -> list[dict[str, Any]]:
    spaces = [
        module_attributes(module)
        for name, module in list(sys.modules.items())
        if name.partition(".")[0] not in _SELF_PATCHING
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
            if str(space.get("__module__")).partition(".")[0] not in _SELF_PATCHING:
                spaces.append(space)
    return spaces


def _is_patched(now: dict[str, Any], before: dict[str, Any]) -> bool:
    if is_hooked_step(now.get("step"), before.get("step")):
        before["step"] = now["step"]
    is_module = "__spec__" in now
    for name in now.keys() | before.keys():
        new, old = now.get(name, _MISSING), before.get(name, _MISSING)
        if new is old or name in BOOKKEEPING or (old is _MISSING and issubclass(type(new), ModuleType)):
            continue
        is_private = str(name).startswith("_" if is_module else "__")
        if not is_private or callable(old) or (type(new) is FunctionType and not is_module):
            return True
    return False
