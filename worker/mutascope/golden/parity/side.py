"""One side of a parity check: runs it forwards and backwards, and leaves the user's objects as they were."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import functools
import importlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Callable

from ..suites.runner import seeded
from ..values import Node, freeze


def cast(tensor: Any, dtype: Any) -> Any:
    return tensor.to(dtype) if dtype is not None and tensor.is_floating_point() else tensor


def map_tensors(value: Any, change: Callable[[Any], Any]) -> Any:
    """Each tensor, within lists, tuples and dicts."""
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
    #: The reference's own tensors that need gradients, which a variant may use too. Its first run finds them.
    shared: dict[str, Any] | None = None
    draws: bool = False
    #: A context in which the forward and the backward pass run.
    mode: Any = None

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
            name: map_tensors(value, functools.partial(self._placed, name, mesh))
            for name, value in inputs.items()
        }
        fixed = map_tensors(self.constants, lambda tensor: self._placed("", mesh, tensor.detach()).detach())
        with seeded(seed), torch.set_grad_enabled(self.gradients), self.mode or contextlib.nullcontext():
            before = torch.get_rng_state()
            # Copies, since a leaf cannot be changed in place.
            output = function(**map_tensors(given, lambda tensor: tensor.clone()), **fixed)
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
                if any(each.requires_grad for each in tensors_in(value))
            }
            return dict(map_tensors(wanted | {"parameters": parameters}, _gradient))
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
    """Without what `torch.compile` and DistributedDataParallel put in front."""
    return {re.sub(r"^(?:module\.|_orig_mod\.)+", "", name): each for name, each in pairs}


def _graph_leaves(output: Any, but: Any) -> list[Any]:
    """The tensors that a backward pass would give gradients, as a closure's module has them."""
    nodes = list(dict.fromkeys(filter(None, (tensor.grad_fn for tensor in tensors_in(output)))))
    seen, inputs = set(nodes), set(map(id, tensors_in(but)))
    for node in nodes:
        following = [each for each, _ in node.next_functions if each is not None and each not in seen]
        seen.update(following)
        nodes += dict.fromkeys(following)
    return [node.variable for node in nodes if hasattr(node, "variable") and id(node.variable) not in inputs]


def _backward(output: Any, seed: int) -> None:
    """With random weights, since a plain sum has no gradient through a softmax and hides swapped outputs."""
    import torch

    # Weights equal to the input would cancel a normalisation's gradient. torch keeps only 32 bits of a seed.
    generator, terms = torch.Generator().manual_seed(seed + 1_000_003), []
    for tensor in tensors_in(output):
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
