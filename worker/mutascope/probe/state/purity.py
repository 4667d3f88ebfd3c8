"""Decides whether a test is pure: it only computes, and so has no effect that `leaked_state` would miss.

Only the libraries listed here are trusted to keep no state, apart from their global settings and registries.
In doubt a test counts as impure, which costs time but never changes a verdict.
"""

from __future__ import annotations

import dis
import enum
import re
import sys
from collections.abc import Iterable
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from ..system import PROBE_PACKAGE, inside, module_attributes
from .snapshot import ATOMS, VALUES, Snapshot

_TRUSTED = {
    "abc", "array", "bisect", "builtins", "cmath", "collections", "contextlib", "copy", "dataclasses",
    "einops", "enum", "fractions", "functools", "hashlib", "heapq", "inspect", "io", "itertools", "json",
    "keyword", "logging", "math", "numbers", "numpy", "operator", "pathlib", "pickle", "pytest", "random",
    "re", "scipy", "statistics", "string", "textwrap", "torch", "types", "typing", "typing_extensions",
    "unittest", "warnings", "annotationlib",
    "_abc", "_bisect", "_collections", "_functools", "_hashlib", "_heapq", "_io", "_operator", "_pickle",
    "_py_warnings", "_pytest", "_random", "_typing", "_warnings",
}  # fmt: skip
#: Of these modules, only the names in `_HARMLESS` are trusted.
_PARTLY_TRUSTED = ("os", "posix", "posixpath", "genericpath")
_HARMLESS = {
    "", "PathLike", "abspath", "basename", "dirname", "exists", "fspath", "getenv", "getpid", "isdir",
    "isfile", "join", "normpath", "split", "splitext",
}  # fmt: skip
_STATEFUL_PARTS = re.compile(
    r"logging\.(config|handlers)|numpy\.(ctypeslib|f2py)|scipy\.(datasets|io)"
    r"|torch\.(_C$|_dynamo|_inductor|ao|backends|compiler|distributed|fx|hub|jit|library|multiprocessing|onnx"
    r"|profiler|serialization$|utils\.(_pytree|cpp_extension|tensorboard))"
)
_SWITCH = re.compile(
    r"_?(set|(use|register|add|enable|disable|clear|reset|empty|enter|exit)_|add[A-Z])"
    r"|(compile|catch_warnings|captureWarnings|from_file|SystemRandom)$"
)
#: Methods that change a logger or a handler. They are matched by name alone, on any object.
_SETTER = re.compile(r"(set|add|remove)(Level|Formatter|Stream|Filter|Handler)$")
#: These methods change a registry, or enter a context such as autocast with no `with` to leave it again.
_STATEFUL_METHODS = {"register", "__enter__", "__exit__", "enter_context", "enterContext"}
#: Allowed although `_SWITCH` matches them: they set nothing, or `process_state` watches what they set.
_WATCHED = {"set_grad_enabled", "enable_grad", "set_default_dtype", "empty_like", "empty_strided"}
#: These builtins can reach objects that no name in the code shows.
_BLIND = {"__import__", "eval", "exec", "globals"}
_MAX_OBJECTS = 20_000


class ProjectModules:
    def __init__(self, root: str) -> None:
        self._root = root

    def __contains__(self, name: object) -> bool:
        """Whether the module of that name is the project's."""
        module = sys.modules.get(name) if type(name) is str else None
        return inside(str(module_attributes(module).get("__file__")), self._root)


