"""A call that can be varied, and written out as a script."""

import dataclasses
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

T = TypeVar("T")
#: A plain value, or one of the classes below.
Value = Any
#: The default of an option that cannot be written out.
UNKNOWN: Any = ...


@dataclass(frozen=True)
class CodeValue:
    text: str
    imports: tuple[str, ...] = ()
    #: What could stand in its place, as the other members of an enum.
    kin: tuple[str, ...] = ()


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
    #: Row by row. Of a large array, only a sample.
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
        """Labels and masks are often stored as floats."""
        kinds = set(self.values)
        return self.is_float and (len(kinds) < 2 or not kinds <= {0.0, 1.0})


@dataclass(frozen=True)
class Weights:
    """Stands for whatever an optimizer was given to train."""

    groups: tuple[CollectionValue, ...] = ()
    #: `sparse`, `zero` (for some gradients), `idle` (a weight without one), `vector` or `complex`.
    style: str = ""
    #: The identities under which the model that they belong to may be part of the case.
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
    #: A function, a class or an object. None within the steps of an object.
    on: "CodeValue | CapturedObject | None" = None
    method: str = ""
    arguments: tuple[CallArgument, ...] = ()
    options: tuple[OptionalParameter, ...] = ()
    #: `call`, `get`, `set`, `with` or `iterate`.
    how: str = "call"
    times: int = 1


@dataclass(frozen=True)
class CapturedObject:
    """An object, by the call that made it and those that followed."""

    identity: int
    call: CapturedCall
    steps: tuple[CapturedCall, ...] = ()
    label: str = ""
    is_module: bool = False
    is_training: bool = True
    #: `optimizer`, `scheduler`, `scaler` or `averager`, and the method that moves it on.
    role: str = ""
    advance: str = ""


@dataclass(frozen=True)
class ReplayCase:
    call: CapturedCall
    #: A test made the call itself, so it is an entry point.
    is_outer: bool = True
    #: The file of the test that it comes from.
    test: str = ""
    #: An expression to take the gradient of.
    backward: str = ""
    #: How it differs from what the test did, in words for its name.
    changes: tuple[str, ...] = ()
    #: The names of the arguments among those changes.
    varied: frozenset[str] = frozenset()
    #: An argument looks invalid, so the call is worth a test only if the code refuses it.
    is_dubious: bool = False
    #: Sizes that were different are now equal, which may work only by accident.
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
            owner = on.call.on.text  # a factory says more than the library's class that it returns
        return owner if method in ("", "__call__") else f"{owner}.{method}"

    @property
    def is_construction(self) -> bool:
        """Judged by the name, since it only bears on wording."""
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
    """The call that moves an optimizer or its kin on, from where it was built."""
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
    """Outermost first."""
    if isinstance(node, kind):
        yield node
    for child in children(node):
        yield from parts(child, kind)


def rewritten(node: Any, change: Callable[[Any], Any]) -> Any:
    """`change` sees each node before its parts, and the parts of what it returns."""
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
    """From the form that `probe.replay.describing` gives."""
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
            return CodeValue(entry["text"], tuple(entry["imports"]), tuple(entry.get("kin", ())))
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
