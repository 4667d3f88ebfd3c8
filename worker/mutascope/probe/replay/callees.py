"""Works out how a new test could make the call that a frame is running, and how to import an object."""

from __future__ import annotations

import contextlib
import functools
import inspect
import os
import sys
from collections.abc import Iterator
from types import CodeType, FrameType, FunctionType, GeneratorType
from typing import Any, NamedTuple

from ..protocol import Payload
from ..system import inside

PRODUCT, TESTS, LIBRARY = "product", "tests", "library"
#: Public modules that re-export functions and classes from torch's and NumPy's private modules.
_FACADES = ("torch", "torch.nn.functional", "torch.linalg", "torch.special", "torch.fft", "numpy")
_ALIASES = {"torch": "torch", "numpy": "np"}
#: The file name of the code that `fix` makes up. It counts as a test's.
EXAMPLE = "<example>"
#: `annotationlib.Format.FORWARDREF`, since an annotation may name what only a type checker imports.
_LENIENTLY: dict[str, Any] = {"annotation_format": 3} if sys.version_info >= (3, 14) else {}


class Uncapturable(Exception):
    """No test can be written for a call. The message says why."""


class Callee(NamedTuple):
    #: The method's name, or "" for a direct call. `function` supplies the signature.
    name: str
    function: FunctionType
    #: The function or class to call, or the class that has the method. None for an instance method.
    owner: Any = None
    #: `call`, `get`, `with` or `iterate`.
    how: str = "call"
    #: How many leading parameters the caller does not pass, such as `self`, `cls` or `ctx`.
    hidden: int = 0


class Parameters(NamedTuple):
    """Stands for `model.parameters()`, since that generator loses its model once it is exhausted."""

    model: Any


class FileOwners:
    def __init__(self, root: str, test_code: list[str]) -> None:
        self.root, self._test_code = root, set(test_code)
        self._known: dict[object, tuple[str, str]] = {EXAMPLE: (TESTS, "")}

    def of(self, filename: object) -> tuple[str, str]:
        """Whether a file belongs to the product, the tests or a library, and its path in the project."""
        if type(filename) is not str:
            return LIBRARY, ""
        if filename not in self._known:
            real = os.path.realpath(filename) if filename.endswith(".py") else ""
            path = os.path.relpath(real, self.root) if inside(real, self.root) else ""
            self._known[filename] = (TESTS if path in self._test_code else PRODUCT) if path else LIBRARY, path
        return self._known[filename]

    def home(self, thing: Any) -> str:
        return self._of_module(thing)[0]

    def _of_module(self, thing: Any) -> tuple[str, str]:
        module = sys.modules.get(str(getattr(thing, "__module__", "")))
        return self.of(getattr(module, "__dict__", {}).get("__file__"))

    def named(self, thing: Any, test: str = "") -> Payload:
        """Describe a class or a function by the shortest import. It may be one from the file `test`."""
        home, label = self.home(thing), str(getattr(thing, "__name__", type(thing).__name__))
        if home == TESTS:
            if test and self._of_module(thing)[1] == test and _is_found(thing.__module__, label, thing):
                return {**_import(thing.__module__, label, home), "is_of_test": True}
            raise Uncapturable(f"it needs `{label}`, which a test defines")
        parts = str(getattr(thing, "__module__", None) or "numpy").split(".")
        modules = [".".join(parts[: end + 1]) for end in range(len(parts))]
        for name in (getattr(thing, "__qualname__", label), label):
            for module in [*modules[:-1], *(_FACADES if home == LIBRARY else ()), modules[-1]]:
                if _is_found(module, name, thing):
                    return _import(module, name, home)
        raise Uncapturable(f"it needs `{label}`, which cannot be imported")


def _is_found(module: str, name: str, thing: Any) -> bool:
    head, *rest = name.split(".")
    found = getattr(sys.modules.get(module), "__dict__", {}).get(head)
    for part in rest:
        found = getattr(found, part, None)
    return found is thing or (inspect.ismethod(thing) and inspect.ismethod(found) and found == thing)


def _import(module: str, name: str, home: str) -> Payload:
    top = module.partition(".")[0]
    if module == "builtins":
        return code(name)
    if home == LIBRARY and top in _ALIASES:
        return code(f"{_ALIASES[top]}{module[len(top) :]}.{name}", top)
    return {"is": "code", "text": name, "imports": [f"from {module} import {name.partition('.')[0]}"]}


def code(text: str, *modules: str) -> Payload:
    imports = ["import numpy as np" if each == "numpy" else f"import {each}" for each in modules]
    return {"is": "code", "text": text, "imports": imports}


def signature_of(thing: Any, follow_wrapped: bool = True) -> inspect.Signature:
    return inspect.signature(thing, follow_wrapped=follow_wrapped, **_LENIENTLY)


