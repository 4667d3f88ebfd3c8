"""Takes a value apart into numbers, texts and arrays, which can be stored and compared with another run's.

Only attributes that an object stores are read, so none of the project's code runs.
"""

from __future__ import annotations

import contextlib
import enum
import functools
import io
import math
import re
import sys
import zlib
from collections import deque
from collections.abc import Iterable
from types import FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any, NamedTuple

from ..compat.torch_internals import MODULE_MEMBERS
from ..state.snapshot import attributes_of
from ..system import PROBE_PACKAGE, module_attributes
from . import arrays

#: `PRINTED` is the `repr` of a value that may hold text, such as bytes. A `LABEL` holds none.
NUMBER, TEXT, PRINTED, LABEL, ARRAY, OPAQUE = "number", "text", "printed", "label", "array", "opaque"
#: A value is taken apart breadth first, into at most this many parts.
MOST_PARTS = 3000
#: A list with more items than this counts as one array if they are all numbers.
_LONG = 32
#: Reading a small array takes as long as reading this many numbers.
_ARRAY_WORK = 20
#: Whole numbers above this are taken for the `id` or the `hash` of an object, which differ from run to run.
_LEAST_ADDRESS = 2**45
_ADDRESS = re.compile(r"0x[0-9a-f]{8,}")
#: The objects of these packages hold the machinery of a test run, and none of its results.
_MACHINERY = frozenset(
    ("_pytest", "pluggy", "logging", "threading", "_thread", "hypothesis", PROBE_PACKAGE.partition(".")[0])
)
#: The `repr` of these says all about them.
_PRINTABLE = re.compile(
    r"builtins\.(range|slice|ellipsis|complex|bytes|bytearray)|(datetime|decimal|fractions|pathlib)\..*"
    r"|torch\.(dtype|device|Size|layout|memory_format)|numpy\.dtypes\..*|re\.Pattern"
)


class Part(NamedTuple):
    kind: str
    #: Two parts are the same if their kinds and keys are equal.
    key: Any
    #: Some of an array's elements, for showing how it differs.
    sample: arrays.Sample | None = None


#: Stands for a JAX value whose elements are observed later.
TRACED = Part(LABEL, "a traced array")

#: A value's parts by their paths, such as `.weight` or `['total']`. The value itself has the empty path.
Parts = dict[str, Part]


