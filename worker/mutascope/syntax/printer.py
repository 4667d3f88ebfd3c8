"""Turns a syntax tree back into code."""

import ast
import copy
from collections.abc import Iterable
from typing import Any

from mutascope.syntax import nodes

_STARS = {nodes.TypeVarTuple: "*", nodes.ParamSpec: "**"}


def unparse(node: ast.AST) -> str:
    """Like `ast.unparse`, for any tree that `parse` returns.

    On an older Python, `ast.unparse` drops newer syntax and fails on some f-strings.
    """
    is_plain = not any(map(_is_newer, ast.walk(node)))
    return ast.unparse(node if is_plain else _spelled(node))


def _is_newer(node: object) -> bool:
    is_generic = bool(getattr(node, "type_params", None))
    return is_generic or isinstance(node, ast.JoinedStr | nodes.TemplateStr | nodes.TypeAlias)


def _spelled(node: Any) -> Any:
    """Copies a tree, turning newer syntax into Name nodes whose id is its code, for `ast.unparse`."""
    if isinstance(node, list):
        return list(map(_spelled, node))
    if not isinstance(node, ast.AST):
        return node
    if isinstance(node, ast.JoinedStr | nodes.TemplateStr):
        return ast.Name(_string(node))
    if isinstance(node, nodes.TypeAlias):
        return ast.Expr(ast.Name(f"type {node.name.id}{_parameters(node)} = {unparse(node.value)}"))
    copied: Any = copy.copy(node)
    for name, value in ast.iter_fields(node):
        setattr(copied, name, [] if name == "type_params" else _spelled(value))
    if parameters := _parameters(node):
        copied.name += parameters
    return copied


def _parameters(node: ast.AST) -> str:
    items = []
    for each in getattr(node, "type_params", ()):
        text = _STARS.get(type(each), "") + each.name
        for sign, name in ((": ", "bound"), (" = ", "default_value")):
            if value := getattr(each, name, None):
                text += sign + unparse(value)
        items.append(text)
    return f"[{', '.join(items)}]" if items else ""


def _string(node: Any) -> str:
    prefix = "f" if isinstance(node, ast.JoinedStr) else "t"
    pieces = _pieces(node.values, in_spec=False)
    whole = "".join(text for text, _ in pieces)
    quote = '"' if "'" in whole and '"' not in whole else "'"
    body = "".join(text.replace(quote, "\\" + quote) if is_text else text for text, is_text in pieces)
    return prefix + quote + body + quote


def _pieces(values: Iterable[Any], in_spec: bool) -> list[tuple[str, bool]]:
    """Returns the pieces of an f-string, each with whether it is literal text that needs escaping."""
    pieces = []
    for value in values:
        if isinstance(value, ast.Constant):
            text = "".join(repr(character)[1:-1] for character in str(value.value))
            left, right = (r"\x7b", r"\x7d") if in_spec else ("{{", "}}")
            pieces.append((text.replace("{", left).replace("}", right), True))
            continue
        code = unparse(value.value)
        # Without parentheses, a lambda's colon would start the format spec and `{{` would be text.
        has_lambda = any(isinstance(each, ast.Lambda) for each in ast.walk(value.value))
        code = f"({code})" if has_lambda or code.startswith("{") else code
        pieces.append(("{" + code + (f"!{chr(value.conversion)}" if value.conversion > 0 else ""), False))
        if value.format_spec:
            pieces += [(":", False), *_pieces(value.format_spec.values, in_spec=True)]
        pieces.append(("}", False))
    return pieces