def layers(thing: Any) -> Iterator[FunctionType]:
    """The functions behind decorators, outermost first."""
    for _ in range(20):
        kind = type(thing)
        if issubclass(kind, (staticmethod, classmethod)):
            thing = thing.__func__
        elif issubclass(kind, (property, functools.cached_property)):
            thing = thing.fget if issubclass(kind, property) else thing.func
        elif thing is None or not callable(thing) or issubclass(kind, type):
            return
        else:
            if kind is FunctionType:
                yield thing
            thing = inspect.getattr_static(thing, "__wrapped__", None)


def given(frame: FrameType) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """The arguments of a frame that has just been entered."""
    found, values = frame.f_code, frame.f_locals
    names = iter(found.co_varnames)
    positional = [values[next(names)] for _ in range(found.co_argcount)]
    keywords = {name: values[name] for _, name in zip(range(found.co_kwonlyargcount), names)}
    if found.co_flags & inspect.CO_VARARGS:
        positional += values[next(names)]
    if found.co_flags & inspect.CO_VARKEYWORDS:
        keywords.update(values[next(names)])
    return tuple(map(_copied, positional)), {name: _copied(value) for name, value in keywords.items()}


def _copied(value: Any, depth: int = 2) -> Any:
    """Copy small lists and dicts, because the callee may change them."""
    if depth and type(value) in (list, dict) and len(value) < 100:
        if type(value) is list:
            return [_copied(item, depth - 1) for item in value]
        return {key: _copied(item, depth - 1) for key, item in value.items()}
    if type(value) is GeneratorType and value.__name__ == "parameters":
        return Parameters(value.gi_frame and value.gi_frame.f_locals.get("self"))
    return value


def find(found: CodeType, space: dict[str, Any], first: Any) -> Callee | None:
    """Find the callee for a code object, given its first argument. None for a nested function."""
    for cls in (first if issubclass(type(first), type) else type(first)).__mro__:
        if callee := _in_class(cls, found, first):
            return callee
    for name, thing in list(space.items()):
        if issubclass(type(thing), type):
            callee = _in_class(thing, found, None)
            if callee and callee.owner:
                return callee
        else:
            function = _holding(thing, found) or (
                _in_closure(thing, found) if name == found.co_name else None
            )
            if function:
                return Callee("", function, thing, _how(thing, found))
    return None


def _holding(thing: Any, found: CodeType) -> FunctionType | None:
    return next((each for each in layers(thing) if each.__code__ is found), None)


def _in_closure(wrapper: Any, found: CodeType) -> FunctionType | None:
    """Find the function behind a decorator that does not use `functools.wraps`."""
    for cell in (wrapper.__closure__ or ()) if type(wrapper) is FunctionType else ():
        with contextlib.suppress(ValueError):
            if function := _holding(cell.cell_contents, found):
                return function
    return None


def _in_class(cls: type, found: CodeType, first: Any) -> Callee | None:
    members = vars(cls)
    for name in sorted(members, key=lambda name: (name != "__call__", name != found.co_name)):
        member = members[name]
        function = _holding(member, found) or (_in_closure(member, found) if name == found.co_name else None)
        if function is None:
            continue
        how = _how(member, found)
        if name in ("forward", "backward") and hasattr(cls, "apply") and hasattr(cls, "save_for_backward"):
            is_bound = isinstance(member, classmethod)
            hidden = is_bound + (found.co_varnames[is_bound : is_bound + 1] == ("ctx",))
            is_own = name == "forward" and (not is_bound or inspect.getattr_static(first, name) is member)
            return Callee("apply", function, first if is_bound else cls, hidden=hidden) if is_own else None
        if name == "__new__":  # if the class has an `__init__`, that is captured instead
            is_alone = issubclass(type(first), type) and first.__init__ is object.__init__
            return Callee("", function, first, hidden=1) if is_alone else None
        if isinstance(member, staticmethod):
            return Callee(name, function, cls, how)
        if isinstance(member, classmethod):
            return Callee(name, function, first if issubclass(type(first), type) else cls, how, 1)
        if issubclass(type(first), type) or first is None:
            return None
        if name == "__init__":
            return Callee("", function, type(first), hidden=1)
        if name in ("__call__", "forward") and is_module(first):
            *_, forward = layers(inspect.getattr_static(type(first), "forward"))
            return Callee("__call__", forward, hidden=1)
        return Callee(name, function, None, how, 1)
    return None


def _how(member: Any, found: CodeType) -> str:
    if isinstance(member, (property, functools.cached_property)):
        return "get"
    if found.co_flags & inspect.CO_GENERATOR:
        is_context = any(each.__globals__.get("__name__") == "contextlib" for each in layers(member))
        return "with" if is_context else "iterate"
    return "await" if found.co_flags & (inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR) else "call"


def is_module(thing: Any) -> bool:
    module = getattr(sys.modules.get("torch.nn"), "Module", None)
    return module is not None and issubclass(type(thing), module)
