"""Decides whether two expressions refer to the same object."""

import ast
from collections.abc import Hashable

from mutascope.lint.analysis.values import MAX_DEPTH, LocalValues
from mutascope.syntax.queries import last_name, root_name, words
from mutascope.text import vocabulary

#: Methods whose result shares its memory with the tensor.
_VIEWS = frozenset({"detach", "numpy"})
#: Deterministic methods. Calling one on both sides keeps equal values equal.
_PURE = vocabulary("""
    item size dim numel tolist cpu float double sum mean view reshape flatten squeeze abs argmax
""")
#: Stored attributes of tensors and layers. Any other may be a property that is computed on each access.
_STORED = frozenset({"shape", "dtype", "device", "ndim", "weight", "bias", "grad"})
#: Methods that return a module's own tensors, and not copies.
_LIVE = frozenset({"parameters", "named_parameters", "state_dict"})
#: Objects whose names start so have such methods too, but may return copies.
_NOT_MODULES = ("opt", "sched", "scaler", "metric", "ema")


class Aliases:
    """Tracks aliases in one function.

    After `w = m.weight` or `w = m.bias`, both are the same object. Any call may rebind other attributes.
    """

    def __init__(self, values: LocalValues, of_tensors: bool) -> None:
        self._values, self._of_tensors = values, of_tensors

    def are_same(self, left: ast.expr, right: ast.expr) -> bool:
        left, right = self._uncopied(left), self._uncopied(right)
        while (
            isinstance(left, ast.Call)
            and isinstance(right, ast.Call)
            and isinstance(left.func, ast.Attribute)
            and isinstance(right.func, ast.Attribute)
            and left.func.attr == right.func.attr
            and left.func.attr in _PURE
            and (arguments := self._numbers(left)) is not None
            and arguments == self._numbers(right)
        ):
            left, right = left.func.value, right.func.value
        if _may_be_property(left) or _may_be_property(right):
            return False
        identity = self._identity(left, 0)
        return identity is not None and identity == self._identity(right, 0)

    def _uncopied(self, node: ast.expr) -> ast.expr:
        """Strip a `clone()` or `copy()` made in the check itself, since it still equals the original."""
        match node:
            case ast.Call(
                func=ast.Attribute(attr="clone" | "copy" as name, value=inner), args=[], keywords=[]
            ):
                return inner if name == "clone" or self._of_tensors else node
        return node

    def _numbers(self, call: ast.Call) -> list[float | None] | None:
        numbers = list(map(self._values.number, call.args))
        return None if call.keywords or None in numbers else numbers

    def _identity(self, node: ast.AST, depth: int) -> Hashable:
        """Return a key that is equal for the same object, or None for a value that is computed anew."""
        if depth > MAX_DEPTH:
            return None
        match node:
            case ast.Constant():
                return "constant", repr(node.value)
            case ast.Name():
                return self._of_name(node, depth + 1)
            case ast.Attribute(attr="data") if self._of_tensors:
                return self._identity(node.value, depth + 1)
            case ast.Attribute():
                return _part(self._identity(node.value, depth + 1), node.attr)
            case ast.Subscript():
                index = self._identity(node.slice, depth + 1)
                return index and _part(self._identity(node.value, depth + 1), index)
            case ast.Call(func=ast.Attribute(attr=name, value=inner), args=[]) if self._of_tensors:
                if name in _VIEWS:
                    return self._identity(inner, depth + 1)
                if name in _LIVE and not _is_optimizer(inner) and not node.keywords:
                    return _part(self._identity(inner, depth + 1), name)
                if name in ("items", "values") and self._is_table(inner):
                    return _part(self._identity(inner, depth + 1), name)
                if name == "copy" and _live_source(inner):  # copies the dict, but not its tensors
                    return self._identity(inner, depth + 1)
            case ast.Call(func=ast.Name(id="list" | "tuple" | "dict"), args=[inner]) if _live_source(inner):
                return self._identity(inner, depth + 1)
            case ast.ListComp(generators=[ast.comprehension(ifs=[]) as loop]) if _live_source(loop.iter):
                item = self._identity(loop.target, depth + 1)
                if item and item == self._identity(node.elt, depth + 1):
                    return self._identity(loop.iter, depth + 1)
            case ast.DictComp(generators=[ast.comprehension(target=ast.Tuple(elts=[key, _])) as loop]):
                table = self._table(loop.iter, depth + 1)
                if self._identity(node.key, depth + 1) is key:
                    return table if self._identity(node.value, depth + 1) == (table, key) else None
        return None

    def _is_table(self, node: ast.expr) -> bool:
        """Return whether the expression is a collection of a module's own tensors."""
        return _live_source(self._values.follow(node)) is not None

    def _table(self, pairs: ast.expr, depth: int) -> Hashable:
        """For `state_dict().items()` or `named_parameters()`, return the `_identity` of the collection."""
        match pairs:
            case ast.Call(func=ast.Attribute(attr="items", value=table)) if self._is_table(table):
                return self._identity(table, depth)
        return self._identity(pairs, depth) if last_name(pairs) == "named_parameters" else None

    def _of_name(self, name: ast.Name, depth: int) -> Hashable:
        body = self._values.scope.body
        for parent, _ in body.above(name):  # a comprehension has its own scope
            for loop in getattr(parent, "generators", ()):
                for each in ast.walk(loop.target):
                    if isinstance(each, ast.Name) and each.id == name.id:
                        return self._of_item(each, depth) or each
        binding = self._values.binding(name)
        if binding is None:
            return name.id, body.statement(name)
        if binding.value is None:
            return self._of_item(binding.site, depth) or binding.site
        return (self._stays(binding.value, name) and self._identity(binding.value, depth)) or binding.site

    def _of_item(self, target: ast.AST, depth: int) -> Hashable:
        """Return the identity of a variable of `for a, b in zip(x, y)` or `for name, value in x.items()`."""
        parents = self._values.scope.body.parents
        pair = parents.get(target)
        if not isinstance(pair, ast.Tuple) or not isinstance(target, ast.expr) or not self._of_tensors:
            return None
        index = pair.elts.index(target)
        match loop := parents.get(pair):
            case ast.Tuple():
                return _part(self._of_item(pair, depth), index)
            case ast.For(iter=source) | ast.comprehension(iter=source):
                match source:
                    case ast.Call(func=ast.Name(id="zip"), args=sources) if len(sources) == len(pair.elts):
                        return _part(self._identity(sources[index], depth), loop)
                return _part(self._table(source, depth), pair.elts[0]) if index == 1 else None
        return None

    def _stays(self, value: ast.expr, use: ast.Name) -> bool:
        """Whether evaluating `value` again at `use` would give the same object."""
        if isinstance(value, ast.Name):
            return True
        inner = value
        while last_name(inner) in _VIEWS | {"data"} and self._of_tensors:
            inner = getattr(getattr(inner, "func", inner), "value", ast.Constant(None))
        if source := _live_source(inner):
            owners = [root_name(source), use.id]
        elif isinstance(inner, ast.Name) or (
            isinstance(inner, ast.Attribute) and inner.attr in ("weight", "bias") and self._of_tensors
        ):
            owners = [root_name(inner)]
        else:
            return False
        return not any(self._values.is_set_between(owner, value, use) for owner in owners)


