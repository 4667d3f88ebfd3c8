"""Tells whether anything that can be reached from some objects has changed."""

from __future__ import annotations

import collections
import functools
import gc
import operator
import sys
from collections.abc import Container, Iterable, Iterator
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any, NamedTuple

from ..compat.cpython import HEAP_TYPE, IMMUTABLE_TYPE
from ..compat.torch_internals import is_hooked_step
from ..system import module_attributes
from .native_state import is_only_sampled, read, reader_for
from .patches import BOOKKEEPING

MAX_OBJECTS = 2_000_000

ATOMS = frozenset({bool, bytes, complex, float, int, range, str, type(None), type(...), CodeType})
_CONTAINERS = frozenset({dict, list, set, collections.deque})
_CACHE = type(functools.lru_cache(print))
# Objects from these modules keep caches and internal state that no test reads, so they are not followed.
_OPAQUE = (
    "_abc", "_frozen_importlib", "_pytest", "abc", "hypothesis", "importlib", "logging", "mutascope_shipped",
    "os", "pathlib", "pluggy", "pytest", "re", "torch._ops", "typing", "typing_extensions", "weakref",
    "_weakrefset", "_frozen_importlib_external",
)  # fmt: skip
_MUTABLE = ("logging", "weakref", "_weakrefset", "hypothesis")
#: Types written in C that are values, or show the garbage collector all that they hold.
_PLAIN = (
    "builtins",
    "collections",
    "datetime",
    "decimal",
    "functools",
    "numpy",
    "operator",
    "types",
    "_collections",
)
VALUES = ("dtype", "device", "Size", "layout", "memory_format", "finfo", "iinfo", "Generic")
_SEPARATOR = (object(),)


class Change(NamedTuple):
    thing: Any
    #: For a dict, the keys that have changed, and their earlier values if they had any.
    keys: list[Any]
    before: dict[Any, Any]


class Snapshot:
    """Records what each mutable object refers to, so that `changed` can quickly compare by identity."""

    def __init__(
        self, roots: Iterable[Any], own: Container[Any], skip: set[int], limit: int = MAX_OBJECTS
    ) -> None:
        """Record all that `roots` refer to. Modules and classes are entered only if `own` has the module."""
        self.seen: set[int] = set()
        #: Keeps the objects in `seen` alive, so that their ids are not reused.
        self.things: list[Any] = []
        self.caches: list[Any] = []
        #: The objects that can change without the snapshot noticing.
        self.unseen: list[Any] = []
        self._own, self._skip, self._limit = own, skip, limit
        self._holders: list[Any] = []
        self._readers: list[functools.partial[Any]] = []
        self.has_overflowed = False
        self.add(roots)

    def add(self, roots: Iterable[Any]) -> None:
        """Also record all that these refer to. Call it only while nothing that is recorded has changed."""
        pending = list(roots)
        while pending and len(self.things) < self._limit:
            thing = pending.pop()
            if type(thing) in ATOMS:
                continue
            address = id(thing)  # only once, since it calls every audit hook
            if address not in self.seen and address not in self._skip:
                self.seen.add(address)
                self.things.append(thing)
                pending += self._visit(thing)
        self.has_overflowed |= bool(pending)
        self.unseen += pending[:1]
        self._spread = [part for holder in self._holders for part in (holder, _SEPARATOR)]
        self._references = gc.get_referents(*self._spread)
        self._contents = list(map(_contents, self._holders))
        self._readings = list(map(read, self._readers))

    def changed(self) -> bool:
        if self.has_overflowed or list(map(read, self._readers)) != self._readings:
            return True
        now = gc.get_referents(*self._spread)
        if len(now) == len(self._references) and all(map(operator.is_, now, self._references)):
            return False
        self._references = now
        return not all(map(_is_same, self._holders, self._contents))

    def changes(self) -> Iterator[Change]:
        """Yields the objects that have changed. It is much slower than `changed`."""
        for holder, before in zip(self._holders, self._contents):
            if type(holder) is dict:
                if keys := _changed_keys(holder, before):
                    yield Change(holder, keys, before)
            elif not _is_same(holder, before):
                yield Change(holder, [], {})
        for reader, was in zip(self._readers, self._readings):
            if read(reader) != was:
                yield Change(reader.args[0], [], {})

    def _visit(self, thing: Any) -> list[Any]:
        kind: Any = type(thing)
        if kind in _CONTAINERS:
            if kind is dict and self._is_foreign_namespace(thing):
                return []
            self._holders.append(thing)
            return gc.get_referents(thing)
        if kind in (tuple, frozenset):
            return list(thing)
        if kind is FunctionType:
            if thing.__module__ not in self._own and thing.__globals__.get("__name__") not in self._own:
                return []
            return [vars(thing), thing.__closure__, thing.__defaults__, thing.__kwdefaults__]
        if issubclass(kind, ModuleType):
            space = module_attributes(thing)
            return [space] if space.get("__name__") in self._own else []
        if issubclass(kind, type):
            is_own = vars(thing).get("__module__") in self._own
            return [*gc.get_referents(vars(thing)), *thing.__bases__] if is_own else []
        if kind is _CACHE:
            self.caches.append(thing)
            return [getattr(thing, "__wrapped__", None)]
        if kind is FrameType or _is_opaque(kind):
            if _is_opaque_and_mutable(kind):
                self.unseen.append(thing)
            return []
        if reader := reader_for(thing):
            self._readers.append(reader)
        if is_only_sampled(thing) if reader else _has_native_state(kind):
            self.unseen.append(thing)
        # Reading `__dict__` creates it. Do that now, or its creation in a test would look like a change.
        attributes = attributes_of(thing)
        self._holders.append(thing)
        return [*gc.get_referents(thing), attributes]

    def _is_foreign_namespace(self, mapping: dict[Any, Any]) -> bool:
        if mapping is sys.modules:
            return True
        return "__spec__" in mapping and "__loader__" in mapping and mapping.get("__name__") not in self._own


