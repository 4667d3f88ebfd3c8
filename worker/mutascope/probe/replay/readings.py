"""What a test could assert after a script has run, and whether a mutant changes that."""

from __future__ import annotations

import ast
import collections
import contextlib
import enum
import json
import keyword
import math
import re
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from ..compat.torch_internals import MODULE_MEMBERS
from ..fix_protocol import ValueCheck
from .callees import is_module
from .machine import is_local

SAME, NEAR, FAR = 0, 1, 2
#: A mutant must miss a tolerance by this factor, so that it also does on another machine.
_MARGIN = 3
#: The largest array that is asserted in full, and about how many values are sampled from a larger one.
_INLINE, _PICKED = 12, 6
_MAX_TEXT, _MAX_DEPTH, _MAX_CHILDREN, _PER_ROOT = 120, 4, 48, 100


def expressions(space: dict[str, Any], roots: list[str]) -> Iterator[tuple[str, int, int]]:
    """Yield expressions to assert on, such as `result.shape`, each with its index in `roots` and depth."""
    names = {id(value): name for name, value in space.items() if name in roots}
    seen: set[int] = set()
    for number, root in enumerate(roots):
        pending, count = collections.deque([(root, 0)]), 0
        while pending and count < _PER_ROOT:
            text, depth = pending.popleft()
            with contextlib.suppress(Exception):
                value = eval(text, space)
                if reading(value):
                    count += 1
                    yield text, number, depth
                if _is_array(value) or (not reading(value) and id(value) not in seen):
                    seen.add(id(value))
                    is_elsewhere = depth and names.get(id(value), root) != root and not _is_array(value)
                    parts = () if is_elsewhere or depth >= _MAX_DEPTH else _parts(text, value, names)
                    pending += ((part, depth + 1) for _, part in zip(range(_MAX_CHILDREN), parts))
    result = space.get("result", ...)
    if _is_tensor(result):
        for name in [name for name in names.values() if _is_tensor(space[name])][:3]:
            with contextlib.suppress(Exception):
                if result.data_ptr() != space[name].data_ptr():
                    yield f"result.data_ptr() != {name}.data_ptr()", len(roots), 1


