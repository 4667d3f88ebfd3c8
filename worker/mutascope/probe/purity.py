"""Whether code only computes, so that nothing of it can stay behind where `traces` does not look.

Only the libraries named here are trusted to keep nothing, and not with their switches and registries.
"""

from __future__ import annotations

import dis
import re
import sys
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from .isolation import inside

_TRUSTED = {
    "abc", "array", "bisect", "builtins", "cmath", "collections", "contextlib", "copy", "dataclasses",
    "einops", "enum", "fractions", "functools", "genericpath", "hashlib", "heapq", "inspect", "io",
    "itertools", "json", "keyword", "logging", "math", "numbers", "numpy", "operator", "os", "pathlib",
    "pickle", "posixpath", "pytest", "random", "re", "scipy", "statistics", "string", "textwrap", "time",
    "torch", "types", "typing", "typing_extensions", "unittest", "warnings",
    "_functools", "_io", "_operator", "_pytest", "_warnings",
}  # fmt: skip
_STATEFUL_PARTS = re.compile(
    r"logging\.config|torch\.(_C$|_dynamo|_inductor|ao|backends|compiler|distributed|fx|hub|jit|library"
    r"|multiprocessing|onnx|profiler|serialization$|utils\.(_pytree|tensorboard))"
)
_SWITCH = re.compile(
    r"_?(set|use|register|add|enable|disable|clear|reset|empty)_|(set|add)[A-Z]"
    r"|(compile|catch_warnings|seterrcall|setbufsize|captureWarnings|umask|nice|putenv|unsetenv|tzset)$"
)
#: Methods that change a logger or its handlers, wherever those were found.
_SETTER = re.compile(r"(set|add|remove)(Level|Formatter|Stream|Filter|Handler)$")
#: `gauges.process_state` reads these.
_WATCHED = {"set_grad_enabled", "enable_grad", "set_default_dtype", "empty_like", "empty_strided"}
#: They reach what no name shows, or add to any kind of registry.
_BLIND = {"__import__", "eval", "exec", "register"}


def only_computes(code: CodeType, space: dict[str, Any], root: str, held: list[Any]) -> bool:
    """By the names in the code, which may stand for anything that its globals and imports lead to.

    The project's objects among them are added to `held`, since only a snapshot can answer for them.
    """
    names = set(code.co_names)
    if any(map(_SETTER.match, names)) or _renames(code):
        return False
    named = names & _BLIND and {each.argval for each in dis.get_instructions(code) if "GLOBAL" in each.opname}
    if "register" in names or "recwarn" in code.co_varnames or (named and not named.isdisjoint(_BLIND)):
        return False
    pending = [space[name] for name in names & space.keys()]
    held += (thing for thing in pending if not issubclass(type(thing), ModuleType))
    if dis.opmap["IMPORT_NAME"] in code.co_code[::2]:
        imported = [each.argval for each in dis.get_instructions(code) if each.opname == "IMPORT_NAME"]
        pending += [sys.modules.get(name) for name in imported]
    seen: set[int] = set()
    for thing in pending:
        if id(thing) in seen:
            continue
        seen.add(id(thing))
        if not _is_trusted(thing, root):
            return False
        if issubclass(type(thing), ModuleType):
            found = [vars(thing)[name] for name in names & vars(thing).keys()]
            pending += found
            if inside(str(vars(thing).get("__file__")), root):
                held += (each for each in found if not issubclass(type(each), ModuleType))
    return True


def _renames(code: CodeType) -> bool:
    """A snapshot passes over attributes such as `__doc__`."""
    hidden = {name for name in code.co_names if name.startswith("__")} - {"__class__", "__init__"}
    steps = dis.get_instructions(code) if hidden else ()
    return any(each.opname == "STORE_ATTR" and each.argval in hidden for each in steps)


def _is_trusted(thing: Any, root: str) -> bool:
    if issubclass(kind := type(thing), ModuleType):
        home, name = str(vars(thing).get("__name__")), ""
    elif issubclass(kind, (FunctionType, BuiltinFunctionType, MethodType, type)):
        home, name = str(getattr(thing, "__module__", None) or "builtins"), getattr(thing, "__name__", "")
    else:
        return True
    module = sys.modules.get(home)
    if inside(str(getattr(module, "__dict__", {}).get("__file__")), root):
        return True
    if _SWITCH.match(name) and name not in _WATCHED and home not in ("builtins", "re"):
        return False
    return home.partition(".")[0] in _TRUSTED and not (
        _STATEFUL_PARTS.match(home) and not _is_shown(home, name)
    )


def _is_shown(home: str, name: str) -> bool:
    """`torch.Generator` and `torch.save` are at home in parts that otherwise hold switches."""
    return bool(name) and home in ("torch._C", "torch.serialization")
