"""The data model of a *case*: one captured call, which the search varies and then writes as a script."""

import dataclasses
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

T = TypeVar("T")
#: A plain value, or one of the classes below.
Value = Any
#: Marks a parameter's default that cannot be written as source.
UNKNOWN: Any = ...


@dataclass(frozen=True)
class CodeValue:
    text: str
    imports: tuple[str, ...] = ()
    #: Alternatives to try, such as the other members of an enum.
    alternatives: tuple[str, ...] = ()


@dataclass(frozen=True)
class CollectionValue:
    #: The name of a built-in type. A dict's items are pairs.
    kind: str
    items: tuple[Value, ...]


@dataclass(frozen=True)
class ArrayValue:
    library: str
    dtype: str
    shape: tuple[int, ...]
    #: The values in row-major order. For a large array, this is only a sample.
    values: tuple[float, ...]
    needs_grad: bool = False
    is_parameter: bool = False

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_float(self) -> bool:
        return "float" in self.dtype

    @property
    def is_continuous(self) -> bool:
        """Whether it holds real-valued floats, and not labels or a mask stored as 0.0 and 1.0."""
        kinds = set(self.values)
        return self.is_float and (len(kinds) < 2 or not kinds <= {0.0, 1.0})


@dataclass(frozen=True)
class Weights:
    """A placeholder for the parameters that an optimizer was given. The script makes up its own."""

    groups: tuple[CollectionValue, ...] = ()
    #: The kind of weights or gradients: `sparse`, `zero`, `idle` (no gradient), `vector` or `complex`.
    style: str = ""
    #: The identities of the objects that may be the model which owns these parameters.
    owners: tuple[int, ...] = ()


@dataclass(frozen=True)
class CallArgument:
    name: str
    value: Value
    #: `position`, `keyword` or `either`.
    passing: str = "keyword"


@dataclass(frozen=True)
class OptionalParameter:
    """A parameter that has a default."""

    name: str
    default: Value = UNKNOWN
    annotation: str = ""


@dataclass(frozen=True)
class CapturedCall:
    #: The function, class or object that is called. It is None in an object's `steps`.
    on: "CodeValue | CapturedObject | None" = None
    method: str = ""
    arguments: tuple[CallArgument, ...] = ()
    options: tuple[OptionalParameter, ...] = ()
    #: `call`, `get`, `set`, `with` or `iterate`.
    how: str = "call"
    times: int = 1


@dataclass(frozen=True)
class CapturedObject:
    """An object, described by the call that created it and the later calls on it (`steps`)."""

    identity: int
    call: CapturedCall
    steps: tuple[CapturedCall, ...] = ()
    label: str = ""
    is_module: bool = False
    is_training: bool = True
    #: `role` is `optimizer`, `scheduler`, `scaler`, `averager` or "". `advance` names its step method.
    role: str = ""
    advance: str = ""


@dataclass(frozen=True)
class ReplayCase:
    call: CapturedCall
    #: Whether a test made the call directly, and not through other code of the project.
    is_outer: bool = True
    #: The file of the test that made the call.
    test: str = ""
    #: An expression on which the script calls `backward()`, if any.
    backward: str = ""
    #: Labels for how this case differs from the captured call, such as `zero_lr`. They name the test.
    changes: tuple[str, ...] = ()
    #: The names of the arguments that were changed.
    varied: frozenset[str] = frozenset()
    #: True if an argument looks invalid, such as a negative size. It becomes a test only if the call raises.
    is_dubious: bool = False
    #: Shrinking made different sizes equal, so the call may work only by accident.
    is_squeezed: bool = False

    @property
    def subject(self) -> str:
        on, method = self.call.on, self.call.method
        owner = on.text if isinstance(on, CodeValue) else on.label if on else ""
        if owner == "function" and isinstance(on, CapturedObject):
            return ReplayCase(on.call).subject
        if (
            self.is_trajectory
            and isinstance(on, CapturedObject)
            and isinstance(on.call.on, CodeValue)
            and not on.call.method
        ):
            owner = on.call.on.text  # the called name may be the project's own factory function
        return owner if method in ("", "__call__") else f"{owner}.{method}"

    @property
    def is_construction(self) -> bool:
        """Whether it calls a class, judged by the capital letter."""
        return not self.call.method and self.subject.rpartition(".")[2].lstrip("_")[:1].isupper()

    @property
    def is_trajectory(self) -> bool:
        on = self.call.on
        return isinstance(on, CapturedObject) and is_advance(on, self.call)

    def changed(self, change: str, old: object, new: object) -> "ReplayCase":
        call = rewritten(self.call, lambda node: new if node is old else node)
        return self.having(change, call=call)

    def having(self, change: str, **fields: Any) -> "ReplayCase":
        changes = (*self.changes, change) if change and change not in self.changes else self.changes
        return dataclasses.replace(self, changes=changes, **fields)


