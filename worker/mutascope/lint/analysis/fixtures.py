"""Finds the fixtures that are available to a test."""

import ast
import functools
from collections.abc import Iterator

from mutascope.lint.analysis.layout import folders_above
from mutascope.lint.analysis.names import ExternalName, NameOrigin, NameResolver, scopes_among
from mutascope.syntax.queries import argument, as_call, constant, last_name, strings
from mutascope.syntax.scopes import CodeScope


def fixture_mark(names: NameResolver, function: CodeScope) -> ast.Call | None:
    for decorator in function.decorators:
        target = names.targets(function.parent or function, as_call(decorator).func)[0]
        if (target.name if isinstance(target, ExternalName) else last_name(decorator)).endswith("fixture"):
            return as_call(decorator)
    return None


def visible(names: NameResolver, scope: CodeScope) -> dict[str, CodeScope]:
    """Map each name in a module or class to its function or class, including imported ones."""
    spelled: dict[str, None] = {}
    modules, seen = [scope], {scope}
    while modules:
        module = modules.pop()
        spelled |= dict.fromkeys(module.bindings)
        for other in scopes_among(names.member(module, "*")):
            if other not in seen:
                seen.add(other)
                modules.append(other)
    found = {name: each for name in spelled if name != "*" for each in names.member(scope, name)[:1]}
    return {name: each for name, each in found.items() if isinstance(each, CodeScope) and each.parent}


class Fixtures:
    def __init__(self, names: NameResolver) -> None:
        self._names = names
        self._table = functools.cache(self._table_of)
        self.providers = functools.cache(self._providers)

    def named(self, name: str, places: list[CodeScope]) -> list[CodeScope]:
        """Return the nearest fixture of this name, and any outer one that it wraps, as `def db(db)` does."""
        found = []
        for place in places:
            if fixture := self._table(place)[0].get(name):
                found.append(fixture)
                if all(parameter.arg != name for parameter in fixture.parameters):
                    break
        return found

    def automatic(self, places: list[CodeScope]) -> list[CodeScope]:
        return [fixture for place in places for fixture in self._table(place)[1]]

    def _providers(self, module: CodeScope) -> list[CodeScope]:
        """Return where fixtures may be defined: the module, each conftest above it, and their plugins."""
        conftests = (self._names.module(f"{each}conftest.py") for each in folders_above(module.file.path))
        found = [module, *filter(None, conftests)]
        return [*found, *(plugin for each in found for plugin in self._plugins(each))]

    def _plugins(self, module: CodeScope) -> Iterator[CodeScope]:
        for binding in module.bindings.get("pytest_plugins", ()):
            for parts in (name.split(".") for name in strings(binding.value)):
                root = self._names.layout.root_of(parts[0], module.file.path)
                yield from scopes_among(self._names.within(root, parts, NameOrigin.LIBRARY))

    def _table_of(self, place: CodeScope) -> tuple[dict[str, CodeScope], list[CodeScope]]:
        by_name, automatic = {}, []
        for name, function in visible(self._names, place).items():
            if mark := fixture_mark(self._names, function):
                by_name[str(constant(argument(mark, None, "name")) or name)] = function
                if constant(argument(mark, None, "autouse")):
                    automatic.append(function)
        return by_name, automatic
