"""Decides whether a test is pure: it only computes, and so has no effect that `leaked_state` would miss.

A library is either trusted to keep no state, or is small and has its code checked like the project's.
In doubt a test counts as impure, which costs time but never changes a verdict.
"""

from __future__ import annotations

import dis
import enum
import re
import sys
from collections.abc import Collection, Iterable
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from ..system import PROBE_PACKAGE, module_attributes
from .own_modules import TRUSTED, OwnModules
from .snapshot import ATOMS, VALUES, Snapshot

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


#: A function's code, with its globals.
Code = tuple[CodeType, dict[str, Any]]


class Purity:
    def __init__(self, root: str, libraries: Collection[str] | None = ()) -> None:
        """The `libraries` are checked like the project. For None, see `OwnModules`."""
        self._own = OwnModules(root, libraries)
        #: The libraries that pure tests have used. `leaked_state` has to watch them.
        self.libraries: set[str] = set()

    def holds(self, codes: Iterable[Code], given: list[Any], library_codes: Collection[Code] = ()) -> bool:
        """Whether the test is pure.

        `codes` is the project's code that has run. `given` is what pytest passed to it. Of the
        `library_codes` that have run, only those count whose library the test can reach.
        """
        held, checked, met = list(given), set[str](), self._own.met
        met.clear()
        while all(self._names_are_trusted(code, space, held) for code, space in codes):
            reachable = Snapshot(held, self._own, set(), limit=_MAX_OBJECTS)
            if reachable.unseen or not all(map(self._is_trusted, reachable.things)):
                break
            new = met - checked
            if not new:
                self.libraries |= checked
                return True
            checked |= new
            codes = [each for each in library_codes if str(each[1].get("__name__")).partition(".")[0] in new]
        return False

    def _names_are_trusted(self, code: CodeType, space: dict[str, Any], held: list[Any]) -> bool:
        """Whether all globals and imports that the code names are trusted.

        Objects that it names in the project's own modules are appended to `held`, for the caller to check.
        """
        names = {name for name in code.co_names if not name.startswith("@")}  # pytest's rewriting adds those
        if _has_hidden_effect(code, names):
            return False
        pending = [(space[name], True) for name in names & space.keys()]
        if has_import(code):
            return self._are_trusted(
                pending + [(each, False) for each in _imported(code, space)], names, held
            )
        # At first any name counts as an attribute of any module, since reading the bytecode is slow.
        return self._are_trusted(list(pending), names, held) or self._are_trusted(
            pending, _module_attribute_names(code, space), held
        )

    def _are_trusted(self, pending: list[tuple[Any, bool]], names: set[str], held: list[Any]) -> bool:
        """Checks the `pending` objects, and the attributes with these `names` of the modules among them."""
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
        # A decorator such as `torch.no_grad()` gives its wrapper the name of the project's function.
        is_wrapper = type(thing) is FunctionType and thing.__module__ in self._own
        if _SWITCH.match(name) and name not in _WATCHED and home not in ("builtins", "re") and not is_wrapper:
            return False
        # `torch.Generator` and `torch.save` are defined in modules that otherwise hold global switches.
        is_shown = bool(name) and home in ("torch._C", "torch.serialization")
        return home.partition(".")[0] in TRUSTED and (is_shown or not _STATEFUL_PARTS.match(home))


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


def _module_attribute_names(code: CodeType, space: dict[str, Any]) -> set[str]:
    """The names that the code may look up in modules. In `self.hub`, that is not torch's `hub`."""
    names, value = set(), None
    for step in dis.get_instructions(code):
        is_module = issubclass(type(value), ModuleType)
        if is_module and step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            names.add(step.argval)
            value = module_attributes(value).get(step.argval)
        elif is_module and step.opname != "EXTENDED_ARG":  # it is stored or passed on
            return set(code.co_names)
        elif not is_module:
            value = space.get(step.argval) if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") else None
    return names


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
    """torch's `_foreach_` functions are ordinary operators on lists of tensors."""
    return name.startswith("_") and not name.startswith(("__", "_foreach_"))


def _is_constant(thing: Any) -> bool:
    kind = type(thing)
    if kind in ATOMS or kind.__name__ in VALUES or issubclass(kind, (tuple, frozenset, enum.Enum)):
        return True
    return callable(thing) or kind.__name__ in ("_Environ", "MarkGenerator", "TorchVersion")
