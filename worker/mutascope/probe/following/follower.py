"""Observes a test at the mutated expressions, where their functions end, and in the test."""

from __future__ import annotations

import builtins
import contextlib
import dis
import functools
import hashlib
import inspect
import pickle
import sys
from collections import Counter
from types import CodeType, FrameType
from typing import Any, Callable

from ..follow_protocol import FollowedFunction, FollowOrder, FollowResult
from ..isolation import project_path
from ..markers import take_marks
from ..protocol import SlotSetup
from ..system import open, os
from ..tracing.tracer import TraceFunction, is_library_frame
from . import effects, hooks, variables
from .differences import brief
from .input_sampler import InputSampler
from .known_words import KnownWords
from .log import (
    FILES,
    MOST_OBSERVATIONS,
    OUTPUT,
    RAISES,
    VALUE,
    Comparison,
    Place,
    Recording,
    has_samples,
    is_full,
)
from .parts import Reader

_SHOWN_ARGUMENTS = 8
#: The functions that compute gradients, by module, each with its public name. A test that calls one gets
#: what that returns, and not what the project's functions return within it.
_GRADIENT_FUNCTIONS = {
    "torch.autograd": {"grad": "torch.autograd.grad", "backward": "backward"},
    "torch._functorch.eager_transforms": {"grad_impl": "torch.func.grad"},
    "jax._src.api": {
        "grad_f": "jax.grad",
        "grad_f_aux": "jax.grad",
        "value_and_grad_f": "jax.value_and_grad",
    },
}

#: The name of a function, and its arguments.
_Call = tuple[str, dict[str, Any]]


