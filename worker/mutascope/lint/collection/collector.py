"""Finds the tests that pytest would collect from a module."""

import ast
from collections.abc import Iterator

from mutascope.lint.analysis.fixtures import fixture_mark, visible
from mutascope.lint.analysis.layout import Conventions
from mutascope.lint.analysis.names import AssignedValue, NameResolver
from mutascope.syntax.queries import constant, last_name
from mutascope.syntax.scopes import CodeScope
from mutascope.text import vocabulary

_NOT_TESTS = vocabulary("abstractmethod property cached_property nottest contextmanager overload")


class StaticCollector:
    def __init__(self, names: NameResolver, conventions: Conventions) -> None:
        self._names, self._conventions = names, conventions

    def collect(self, scope: CodeScope, inside: tuple[CodeScope, ...] = ()) -> Iterator[tuple[str, ...]]:
        """Yield each test's class and function names, as in its id."""
        if self._is_switched_off(scope):
            return
        for name, member in self._members(scope).items():
            if not self.is_test(name, member, scope):
                continue
            if member.is_function:
                yield (name,)
            elif member not in inside and len(inside) < 4:
                yield from ((name, *rest) for rest in self.collect(member, (*inside, member)))

    def is_test(self, name: str, member: CodeScope, holder: CodeScope) -> bool:
        """Whether a function or a class would be collected under this name."""
        if member.is_class:
            if self._is_abstract(member):
                return False
            has_constructor = any(self._names.attribute(member, each) for each in ("__init__", "__new__"))
            return self._is_test_case(member) or (self._conventions.is_class(name) and not has_constructor)
        is_unittest = self._is_test_case(holder)
        is_named = name.startswith("test") if is_unittest else self._conventions.is_function(name)
        is_other = not _NOT_TESTS.isdisjoint(map(last_name, member.decorators))
        return is_named and not is_other and not fixture_mark(self._names, member)

    def _members(self, scope: CodeScope) -> dict[str, CodeScope]:
        found: dict[str, CodeScope] = {}
        for base in self._names.classes(scope)[::-1]:
            for name in base.bindings:  # `test_a = None` removes an inherited test
                found.pop(name, None)
            found |= visible(self._names, base)
        deleted = {last_name(target) for each in scope.body.all(ast.Delete) for target in each.targets}
        return {name: each for name, each in found.items() if name not in deleted}

    def _is_test_case(self, scope: CodeScope) -> bool:
        bases = (base.name for base in self._names.unread_bases(scope))
        return any("TestCase" in name or name.endswith(("Test", "TestBase")) for name in bases)

    def _is_abstract(self, owner: CodeScope) -> bool:
        if not any(base.name == "abc.ABC" for base in self._names.unread_bases(owner)):
            return False
        marks = (mark for member in self._members(owner).values() for mark in member.decorators)
        return "abstractmethod" in map(last_name, marks)

    def _is_switched_off(self, scope: CodeScope) -> bool:
        found = self._names.attribute(scope, "__test__")
        return any(isinstance(each, AssignedValue) and constant(each.node) is False for each in found)
