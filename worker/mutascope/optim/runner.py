"""Runs one check, and leaves the process as it was."""

from __future__ import annotations

import contextlib
import functools
import importlib
import random
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from typing import Any

import torch

from ..golden.outcome import PASSED, SKIPPED
from ..text import duration
from .catalogue import FIRST
from .plan import PlannedCheck
from .scripts import write_script
from .trial import Trial
from .verdicts import Doubt, Skip, account, by_design, is_deliberate, refuses

_MAX_MESSAGE = 2000
_STUCK = f"It cannot take a step, as the check `{FIRST}` shows."
Result = dict[str, Any]


class _OutOfTime(BaseException):
    """No `except Exception` catches it."""


@functools.cache
def warm_up() -> None:
    """torch imports much at the first step of any optimizer, which is not to count against a check."""
    torch.optim.SGD([torch.zeros(1)], lr=1).step()


def run_check(planned: PlannedCheck, mode: str, is_timed: bool) -> Result:
    """The check's fields in a report. `mode` is what to do about a golden."""
    subject, check = planned.subject, planned.check
    if subject.obstacle:
        return {"status": SKIPPED, "message": subject.obstacle}
    if planned.device == "cuda" and not torch.cuda.device_count():
        return {"status": SKIPPED, "message": "needs a GPU"}
    if planned.device in subject.stuck and check.name != FIRST:
        return {"status": SKIPPED, "message": _STUCK}
    warm_up()
    family = importlib.import_module(f".checks.{subject.target.kind}s", __package__)
    trial: Trial = family.TRIAL(subject, planned.device)
    trial.mode, trial.watcher = mode, planned.watcher
    try:
        with _contained(planned.device), _limited(subject.suite.timeout if is_timed else None):
            _learn(trial, check.name == FIRST)
            family.CHECKS[check.name](trial)
        result = {"status": PASSED, **trial.seen}
        result |= {"message": "It passes, so its waiver can go."} if planned.waiver else {}
    except Skip as reason:
        result = {"status": SKIPPED, "message": str(reason)}
    except (Exception, SystemExit, _OutOfTime) as error:
        if isinstance(error, _OutOfTime):
            planned.note_stuck()
        result = trial.seen | _failure(trial, error) | planned.failure(isinstance(error, Doubt))
    return result | ({"built": trial.built} if check.name == FIRST and trial.built else {})


def _learn(trial: Trial, is_first: bool) -> None:
    try:
        trial.learn()
    except Skip:
        raise
    except Exception as error:
        subject = trial.subject
        if trial.device == "cpu" and refuses(error, r"cuda|gpu") and "out of memory" not in str(error):
            raise Skip(f"It needs a GPU. {by_design(error)}") from None
        if refuses(error, "process group|distributed") or (
            refuses(error, "^NotImplementedError") and subject.target.is_found
        ):
            raise Skip(f"It cannot be driven here: {account(error)}") from None
        if not is_first:
            raise Skip(_STUCK) from None
        if _is_refused_at_birth(error):
            advice = "Pass other arguments with --arg NAME=VALUE, or set `arguments` in its suite."
            trial.seen["refused"] = f"{trial.built} is refused: {account(error)} {advice}"
            if subject.target.is_found:
                raise Skip(trial.seen["refused"]) from None
        raise


def _is_refused_at_birth(error: Exception) -> bool:
    at, is_building = error.__traceback__, False
    while at:
        is_building |= at.tb_frame.f_code.co_filename == "<make>"
        at = at.tb_next
    is_missing = isinstance(error, TypeError) and "argument" in str(error)
    return is_building and (is_missing or is_deliberate(error))


def _failure(trial: Trial, error: BaseException) -> Result:
    told = (
        f"It did not end within {duration(trial.suite.timeout)}."
        if isinstance(error, _OutOfTime)
        else account(error)
    )
    result = {"message": (f"{trial.context}: {told}" if trial.context else told)[:_MAX_MESSAGE]}
    return result | ({"script": write_script(trial, *trial.last)} if trial.last else {})


@contextlib.contextmanager
def _contained(device: str) -> Iterator[None]:
    """The check neither sees the project's global settings nor changes them."""
    numpy = sys.modules.get("numpy")
    states = random.getstate(), numpy and numpy.random.get_state()
    dtype = torch.get_default_dtype()
    torch.set_default_dtype(torch.float32)
    devices = list(range(torch.cuda.device_count())) if device == "cuda" else []
    try:
        with warnings.catch_warnings(), torch.random.fork_rng(devices), torch.enable_grad():
            warnings.simplefilter("ignore")
            yield
    finally:
        torch.set_default_dtype(dtype)
        random.setstate(states[0])
        if numpy:
            numpy.random.set_state(states[1])


@contextlib.contextmanager
def _limited(seconds: float | None) -> Iterator[None]:
    """Unless another timer is set, as by pytest-timeout."""
    is_possible = hasattr(signal, "setitimer") and threading.current_thread() is threading.main_thread()
    if not seconds or not is_possible or signal.getitimer(signal.ITIMER_REAL)[0]:
        yield
        return

    def stop(*_: object) -> None:
        raise _OutOfTime

    before = signal.signal(signal.SIGALRM, stop)
    signal.setitimer(signal.ITIMER_REAL, seconds, 1.0)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
