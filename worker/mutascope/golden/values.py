"""Converts any nested value into a tree of four kinds of node. That tree is what is compared and stored."""

from __future__ import annotations

import dataclasses
import enum
import math
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Union

from .dtypes import OF_PYTHON

MAX_DEPTH = 64
PYTHON, TORCH, NUMPY = "python", "torch", "numpy"


class Unsupported(TypeError):
    """A part of a value has a type that cannot be compared."""


@dataclass
class Numbers:
    """A tensor, an array, a number, or nested lists of numbers with a regular shape."""

    #: A tensor or an array, or else a flat list.
    data: Any
    dtype: str
    shape: tuple[int, ...]
    library: str
    #: The layout of a sparse tensor. It is empty for a dense one.
    layout: str = ""

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def flat(self) -> list[Any]:
        if isinstance(self.data, list):
            return self.data
        return list((self.data.to_dense() if self.layout else self.data).reshape(-1).tolist())

    def rows(self) -> list[Node]:
        if not isinstance(self.data, list):
            rows = self.data.to_dense() if self.layout else self.data
            return [Numbers(row, self.dtype, self.shape[1:], self.library) for row in rows]
        step = math.prod(self.shape[1:])
        parts = (self.data[number * step : (number + 1) * step] for number in range(self.shape[0]))
        return [Numbers(part, self.dtype, self.shape[1:], self.library) for part in parts]


@dataclass
class Record:
    #: `dict`, or a dataclass's name.
    kind: str
    #: The keys are made by `key_of`.
    items: dict[str, Node]


@dataclass
class Series:
    #: `list`, `tuple`, or a named tuple's name.
    kind: str
    items: list[Node]
    names: tuple[str, ...] = ()


@dataclass
class Atom:
    """A value that is compared only for equality, such as a string or an enum member."""

    kind: str
    text: str


Node = Union[Numbers, Record, Series, Atom]
#: Marks a dict key that is not a string. Such a key is stored as this prefix and its `repr`.
OTHER_KEY = "\0"


def key_of(key: object) -> str:
    if isinstance(key, enum.Enum):
        return f"{OTHER_KEY}{type(key).__name__}.{key.name}"
    if isinstance(key, str):
        return str(key)
    text = repr(key.item() if _is_numpy(key, "generic") else key)  # type: ignore[attr-defined]
    if " at 0x" in text or _is_tensor(key):
        raise Unsupported(f"a {type(key).__name__} as a key, which would differ in each run")
    return OTHER_KEY + text


def child_path(path: str, key: str | int) -> str:
    """Return the path of a child, such as `state.exp_avg`, `state[0]` or `names['a b']`."""
    if isinstance(key, int) or key.startswith(OTHER_KEY):
        return f"{path}[{str(key).lstrip(OTHER_KEY)}]"
    if not re.fullmatch(r"[\w.-]+", key):
        return f"{path}[{key!r}]"
    return f"{path}.{key}" if path else key


def leaves(node: Node, path: str = "") -> Iterator[tuple[str, Numbers]]:
    if isinstance(node, Numbers):
        yield path, node
    elif not isinstance(node, Atom):
        for key, item in children(node):
            yield from leaves(item, child_path(path, key))


def children(node: Record | Series) -> Iterable[tuple[str | int, Node]]:
    if isinstance(node, Record):
        return node.items.items()
    return zip(node.names, node.items) if node.names else enumerate(node.items)


def freeze(value: Any, path: str = "", depth: int = 0) -> Node:
    """Convert a value into nodes, without copying tensors or arrays. Raises Unsupported."""
    if isinstance(value, (Numbers, Record, Series, Atom)):
        return value
    if depth > MAX_DEPTH:
        raise Unsupported(f"{path[:80]}... is nested more than {MAX_DEPTH} deep, or holds itself.")
    try:
        leaf = _leaf(value)
        pairs = None if leaf else _fields(value)
        keyed = pairs and [(key_of(key), item) for key, item in pairs]
    except Unsupported as error:
        raise Unsupported(f"{path or 'The value'} holds {error}.") from None
    if isinstance(leaf, list):  # an array of objects, or a nested tensor
        return freeze(leaf[0], path, depth + 1)
    if leaf:
        return leaf
    if keyed is not None:
        items = {key: freeze(item, child_path(path, key), depth + 1) for key, item in keyed}
        return Record("dict" if isinstance(value, Mapping) else type(value).__name__, items)
    if isinstance(value, Sequence):
        return _series(value, path, depth)
    hint = " Use its state_dict()." if hasattr(value, "state_dict") else ""
    raise Unsupported(f"{path or 'The value'} is a {type(value).__name__}, which cannot be compared.{hint}")


def _fields(value: Any) -> list[tuple[Any, Any]] | None:
    if isinstance(value, Mapping):
        return list(value.items())
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return [(field.name, getattr(value, field.name)) for field in dataclasses.fields(value)]
    is_plain = hasattr(value, "__dict__") and not (
        callable(value) or hasattr(value, "state_dict") or isinstance(value, (Sequence, type(sys)))
    )
    return list(vars(value).items()) if is_plain else None


