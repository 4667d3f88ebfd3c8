"""What the values in the project's functions were like, in all the calls that were sampled."""

from __future__ import annotations

import contextlib
import sys
from collections import Counter
from types import FrameType
from typing import Any

from .channel import Message

#: Of a function's calls in one test: the first few, and then those at powers of two.
_FIRST_CALLS = 3
_MAX_NAMES, _MAX_ELEMENTS = 60, 2**20


class Inputs:
    """A fact about a name is kept only while every sample bears it out."""

    def __init__(self) -> None:
        self._functions: dict[tuple[str, int], Message] = {}
        self._calls: Counter[tuple[str, int]] = Counter()
        self._per_object: Counter[tuple[str, int, int]] = Counter()
        self._sampled: set[int] = set()

    def next_test(self) -> None:
        self._calls.clear()
        self._per_object.clear()
        self._sampled.clear()

    def enter(self, path: str, frame: FrameType) -> None:
        code = frame.f_code
        if code.co_name[0] == "<" or not code.co_flags & 1:  # a comprehension, a module or a class
            return
        key = path, code.co_firstlineno
        self._calls[key] = count = self._calls[key] + 1
        if count <= _FIRST_CALLS or not count & (count - 1):
            self._sampled.add(id(frame))
            with contextlib.suppress(Exception):
                facts = self._functions.setdefault(key, {"calls": 0, "ranks": 1, "names": {}})
                owner = (*key, id(frame.f_locals.get("self")))
                self._per_object[owner] += 1
                calls = self._per_object[owner] if count <= _FIRST_CALLS else count
                facts.update(calls=max(facts["calls"], calls), ranks=max(facts["ranks"], _ranks()))
                _sample(frame, facts["names"])

    def leave(self, path: str, frame: FrameType) -> None:
        if id(frame) in self._sampled:
            self._sampled.discard(id(frame))
            with contextlib.suppress(Exception):
                _sample(frame, self._functions[path, frame.f_code.co_firstlineno]["names"])

    def summary(self) -> dict[str, dict[int, Message]]:
        found: dict[str, dict[int, Message]] = {}
        for (path, line), facts in self._functions.items():
            found.setdefault(path, {})[line] = facts
        return found


def _ranks() -> int:
    distributed = sys.modules.get("torch.distributed")
    is_on = distributed and distributed.is_available() and distributed.is_initialized()
    return int(distributed.get_world_size()) if distributed and is_on else 1


def _sample(frame: FrameType, names: dict[str, Message]) -> None:
    values = dict(frame.f_locals)
    with contextlib.suppress(AttributeError, KeyError):
        own = object.__getattribute__(values.pop("self"), "__dict__")
        for space in (own, *(own.get(kind, {}) for kind in ("_parameters", "_buffers", "_modules"))):
            values.update(
                (f"self.{name}", space[name]) for name in space if f"{name}" in frame.f_code.co_names
            )
    for name, value in values.items():
        known = names.get(name)
        if value is None or known == {} or (known is None and len(names) >= _MAX_NAMES):
            continue
        try:
            facts = _facts(value, known is None or "uniform" in known)
        except Exception:
            facts = {}
        names[name] = facts if known is None else _shared(known, facts)


def _facts(value: Any, may_be_uniform: bool) -> Message:
    kind, torch, numpy = type(value), sys.modules.get("torch"), sys.modules.get("numpy")
    if kind in (int, float):
        return {"value": value} if abs(value) < 1e15 else {}
    if kind in (list, tuple, range):
        return {"length": len(value)}
    if kind.__module__ == "torch.nn.modules.dropout":
        return {"dropout": value.p}
    is_tensor = torch is not None and kind in (torch.Tensor, torch.nn.Parameter)
    if not (is_tensor or (numpy and kind is numpy.ndarray) or kind.__name__ == "ArrayImpl"):
        return {}
    shape = list(map(int, value.shape))
    wide = [size for size in shape if size > 1]
    facts: Message = {"shape": shape, "ndim": len(shape), "dtype": str(value.dtype).removeprefix("torch.")}
    if ones := [axis for at, size in enumerate(shape) if size == 1 for axis in (at, at - len(shape))]:
        facts["ones"] = ones
    if len(set(wide)) < len(wide):
        facts["square"] = True
    if may_be_uniform and wide and 0 not in shape and "float" in facts["dtype"]:
        plain = value.detach() if is_tensor else value
        if (plain.numel() if is_tensor else plain.size) <= _MAX_ELEMENTS and plain.min() == plain.max():
            facts["uniform"] = True
    return facts


def _shared(known: Message, facts: Message) -> Message:
    shared = {name: value for name, value in known.items() if facts.get(name) == value}
    if ones := [axis for axis in known.get("ones", ()) if axis in facts.get("ones", ())]:
        shared["ones"] = ones
    if "shape" in known and "shape" in facts:
        shared["shape"] = known["shape"]  # as an example
    return shared
