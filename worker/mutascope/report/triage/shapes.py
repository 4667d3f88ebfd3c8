"""Digests of Python code without its layout, equal on all versions of Python."""

import ast
import hashlib
import itertools
from collections.abc import Collection, Iterator
from typing import Any

from mutascope.syntax import parse

_MAX_PARSED = 2**21


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def parsed(text: str) -> ast.Module | None:
    if len(text) > _MAX_PARSED:
        return None
    try:
        return parse(text)
    except SyntaxError:
        return None


def shape(root: ast.AST, without: Collection[str] = ()) -> str:
    """Docstrings do not count, nor the root's fields that are named in `without`."""
    words: list[str] = []
    pending: list[Any] = [root]
    while pending:
        item = pending.pop()
        if type(item) is ast.Constant:
            words.append(f"<{hex(item.value) if type(item.value) is int else ascii(item.value)}>")
        elif isinstance(item, ast.AST):
            words.append(f"({type(item).__name__}")
            pending.append(")")
            for name in sorted(set(item._fields).difference(without) if item is root else item._fields):
                value = getattr(item, name, None)
                if type(value) is list:
                    value = list(_telling(item, value))
                # Newer versions add fields, which are empty in code that older ones can parse.
                if value is not None and value != [] and name != "ctx":
                    pending += (*value, f"{name}=") if type(value) is list else (value, f"{name}=")
        else:
            words.append(str(item))
    return digest(" ".join(words))


def _telling(parent: ast.AST, children: list[Any]) -> Iterator[Any]:
    if type(parent) is not ast.JoinedStr:
        yield from (each for each in children if not _is_docstring(each))
        return
    # Versions cut an f-string's text into different pieces.
    for is_text, run in itertools.groupby(children, lambda each: type(each) is ast.Constant):
        if not is_text:
            yield from run
        elif text := "".join(each.value for each in run):
            yield ast.Constant(text)


def _is_docstring(node: Any) -> bool:
    return type(node) is ast.Expr and type(node.value) is ast.Constant and type(node.value.value) is str
