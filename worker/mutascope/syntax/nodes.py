"""The kinds of node that came after Python 3.11: those of `ast` where it has them, or else stand-ins.

A stand-in has the same name and fields, so `ast.walk`, `ast.dump` and visitors treat it like the real one.
"""

import ast
from typing import Any


def _kind(name: str, base: type[ast.AST], *fields: str) -> Any:
    members = {"_fields": fields, "_attributes": ast.expr._attributes, "__module__": __name__}
    return getattr(ast, name, None) or type(name, (base,), members)


TypeAlias = _kind("TypeAlias", ast.stmt, "name", "type_params", "value")
TypeVar = _kind("TypeVar", ast.AST, "name", "bound")
TypeVarTuple = _kind("TypeVarTuple", ast.AST, "name")
ParamSpec = _kind("ParamSpec", ast.AST, "name")
TemplateStr = _kind("TemplateStr", ast.expr, "values")
Interpolation = _kind("Interpolation", ast.expr, "value", "str", "conversion", "format_spec")


def set_field(node: Any, name: str, value: object) -> None:
    """Adds `type_params` or `default_value` to a node, since an older Python's nodes lack these fields."""
    setattr(node, name, value)
    if name not in node._fields:
        node._fields = (*node._fields, name)
