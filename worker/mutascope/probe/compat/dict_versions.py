"""Reads the change counters of dicts from memory. Comparing their contents would copy a fork's pages."""

from __future__ import annotations

import ctypes
import gc
import sys
from collections.abc import Sequence
from operator import eq, itemgetter
from types import ModuleType
from typing import Any, Callable


def _all_words() -> Any:
    words = (ctypes.c_char * (2**60)).from_address(0)
    return memoryview(words).cast("B").cast("Q")


def version_reader(mappings: Sequence[dict[Any, Any]]) -> Callable[[], Any]:
    """Reads the counters that CPython steps on each change to a dict (PEP 509), and writes to no page.

    Only for the dicts of modules and classes: Python 3.13 sets an instance's attribute without that step.
    """
    if not mappings:
        return tuple
    pick, words = itemgetter(*((id(mapping) + 24) // 8 for mapping in mappings)), _all_words()
    return lambda: pick(words)


def _has_versions() -> bool:
    is_known = sys.implementation.name == "cpython" and sys.version_info < (3, 14) and sys.maxsize > 2**32
    if not is_known or object.__basicsize__ != 16:
        return False
    module, kind = ModuleType("sample"), type("Sample", (), {})
    read = version_reader([vars(module), *gc.get_referents(vars(kind))])
    for number in range(100):  # often enough for the interpreter to specialise the stores
        before = read()
        module.value = kind.value = number  # type: ignore[attr-defined]
        if any(map(eq, before, read())):
            return False
    return True


HAS_VERSIONS = _has_versions()
