"""Infers the shape and the contents of a tensor, where the source shows them."""

import ast
import itertools
import re
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from mutascope.lint.analysis.fixtures import fixture_mark
from mutascope.lint.analysis.names import AssignedValue, NameResolver
from mutascope.lint.analysis.values import ARITHMETIC, MAX_DEPTH, LocalValues
from mutascope.syntax.queries import argument, constant, last_name
from mutascope.syntax.scopes import CodeScope
from mutascope.text import vocabulary

#: -1 stands for a length that the source does not show.
Shape = tuple[int, ...]
_CONTENTS = {"ones": {1.0}, "zeros": {0.0}, "rand": {0.0, 1.0}, "randn": {-4.0, 0.0, 4.0}}
_WRAPPERS = frozenset({"tensor", "as_tensor", "array", "asarray", "from_numpy", "Parameter", "Variable"})
_KEEPERS = vocabulary("""
    float double half bfloat16 to cpu cuda clone copy detach astype numpy contiguous requires_grad_ type
""")


class ArrayFacts(NamedTuple):
    shape: Shape | None
    #: The array's distinct values, or the two ends of their range.
    values: frozenset[float] | None = None

    @property
    def fill(self) -> float | None:
        return min(self.values) if self.values and len(self.values) == 1 else None


def broadcast(left: Shape, right: Shape) -> Shape | None:
    pairs = list(itertools.zip_longest(left[::-1], right[::-1], fillvalue=1))[::-1]
    if any(a != b and 1 not in (a, b) and -1 not in (a, b) for a, b in pairs):
        return None
    return tuple(a if b == 1 else b if a == 1 else max(a, b) for a, b in pairs)


class Arrays:
    def __init__(self, values: LocalValues) -> None:
        self.values = values
        self._known: dict[ast.AST | None, ArrayFacts | None] = {}

    def of(self, node: ast.AST | None, depth: int = 0) -> ArrayFacts | None:
        """Return what is known of the value. A number has the shape `()`, and a list counts as an array."""
        if node not in self._known:
            self._known[node] = self._find(node, depth + 1) if depth < MAX_DEPTH else None
        return self._known[node]

    def _find(self, node: ast.AST | None, depth: int) -> ArrayFacts | None:
        if (number := self.values.number(node)) is not None:
            return ArrayFacts((), frozenset({number}))
        match node:
            case ast.Name():
                value = self.values.assigned(node)
                found = self.of(value, depth) if value else self._given_empty(node.id, depth)
                if found and node.id in self.values.written:
                    can_grow = isinstance(value, ast.List) or 0 in (found.shape or ())
                    return None if can_grow or self._reshapes_in_place else ArrayFacts(found.shape)
                return None if isinstance(value, ast.List) and not value.elts else found
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return _stacked([self.of(item, depth) for item in items])
            case ast.BinOp() if type(node.op) in ARITHMETIC:
                return self._combined(node, depth)
            case ast.Attribute(attr="T") if (inner := self.of(node.value, depth)) and inner.shape:
                return inner._replace(shape=inner.shape[::-1])
            case ast.Subscript():
                return _indexed(self.of(node.value, depth), node.slice)
            case ast.Call() if name := self.values.names.dotted(self.values.scope, node.func):
                return self._made(name.rpartition(".")[2], node, depth) if "." in name else None
            case ast.Call(func=ast.Attribute(value=inner_node, attr=name)):
                return self._changed(self.of(inner_node, depth), name, node)
        return None

    def _given_empty(self, name: str, depth: int) -> ArrayFacts | None:
        """Return the facts of a constant or fixture, but only if it has no elements that could change."""
        names = self.values.names
        source = _given(names, self.values.scope, name)
        if not source or not isinstance(source.node, ast.Call) or _is_replaced(source.scope, name):
            return None
        found = Arrays(LocalValues(names, source.scope)).of(source.node, depth)
        return found if found and 0 in (found.shape or ()) else None

    @cached_property
    def _reshapes_in_place(self) -> bool:
        names = {each.attr for each in self.values.scope.body.all(ast.Attribute)}
        return not names.isdisjoint(("squeeze_", "unsqueeze_", "resize_", "resize", "t_", "transpose_"))

    def _combined(self, node: ast.BinOp, depth: int) -> ArrayFacts | None:
        left, right = self.of(node.left, depth), self.of(node.right, depth)
        sides = map(self.values.follow, (node.left, node.right))
        if not left or not right or any(isinstance(side, ast.List | ast.Tuple) for side in sides):
            return None
        shape = None if left.shape is None or right.shape is None else broadcast(left.shape, right.shape)
        # `values` may hold only a minimum and maximum. Those stay the extremes only in `x + 2`, `2 * x` etc.
        is_linear = not isinstance(node.op, ast.Pow) and (
            right.fill is not None or (left.fill is not None and not isinstance(node.op, ast.Div))
        )
        if left.values is None or right.values is None or not is_linear:
            return ArrayFacts(shape)
        try:
            pairs = itertools.product(left.values, right.values)
            return ArrayFacts(shape, frozenset(itertools.starmap(ARITHMETIC[type(node.op)], pairs)))
        except (ArithmeticError, ValueError):
            return ArrayFacts(shape)

    def _made(self, name: str, call: ast.Call, depth: int) -> ArrayFacts | None:
        first = argument(call, 0, "size", "shape", "data")
        if name in _WRAPPERS or name.endswith("Tensor"):
            found = self.of(first, depth)
            return found if name in _WRAPPERS or (found and found.shape != ()) else None
        kind = name.removesuffix("_like")
        if kind in ("ones", "zeros", "full", "empty", "rand", "randn"):
            fill = self.values.number(argument(call, 1, "fill_value")) if kind == "full" else None
            contents = _CONTENTS.get(kind) if fill is None else {fill}
            like = self.of(first, depth) if kind != name else None
            sizes = [first] if first and (kind == "full" or not call.args) else call.args
            shape = (like.shape if like else None) if kind != name else self._shape(sizes)
            return ArrayFacts(shape, frozenset(contents) if contents else None)
        if name == "eye" and len(call.args) == 1 and (size := self._shape(call.args)) and size[0] > 1:
            return ArrayFacts(size * 2, frozenset({0.0, 1.0}))
        if name == "arange" and len(call.args) == 1:
            return ArrayFacts(self._shape(call.args))
        if name == "linspace" and (steps := argument(call, 2, "steps", "num")):
            return ArrayFacts(self._shape([steps]))
        return None

    def _changed(self, array: ArrayFacts | None, method: str, call: ast.Call) -> ArrayFacts | None:
        if method in _KEEPERS:
            return array
        shape, values = array or (None, None)
        if method in ("view", "reshape"):
            return ArrayFacts(self._shape(call.args), values)
        if method in ("flatten", "ravel") and not call.args and not call.keywords:
            return ArrayFacts((0,) if 0 in (shape or ()) else (-1,), values)
        number = self.values.number(argument(call, 0, "dim", "axis"))
        if not shape or number is None:
            return None
        if method == "unsqueeze":
            axis = int(number) % (len(shape) + 1)
            return ArrayFacts((*shape[:axis], 1, *shape[axis:]), values)
        if method in ("sum", "mean"):
            axis, keeps = int(number) % len(shape), argument(call, 1, "keepdim", "keepdims")
            if keeps is None or isinstance(constant(keeps), bool):
                return ArrayFacts((*shape[:axis], *([1] if constant(keeps) else []), *shape[axis + 1 :]))
        return None

    def _shape(self, sizes: Sequence[ast.expr]) -> Shape | None:
        if sizes and isinstance(first := self.values.follow(sizes[0]), ast.Tuple | ast.List):
            sizes = first.elts
        elif not sizes or (len(sizes) == 1 and self.values.number(sizes[0]) is None):
            return None  # a single name may hold a whole shape
        elif any(isinstance(size, ast.Attribute) or "type" in last_name(size) for size in sizes[1:]):
            return None  # NumPy's second argument is a dtype
        if any(isinstance(size, ast.Starred) for size in sizes):
            return None
        return tuple(-1 if number is None else int(number) for number in map(self.values.number, sizes))


