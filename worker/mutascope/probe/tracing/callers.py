"""Tells from the stack whose code has caused an event: the project's, a library's or pytest's."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from types import FrameType

from ..protocol import SlotSetup
from ..system import PROBE_PACKAGE, os

STANDARD_LIBRARY = os.path.dirname(os.__file__)


def is_third_party(path: str) -> bool:
    return "/site-packages/" in path or "/dist-packages/" in path


def callers() -> Iterator[FrameType]:
    frame = sys._getframe(1).f_back
    while frame is not None:
        yield frame
        frame = frame.f_back


def nearest_caller(frame: FrameType | None) -> FrameType | None:
    """The nearest frame outside the standard library."""
    while frame is not None:
        name = frame.f_code.co_filename
        if is_third_party(name) or not name.startswith((STANDARD_LIBRARY, "<frozen")):
            break
        frame = frame.f_back
    return frame


def is_pytests(frame: FrameType) -> bool:
    """Whether the nearest caller outside the standard library is pytest or the probe."""
    found = nearest_caller(frame)
    module = str(found.f_globals.get("__name__")) if found else ""
    return module.startswith(("_pytest", "iniconfig", PROBE_PACKAGE))


def is_in_foreign_import(slot: SlotSetup) -> bool:
    """Whether a module from outside the project is being imported, and has not called the project."""
    root, scratch = slot["root"] + os.sep, os.path.dirname(slot["folder"])
    for frame in callers():
        code = frame.f_code
        if code.co_filename.startswith(root):
            return False
        if code.co_name == "<module>" and not code.co_filename.startswith(("<", scratch)):
            return True
    return False
