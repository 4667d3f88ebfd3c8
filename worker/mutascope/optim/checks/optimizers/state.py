"""Checks an optimizer's state: that it does not grow, that it counts steps, and that it is as declared."""

from __future__ import annotations

import collections
import re
from collections.abc import Iterator
from typing import Any

import torch

from ...training import Weights
from ...verdicts import Skip, SoftFailure, StateRow, require
from .steps import new_weights, train
from .trial import OptimizerTrial as Trial

SHARED, PER_PARAMETER = "shared", "per-parameter"
_COUNTER = re.compile(r"_?((num|n|global|total)_)?(steps?|iter|iterations?|updates)(_count(er)?|_num)?|k|t")
_STEPS, _MAX_ROWS = 20, 60
#: Recheck growth between these steps, by when a bounded history such as that of L-BFGS is full.
_LATE_STEPS = (300, 450)


def size_of(value: Any, seen: set[int]) -> int:
    """Count numbers, container items, and the autograd nodes that tensors keep alive."""
    pending, size, kept = [value], 0, []
    while pending:
        kept.append(value := pending.pop())
        size += 1
        if id(value) in seen:
            continue
        seen.add(id(value))
        if torch.is_tensor(value):
            size += value.numel()
            pending += [value.grad_fn] if value.grad_fn else []
        elif hasattr(value, "next_functions"):
            pending += [node for node, _ in value.next_functions]
        elif isinstance(value, dict):
            pending += value.values()
        elif isinstance(value, (list, tuple, set, collections.deque)):
            pending += value
        elif hasattr(value, "param_groups"):
            pending += vars(value).values()
    return size


def keeps_its_size(trial: Trial, early: int, late: int) -> None:
    weights, sizes = new_weights(trial), []
    optimizer = trial.make(weights)
    for steps in (range(early), range(early, late)):
        train(trial, optimizer, weights, steps)
        sizes.append(size_of(vars(optimizer), set()))
    grown = sizes[1] - sizes[0]
    require(grown < (late - early) / 4, f"From step {early} to {late}, the state grew by {grown:,} values.")


def entries(optimizer: Any, weights: Weights) -> Iterator[tuple[Any, str, Any]]:
    """Yield each entry's owner, name and value. The owner is a parameter's index, or None if it is shared."""
    numbers = {id(w): number for number, w in enumerate(weights)}
    for key, state in getattr(optimizer, "state", {}).items():
        named = state if isinstance(state, dict) else {key: state}
        owner = numbers.get(id(key), -1 if torch.is_tensor(key) else None)
        yield from ((owner, str(name), value) for name, value in named.items())
    for group in optimizer.param_groups:
        yield from ((None, name, value) for name, value in group.items() if name != "params")
    for name, value in vars(optimizer).items():
        if hasattr(value, "param_groups") and value is not optimizer:
            yield from entries(value, weights)
        elif isinstance(value, (int, float)) or torch.is_tensor(value):
            yield None, name, value


def holds(trial: Trial, name: str, steps: int, expected: float) -> None:
    weights = new_weights(trial)
    train(trial, optimizer := trial.make(weights), weights, range(steps))
    values = [value for _, key, value in entries(optimizer, weights) if key == name]
    require(values, f"The state has no {name!r}.")
    for value in values:
        off = [
            n
            for n in torch.as_tensor(value).flatten().tolist()
            if not abs(n - expected) <= 1e-5 * max(1, abs(expected))
        ]
        require(not off, f"After {steps:,} steps, {name!r} is {off[:1] and off[0]} instead of {expected}.")


def kept(trial: Trial, steps: int) -> list[tuple[Any, str, Any]]:
    """Return the state after some steps. A shared number that has not changed is a hyperparameter."""
    weights = new_weights(trial)
    optimizer = trial.make(weights)
    before = {(name, repr(value)) for owner, name, value in entries(optimizer, weights) if owner is None}
    train(trial, optimizer, weights, range(steps))
    return [
        (owner, name, value)
        for owner, name, value in entries(optimizer, weights)
        if owner is not None or torch.is_tensor(value) or (name, repr(value)) not in before
        if value is not None
    ]


