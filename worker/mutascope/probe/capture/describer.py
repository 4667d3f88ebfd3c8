"""Turns a call into the plain form that `fix.cases` reads."""

from __future__ import annotations

import ast
import contextlib
import dataclasses
import enum
import functools
import inspect
import linecache
import os
import re
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

from ..protocol import Payload
from ..replay import library_values
from ..replay.callees import (
    LIBRARY,
    PRODUCT,
    FileOwners,
    Parameters,
    Uncapturable,
    code,
    is_module,
    layers,
    signature_of,
)
from ..replay.machine import holds_a_variable
from .recipes import PLAIN, Recipe, Recipes, Use

_MAX_ITEMS, _MAX_TEXT, _MAX_PARTS, _MAX_DEPTH = 32, 200, 400, 8
_DEVICE = re.compile(r"(cuda|mps|xpu)(:\d+)?")
_ADVANCES = ("dampening", "update_parameters", "update_average", "update_params", "update", "step")
#: Objects in these roles are described by their constructor, and not by a function that calls it.
_BUILT = ("optimizer", "scheduler", "scaler", "averager")
_EMPTY = inspect.Parameter.empty


class Describer:
    """Converts one call and its arguments to JSON. Raises Uncapturable if a test could not repeat it."""

    def __init__(self, owners: FileOwners, recipes: Recipes, test: str, fixtures: dict[int, str]) -> None:
        """`test` is the calling test's file. `fixtures` names its fixtures by their recipes' identity."""
        self._owners, self._recipes, self._test, self._fixtures = owners, recipes, test, fixtures
        self._parts = 0
        self._open: list[int] = []

    def call(self, use: Use) -> Payload:
        callee = use.callee
        if callee.how == "await":
            raise Uncapturable("it is a coroutine")
        on = None if callee.owner is None else self._owners.named(callee.owner, self._test)
        if on and not callee.name and self._owners.home(callee.owner) == PRODUCT:
            on = {**on, "references": library_values.references(callee.owner, self._owners)}
        on = self._made(use.receiver) if use.receiver else on
        arguments, options = self._arguments(use)
        return {
            "on": on,
            "method": callee.name,
            "how": callee.how,
            "times": use.times,
            "arguments": arguments,
            "options": options,
        }

    def stepper(self, recipe: Recipe, origin: Use) -> Payload | None:
        """Describe an optimizer or a similar object as `origin` has made it. None for any other object."""
        role = _role(recipe)
        if not role or (role == "optimizer" and self._owners.home(recipe.kind) == LIBRARY):
            return None  # the steps of torch's own optimizers are not the project's behaviour
        return {**self._made(recipe), "call": self.call(origin)}

    def _arguments(self, use: Use) -> tuple[list[Payload], list[Payload]]:
        signature = signature_of(use.callee.function, follow_wrapped=False)
        parameters = list(signature.parameters.values())
        if parameters and parameters[0].kind is not parameters[0].VAR_POSITIONAL:
            parameters = parameters[use.callee.hidden :]
        try:
            bound = signature.replace(parameters=parameters).bind(*use.positional, **use.keywords).arguments
        except TypeError:
            raise Uncapturable("its arguments do not fit its signature") from None
        has_starred = any(each.kind is each.VAR_POSITIONAL and bound.get(each.name) for each in parameters)
        is_positional = use.callee.name == "apply" or has_starred
        found: list[tuple[str, Any, str]] = []
        for each in (each for each in parameters if each.name in bound):
            value = bound[each.name]
            if each.kind is each.VAR_POSITIONAL:
                found += [(each.name.rstrip("s") or "x", item, "position") for item in value]
            elif each.kind is each.VAR_KEYWORD:
                found += [(name, item, "keyword") for name, item in value.items()]
            elif each.kind is each.POSITIONAL_ONLY or (is_positional and each.kind is not each.KEYWORD_ONLY):
                found.append((each.name, value, "position"))
            elif each.default is _EMPTY:
                found.append((each.name, value, "keyword" if each.kind is each.KEYWORD_ONLY else "either"))
            elif not _is_same(value, each.default):
                found.append((each.name, value, "keyword"))
        if not all(name.isidentifier() for name, _, _ in found):
            raise Uncapturable("a keyword argument's name is not an identifier")
        arguments = [
            {"name": name, "value": self._argument(name, value), "passing": passing}
            for name, value, passing in found
        ]
        taken = {name for name, _, passing in found if passing == "position"}
        optional = {each.name: each for each in reversed(_inherited(use, parameters))}
        return arguments, [
            self._option(each)
            for each in reversed(optional.values())
            if each.default is not _EMPTY and each.kind is not each.POSITIONAL_ONLY and each.name not in taken
        ]

    def _argument(self, name: str, value: Any) -> Any:
        if name in ("params", "parameters") and type(value) is list and value and all(map(_is_leaf, value)):
            return self._weights(value)
        return code("closure", "torch") if name == "closure" and callable(value) else self.value(value)

    def _weights(self, value: Any) -> Payload:
        """Describe an optimizer's parameters by their groups' options and the models that own them."""
        if type(value) is Parameters:
            recipe = self._recipes.get(value.model)
            owners = [id(value.model), *([recipe.identity] if recipe else [])]
            return {"is": "weights", "groups": [], "owners": owners}
        groups = [item for item in value if type(item) is dict][:2]
        options = [{name: each for name, each in group.items() if name != "params"} for group in groups]
        return {"is": "weights", "groups": list(map(self.value, options)), "owners": []}

    def _option(self, parameter: inspect.Parameter) -> Payload:
        note = parameter.annotation
        option = {"name": parameter.name, "annotation": "" if note is _EMPTY else str(note)[:_MAX_TEXT]}
        with contextlib.suppress(Uncapturable):
            return {
                **option,
                "default": Describer(self._owners, self._recipes, "", {}).value(parameter.default),
            }
        return option

    def value(self, value: Any) -> Any:
        self._parts += 1
        if self._parts > _MAX_PARTS:
            raise Uncapturable("its arguments are too large to write into a test")
        kind = type(value)
        if kind in PLAIN:
            return _plain(value)
        if _are_weights(value):
            return self._weights(value)
        if (found := library_values.describe(value)) is not None:
            return found
        if kind in (list, tuple, set, frozenset, dict):
            return self._collection(value)
        if issubclass(kind, enum.Enum) and value.name:
            owner = self._owners.named(kind)
            members = [f"{owner['text']}.{name}" for name in list(kind.__members__)[:8]]
            return {**owner, "text": f"{owner['text']}.{value.name}", "alternatives": members}
        if kind in (bytes, complex, range, slice, type(...)) and len(repr(value)) <= _MAX_TEXT:
            _plain(value.decode("latin-1") if kind is bytes else value)  # refuses a secret or a path
            return code("..." if value is ... else repr(value))
        if kind is FunctionType and value.__name__ == "<lambda>":
            return _lambda(value)
        recipe = self._recipes.get(value)
        if recipe:
            recipe.look(value, by_test=False)
            return self._or_stand_in(recipe, value)
        if issubclass(kind, (type, FunctionType, BuiltinFunctionType)) or kind.__name__ == "ufunc":
            return self._owners.named(value, self._test)
        if kind is functools.partial:
            given = [("", each) for each in (value.func, *value.args)] + list(value.keywords.items())
            return self._new(value, self._owners.named(kind), given)
        if issubclass(kind, tuple) and hasattr(kind, "_fields"):
            return self._new(value, self._owners.named(kind, self._test), list(zip(value._fields, value)))
        if dataclasses.is_dataclass(kind):  # JAX rebuilds the nodes of a pytree without their constructor
            given = [(each.name, getattr(value, each.name)) for each in dataclasses.fields(kind) if each.init]
            return self._new(value, self._owners.named(kind, self._test), given)
        return self._or_stand_in(None, value)

    def _collection(self, value: Any) -> Payload:
        if len(value) > _MAX_ITEMS:
            raise Uncapturable("its arguments are too large to write into a test")
        if type(value) is dict:
            pairs = [{"is": "tuple", "items": list(map(self.value, pair))} for pair in value.items()]
            return {"is": "dict", "items": pairs}
        items = value if type(value) in (list, tuple) else sorted(value, key=repr)
        return {"is": type(value).__name__, "items": list(map(self.value, items))}

    def _new(self, value: Any, maker: Payload, given: list[tuple[str, Any]]) -> Payload:
        arguments = [
            {"name": name or "x", "value": self.value(item), "passing": "keyword" if name else "position"}
            for name, item in given
        ]
        return {"is": "made", "identity": id(value), "call": {"on": maker, "arguments": arguments}}

    def _or_stand_in(self, recipe: Recipe | None, value: Any) -> Payload:
        """Replace a model that a test defines by a small generic one. The replay shows whether that works."""
        try:
            if recipe:
                return self._made(recipe)
            raise Uncapturable(f"it takes a `{type(value).__name__}`, and it is not known how to create that")
        except Uncapturable:
            if not is_module(value):
                raise
        return {"is": "small_model", "identity": recipe.identity if recipe else id(value)}

    def _made(self, recipe: Recipe) -> Payload:
        if recipe.identity in self._open or len(self._open) > _MAX_DEPTH:
            raise Uncapturable("its objects are nested too deeply")
        self._open.append(recipe.identity)
        try:
            role = _role(recipe)
            made = {
                "is": "made",
                "identity": recipe.identity,
                "call": self._origin(recipe.origins[::-1] if role in _BUILT else recipe.origins, recipe.kind),
                "label": recipe.kind.__name__,
                "is_module": hasattr(recipe.kind, "named_modules"),
                "is_training": recipe.is_training,
                "role": role,
                "can_resume": hasattr(recipe.kind, "state_dict") and hasattr(recipe.kind, "load_state_dict"),
                "fixture": self._fixtures.get(recipe.identity),
                "advance": next((name for name in _ADVANCES if role and hasattr(recipe.kind, name)), ""),
            }
            return {**made, "steps": list(filter(None, map(self._step, recipe.steps)))}
        finally:
            self._open.pop()

    def _origin(self, origins: list[Use], kind: type) -> Payload:
        fault = Uncapturable(f"it needs a `{kind.__name__}`, and it is not known how to create that")
        for origin in origins:
            try:
                return self.call(origin)
            except Uncapturable as error:
                fault = error
        raise fault

    def _step(self, step: Use | tuple[str, Any]) -> Payload | None:
        with contextlib.suppress(Uncapturable):
            if isinstance(step, Use):
                return self.call(step)
            argument = {"name": step[0], "value": _plain(step[1]), "passing": "position"}
            return {"method": step[0], "how": "set", "arguments": [argument]}
        return None


