"""Checks a variant of a computation against a reference on random inputs: outputs and gradients."""

from __future__ import annotations

import copy
import dataclasses
import functools
import importlib
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Callable

from .allowances import Allowances
from .answering import seeded
from .comparison import Comparer
from .outcome import WARNED, Difference, Outcome
from .ranks import on_ranks
from .suites import DEFAULT_TIMEOUT
from .tolerances import for_case, read_rules
from .values import TORCH, Node, Record, freeze, leaves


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
    ours = _Side(reference, gradients, constants, rounded_to=dtype)
    expected, exact = ours.results(drawn, 0), _exact(ours, drawn)
    function = reference if variant is None else variant
    theirs = _Side(
        function, gradients, constants, device, dtype, compile, mesh, placements, shared=ours.shared
    )
    work = functools.partial(theirs.results, drawn)
    found = on_ranks(work, ranks, device, timeout) if ranks else [work(0)]
    allowances, outcomes = {seed: Allowances(expected[seed], exact.get(seed)) for seed in seeds}, []
    for seed in seeds:
        for rank, actual in enumerate(found):
            one, other, left_out = _comparable(expected[seed], actual[seed])
            comparer = Comparer((*allowances[seed].rules(other), *rules), mixes_floats=dtype is not None)
            outcome = Outcome(list(comparer.walk(one, other)))
            where = ", ".join([f"seed {seed}"] + [f"rank {rank}"] * bool(ranks))
            hint = " It draws random numbers, as dropout does; try eval()." * ours.draws
            for each in outcome.differences:
                each.message += f"{hint} ({where})" * bool(each.message)
            outcomes.append(Outcome(outcome.differences + left_out))
    worst = max(outcomes, key=lambda outcome: (not outcome, outcome.used or 0.0))
    return Outcome(worst.differences + list(_doubts(expected, allowances, drawn[seeds[0]])))


def _exact(side: _Side, drawn: dict[int, dict[str, Any]]) -> dict[int, Node]:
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
        return _map(value, lambda tensor: _cast(tensor.detach(), dtype).to(tensor.dtype))

    with seeded(seed):
        return {name: drawn(value) for name, value in inputs.items()}


def _cast(tensor: Any, dtype: Any) -> Any:
    return tensor.to(dtype) if dtype is not None and tensor.is_floating_point() else tensor


