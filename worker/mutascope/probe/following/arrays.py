"""Reads the arrays of torch, NumPy and JAX without changing them, as a checksum and a sample of elements."""

from __future__ import annotations

import ctypes
import functools
import sys
import zlib
from array import array
from typing import Any, NamedTuple

from ..compat import torch_internals

_SAMPLED = 512


class ArrayKey(NamedTuple):
    shape: tuple[int, ...]
    dtype: str
    requires_grad: bool
    checksum: int


class Sample(NamedTuple):
    """Every `step`th element of the flattened array. Of complex numbers it has the real parts."""

    step: int
    values: array[float]


@functools.cache
def is_array(kind: type) -> bool:
    bases = {f"{base.__module__}.{base.__name__}" for base in kind.__mro__}
    return kind.__name__ == "ArrayImpl" or not bases.isdisjoint(
        ("torch.Tensor", "numpy.ndarray", "numpy.generic")
    )


def is_tracer(value: Any) -> bool:
    """Whether it is a JAX value under `jit`, `grad` or `vmap`, whose elements only a callback can see."""
    core = sys.modules.get("jax.core")
    return core is not None and issubclass(type(value), core.Tracer)


def _torch_of(value: Any) -> Any:
    torch = sys.modules.get("torch")
    return torch if torch and issubclass(type(value), torch.Tensor) else None


def attached_to(value: Any) -> list[tuple[str, Any]]:
    """A tensor's gradient or the mask of a masked array, with the path to it."""
    if torch := _torch_of(value):
        with torch_internals.without_overrides(torch):
            return [(".grad", value.grad)] if value.is_leaf and value.grad is not None else []
    masked = sys.modules.get("numpy.ma")
    return [(".mask", masked.getmaskarray(value))] if masked and type(value) is masked.MaskedArray else []


def read(value: Any, with_sample: bool) -> tuple[ArrayKey, Sample | None]:
    """Raises an exception for an array whose elements cannot be read, such as a tensor on `meta`."""
    if torch := _torch_of(value):
        with torch_internals.without_overrides(torch), torch_internals.without_transforms():
            return _read_tensor(value, torch, with_sample)
    numpy = sys.modules["numpy"]
    data = numpy.asarray(value)
    flat = data.reshape(-1)
    if data.dtype.kind in "OSUMm" or data.dtype.names:
        checksum = zlib.crc32(ascii([each for each in flat.tolist() if _is_plain(each)]).encode())
        return ArrayKey(data.shape, data.dtype.name, False, checksum), None
    step = flat.size // _SAMPLED + 1
    with numpy.errstate(all="ignore"):
        sample = Sample(step, array("d", flat[::step].real.astype(float).tolist())) if with_sample else None
        # Adding 0 turns -0.0 into 0.0, which no comparison tells apart.
        return ArrayKey(data.shape, data.dtype.name, False, zlib.crc32((flat + 0).tobytes())), sample


def _is_plain(value: Any) -> bool:
    return type(value).__module__ in ("builtins", "datetime") and not isinstance(value, (list, tuple, dict))


def _read_tensor(value: Any, torch: Any, with_sample: bool) -> tuple[ArrayKey, Sample | None]:
    tensor = torch_internals.unwrapped(value)
    if tensor.is_meta or torch_internals.is_tracing(torch) or torch_internals.has_own_dispatch(tensor):
        raise TypeError
    tensor = tensor.detach()
    if tensor.layout is not torch.strided:
        tensor = tensor.to_dense()
    flat = (tensor.dequantize() if tensor.is_quantized else tensor + 0).cpu().contiguous().view(-1)
    checksum = zlib.crc32(ctypes.string_at(flat.data_ptr(), flat.numel() * flat.element_size()))
    key = ArrayKey(tuple(tensor.shape), str(value.dtype)[len("torch.") :], value.requires_grad, checksum)
    if not with_sample:
        return key, None
    step = flat.numel() // _SAMPLED + 1
    return key, Sample(step, array("d", (flat.real if flat.is_complex() else flat)[::step].tolist()))


def read_list(numbers: list[float]) -> tuple[ArrayKey, Sample]:
    values, step = array("d", numbers), len(numbers) // _SAMPLED + 1
    return ArrayKey((len(numbers),), "", False, zlib.crc32(values)), Sample(step, values[::step])