def _inherited(use: Use, parameters: list[inspect.Parameter]) -> list[inspect.Parameter]:
    """Include the base classes' parameters, for a constructor that takes any keyword."""
    found, owner = list(parameters), use.callee.owner
    for base in owner.__mro__[1:] if isinstance(owner, type) and not use.callee.name else ():
        if not any(each.kind is each.VAR_KEYWORD for each in parameters):
            break
        for function in list(layers(vars(base).get("__init__")))[-1:]:
            parameters = list(signature_of(function).parameters.values())
            found += parameters
    return found


def _is_same(value: Any, default: Any) -> bool:
    return value is default or (type(value) is type(default) and type(value) in PLAIN and value == default)


def _plain(value: Any) -> Any:
    if type(value) is not str:
        return value
    if len(value) > _MAX_TEXT:
        raise Uncapturable("its arguments are too large to write into a test")
    if os.path.isabs(value) and os.path.exists(os.path.dirname(value).rstrip("/")):
        raise Uncapturable("it takes a path of this machine")
    if holds_a_variable(value):
        raise Uncapturable("it takes the value of an environment variable")
    return "cpu" if _DEVICE.fullmatch(value) else value


def _role(recipe: Recipe) -> str:
    def has(kind: type, *names: str) -> bool:
        return all(hasattr(kind, name) for name in names)

    given = [each for use in recipe.origins for each in (*use.positional, *use.keywords.values())]
    if has(recipe.kind, "scale", "step", "update", "get_scale"):
        return "scaler"
    if getattr(recipe.kind, "_fields", ()) == ("init", "update"):
        return "transformation"
    if not any(has(recipe.kind, name) for name in _ADVANCES):
        return ""
    is_model = has(recipe.kind, "named_modules")
    if has(recipe.kind, "step", "zero_grad") and not is_model and not has(recipe.kind, "get_lr"):
        return "optimizer"
    if any(has(type(each), "step", "zero_grad") and not is_module(each) for each in given):
        return "scheduler"
    follows = any(is_module(each) or _are_weights(each) for each in given)
    may_average = not is_model or re.search("(?i)averag|ema|swa", str(recipe.kind))
    return "averager" if follows and may_average else ""