def has_state(trial: Trial, shared: bool, expected: bool) -> None:
    names = sorted({name for owner, name, _ in kept(trial, 3) if (owner is None) == shared})
    scope = "shared" if shared else "per-parameter"
    require(names or not expected, f"It has no {scope} state, and is declared to have some.")
    require(expected or not names, f"It has {scope} state, and is declared to have none: {', '.join(names)}.")


def _tensors(value: Any) -> Iterator[Any]:
    if torch.is_tensor(value):
        yield value
    elif isinstance(value, (dict, list, tuple, collections.deque)):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _tensors(each)


def _table(trial: Trial, found: list[tuple[Any, str, Any]]) -> list[StateRow]:
    """Make the report's table of state. Shapes are for the first parameter, and bytes are per weight."""
    rows: dict[tuple[str, str], StateRow] = {}
    count, counted = sum(w.numel() for w in new_weights(trial)), set[int]()
    for owner, name, value in found:
        scope, tensors = SHARED if owner is None else PER_PARAMETER, list(_tensors(value))
        row: StateRow = {"scope": scope, "name": name, "dtype": type(value).__name__, "bytes": 0.0}
        if tensors:
            row |= {"dtype": str(tensors[0].dtype).removeprefix("torch."), "device": tensors[0].device.type}
            if torch.is_tensor(value):
                row["shape"] = list(value.shape)
        row = rows.setdefault((scope, name), row)
        new = [each for each in tensors if id(each) not in counted]
        row["bytes"] += sum(each.numel() * each.element_size() for each in new) / count
        counted.update(map(id, tensors))
    return [row | {"bytes": round(row["bytes"], 3)} for row in rows.values()][:_MAX_ROWS]


def _state(trial: Trial) -> None:
    trial.result["state"] = rows = _table(trial, trial.run(kept, _STEPS))
    trial.note(f"{sum(row['bytes'] for row in rows):.3g} bytes per parameter.")
    expect = trial.suite.expect
    for scope in (SHARED, PER_PARAMETER):
        if scope in expect:
            trial.run(has_state, scope == SHARED, expect[scope])
    for name, value in expect.get("values", {}).items():
        trial.run(holds, name, expect.get("steps", _STEPS), value)
    for _ in trial.variants():
        try:
            trial.run(keeps_its_size, 6, 14)
        except AssertionError:
            trial.run(keeps_its_size, *_LATE_STEPS)


def _counts(found: list[tuple[Any, str, Any]]) -> dict[str, set[float]]:
    counts = collections.defaultdict(set)
    for _, name, value in found:
        is_number = type(value) in (int, float) or (torch.is_tensor(value) and value.numel() == 1)
        if is_number and _COUNTER.fullmatch(name) and float(value).is_integer():
            counts[name].add(float(value))
    return counts


def _counters(trial: Trial) -> None:
    early, steps = 7, 23
    earlier, later = (_counts(trial.run(kept, each)) for each in (early, steps))
    # A `k` or a `t` that does not change is not a counter.
    names = [name for name in later if earlier.get(name) != later[name] or name == "step"]
    if trial.needs_closure:  # optimizers such as L-BFGS count their inner iterations too
        names = [name for name in names if "iter" not in name]
    if any(steps in later[name] for name in names):  # if one counter is right, ignore any stuck at 0
        names = [name for name in names if 0 not in later[name]]
        if not names:
            return
    if not names:
        raise Skip("It keeps no step counter.")
    for name in names:
        try:
            trial.run(holds, name, steps, steps)
        except AssertionError as error:
            if {count + steps - early for count in earlier.get(name, ())} == later[name]:
                raise SoftFailure(
                    f"{error} The counter grows by 1 with each step, but does not start at 0."
                ) from None
            raise
    trial.note(f"After {steps} steps, it has {' and '.join(names)} at {steps}.")


CHECKS = {"state": _state, "counters": _counters}
