"""How each object that the tests hold was made, and what has been done to it since."""

from __future__ import annotations

import dataclasses
import weakref
from dataclasses import dataclass, field
from typing import Any

from ..replay.callees import Callee

PLAIN = (type(None), bool, int, float, str)
_MAX_OBJECTS, _MAX_STEPS = 20_000, 6


@dataclass(frozen=True)
class Use:
    """A call, with the objects themselves as its arguments."""

    callee: Callee
    positional: tuple[Any, ...]
    keywords: dict[str, Any]
    #: For a method call, the recipe of `self` as it was before the call.
    receiver: Recipe | None = None
    times: int = 1

    @property
    def outline(self) -> tuple[Any, ...]:
        """A summary that is equal for calls that differ only in the values of arrays and objects."""
        values = (*self.positional, *self.keywords.values())
        return self.callee.name, tuple(self.keywords), tuple(map(_outline, values))


def _outline(value: Any) -> Any:
    if type(value) in PLAIN:
        return value
    if type(value) in (list, tuple):
        return tuple(map(_outline, value[:8]))
    is_array = type(value).__name__ in ("Tensor", "ndarray")
    return str(value.shape) if is_array else getattr(value, "__name__", None) or type(value).__name__


@dataclass
class Recipe:
    identity: int
    kind: type
    #: The calls that produce this object, with a factory function before the constructor that it uses.
    origins: list[Use] = field(default_factory=list)
    #: Calls of its methods, and attributes that a test has set.
    steps: tuple[Use | tuple[str, Any], ...] = ()
    attributes: dict[str, Any] = field(default_factory=dict)
    is_training: bool = True

    def frozen(self) -> Recipe:
        return dataclasses.replace(self, origins=list(self.origins))

    def add(self, use: Use) -> Use:
        """Append a method call, merging repeats, and return it with the earlier history as `receiver`."""
        last = self.steps[-1] if self.steps else None
        if isinstance(last, Use) and last.outline == use.outline:
            use, self.steps = dataclasses.replace(use, times=last.times + 1), self.steps[:-1]
        before, self.steps = self.frozen(), (*self.steps, use)[-_MAX_STEPS:]
        return dataclasses.replace(use, receiver=before)

    def look(self, thing: Any, by_test: bool) -> None:
        """Note the object's plain attributes. With `by_test`, changed ones become steps of the recipe."""
        try:
            own = object.__getattribute__(thing, "__dict__")
        except AttributeError:
            return
        self.is_training = own.get("training") is not False
        now = {name: value for name, value in own.items() if type(value) in PLAIN and name[:1] != "_"}
        for name, value in now.items() if by_test else ():
            if name != "training" and self.attributes.get(name, self) != value:
                self.steps = (*self.steps, (name, value))[-_MAX_STEPS:]
        self.attributes = now


class Recipes:
    def __init__(self) -> None:
        self._known: dict[int, tuple[Any, Recipe]] = {}
        self._count = 0

    def get(self, thing: Any) -> Recipe | None:
        return self._known.get(id(thing), (None, None))[1]

    def start(self, thing: Any) -> Recipe:
        key = id(thing)
        try:
            held = weakref.ref(thing, lambda _: self._known.pop(key, None))
        except TypeError:  # kept alive, so that its id is not handed out again
            held = thing
        if len(self._known) >= _MAX_OBJECTS:
            del self._known[next(iter(self._known))]
        self._count += 1
        recipe = Recipe(self._count, type(thing))
        self._known[key] = held, recipe
        return recipe