class Reader:
    """Reads the values of one moment. An array that several of them hold is read once."""

    def __init__(self, slot_folder: str, with_samples: bool) -> None:
        self._slot_folder, self._with_samples = slot_folder, with_samples
        self._arrays: dict[int, tuple[Any, Part]] = {}
        #: JAX values that have no elements yet, each with the parts and the path that it belongs in.
        self.tracers: list[tuple[Parts, str, Any]] = []
        #: How much it has read, counted in numbers and texts.
        self.work = 0

    def read(self, value: Any) -> Parts:
        parts: Parts = {}
        seen: dict[int, Any] = {}
        pending = deque([("", value)])
        while pending and len(parts) < MOST_PARTS:
            path, value = pending.popleft()
            try:
                part, inner = self._take_apart(value)
            except Exception:
                part, inner = _opaque(value), ()
            parts[path] = part
            self.work += _ARRAY_WORK + math.prod(part.key.shape) // 1000 if part.kind == ARRAY else 1
            if part is TRACED:
                self.tracers.append((parts, path, value))
            if inner and id(value) not in seen:
                seen[id(value)] = value
                pending.extend((path + step, each) for step, each in inner)
        return parts

    def _take_apart(self, value: Any) -> tuple[Part, Iterable[tuple[str, Any]]]:
        kind: Any = type(value)
        if value is None or kind in (bool, int, float):
            return _number(value), ()
        if kind is str:
            return self._text(value), ()
        if arrays.is_array(kind):
            return self.array(value), arrays.attached_to(value)
        if arrays.is_tracer(value):
            return TRACED, ()
        if _is_printable(kind):
            has_text = kind in (bytes, bytearray, re.Pattern) or kind.__module__.startswith("pathlib")
            return Part(PRINTED if has_text else LABEL, self._text(repr(value)).key), ()
        if issubclass(kind, (type, ModuleType)):
            return Part(LABEL, module_attributes(value).get("__name__") or value.__qualname__), ()
        if issubclass(kind, (list, tuple, deque)):
            return self._sequence(value)
        if issubclass(kind, (set, frozenset)):
            return Part(PRINTED, "{" + ", ".join(sorted(map(self._name_of_key, value))) + "}"), ()
        if kind in (io.StringIO, io.BytesIO):
            return Part(LABEL, f"a {kind.__name__}"), [(".getvalue()", value.getvalue())]
        if kind is FunctionType:
            return Part(LABEL, f"the function {value.__name__}"), _closure(value)
        if kind is MethodType:
            return Part(LABEL, f"the method {value.__func__.__name__}"), ()
        if issubclass(kind, enum.Enum):
            return Part(LABEL, f"{kind.__name__}.{value._name_}"), ()
        return self._object(value)

    def array(self, value: Any) -> Part:
        if id(value) not in self._arrays:
            key, sample = arrays.read(value, self._with_samples)
            self._arrays[id(value)] = value, Part(ARRAY, key, sample)
        return self._arrays[id(value)][1]

    def _text(self, text: str) -> Part:
        text = _ADDRESS.sub("0x", text.replace(self._slot_folder, ""))
        if len(text) > 2000:
            text = f"{text[:2000]}{zlib.crc32(text.encode(errors='replace')):x}"
        return Part(TEXT, text)

    def _sequence(self, value: Any) -> tuple[Part, Iterable[tuple[str, Any]]]:
        kind = type(value)
        items = list(next(base for base in (list, tuple, deque) if issubclass(kind, base)).__iter__(value))
        if len(items) > _LONG and all(type(each) in (int, float) for each in items):
            return Part(ARRAY, *arrays.read_list(items)), ()
        steps = [f".{name}" for name in getattr(kind, "_fields", ())]
        steps = steps or [f"[{index}]" for index in range(min(len(items), MOST_PARTS))]
        return Part(LABEL, f"a {kind.__name__} of {len(items)}"), list(zip(steps, items))

    def _object(self, value: Any) -> tuple[Part, Iterable[tuple[str, Any]]]:
        kind = type(value)
        label = Part(LABEL, f"a {kind.__name__}")
        if str(kind.__module__).partition(".")[0] in _MACHINERY:
            return label, ()
        inner = list(stored_attributes(value).items())
        # Empty dicts are left out, since every `nn.Module` has a dozen for its hooks.
        inner = [
            (f".{name}", each) for name, each in inner if not (_is_dict(each) and not dict.__len__(each))
        ]
        if _is_dict(value):
            items = enumerate(list(dict.items(value))[:MOST_PARTS])
            inner += [(f"[{self._name_of_key(key, number)}]", each) for number, (key, each) in items]
        elif issubclass(kind, BaseException):
            inner.append((".args", value.args))
        elif kind is functools.partial:
            inner += [(".func", value.func), (".args", value.args), (".keywords", value.keywords)]
        elif not inner and attributes_of(value) is None:
            return _opaque(value), ()
        return label, inner

    def _name_of_key(self, key: Any, number: int = 0) -> str:
        """An object that is a key, as parameters are in an optimizer's state, is named by its position."""
        kind: Any = type(key)
        if kind is tuple:
            return f"({', '.join(self._name_of_key(each, number) for each in key)})"
        is_plain = kind in (str, bool, float, type(None)) or _is_printable(kind)
        is_plain |= kind is int and abs(key) < _LEAST_ADDRESS
        return str(self._text(repr(key)).key) if is_plain else f"<key {number}>"


def stored_attributes(value: Any) -> dict[str, Any]:
    """The attributes in an object's `__dict__` and slots, and the members of an `nn.Module`."""
    kind: Any = type(value)
    found = dict(attributes_of(value) or ())
    if MODULE_MEMBERS[0] in found:
        for name in MODULE_MEMBERS:
            found.update(found.pop(name, ()))
    for slot in _slots(kind):
        with contextlib.suppress(AttributeError):
            found[slot.__name__] = slot.__get__(value)
    return found


@functools.cache
def _slots(kind: type) -> list[MemberDescriptorType]:
    own = (vars(base) for base in kind.__mro__ if "__slots__" in vars(base))
    return [each for members in own for each in members.values() if type(each) is MemberDescriptorType]


@functools.cache
def _is_printable(kind: type) -> bool:
    return bool(_PRINTABLE.fullmatch(f"{kind.__module__}.{kind.__name__}"))


def _is_dict(value: Any) -> bool:
    return issubclass(type(value), dict)


def _number(value: float | None) -> Part:
    if type(value) is int and abs(value) > _LEAST_ADDRESS and value.bit_length() <= sys.hash_info.width:
        return Part(OPAQUE, "a very large number")
    return Part(LABEL, "nan") if value != value else Part(NUMBER, value)


def _opaque(value: Any) -> Part:
    return Part(OPAQUE, f"a {type(value).__name__}")


def _closure(function: FunctionType) -> list[tuple[str, Any]]:
    found = []
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        with contextlib.suppress(ValueError):  # the variable has no value yet
            found.append((f".__closure__.{name}", cell.cell_contents))
    return found
