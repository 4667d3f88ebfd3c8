"""How a check ends, and how a refusal by design is told from a crash."""

from __future__ import annotations

import contextlib
import dis
import linecache
import os
import re
from collections.abc import Iterator
from types import TracebackType

from ..text import headline

_OURS = os.path.dirname(__file__) + os.sep
_DECORATOR = re.compile("wrapper|wrapped|inner|decorate_context|_use_grad")
_LONGEST = 200
_RAISES = dis.opmap["RAISE_VARARGS"]


class Failure(AssertionError):
    """The property does not hold."""


class Doubt(Failure):
    """It does not hold, but a correct target may do the same. So it only warns."""


class Skip(Exception):
    """With the reason."""


def require(condition: object, message: str) -> None:
    """An `assert` that `python -O` keeps. Scripts spell it as one."""
    if not condition:
        raise Failure(message)


def need_state_dict(instance: object) -> None:
    if not hasattr(instance, "state_dict") or not hasattr(instance, "load_state_dict"):
        raise Skip("It has no state_dict() and load_state_dict().")


def _frames(error: BaseException) -> list[TracebackType]:
    found, at = [], error.__traceback__
    while at:
        found.append(at)
        at = at.tb_next
    return found


def _file(at: TracebackType) -> str:
    return at.tb_frame.f_code.co_filename


def _is_theirs(at: TracebackType) -> bool:
    return not _file(at).startswith((_OURS, "<"))


def is_deliberate(error: BaseException) -> bool:
    """Whether a `raise` or an `assert` made it, and not an operation that went wrong."""
    last = _frames(error)[-1]
    return _is_theirs(last) and last.tb_frame.f_code.co_code[last.tb_lasti] == _RAISES


def wording(error: BaseException) -> str:
    """With the statement in place of a message, for a bare `assert`."""
    last = _frames(error)[-1]
    said = str(error) or linecache.getline(_file(last), last.tb_lineno).strip()
    return f"{type(error).__name__}: {said}"


def refuses(error: BaseException, topic: str) -> bool:
    return is_deliberate(error) and bool(re.search(topic, wording(error), re.IGNORECASE))


def by_design(error: BaseException) -> str:
    return f"It refuses this by design: {headline(wording(error))}"


@contextlib.contextmanager
def skip_if_refused(topic: str = "") -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if refuses(error, topic):
            raise Skip(by_design(error)) from None
        raise


def account(error: BaseException) -> str:
    """Of a crash: in which of the target's methods, and at which of its lines."""
    if isinstance(error, Failure):
        return str(error)
    theirs = list(filter(_is_theirs, _frames(error)))
    own = [at for at in theirs if f"{os.sep}torch{os.sep}" not in _file(at)] or theirs
    what = headline(wording(error), 1000)
    what = headline(what.partition(". ")[0] if len(what) > _LONGEST else what, _LONGEST).rstrip(".")
    if not own:
        return f"It raised {what}."
    place = f"{os.path.basename(_file(own[-1]))}, line {own[-1].tb_lineno}"
    names = [at.tb_frame.f_code.co_name for at in own]
    method = next((name for name in names if not _DECORATOR.fullmatch(name)), names[0])
    return f"{method}() raised {what} ({place})."