def _map(value: Any, change: Callable[[Any], Any]) -> Any:
    """Each tensor, within lists, tuples and dicts."""
    if isinstance(value, (list, tuple)) and any(True for _ in _tensors(value)):
        items = [_map(item, change) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    if isinstance(value, Mapping):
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
    constants: dict[str, Any]
    device: str = "cpu"
    dtype: Any = None
    compile: bool | str = False
    mesh: Sequence[int] | None = None
    placements: Mapping[str, Sequence[Any]] | None = None
    rounded_to: Any = None
    #: The reference's own tensors that need gradients, which a variant may use too. Its first run finds them.
    shared: dict[str, Any] | None = None
    draws: bool = False

    def results(self, drawn: dict[int, dict[str, Any]], _rank: int) -> dict[int, Node]:
        mesh = None
        if self.compile:  # past its limit of recompilations, it would silently run eagerly
            importlib.import_module("torch._dynamo").reset()
        if self.mesh:
            from torch.distributed.device_mesh import init_device_mesh

            mesh = init_device_mesh(self.device, tuple(self.mesh))
        return {seed: self._result(inputs, seed, mesh) for seed, inputs in drawn.items()}

    def _result(self, inputs: dict[str, Any], seed: int, mesh: Any) -> Node:
        import torch

        function, module = self._prepared(mesh)
        given = {
            name: _map(value, functools.partial(self._placed, name, mesh)) for name, value in inputs.items()
        }
        fixed = _map(self.constants, lambda tensor: self._placed("", mesh, tensor.detach()).detach())
        with seeded(seed), torch.set_grad_enabled(self.gradients):
            before = torch.get_rng_state()
            # Copies, since a leaf cannot be changed in place.
            output = function(**_map(given, lambda tensor: tensor.clone()), **fixed)
            self.draws |= not torch.equal(before, torch.get_rng_state())
            found = {
                "output": output,
                "buffers": _named(module.named_buffers()) if module is not None else {},
            }
            if self.gradients:
                found["grad"] = self._gradients(output, given, module, seed)
            return freeze(found)

    def _gradients(self, output: Any, given: dict[str, Any], module: Any, seed: int) -> dict[str, Any]:
        leaves = _graph_leaves(output, but=given)
        if self.shared is None:
            own = _named(self.function.named_parameters()) if module is not None else None
            self.shared = own or {str(number): leaf for number, leaf in enumerate(leaves * (module is None))}
        used = {name: each for name, each in self.shared.items() if any(each is leaf for leaf in leaves)}
        parameters = (
            {name: each for name, each in _named(module.named_parameters()).items() if each.requires_grad}
            if module is not None
            else used
        )
        kept = [leaf.grad for leaf in leaves]
        try:
            for leaf in leaves:
                leaf.grad = None
            _backward(output, seed)
            wanted = {
                name: value
                for name, value in given.items()
                if any(each.requires_grad for each in _tensors(value))
            }
            return dict(_map(wanted | {"parameters": parameters}, _gradient))
        finally:
            for leaf, gradient in zip(leaves, kept):
                leaf.grad = gradient

    def _prepared(self, mesh: Any) -> tuple[Any, Any]:
        """What to call, and the copy of the module behind that, if it is one."""
        import torch

        module = (
            copy.deepcopy(self.function).to(self.device)
            if isinstance(self.function, torch.nn.Module)
            else None
        )
        for tensor in (*module.parameters(), *module.buffers()) if module is not None else ():
            tensor.grad = None
            tensor.data = _cast(_cast(tensor.data, self.rounded_to).to(tensor.dtype), self.dtype)
        if mesh and module is not None:
            from torch.distributed.tensor import distribute_module

            module = distribute_module(module, mesh)
        function = self.function if module is None else module
        if self.compile:
            function = torch.compile(function, backend="inductor" if self.compile is True else self.compile)
        return function, module

    def _placed(self, name: str, mesh: Any, tensor: Any) -> Any:
        tensor = _cast(tensor, self.dtype).to(self.device, copy=True)
        if mesh:
            from torch.distributed.tensor import distribute_tensor

            tensor = distribute_tensor(tensor, mesh, (self.placements or {}).get(name))
        return tensor.requires_grad_(self.gradients and (tensor.is_floating_point() or tensor.is_complex()))


def _named(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Without what `torch.compile` and DistributedDataParallel put in front."""
    return {re.sub(r"^(?:module\.|_orig_mod\.)+", "", name): each for name, each in pairs}


def _graph_leaves(output: Any, but: Any) -> list[Any]:
    """The tensors that a backward pass would give gradients, as a closure's module has them."""
    nodes = list(dict.fromkeys(filter(None, (tensor.grad_fn for tensor in _tensors(output)))))
    seen, inputs = set(nodes), set(map(id, _tensors(but)))
    for node in nodes:
        following = [each for each, _ in node.next_functions if each is not None and each not in seen]
        seen.update(following)
        nodes += dict.fromkeys(following)
    return [node.variable for node in nodes if hasattr(node, "variable") and id(node.variable) not in inputs]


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
        if any(each.numel() > 1 and bool((each == each.flatten()[0]).all()) for each in _tensors(value))
    ]
    if vanished and (uniform or vanished == gradients):
        names = ", ".join(path.removeprefix("grad.") for path in vanished[:10])
        advice = f"The inputs {', '.join(uniform)} are uniform; give shapes, for random ones."
        advice = advice if uniform else "Give other inputs, or pass gradients=False."
        yield Difference("grad", WARNED, f"the gradients of {names} vanish, so they check nothing. {advice}")
