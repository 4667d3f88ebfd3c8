"""Captures the calls by which tests reach the files with survivors, and sends them to the engine."""

from __future__ import annotations

import contextlib
import inspect
import json
import math
import sys
from collections import Counter
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from time import monotonic
from types import CodeType, FrameType, FunctionType
from typing import Any, NamedTuple

import pytest

from ..channel import Channel
from ..compat.torch_internals import MODULE_CALLS
from ..fix_protocol import CaptureEntry, CaptureOrder
from ..replay import callees
from ..replay.callees import LIBRARY, PRODUCT, TESTS, Callee, FileOwners, Uncapturable
from ..replay.effects import Effects
from ..replay.library_values import without_jit
from .describer import Describer
from .recipes import PLAIN, Recipe, Recipes, Use
from .untested import UntestedCalls

#: Limits on the calls of one function: examined per test, kept per test, and kept in total.
_LOOKED_AT, _PER_TEST, _PER_FUNCTION = 24, 4, 48
#: A repeated call is recorded again when its count reaches one of these.
_REPEATS = (1, 4, 16, 64, 256)
#: A test that has made calls is stopped after this long, since a long training loop only repeats them.
_TEST_SECONDS = 3.0


class _Origin(NamedTuple):
    """The file and the class of the test that makes a call."""

    path: str = ""
    owner: str = ""


@dataclass
class _Open:
    frame: FrameType
    use: Use | None = None
    first: Any = None
    #: True if a test made the call directly, and not through other code of the project.
    is_outer: bool = False
    runs_product: bool = False
    is_wanted: bool = False