def _is_tensor(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def _is_array(value: Any) -> bool:
    return _is_tensor(value) or type(value).__name__ in ("ndarray", "ArrayImpl")


def _parts(text: str, value: Any, names: dict[int, str]) -> Iterator[str]:
    if text.startswith("sorted("):
        return
    if _is_array(value):
        yield from _of_array(text, value)
    elif isinstance(value, str):
        yield from () if is_local(value) else (f"{text}[:60]", f"{text}[-60:]", f"len({text})")
    elif isinstance(value, Mapping):
        if (value or text == "result") and all(type(key) is str for key in value):
            yield f"sorted({text})"
        for key in value:
            if (type(key) in (str, int) and not is_local(str(key))) or id(key) in names:
                yield f"{text}[{names.get(id(key)) or json.dumps(key)}]"
    elif isinstance(value, (list, tuple, collections.deque)) and not hasattr(value, "_fields"):
        if len(value) > _INLINE and all(type(item) in (int, float) for item in value):
            yield f"{text}[::{len(value) // _INLINE + 1 | 1}]"
        else:
            yield from (f"{text}[{at}]" for at in [*range(len(value))[:4], *([-1] if len(value) > 4 else [])])
        yield f"len({text})"
    elif isinstance(value, enum.Enum):
        yield from (f"{text}.name", f"{text}.value")
    elif type(value).__name__ == "dtype":
        yield f"str({text})"
    elif is_module(value) or not callable(value) or (hasattr(type(value), "__init__") and vars(value)):
        yield from _of_object(text, value)


def _of_array(text: str, value: Any) -> Iterator[str]:
    if "[::" in text or text.endswith("mean()"):
        return
    if getattr(value, "is_sparse", False):
        yield f"{text}.to_dense()"
    elif (size := math.prod(value.shape)) > _INLINE:
        yield f"{text}.flatten()[::{size // _PICKED + 1 | 1}]"
        yield f"abs({text}).mean()" if "float" in str(value.dtype) else f"int({text}.sum())"
    yield f"{text}.shape"
    if _is_tensor(value) and value.is_floating_point() and (text.startswith("result") or "." in text):
        yield f"{text}.requires_grad"


def _of_object(text: str, value: Any) -> Iterator[str]:
    if isinstance(value, (type, type(sys), type(_parts))):
        return
    own = getattr(value, "__dict__", {})
    found = [*own, *getattr(value, "_fields", ()), *getattr(type(value), "__slots__", ())]
    if is_module(value):
        found = [name for members in MODULE_MEMBERS for name in own[members]] + found
        if any(name.isdigit() for name in own["_modules"]):
            yield f"[type(layer).__name__ for layer in {text}]"
            yield from (f"{text}[{at}]" for at in [*range(len(value))[:3], -1])
    for name in found:
        if name.isidentifier() and name[0] != "_" and not keyword.iskeyword(name):
            yield f"{text}.{name}"
    if text.startswith("result"):
        yield f"type({text}).__name__"


def reading(value: Any) -> ValueCheck | None:
    """Describe a value for an assertion. None if it cannot be written out briefly."""
    if _is_array(value):
        return _array_reading(value)
    if type(value).__module__ == "numpy" and hasattr(value, "item"):
        found = reading(value.item())
        return found and {**found, "dtype": str(value.dtype), "is_scalar": True}
    if type(value).__name__ == "Size":
        value = tuple(value)
    items = value if type(value) in (list, tuple) else [value]
    if len(items) <= _INLINE and {*map(type, items)} in ({float}, {float, int}):
        kind = type(value).__name__
        shape = [] if kind == "float" else [len(items)]
        return {"kind": kind, "dtype": "float64", "shape": shape, "values": [*items]}
    text = repr(value) if _is_exact(value) else None
    if text is not None and len(text) <= _MAX_TEXT and not is_local(text):
        if type(value) is set:
            return {"kind": "exact", "text": repr(sorted(value)), "is_set": True}
        return {"kind": "exact", "text": text}
    return None


def _is_exact(value: Any, depth: int = 0) -> bool:
    if type(value) in (list, tuple, dict) or (type(value) is set and not depth):
        items = [*value, *value.values()] if type(value) is dict else value
        return depth < 4 and len(value) < 30 and all(_is_exact(item, depth + 1) for item in items)
    return type(value) in (type(None), bool, int, str)


def _array_reading(value: Any) -> ValueCheck | None:
    dtype = str(value.dtype).removeprefix("torch.")
    if math.prod(value.shape) > _INLINE or not re.fullmatch(r"bool|u?int\d+|b?float(16|32|64)", dtype):
        return None
    found: ValueCheck = {"kind": "array", "dtype": dtype, "shape": list(map(int, value.shape))}
    if _is_tensor(value):
        is_ordinary = type(value).__name__ in ("Tensor", "Parameter")
        if value.device.type != "cpu" or value.is_sparse or not is_ordinary:
            return None
        is_default = dtype in ("bool", "int64") or value.dtype == sys.modules["torch"].get_default_dtype()
        found |= {"kind": "tensor", "has_default_dtype": is_default and value.numel() > 0}
    return {**found, "values": value.reshape(-1).tolist()}


def distance(check: ValueCheck, value: Any) -> int:
    """Compare a value with the recorded one. FAR means that the assertion would clearly fail."""
    if check["kind"] == "exact":
        expected = ast.literal_eval(check["text"])
        if expected is None or (type(expected) is bool and not check.get("is_scalar")):
            return SAME if value is expected else FAR
        return SAME if value == (set(expected) if check.get("is_set") else expected) else FAR
    now = reading(value)
    if now and now["kind"] == "exact" and check["kind"] not in ("tensor", "array"):  # ints in place of floats
        now = reading(float(value) if check["kind"] == "float" else list(map(float, value)))
    if not now or now.get("shape") != check["shape"]:
        return FAR
    is_float_tensor = check["kind"] == "tensor" and check["rtol"]
    if is_float_tensor and (now["kind"], now["dtype"]) != ("tensor", check["dtype"]):
        return FAR
    if now["values"] == check["values"]:
        return SAME
    pairs = zip(now["values"], check["values"])
    rtol, atol = check["rtol"], check["atol"]
    is_near = all(abs(a - b) <= _MARGIN * (atol + rtol * abs(b)) or a == b for a, b in pairs)
    return NEAR if is_near else FAR
