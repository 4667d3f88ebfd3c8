"""Runs scripts within one empty test, so that the project's pytest settings and fixtures hold."""

from __future__ import annotations

import contextlib
import functools
import itertools
import pickle
import random
import re
import sys
import traceback
import warnings
from collections import defaultdict
from collections.abc import Iterator
from time import perf_counter
from types import FrameType
from typing import Any
from unittest import mock

from ...golden.ranks import RankFailed, on_ranks
from ..channel import Channel
from ..compat import cpython
from ..fix_protocol import ReplayAnswer, ReplayBatch, ReplayScript, ValueCheck
from ..state.native_state import changed_settings, process_state
from . import machine, readings, recording
from .callees import LIBRARY, PRODUCT, FileOwners, Uncapturable
from .effects import Effects, Forbidden
from .inner_values import InnerValues
from .jitter import jittering
from .library_values import start_jax, without_jit
from .limits import Overdue, limited
from .recording import Space

#: The CPU seconds for a traced and for an untraced run of a script, and the seconds for a pair of ranks.
_WATCHED, _PLAIN, _RANKS = 1.5, 0.5, 10.0
#: Stop running scripts on a mutant after this many hangs, or after this many have detected it.
_MAX_HANGS, _ENOUGH = 2, 24
#: Unless the batch is thorough, also stop after so many seconds: once it is detected, and in any case.
_SECONDS_IF_DETECTED, _SECONDS = 0.3, 3.0
_CHECKING = re.compile(r"(?i)assert|check|validate|verify")
_ADDRESS = re.compile(r"0x[0-9a-f]+")
#: A part of an error's message that needs no escaping in a pattern, and the words that it should not end on.
_PHRASE = re.compile(r"`?\b[A-Za-z][\w `,-]{3,70}[\w`](?=\W|$)")
_LOOSE_END = re.compile(r"(?:,? (?:an?|the|not|and|or|but|got|-?[0-9]+))+$")


