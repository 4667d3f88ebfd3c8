"""Calls the functions that no test calls, so that `capture` sees a call of each.

The arguments come from docstring examples, from the project's own calls and from `guesses`.
"""

from __future__ import annotations

import ast
import contextlib
import doctest
import functools
import importlib
import inspect
import os
import re
import sys
import textwrap
from collections.abc import Iterator
from time import monotonic
from types import FunctionType, ModuleType
from typing import Any, Callable, NamedTuple, Protocol

from ..fix_protocol import CaptureOrder
from ..replay import readings
from ..replay.callees import EXAMPLE, PRODUCT, FileOwners, is_module, layers, signature_of
from ..replay.effects import Effects, Forbidden
from ..replay.library_values import start_jax
from ..replay.limits import Overdue, limited
from .guesses import SHAPES, Guesses, Shape

#: The seconds for one call, for all attempts on one function, and for importing a module.
_CALL, _FUNCTION, _IMPORT = 0.5, 2.0, 20.0
#: How many working calls of a function are captured, and how many objects of a class are tried.
_KEPT, _OBJECTS = 2, 3
_BLOCK = re.compile(r"(?m)(?:code-block:: *py\w*|::|```py\w*) *\n+(( +)\S.*(?:\n+\2.*)*)")
_OPERATORS = ("__call__", "__len__", "__getitem__", "__iter__", "__repr__", "__str__", "__contains__")


class Recorder(Protocol):
    """The part of `Capture` that is used here."""

    #: The paths and first lines of the functions that have run, and of those with a captured call.
    entered: set[tuple[str, int]]
    captured: set[tuple[str, int]]

    def objects(self, kind: type) -> list[Any]: ...

    def recording(self, receiver: Any = None) -> contextlib.AbstractContextManager[None]: ...

    def skip(self, name: str, path: str, line: int, reason: str) -> None: ...


class _Target(NamedTuple):
    path: str
    line: int
    name: str
    #: The class or module that has it.
    owner: Any
    function: FunctionType

    @property
    def is_private(self) -> bool:
        return self.name[0] == "_" and self.name != "__init__" and self.name not in _OPERATORS


