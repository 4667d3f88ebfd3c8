"""Samples the local variables of the followed functions, to learn facts such as their shapes and dtypes."""

from __future__ import annotations

import contextlib
import sys
from collections import Counter
from types import FrameType
from typing import Any, cast

from ..follow_protocol import SampledFunction, SampledValue
from .parts import stored_attributes

#: In each test, this many calls of a function are sampled, and after that ever fewer.
_FIRST_CALLS = 32
_MAX_NAMES, _MAX_ELEMENTS = 60, 2**20


class InputSampler:
    """Collects facts such as shapes and dtypes. A fact is kept only while it holds in every sample."""

    def __init__(self) -> None:
        self._calls: Counter[object] = Counter()
        self._owners: list[object] = []  # kept alive, so that their ids are not reused
        self.found: dict[str, SampledFunction] = {}

    def end_test(self) -> None:
        self._calls, self._owners = Counter(), []

    def enter(self, function: str, frame: FrameType) -> bool:
        """Counts a call. Returns whether it is sampled, in which case it should be at its end too."""
        facts = self.found.setdefault(function, {"calls": 0, "ranks": 1, "names": {}})
        if facts["calls"] < 2:  # count the calls on one object within one test
            owner = frame.f_locals.get("self")
            self._owners.append(owner)
            self._calls[function, id(owner)] += 1
            facts["calls"] = max(facts["calls"], self._calls[function, id(owner)])
        self._calls[function] = count = self._calls[function] + 1
        if count > _FIRST_CALLS and count % (count // _FIRST_CALLS) ** 2:
            return False
        self.sample(function, frame)
        return True

    def sample(self, function: str, frame: FrameType) -> None:
        facts = self.found[function]
        with contextlib.suppress(Exception):
            facts["ranks"] = max(facts["ranks"], _ranks())
            _sample(frame, facts["names"])


def _ranks() -> int:
    distributed = sys.modules.get("torch.distributed")
    is_on = distributed and distributed.is_available() and distributed.is_initialized()
    return int(distributed.get_world_size()) if distributed and is_on else 1


def _sample(frame: FrameType, names: dict[str, SampledValue]) -> None:
    values = dict(frame.f_locals)
    own = stored_attributes(values.pop("self", None))
    values.update((f"self.{name}", own[name]) for name in frame.f_code.co_names if name in own)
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
