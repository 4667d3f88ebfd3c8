"""Writes values as Python source, and wraps long statements."""

import ast
import itertools
import math
import re
import textwrap
from collections.abc import Sequence
from typing import Any

from mutascope.syntax import try_parse
from mutascope.syntax.tokens import lex

WIDTH = 88
TORCH, NUMPY, PYTEST = "import torch", "import numpy as np", "import pytest"
_PREFIXES = {"torch": "torch", "numpy": "np", "jax": "jnp"}
_NUMBER = re.compile(r"-?[\d.]+(e[-+]?\d+)?|True|False")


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
    if not math.prod(shape):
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


def wrapped(statement: str, indent: int = 4) -> list[str]:
    """Wraps a long statement inside its brackets, as common formatters do."""
    if statement.startswith("#"):
        return [" " * indent + statement]
    own = len(statement) - len(statement.lstrip())
    lines = _broken(statement.strip(), indent + own)
    return lines if _tree(lines) == _tree([statement]) else [" " * indent + statement]


def _tree(lines: list[str]) -> str:
    text = "\n".join(lines).strip()
    tree = try_parse(f"{text} pass" if text.endswith(":") else text)
    return ast.dump(tree) if tree else text


def _broken(text: str, indent: int) -> list[str]:
    margin, inner = " " * indent, " " * (indent + 4)
    if indent + len(text) <= WIDTH or not (found := _widest_brackets(text)):
        return [margin + text]
    head, items, tail = found
    together = ", ".join(items)
    if len(inner + together) <= WIDTH and (head[-1] == "(" or len(items) == 1):
        body = [inner + together]
    elif len(items) > 1 and all(map(_NUMBER.fullmatch, items)):
        body = textwrap.wrap(
            f"{together},", WIDTH, initial_indent=inner, subsequent_indent=inner, break_on_hyphens=False
        )
    else:
        comma = "," if len(items) > 1 else ""
        body = [line for item in items for line in _broken(item + comma, indent + 4)]
    return [margin + head, *body, margin + tail]


def _widest_brackets(text: str) -> tuple[str, list[str], str] | None:
    depth, cuts = 0, list[int]()
    best: list[int] = []
    for token in lex(text):
        at, character = token.start(), token[0]
        depth += character in "([{"
        if depth == 1 and character in "([{,)]}":
            cuts = [at] if character in "([{" else [*cuts, at]
            if character in ")]}" and (not best or at - cuts[0] >= best[-1] - best[0]):
                best = cuts
        depth -= character in ")]}"
    items = [text[start + 1 : end].strip() for start, end in itertools.pairwise(best)]
    if not items or not all(items):
        return None
    return text[: best[0] + 1], items, text[best[-1] :]
