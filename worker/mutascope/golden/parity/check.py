"""Compares the outputs and gradients of a variant with those of a reference, on random inputs."""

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
    """Run the reference on the CPU, and the variant (or a copy of the reference) as the options say.

    `inputs` are keyword arguments. A tuple of sizes stands for a normal random tensor, and a function is
    called under the seed. `constants` are passed as they are, and get no gradient. With `mesh`, tensors
    become DTensors, which are replicated unless they have `placements`.
    """
    device, constants = str(device), dict(constants or {})
    inputs, seeds = dict(inputs or {}), list(seeds)
    rules = for_case(read_rules(rtol, atol, tolerances), "", device)
    ranks = ranks or (math.prod(mesh) if mesh else None)
    are_placements_valid = not placements or (mesh and placements.keys() <= inputs.keys())
    if variant in (None, reference) and (device, dtype, compile, ranks) == ("cpu", None, False, None):
        raise ValueError(
            "This compares the reference with itself. Give a variant, device, dtype, compile or mesh."
        )
    if not seeds or (mesh and ranks != math.prod(mesh)) or not are_placements_valid:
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
        if not all(outcomes):  # confirming a failure takes many runs, and one failure is enough
            break
        half = HalfPrecision(ours, drawn[seed], seed, allowances)
        for rank, actual in enumerate(found):
            one, other, left_out = _comparable(expected[seed], actual[seed])
            outcome = _compare(one, other, allowances[seed], half, rules, mixes_floats=dtype is not None)
            where = f"seed {seed}, rank {rank}" if ranks else f"seed {seed}"
            hint = " It draws random numbers, as dropout does; try eval()." if ours.draws else ""
            for each in outcome.differences:
                each.message += f"{hint} ({where})" if each.message else ""
            outcomes.append(Outcome(outcome.differences + left_out))
    worst = max(outcomes, key=lambda outcome: (not outcome, outcome.used or 0.0))
    return Outcome(worst.differences + list(_warnings(expected, allowances, drawn[seeds[0]])))


def _compare(
    expected: Node,
    actual: Node,
    allowances: Allowances,
    half: HalfPrecision,
    own: Sequence[ToleranceRule],
    mixes_floats: bool,
) -> Outcome:
    """Compare the results. In half precision, a failure is retried with limits from simulated rounding."""
    while True:
        rules = (*allowances.rules(actual), *half.rules(actual), *own)
        comparer = ValueComparer(rules, mixes_floats=mixes_floats)
        outcome = Outcome(list(comparer.walk(expected, actual)))
        half.judge(outcome.differences, actual, own)
        if not 1 < (outcome.used or 0.0) < math.inf or not half.widen(outcome.differences, actual):
            return outcome


def _exact(side: Side, drawn: dict[int, dict[str, Any]]) -> dict[int, Node]:
    """Return the reference's results in float64, or nothing if it does not support that."""
    import torch

    try:
        return dataclasses.replace(side, dtype=torch.float64).results(drawn, 0)
    except Exception:
        return {}


def _comparable(expected: Node, actual: Node) -> tuple[Node, Node, list[Difference]]:
    """Drop the parameters and buffers that only one side has, because a variant may use other names."""
    left_out: list[str] = []

    def pruned(node: Any, other: Any, is_reference: bool) -> Node:
        items = dict(node.items)
        for name in items.keys() & {"buffers", "parameters"}:
            theirs = other.items[name].items
            if name == "parameters" and is_reference:
                left_out.extend(key for key in items[name].items if key not in theirs)
            shared = {key: item for key, item in items[name].items.items() if key in theirs}
            items[name] = Record("dict", shared)
        if "grad" in items and "output" in items:
            items["grad"] = pruned(items["grad"], other.items["grad"], is_reference)
        return Record("dict", items)

    one, other = pruned(expected, actual, True), pruned(actual, expected, False)
    message = f"the variant has no gradient for {', '.join(left_out[:5])}, so those are not compared."
    return one, other, [Difference("grad.parameters", WARNED, message)] if left_out else []


def _draw(inputs: dict[str, Any], seed: int, dtype: Any) -> dict[str, Any]:
    """Create the inputs, rounded to the variant's precision so that both sides get the same numbers."""
    import torch

    def drawn(value: Any) -> Any:
        if isinstance(value, tuple) and value and all(type(size) is int for size in value):
            value = torch.randn(value)
        elif callable(value):
            value = value()
        return map_tensors(value, lambda tensor: cast(tensor.detach(), dtype).to(tensor.dtype))

    with seeded(seed):
        return {name: drawn(value) for name, value in inputs.items()}


def _warnings(
    expected: dict[int, Node], allowances: dict[int, Allowances], inputs: dict[str, Any]
) -> Iterator[Difference]:
    """Warn of results that check nothing: outputs that are mostly NaN, and gradients that vanish."""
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
        yield Difference(
            "grad",
            WARNED,
            f"the gradients of {names} vanish, so comparing them checks nothing. {advice}",
        )
