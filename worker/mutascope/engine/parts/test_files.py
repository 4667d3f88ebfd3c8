"""What is known about the project's test files before pytest has run: which there are, and how slow."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath

from mutascope.engine.test_map.stored import MappedFile
from mutascope.project_layout import is_test

#: Until a file is mapped, it is assumed to take these seconds, and these for each of its test functions.
_FILE_SECONDS, _FUNCTION_SECONDS = 2.5, 0.15
_TEST_FUNCTION = re.compile(rb"\bdef test")
_TEST_NAME = re.compile(r"test_.*|.*_test|tests?")


def find_test_files(files: Mapping[str, bytes], project: Path, arguments: Iterable[str]) -> dict[str, bytes]:
    """The files that pytest will probably collect. A wrong guess only changes the order of the parts."""
    words = (each.partition("::")[0] for each in arguments if not each.startswith("-"))
    named = [os.path.relpath(project / each, project) for each in words if os.path.exists(project / each)]
    found = {
        path: data
        for path, data in files.items()
        if is_test(path) and (_TEST_NAME.fullmatch(PurePosixPath(path).stem) or _TEST_FUNCTION.search(data))
        if PurePosixPath(path).name != "conftest.py"
    }
    within = {path for path in found for place in named if PurePosixPath(path).is_relative_to(place)}
    return {path: data for path, data in found.items() if path in within or not within}


class TestFiles:
    def __init__(self, contents: dict[str, bytes], mapped: Mapping[str, MappedFile]) -> None:
        self.contents, self._mapped = contents, mapped
        self._functions = {path: len(_TEST_FUNCTION.findall(data)) or 1 for path, data in contents.items()}

    def count(self) -> int:
        mapped = self._mapped
        return sum(mapped[path].tests if path in mapped else own for path, own in self._functions.items())

    def seconds(self, paths: Iterable[str]) -> float:
        return sum(
            self._mapped[path].seconds if path in self._mapped else self._guess(path) for path in paths
        )

    def _guess(self, path: str) -> float:
        return _FILE_SECONDS + _FUNCTION_SECONDS * self._functions.get(path, 1)