class Replayer:
    def __init__(self, channel: Channel, root: str, test_code: list[str], job: ReplayBatch) -> None:
        self._channel, self._job, self._owners = channel, job, FileOwners(root, test_code)
        self._effects, self._rank = Effects(root), 0

    def run(self) -> None:
        sys.path += [entry for entry in self._job["path"] if entry not in sys.path]
        start_jax()
        self._effects.divert_open_files()
        with self._effects.sockets_diverted():
            self._run_scripts()

    def _run_scripts(self) -> None:
        hangs, detections, began = 0, 0, perf_counter()
        for script in self._job["scripts"]:
            self._channel.send({"event": "begin", "key": script["key"], "id": "a replayed call"})
            found = self._on_ranks(script) if script["has_ranks"] else self._answer(script)
            self._channel.send({"event": "replayed", "answer": {"key": script["key"], **found}})
            hangs += "is_endless" in found
            detections += bool(found.get("failing"))
            is_late = perf_counter() - began > (_SECONDS_IF_DETECTED if detections else _SECONDS)
            if hangs >= _MAX_HANGS or ((is_late or detections >= _ENOUGH) and not self._job["is_thorough"]):
                break

    def _answer(self, script: ReplayScript, rank: int = 0) -> ReplayAnswer:
        self._rank = rank
        return self._compare(script) if "checks" in script else self._record(script)

    def _on_ranks(self, script: ReplayScript) -> ReplayAnswer:
        work = functools.partial(self._answer, script)
        try:
            answers: list[ReplayAnswer] = on_ranks(work, 2, "cpu", _RANKS, is_fresh=True)
        except RankFailed:
            answers = [{"is_endless": True, "reason": "it does not run on two ranks here"}] * 2
        first, second = answers
        if "checks" in script:
            # If one rank raises, the other waits for it in vain.
            if crashed := [each for each in answers if each.get("crashes")]:
                return crashed[0]
            if not all("failing" in each for each in answers):
                return {"is_endless": True}
            return first | {"failing": sorted({*first["failing"], *second["failing"]})}
        if failed := [each for each in answers if "reason" in each]:
            return failed[0]
        lines = {path: [*numbers, *second["lines"].get(path, ())] for path, numbers in first["lines"].items()}
        return first | {"lines": lines, "checks": recording.of_ranks(first["checks"], second["checks"])}

    def _run(
        self, script: ReplayScript, seconds: float, watch: Any = None, seed: int = 0
    ) -> tuple[Space, Any]:
        """Run a script, and return its variables and its exception."""
        space: Space = {"__name__": "replay", "rank": self._rank}
        with limited(max(seconds, _WATCHED)), self._effects.forbidden():
            exec(compile(script["imports"], "<replay>", "exec"), space)
        body = compile(script["body"], "<replay>", "exec")
        _seed(seed)
        try:
            with self._guarded(seconds), watch or contextlib.nullcontext():
                exec(body, space)
        except (Exception, SystemExit) as error:
            return space, error
        return space, None

    @contextlib.contextmanager
    def _guarded(self, seconds: float) -> Iterator[None]:
        with limited(seconds), self._effects.forbidden(), without_jit():
            yield

    def _run_with_warnings(
        self, script: ReplayScript, seconds: float, watch: Any = None
    ) -> tuple[Space, Any, list[Any]]:
        """Like `_run`, and also return the warnings that the product's own code has issued."""
        own, original = [], warnings.warn

        def warn(message: Any, category: Any = None, *rest: Any, **options: Any) -> None:
            if self._owners.of(sys._getframe(1).f_code.co_filename)[0] == PRODUCT:
                own.append(message if isinstance(message, Warning) else (category or UserWarning)(message))
            original(message, category, *rest, **options)

        with warnings.catch_warnings(record=True), mock.patch.object(warnings, "warn", warn):
            space, error = self._run(script, seconds, watch)
        return space, error, own

    def _record(self, script: ReplayScript) -> ReplayAnswer:
        lines: dict[str, set[int]] = defaultdict(set)
        try:
            found = self._measure(script, lines)
        except (Uncapturable, Forbidden) as error:
            found = {"reason": str(error)}
        except Overdue:
            found = {"reason": "it takes too long for a short test"}
        except Exception as error:
            found = {"reason": f"repeating it raises {readings.headline(error)}"}
        return {**found, "lines": {path: sorted(numbers) for path, numbers in lines.items()}}

    def _measure(self, script: ReplayScript, lines: dict[str, set[int]]) -> ReplayAnswer:
        self._run({**script, "body": ""}, _WATCHED)
        _seed(0)
        state, seeded, changeable, inner = process_state(), _states(), list[str](), InnerValues()
        with warnings.catch_warnings(record=True) as warned:
            space, error = self._run(script, _WATCHED, self._tracing(lines, changeable, inner))
        draws = [name for name, now in _states().items() if now != seeded.get(name)]
        if changeable:
            raise Uncapturable(changeable[0])
        if error is not None and not self._is_deliberate(error, script):
            raise error if isinstance(error, Exception) else Uncapturable("it exits")
        began = perf_counter()
        again, same_error, own_warnings = self._run_with_warnings(script, _PLAIN)
        found: ReplayAnswer = {
            "seconds": perf_counter() - began,
            "draws": draws,
            "warns": bool(warned),
            "message": _message(same_error),
            "inner_sums": inner.sums,
        }
        if changed_settings(state, process_state()) and not script["has_ranks"]:
            raise Uncapturable("it changes a setting of the process")
        if type(same_error) is not type(error):
            raise Uncapturable("it gives different results when repeated")
        if error is not None:
            is_always = not draws or type(self._run(script, _PLAIN, seed=1)[1]) is type(error)
            return {**found, "draws": [] if is_always else draws, "checks": [self._raising(error)]}
        perturbed = [self._run(script, _WATCHED, jittering(sign)) for sign in (1, -1)]
        if any(fault is not None for _, fault in perturbed):
            raise Uncapturable("rounding decides whether it raises")
        spaces = [space, again, *(each for each, _ in perturbed)]
        with self._guarded(_WATCHED):
            if "pair" in script:
                checks = recording.agreement(script["pair"], spaces)
            else:
                roots = self._steady_getters(space, script["roots"], lines)
                checks = list(recording.checks(readings.expressions(space, roots, self._owners), spaces))
        if warning := next(iter(own_warnings), None):
            with contextlib.suppress(Uncapturable):
                found["warning"] = self._raising(warning) | {"is_warning": True}
        return {**found, "checks": self._with_seeding(script, checks) if draws else checks}

    def _steady_getters(self, space: Space, roots: list[str], lines: dict[str, set[int]]) -> list[str]:
        """Add the getters that do not ask about the machine. Their lines count as the script's."""
        found = []
        for root in readings.with_getters(space, roots, self._owners):
            changeable: list[str] = []
            with contextlib.suppress(Exception):
                if root not in roots:
                    with self._tracing(lines, changeable, InnerValues()):
                        eval(root, space)
                found += [] if changeable else [root]
        return found

    def _with_seeding(self, script: ReplayScript, checks: list[ValueCheck]) -> list[ValueCheck]:
        """Mark the checks that depend on the seed. Many do not, as initial weights are often overwritten."""
        space, error = self._run(script, _PLAIN, seed=1)
        with self._guarded(_WATCHED):
            return [
                each | {"is_seeded": bool(error) or not recording.is_unchanged(each, space)}
                for each in checks
            ]

    def _is_deliberate(self, error: BaseException, script: ReplayScript) -> bool:
        """Whether a `raise` in the product caused the error, within the script's last statement."""
        frames = list(traceback.walk_tb(error.__traceback__))
        line = next(line for frame, line in frames if frame.f_code.co_filename == "<replay>")
        codes = (frame.f_code for frame, _ in reversed(frames))
        # These frames are a library's. It may be one that the product calls to check its input.
        below = list(itertools.takewhile(lambda code: self._owners.of(code.co_filename)[0] != PRODUCT, codes))
        is_check = not below or (len(below) < len(frames) and bool(_CHECKING.search(below[-1].co_name)))
        is_own = is_check and cpython.was_raised(error.__traceback__)
        return is_own and isinstance(error, Exception) and line in range(*script["last"])

    def _raising(self, error: Exception) -> ValueCheck:
        phrases = [] if machine.is_local(str(error)) else _PHRASE.findall(str(error).partition("\n")[0])
        # A later phrase may quote a value, so it is taken only if the first says too little.
        phrase = next((each for each in phrases if " " in each), phrases[0] if phrases else "")
        named = self._owners.named(type(error))
        return {
            "kind": "raises",
            "error": named,
            "words": _LOOSE_END.sub("", phrase.rpartition(" `")[0] if phrase.count("`") % 2 else phrase),
        }

    @contextlib.contextmanager
    def _tracing(
        self, lines: dict[str, set[int]], changeable: list[str], inner: InnerValues
    ) -> Iterator[None]:
        def on_own_call(frame: FrameType, path: str) -> Any:
            marks = lines[path]

            def on_line(frame: FrameType, event: str, result: Any) -> Any:
                marks.add(frame.f_lineno or 0)
                if event == "return":
                    inner.note_return(frame, result)
                return on_line

            return on_line(frame, "call", None)

        with machine.watching(self._owners, changeable, on_own_call):
            yield

    @contextlib.contextmanager
    def _watching(self, inner: InnerValues) -> Iterator[None]:
        """Sum up the variables of the mutated function."""

        def on_event(frame: FrameType, event: str, result: Any) -> Any:
            if event == "return":
                inner.note_return(frame, result)
            return on_event

        def on_call(frame: FrameType, *_: Any) -> Any:
            if frame.f_code.co_name != name or self._owners.of(frame.f_globals.get("__file__"))[0] == LIBRARY:
                return None
            frame.f_trace_lines = False
            return on_event

        name = self._job["function"]
        sys.settrace(on_call)
        try:
            yield
        finally:
            sys.settrace(None)

    def _compare(self, script: ReplayScript) -> ReplayAnswer:
        checks, inner = script["checks"], InnerValues()
        crashed: ReplayAnswer = {"failing": list(range(len(checks))), "crashes": True}
        try:
            watch = self._watching(inner) if "inner_sum" in script else None
            space, error, warned = self._run_with_warnings(script, _PLAIN + 20 * script["seconds"], watch)
            found: ReplayAnswer = {
                "is_reworded": _message(error) != script["message"],
                "is_changed_inside": any(each != script["inner_sum"] for each in inner.sums.values()),
            }
            if checks[0]["kind"] == "raises":
                name = checks[0]["error"]["text"].rpartition(".")[2]
                raised = warned if checks[0].get("is_warning") else [error]
                alike = (each for each in raised if any(base.__name__ == name for base in type(each).__mro__))
                is_same = any(checks[0]["words"] in str(each) for each in alike)
                return {"failing": [] if is_same else [0], **found}
            if error is not None:
                return crashed
            with self._guarded(_WATCHED):
                own = (check if check.get("rank", self._rank) == self._rank else None for check in checks)
                distances = [recording.distance(check, space) if check else readings.SAME for check in own]
        except (Overdue, Forbidden):
            return {"is_endless": True}
        except Exception:  # an import fails
            return crashed
        failing = [at for at, each in enumerate(distances) if each == readings.FAR]
        return {"failing": failing, "is_near": readings.NEAR in distances, **found}


def _message(error: BaseException | None) -> str:
    return _ADDRESS.sub("", str(error))[:500]


def _seed(seed: int) -> None:
    random.seed(seed)
    if numpy := sys.modules.get("numpy.random"):
        numpy.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(seed)


def _states() -> dict[str, Any]:
    found: dict[str, Any] = {"random": random.getstate()}
    if numpy := sys.modules.get("numpy.random"):
        found["numpy"] = pickle.dumps(numpy.get_state())
    if torch := sys.modules.get("torch"):
        found["torch"] = torch.default_generator.get_state()[:64].tolist()
    return found
