"""Rewrites an expression within a function in terms of what its caller passes."""

import ast
import copy
import functools
import re
from collections.abc import Iterator
from typing import Any

from mutascope.diagnose.edit_site import SourceTree
from mutascope.syntax import unparse
from mutascope.syntax.queries import FunctionNode, constant, last_name, place_of
from mutascope.syntax.scopes import CodeScope, FileLines
from mutascope.text import vocabulary

#: A longer expression is no help, so the advice then names only the inputs that it depends on.
_LONGEST, _DEEPEST = 110, 12
_LOOPS = (ast.For, ast.AsyncFor, ast.comprehension)
#: Calls that give a value another type, layout or device.
_CONVERSIONS = vocabulary("""
    to type type_as astype float double contiguous cpu cuda detach clone tensor as_tensor array asarray list
    tuple view reshape flatten squeeze unsqueeze expand expand_as
""")
#: Stands for a value that cannot be written in terms of the inputs.
_UNKNOWN = ast.Name("")


class _Unknown(Exception):
    """A variable's value is no single expression of the inputs."""


@functools.lru_cache(maxsize=64)
def scope_of(function: FunctionNode) -> CodeScope:
    return CodeScope(FileLines("", []), function, None)


def default_of(function: FunctionNode, name: str) -> ast.expr | None:
    given = function.args
    positional = zip([*given.posonlyargs, *given.args][::-1], given.defaults[::-1], strict=False)
    pairs = (*positional, *zip(given.kwonlyargs, given.kw_defaults, strict=True))
    return next((value for argument, value in pairs if argument.arg == name), None)


def own_attribute(node: ast.AST) -> str:
    """Returns "a" for `self.a`, and "" for anything else."""
    match node:
        case ast.Attribute(value=ast.Name(id="self"), attr=name):
            return name
    return ""


