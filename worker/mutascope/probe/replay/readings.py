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
from . import getters
from .callees import LIBRARY, FileOwners, is_module, signature_of
from .machine import holds_a_variable, is_local

SAME, NEAR, FAR = 0, 1, 2
#: A mutant must miss a tolerance by this factor, so that it also does on another machine.
_MARGIN = 3
#: The largest array that is asserted in full, and about how many values are sampled from a larger one.
_INLINE, _PICKED = 18, 6
_MAX_TEXT, _MAX_DEPTH, _MAX_CHILDREN, _PER_ROOT = 120, 3, 48, 100


def with_getters(space: dict[str, Any], roots: list[str], owners: FileOwners) -> list[str]:
    """Put an object's public getters before it, since they say more than its attributes."""
    found = []
    for root in roots:
        kind: type = type(space.get(root))
        own = getters.of_class(kind, owners)
        found += [*(root + getter for getter in own), root]
    return found


def expressions(
    space: dict[str, Any], roots: list[str], owners: FileOwners
) -> Iterator[tuple[str, int, int]]:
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
                    is_elsewhere = (
                        text not in space and names.get(id(value), root) != root and not _is_array(value)
                    )
                    parts = () if is_elsewhere or depth >= _MAX_DEPTH else _parts(text, value, names, owners)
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


def _parts(text: str, value: Any, names: dict[int, str], owners: FileOwners) -> Iterator[str]:
    if text.startswith(("sorted(", "[")):
        return
    if _is_array(value):
        yield from _of_array(text, value)
    elif isinstance(value, str):
        yield from () if is_local(value) else (f"{text}[:60]", f"{text}[-60:]", f"len({text})")
    elif isinstance(value, Mapping):
        if text.isidentifier() and all(type(key) is str for key in value):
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
    elif isinstance(getattr(value, "param_groups", None), list):
        yield from _of_optimizer(text, value, owners.home(type(value)) == LIBRARY)
    elif is_module(value) or not callable(value) or (hasattr(type(value), "__init__") and vars(value)):
        yield from _of_object(text, value, _library_defaults(value, owners.home(type(value)) == LIBRARY))


def _library_defaults(value: Any, is_foreign: bool) -> dict[str, Any]:
    """The defaults of a library's class. They are not the project's behaviour, so no test pins them."""
    with contextlib.suppress(TypeError, ValueError):
        parameters = signature_of(type(value)).parameters.values() if is_foreign else ()
        return {each.name: each.default for each in parameters}
    return {}


def _is_default(name: str, value: Any, defaults: dict[str, Any]) -> bool:
    return name in defaults and not _is_array(value) and bool(value == defaults[name])


def _of_optimizer(text: str, value: Any, is_foreign: bool) -> Iterator[str]:
    groups, defaults = value.param_groups, _library_defaults(value, is_foreign)
    for key in groups[0]:
        is_own = not is_foreign or (
            key in defaults and not all(_is_default(key, each.get(key), defaults) for each in groups)
        )
        if key == "params" or (is_own and type(key) is str):
            item = f'{text}.param_groups[0]["{key}"]' if len(groups) == 1 else f'group["{key}"]'
            item = f"len({item})" if key == "params" else item
            yield item if len(groups) == 1 else f"[{item} for group in {text}.param_groups]"
    if is_foreign:
        chosen = (
            key
            for key, each in value.defaults.items()
            if key in defaults and not _is_default(key, each, defaults)
        )
        yield from (f'{text}.defaults["{key}"]' for key in chosen)
    else:
        yield from (each for each in _of_object(text, value, {}) if not each.endswith(".param_groups"))


def _of_array(text: str, value: Any) -> Iterator[str]:
    if "[::" in text or text.endswith("mean()"):
        return
    if getattr(value, "is_sparse", False):
        yield f"{text}.to_dense()"
    elif (size := math.prod(value.shape)) > _INLINE and "." not in text.removesuffix(".grad"):
        yield f"{text}.flatten()[::{size // _PICKED + 1 | 1}]"
        yield f"abs({text}).mean()" if "float" in str(value.dtype) else f"int({text}.sum())"
    yield from (f"{text}.shape", f"{text}.dtype")
    if _is_tensor(value) and value.is_floating_point() and (text.startswith("result") or "." in text):
        yield f"{text}.requires_grad"


