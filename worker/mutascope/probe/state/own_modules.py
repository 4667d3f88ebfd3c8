"""Says which modules count as the project's own, so that their code is checked and their state watched."""

from __future__ import annotations

import functools
import sys
from collections.abc import Collection

from ..system import inside, module_attributes, os

#: These libraries keep no state, apart from their global settings and registries.
TRUSTED = {
    "abc", "array", "bisect", "builtins", "cmath", "collections", "contextlib", "copy", "dataclasses",
    "einops", "enum", "fractions", "functools", "hashlib", "heapq", "inspect", "io", "itertools", "json",
    "keyword", "logging", "math", "numbers", "numpy", "operator", "pathlib", "pickle", "pytest", "random",
    "re", "scipy", "statistics", "string", "textwrap", "torch", "types", "typing", "typing_extensions",
    "unittest", "warnings", "annotationlib",
    "_abc", "_bisect", "_collections", "_functools", "_hashlib", "_heapq", "_io", "_operator", "_pickle",
    "_py_warnings", "_pytest", "_random", "_typing", "_warnings",
}  # fmt: skip
#: Watching the state of a library with more Python files than this would slow every test down.
_MOST_FILES = 40
_STANDARD_LIBRARY = os.path.dirname(os.__file__)


class OwnModules:
    """The project's modules, and those of `libraries`. None stands for all that are small enough."""

    def __init__(self, root: str, libraries: Collection[str] | None = ()) -> None:
        self._root, self._libraries = root, libraries
        #: The libraries that `in` has been true for.
        self.met: set[str] = set()

    def __contains__(self, name: object) -> bool:
        if type(name) is not str:
            return False
        if inside(_file_of(name), self._root):
            return True
        library = name.partition(".")[0]
        is_checked = is_small_library(library) if self._libraries is None else library in self._libraries
        if is_checked:
            self.met.add(library)
        return is_checked


def _file_of(name: str) -> str:
    return str(module_attributes(sys.modules.get(name)).get("__file__"))


def is_small_library(name: str) -> bool:
    """Whether this top-level module is a third party's, not trusted, and only a few files of Python."""
    # pluggy is a part of pytest, and runs many times in each test.
    return name not in TRUSTED and name != "pluggy" and _is_small(_file_of(name))


@functools.cache
def _is_small(file: str) -> bool:
    is_standard = inside(file, _STANDARD_LIBRARY) and "-packages/" not in file
    if is_standard or not file.endswith(".py"):
        return False
    if os.path.basename(file) != "__init__.py":
        return True
    count = 0
    for _, folders, names in os.walk(os.path.dirname(file)):
        folders[:] = [name for name in folders if name != "__pycache__"]
        count += sum(name.endswith(".py") for name in names)
        if count > _MOST_FILES or any(name.endswith((".so", ".dylib")) for name in names):
            return False
    return True