def _series(value: Sequence[Any], path: str, depth: int) -> Node:
    is_list, names = not isinstance(value, tuple), tuple(getattr(value, "_fields", ()))
    dtypes = set(map(_python_dtype, set(map(type, value))))
    if is_list and value and all(dtypes):
        return Numbers(list(value), _widest(dtypes), (len(value),), PYTHON)
    items = [
        freeze(item, child_path(path, names[n] if names else n), depth + 1) for n, item in enumerate(value)
    ]
    plain = [item for item in items if isinstance(item, Numbers) and item.library == PYTHON]
    if is_list and len(plain) == len(items) and len({item.shape for item in plain}) == 1:
        numbers = [number for item in plain for number in item.data]
        return Numbers(numbers, _widest(item.dtype for item in plain), (len(plain), *plain[0].shape), PYTHON)
    return Series("list" if is_list else type(value).__name__ if names else "tuple", items, names)


def _python_dtype(kind: type) -> str:
    """Return the dtype of one of Python's number types, or an empty string for any other type."""
    is_plain = kind.__module__ != "numpy" and not issubclass(kind, enum.Enum)
    return next((name for base, name in OF_PYTHON.items() if is_plain and issubclass(kind, base)), "")


def _widest(dtypes: Iterable[str]) -> str:
    return max(dtypes, key=list(OF_PYTHON.values()).index)


def _leaf(value: Any) -> Node | list[Any] | None:
    """Return the node for a leaf, a list with one simpler value to convert instead, or None."""
    if isinstance(value, enum.Enum):
        return Atom(type(value).__name__, value.name)
    if isinstance(value, str):
        return Atom("str", str(value))
    if dtype := _python_dtype(type(value)):
        return Numbers([value], dtype, (), PYTHON)
    if _is_tensor(value):
        return _tensor(value)
    if isinstance(value, (set, frozenset)):
        return Atom("set", "{" + ", ".join(sorted(key_of((item,))[2:-2] for item in value)) + "}")
    if value is None or isinstance(value, (bytes, slice)):
        return Atom(type(value).__name__, repr(value))
    if isinstance(value, os.PathLike) or type(value).__name__ in ("dtype", "device", "Decimal", "Fraction"):
        return Atom("path" if isinstance(value, os.PathLike) else type(value).__name__, str(value))
    if _is_numpy(value, "dtype"):
        return Atom("dtype", str(value))
    return _array(value) if hasattr(value, "__array__") and not isinstance(value, (Mapping, type)) else None


def _tensor(tensor: Any) -> Node | list[Any]:
    tensor = tensor.detach()
    if hasattr(tensor, "full_tensor"):  # a DTensor; every rank must make this call
        tensor = tensor.full_tensor()
    if hasattr(tensor, "wait"):  # the result of a collective that is still running
        tensor = tensor.wait()
    if tensor.is_nested:
        return [list(tensor.unbind())]
    if tensor.is_meta:
        raise Unsupported("a tensor on the meta device, which has no values")
    dtype, layout = (str(each).removeprefix("torch.") for each in (tensor.dtype, tensor.layout))
    tensor = tensor.cpu()
    if tensor.is_quantized or dtype.startswith("float8"):
        tensor = tensor.dequantize() if tensor.is_quantized else tensor.float()
    if dtype == "complex32":  # few operations support this dtype
        tensor = tensor.to(sys.modules["torch"].complex64)
    if layout.startswith("sparse") and tensor.dim():
        return Numbers(tensor.to_sparse_coo().coalesce(), dtype, tuple(tensor.shape), TORCH, layout)
    dense = tensor if layout == "strided" else tensor.to_dense()
    return Numbers(dense.resolve_conj().resolve_neg(), dtype, tuple(tensor.shape), TORCH)


def _array(value: Any) -> Node | list[Any]:
    import numpy

    if hasattr(value, "mask") and hasattr(value, "filled"):
        return [{"data": value.filled(0), "mask": numpy.ma.getmaskarray(value)}]
    array = numpy.asarray(value)
    dtype = array.dtype.name
    if array.dtype.names:
        return [{name: array[name] for name in array.dtype.names}]
    if array.dtype.kind in "OUSMm":
        return [(array.astype(str) if array.dtype.kind in "Mm" else array).tolist()]
    if array.dtype.kind == "V" or dtype.startswith(("bfloat", "float8")):  # JAX uses these dtypes
        array = array.astype("float32")
    elif dtype in ("float96", "float128"):
        array, dtype = array.astype("float64"), "float64"
    native = array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))
    return Numbers(native, dtype, tuple(array.shape), NUMPY)


def _is_tensor(value: Any) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def _is_numpy(value: Any, kind: str) -> bool:
    return "numpy" in sys.modules and isinstance(value, getattr(sys.modules["numpy"], kind))
