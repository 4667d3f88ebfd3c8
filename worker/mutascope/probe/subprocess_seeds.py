"""Gives each Python subprocess of a test its own random seed, which is the same in every run."""

from __future__ import annotations

import contextlib
import functools
from typing import Any

from .imports import after_import
from .system import open, os


def _path(folder: str) -> str:
    return os.path.join(folder, "tmp", "cache", "seeds")


def write_seed_file(folder: str, number: int) -> None:
    """Write the test's seed. Each subprocess appends a byte, and adds the file's length to the seed."""
    with contextlib.suppress(OSError):
        os.makedirs(os.path.dirname(_path(folder)), exist_ok=True)
        with open(_path(folder), "wb") as file:
            file.write(number.to_bytes(4, "big"))


def seed_on_import(folder: str) -> None:
    @functools.cache
    def next_seed() -> int:
        with open(_path(folder), "ab+", buffering=0) as file:
            file.write(b".")
            return (int.from_bytes(os.pread(file.fileno(), 4, 0), "big") + file.tell()) % 2**32

    def seed(module: Any) -> None:
        with contextlib.suppress(OSError, AttributeError):  # the module may be the project's own
            is_torch = module.__name__ == "torch"
            (module.default_generator.manual_seed if is_torch else module.seed)(next_seed())

    if os.path.exists(_path(folder)):
        for name in ("random", "numpy.random", "torch"):
            after_import(name, seed)
