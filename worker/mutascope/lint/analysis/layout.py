"""Decides which files, classes and functions are tests, and which file of the project an import refers to."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache, cached_property

from mutascope.project_layout import is_test


@dataclass(frozen=True)
class Conventions:
    """pytest's `python_files`, `python_classes` and `python_functions`."""

    files: tuple[str, ...] = ("test_*.py", "*_test.py")
    classes: tuple[str, ...] = ("Test",)
    functions: tuple[str, ...] = ("test",)

    def is_file(self, path: str) -> bool:
        return matches_glob(path, self.files)

    def is_class(self, name: str) -> bool:
        return _matches(name, self.classes)

    def is_function(self, name: str) -> bool:
        return _matches(name, self.functions)


def matches_glob(path: str, globs: Iterable[str]) -> bool:
    """Match as pytest does, where a glob without a slash applies to the last part of the path only."""
    name = path.rpartition("/")[2]
    return any(
        fnmatchcase(f"/{path}", f"*/{each}") if "/" in each else fnmatchcase(name, each) for each in globs
    )


def _matches(name: str, patterns: tuple[str, ...]) -> bool:
    return name.startswith(patterns) or any(fnmatchcase(name, pattern) for pattern in patterns)


_TESTING = re.compile(
    r"_*(?:\w+_)?(?:testing|tests?_?(?:utils?|helpers?|lib|cases?|base|tools|suite))(?:_\w+)?"
)
_HELPERS = re.compile(r"_*(?:helpers?|fixtures|assert\w*|checks|support|common)\.py")
_IMPORTS_FRAMEWORK = re.compile(
    rb"^(?:import (?:pytest|unittest)\s|from pytest import|from unittest import [^\n]*TestCase)", re.MULTILINE
)


def folder_of(path: str) -> str:
    """Return the path's folder with a trailing slash, or an empty string for the project's root."""
    return path[: path.rfind("/") + 1]


def folders_above(path: str) -> Iterator[str]:
    """Yield the folders that contain the path, the nearest first."""
    while path:
        path = folder_of(path.rstrip("/"))
        yield path


def is_testing_name(part: str) -> bool:
    return part in ("test", "tests", "conftest") or bool(_TESTING.fullmatch(part))


class ProjectLayout:
    def __init__(
        self,
        files: Mapping[str, bytes],
        conventions: Conventions,
        tests: Iterable[str],
        product: Container[str],
    ) -> None:
        self._files, self._conventions, self._product = files, conventions, product
        self._paths = frozenset(files)
        self._tests = frozenset(tests)
        self.is_test_code = cache(self._is_test_code)
        self.root_of = cache(self._root_of)

    def __contains__(self, path: str) -> bool:
        return path in self._paths

    def _is_test_code(self, path: str) -> bool:
        if path in self._tests or is_test(path) or self._conventions.is_file(path):
            return True
        if any(map(is_testing_name, path.removesuffix(".py").split("/"))):
            return True
        if path not in self._paths or path in self._product:
            return False
        return self._lies_among_tests(path) or bool(_IMPORTS_FRAMEWORK.search(self._files[path]))

    def _lies_among_tests(self, path: str) -> bool:
        """Return whether a module outside any package is a helper of the tests beside it.

        If the project has no package, such modules may be the product, so only the name decides.
        """
        folder = folder_of(path)
        if folder not in self._test_folders or f"{folder}__init__.py" in self._paths or folder == "src/":
            return False
        return self._has_package or bool(_HELPERS.fullmatch(path[len(folder) :]))

    @cached_property
    def _test_folders(self) -> set[str]:
        return {folder_of(path) for path in self._paths if self._conventions.is_file(path)}

    @cached_property
    def _has_package(self) -> bool:
        return any(path.endswith("/__init__.py") and not is_test(path) for path in self._paths)

    @cached_property
    def _holders(self) -> dict[str, set[str]]:
        """Map each module or package name to the folders that directly contain it."""
        found = defaultdict(set)
        for path in self._paths:
            folder = ""
            for part in path.removesuffix(".py").split("/"):
                found[part].add(folder)
                folder += f"{part}/"
        return found

    def _root_of(self, name: str, importer: str) -> str | None:
        """Return the folder in which `import name` finds its module, if that is in the project."""
        holders = self._holders.get(name, set())
        for folder in (*folders_above(importer), "src/"):
            is_on_path = not folder or f"{folder}__init__.py" not in self._paths
            if folder in holders and (
                (is_on_path and is_testing_name(name))
                or ((is_on_path or is_test(folder)) and self.module(folder, [name]))
                or (folder in ("", "src/") and name not in ("torch", "numpy", "jax"))
            ):
                return folder
        # Any other folder may be on the path, through `pythonpath` or an editable install.
        others = (each for each in holders if f"{each}__init__.py" not in self._paths)
        return min((each for each in others if self.module(each, [name])), default=None)

    def module(self, root: str, parts: Sequence[str]) -> str | None:
        stem = root + "/".join(parts)
        paths = (f"{stem}/__init__.py", f"{stem}.py") if parts else (f"{root}__init__.py",)
        return next((path for path in paths if path in self._paths), None)