class UntestedCalls:
    def __init__(
        self,
        order: CaptureOrder,
        recorder: Recorder,
        owners: FileOwners,
        effects: Effects,
        begin: Callable[[str], None],
    ) -> None:
        self._order, self._recorder, self._owners, self._effects = order, recorder, owners, effects
        self._begin, self._guesses = begin, Guesses(self._passed, self._keep)
        self._kept: list[Any] = []
        self._space: dict[str, Any] = {"__name__": "example", "__file__": EXAMPLE, "kept": self._kept}
        #: Why the last attempt failed.
        self._fault = ""

    def run(self) -> None:
        start_jax()
        self._effects.divert_open_files()
        end = monotonic() + self._order["seconds"]
        targets = [target for path in self._order["functions"] for target in self._targets(path)]
        for alias, name in {"torch": "torch", "np": "numpy", "jax": "jax", "jnp": "jax.numpy"}.items():
            self._space[alias] = sys.modules.get(name)
        documented = {each.function: each for each in targets} | {each.owner: each for each in targets}
        for thing, target in documented.items():
            if monotonic() < end:
                self._begin(target.name)
                self._run_examples(inspect.getdoc(thing) or "", target)
        for target in sorted(targets, key=lambda each: each.is_private):
            # A private function is better tested through a public one that calls it.
            done = self._recorder.entered if target.is_private else self._recorder.captured
            if (target.path, target.line) not in done and monotonic() < end:
                self._begin(target.name)
                self._call(target)

    def _targets(self, path: str) -> Iterator[_Target]:
        lines = self._order["functions"][path]
        self._begin(path)
        if not lines or not (module := self._module(path)):
            for line in lines:
                self._recorder.skip(
                    path, path, line, f"its module cannot be imported by itself: {self._fault}"
                )
            return
        classes = [
            each
            for each in vars(module).values()
            if isinstance(each, type) and each.__module__ == module.__name__
        ]
        for owner in (module, *classes):
            for name, member in list(vars(owner).items()):
                own = (
                    each for each in layers(member) if self._owners.of(each.__code__.co_filename)[1] == path
                )
                for function in list(own)[-1:]:
                    is_callable = name[:2] != "__" or name in (*_OPERATORS, "__init__")
                    if is_callable and function.__code__.co_firstlineno in self._order["ways"][path]:
                        yield _Target(path, function.__code__.co_firstlineno, name, owner, function)

    def _module(self, path: str) -> ModuleType | None:
        for module in list(sys.modules.values()):
            if self._owners.of(getattr(module, "__dict__", {}).get("__file__"))[1] == path:
                return module
        whole = os.path.join(self._owners.root, path).removesuffix(".py").removesuffix("/__init__")
        relative = (os.path.relpath(whole, os.path.realpath(entry)).split("/") for entry in sys.path)
        names = sorted((parts for parts in relative if all(map(str.isidentifier, parts))), key=len)
        self._fault = "it is not on the tests' import path"
        for parts in names[:1]:
            # No test has run this module's top level, which may be a script's.
            with (
                self._trying(),
                limited(_IMPORT, waits_for_imports=False),
                self._effects.forbidden(on_import=True),
            ):
                return importlib.import_module(".".join(parts))
        return None

    def _run_examples(self, docstring: str, target: _Target) -> None:
        try:
            sources = [each.source for each in doctest.DocTestParser().get_examples(docstring)]
        except ValueError:
            sources = []
        for block in () if sources else _BLOCK.finditer(docstring):
            with contextlib.suppress(SyntaxError):
                sources += map(ast.unparse, ast.parse(textwrap.dedent(block[1])).body)
        function: Any = target.function
        package = function.__module__.partition(".")[0]
        space = {
            package: sys.modules.get(package),
            **self._space,
            **function.__globals__,
            "__file__": EXAMPLE,
        }
        space["__name__"] = "example"
        for source in sources:
            with self._trying(), self._guarded(), self._recorder.recording():
                exec(source, space)

    def _call(self, target: _Target) -> None:
        self._fault = "it was not reached"
        member = inspect.getattr_static(target.owner, target.name)
        if isinstance(target.owner, ModuleType) or isinstance(member, (staticmethod, classmethod)):
            is_autograd = target.name in ("forward", "backward") and hasattr(target.owner, "apply")
            described = getattr(target.owner, "forward" if is_autograd else target.name)
            callee = f"{self._keep(target.owner)}.{'apply' if is_autograd else target.name}"
            if is_autograd:  # the caller does not pass `ctx`
                described = described.__get__(object())
            for source in self._working(callee, described):
                if hasattr(described, "cache_clear"):  # the attempt has filled its cache
                    described.cache_clear()
                self._record(source)
        elif target.name == "__init__":
            for source in self._constructions(target.owner):
                self._record(source)
        else:
            self._call_method(target)
        if (target.path, target.line) not in self._recorder.captured:
            name = target.function.__qualname__
            self._recorder.skip(
                name, target.path, target.line, f"no test calls it, and with guessed arguments {self._fault}"
            )

    def _call_method(self, target: _Target) -> None:
        """Call a method on an object that a test has used, or else on a new one after its other methods."""
        receivers = self._recorder.objects(target.owner)
        if not receivers:
            receivers = list(
                filter(lambda each: each is not None, map(self._record, self._constructions(target.owner)))
            )
            for receiver in receivers:
                self._use_other_methods(receiver, target)
        for receiver in receivers:
            self._use(receiver, target.name)

    def _use_other_methods(self, receiver: Any, target: _Target) -> None:
        members = vars(target.owner).items()
        for name in [name for name, member in members if type(member) is FunctionType and name[0] != "_"][:6]:
            if name != target.name and not re.match("reset|clear|close", name):
                self._use(receiver, name)

    def _use(self, receiver: Any, name: str) -> None:
        on = self._keep(receiver)
        if isinstance(inspect.getattr_static(type(receiver), name), (property, functools.cached_property)):
            self._record(f"{on}.{name}", receiver)
            return
        method = getattr(receiver, name)
        callee = on if name == "forward" and is_module(receiver) else f"{on}.{name}"
        # A method that raises here may still work within a training loop, so its first guess is captured too.
        first = (f"{callee}({each})" for each in self._guesses.arguments(method, SHAPES[0]))
        for source in self._working(callee, method) or [next(first, "None")]:
            self._record(source, receiver)

    def _constructions(self, kind: type) -> list[str]:
        subclasses: list[type] = kind.__subclasses__()
        kinds = [kind, *(each for each in subclasses if self._owners.home(each) == PRODUCT)]
        found = []
        for each in [each for each in kinds if not inspect.isabstract(each)][:_OBJECTS]:
            callee = self._keep(each)
            found += self._working(callee, each) or self._with_an_option(callee, each)
        return found[:_OBJECTS]

    def _with_an_option(self, callee: str, kind: type) -> list[str]:
        """Some constructors refuse their own defaults, so pass one more argument that the project passes."""
        first = next(self._guesses.arguments(kind, SHAPES[0]), "")
        with contextlib.suppress(TypeError, ValueError):
            for each in signature_of(kind).parameters.values():
                raised = [str(each.default + 1)] if type(each.default) is int else []
                for value in (
                    [*self._passed(kind.__name__, each.name), *raised]
                    if each.default is not each.empty
                    else ()
                ):
                    source = f"{callee}({first and first + ', '}{each.name}={value})"
                    if self._works(source):
                        return [source]
        return []

    def _working(self, callee: str, described: Any) -> list[str]:
        """Return calls that neither raise nor give NaN, each with arrays of another shape."""
        found: list[str] = []
        tried: set[str] = set()
        end = monotonic() + _FUNCTION

        def sources(shape: Shape) -> Iterator[str]:
            for arguments in self._guesses.arguments(described, shape):
                if monotonic() > end or f"{callee}({arguments})" in found:
                    return
                if arguments not in tried:
                    tried.add(arguments)
                    yield f"{callee}({arguments})"

        for shape in SHAPES:
            if len(found) < _KEPT and (source := next(filter(self._works, sources(shape)), "")):
                found.append(source)
        return found

    def _works(self, source: str) -> bool:
        with self._trying(), self._guarded():
            values = (readings.reading(self._evaluate(source)) or {}).get("values", ())
            return all(each == each for each in values)
        return "process group" in self._fault  # the replay can give it one

    def _record(self, source: str, receiver: Any = None) -> Any:
        with self._trying(), self._guarded(), self._recorder.recording(receiver):
            return self._evaluate(source)
        return None

    def _evaluate(self, source: str) -> Any:
        result = eval(source, self._space)
        if inspect.isgenerator(result):
            with contextlib.closing(result):  # its `finally` must run while effects are forbidden
                next(result, None)
        elif type(result).__name__ == "_GeneratorContextManager":
            with result:
                pass
        elif type(result) is FunctionType and "<locals>" in result.__qualname__:
            for arguments in self._guesses.arguments(result, SHAPES[0]):
                with contextlib.suppress(Exception):
                    return eval(f"{self._keep(result)}({arguments})", self._space)
        return result

    @contextlib.contextmanager
    def _guarded(self) -> Iterator[None]:
        with limited(_CALL), self._effects.forbidden(on_import=True):
            yield

    @contextlib.contextmanager
    def _trying(self) -> Iterator[None]:
        try:
            yield
        except Forbidden as effect:
            self._fault = str(effect)
        except Overdue:
            self._fault = "it takes too long"
        except (Exception, SystemExit) as error:
            self._fault = f"it raises {readings.headline(error)}"

    def _keep(self, thing: Any) -> str:
        at = next((at for at, each in enumerate(self._kept) if each is thing), len(self._kept))
        self._kept[at : at + 1] = [thing]
        return f"kept[{at}]"

    def _passed(self, function: str, parameter: str) -> list[str]:
        return self._order["passed"].get(function, {}).get(parameter, [])