def step_of(made: CapturedObject, times: int = 1) -> CapturedCall:
    """Returns the call that steps a newly built optimizer, scheduler, scaler or averager."""
    how = "with" if made.advance == "dampening" else "call"
    return CapturedCall(dataclasses.replace(made, steps=()), made.advance, how=how, times=times)


def is_advance(made: CapturedObject, call: CapturedCall) -> bool:
    is_step = made.role == "optimizer" and "step" in call.method and call.how == "call"
    return is_step or bool(made.role and call.method == made.advance)


_CHILDREN = {
    CollectionValue: ("items",),
    Weights: ("groups",),
    CallArgument: ("value",),
    CapturedCall: ("on", "arguments"),
    CapturedObject: ("call", "steps"),
}


def children(node: Any) -> Iterator[Any]:
    for name in _CHILDREN.get(type(node), ()):
        inner = getattr(node, name)
        yield from inner if isinstance(inner, tuple) else (inner,)


def parts(node: Any, kind: type[T]) -> Iterator[T]:
    """Yields all nodes of a type within a case's tree, outermost first."""
    if isinstance(node, kind):
        yield node
    for child in children(node):
        yield from parts(child, kind)


def rewritten(node: Any, change: Callable[[Any], Any]) -> Any:
    """Rebuilds a tree from the top down, replacing each node by what `change` returns for it."""
    node, fields = change(node), {}
    for name in _CHILDREN.get(type(node), ()):
        old = getattr(node, name)
        if isinstance(old, tuple):
            new = tuple(rewritten(child, change) for child in old)
            if any(one is not other for one, other in zip(new, old, strict=True)):
                fields[name] = new
        elif (new := rewritten(old, change)) is not old:
            fields[name] = new
    return dataclasses.replace(node, **fields) if fields else node


def read_call(entry: dict[str, Any]) -> CapturedCall:
    """Reads a call from the JSON that the probe captured."""
    return CapturedCall(
        read_value(entry.get("on")),
        entry.get("method", ""),
        tuple(
            CallArgument(each["name"], read_value(each["value"]), each["passing"])
            for each in entry["arguments"]
        ),
        tuple(
            OptionalParameter(each["name"], read_value(each.get("default", UNKNOWN)), each["annotation"])
            for each in entry.get("options", ())
        ),
        entry.get("how", "call"),
        entry.get("times", 1),
    )


def read_value(entry: Any) -> Value:
    if not isinstance(entry, dict):
        return entry
    fields: dict[str, Any] = {name: value for name, value in entry.items() if name != "is"}
    match entry["is"]:
        case "code":
            return CodeValue(entry["text"], tuple(entry["imports"]), tuple(entry.get("alternatives", ())))
        case "array":
            digits = 17 if entry["dtype"] == "float64" else 8
            values = (
                float(f"{each:.{digits}g}") if type(each) is float else each for each in entry["values"]
            )
            fields |= {"shape": tuple(entry["shape"]), "values": tuple(values)}
            return ArrayValue(**fields)
        case "weights":
            return Weights(tuple(map(read_value, entry["groups"])), owners=tuple(entry["owners"]))
        case "made":
            steps = tuple(map(read_call, entry.get("steps", ())))
            fields |= {"call": read_call(entry["call"]), "steps": steps}
            return CapturedObject(**fields)
    return CollectionValue(entry["is"], tuple(map(read_value, entry["items"])))
