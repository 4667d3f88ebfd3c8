"""Checks a variant of a computation against a reference on random inputs: outputs and gradients."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Callable

from ..comparison import ValueComparer
from ..outcome import WARNED, Difference, Outcome
from ..ranks import on_ranks
from ..suites.runner import seeded
from ..suites.settings import DEFAULT_TIMEOUT
from ..tolerances import ToleranceRule, for_case, read_rules
from ..values import TORCH, Node, Record, leaves
from .allowances import Allowances
from .half_precision import HalfPrecision
from .side import Side, cast, map_tensors, tensors_in


def check_parity(
    reference: Callable[..., Any],
    variant: Callable[..., Any] | None = None,
    inputs: Mapping[str, Any] | None = None,
    *,
    constants: Mapping[str, Any] | None = None,
    device: Any = "cpu",
    dtype: Any = None,
    compile: bool | str = False,
    ranks: int | None = None,
    mesh: Sequence[int] | None = None,
    placements: Mapping[str, Sequence[Any]] | None = None,
    seeds: Iterable[int] = (0, 1),
    gradients: bool = True,
    timeout: float = DEFAULT_TIMEOUT,
    rtol: float | None = None,
    atol: float | None = None,
    tolerances: Iterable[Mapping[str, Any]] = (),
) -> Outcome:
    """The reference runs on the CPU. The variant, or a copy of the reference, runs as the options say.

    `inputs` are keyword arguments. A tuple of sizes stands for a normal random tensor, and a function is
    called under the seed. `constants` are passed as they are, and get no gradient.
    With `mesh`, tensors become DTensors, replicated unless they have `placements`.
    """
    device, constants = str(device), dict(constants or {})
    inputs, seeds, rules = (
        dict(inputs or {}),
        list(seeds),
        for_case(read_rules(rtol, atol, tolerances), "", device),
    )
    ranks = ranks or (math.prod(mesh) if mesh else None)
    if variant in (None, reference) and (device, dtype, compile, ranks) == ("cpu", None, False, None):
        raise ValueError(
            "This compares the reference with itself. Give a variant, device, dtype, compile or mesh."
        )
    if (
        not seeds
        or (mesh and ranks != math.prod(mesh))
        or (placements and not (mesh and placements.keys() <= inputs.keys()))
    ):
        raise ValueError(
            "Parity needs a seed, as many ranks as the mesh has, and for placements a mesh and those inputs."
        )
    drawn = {seed: _draw(inputs, seed, dtype) for seed in seeds}
    ours = Side(reference, gradients, constants, rounded_to=dtype)
    expected, exact = ours.results(drawn, 0), _exact(ours, drawn)
    function = reference if variant is None else variant
    theirs = Side(
        function, gradients, constants, device, dtype, compile, mesh, placements, shared=ours.shared
    )
    work = functools.partial(theirs.results, drawn)
    found = on_ranks(work, ranks, device, timeout) if ranks else [work(0)]
    allowances = {seed: Allowances(expected[seed], exact.get(seed), dtype) for seed in seeds}
    outcomes: list[Outcome] = []
    for seed in seeds:
        if not all(outcomes):  # to confirm a failure takes many runs, and one is enough
            break
        half = HalfPrecision(ours, drawn[seed], seed, allowances)
        for rank, actual in enumerate(found):
            one, other, left_out = _comparable(expected[seed], actual[seed])
            outcome = _compare(one, other, allowances[seed], half, rules, mixes_floats=dtype is not None)
            where = ", ".join([f"seed {seed}"] + [f"rank {rank}"] * bool(ranks))
            hint = " It draws random numbers, as dropout does; try eval()." * ours.draws
            for each in outcome.differences:
                each.message += f"{hint} ({where})" * bool(each.message)
            outcomes.append(Outcome(outcome.differences + left_out))
    worst = max(outcomes, key=lambda outcome: (not outcome, outcome.used or 0.0))
    return Outcome(worst.differences + list(_doubts(expected, allowances, drawn[seeds[0]])))


def _compare(
    expected: Node,
    actual: Node,
    allowances: Allowances,
    half: HalfPrecision,
    own: Sequence[ToleranceRule],
    mixes_floats: bool,
) -> Outcome:
    """In half precision, a difference fails only once no imitation of rounding has come near it."""
    while True:
        comparer = ValueComparer(
            (*allowances.rules(actual), *half.rules(actual), *own), mixes_floats=mixes_floats
        )
        outcome = Outcome(list(comparer.walk(expected, actual)))
        half.judge(outcome.differences, actual, own)
        if not 1 < (outcome.used or 0.0) < math.inf or not half.widen(outcome.differences, actual):
            return outcome


def _exact(side: Side, drawn: dict[int, dict[str, Any]]) -> dict[int, Node]:
    """The reference in float64, if it can do that."""
    import torch

    try:
        return dataclasses.replace(side, dtype=torch.float64).results(drawn, 0)
    except Exception:
        return {}


def _comparable(expected: Node, actual: Node) -> tuple[Node, Node, list[Difference]]:
    """Without the parameters and buffers that only one side has, since a variant may name its own."""
    left_out: list[str] = []

    def pruned(node: Any, other: Any, is_reference: bool) -> Node:
        items = dict(node.items)
        for name in items.keys() & {"buffers", "parameters"}:
            theirs = other.items[name].items
            left_out.extend(
                key
                for key in items[name].items
                if key not in theirs and name == "parameters" and is_reference
            )
            items[name] = Record(
                "dict", {key: item for key, item in items[name].items.items() if key in theirs}
            )
        if "grad" in items and "output" in items:
            items["grad"] = pruned(items["grad"], other.items["grad"], is_reference)
        return Record("dict", items)

    one, other = pruned(expected, actual, True), pruned(actual, expected, False)
    message = f"the variant has no gradient for {', '.join(left_out[:5])}, so those are not compared."
    return one, other, [Difference("grad.parameters", WARNED, message)] * bool(left_out)


def _draw(inputs: dict[str, Any], seed: int, dtype: Any) -> dict[str, Any]:
    """Rounded to the variant's precision, so that both sides start from the same numbers."""
    import torch

    def drawn(value: Any) -> Any:
        if isinstance(value, tuple) and value and all(type(size) is int for size in value):
            value = torch.randn(value)
        elif callable(value):
            value = value()
        return map_tensors(value, lambda tensor: cast(tensor.detach(), dtype).to(tensor.dtype))

    with seeded(seed):
        return {name: drawn(value) for name, value in inputs.items()}


