"""Writes values as Python source."""

import math
import re
from collections.abc import Sequence
from typing import Any

TORCH, NUMPY, PYTEST = "import torch", "import numpy as np", "import pytest"
IMPORTS = {"torch": TORCH, "numpy": NUMPY, "jax": "import jax.numpy as jnp"}
_PREFIXES = {"torch": "torch", "numpy": "np", "jax": "jnp"}


def literal(value: Any) -> str:
    """Writes a plain value or built-in collection as source. It is ASCII, so any file can hold it."""
    if type(value) is float:
        return re.sub(r"e(-?)\+?0*", r"e\1", repr(value)) if math.isfinite(value) else f'float("{value}")'
    if type(value) is str:
        text = ascii(value)
        return text if '"' in value or text[0] == '"' else f'"{text[1:-1]}"'
    if type(value) is dict:
        return joined("dict", [f"{literal(key)}: {literal(item)}" for key, item in value.items()])
    if type(value) in (list, tuple):
        return joined(type(value).__name__, list(map(literal, value)))
    return repr(value)


def joined(kind: str, items: Sequence[str]) -> str:
    inner = ", ".join(items)
    if kind == "frozenset" or (kind == "set" and not items):
        return f"{kind}([{inner}])" if items else f"{kind}()"
    if kind == "tuple":
        return f"({inner},)" if len(items) == 1 else f"({inner})"
    return f"[{inner}]" if kind == "list" else f"{{{inner}}}"


def nested(values: Sequence[Any], shape: Sequence[int]) -> Any:
    if not shape:
        return values[0]
    size = math.prod(shape[1:])
    return [nested(values[at * size : (at + 1) * size], shape[1:]) for at in range(shape[0])]


def array(library: str, dtype: str, shape: Sequence[int], values: Sequence[Any], *more: str) -> str:
    """Writes an array constructor. `dtype` is empty if the values imply it."""
    prefix, options = _PREFIXES[library], (_dtype(library, dtype), *more) if dtype else more
    if not math.prod(shape) or (len(values) > 4 and not any(values) and type(values[0]) is float):
        return f"{prefix}.zeros({', '.join([literal(tuple(shape)), *options])})"
    maker = "tensor" if library == "torch" else "array"
    return f"{prefix}.{maker}({', '.join([literal(nested(values, shape)), *options])})"


def uniform(library: str, dtype: str, shape: Sequence[int], value: Any, *more: str) -> str:
    maker = {0: "zeros", 1: "ones"}.get(value, "full")
    given = [literal(tuple(shape)), literal(value)] if maker == "full" else [literal(tuple(shape))]
    if dtype != ("float64" if library == "numpy" else "float32"):
        given.append(_dtype(library, dtype))
    return f"{_PREFIXES[library]}.{maker}({', '.join([*given, *more])})"


def _dtype(library: str, dtype: str) -> str:
    return "dtype=bool" if dtype == "bool" and library != "torch" else f"dtype={_PREFIXES[library]}.{dtype}"
