"""Recorded goldens that no test reads any more. What a partial run cannot tell is left out."""

from __future__ import annotations

import contextlib
import re
from collections import defaultdict
from pathlib import Path

from .recording import FOLDER, stem_of


class Usage:
    def __init__(self) -> None:
        self.files: set[Path] = set()
        #: For each test file, whether each of its tests has come to its end.
        self._tests: dict[Path, dict[str, bool]] = defaultdict(dict)

    def note(self, test_file: Path, test: str, is_whole: bool) -> None:
        tests = self._tests[test_file]
        tests[test] = tests.get(test, False) or is_whole

    def unused(self, is_selective: bool) -> list[Path]:
        """`is_selective` if the run may have left out some parameters of a test."""
        found = []
        for home in {path.parent / FOLDER for path in self._tests}:
            for folder in filter(Path.is_dir, home.iterdir() if home.is_dir() else ()):
                test_file = home.parent / f"{folder.name}.py"
                found += [
                    path
                    for path in folder.glob("*.json")
                    if path not in self.files and self._is_unused(path, test_file, is_selective)
                ]
        return sorted(found)

    def _is_unused(self, path: Path, test_file: Path, is_selective: bool) -> bool:
        stem, ran = (
            path.stem.partition("@")[0],
            {stem_of(test): is_whole for test, is_whole in self._tests.get(test_file, {}).items()},
        )
        if stem in ran:
            return ran[stem]
        function = stem.partition("-")[0]
        if not test_file.exists() or (ran and not is_selective):
            return True
        with contextlib.suppress(OSError):
            source = test_file.read_text(errors="replace")
            # An inherited test is not named in its file, but its class is.
            return not re.search(rf"\b{re.escape(function.partition('.')[0])}\b|import \*", source)
        return False
