"""The result of a check, the exceptions that end it, and how a deliberate refusal is told from a crash."""

from __future__ import annotations

import contextlib
import dis
import linecache
import os
import re
from collections.abc import Iterator
from types import TracebackType
from typing import TypedDict

from ..text import headline

_OURS = os.path.dirname(__file__) + os.sep
_DECORATOR = re.compile("wrapper|wrapped|inner|decorate_context|_use_grad")
_LONGEST = 200
_RAISES = dis.opmap["RAISE_VARARGS"]


class PlotCurve(TypedDict):
    label: str
    points: list[list[float | str]]


class Plot(TypedDict, total=False):
    x: str
    y: str
    log: bool
    curves: list[PlotCurve]
    limit: float


class StateRow(TypedDict, total=False):
    scope: str
    name: str
    dtype: str
    device: str
    shape: list[int]
    bytes: float


class CheckResult(TypedDict, total=False):
    """One check in the report. docs/report.md explains the fields."""

    name: str
    tier: str
    about: str
    test: str
    status: str
    message: str
    effect: str
    script: str
    waived: str
    built: str
    refused: str
    change: str
    plot: Plot
    state: list[StateRow]


class TargetEntry(TypedDict, total=False):
    target: str
    kind: str
    device: str
    suite: str
    checks: list[CheckResult]


class Failure(AssertionError):
    """The checked property does not hold."""


class SoftFailure(Failure):
    """The property does not hold, but a correct target may do the same. It is reported as a warning."""


class Skip(Exception):
    """The check does not apply. The message says why."""


def require(condition: object, message: str) -> None:
    """Like `assert`, but not removed by `python -O`. Scripts show it as an `assert`."""
    if not condition:
        raise Failure(message)


def need_state_dict(instance: object) -> None:
    if not hasattr(instance, "state_dict") or not hasattr(instance, "load_state_dict"):
        raise Skip("It has no state_dict() and load_state_dict().")


def frames_of(error: BaseException) -> list[TracebackType]:
    found, at = [], error.__traceback__
    while at:
        found.append(at)
        at = at.tb_next
    return found


def _file(at: TracebackType) -> str:
    return at.tb_frame.f_code.co_filename


def _is_in_target(at: TracebackType) -> bool:
    return not _file(at).startswith((_OURS, "<"))


def is_deliberate(error: BaseException) -> bool:
    """Return whether the error comes from a `raise` or an `assert` in the target, and not from a crash."""
    last = frames_of(error)[-1]
    return _is_in_target(last) and last.tb_frame.f_code.co_code[last.tb_lasti] == _RAISES


def error_text(error: BaseException) -> str:
    """Return the error's type and message. For a bare `assert`, the statement stands in for the message."""
    last = frames_of(error)[-1]
    text = str(error) or linecache.getline(_file(last), last.tb_lineno).strip()
    return f"{type(error).__name__}: {text}"


def refuses(error: BaseException, topic: str) -> bool:
    return is_deliberate(error) and bool(re.search(topic, error_text(error), re.IGNORECASE))


def refusal(error: BaseException) -> str:
    return f"It refuses this by design: {headline(error_text(error))}"


@contextlib.contextmanager
def skip_if_refused(topic: str = "") -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if refuses(error, topic):
            raise Skip(refusal(error)) from None
        raise


def describe(error: BaseException) -> str:
    """Describe an error. For a crash, name the target's method and the line."""
    if isinstance(error, Failure):
        return str(error)
    theirs = list(filter(_is_in_target, frames_of(error)))
    own = [at for at in theirs if f"{os.sep}torch{os.sep}" not in _file(at)] or theirs
    what = headline(error_text(error), 1000)
    what = headline(what.partition(". ")[0] if len(what) > _LONGEST else what, _LONGEST).rstrip(".")
    if not own:
        return f"It raised {what}."
    place = f"{os.path.basename(_file(own[-1]))}, line {own[-1].tb_lineno}"
    names = [at.tb_frame.f_code.co_name for at in own]
    method = next((name for name in names if not _DECORATOR.fullmatch(name)), names[0])
    return f"{method}() raised {what} ({place})."
