"""Runs one check within its time limit, and restores the global state afterwards."""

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

import torch

from ..golden.outcome import PASSED, SKIPPED
from ..text import duration
from .catalogue import FIRST
from .plan import PlannedCheck
from .scripts import write_script
from .trial import Trial
from .verdicts import CheckResult, Skip, SoftFailure, describe, frames_of, is_deliberate, refusal, refuses

_MAX_MESSAGE = 2000
_STUCK = f"It cannot take a step, as the check `{FIRST}` shows."


class _OutOfTime(BaseException):
    """A check's time is up. It is a BaseException, so that no `except Exception` catches it."""


@functools.cache
def warm_up() -> None:
    """Trigger torch's slow lazy imports with one step, so that they do not use up a check's time limit."""
    torch.optim.SGD([torch.zeros(1)], lr=1).step()


def run_check(planned: PlannedCheck, mode: str, is_timed: bool) -> CheckResult:
    """Run the check and return its result. `mode` says whether a golden may be recorded or updated."""
    subject, check = planned.subject, planned.check
    if subject.skip_reason:
        return {"status": SKIPPED, "message": subject.skip_reason}
    if planned.device == "cuda" and not torch.cuda.device_count():
        return {"status": SKIPPED, "message": "needs a GPU"}
    if planned.device in subject.stuck and check.name != FIRST:
        return {"status": SKIPPED, "message": _STUCK}
    warm_up()
    checks = importlib.import_module(f".checks.{subject.target.kind}s", __package__)
    trial: Trial = checks.TRIAL(subject, planned.device)
    trial.mode, trial.watcher = mode, planned.watcher
    try:
        with _isolated(planned.device), _limited(subject.suite.timeout if is_timed else None):
            _learn(trial, check.name == FIRST)
            checks.CHECKS[check.name](trial)
        result: CheckResult = {"status": PASSED, **trial.result}
        if planned.waiver:
            result["message"] = "The check passes, so its waiver can be removed."
    except Skip as reason:
        result = {"status": SKIPPED, "message": str(reason)}
    except (Exception, SystemExit, _OutOfTime) as error:
        if isinstance(error, _OutOfTime):
            planned.note_stuck()
        result = trial.result | _failure(trial, error) | planned.failure(isinstance(error, SoftFailure))
    if check.name == FIRST and trial.built:
        result["built"] = trial.built
    return result


def _learn(trial: Trial, is_first: bool) -> None:
    try:
        trial.learn()
    except Skip:
        raise
    except Exception as error:
        subject = trial.subject
        if trial.device == "cpu" and refuses(error, r"cuda|gpu") and "out of memory" not in str(error):
            raise Skip(f"It needs a GPU. {refusal(error)}") from None
        is_abstract = refuses(error, "^NotImplementedError") and subject.target.is_found
        if is_abstract or refuses(error, "process group|distributed"):
            raise Skip(f"The checks cannot run it here: {describe(error)}") from None
        if not is_first:
            raise Skip(_STUCK) from None
        if _constructor_refuses(error):
            advice = (
                "Pass other arguments with `mutascope optim --arg NAME=VALUE`, "
                "or set `arguments` in its suite."
            )
            trial.result["refused"] = f"{trial.built} is refused: {describe(error)} {advice}"
            if subject.target.is_found:
                raise Skip(trial.result["refused"]) from None
        raise


def _constructor_refuses(error: Exception) -> bool:
    is_building = any(at.tb_frame.f_code.co_filename == "<make>" for at in frames_of(error))
    is_missing = isinstance(error, TypeError) and "argument" in str(error)
    return is_building and (is_missing or is_deliberate(error))


def _failure(trial: Trial, error: BaseException) -> CheckResult:
    if isinstance(error, _OutOfTime):
        message = f"It did not end within {duration(trial.suite.timeout)}."
    else:
        message = describe(error)
    prefix = f"{trial.context}: " if trial.context else ""
    result: CheckResult = {"message": (prefix + message)[:_MAX_MESSAGE]}
    if trial.script:
        result["script"] = write_script(trial, *trial.script)
    return result


@contextlib.contextmanager
def _isolated(device: str) -> Iterator[None]:
    """Shield the check from the project's global settings, and restore those afterwards."""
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
    """Raise _OutOfTime after this long, unless another timer is already set, as by pytest-timeout."""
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