class CallerInputs:
    """The inputs of the code at one node: its function's parameters, and those of its class's `__init__`."""

    def __init__(self, source: SourceTree, node: ast.AST) -> None:
        self._source, self._node = source, node
        around = [node, *source.ancestors(node)]
        #: The functions around the node, the innermost first.
        self.functions = [each for each in around if isinstance(each, FunctionNode)]
        self.owner = next((each for each in around if isinstance(each, ast.ClassDef)), None)
        members = self.owner.body if self.owner else []
        self.constructor = next(
            (each for each in members if isinstance(each, FunctionNode) and each.name == "__init__"), None
        )

    def taker_of(self, name: str) -> FunctionNode | None:
        """The function that has a parameter of this name."""
        takers = filter(None, (*self.functions, self.constructor))
        return next(
            (each for each in takers if any(given.arg == name for given in scope_of(each).parameters)), None
        )

    def is_local(self, name: str) -> bool:
        return any(name in scope_of(each).bindings for each in self.functions) and not self.taker_of(name)

    def rewritten(self, expression: ast.expr) -> ast.expr | None:
        """Replaces local variables by what they were computed from. None if that fails or gets too long."""
        try:
            found = self._rewrite(expression, self._node, frozenset(), 0)
        except _Unknown:
            return None
        return found if len(unparse(found)) <= _LONGEST else None

    def _rewrite(self, node: Any, at: ast.AST, bound: frozenset[str], depth: int) -> Any:
        """`at` is where the node is evaluated, and `bound` has the variables of comprehensions around it."""
        if depth > _DEEPEST or node is _UNKNOWN:
            raise _Unknown
        if isinstance(node, list):
            return [self._rewrite(each, at, bound, depth) for each in node]
        if not isinstance(node, ast.AST):
            return node
        if isinstance(node, ast.Name):
            return node if node.id in bound else self._value_of(node.id, at, depth + 1)
        if stored := self._stored_by_constructor(node):
            return stored
        if isinstance(node, ast.Lambda) or hasattr(node, "generators"):
            own = (each for each in ast.walk(node) if isinstance(each, ast.arg) or _is_store(each))
            bound |= {getattr(each, "arg", "") or getattr(each, "id", "") for each in own}
        copied = copy.copy(node)
        for name, value in ast.iter_fields(node):
            setattr(copied, name, self._rewrite(value, at, bound, depth))
        return _as_option(copied)

    def _value_of(self, name: str, at: ast.AST, depth: int) -> Any:
        around = [at, *self._source.ancestors(at)]
        for node in around:
            for loop in getattr(node, "generators", ()):
                if not any(each in around for each in (loop.iter, loop.target)) and (
                    target := _target_named(loop.target, name)
                ):
                    return self._rewrite(self._assigned(target), loop.iter, frozenset(), depth)
        scopes = (scope_of(each) for each in around if isinstance(each, FunctionNode))
        scope = next((each for each in scopes if name in each.bindings), None)
        if scope is None:
            return ast.Name(name)
        sites = [each.site for each in scope.bindings[name] if not self._is_in_comprehension(each.site)]
        earlier = [each for each in sites if self._is_before(each, at)]
        is_parameter = bool(sites) and sites[0] in scope.parameters
        if (
            earlier
            and isinstance(earlier[-1], ast.Name)
            and self._always_precedes(earlier[-1], around, sites)
        ):
            value = self._assigned(earlier[-1])
            try:
                return self._rewrite(value, self._statement(earlier[-1]), frozenset(), depth)
            except _Unknown:
                if not (is_parameter and _is_conversion(value)):
                    raise
        if name == "ctx":  # what `forward` has saved for `backward`
            raise _Unknown
        is_given = is_parameter and all(self._keeps_input(each, name) for each in earlier[1:])
        if is_given or all(isinstance(each, ast.alias) for each in sites):
            return ast.Name(name)
        raise _Unknown

    def _keeps_input(self, binding: ast.AST, name: str) -> bool:
        """Whether an assignment to a parameter only converts it, or fills in a missing value."""
        statement = self._statement(binding)
        tests = (unparse(each.test) for each in self._source.ancestors(statement) if isinstance(each, ast.If))
        is_for_special_input = any(
            re.search(rf"{name} is None|not {name}\b|isinstance\({name},", each) for each in tests
        )
        return is_for_special_input or _is_conversion(getattr(statement, "value", None))

    def is_as_passed(self, name: str) -> bool:
        """Whether it is a parameter of the innermost function, and not assigned before the node."""
        scope = scope_of(self.functions[0]) if self.functions else None
        sites = [each.site for each in scope.bindings.get(name, ())] if scope else []
        return [type(each) for each in sites if self._is_before(each, self._node)] == [ast.arg]

    def _is_in_comprehension(self, node: ast.AST) -> bool:
        return any(isinstance(each, ast.comprehension) for each in self._source.ancestors(node))

    def _statement(self, node: ast.AST) -> ast.AST:
        return next(each for each in (node, *self._source.ancestors(node)) if isinstance(each, ast.stmt))

    def _is_before(self, binding: ast.AST, at: ast.AST) -> bool:
        return isinstance(binding, ast.arg) or place_of(self._statement(binding)) < place_of(
            self._statement(at)
        )

    def _always_precedes(self, binding: ast.AST, around: list[ast.AST], sites: list[ast.AST]) -> bool:
        """Whether no other assignment to the variable can come between this one and the code in `around`."""
        statement = self._statement(binding)
        if sites == [binding] or statement in around:
            return True
        parent = self._source.parents[statement]
        block = next(
            value for _, value in ast.iter_fields(parent) if isinstance(value, list) and statement in value
        )
        if not any(each in around for each in block):
            return False
        loops = [each for each in around[: around.index(parent)] if isinstance(each, ast.For | ast.While)]
        return not any(loop in self._source.ancestors(site) for loop in loops for site in sites)

    def _assigned(self, target: ast.AST) -> ast.expr:
        """The expression that a name, or a tuple of names, gets."""
        parent = self._source.parents[target]
        match parent:
            case ast.Assign(value=value) | ast.AnnAssign(value=ast.expr() as value):
                return value
            case ast.AugAssign(target=name, op=operator, value=value):
                return ast.BinOp(name, operator, value)
            case ast.Tuple(elts=items) if not any(isinstance(each, ast.Starred) for each in items):
                return _item(self._assigned(parent), list(map(id, items)).index(id(target)))
        if isinstance(parent, _LOOPS):
            return _element(parent.iter)
        raise _Unknown

    def _stored_by_constructor(self, node: ast.AST) -> ast.expr | None:
        """For `self.a`, its value in terms of the class's arguments, if only `__init__` ever assigns it."""
        name = own_attribute(node)
        stores = self.stores_of(name) if name else []
        if len(stores) != 1 or self.constructor not in list(self._source.ancestors(stores[0])):
            return None
        try:
            value = self._assigned(stores[0])
        except _Unknown:
            return None
        # Other values, such as layers and buffers, are better known by the attribute's name.
        is_plain = not any(isinstance(each, ast.Call) or own_attribute(each) for each in ast.walk(value))
        has_input = any(isinstance(each, ast.Name) for each in ast.walk(value))
        return CallerInputs(self._source, stores[0]).rewritten(value) if is_plain and has_input else None

    def stores_of(self, attribute: str) -> list[ast.AST]:
        nodes = ast.walk(self.owner) if self.owner else ()
        return [each for each in nodes if own_attribute(each) == attribute and _is_store(each)]

    def behind(self, expression: ast.AST) -> list[str]:
        """The inputs on which an expression's value depends, the function's own first."""
        found: dict[str, None] = {}
        pending, seen = [expression], set()
        for node in pending:
            for inner in ast.walk(node):
                if options := self._options(inner):
                    found |= dict.fromkeys(options)
                elif isinstance(inner, ast.Name) and inner.id not in seen:
                    seen.add(inner.id)
                    if inner.id not in ("self", "cls", "ctx") and self.taker_of(inner.id) in self.functions:
                        found[inner.id] = None
                    else:
                        pending += self._sources_of(inner.id)
        return sorted(found, key=lambda name: self.taker_of(name) not in self.functions)

    def _options(self, node: ast.AST) -> list[str]:
        """The arguments of the class that an attribute or an entry of `param_groups` stands for."""
        if stored := self._stored_by_constructor(node):
            names = (each.id for each in ast.walk(stored) if isinstance(each, ast.Name))
            return [name for name in names if self.taker_of(name)]
        rewritten = self.rewritten(node) if isinstance(node, ast.Subscript) else None
        return [rewritten.id] if isinstance(rewritten, ast.Name) else []

    def _sources_of(self, name: str) -> Iterator[ast.AST]:
        """The values that a local variable may get, and the conditions that choose among them."""
        bindings = [each for function in self.functions for each in scope_of(function).bindings.get(name, ())]
        for binding in bindings:
            if not isinstance(binding.site, ast.Name):
                continue
            statement = self._statement(binding.site)
            if value := getattr(statement, "value", None) or getattr(statement, "iter", None):
                yield value
            if len(bindings) > 1:
                yield from (
                    each.test for each in self._source.ancestors(statement) if isinstance(each, ast.If)
                )


