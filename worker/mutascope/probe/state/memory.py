"""Keeps forks cheap. Most of their cost is page tables, and pages copied for a mere reference count."""

from __future__ import annotations

import ctypes
import gc
import re
import sys
from collections.abc import Sequence
from operator import eq, itemgetter
from types import ModuleType
from typing import Any, Callable

from ..system import open

_HUGE_PAGE = 2**21
_MADV_COLLAPSE = 25
#: Below this a fork is cheap anyway, and above it each slot's own copy would weigh too much.
_LEAST_BYTES, _MOST_BYTES = 2**26, 2**30
_REGION = re.compile(r"^(\w+)-(\w+) rw-p \S+ \S+ 0 *(?:\[heap\])?\n(?:.*\n)*?Rss: *(\d+) kB", re.MULTILINE)


def use_huge_pages() -> None:
    """Linux 6.1 and later can merge the heap's pages, which leaves a fork 512 times fewer to map."""
    try:
        with open("/proc/self/smaps") as file:
            found = [(int(a, 16), int(b, 16), 1024 * int(kib)) for a, b, kib in _REGION.findall(file.read())]
    except (OSError, ValueError):
        return
    dense = [(start, end) for start, end, resident in found if 2 * resident > end - start]
    if _LEAST_BYTES < sum(end - start for start, end in dense) < _MOST_BYTES:
        advise = ctypes.CDLL(None).madvise
        for start, end in dense:
            for page in range(-(-start // _HUGE_PAGE) * _HUGE_PAGE, end - _HUGE_PAGE + 1, _HUGE_PAGE):
                advise(ctypes.c_void_p(page), ctypes.c_size_t(_HUGE_PAGE), _MADV_COLLAPSE)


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
