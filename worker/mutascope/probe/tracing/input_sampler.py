"""Samples the local variables of chosen functions, to learn facts such as their shapes and dtypes.

Sampling is visible to `locals()`, profilers and traced graphs, so these runs never decide a verdict.
"""

from __future__ import annotations

import contextlib
import sys
import threading
from collections import Counter
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any, cast

from ..compat.torch_internals import MODULE_MEMBERS
from ..protocol import SampledFunction, SampledValue
from ..system import os
from .tracer import is_library_frame

#: In each test, this many calls of a function are sampled, and after that ever fewer.
_FIRST_CALLS = 32
_MAX_NAMES, _MAX_ELEMENTS = 60, 2**20


class InputSampler:
    """Collects facts such as shapes and dtypes. A fact is kept only while it holds in every sample."""

    def __init__(self, root: str, functions: dict[str, list[int]]) -> None:
        """`functions` has the first lines of the functions to sample, by path."""
        self._root, self._wanted = root, functions
        self._paths: dict[CodeType, str] = {}
        self._skipped_files: set[Any] = set()
        self._calls: Counter[object] = Counter()
        self._owners: list[object] = []  # kept alive, so that their ids are not reused
        self.found: dict[str, dict[int, SampledFunction]] = {}

    @contextlib.contextmanager
    def sampling(self) -> Iterator[None]:
        """Sample calls for the duration of one test."""
        threading.settrace(self._on_call)
        sys.settrace(self._on_call)
        try:
            yield
        finally:
            sys.settrace(None)
            threading.settrace(None)  # type: ignore[arg-type,unused-ignore]
            self._calls, self._owners = Counter(), []

    def _on_call(self, frame: FrameType, *_: Any) -> Any:
        home = frame.f_globals.get("__file__")
        if type(home) is str and home in self._skipped_files:
            return None
        code = frame.f_code
        if not code.co_filename.startswith(self._root) or code.co_name[0] == "<":
            if is_library_frame(code.co_filename, home, self._root):
                self._skipped_files.add(home)
            return None
        if code not in self._paths:
            path = os.path.relpath(os.path.realpath(code.co_filename), self._root)
            self._paths[code] = path if code.co_firstlineno in self._wanted.get(path, ()) else ""
        if not self._paths[code]:
            return None
        blank: SampledFunction = {"calls": 0, "ranks": 1, "names": {}}
        facts = self.found.setdefault(self._paths[code], {}).setdefault(code.co_firstlineno, blank)
        if facts["calls"] < 2:  # count the calls on one object within one test
            owner = frame.f_locals.get("self")
            self._owners.append(owner)
            self._calls[code, id(owner)] += 1
            facts["calls"] = max(facts["calls"], self._calls[code, id(owner)])
        self._calls[code] = count = self._calls[code] + 1
        if count > _FIRST_CALLS and count % (count // _FIRST_CALLS) ** 2:
            return None

        def sample(frame: FrameType, event: str, _: Any) -> Any:
            with contextlib.suppress(Exception):
                facts["ranks"] = max(facts["ranks"], _ranks())
                _sample(frame, facts["names"])
            return sample

        frame.f_trace_lines = False
        return sample(frame, "call", None)


def _ranks() -> int:
    distributed = sys.modules.get("torch.distributed")
    is_on = distributed and distributed.is_available() and distributed.is_initialized()
    return int(distributed.get_world_size()) if distributed and is_on else 1


def _sample(frame: FrameType, names: dict[str, SampledValue]) -> None:
    values = dict(frame.f_locals)
    with contextlib.suppress(AttributeError, KeyError):
        own = object.__getattribute__(values.pop("self"), "__dict__")
        for space in (own, *(own.get(kind, {}) for kind in MODULE_MEMBERS)):
            used = [name for name in space if f"{name}" in frame.f_code.co_names]
            values.update((f"self.{name}", space[name]) for name in used)
    for name, value in values.items():
        known = names.get(name)
        if value is None or known == {} or (known is None and len(names) >= _MAX_NAMES):
            continue
        try:
            facts = _facts(value, known is None or "uniform" in known)
        except Exception:
            facts = {}
        names[name] = facts if known is None else _shared(known, facts)


def _facts(value: Any, may_be_uniform: bool) -> SampledValue:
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
    facts = SampledValue(shape=shape, ndim=len(shape), dtype=str(value.dtype).removeprefix("torch."))
    if ones := [axis for at, size in enumerate(shape) if size == 1 for axis in (at, at - len(shape))]:
        facts["ones"] = ones
    if len(set(wide)) < len(wide):
        facts["square"] = True
    if may_be_uniform and wide and 0 not in shape and "float" in facts["dtype"]:
        plain = value.detach() if is_tensor else value
        if (plain.numel() if is_tensor else plain.size) <= _MAX_ELEMENTS and plain.min() == plain.max():
            facts["uniform"] = True
    return facts


def _shared(known: SampledValue, facts: SampledValue) -> SampledValue:
    shared = cast(SampledValue, {name: value for name, value in known.items() if facts.get(name) == value})
    if ones := [axis for axis in known.get("ones", ()) if axis in facts.get("ones", ())]:
        shared["ones"] = ones
    if "shape" in known and "shape" in facts:
        shared["shape"] = known["shape"]  # as an example
    return shared