def _is_conversion(node: ast.AST | None) -> bool:
    return isinstance(node, ast.Call) and last_name(node) in _CONVERSIONS


def _is_store(node: ast.AST) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Store)


def _target_named(target: ast.AST, name: str) -> ast.AST | None:
    return next((each for each in ast.walk(target) if isinstance(each, ast.Name) and each.id == name), None)


def _item(value: ast.expr, index: int) -> ast.expr:
    if isinstance(value, ast.Tuple) and index < len(value.elts):
        return value.elts[index]
    return ast.Subscript(value, ast.Constant(index))


def _element(values: ast.expr) -> ast.expr:
    """What a loop over `values` gets in any one round."""
    match values:
        case ast.Call(func=ast.Name(id="zip"), args=given):
            return ast.Tuple(list(map(_element, given)))
        case ast.Call(func=ast.Name(id="enumerate"), args=[given, *_]):
            return ast.Tuple([_UNKNOWN, _element(given)])
        case ast.Call():
            raise _Unknown
    return ast.Subscript(values, ast.Constant(...))


def _as_option(node: Any) -> Any:
    """An optimizer keeps its arguments in `param_groups`, so `self.param_groups[...]['lr']` is `lr`."""
    if (
        isinstance(node, ast.Subscript)
        and isinstance(name := constant(node.slice), str)
        and name.isidentifier()
    ):
        holder = node.value.value if isinstance(node.value, ast.Subscript) else node.value
        if own_attribute(holder) and last_name(holder) in ("param_groups", "defaults"):
            return ast.Name(name)
    return node