def attributes_of(thing: Any) -> dict[str, Any] | None:
    try:
        found = object.__getattribute__(thing, "__dict__")
    except Exception:  # a proxy may define it as a property
        return None
    return found if type(found) is dict else None


@functools.cache
def _is_opaque(kind: type) -> bool:
    module = str(kind.__module__)
    return any(module == name or module.startswith(name + ".") for name in _OPAQUE)


def _is_opaque_and_mutable(kind: type) -> bool:
    """Whether a skipped object can still change. Loggers are exempt, as `process_state` watches them."""
    is_logger = kind.__name__ in ("Logger", "RootLogger")
    return kind.__module__.partition(".")[0] in _MUTABLE and not is_logger


def _has_native_state(kind: type) -> bool:
    return any(
        base.__module__.partition(".")[0] not in _PLAIN
        and (
            base.__flags__ & IMMUTABLE_TYPE or not base.__flags__ & HEAP_TYPE or "pybind11" in base.__module__
        )
        and base.__name__ not in VALUES
        for base in kind.__mro__
    )


def _contents(holder: Any) -> Any:
    return dict(holder) if type(holder) is dict else gc.get_referents(holder)


def _is_same(holder: Any, before: Any) -> bool:
    """The slow, exact comparison, for when some reference has moved."""
    if type(holder) is dict:
        return not _changed_keys(holder, before)
    now = _contents(holder)
    return len(now) == len(before) and all(map(_is_equal, now, before))


def _changed_keys(holder: dict[Any, Any], before: dict[Any, Any]) -> list[Any]:
    now = dict(holder)
    if len(now) == len(before) and all(map(operator.is_, now.values(), before.values())):
        return []
    if is_hooked_step(now.get("step"), before.get("step")):
        before["step"] = now["step"]
    found = []
    for key in now.keys() | before.keys():
        value = now.get(key, _SEPARATOR)
        is_noise = type(key) is str and (key in BOOKKEEPING or key[:2] == "__" == key[-2:])
        is_submodule = key not in before and issubclass(type(value), ModuleType)
        if not is_noise and not is_submodule and not _is_equal(value, before.get(key, _SEPARATOR)):
            found.append(key)
    return found


def _is_equal(one: Any, other: Any) -> bool:
    return one is other or (type(one) is type(other) and type(one) in ATOMS and bool(one == other))


def has_only_attributes(kind: type) -> bool:
    """Whether `__dict__` is all that an instance holds."""
    is_plain = all(
        each.__flags__ & HEAP_TYPE and not vars(each).get("__slots__") for each in kind.__mro__[:-1]
    )
    return is_plain and kind is not object and not _has_native_state(kind)