class Purity:
    def __init__(self, root: str) -> None:
        self._own = ProjectModules(root)

    def holds(self, codes: Iterable[tuple[CodeType, dict[str, Any]]], given: list[Any]) -> bool:
        """Whether the test is pure.

        `codes` is the project's code that has run, with its globals. `given` is what pytest passed to it.
        """
        held = list(given)
        if not all(self._names_are_trusted(code, space, held) for code, space in codes):
            return False
        reachable = Snapshot(held, self._own, set(), limit=_MAX_OBJECTS)
        return not reachable.unseen and all(map(self._is_trusted, reachable.things))

    def _names_are_trusted(self, code: CodeType, space: dict[str, Any], held: list[Any]) -> bool:
        """Whether all globals and imports that the code names are trusted.

        Objects that it names in the project's own modules are appended to `held`, for the caller to check.
        """
        names = {name for name in code.co_names if not name.startswith("@")}  # pytest's rewriting adds those
        if _has_hidden_effect(code, names):
            return False
        pending = [(space[name], True) for name in names & space.keys()]
        if has_import(code):
            pending += [(module, False) for module in _imported(code, space)]
        seen: set[int] = set()
        for thing, is_held in pending:
            if id(thing) in seen:
                continue
            seen.add(id(thing))
            if issubclass(type(thing), ModuleType):
                attributes = module_attributes(thing)
                is_own = attributes.get("__name__") in self._own
                named = names & attributes.keys()
                # A subclass of ModuleType can have properties, and setting one may change a library.
                is_plain = type(thing) is ModuleType and not any(map(_is_private, named))
                if not is_own and not (is_plain and self._is_trusted(thing)):
                    return False
                pending += [(attributes[name], is_own) for name in named]
            elif is_held:
                held.append(thing)
            elif not (_is_constant(thing) and self._is_trusted(thing)):
                return False  # it may be a library's own object, which no snapshot watches
        return True

    def _is_trusted(self, thing: Any) -> bool:
        home, name = _origin(thing)
        if home in self._own or home.startswith(f"{PROBE_PACKAGE}."):  # the probe wraps the seeding functions
            return True
        if home in _PARTLY_TRUSTED:
            return name in _HARMLESS
        if _SWITCH.match(name) and name not in _WATCHED and home not in ("builtins", "re"):
            return False
        # `torch.Generator` and `torch.save` are defined in modules that otherwise hold global switches.
        is_shown = bool(name) and home in ("torch._C", "torch.serialization")
        return home.partition(".")[0] in _TRUSTED and (is_shown or not _STATEFUL_PARTS.match(home))


def has_import(code: CodeType) -> bool:
    return dis.opmap["IMPORT_NAME"] in code.co_code[::2]


def _origin(thing: Any) -> tuple[str, str]:
    """The module that defines the object or its class, and its name if it is a function or a class."""
    kind = type(thing)
    if issubclass(kind, ModuleType):
        return str(module_attributes(thing).get("__name__")), ""
    if kind is MethodType:
        return _origin(thing.__func__)
    if str(kind.__module__).startswith("_cython_") and callable(thing):
        return str(thing.__module__), thing.__name__
    if kind is FunctionType:  # not `__module__`, which a decorator copies
        return str(thing.__globals__.get("__name__")), thing.__name__
    if kind is BuiltinFunctionType:
        return thing.__module__ or type(thing.__self__).__module__, thing.__name__
    return (str(thing.__module__), thing.__name__) if issubclass(kind, type) else (str(kind.__module__), "")


def _imported(code: CodeType, space: dict[str, Any]) -> list[Any]:
    """The loaded modules that the code imports. A relative import is looked for in each parent package."""
    package = str(space.get("__package__") or "").split(".")
    prefixes = [".".join(package[:end]) for end in range(len(package) + 1)]
    names = [each.argval for each in dis.get_instructions(code) if each.opname == "IMPORT_NAME"]
    found = {f"{prefix}.{name}".strip(".") for name in names for prefix in prefixes}
    found |= {name.partition(".")[0] for name in names}
    return [sys.modules[name] for name in found if sys.modules.get(name) is not None]


def _has_hidden_effect(code: CodeType, names: set[str]) -> bool:
    if any(map(_SETTER.match, names)) or names & _STATEFUL_METHODS or "recwarn" in code.co_varnames:
        return True
    # Snapshots ignore dunder attributes such as `__doc__`, so assigning one makes a test impure.
    special = {name for name in names if name.startswith("__")} - {"__class__", "__init__"}
    for step in dis.get_instructions(code) if special or names & _BLIND else ():
        is_blind = step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in _BLIND
        if is_blind or (step.opname == "STORE_ATTR" and step.argval in special):
            return True
    return False


def _is_private(name: str) -> bool:
    return name.startswith("_") and not name.startswith("__")


def _is_constant(thing: Any) -> bool:
    kind = type(thing)
    if kind in ATOMS or kind.__name__ in VALUES or issubclass(kind, (tuple, frozenset, enum.Enum)):
        return True
    return callable(thing) or kind.__name__ in ("_Environ", "MarkGenerator", "TorchVersion")
