"""Whether two expressions are one and the same value."""

import ast
from collections.abc import Hashable

from mutascope.diagnose.lint.syntax import last_name, root_name, words
from mutascope.diagnose.lint.values import MAX_DEPTH, Values

#: Methods whose result shares its memory with the tensor.
_VIEWS = frozenset({"detach", "numpy"})
#: Methods that give the same for the same, so that they keep two sides equal.
_PURE = frozenset({"item", "size", "dim", "numel", "tolist", "cpu", "float", "double", "sum", "mean"})
#: Methods that hand out a module's own tensors.
_LIVE = frozenset({"parameters", "named_parameters", "state_dict"})


class Aliases:
    """An attribute may be bound anew by any call, so only weights, which are updated in place, count."""

    def __init__(self, values: Values, of_tensors: bool) -> None:
        self._values, self._of_tensors = values, of_tensors

    def are_same(self, left: ast.expr, right: ast.expr) -> bool:
        left, right = _uncopied(left), _uncopied(right)
        while (
            isinstance(left, ast.Call)
            and isinstance(right, ast.Call)
            and isinstance(left.func, ast.Attribute)
            and isinstance(right.func, ast.Attribute)
            and left.func.attr == right.func.attr
            and left.func.attr in _PURE
            and not (left.args or right.args or left.keywords or right.keywords)
        ):
            left, right = left.func.value, right.func.value
        identity = self._identity(left, 0)
        return identity is not None and identity == self._identity(right, 0)

    def _identity(self, node: ast.AST, depth: int) -> Hashable:
        """Equal for the same object. None for what is computed anew."""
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
            case ast.Call(func=ast.Name(id="list" | "tuple" | "dict"), args=[inner]) if _is_live(inner):
                return self._identity(inner, depth + 1)
            case ast.ListComp(generators=[ast.comprehension(ifs=[]) as loop]) if _is_live(loop.iter):
                if self._identity(node.elt, depth + 1) == self._identity(loop.target, depth + 1):
                    return self._identity(loop.iter, depth + 1)
        return None

    def _of_name(self, name: ast.Name, depth: int) -> Hashable:
        body = self._values.scope.body
        for parent, _ in body.above(name):  # a comprehension's variable is its own
            for loop in getattr(parent, "generators", ()):
                for each in ast.walk(loop.target):
                    if isinstance(each, ast.Name) and each.id == name.id:
                        return self._of_item(each, depth) or each
        binding = self._values.binding(name)
        if binding is None:
            return name.id, body.statement(name)
        if binding.value is None:
            return self._of_item(binding.node, depth) or binding.node
        return (self._stays(binding.value, name) and self._identity(binding.value, depth)) or binding.node

    def _of_item(self, target: ast.AST, depth: int) -> Hashable:
        """Of a variable of `for a, b in zip(x, y)`."""
        parents = self._values.scope.body.parents
        pair = parents.get(target)
        loop = pair and parents.get(pair)
        if not isinstance(pair, ast.Tuple) or not isinstance(loop, ast.For | ast.comprehension):
            return None
        match loop.iter:
            case ast.Call(func=ast.Name(id="zip"), args=sources) if len(sources) == len(pair.elts):
                source = next(each for item, each in zip(pair.elts, sources, strict=True) if item is target)
                return _part(self._identity(source, depth), loop) if self._of_tensors else None
        return None

    def _stays(self, value: ast.expr, use: ast.Name) -> bool:
        """Whether evaluating `value` again at `use` would give the same object."""
        if isinstance(value, ast.Name):
            return True
        inner = value
        while last_name(inner) in _VIEWS | {"data"} and self._of_tensors:
            inner = getattr(getattr(inner, "func", inner), "value", ast.Constant(None))
        match inner:
            case ast.Name() if inner is not value:
                is_weight = True
            case ast.Attribute(attr=name):
                is_weight = name in ("weight", "bias") and self._of_tensors
            case ast.Call(args=[source]) | ast.ListComp(generators=[ast.comprehension(iter=source)]):
                is_weight = _is_live(source)
            case _:
                is_weight = _is_live(inner)
        return is_weight and not self._values.is_set_between(root_name(value), value.lineno, use.lineno)


def _uncopied(node: ast.expr) -> ast.expr:
    """A copy that is made in the check itself has had no time to differ."""
    match node:
        case ast.Call(func=ast.Attribute(attr="clone", value=inner), args=[]):
            return inner
    return node


def _part(whole: Hashable, name: Hashable) -> Hashable:
    return None if whole is None else (whole, name)


def _is_live(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and last_name(node) in _LIVE


def _is_optimizer(node: ast.AST) -> bool:
    return any(
        word.startswith(("opt", "sched", "scaler", "metric", "ema")) for word in words(last_name(node))
    )
