"""Reads from the source how the project calls its functions, for those that no test calls."""

import ast
import contextlib
import importlib.util
import itertools
import re
from collections.abc import Collection, Iterable

from mutascope.fix.cases import is_private
from mutascope.syntax import try_parse, unparse
from mutascope.syntax.queries import FunctionNode, first_line, last_name
from mutascope.syntax.spans import spans_of

#: The most files that are parsed, and the most values that are kept for a parameter.
_FILES, _VALUES = 60, 3


def with_callers(text: str, lines: Collection[int]) -> list[int]:
    """Adds to the first lines of some functions those of the functions that call a private one of them."""
    functions = [node for node in ast.walk(spans_of(text).tree) if isinstance(node, FunctionNode)]
    used = {
        node: {last_name(each) for each in ast.walk(node) if isinstance(each, ast.expr)} for node in functions
    }
    found = {node for node in functions if first_line(node) in lines}
    while more := {
        caller
        for node in found
        if is_private(node.name)
        for caller in functions
        if node.name in used[caller] and caller not in found
    }:
        found |= more
    return sorted(map(first_line, found))


def passed(
    texts: Iterable[str], names: Collection[str], files: Iterable[bytes]
) -> dict[str, dict[str, list[str]]]:
    """Returns the literals that `files` pass to the named functions and classes of `texts`, by parameter."""
    parameters = {
        name: own for text in texts for name, own in _parameters(spans_of(text).tree).items() if name in names
    }
    if not parameters:
        return {}
    mention = re.compile(rf"(?<!def )(?<!class )\b({'|'.join(parameters)})\(".encode())
    found: dict[str, dict[str, list[str]]] = {name: {} for name in parameters}
    for data in itertools.islice(filter(mention.search, files), _FILES):
        for call in _calls(data):
            if (name := last_name(call.func)) in parameters:
                given = [
                    *zip(parameters[name], call.args, strict=False),
                    *((each.arg, each.value) for each in call.keywords),
                ]
                for parameter, value in given:
                    if parameter and _is_literal(value):
                        known = found[name].get(parameter, [])
                        found[name][parameter] = list(dict.fromkeys([*known, unparse(value)]))[:_VALUES]
    return found


def _parameters(tree: ast.Module) -> dict[str, list[str]]:
    found = {}
    owners: list[ast.Module | ast.ClassDef] = [node for node in tree.body if isinstance(node, ast.ClassDef)]
    for owner in (tree, *owners):
        for node in (node for node in owner.body if isinstance(node, FunctionNode)):
            names = [each.arg for each in (*node.args.posonlyargs, *node.args.args)]
            called = getattr(owner, "name", "") if node.name == "__init__" else node.name
            found[called] = names[1:] if names[:1] in (["self"], ["cls"]) else names
    return found


def _calls(data: bytes) -> list[ast.Call]:
    with contextlib.suppress(SyntaxError, UnicodeError):
        tree = try_parse(importlib.util.decode_source(data))
        return [node for node in ast.walk(tree) if isinstance(node, ast.Call)] if tree else []
    return []


def _is_literal(node: ast.expr) -> bool:
    """Paths and addresses are left out, so that a made-up call does not read the project's data."""
    try:
        ast.literal_eval(node)
    except (ValueError, TypeError):
        return False
    return len(text := unparse(node)) <= 100 and "/" not in text
