"""Marker files, with which code in any process shows that it has run."""

from __future__ import annotations

import contextlib

from .system import os


def take_marks(folder: str) -> list[str]:
    """Remove the marker files in the folder, and return their names."""
    names = os.listdir(folder)
    for name in names:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(os.path.join(folder, name))
    return names