class Capture:
    """A pytest plugin. After the last of the job's `tests`, it calls the functions that they left out."""

    def __init__(
        self, channel: Channel, root: str, test_code: list[str], order: CaptureOrder, tests: int
    ) -> None:
        self._channel, self._order, self._owners = channel, order, FileOwners(root, test_code)
        self._wanted, self._tests_left = order["functions"], tests
        self._recipes, self._effects = Recipes(), Effects(root)
        self._stack: list[_Open] = []
        self._callees: dict[tuple[CodeType, type], Callee | None] = {}
        #: For each nested function that a call has returned: the result, and the field of it that holds it.
        self._returned: dict[CodeType, tuple[Any, str]] = {}
        self._in_test: Counter[object] = Counter()
        self._in_all: Counter[object] = Counter()
        self._sent: set[object] = set()
        self._item: Any = None
        self._origin = _Origin()
        #: The first and the latest object of each class that a new test could build.
        self._objects: dict[type, list[tuple[Any, _Origin]]] = {}
        self._end = self._end_of_test = math.inf
        self.entered: set[tuple[str, int]] = set()
        self.captured: set[tuple[str, int]] = set()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection(self) -> Generator[None, Any, None]:
        with self.recording():
            yield
        self._end = monotonic() + self._order["seconds"]

    def pytest_runtest_setup(self) -> None:
        if monotonic() > self._end:
            pytest.skip("The time for capturing calls is up.")

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: Any) -> Generator[None, Any, None]:
        self._effects.watch_torch()
        owner = getattr(getattr(item, "cls", None), "__name__", "")
        self._item = item
        with self._recording(_Origin(self._owners.of(str(item.path))[1], owner)):
            yield
        self._item, self._tests_left = None, self._tests_left - 1
        self._channel.send({"event": "searched", "path": list(filter(None, sys.path))})
        if not self._tests_left:
            with without_jit(), self._effects.sockets_diverted():
                UntestedCalls(self._order, self, self._owners, self._effects, self._begin).run()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self) -> Generator[None, Any, None]:
        self._end_of_test = monotonic() + _TEST_SECONDS
        yield
        self._end_of_test = math.inf

    def _begin(self, name: str) -> None:
        self._channel.send({"event": "begin", "key": name, "id": name})

    def objects(self, kind: type) -> list[Any]:
        kinds = sorted(
            (each for each in self._objects if issubclass(each, kind)), key=lambda each: each is not kind
        )
        return [thing for each in kinds[:2] for thing, _ in self._objects[each]]

    def recording(self, receiver: Any = None) -> contextlib.AbstractContextManager[None]:
        """Capture calls outside a test. Those on a test's object count as that test's."""
        origins = (origin for thing, origin in self._objects.get(type(receiver), ()) if thing is receiver)
        return self._recording(next(origins, _Origin()))

    def skip(self, name: str, path: str, line: int, reason: str) -> None:
        entry: CaptureEntry = {"name": name, "path": path, "line": line, "reason": reason}
        self._channel.send({"event": "call", "entry": entry})

    @contextlib.contextmanager
    def _recording(self, origin: _Origin) -> Iterator[None]:
        self._origin, self._in_test, self._stack = origin, Counter(), []
        with without_jit():
            sys.settrace(self._on_call)
            try:
                yield
            finally:
                sys.settrace(None)

    def _on_call(self, frame: FrameType, *_: Any) -> Any:
        with contextlib.suppress(Exception):
            entry = self._enter(frame)
            if entry is None:
                return None
            if entry.is_outer and self._in_test and monotonic() > self._end_of_test:
                self._end_of_test = math.inf
                pytest.skip("The test has shown enough calls.")
            self._stack.append(entry)
            frame.f_trace_lines = False
            return self._on_event
        return None

    def _on_event(self, frame: FrameType, event: str, result: Any) -> Any:
        if event == "return" and self._stack and self._stack[-1].frame is frame:
            with contextlib.suppress(Exception):
                self._leave(self._stack.pop(), result)
        return self._on_event

    def _enter(self, frame: FrameType) -> _Open | None:
        whose, path = self._owners.of(frame.f_globals.get("__file__"))
        outer = self._stack[0] if self._stack and self._stack[0].is_outer else None
        caller = self._owners.of(frame.f_back.f_globals.get("__file__"))[0] if frame.f_back else LIBRARY
        code = frame.f_code
        if (whose == TESTS and code.co_name != "__init__") or (whose == caller == LIBRARY and outer):
            return None
        if code.co_name == "__del__":
            return None
        if whose == LIBRARY and caller == LIBRARY and code.co_name not in MODULE_CALLS:
            return None
        if not code.co_flags & inspect.CO_NEWLOCALS or code.co_name in ("<listcomp>", "<genexpr>"):
            return None
        is_wanted = whose == PRODUCT and path in self._wanted
        if is_wanted:
            self.entered.add((path, code.co_firstlineno))
        if outer:
            outer.runs_product |= whose == PRODUCT
            outer.is_wanted |= is_wanted
        is_sought = is_wanted and code.co_firstlineno in self._wanted[path] and self._may_look(code)
        if outer and not is_sought and code.co_name != "__init__":
            return None
        if frame.f_trace is not None:  # a generator is being resumed
            return _Open(frame, None, frame.f_locals.get("self"), whose == PRODUCT and not self._stack)
        positional, keywords = callees.given(frame)
        first = positional[0] if positional else None
        # Also capture a library's method if one of the project's classes inherits it.
        is_ours = whose == PRODUCT or (
            self._owners.home(type(first)) == PRODUCT
            and code.co_varnames[:1] == ("self",)
            and self._callee(frame, first) is not None
        )
        if not is_ours and code.co_name != "__init__":
            return None
        entry = _Open(frame, None, first, is_ours and not self._stack, whose == PRODUCT, is_sought)
        if entry.is_outer:
            entry.is_wanted, self._effects.found = is_wanted, ""
            # A private method that a library calls back, such as a gradient hook, is no call of the test's.
            if caller == LIBRARY and code.co_name.startswith("_") and not code.co_name.startswith("__"):
                return entry
        if callee := self._callee(frame, first):
            entry.use = self._use(entry, callee, positional, keywords)
        elif code in self._returned:
            entry.first, field = self._returned[code]
            function = getattr(entry.first, field) if field else entry.first
            entry.use = self._use(entry, Callee(field or "__call__", function), positional, keywords)
        return entry if is_ours else None

    def _may_look(self, code: CodeType) -> bool:
        self._in_test[code] += 1
        return self._in_test[code] <= _LOOKED_AT

    def _callee(self, frame: FrameType, first: Any) -> Callee | None:
        key = frame.f_code, first if issubclass(type(first), type) else type(first)
        if key not in self._callees:
            self._callees[key] = callees.find(frame.f_code, frame.f_globals, first)
        return self._callees[key]

    def _use(
        self, entry: _Open, callee: Callee, positional: tuple[Any, ...], keywords: dict[str, Any]
    ) -> Use | None:
        use = Use(callee, positional[callee.hidden :], keywords)
        if entry.frame.f_code.co_name == "__init__" and callee.owner:
            if self._recipes.get(entry.first):  # a base class's constructor
                return None
            self._recipes.start(entry.first).origins.append(use)
        elif callee.owner is None:
            recipe = self._recipes.get(entry.first) or Recipe(id(entry.first), type(entry.first))
            recipe.look(entry.first, by_test=entry.is_outer and bool(recipe.origins))
            return Use(callee, use.positional, keywords, recipe.frozen())
        return use

    def _leave(self, entry: _Open, result: Any) -> None:
        use, recipe = entry.use, self._recipes.get(entry.first)
        if use and entry.is_outer and entry.runs_product:
            if use.receiver and recipe and use.callee.how != "get" and not self._effects.found:
                use = recipe.add(Use(use.callee, use.positional, use.keywords))
            self._note_result(use, result)
        if recipe:
            recipe.look(entry.first, by_test=False)
        if use and entry.is_wanted and use.times in _REPEATS:
            is_built = entry.frame.f_code.co_name == "__init__"
            self._send(entry, use, recipe if is_built else self._recipes.get(result))

    def _note_result(self, use: Use, result: Any) -> None:
        """Remember this call as the way in which a new test can get an object like `result`."""
        kind = type(result)
        is_plain = kind in (*PLAIN, list, tuple, dict) or hasattr(kind, "dtype")
        if is_plain or use.callee.how not in ("call", "get"):
            return
        recipe = self._recipes.get(result)
        is_receiver = use.receiver and recipe and use.receiver.identity == recipe.identity
        if is_receiver or any(each is result for each in (*use.positional, *use.keywords.values())):
            return
        if issubclass(kind, type) or (recipe and (recipe.steps or len(recipe.origins) > 1)):
            return
        if kind is FunctionType:
            if "<locals>" not in result.__qualname__:
                return
            self._returned[result.__code__] = result, ""
        for field in getattr(
            kind, "_fields", ()
        ):  # such as the `init` and `update` of an optax transformation
            if type(getattr(result, field)) is FunctionType:
                self._returned[getattr(result, field).__code__] = result, field
        (recipe or self._recipes.start(result)).origins.insert(0, use)

    def _send(self, entry: _Open, use: Use, made: Recipe | None) -> None:
        """Send the call to the engine, unless it has enough like it. `made` is the object that it built."""
        owner = use.receiver.kind if use.receiver else use.callee.owner
        key = owner, use.callee.name, entry.is_outer
        self._in_test[key, "looked"] += 1
        is_full = self._in_test[key] >= _PER_TEST or self._in_all[key] >= _PER_FUNCTION
        if is_full or self._in_test[key, "looked"] > _LOOKED_AT:
            return
        code, path = entry.frame.f_code, self._owners.of(entry.frame.f_globals.get("__file__"))[1]
        name = ".".join(filter(None, (getattr(owner, "__name__", code.co_name), use.callee.name)))
        message: CaptureEntry = {"name": name, "path": path, "line": code.co_firstlineno}
        message |= {"is_outer": entry.is_outer, "test": self._origin.path, "test_class": self._origin.owner}
        try:
            if self._effects.found:
                raise Uncapturable(self._effects.found)
            message["call"] = self._describer().call(use)
            self.captured.add((path, code.co_firstlineno))
            if use.receiver or (code.co_name == "__init__" and entry.is_outer):
                self._keep(entry.first)
            fingerprint = json.dumps(_without_identities(message["call"]))
            with contextlib.suppress(Exception):
                if made and entry.is_outer and not use.receiver:
                    message["stepper"] = self._describer().stepper(made, use)
        except Exception as error:
            is_ours = isinstance(error, Uncapturable)
            fingerprint = message["reason"] = str(error) if is_ours else "its arguments cannot be read"
        if (key, fingerprint) not in self._sent:
            self._sent.add((key, fingerprint))
            self._in_test[key] += 1
            self._in_all[key] += 1
            self._channel.send({"event": "call", "entry": message})

    def _describer(self) -> Describer:
        given = getattr(self._item, "funcargs", None) or {}
        recipes = {name: self._recipes.get(value) for name, value in given.items()}
        fixtures = {recipe.identity: name for name, recipe in recipes.items() if recipe}
        return Describer(self._owners, self._recipes, self._origin.path, fixtures)

    def _keep(self, thing: Any) -> None:
        kept = self._objects.setdefault(type(thing), [])
        if all(thing is not each for each, _ in kept):
            kept[1:] = [(thing, self._origin)]


def _without_identities(value: Any) -> Any:
    """Remove the fields that differ between equal calls, so that duplicates can be recognised."""
    if isinstance(value, dict):
        varying = ("identity", "owners", "options")
        return {name: _without_identities(item) for name, item in value.items() if name not in varying}
    return list(map(_without_identities, value)) if isinstance(value, list) else value