def _stacked(items: list[ArrayFacts | None]) -> ArrayFacts | None:
    rows = [item for item in items if item]
    if len(rows) < len(items) or len({row.shape for row in rows}) > 1:
        return None
    inner = rows[0].shape if rows else ()
    is_known = all(row.values is not None for row in rows)
    values = frozenset(value for row in rows for value in row.values or ()) if is_known else None
    return ArrayFacts(None if inner is None else (len(rows), *inner), values)


def _indexed(array: ArrayFacts | None, index: ast.expr) -> ArrayFacts | None:
    """Apply an index. Only `:`, `None` and a slice that ends at 0 are understood."""
    rest, shape = list(array.shape or ()) if array else [], []
    for item in index.elts if isinstance(index, ast.Tuple) else [index]:
        match item:
            case ast.Slice(upper=ast.Constant(value=0), step=None):
                return ArrayFacts((0,))
            case ast.Constant(value=None) | ast.Attribute(attr="newaxis") if array and array.shape:
                shape.append(1)
            case ast.Slice(lower=None, upper=None, step=None) if rest:
                shape.append(rest.pop(0))
            case _:
                return None
    return ArrayFacts((*shape, *rest), array.values) if array else None


def _given(names: NameResolver, scope: CodeScope, name: str) -> AssignedValue | None:
    """Return the value of the module's constant or fixture that a name stands for, if that is certain."""
    module = scope.module
    if len(bindings := module.bindings.get(name, [])) != 1:
        return None
    (binding,) = bindings
    if scope.holder(name) is module:
        return AssignedValue(module, binding.value) if binding.value else None
    # Take a name for the module's fixture only in a top-level test, since a class may override it.
    is_asked_for = [type(each.site) for each in scope.bindings.get(name, ())] == [ast.arg]
    if not is_asked_for or scope.parent is not module or not scope.name.startswith("test"):
        return None
    if isinstance(binding.site, ast.FunctionDef) and fixture_mark(names, module.children[binding.site]):
        fixture = module.children[binding.site]
        match fixture.statements:
            case [ast.Return(value=value) | ast.Expr(value=ast.Yield(value=value))] if value:
                return AssignedValue(fixture, value)
    return None


def _is_replaced(scope: CodeScope, name: str) -> bool:
    """Whether `global`, or a string as in `parametrize` and `patch`, may give the name another value."""
    pattern = re.compile(rf"""(?:\bglobal\b|["']).*\b{name}\b""")
    return any(map(pattern.search, scope.file.lines))