class Follower(hooks.Hooks):
    def __init__(self, slot: SlotSetup, test_code: list[str], order: FollowOrder, is_last_job: bool) -> None:
        """`is_last_job` is false in a reused fork, whose tests start no process and write no file."""
        super().__init__(slot["folder"])
        self._slot, self._test_code, self._order, self._pid = slot, set(test_code), order, os.getpid()
        self._sites = {int(site): names for site, names in order["sites"].items()}
        self.sampler = InputSampler() if order.get("record") == "first" else None
        self._files, self._is_last_job = effects.WrittenFiles(), is_last_job
        if is_last_job:
            os.makedirs(self.marks, exist_ok=True)
            self._files.watch()
        self._log: Recording | Comparison | None = None
        self._libraries: set[Any] = set()
        #: The frame of the project's code that the test has called, while that runs.
        self._entry: FrameType | None = None
        #: The names and arguments of the followed functions that are running, the innermost last.
        self._calls: list[_Call] = []
        #: The followed functions that the test has run, with their globals, which the test can see too.
        self._ran: dict[int, tuple[CodeType, dict[str, Any]]] = {}
        self._work: Counter[Place] = Counter()
        self._known, self._environment, self._test_file = KnownWords([]), dict[str, str](), ""
        #: Whether a site has run that may change the settings of the process, and one that may set a seed.
        self._has_settings = self._has_seeds = False
        self.warnings: list[Any] = []

    def begin(self, test: str) -> None:
        """The empty key stands for the collection, in which only the sites are watched."""
        self._known = KnownWords(self._order["words"])
        self._log = Recording(self._known) if "record" in self._order else None
        if self._log is None:
            with contextlib.suppress(OSError):
                self._log = Comparison(self._load(test, "first"), self._load(test, "second"), self._known)
        self._entry, self._calls, self._ran, self.warnings = None, [], {}, []
        self._work, self._environment, self._test_file = Counter(), dict(os.environ), test.partition("::")[0]
        self._has_settings = self._has_seeds = False
        self.install()
        if test and self._log:
            sys.settrace(self._on_call)

    def end(self, test: str, reports: list[Any]) -> FollowResult:
        is_traced = sys.gettrace() == self._on_call
        sys.settrace(None)
        if jax := sys.modules.get("jax"):
            with contextlib.suppress(Exception):
                jax.effects_barrier()
        self._note(Place("test", "", "output"), {OUTPUT: effects.output(reports, self.warnings)})
        log, self._log = self._log, None
        self._entry, self._calls, self._ran = None, [], {}
        if not self._is_last_job:  # it would count as state that the test has left
            delattr(builtins, hooks.NAME)
        if self.sampler:
            self.sampler.end_test()
        if log is None or (test and not is_traced):
            return {}
        if isinstance(log, Comparison):
            sites = list(self._order["sites"])
            return {"differences": log.differences(sites), "obstacles": log.obstacles(sites)}
        with open(self._file(test, self._order["record"]), "wb") as file:
            pickle.dump(log.record(), file, 4)
        return {
            "sites": log.sites(),
            "elsewhere": take_marks(self.marks) if os.path.isdir(self.marks) else [],
        }

    def is_done_after(self, result: FollowResult) -> bool:
        """Whether a test's result has what the engine is looking for, so that no other test need run."""
        levels = {each["level"] for each in result.get("differences", ())}
        return "test" in levels or bool(levels and self._order.get("stops_at_any"))

    def _file(self, test: str, run: str) -> str:
        return os.path.join(
            self._order["folder"], f"{hashlib.sha256(ascii(test).encode()).hexdigest()[:24]}-{run}"
        )

    def _load(self, test: str, run: str) -> Any:
        with open(self._file(test, run), "rb") as file:
            return pickle.load(file)

    def observe(self, site: int, value: Any, frame: FrameType) -> None:
        if os.getpid() != self._pid:
            super().observe(site, value, frame)
            return
        names, is_statement = self._sites[site], str(site) in self._order["statements"]
        self._has_settings |= is_statement
        self._has_seeds |= is_statement and any("seed" in name for name in names)

        def state() -> dict[str, Any]:
            operands = variables.operands(frame, names) if names else {}
            return operands | self._settings() if is_statement else operands

        self._note(_site(site), {VALUE: value}, state)

    def _settings(self) -> dict[str, Any]:
        found = effects.settings(self._environment) if self._has_settings else {}
        return found | effects.random_states() if self._has_seeds else found

    def _note(
        self,
        place: Place,
        values: dict[str, Any],
        state: Callable[[], dict[str, Any]] = dict,
        call: _Call | None = None,
    ) -> None:
        """Observes `values`, and at some moments also `state`, which takes longer. It never raises."""
        log, call = self._log, call or (self._calls[-1] if self._calls else None)
        if log is None or (count := log.counts[place]) >= MOST_OBSERVATIONS:
            return
        describe = functools.partial(self._describe, call)
        with contextlib.suppress(Exception):
            reader = Reader(self._slot["folder"], has_samples(count))
            wanted = values | state() if is_full(count, self._work[place]) else values
            observation = {name: reader.read(value) for name, value in wanted.items()}
            self._work[place] += reader.work
            log.add(place, observation, describe)
            if reader.tracers:
                deferred, tracers = place._replace(is_deferred=True), reader.tracers
                names = {id(parts): name for name, parts in observation.items()}
                paths = [(names[id(parts)], path) for parts, path, _ in tracers]
                deliver = functools.partial(self._note_deferred, deferred, paths, describe)
                sys.modules["jax"].debug.callback(deliver, *(value for *_, value in tracers))

    def _note_deferred(
        self, place: Place, paths: list[tuple[str, str]], describe: Callable[[], str], *arrays: Any
    ) -> None:
        if (log := self._log) and log.counts[place] < MOST_OBSERVATIONS:
            with contextlib.suppress(Exception):
                reader = Reader(self._slot["folder"], has_samples(log.counts[place]))
                observation: dict[str, Any] = {}
                for (name, path), value in zip(paths, arrays):
                    observation.setdefault(name, {})[path] = reader.array(value)
                log.add(place, observation, describe)

    def _describe(self, call: _Call | None) -> str:
        """Writes a call such as `clip(x=5, limit=3)`."""
        if call is None:
            return ""
        reader = Reader(self._slot["folder"], with_samples=True)
        given = [(name, value) for name, value in call[1].items() if name not in ("self", "cls")]
        texts = [
            f"{name}={brief(reader.read(value), self._known)}" for name, value in given[:_SHOWN_ARGUMENTS]
        ]
        return f"{call[0]}({', '.join(texts)}{', ...' if given[_SHOWN_ARGUMENTS:] else ''})"

    def _on_call(self, frame: FrameType, event: str, _: Any) -> TraceFunction | None:
        home = frame.f_globals.get("__file__")
        if type(home) is str and home in self._libraries:
            return None
        code = frame.f_code
        path = None if code.co_filename.startswith("<") else project_path(code.co_filename)
        if path is None:
            if frame.f_globals.get("__name__") in _GRADIENT_FUNCTIONS:
                name = _gradient_function(frame)
                is_called_by_test = name and self._entry is None and os.getpid() == self._pid
                return self._watch_call(frame, (name, {}), None) if is_called_by_test else None
            is_ours = frame.f_globals.get("__package__") == __package__
            if is_ours or is_library_frame(code.co_filename, home, self._slot["root"]):
                self._libraries.add(home)
            return None
        if code.co_name == "__del__" or os.getpid() != self._pid:  # it runs whenever garbage is collected
            return None
        frame.f_trace_lines = False
        if code.co_name != "<module>":  # a file that only has constants may be one with private settings
            self._known.files.add(code.co_filename)
        followed = self._order["functions"].get(path, {}).get(f"{code.co_firstlineno} {code.co_name}")
        if path in self._test_code and not followed:
            return self._watch_test_code(frame, path)
        if followed is None and self._entry is not None:
            return None
        given = variables.arguments(frame)
        return self._watch_call(frame, (_name(code, given), given), followed)

    def _watch_test_code(self, frame: FrameType, path: str) -> TraceFunction | None:
        """The project may call the test's own file too, as a decorator calls a test or a loop a callback."""
        outer = self._entry
        is_within_call = outer and (path != self._test_file or _gradient_function(outer))
        if is_within_call or frame.f_code.co_name.startswith("<"):
            return None
        self._entry = None

        def on_event(frame: FrameType, event: str, _: Any) -> TraceFunction:
            if event == "return":
                self._note(
                    Place("test", frame.f_code.co_name, "variables"), {}, lambda: variables.seen_by(frame)
                )
                self._entry = outer
            return on_event

        return on_event

    def _watch_call(self, frame: FrameType, call: _Call, followed: FollowedFunction | None) -> TraceFunction:
        given, kind = call[1], "item" if frame.f_code.co_flags & inspect.CO_GENERATOR else "call"
        frame.f_trace_lines = False
        # A changed default is the function's own, and the caller does not see it.
        passed = {name: given[name] for name in given if not (followed and name in followed["parameters"])}
        is_entry, error = self._entry is None, None
        is_sampled = bool(followed and self.sampler and self.sampler.enter(followed["name"], frame))
        if is_entry:
            self._entry = frame
            self._files.take()
        if followed:
            self._calls.append(call)
            self._ran[id(frame.f_code)] = frame.f_code, frame.f_globals
            for name, site in followed["parameters"].items():
                self._note(_site(site), {VALUE: given.get(name)})

        def on_event(frame: FrameType, event: str, argument: Any) -> TraceFunction:
            nonlocal error
            if event == "exception":
                error = argument[1]
            elif event == "return":
                outcome = (
                    {RAISES: error}
                    if error and argument is None and _has_raised(frame)
                    else {VALUE: argument}
                )
                error = None
                if followed:
                    self._leave(frame, followed, outcome, is_sampled)
                    if not is_entry:  # otherwise the test sees the same
                        self._note(Place("function", followed["name"], kind), outcome, lambda: passed)
                    del self._calls[-1:]
                if is_entry:
                    self._entry = None
                    if frame.f_code.co_name != "<module>":
                        outcome[FILES] = self._files.take()
                        place = Place("test", call[0], kind, is_indirect=_is_indirect(frame, given))
                        self._note(place, outcome, lambda: self._globals() | passed, call)
            return on_event

        return on_event

    def _leave(
        self,
        frame: FrameType,
        followed: FollowedFunction,
        outcome: dict[str, Any],
        is_sampled: bool,
    ) -> None:
        if self.sampler and is_sampled:
            self.sampler.sample(followed["name"], frame)
        if followed["body"] is not None:
            self._note(_site(followed["body"]), outcome, lambda: variables.local_variables(frame))

    def _globals(self) -> dict[str, Any]:
        found = self._settings()
        for code, space in self._ran.values():
            named = variables.named_globals(code, space).items()
            found.update((f"{space.get('__name__')}.{name}", value) for name, value in named)
        return found


def _gradient_function(frame: FrameType) -> str:
    return _GRADIENT_FUNCTIONS.get(frame.f_globals.get("__name__", ""), {}).get(frame.f_code.co_name, "")


def _site(number: int) -> Place:
    return Place("expression", str(number), "site")


def _name(code: CodeType, given: dict[str, Any]) -> str:
    if "self" not in given:
        return code.co_name
    owner = type(given["self"]).__name__
    return owner if code.co_name == "__init__" else f"{owner}.{code.co_name}"


def _is_indirect(frame: FrameType, given: dict[str, Any]) -> bool:
    """Whether a method of another object stands between a method and the project's code that led to it."""
    caller = frame.f_back if "self" in given else None
    while caller and project_path(caller.f_code.co_filename) is None:
        if caller.f_code.co_varnames[:1] == ("self",) and caller.f_locals.get("self") is not given["self"]:
            return True
        caller = caller.f_back
    return False


def _has_raised(frame: FrameType) -> bool:
    """The tracer gets the same event whether a function returns None or an exception leaves it."""
    return not dis.opname[frame.f_code.co_code[frame.f_lasti]].startswith(("RETURN", "YIELD", "RESUME"))
