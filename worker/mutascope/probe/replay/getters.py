"""Finds the public properties and methods that only report an object's state, for a test to read."""

from __future__ import annotations

import ast
import contextlib
import functools
import inspect
import re
import textwrap
from typing import Any

from .callees import PRODUCT, FileOwners, layers

_CHANGING = re.compile(r"step|update|reset|forward|pop|next|sample|load|init|zero|train|eval|[a-z_]*[a-z]_$")
_MOST = 8


@functools.cache
def of_class(kind: type, owners: FileOwners) -> list[str]:
    """Return texts such as `.scale` and `.gain()`. What a class inherits from a library is left out."""
    members: dict[str, Any] = {}
    for base in reversed(kind.__mro__):
        members.update(vars(base) if owners.home(base) == PRODUCT else {})
    found = []
    for name, member in members.items():
        with contextlib.suppress(OSError, SyntaxError, TypeError, ValueError):
            if name[0] != "_" and _only_reports(name, members, set()):
                found.append(f".{name}" if isinstance(member, property) else f".{name}()")
    return [
        each for each in found if not isinstance(members[each.strip(".()")], (staticmethod, classmethod))
    ][:_MOST]


def _only_reports(name: str, members: dict[str, Any], seen: set[str]) -> bool:
    """Whether a method returns a value and stores nothing, and so do the methods that it calls."""
    *_, function = layers(members[name])
    definition = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    if not isinstance(definition, ast.FunctionDef) or _CHANGING.match(name):
        return False
    if not seen and len(definition.args.args) - len(definition.args.defaults) != 1:
        return False
    nodes = list(ast.walk(definition))
    for node in nodes:
        is_store = isinstance(node, (ast.Attribute, ast.Subscript)) and not isinstance(node.ctx, ast.Load)
        if is_store or (isinstance(node, ast.Expr) and not isinstance(node.value, ast.Constant)):
            return False
    called = {
        each.func.attr
        for each in nodes
        if isinstance(each, ast.Call) and isinstance(each.func, ast.Attribute)
    }
    seen = {*seen, name}
    has_result = any(isinstance(node, ast.Return) and node.value for node in nodes)
    return has_result and all(_only_reports(each, members, seen) for each in called & members.keys() - seen)