def _are_weights(value: Any) -> bool:
    if type(value) is Parameters:
        return True
    if type(value) not in (list, tuple) or not value:
        return False
    are_groups = all(type(item) is dict and "params" in item for item in value)
    return are_groups or all(
        type(item).__name__ in ("Parameter", "Tensor") and _trains(item) for item in value
    )


def _trains(tensor: Any) -> bool:
    return type(tensor).__name__ == "Parameter" or bool(tensor.is_leaf and tensor.grad is not None)


def _is_leaf(value: Any) -> bool:
    return type(value).__name__ == "Tensor" and value.is_leaf and value.requires_grad


def _lambda(function: FunctionType) -> Payload:
    """Describe a lambda that uses nothing but its arguments, builtins, torch and `math`."""
    found, space = function.__code__, function.__globals__
    used = {name: space[name] for name in found.co_names if name in space}
    is_free = all(type(each) is ModuleType and each.__name__ == name for name, each in used.items())
    with contextlib.suppress(SyntaxError, ValueError):
        tree = ast.parse("".join(linecache.getlines(found.co_filename)))
        nodes = [n for n in ast.walk(tree) if isinstance(n, ast.Lambda) and n.lineno == found.co_firstlineno]
        if len(nodes) == 1 and is_free and not function.__closure__ and not function.__defaults__:
            return code(ast.unparse(nodes[0]), *used)
    raise Uncapturable("it takes a lambda that depends on its test")
