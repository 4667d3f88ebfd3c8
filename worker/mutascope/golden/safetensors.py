"""Reads and writes the safetensors format, because the tested interpreter may not have that library."""

from __future__ import annotations

import importlib.util
import json
import math
from collections.abc import Mapping
from typing import Any

from .values import NUMPY, TORCH

_CODES = {
    "bool": "BOOL",
    "bfloat16": "BF16",
    "complex64": "C64",
    "float8_e4m3fn": "F8_E4M3",
    "float8_e5m2": "F8_E5M2",
    **{f"float{bits}": f"F{bits}" for bits in (16, 32, 64)},
    **{f"{kind}{bits}": f"{kind[0].upper()}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)},
}
_DTYPES = {code: name for name, code in _CODES.items()}
_MAX_HEADER = 2**26


def is_safetensors(start: bytes) -> bool:
    return start[8:9] == b"{" and 0 < int.from_bytes(start[:8], "little") < _MAX_HEADER


def dumps(arrays: Mapping[str, Any]) -> bytes:
    """Serialise dense tensors and arrays. The widest dtypes come first, so that each one is aligned."""
    header, parts, offset = {}, [], 0
    for name, array in sorted(arrays.items(), key=lambda pair: -_item_size(pair[1])):
        parts.append(_bytes(array))
        code, end = _CODES[str(array.dtype).removeprefix("torch.")], offset + len(parts[-1])
        header[name] = {"dtype": code, "shape": list(array.shape), "data_offsets": [offset, end]}
        offset = end
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    return b"".join([len(text).to_bytes(8, "little"), text, *parts])


def _item_size(array: Any) -> int:
    return int(array.element_size() if hasattr(array, "element_size") else array.itemsize)


def _bytes(array: Any) -> bytes:
    if not hasattr(array, "element_size"):
        return bytes(array.tobytes())
    import torch

    data = bytearray(array.numel() * array.element_size())
    if data:
        torch.frombuffer(data, dtype=array.dtype).copy_(array.reshape(-1))
    return bytes(data)


def loads(data: bytes, libraries: Mapping[str, str] | None = None) -> dict[str, Any]:
    """Parse a file. `libraries` picks torch or NumPy by name, else torch if installed. Raises ValueError."""
    usual = TORCH if importlib.util.find_spec("torch") else NUMPY
    start = 8 + int.from_bytes(data[:8], "little")
    try:
        if not is_safetensors(data):
            raise ValueError("it has no header")
        header = json.loads(data[8:start])
        header.pop("__metadata__", None)
        body, offsets = memoryview(data)[start:], {name: header[name]["data_offsets"] for name in header}
        if sum(each[1] - each[0] for each in offsets.values()) != len(data) - start:
            raise ValueError("it is cut short, or longer than its header says")
        return {
            name: _array(body[slice(*offsets[name])], entry, (libraries or {}).get(name, usual))
            for name, entry in header.items()
        }
    except (KeyError, TypeError, IndexError, AttributeError, RuntimeError, OverflowError) as error:
        raise ValueError(f"its header is damaged ({error})") from None


def _array(data: memoryview, entry: dict[str, Any], library: str) -> Any:
    xp: Any = importlib.import_module(library)
    name = _DTYPES[entry["dtype"]]
    dtype = getattr(xp, name, None) or xp.dtype(name)
    if not math.prod(entry["shape"]):
        return xp.zeros(entry["shape"], dtype=dtype)
    return xp.frombuffer(bytearray(data), dtype=dtype).reshape(entry["shape"])
