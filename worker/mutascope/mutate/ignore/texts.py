"""Questions about expressions that build text: literals, f-strings, `+`, `%`, `format` and `join`."""

import ast
from collections.abc import Iterator

from mutascope.syntax.queries import arguments, last_name
from mutascope.syntax.scopes import NodeIndex
from mutascope.text import vocabulary

_TEXT_FUNCTIONS = vocabulary("str repr dedent")
_TEXT_METHODS = vocabulary("format join capitalize title upper lower strip lstrip rstrip")
#: Calls that only read their arguments, so that a message may hold them and still be only a message.
_READING = vocabulary("""
    abs dim float int item keys len list max min numel round set size sorted sum tolist tuple type
""")


def is_literal(node: ast.AST) -> bool:
    """Whether this is a string literal or an f-string, and cannot be empty."""
    if isinstance(node, ast.JoinedStr):
        return any(map(is_literal, node.values))
    return isinstance(node, ast.Constant) and isinstance(node.value, str) and bool(node.value)


def is_text(node: ast.AST) -> bool:
    """Whether the expression gives text that has fixed words, or is a lambda that does."""
    match node:
        case ast.BinOp(left, ast.Add(), right):
            return is_text(right) or is_text(left)
        case ast.IfExp(_, body, orelse):
            return is_text(body) and is_text(orelse)
        case ast.BinOp(inner, ast.Mod()) | ast.Lambda(_, inner) | ast.Call(ast.Attribute(inner, "format")):
            return is_text(inner)
    return is_literal(node)


def wording(node: ast.AST) -> str:
    """Returns the fixed words of an expression, with `{}` for each value that is filled in."""
    match node:
        case ast.Constant(str(text)):
            return text
        case ast.JoinedStr(parts):
            return "".join(map(wording, parts))
        case ast.BinOp(first, ast.Add(), second) | ast.IfExp(_, first, second):
            return wording(first) + wording(second)
        case ast.BinOp(inner, ast.Mod()) | ast.Lambda(_, inner) | ast.Call(ast.Attribute(inner, "format")):
            return wording(inner)
    return "{}"


def built_from(index: NodeIndex, node: ast.AST) -> ast.AST | None:
    """Returns the expression one step out that passes this text on, alone or as a part of longer text."""
    parent = index.parents.get(node)
    outer = index.parents.get(parent) if parent else None
    match parent:
        case ast.FormattedValue(value) if value is node:
            return outer
        case ast.BinOp(op=ast.Add() | ast.Mod()) | ast.BoolOp():
            return parent
        case ast.IfExp(test) if test is not node:
            return parent
        case ast.Lambda(_, body) if body is node:
            return parent
        case ast.Call(ast.Name() as callee, []) if callee is node:  # a lazy message is called for its text
            return parent
        case ast.Call(callee) if callee is not node and _takes_text(parent):
            return parent
        case ast.keyword() if isinstance(outer, ast.Call) and _takes_text(outer):
            return outer
        case ast.Attribute(attr=name) if name in _TEXT_METHODS and getattr(outer, "func", None) is parent:
            return outer
        case ast.Tuple() if isinstance(outer, ast.BinOp) and isinstance(outer.op, ast.Mod):
            return outer
        case ast.Tuple() | ast.List() if isinstance(outer, ast.Call) and _takes_text(outer):
            return outer
    return None


def _takes_text(call: ast.Call) -> bool:
    if isinstance(call.func, ast.Attribute) and call.func.attr in ("format", "join"):
        return isinstance(call.func.value, ast.Constant | ast.JoinedStr)
    return last_name(call) in _TEXT_FUNCTIONS and len(arguments(call)) == 1


def only_reads(node: ast.AST) -> bool:
    """Whether an expression has no `:=`, no `yield` and no call that may have an effect."""
    for inner in ast.walk(node):
        if isinstance(inner, ast.NamedExpr | ast.Yield | ast.YieldFrom | ast.Await):
            return False
        if isinstance(inner, ast.Call) and last_name(inner) not in _READING | _TEXT_METHODS | _TEXT_FUNCTIONS:
            return False
    return True


def parts(node: ast.expr) -> Iterator[ast.expr]:
    """Splits text into what is joined. The operators are left out, since any other raises TypeError."""
    if isinstance(node, ast.BinOp) and is_text(node):
        yield from parts(node.left)
        yield from parts(node.right)
    elif isinstance(node, ast.Lambda):
        yield from parts(node.body)
    elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and is_text(node):
        yield from (node.func.value, *arguments(node))
    else:
        yield node
