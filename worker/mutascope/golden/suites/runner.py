"""Calls a suite's target with the arguments of one case, and compares the result with the expected values."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import importlib
import random
import sys
from collections.abc import Iterator, Mapping
from typing import Any, Callable

from ...errors import BadInput
from ...text import headline
from ..comparison import ValueComparer, describe
from ..data.cases import DataCase
from ..data.structure import PREFIX, WHOLE, is_expected
from ..imports import import_name, signature_of
from ..outcome import FAILED, Difference, Outcome
from ..ranks import on_ranks
from ..tolerances import for_case
from ..values import Node, freeze
from .settings import GoldenSuite

Target = Callable[..., Any]


def import_target(target: str) -> Target:
    found: Target = import_name(target)
    if not callable(found):
        raise BadInput(f"The target {target} is a {type(found).__name__}, not a function.")
    return found


def check_case(suite: GoldenSuite, case: DataCase, device: str) -> Outcome:
    """Run one case and compare its results. Raises RankFailed, or whatever the target raises."""
    comparer = ValueComparer(for_case((*suite.rules, *case.rules), case.name, device))
    ask = functools.partial(_call_target, suite, case, device)
    if not suite.ranks:
        return Outcome(list(_judge(comparer, case.fields, ask(0))))
    shares = [fields_of(suite, case, rank) for rank in range(suite.ranks)]
    answers = on_ranks(ask, suite.ranks, device, suite.timeout)
    answering = [rank for rank, answer in enumerate(answers) if answer is not None] or [0]
    if any(is_expected(key) and key in case.fields for key, _ in suite.per_rank):
        answering = list(range(suite.ranks))  # each rank has an expected value of its own
    differences = []
    for rank in answering:
        for each in _judge(comparer, shares[rank], answers[rank]):
            differences.append(dataclasses.replace(each, path=f"rank {rank}: {each.path or 'value'}"))
    return Outcome(differences)


def fields_of(suite: GoldenSuite, case: DataCase, rank: int) -> dict[str, Any]:
    """Return the case's fields for one rank. Raises BadInput if a split key lacks a value for each rank."""

    def share(key: str, value: Any, axis: int) -> Any:
        is_array = len(getattr(value, "shape", ())) > axis
        if not is_array and not isinstance(value, (list, tuple)):
            raise BadInput(f"In {case.name}, {key} has too few levels to hold a value for each rank.")
        if axis and not is_array:
            return [share(key, item, axis - 1) for item in value]
        count = value.shape[axis] if is_array else len(value)
        if count != suite.ranks:
            raise BadInput(
                f"In {case.name}, {key} has {count} values where {suite.ranks} ranks need one each."
            )
        return value[(slice(None),) * axis + (rank,)] if is_array else value[rank]

    split = {key: share(key, case.fields[key], axis) for key, axis in suite.per_rank if key in case.fields}
    return case.fields | split


def _call_target(suite: GoldenSuite, case: DataCase, device: str, rank: int) -> dict[str, Node | str] | None:
    """Call the target. Return its answer for each expected key, or a message that says why it is missing."""
    __tracebackhide__ = True
    target, fields = import_target(suite.target), fields_of(suite, case, rank)
    arguments = {key: _copy(value, device) for key, value in fields.items() if not is_expected(key)}
    offered: dict[str, Any] = {"device": device}
    offered |= {"rank": rank, "world_size": suite.ranks} if suite.ranks else {}
    with contextlib.suppress(TypeError, ValueError):  # not every callable has a signature
        parameters = signature_of(target).parameters
        arguments = {key: offered[key] for key in parameters if key in offered} | arguments
    used_names = getattr(getattr(target, "__code__", None), "co_names", ())
    for library in {"numpy", "torch"}.intersection(used_names):
        with contextlib.suppress(ImportError):  # import it now, or the seed would not reach it
            importlib.import_module(library)
    with seeded(0), _on(device):
        answer = target(**arguments)
    if answer is None and suite.ranks:
        return None
    return {key: _part(answer, key) for key in fields if is_expected(key)}


def _part(answer: Any, key: str) -> Node | str:
    """Return the part of the target's result for a key such as `expected_loss`, or why it is missing."""
    if key == WHOLE:
        return freeze(answer)
    name = key[len(PREFIX) :]
    if isinstance(answer, Mapping):
        if name in answer:
            return freeze(answer[name], name)
        names = list(map(str, answer))
        inner = {each[len(name) + 1 :]: answer[each] for each in names if each.startswith(f"{name}.")}
        return (
            freeze(inner, name)
            if inner
            else f"The target's result has {headline(', '.join(names)) or 'no keys'}"
        )
    is_record = dataclasses.is_dataclass(answer) or hasattr(answer, "_fields")
    if is_record and hasattr(answer, name):
        return freeze(getattr(answer, name), name)
    returned = "None" if answer is None else f"a {type(answer).__name__}"
    return f"The target returned {returned}, not a mapping with it"


def _judge(
    comparer: ValueComparer, fields: dict[str, Any], answers: dict[str, Node | str] | None
) -> Iterator[Difference]:
    for key in filter(is_expected, fields):
        path, expected = key[len(PREFIX) :], freeze(fields[key], key)
        answer = (answers or {}).get(key, "The target returned None")
        if isinstance(answer, str):
            yield Difference(path, FAILED, f"missing; expected {describe(expected)}. {answer}.")
        else:
            yield from comparer.walk(expected, answer, path)


def _copy(value: Any, device: str) -> Any:
    """Return a plain copy on the device, so that the target may change its arguments."""
    if isinstance(value, Mapping):
        return {key: _copy(item, device) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return (list if isinstance(value, list) else tuple)(_copy(item, device) for item in value)
    if hasattr(value, "requires_grad"):
        return value.detach().to(device, copy=True).requires_grad_(value.requires_grad)
    if hasattr(value, "__array__"):
        return value.copy()
    return float(value) if isinstance(value, float) else value


def _on(device: str) -> Any:
    """Return a context in which new tensors are created on this device by default."""
    return contextlib.nullcontext() if device == "cpu" else importlib.import_module("torch").device(device)


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed the random number generators, and restore them afterwards so that later tests are not affected."""
    with contextlib.ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        random.seed(seed)
        if numpy := sys.modules.get("numpy"):
            stack.callback(numpy.random.set_state, numpy.random.get_state())
            numpy.random.seed(seed)
        if torch := sys.modules.get("torch"):
            is_started = torch.cuda.is_initialized()
            stack.enter_context(torch.random.fork_rng(range(torch.cuda.device_count()) if is_started else []))
            torch.manual_seed(seed)
        yield