def _doubts(
    expected: dict[int, Node], allowances: dict[int, Allowances], inputs: dict[str, Any]
) -> Iterator[Difference]:
    """Where both sides would agree whatever the variant does."""
    found = dict(leaves(next(iter(expected.values()))))
    outputs = [each for path, each in found.items() if path.startswith("output") and each.size]
    tensors = [each.data for each in outputs if each.library == TORCH and not each.layout]
    if not outputs or any(2 * int(each.isnan().sum()) > each.numel() for each in tensors):
        yield Difference(
            "output", WARNED, "the reference gives mostly NaN, or no number. Give inputs that suit it."
        )
    gradients = [path for path in found if path.startswith("grad.")]
    vanished = [path for path in gradients if all(each.is_noise(path) for each in allowances.values())]
    uniform = [
        name
        for name, value in inputs.items()
        if any(each.numel() > 1 and bool((each == each.flatten()[0]).all()) for each in tensors_in(value))
    ]
    if vanished and (uniform or vanished == gradients):
        names = ", ".join(path.removeprefix("grad.") for path in vanished[:10])
        advice = f"The inputs {', '.join(uniform)} are uniform; give shapes, for random ones."
        advice = advice if uniform else "Give other inputs, or pass gradients=False."
        yield Difference("grad", WARNED, f"the gradients of {names} vanish, so they check nothing. {advice}")
