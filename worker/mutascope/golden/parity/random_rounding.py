"""Simulates half precision in float32, to measure what rounding can do to a result.

Running the reference in half precision would not work, because it may share a bug that only shows there.
This is the only module that uses private APIs of torch, and test_torch_internals.py checks them.
"""

from __future__ import annotations

from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from ...float_types import FloatFormat
from .side import map_tensors, tensors_in


def _is_wide(tensor: Any) -> bool:
    return tensor.dtype in (torch.float32, torch.float64) and tensor.layout == torch.strided


class RandomRounding(TorchDispatchMode):
    """Rounds the result of each operation up or down at random. Nothing overflows."""

    def __init__(self, form: FloatFormat, seed: int) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._form, self._generator = form, torch.Generator().manual_seed(seed)
        #: Tensors made from `arange` alone, by id. Models keep position tables in float32, so never round
        #: them.
        self._tables: dict[int, Any] = {}

    def _uniform(self, tensor: Any) -> Any:
        return torch.empty_like(tensor).uniform_(generator=self._generator)

    def _spacing(self, tensor: Any) -> Any:
        """Return the gap between adjacent half-precision numbers at each element."""
        exponent = (torch.frexp(tensor).exponent - 1).clamp(min=max(self._form.least_exponent, -100))
        return torch.exp2((exponent - self._form.bits + 1).to(tensor.dtype))

    def _rounded(self, tensor: Any) -> Any:
        if not _is_wide(tensor):
            return tensor
        spacing = self._spacing(tensor)
        steps = tensor / spacing
        below = steps.floor()
        return below.add_(self._uniform(tensor) < steps.sub_(below)).mul_(spacing)

    def nudged(self, tensor: Any) -> Any:
        """Add noise of up to one half-precision ULP. A tensor of whole numbers, such as labels, is kept."""
        if not tensor.is_floating_point() or tensor.layout != torch.strided or tensor.equal(tensor.round()):
            return tensor
        wide = tensor if _is_wide(tensor) else tensor.float()
        return wide + (2 * self._uniform(wide) - 1) * self._spacing(wide) * (wide != 0)

    def __torch_dispatch__(self, operation: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        result = operation(*arguments, **(options or {}))
        returned, operands = operation._schema.returns, list(tensors_in(arguments))
        if all(id(each) in self._tables for each in operands):
            # An operation without operands makes a constant, or the weights of the backward pass.
            if operands or operation.overloadpacket is torch.ops.aten.arange:
                self._tables.update((id(each), each) for each in tensors_in(result))
            return result
        if not any(each.alias_info for each in returned):
            return map_tensors(result, self._rounded)
        is_written = torch.is_tensor(result) and returned[0].alias_info.is_write
        if is_written and torch.Tag.inplace_view not in operation.tags:
            self._tables.pop(id(result), None)
            result.copy_(self._rounded(result))
        return result
