"""Runs scripts within one empty test, so that the project's pytest settings and fixtures hold."""

from __future__ import annotations

import contextlib
import math
import pickle
import random
import re
import signal
import sys
import traceback
import warnings
from collections import defaultdict
from collections.abc import Iterator
from time import perf_counter
from types import FrameType
from typing import Any

from ..channel import Channel
from ..compat import cpython
from ..fix_protocol import ReplayAnswer, ReplayBatch, ReplayScript, ValueCheck
from ..state.native_state import process_state
from . import machine, readings
from .callees import LIBRARY, PRODUCT, FileOwners, Uncapturable
from .effects import Effects, Forbidden, is_importing
from .jitter import jittering

#: The CPU seconds for a traced and for an untraced run of a script, and the extra seconds for waiting.
_WATCHED, _PLAIN, _WAITING = 0.75, 0.25, 2.0
#: Stop running scripts on a mutant after this many hangs, or after this many have detected it.
_MAX_HANGS, _ENOUGH = 2, 24
_ADDRESS = re.compile(r"0x[0-9a-f]+")
_WORDS = re.compile(r"[A-Za-z_][\w ]{5,60}(?=\W|$)")
#: The variables of a script that has run.
Space = dict[str, Any]


class _Overdue(BaseException):
    """A script's time is up. It is a BaseException, so `except Exception` cannot swallow it."""


class Replayer:
    def __init__(self, channel: Channel, root: str, test_code: list[str], job: ReplayBatch) -> None:
        self._channel, self._job, self._owners = channel, job, FileOwners(root, test_code)
        self._effects = Effects(root)

    def run(self) -> None:
        def on_timer(*_: Any) -> None:
            if not is_importing():
                raise _Overdue
            _set_timers(_WATCHED)  # an import, such as of a part of torch, gets more time

        signal.signal(signal.SIGALRM, on_timer)
        signal.signal(signal.SIGPROF, on_timer)
        sys.path += [entry for entry in self._job["path"] if entry not in sys.path]
        self._effects.divert_open_files()
        hangs = detections = 0
        for script in self._job["scripts"]:
            self._channel.send({"event": "begin", "key": script["key"], "id": "a replayed call"})
            found = self._compare(script) if "checks" in script else self._record(script)
            self._channel.send({"event": "replayed", "answer": {"key": script["key"], **found}})
            hangs += "is_endless" in found
            detections += bool(found.get("failing"))
            if hangs >= _MAX_HANGS or (detections >= _ENOUGH and not self._job["is_thorough"]):
                break

    def _run(self, script: ReplayScript, seconds: float, watch: Any = None) -> tuple[Space, Any]:
        """Run a script, and return its variables and its exception."""
        space: Space = {"__name__": "replay"}
        with _limited(max(seconds, _WATCHED)), self._effects.forbidden():
            exec(compile(script["imports"], "<replay>", "exec"), space)
        body = compile(script["body"], "<replay>", "exec")
        _seed()
        try:
            with _limited(seconds), self._effects.forbidden(), watch or contextlib.nullcontext():
                exec(body, space)
        except (Exception, SystemExit) as error:
            return space, error
        return space, None

    def _run_with_messages(self, script: ReplayScript, seconds: float) -> tuple[Space, Any, list[str]]:
        """Like `_run`, and also return the texts of its exception and of the product's warnings."""
        with warnings.catch_warnings(record=True) as warned:
            space, error = self._run(script, seconds)
        own = [
            each.message
            for each in warned
            if each.filename == "<replay>" or self._owners.of(each.filename)[0] == PRODUCT
        ]
        return space, error, [_ADDRESS.sub("", str(each))[:500] for each in (error, *own)]

    def _record(self, script: ReplayScript) -> ReplayAnswer:
        lines: dict[str, set[int]] = defaultdict(set)
        try:
            found = self._measure(script, lines)
        except (Uncapturable, Forbidden) as error:
            found = {"reason": str(error)}
        except _Overdue:
            found = {"reason": "it takes too long for a short test"}
        except Exception as error:
            found = {"reason": f"its replay raises {_headline(error)}"}
        return {**found, "lines": {path: sorted(numbers) for path, numbers in lines.items()}}

    def _measure(self, script: ReplayScript, lines: dict[str, set[int]]) -> ReplayAnswer:
        self._run({**script, "body": ""}, _WATCHED)
        _seed()
        state, seeded, changeable = process_state(), _states(), list[str]()
        with warnings.catch_warnings(record=True) as warned:
            space, error = self._run(script, _WATCHED, self._tracing(lines, changeable))
        draws = [name for name, now in _states().items() if now != seeded.get(name)]
        if changeable:
            raise Uncapturable(changeable[0])
        if error is not None and not self._is_deliberate(error, script):
            raise error if isinstance(error, Exception) else Uncapturable("it exits")
        began = perf_counter()
        again, same_error, messages = self._run_with_messages(script, _PLAIN)
        found: ReplayAnswer = {
            "seconds": perf_counter() - began,
            "draws": draws,
            "warns": bool(warned),
            "messages": messages,
        }
        if any(now != state.get(name, now) for name, now in process_state().items()):
            raise Uncapturable("it changes a setting of the process")
        if type(same_error) is not type(error):
            raise Uncapturable("it does not do the same twice")
        if error is not None:
            return {**found, "checks": [self._raising(error)]}
        perturbed = [self._run(script, _WATCHED, jittering(sign)) for sign in (1, -1)]
        if any(fault is not None for _, fault in perturbed):
            raise Uncapturable("rounding decides whether it raises")
        with _limited(_WATCHED), self._effects.forbidden():
            checks = list(_checks(script["roots"], space, again, [each for each, _ in perturbed]))
        return {**found, "checks": checks}

    def _is_deliberate(self, error: BaseException, script: ReplayScript) -> bool:
        """Whether a `raise` in the product caused the error, within the script's last statement."""
        frames = list(traceback.walk_tb(error.__traceback__))
        line = next(line for frame, line in frames if frame.f_code.co_filename == "<replay>")
        whose = self._owners.of(frames[-1][0].f_code.co_filename)[0]
        is_own = whose == PRODUCT and cpython.was_raised(error.__traceback__)
        return is_own and isinstance(error, Exception) and line in range(*script["last"])

    def _raising(self, error: Exception) -> ValueCheck:
        words = None if machine.holds_a_variable(str(error)) else _WORDS.match(str(error))
        named = self._owners.named(type(error))
        return {"kind": "raises", "error": named, "words": words[0].strip() if words else ""}

    @contextlib.contextmanager
    def _tracing(self, lines: dict[str, set[int]], changeable: list[str]) -> Iterator[None]:
        def on_call(frame: FrameType, *_: Any) -> Any:
            whose, path = self._owners.of(frame.f_globals.get("__file__"))
            if whose == LIBRARY:
                changeable.extend(filter(None, [machine.asked_in(frame, self._owners)]))
                return None
            marks = lines[path]

            def on_line(frame: FrameType, *_: Any) -> Any:
                marks.add(frame.f_lineno or 0)
                return on_line

            return on_line(frame)

        def on_builtin(frame: FrameType, event: str, function: Any) -> None:
            is_changeable = event == "c_call" and function.__name__ in machine.CHANGEABLE
            if is_changeable and self._owners.of(frame.f_code.co_filename)[0] == PRODUCT:
                changeable.append(f"it calls `{function.__name__}`, whose answer changes")

        sys.settrace(on_call)
        sys.setprofile(on_builtin)
        try:
            yield
        finally:
            sys.setprofile(None)
            sys.settrace(None)

    def _compare(self, script: ReplayScript) -> ReplayAnswer:
        checks = script["checks"]
        try:
            space, error, messages = self._run_with_messages(script, _PLAIN + 20 * script["seconds"])
            wording: ReplayAnswer = {"is_reworded": messages != script["messages"]}
            if checks[0]["kind"] == "raises":
                name = checks[0]["error"]["text"].rpartition(".")[2]
                is_same = any(base.__name__ == name for base in type(error).__mro__)
                return {"failing": [] if is_same and checks[0]["words"] in str(error) else [0], **wording}
            if error is not None:
                return {"failing": list(range(len(checks)))}
            with _limited(_WATCHED), self._effects.forbidden():
                distances = [_distance(check, space) for check in checks]
        except (_Overdue, Forbidden):
            return {"is_endless": True}
        except Exception:  # an import fails
            return {"failing": list(range(len(checks)))}
        failing = [at for at, each in enumerate(distances) if each == readings.FAR]
        return {"failing": failing, "is_near": readings.NEAR in distances, **wording}


