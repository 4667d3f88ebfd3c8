"""Checks a variant of a computation against a reference on random inputs: outputs and gradients."""

from __future__ import annotations

import copy
import dataclasses
import functools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Callable

from .answering import seeded
from .comparison import Comparer, dtype_to_go_by
from .dtypes import format_of
from .outcome import WARNED, Difference, Outcome
from .ranks import on_ranks
from .suites import DEFAULT_TIMEOUT
from .tolerances import Rule, for_case, read_rules
from .values import TORCH, Node, Numbers, Record, freeze, leaves

#: Sums in another order differ by roundings of the largest element, also where the result is small.
#: So many of them are allowed, by the bits of the significand.
_ROUNDINGS = {8: 8, 11: 8, 24: 32, 53: 32}
#: A gradient that should be zero is rounding noise from its siblings.
_SIBLING_SHARE = 0.05


def check_parity(
    reference: Callable[..., Any],
    variant: Callable[..., Any] | None = None,
    inputs: Mapping[str, Any] | None = None,
    *,
    device: str = "cpu",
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
    called under the seed. With `mesh`, tensors become DTensors, replicated unless they have `placements`.
    """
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
    theirs = _Side(
        reference if variant is None else variant, gradients, device, dtype, compile, mesh, placements
    )
    work = functools.partial(theirs.results, drawn)
    found = on_ranks(work, ranks, device, timeout) if ranks else [work(0)]
    expected = _Side(reference, gradients, rounded_to=dtype).results(drawn, 0)
    outcomes = []
    for seed in seeds:
        for rank, actual in enumerate(found):
            comparer = Comparer(
                (*_scaled(expected[seed], actual[seed]), *rules), mixes_floats=dtype is not None
            )
            outcome = Outcome(list(comparer.walk(expected[seed], actual[seed])))
            where = ", ".join([f"seed {seed}"] + [f"rank {rank}"] * bool(ranks))
            for each in outcome.differences:
                each.message += f" ({where})" * bool(each.message)
            outcomes.append(outcome)
    worst = max(outcomes, key=lambda outcome: (not outcome, outcome.used or 0.0))
    return Outcome(worst.differences + list(_vanishing(expected, drawn[seeds[0]])))


def _draw(inputs: dict[str, Any], seed: int, dtype: Any) -> dict[str, Any]:
    """Rounded to the variant's precision, so that both sides start from the same numbers."""
    import torch

    def drawn(value: Any) -> Any:
        if isinstance(value, tuple) and value and all(type(size) is int for size in value):
            value = torch.randn(value)
        elif callable(value):
            value = value()
        return _map(value, lambda tensor: _cast(tensor.detach(), dtype).to(tensor.dtype))

    with seeded(seed):
        return {name: drawn(value) for name, value in inputs.items()}


def _cast(tensor: Any, dtype: Any) -> Any:
    return tensor.to(dtype) if dtype is not None and tensor.is_floating_point() else tensor


def _map(value: Any, change: Callable[[Any], Any]) -> Any:
    """Each tensor, within lists, tuples and dicts."""
    if type(value) in (list, tuple):
        return type(value)(_map(item, change) for item in value)
    if type(value) is dict:
        return {key: _map(item, change) for key, item in value.items()}
    return change(value) if hasattr(value, "requires_grad") else value


def _tensors(value: Any) -> Iterator[Any]:
    if hasattr(value, "requires_grad"):
        yield value
    elif isinstance(value, Mapping):
        for key in sorted(value, key=str):
            yield from _tensors(value[key])
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from _tensors(item)
    elif dataclasses.is_dataclass(value):
        yield from _tensors({field.name: getattr(value, field.name) for field in dataclasses.fields(value)})


@dataclass
class _Side:
    function: Any
    gradients: bool
    device: str = "cpu"
    dtype: Any = None
    compile: bool | str = False
    mesh: Sequence[int] | None = None
    placements: Mapping[str, Sequence[Any]] | None = None
    rounded_to: Any = None

    def results(self, drawn: dict[int, dict[str, Any]], _rank: int) -> dict[int, Node]:
        mesh = None
        if self.mesh:
            from torch.distributed.device_mesh import init_device_mesh

            mesh = init_device_mesh(self.device, tuple(self.mesh))
        return {seed: self._result(inputs, seed, mesh) for seed, inputs in drawn.items()}

    def _result(self, inputs: dict[str, Any], seed: int, mesh: Any) -> Node:
        import torch

        function, parameters = self._prepared(mesh)
        given = {
            name: _map(value, functools.partial(self._placed, name, mesh)) for name, value in inputs.items()
        }
        with seeded(seed), torch.set_grad_enabled(self.gradients):
            # Copies, since a leaf cannot be changed in place.
            output = function(**_map(given, lambda tensor: tensor.clone()))
            found = {"output": output}
            if self.gradients:
                _backward(output, seed)
                wanted = {
                    name: value
                    for name, value in given.items()
                    if any(each.requires_grad for each in _tensors(value))
                }
                found["grad"] = _map(wanted | parameters, _gradient)
            return freeze(found)

    def _prepared(self, mesh: Any) -> tuple[Any, dict[str, Any]]:
        import torch

        function, parameters = self.function, {}
        if isinstance(function, torch.nn.Module):
            function = copy.deepcopy(function).to(self.device)
            function.zero_grad()
            for tensor in (*function.parameters(), *function.buffers()):
                tensor.data = _cast(_cast(tensor.data, self.rounded_to).to(tensor.dtype), self.dtype)
            if mesh:
                from torch.distributed.tensor import distribute_module

                function = distribute_module(function, mesh)
            named = {
                name.replace("_orig_mod.", ""): each
                for name, each in function.named_parameters()
                if each.requires_grad
            }
            parameters = {"parameters": named} if named else {}
        if self.compile:
            function = torch.compile(function, backend="inductor" if self.compile is True else self.compile)
        return function, parameters

    def _placed(self, name: str, mesh: Any, tensor: Any) -> Any:
        tensor = _cast(tensor, self.dtype).to(self.device, copy=True)
        if mesh:
            from torch.distributed.tensor import distribute_tensor

            tensor = distribute_tensor(tensor, mesh, (self.placements or {}).get(name))
        return tensor.requires_grad_(self.gradients and (tensor.is_floating_point() or tensor.is_complex()))


def _backward(output: Any, seed: int) -> None:
    """With random weights, since a plain sum has no gradient through a softmax and hides swapped outputs."""
    import torch

    generator, terms = torch.Generator().manual_seed(seed + 2**32), []
    for tensor in _tensors(output):
        whole = tensor.full_tensor() if hasattr(tensor, "full_tensor") else tensor
        # Exact in every precision.
        weights = torch.randn(whole.shape, generator=generator).bfloat16() if whole.dim() else torch.ones(())
        if whole.requires_grad:
            terms.append((whole, weights.to(whole.device, whole.dtype)))
    if terms:
        torch.autograd.backward([whole for whole, _ in terms], [weights for _, weights in terms])


def _gradient(tensor: Any) -> Any:
    """None and zeros mean the same."""
    import torch

    return torch.zeros_like(tensor) if tensor.grad is None else tensor.grad


def _largest(numbers: Numbers) -> float:
    if numbers.library != TORCH or not numbers.size or not format_of(numbers.dtype):
        return 0.0
    sizes = (numbers.data.values() if numbers.layout else numbers.data).abs()
    return float(sizes.double().nan_to_num(0, 0, 0).max()) if sizes.numel() else 0.0


def _scaled(expected: Node, actual: Node) -> Iterator[Rule]:
    sizes = {path: _largest(numbers) for path, numbers in leaves(expected)}
    noise = _SIBLING_SHARE * max(
        (size for path, size in sizes.items() if path.startswith("grad")), default=0.0
    )
    theirs = dict(leaves(actual))
    for path, numbers in leaves(expected):
        if path in theirs and (form := format_of(dtype_to_go_by(numbers, theirs[path]))):
            scale = max(sizes[path], noise * path.startswith("grad"))
            yield Rule(atol=max(form.atol, _ROUNDINGS[form.bits] * 2.0**-form.bits * scale), key=path)


def _vanishing(expected: dict[int, Node], inputs: dict[str, Any]) -> Iterator[Difference]:
    def is_tiny(numbers: Numbers) -> bool:
        form = format_of(numbers.dtype)
        return form is not None and _largest(numbers) <= form.atol

    gradients = [
        node.items["grad"] for node in expected.values() if isinstance(node, Record) and "grad" in node.items
    ]
    found = [
        {path: is_tiny(numbers) for path, numbers in leaves(node) if format_of(numbers.dtype)}
        for node in gradients
    ]
    vanished = [path for path in (found[0] if found else ()) if all(each.get(path) for each in found)]
    uniform = [
        name
        for name, value in inputs.items()
        for tensor in _tensors(value)
        if tensor.numel() > 1 and bool((tensor == tensor.flatten()[0]).all())
    ]
    if vanished and (uniform or len(vanished) == len(found[0])):
        why = (
            f"The inputs {', '.join(dict.fromkeys(uniform))} are uniform; give shapes, for random ones."
            if uniform
            else "Scale the inputs, or pass gradients=False."
        )
        yield Difference(
            "grad",
            WARNED,
            f"the gradients of {', '.join(vanished[:10])} vanish, so they check nothing. {why}",
        )
