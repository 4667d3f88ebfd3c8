"""One test, with the helpers, fixtures and set-up code that it reaches."""

import ast
from collections.abc import Iterator
from functools import cached_property

from mutascope.lint.analysis.fixtures import Fixtures, fixture_mark
from mutascope.lint.analysis.names import AssignedValue, ExternalName, NameOrigin, NameResolver, Target
from mutascope.lint.collection.facts import FactsCache, Unit
from mutascope.syntax.queries import argument, as_call, last_name, strings
from mutascope.syntax.scopes import CodeScope

_CLASS_HOOKS = (
    "setUp", "setUpClass", "asyncSetUp", "setup", "setup_method", "setup_class",
    "tearDown", "tearDownClass", "asyncTearDown", "teardown", "teardown_method", "teardown_class",
    "__init__", "pytestmark",
)  # fmt: skip
_MODULE_HOOKS = (
    "setUpModule", "setup_module", "setup_function", "tearDownModule", "teardown_module", "teardown_function",
    "pytestmark",
)  # fmt: skip
_PLAIN_BASES = ("object", "unittest.", "abc.", "typing.")
_OF_TEST_CASE = frozenset({"skipTest", "subTest", "addCleanup", "enterContext", "setUp", "tearDown", "id"})


class CollectedTest:
    def __init__(
        self,
        id: str,
        function: CodeScope,
        owners: list[CodeScope],
        module: CodeScope,
        tools: tuple[NameResolver, FactsCache, Fixtures],
    ) -> None:
        self.id = id
        #: Where the test is defined. An inherited test may be collected in another file.
        self.path, self.line = function.file.path, function.line
        self.function, self.module = function, module
        #: The classes in the test's id, outermost first: `A` and `B` for `test_x.py::A::B::test_y`.
        self.owners = owners
        self._names, self._units, self._fixtures = tools
        #: The test's class and those of its bases that are test code.
        self.classes = self._names.classes(owners[-1]) if owners else []

    @cached_property
    def checks_nothing(self) -> bool:
        return not any(self._checks_of(unit) for unit in self.walk())

    @cached_property
    def checks(self) -> frozenset[tuple[str, int]]:
        """The path and first line of every check in the test, its helpers and its fixtures."""
        return frozenset((_path(unit), line) for unit in self.walk() for line in self._checks_of(unit))

    @cached_property
    def code(self) -> list[tuple[str, ast.AST]]:
        """The test function first, then its helpers, fixtures, set-up and the constants that they name."""
        found: list[tuple[str, ast.AST]] = []
        for unit in self.walk():
            if isinstance(unit, AssignedValue):
                found.append((_path(unit), unit.scope.body.statement(unit.node)))
            elif unit in self.classes or unit in self.owners:  # leave out the other tests of the class
                found += ((_path(unit), decorator) for decorator in unit.decorators)
            elif unit.parent:
                found.append((_path(unit), unit.node))
        return found

    def walk(self, seen: set[Unit] | None = None) -> Iterator[Unit]:
        """Yield all the code that the test reaches, the nearest first, skipping what is in `seen`."""
        seen = set() if seen is None else seen
        seen.add(self.function)
        queue: list[Unit] = [self.function]
        for unit in queue:
            yield unit
            for target in self._next(unit):
                if not isinstance(target, ExternalName) and target not in seen:
                    seen.add(target)
                    queue.append(target)

    def _next(self, unit: Unit) -> Iterator[Target]:
        names, facts = self._names, self._units.facts(unit)
        yield from facts.named
        asked = list(facts.fixtures)
        if isinstance(unit, CodeScope):
            # If a class or a module is passed around, any of its members may be called.
            if not unit.parent:
                yield from unit.definitions
            elif unit.is_class and unit not in self.classes and unit not in self.owners:
                yield from (each for name in unit.bindings for each in names.member(unit, name))
            if owner := self._owner_of(unit):
                yield from (each for name in facts.attributes for each in names.attribute(owner, name))
                for base in names.classes(owner) if facts.inherited else ():
                    yield from (each for name in facts.inherited for each in names.member(base, name))
            if unit is self.function or fixture_mark(names, unit):
                asked += (each.arg for each in unit.parameters if each.arg not in self._parametrized)
        for name in asked:
            yield from self._fixtures.named(name, self._places)
        if unit is self.function:
            yield from (*self.classes, *self.owners)
            for owner in self.owners:
                yield from (each for name in _CLASS_HOOKS for each in names.attribute(owner, name))
            hooks = (name for name in _MODULE_HOOKS if name in self.module.bindings)
            yield from (each for name in hooks for each in names.member(self.module, name))
            yield from self._fixtures.automatic(self._places)

    def _owner_of(self, function: CodeScope) -> CodeScope | None:
        """Return the class of the function's `self`. For a plain function, that is the test's class."""
        owner = function.owner
        return self.owners[-1] if self.owners and (owner is None or owner in self.classes) else owner

    def _checks_of(self, unit: Unit) -> list[int]:
        facts = self._units.facts(unit)
        lines = [check.start for check in facts.checks]
        if isinstance(unit, CodeScope) and self.has_unread_base and self._owner_of(unit) is self.owners[-1]:
            for name, line in facts.attributes.items():
                is_unread = name not in _OF_TEST_CASE and not name.startswith("assert")
                if line and is_unread and not self._names.attribute(self.owners[-1], name):
                    lines += [] if name in self._instance_attributes else [line]
            if unit is self.function and self.function.name in facts.inherited:
                lines.append(self.line)
        return lines

    @cached_property
    def has_unread_base(self) -> bool:
        """Whether the test's class has a base, such as a library's, whose unseen methods may hold checks."""
        bases = self._names.unread_bases(self.owners[-1]) if self.owners else []
        return any(
            base.origin is not NameOrigin.LIBRARY or not base.name.startswith(_PLAIN_BASES) for base in bases
        )

    @cached_property
    def _instance_attributes(self) -> set[str]:
        hooks = (self._names.member(base, name) for base in self.classes for name in _CLASS_HOOKS)
        methods = [self.function, *(each for hook in hooks for each in hook if isinstance(each, CodeScope))]
        attributes = (node for method in methods for node in method.body.all(ast.Attribute))
        return {node.attr for node in attributes if isinstance(node.ctx, ast.Store)}

    @cached_property
    def _places(self) -> list[CodeScope]:
        return [*self.classes, *self.owners[-2::-1], *self._fixtures.providers(self.module)]

    @cached_property
    def _parametrized(self) -> set[str]:
        """The test's parameters that `parametrize` fills, and which therefore request no fixture."""
        calls = (as_call(each) for scope in (self.function, *self.classes) for each in scope.decorators)
        marks = (call for call in calls if last_name(call) == "parametrize")
        return {name for mark in marks if not argument(mark, 2, "indirect") for name in parameter_names(mark)}


def parameter_names(mark: ast.Call) -> list[str]:
    """Return the names that a `parametrize` mark fills."""
    return [name.strip() for text in strings(argument(mark, 0, "argnames")) for name in text.split(",")]


def _path(unit: Unit) -> str:
    return (unit.scope if isinstance(unit, AssignedValue) else unit).file.path
