"""Works out what a function's variables hold at a given place, where the source leaves no doubt."""

import ast
import bisect
import math
import operator
import re
from collections.abc import Callable
from functools import cached_property

from mutascope.lint.analysis.names import AssignedValue, NameResolver
from mutascope.syntax.queries import argument, arguments, last_name, line_of, place_of, root_name
from mutascope.syntax.scopes import CodeBinding, CodeScope

#: The most assignments and operations that are followed to find an expression's value.
MAX_DEPTH = 12
ARITHMETIC: dict[type, Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: math.pow,
}
_READERS = re.compile("assert|close|approx|equal|_like|^(?:abs|len|print|tensor|array)$")
_WRITERS = frozenset({"append", "extend", "insert", "add", "update", "fill", "resize", "put", "setdefault"})
#: Methods that replace a module's tensors.
_REBINDERS = frozenset(
    {"register_parameter", "register_buffer", "add_module", "to", "half", "bfloat16", "double", "cuda"}
)
_ANY = "*"


class LocalValues:
    def __init__(self, names: NameResolver, scope: CodeScope) -> None:
        self.names, self.scope = names, scope
        self._numbers: dict[ast.AST | None, float | None] = {}

    def binding(self, name: ast.Name) -> CodeBinding | None:
        """Return the binding in this function that applies at `name`, or None if several may apply."""
        body, bindings = self.scope.body, self.scope.bindings.get(name.id, [])
        place = place_of(body.statement(name))
        count = bisect.bisect_left(bindings, place, key=lambda each: place_of(each.site))
        if len(bindings) == 1 and name.id not in self._shared:
            return bindings[0]
        if not count or name.id in self._shared:
            return None
        path = {child for _, child in body.above(name)} | {parent for parent, _ in body.above(name)}
        for parent, child in body.above(body.statement(bindings[count - 1].site)):
            is_same_block = any(child in block and not path.isdisjoint(block) for block in _blocks(parent))
            if not isinstance(parent, ast.With) and not is_same_block:
                return None
        if count < len(bindings):  # in a loop, a later binding may apply too
            earlier, later = line_of(bindings[count - 1].site), line_of(bindings[count].site)
            loops = (each for each in path if isinstance(each, ast.For | ast.While))
            if any(earlier < loop.lineno and later <= (loop.end_lineno or 0) for loop in loops):
                return None
        return bindings[count - 1]

    def assigned(self, node: ast.AST) -> ast.expr | None:
        """Return the expression assigned to this local variable, or None if that is not certain."""
        binding = self.binding(node) if isinstance(node, ast.Name) else None
        return binding.value if binding else None

    def follow(self, node: ast.expr) -> ast.expr:
        for _ in range(MAX_DEPTH):
            node = self.assigned(node) or node
        return node

    def number(self, node: ast.AST | None, depth: int = 0) -> float | None:
        if node not in self._numbers:
            try:
                found = self._number(node, depth + 1) if depth < MAX_DEPTH else None
            except (ArithmeticError, ValueError):
                found = None
            self._numbers[node] = found if found is None or math.isfinite(found) else None
        return self._numbers[node]

    def _number(self, node: ast.AST | None, depth: int) -> float | None:
        match node:
            case ast.Constant(value=int() | float() as value) if not isinstance(value, bool):
                return float(value)
            case ast.UnaryOp(op=ast.USub()) if (inner := self.number(node.operand, depth)) is not None:
                return -inner
            case ast.BinOp() if type(node.op) in ARITHMETIC:
                left, right = self.number(node.left, depth), self.number(node.right, depth)
                return None if left is None or right is None else ARITHMETIC[type(node.op)](left, right)
            case ast.Name() if node.id in self.scope.bindings:
                return self.number(self.assigned(node), depth)
            case ast.Name():
                match self.names.targets(self.scope, node):
                    case [AssignedValue(node=ast.Constant() as given)]:
                        return self.number(given, depth)
        return None

    @cached_property
    def written(self) -> set[str]:
        """Names whose contents the function changes in place."""
        body = self.scope.body
        places: list[ast.AST] = [each for each in body.all(ast.Subscript) if isinstance(each.ctx, ast.Store)]
        for attribute in body.all(ast.Attribute):
            name = attribute.attr
            is_in_place = name in _WRITERS or (name.endswith("_") and name != "requires_grad_")
            if is_in_place or (isinstance(attribute.ctx, ast.Store) and name != "requires_grad"):
                places.append(attribute)
                if isinstance(call := body.parents.get(attribute), ast.Call) and name not in _WRITERS:
                    places += call.args[:1]  # as in `init.normal_(x)`
        places += (keyword.value for keyword in body.all(ast.keyword) if keyword.arg == "out")
        return set(map(root_name, places))

    @cached_property
    def may_be_double(self) -> bool:
        """Whether the function may use float64, because it names a dtype or takes numbers from NumPy."""
        body = self.scope.body
        spelled: set[str | None] = {each.attr for each in body.all(ast.Attribute)}
        spelled |= {each.arg for each in body.all(ast.keyword)}
        return not spelled.isdisjoint(("double", "float64", "dtype", "array", "from_numpy"))

    def is_set_between(self, name: str, first: ast.AST, last: ast.AST) -> bool:
        """Return whether `name.x = ...`, `name.to()` or any `t.data = ...` may run between the nodes."""
        start, end = place_of(first), place_of(last)
        for loop, _ in self.scope.body.above(last):  # in a loop, later assignments count too
            if isinstance(loop, ast.For | ast.While) and start < place_of(loop):
                end = (loop.end_lineno or 0, loop.end_col_offset or 0)
        found = (self._settings.get(each, []) for each in (name, _ANY))
        return any(bisect.bisect(places, start) < bisect.bisect(places, end) for places in found)

    @cached_property
    def _settings(self) -> dict[str, list[tuple[int, int]]]:
        body = self.scope.body
        found: dict[str, list[tuple[int, int]]] = {}
        nodes = (*body.all(ast.Attribute), *body.all(ast.Subscript), *body.all(ast.Call))
        for each in sorted(nodes, key=place_of):
            if owner := _rebound(each, body.parents.get(each)):
                found.setdefault(owner, []).append(place_of(each))
        return found

    @cached_property
    def handed_on(self) -> set[str]:
        """Names that are passed to a call which is not a check, and which may therefore change them."""
        calls = (each for each in self.scope.body.all(ast.Call) if not _READERS.search(last_name(each)))
        return {each.id for call in calls for each in arguments(call) if isinstance(each, ast.Name)}

    @cached_property
    def _shared(self) -> set[str]:
        """Names declared `global` or `nonlocal`, which another function may therefore reassign."""
        bodies = [self.scope.body, *(each.body for each in self.scope.definitions)]
        found = {name for body in bodies for each in body.all(ast.Nonlocal) for name in each.names}
        return found | {name for each in self.scope.body.all(ast.Global) for name in each.names}


def _rebound(node: ast.AST, parent: ast.AST | None) -> str:
    """Return the variable whose attribute or item this node rebinds, or an empty string."""
    match node:
        case ast.Attribute(attr="requires_grad"):
            return ""
        case ast.Attribute(attr="data", ctx=ast.Store()):
            return "" if isinstance(parent, ast.AugAssign) else _ANY
        case ast.Subscript(value=ast.Attribute(attr="data" | "weight" | "bias")):
            return ""  # written in place
        case ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store() | ast.Del()):
            return root_name(node)
        case ast.Call(args=[owner, *_]) if last_name(node) == "setattr":
            return root_name(owner)
        case ast.Call() if last_name(node) in _REBINDERS or argument(node, None, "assign"):
            return root_name(node)
    return ""


def _blocks(node: ast.AST) -> list[list[ast.AST]]:
    return [getattr(node, name, []) for name in ("body", "orelse", "finalbody")]
