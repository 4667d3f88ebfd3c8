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
    #: Functions or classes of the same name elsewhere, which may compute the same.
    references: tuple["CodeValue", ...] = ()
    #: It is defined in the file of the test that made the call, so the new test must go there too.
    is_of_test: bool = False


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
    #: It lies on torch's `meta` device, to see whether the code refuses tensors on different devices.
    is_elsewhere: bool = False

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_float(self) -> bool:
        return "float" in self.dtype

    @property
    def is_badly_scaled(self) -> bool:
        """Whether its values are so large or small that they may saturate a function or vanish in it."""
        largest = max(map(abs, self.values), default=0)
        return self.is_float and (largest > 8 or 0 < largest < 0.05)

    @property
    def is_continuous(self) -> bool:
        """Whether it holds real-valued floats, and not labels or a mask stored as 0.0 and 1.0."""
        kinds = set(self.values)
        return self.is_float and (len(kinds) < 2 or not kinds <= {0.0, 1.0})


@dataclass(frozen=True)
class Weights:
    """Stands for the parameters that an optimizer was given. The script takes them from a small model."""

    groups: tuple[CollectionValue, ...] = ()
    #: The identities of the objects that may be the model which owns these parameters.
    owners: tuple[int, ...] = ()


@dataclass(frozen=True)
class CallArgument:
    name: str
    value: Value
    #: `position`, `keyword` or `either`.
    passing: str = "keyword"

    @property
    def label(self) -> str:
        """Words for a test's name, such as `zero_lr`. It is the bare name if the value is unremarkable."""
        name, value = self.name, self.value
        if value is None or value is False:
            return f"{name}_off" if value is False else f"no_{name}"
        if type(value) in (int, float) and value <= 0:
            return f"{'negative' if value else 'zero'}_{name}"
        if isinstance(value, CodeValue) and value.alternatives:
            value = value.text.rpartition(".")[2]
        is_word = type(value) is str and value.isidentifier() and 2 <= len(value) < 16 and value[0] != "_"
        return f"{value}_{name}" if is_word else name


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

    @property
    def is_foreign(self) -> bool:
        """Whether it calls torch or NumPy, whose defaults are not the project's behaviour."""
        return isinstance(self.on, CodeValue) and self.on.text.startswith(("torch.", "np."))


@dataclass(frozen=True)
class CapturedObject:
    """An object, described by the call that created it and the later calls on it (`steps`)."""

    identity: int
    call: CapturedCall
    steps: tuple[CapturedCall, ...] = ()
    label: str = ""
    is_module: bool = False
    is_training: bool = True
    #: `role` is `optimizer`, `scheduler`, `scaler`, `averager`, optax's `transformation`, or "".
    #: `advance` names its step method.
    role: str = ""
    advance: str = ""
    #: It has `state_dict` and `load_state_dict`.
    can_resume: bool = False
    #: The test's fixture that gave this object, and the call that built it there.
    fixture: tuple[str, CapturedCall] | None = None


#: The function that a script defines to make a small model. It stands in for models that cannot be built.
MAKE_MODEL = CodeValue("_make_model", ("import torch",))


def small_model(identity: int = 0) -> CapturedObject:
    return CapturedObject(identity, CapturedCall(MAKE_MODEL), label="Model", is_module=True, can_resume=True)


@dataclass(frozen=True)
class Relation:
    """What a case's result is compared with, in place of recorded values."""

    #: `default`, `reference`, `rows`, `mean_of_rows`, `gradcheck`, `resume` or `unchanged`.
    kind: str
    #: The parameter that is left at its default or unchanged, the reference, or the value that is restored.
    name: str = ""
    #: The call that must give the same result.
    other: CapturedCall | None = None


@dataclass(frozen=True)
class ReplayCase:
    call: CapturedCall
    #: Whether a test made the call directly, and not through other code of the project.
    is_outer: bool = True
    #: The file of the test that made the call, and its class. Both are empty for a call that was made up.
    test: str = ""
    test_class: str = ""
    #: The kind of model and training loop: a key of `codegen.training.STYLES`.
    style: str = ""
    #: Its backward passes keep their graph, for an optimizer that needs second derivatives.
    keeps_graph: bool = False
    #: It runs on two ranks of a process group.
    has_ranks: bool = False
    relation: Relation | None = None
    #: An expression on which the script calls `backward()`, if any.
    backward: str = ""
    #: Labels for how this case differs from the captured call, such as `zero_lr`, the latest last.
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
        if isinstance(on, CapturedObject) and on.role == "transformation":
            owner = ReplayCase(on.call).subject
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

    @property
    def midway(self) -> CapturedCall | None:
        """The method that a trajectory calls between two stretches of training."""
        steps = self.call.on.steps if isinstance(self.call.on, CapturedObject) and self.is_trajectory else ()
        return steps[-1] if steps[1:] and steps[-2].method == self.call.method else None

    @property
    def topic(self) -> str:
        return f"{self.subject} {self.midway.method}" if self.midway else self.subject

    @property
    def latest(self) -> str:
        return self.changes[-1] if self.changes else ""

    @property
    def needs_its_file(self) -> bool:
        return any(code.is_of_test for code in parts(self.call, CodeValue))

    def changed(self, change: str, old: object, new: object) -> "ReplayCase":
        call = rewritten(self.call, lambda node: new if node is old else node)
        return self.having(change, call=call)

    def having(self, change: str, **fields: Any) -> "ReplayCase":
        changes = (*(each for each in self.changes if each != change), change) if change else self.changes
        return dataclasses.replace(self, changes=changes, **fields)


def is_private(name: str) -> bool:
    return name.startswith("_") and not name.startswith("__")


def step_of(made: CapturedObject, times: int = 1) -> CapturedCall:
    """Returns the call that steps an optimizer, scheduler, scaler or averager."""
    how = "with" if made.advance == "dampening" else "call"
    return CapturedCall(made, made.advance, how=how, times=times)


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
            lists = {
                name: tuple(map(read_value, each)) for name, each in fields.items() if type(each) is list
            }
            fields |= lists
            return CodeValue(**fields)
        case "small_model":
            return small_model(entry["identity"])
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
            call, name = read_call(entry["call"]), entry.get("fixture")
            fields |= {"call": call, "steps": steps, "fixture": (name, call) if name and not steps else None}
            return CapturedObject(**fields)
    return CollectionValue(entry["is"], tuple(map(read_value, entry["items"])))
