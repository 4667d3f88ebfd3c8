"""Runs one side of a parity check forwards and backwards, without changing the user's objects."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import functools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Callable

from ..suites.runner import seeded
from ..values import Node, freeze


def cast(tensor: Any, dtype: Any) -> Any:
    return tensor.to(dtype) if dtype is not None and tensor.is_floating_point() else tensor


def map_tensors(value: Any, change: Callable[[Any], Any]) -> Any:
    """Apply `change` to each tensor within lists, tuples and dicts."""
    if isinstance(value, (list, tuple)) and any(True for _ in tensors_in(value)):
        items = [map_tensors(item, change) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    if isinstance(value, Mapping):
        return {key: map_tensors(item, change) for key, item in value.items()}
    return change(value) if hasattr(value, "requires_grad") else value


def tensors_in(value: Any) -> Iterator[Any]:
    if hasattr(value, "requires_grad"):
        yield value
    elif isinstance(value, Mapping):
        for key in sorted(value, key=str):
            yield from tensors_in(value[key])
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from tensors_in(item)
    elif dataclasses.is_dataclass(value):
        yield from tensors_in({field.name: getattr(value, field.name) for field in dataclasses.fields(value)})


@dataclass
class Side:
    function: Any
    gradients: bool
    constants: dict[str, Any]
    device: str = "cpu"
    dtype: Any = None
    compile: bool | str = False
    mesh: Sequence[int] | None = None
    placements: Mapping[str, Sequence[Any]] | None = None
    rounded_to: Any = None
    #: The reference's own trainable tensors, which a variant may use too. The first run finds them.
    shared: dict[str, Any] | None = None
    draws: bool = False
    #: A context manager around the forward and the backward pass.
    mode: Any = None

    def results(self, drawn: dict[int, dict[str, Any]], _rank: int) -> dict[int, Node]:
        mesh = None
        if self.compile:  # after too many recompilations, torch would silently run eagerly
            import torch

            torch.compiler.reset()
        if self.mesh:
            from torch.distributed.device_mesh import init_device_mesh

            mesh = init_device_mesh(self.device, tuple(self.mesh))
        return {seed: self._result(inputs, seed, mesh) for seed, inputs in drawn.items()}

    def _result(self, inputs: dict[str, Any], seed: int, mesh: Any) -> Node:
        import torch

        function, module = self._prepared(mesh)
        given = {
            name: map_tensors(value, functools.partial(self._placed, name, mesh))
            for name, value in inputs.items()
        }
        fixed = map_tensors(self.constants, lambda tensor: self._placed("", mesh, tensor.detach()).detach())
        with seeded(seed), torch.set_grad_enabled(self.gradients), self.mode or contextlib.nullcontext():
            before = torch.get_rng_state()
            # Pass copies, because autograd does not allow changing a leaf in place.
            output = function(**map_tensors(given, lambda tensor: tensor.clone()), **fixed)
            self.draws |= not torch.equal(before, torch.get_rng_state())
            buffers = {} if module is None else _named(module.named_buffers())
            found = {"output": output, "buffers": buffers}
            if self.gradients:
                found["grad"] = self._gradients(output, given, module, seed)
            return freeze(found)

    def _gradients(self, output: Any, given: dict[str, Any], module: Any, seed: int) -> dict[str, Any]:
        leaves = _graph_leaves(output, but=given)
        if self.shared is None and module is None:
            self.shared = {str(number): leaf for number, leaf in enumerate(leaves)}
        elif self.shared is None:
            self.shared = _named(self.function.named_parameters())
        if module is None:
            used = set(map(id, leaves))
            parameters = {name: each for name, each in self.shared.items() if id(each) in used}
        else:
            named = _named(module.named_parameters())
            parameters = {name: each for name, each in named.items() if each.requires_grad}
        kept = [leaf.grad for leaf in leaves]
        try:
            for leaf in leaves:
                leaf.grad = None
            _backward(output, seed)
            trainable = [
                name for name in given if any(each.requires_grad for each in tensors_in(given[name]))
            ]
            wanted = {name: given[name] for name in trainable}
            return dict(map_tensors(wanted | {"parameters": parameters}, _gradient))
        finally:
            for leaf, gradient in zip(leaves, kept):
                leaf.grad = gradient

    def _prepared(self, mesh: Any) -> tuple[Any, Any]:
        """Return the function to call and, if it is a module, the copy of that module."""
        import torch

        is_module = isinstance(self.function, torch.nn.Module)
        module: Any = copy.deepcopy(self.function).to(self.device) if is_module else None
        for tensor in (*module.parameters(), *module.buffers()) if module is not None else ():
            tensor.grad = None
            tensor.data = cast(cast(tensor.data, self.rounded_to).to(tensor.dtype), self.dtype)
        if mesh and module is not None:
            from torch.distributed.tensor import distribute_module

            module = distribute_module(module, mesh)
        function = self.function if module is None else module
        if self.compile:
            function = torch.compile(function, backend="inductor" if self.compile is True else self.compile)
        return function, module

    def _placed(self, name: str, mesh: Any, tensor: Any) -> Any:
        tensor = cast(tensor, self.dtype).to(self.device, copy=True)
        if mesh:
            from torch.distributed.tensor import distribute_tensor

            tensor = distribute_tensor(tensor, mesh, (self.placements or {}).get(name))
        return tensor.requires_grad_(self.gradients and (tensor.is_floating_point() or tensor.is_complex()))


def _named(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Remove the prefixes that `torch.compile` and DistributedDataParallel add to names."""
    return {re.sub(r"^(?:module\.|_orig_mod\.)+", "", name): each for name, each in pairs}


def _graph_leaves(output: Any, but: Any) -> list[Any]:
    """Return the tensors that a backward pass would give gradients, such as the weights in a closure."""
    nodes = list(dict.fromkeys(filter(None, (tensor.grad_fn for tensor in tensors_in(output)))))
    seen, inputs = set(nodes), set(map(id, tensors_in(but)))
    for node in nodes:
        following = [each for each, _ in node.next_functions if each is not None and each not in seen]
        seen.update(following)
        nodes += dict.fromkeys(following)
    return [node.variable for node in nodes if hasattr(node, "variable") and id(node.variable) not in inputs]


def _backward(output: Any, seed: int) -> None:
    """Backpropagate random output gradients. A plain sum would hide swaps, and vanish through a softmax."""
    import torch

    # Offset the seed, within torch's 32 bits. Weights equal to the inputs give a norm layer no gradient.
    generator, terms = torch.Generator().manual_seed(seed + 1_000_003), []
    for tensor in tensors_in(output):
        whole = tensor.full_tensor() if hasattr(tensor, "full_tensor") else tensor
        # Round the weights to bfloat16, so that both sides get the same numbers whatever their dtype.
        weights = torch.randn(whole.shape, generator=generator).bfloat16() if whole.dim() else torch.ones(())
        if whole.requires_grad:
            terms.append((whole, weights.to(whole.device, whole.dtype)))
    if terms:
        torch.autograd.backward([whole for whole, _ in terms], [weights for _, weights in terms])


def _gradient(tensor: Any) -> Any:
    """Return zeros for a missing gradient, since both mean the same."""
    import torch

    return torch.zeros_like(tensor) if tensor.grad is None else tensor.grad