def _of_object(text: str, value: Any, defaults: dict[str, Any]) -> Iterator[str]:
    if isinstance(value, (type, type(sys), type(_parts))):
        return
    own = getattr(value, "__dict__", {})
    found = [*own, *getattr(value, "_fields", ()), *getattr(type(value), "__slots__", ())]
    if is_module(value):
        found = [name for members in MODULE_MEMBERS for name in own[members]] + found
        if text.isidentifier() and not defaults:
            yield f"list({text}.state_dict())"
        if any(name.isdigit() for name in own["_modules"]):
            yield f"[type(layer).__name__ for layer in {text}]"
            yield from (f"{text}[{at}]" for at in [*range(len(value))[:3], -1])
    for name in found:
        is_public = (
            name.isidentifier() and name[0] != "_" and not keyword.iskeyword(name) and name != "training"
        )
        if is_public and not _is_default(name, own.get(name), defaults):
            yield f"{text}.{name}"
    if text.startswith("result"):
        yield f"type({text}).__name__"


def reading(value: Any, most: int = _INLINE) -> ValueCheck | None:
    """Describe a value for an assertion. None if it cannot be written out briefly, in `most` numbers."""
    if _is_array(value):
        return _array_reading(value, most)
    if re.fullmatch(r"dtype|\w+DType", type(value).__name__):
        return {"kind": "dtype", "text": str(value)}
    if type(value).__module__ == "numpy" and hasattr(value, "item"):
        found = reading(value.item())
        return found and {**found, "dtype": str(value.dtype), "is_scalar": True}
    if type(value).__name__ == "Size":
        value = tuple(value)
    items = value if type(value) in (list, tuple) else [value]
    if len(items) <= most and {*map(type, items)} in ({float}, {float, int}):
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


def _array_reading(value: Any, most: int) -> ValueCheck | None:
    dtype = str(value.dtype).removeprefix("torch.")
    if math.prod(value.shape) > most or not re.fullmatch(r"bool|u?int\d+|b?float(16|32|64)", dtype):
        return None
    found: ValueCheck = {"kind": "array", "dtype": dtype, "shape": list(map(int, value.shape))}
    if _is_tensor(value):
        is_ordinary = type(value).__name__ in ("Tensor", "Parameter")
        if value.device.type != "cpu" or value.is_sparse or not is_ordinary:
            return None
        is_default = dtype in ("bool", "int64") or value.dtype == sys.modules["torch"].get_default_dtype()
        found |= {"kind": "tensor", "has_default_dtype": is_default and value.numel() > 0}
    return {**found, "values": value.reshape(-1).tolist()}


def distance(check: ValueCheck, now: ValueCheck | None) -> int:
    """Compare a reading with the recorded one. FAR means that the assertion would clearly fail."""
    if not now:
        return FAR
    if "text" in check and "text" in now:
        is_flag = check["text"] in ("None", "True", "False") or check["kind"] == "dtype"
        is_equal = check["text"] == now["text"] or (not is_flag and _numbers(check) == _numbers(now))
        return SAME if is_equal else FAR
    expected, actual = _numbers(check), _numbers(now)
    if "text" in check:
        return SAME if expected == actual else FAR
    if check["kind"] in ("tensor", "array"):
        if now["kind"] != check["kind"] and "tensor" in (now["kind"], check["kind"]):
            return FAR
        # Comparisons broadcast and convert, so these faults are left to the checks of the shape and dtype.
        if (now.get("shape", []), now.get("dtype")) != (check["shape"], check["dtype"]):
            return FAR if "reference" in check and now.get("shape", []) != check["shape"] else NEAR
    if actual == expected:
        return SAME
    if len(actual) != len(expected) or not all(type(each) in (bool, int, float) for each in actual):
        return FAR
    rtol, atol = check["rtol"], check["atol"]
    is_near = all(abs(a - b) <= _MARGIN * (atol + rtol * abs(b)) or a == b for a, b in zip(actual, expected))
    return NEAR if is_near else FAR


def _numbers(found: ValueCheck) -> list[Any]:
    """The values of a reading as a flat list, so that `1` and `1.0` compare as equal."""
    if "values" in found or found["kind"] == "dtype":
        return found.get("values", [found.get("text")])
    value = ast.literal_eval(found["text"])
    return list(value) if type(value) in (list, tuple) else [value]


def headline(error: BaseException) -> str:
    if holds_a_variable(str(error)):
        return type(error).__name__
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:120]}".rstrip(": ")
