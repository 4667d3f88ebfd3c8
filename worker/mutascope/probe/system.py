"""The probe's own `os` and `open`, which no test can mock and no fake file system can replace.

Tests patch the attributes of modules, and pyfakefs also searches all modules for what they have imported from
`os`. Our copies are plain namespaces and not modules, so neither affects them.
"""

from __future__ import annotations

import builtins
import fcntl as _fcntl
import genericpath
import os as _os
import posixpath
import time as _time
from types import FunctionType, ModuleType, SimpleNamespace
from typing import TYPE_CHECKING, Any

__all__ = [
    "PROBE_PACKAGE",
    "STARTING_ENVIRONMENT",
    "fcntl",
    "inside",
    "module_attributes",
    "open",
    "os",
    "time",
]


#: The name under which the probe was imported here.
PROBE_PACKAGE = str(__package__)
#: The variables before any library was imported. Some set their own, which a fork then has from the start.
STARTING_ENVIRONMENT = dict(_os.environ)


def _private_copies(*modules: ModuleType) -> list[SimpleNamespace]:
    """Copy modules with their functions, so that the copies call each other and never a test's mock."""
    copies = {id(module): SimpleNamespace(**vars(module)) for module in modules}
    homes = {id(vars(module)): vars(copies[id(module)]) for module in modules}
    for space in homes.values():
        space["__builtins__"] = dict(vars(builtins))
    for space in homes.values():
        for name, value in list(space.items()):
            if type(value) is FunctionType and id(value.__globals__) in homes:
                home = homes[id(value.__globals__)]
                space[name] = FunctionType(value.__code__, home, name, value.__defaults__, value.__closure__)
                space[name].__kwdefaults__ = value.__kwdefaults__
            elif id(value) in copies:
                space[name] = copies[id(value)]
    return list(copies.values())


if TYPE_CHECKING:
    import fcntl
    import os
    import time
    from builtins import open  # noqa: UP029
else:
    os, fcntl, time, *_ = _private_copies(_os, _fcntl, _time, posixpath, genericpath)

    def open(*arguments, **keywords):
        return os.__builtins__["open"](*arguments, **keywords)


def inside(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder + "/")


def module_attributes(module: object) -> dict[str, Any]:
    """A module's `__dict__`, without triggering a lazy import. Empty for a non-module, such as a mock."""
    if not issubclass(type(module), ModuleType):
        return {}
    found: dict[str, Any] = vars(ModuleType)["__dict__"].__get__(module)
    return found