def _distance(check: ValueCheck, space: Space) -> int:
    try:
        return readings.distance(check, eval(check["expression"], space))
    except Exception:
        return readings.FAR


def _checks(roots: list[str], space: Space, again: Space, perturbed: list[Space]) -> Iterator[ValueCheck]:
    """Yield the values that a test could assert on, each with how far rounding moves it."""
    for expression, root, depth in readings.expressions(space, roots):
        with contextlib.suppress(Exception):
            runs = (space, again, *perturbed)
            first, second, *moved = (readings.reading(eval(expression, each)) for each in runs)
            assert first
            if root == 0 and not all(map(math.isfinite, first.get("values", ()))):
                first["has_nan"] = any(map(math.isnan, first["values"]))
            if first.get("has_nan") or (first == second and all(_fits(first, each) for each in moved)):
                columns = zip(first.get("values", ()), *(each.get("values", ()) for each in moved if each))
                noise = [
                    max(0 if each == value else abs(each - value) for each in rest)
                    for value, *rest in columns
                ]
                yield {**first, "expression": expression, "root": root, "depth": depth, "noise": noise}
            else:
                yield {"kind": "unsteady", "root": root}


def _fits(first: ValueCheck, other: ValueCheck | None) -> bool:
    if other and "float" in first.get("dtype", "") and "values" in first:
        return bool(other.get("shape") == first["shape"])
    return first == other


def _headline(error: Exception) -> str:
    if machine.holds_a_variable(str(error)):
        return type(error).__name__
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:120]}".rstrip(": ")


def _set_timers(seconds: float) -> None:
    """Limit the CPU time, so that a busy machine changes nothing, and the wall time more loosely."""
    signal.setitimer(signal.ITIMER_PROF, seconds, 0.1)
    signal.setitimer(signal.ITIMER_REAL, seconds + _WAITING, 0.1)


@contextlib.contextmanager
def _limited(seconds: float) -> Iterator[None]:
    _set_timers(seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.setitimer(signal.ITIMER_REAL, 0)


def _seed() -> None:
    """Seed the random generators as the fixture of the generated tests does."""
    random.seed(0)
    if numpy := sys.modules.get("numpy.random"):
        numpy.seed(0)
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(0)


def _states() -> dict[str, Any]:
    found: dict[str, Any] = {"random": random.getstate()}
    if numpy := sys.modules.get("numpy.random"):
        found["numpy"] = pickle.dumps(numpy.get_state())
    if torch := sys.modules.get("torch"):
        found["torch"] = torch.default_generator.get_state()[:64].tolist()
    return found
