"""Instruments test code as it is imported, by pytest or by Python itself."""

from __future__ import annotations

import ast
import builtins
import sys
import zlib
from importlib.machinery import SourceFileLoader
from types import CodeType
from typing import Any, Callable

from ..compat import pytest_internals
from ..imports import Spec, find_elsewhere
from ..system import os
from .instrument import NAME, Instrumenter, Marker


def install(root: str, paths: list[str], watcher: object) -> None:
    setattr(builtins, NAME, watcher)
    finder = _Finder(root, paths)
    sys.meta_path.insert(0, finder)  # pytest's own hook goes ahead of this, and loads test modules

    def instrument(tree: ast.Module, file: Any, rewrite: Callable[[], None]) -> None:
        path = finder.watched(file)
        try:
            marker = Marker(tree, path) if path else None
        except RecursionError:
            marker = None
        rewrite()
        if marker:
            Instrumenter(marker).visit(tree)

    pytest_internals.around_rewrite(instrument, f"instrumented-{zlib.crc32(ascii(paths).encode()):x}")


class _Finder:
    def __init__(self, root: str, paths: list[str]) -> None:
        self._root, self._paths = root, set(paths)
        self._names = {
            os.path.basename(path.removesuffix("/__init__.py")).removesuffix(".py") for path in paths
        }

    def watched(self, file: str | None) -> str:
        path = os.path.relpath(os.path.realpath(file), self._root) if file else ""
        return path if path in self._paths else ""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Spec | None:
        spec = find_elsewhere(self, name, path, target) if name.rpartition(".")[2] in self._names else None
        if spec and spec.origin and type(spec.loader) is SourceFileLoader and self.watched(spec.origin):
            spec.loader = _Loader(name, spec.origin, self.watched(spec.origin))
        return spec


class _Loader(SourceFileLoader):
    def __init__(self, name: str, file: str, relative: str) -> None:
        super().__init__(name, file)
        self._relative = relative

    def get_code(self, fullname: str) -> CodeType:
        """Compile without the bytecode cache, because other processes must not load instrumented code."""
        tree = ast.parse(self.get_data(self.path), self.path)
        Instrumenter(Marker(tree, self._relative)).visit(tree)
        return compile(tree, self.path, "exec", dont_inherit=True)