def is_state_of_module(values: LocalValues, node: ast.expr) -> bool:
    """Return whether this is `state_dict()` of a `torch.nn` module, which holds its live tensors."""
    match values.follow(node):
        case ast.Call(func=ast.Attribute(attr="state_dict", value=owner)):
            maker = getattr(values.follow(owner), "func", owner)
            return values.names.dotted(values.scope, maker).startswith("torch.nn.")
    return False


def _may_be_property(node: ast.AST) -> bool:
    match node:
        case ast.Attribute(value=ast.Name(id="self" | "cls")):
            return False
        case ast.Subscript(value=inner) | ast.Attribute(attr="data" | "T", value=inner):
            return _may_be_property(inner)
        case ast.Call(func=ast.Attribute(attr=name, value=inner)):
            return name in _VIEWS and _may_be_property(inner)
    return isinstance(node, ast.Attribute) and node.attr not in _STORED


def _part(whole: Hashable, name: Hashable) -> Hashable:
    return None if whole is None else (whole, name)


def _live_source(node: ast.AST) -> ast.Call | None:
    """Return the call, such as `parameters()`, from which this collection gets a module's own tensors."""
    match node:
        case ast.Call() if last_name(node) in _LIVE:
            return node
        case (
            ast.Call(func=ast.Attribute(attr="items" | "values" | "copy", value=inner), args=[])
            | ast.Call(func=ast.Name(id="list" | "tuple" | "dict"), args=[inner])
            | ast.ListComp(generators=[ast.comprehension(iter=inner)])
            | ast.DictComp(generators=[ast.comprehension(iter=inner)])
        ):
            return _live_source(inner)
    return None


def _is_optimizer(node: ast.AST) -> bool:
    return any(word.startswith(_NOT_MODULES) for word in words(last_name(node)))
