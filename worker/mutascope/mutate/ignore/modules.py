"""Finds the function that a call refers to, following imports and base classes through the project."""

import ast
import contextlib
import functools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from mutascope.syntax import try_parse
from mutascope.syntax.queries import chain
from mutascope.syntax.scopes import CodeScope, Import, module_scope, scopes_in
from mutascope.syntax.source import SourceFile, Unreadable

#: How many imports, aliases and base classes are followed. This also ends cycles.
_MAX_STEPS = 8


def imported_name(scope: CodeScope, node: ast.expr) -> str:
    """Returns "torch.equal" for `th.equal` after `import torch as th`. Empty if the name may be rebound."""
    root, rest = chain(node)
    holder = scope.holder(root.id) if isinstance(root, ast.Name) else None
    if not holder or not isinstance(root, ast.Name):
        return ""
    imports = [each.imported for each in holder.bindings[root.id]]
    targets = {"." * each.level + each.target if each else "" for each in imports}
    return ".".join([*targets, *rest]) if len(targets) == 1 and all(targets) else ""


def is_own_method(scope: CodeScope, callee: ast.expr) -> bool:
    root, rest = chain(callee)
    return isinstance(root, ast.Name) and root.id in ("self", "cls") and len(rest) == 1 and bool(scope.owner)


class ProjectModules:
    """A project's Python files, which are read only when a call leads into them."""

    def __init__(self, project: Path = Path(), paths: Sequence[str] = ()) -> None:
        self._project, self._paths = project, frozenset(paths)
        self._module = functools.lru_cache(maxsize=128)(self._parse)

    def function(self, scope: CodeScope, callee: ast.expr) -> CodeScope | None:
        """Returns the definition of the called function, if the project has exactly one."""
        if scope.owner and isinstance(callee, ast.Attribute) and is_own_method(scope, callee):
            found = self._member(scope.owner, callee.attr, _MAX_STEPS)
        else:
            found = self._resolve(scope, callee, _MAX_STEPS)
        return found if found and found.is_function else None

    def methods_named(self, name: str, caller: CodeScope) -> Iterator[CodeScope]:
        """Yields every method of this name, since any of them may override the one that a call names."""
        others = (self._module(path) for path in self._method_files.get(name, ()))
        for modules in ([caller.module], filter(None, others)):
            for scope in (scope for module in modules for scope in scopes_in(module)):
                if scope.name == name and scope.is_function and scope.parent and scope.parent.is_class:
                    yield scope

    def _resolve(self, scope: CodeScope, node: ast.expr, steps: int) -> CodeScope | None:
        root, rest = chain(node)
        if not isinstance(root, ast.Name):
            return None
        found = self._member(scope.holder(root.id) or scope.module, root.id, steps)
        for name in rest:
            found = self._member(found, name, steps) if found and not found.is_function else None
        return found

    def _member(self, scope: CodeScope, name: str, steps: int) -> CodeScope | None:
        if steps <= 0:
            return None
        if not (bindings := scope.bindings.get(name)):
            return next(filter(None, self._inherited(scope, name, steps - 1)), None)
        site, value, imported = bindings[0]
        if len(bindings) > 1:
            return None
        if imported:
            source = self._source_of(scope, imported)
            if source and imported.name:
                # A package's `from . import checks` names its submodule, and not the binding itself.
                is_own = source.file.path == scope.file.path
                member = None if is_own else self._member(source, imported.name, steps - 1)
                return member or self._submodule(source, imported.name)
            return source
        return self._resolve(scope, value, steps - 1) if value else scope.children.get(site)

    def _inherited(self, scope: CodeScope, name: str, steps: int) -> Iterator[CodeScope | None]:
        """Looks for a name that a class or a module does not bind itself."""
        if isinstance(scope.node, ast.ClassDef) and scope.parent:
            for node in scope.node.bases:
                base = self._resolve(scope.parent, node, steps)
                yield base and self._member(base, name, steps)
        elif not scope.parent:
            yield self._submodule(scope, name)
            for star in scope.bindings.get("*", [])[::-1]:
                source = star.imported and self._source_of(scope, star.imported)
                yield self._member(source, name, steps - 2) if source else None

    def _source_of(self, scope: CodeScope, imported: Import) -> CodeScope | None:
        parts = (imported.module if imported.name else imported.target).split(".")
        if not imported.level:
            top = self._top_levels.get(parts[0])
            return self._module_at(top.joinpath(*parts[1:])) if top else None
        folders = PurePosixPath(scope.file.path).parents
        is_inside = imported.level <= len(folders)
        return self._module_at(folders[imported.level - 1].joinpath(*parts)) if is_inside else None

    def _submodule(self, package: CodeScope, name: str) -> CodeScope | None:
        path = PurePosixPath(package.file.path)
        return self._module_at(path.parent / name) if path.name == "__init__.py" else None

    def _module_at(self, place: PurePosixPath) -> CodeScope | None:
        paths = (path for path in (str(place / "__init__.py"), f"{place}.py") if path in self._paths)
        return next(map(self._module, paths), None)

    @functools.cached_property
    def _top_levels(self) -> dict[str, PurePosixPath]:
        """The place of each name that an absolute import can start with, unless several places have it."""
        places = set()
        for path in map(PurePosixPath, self._paths):
            places.add(PurePosixPath(*path.with_suffix("").parts[: 2 if path.parts[0] == "src" else 1]))
            if path.name == "__init__.py" and str(path.parent.parent / path.name) not in self._paths:
                places.add(path.parent)
        counts = Counter(place.name for place in places)
        return {place.name: place for place in places if counts[place.name] == 1}

    @functools.cached_property
    def _method_files(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in sorted(self._paths):
            for name in set(re.findall(r"def[ \t]+(\w+)", self._text(path))):
                found[name].append(path)
        return found

    def _text(self, path: str) -> str:
        with contextlib.suppress(Unreadable):
            if (self._project / path).is_file():
                return SourceFile.read(self._project, path).text
        return ""

    def _parse(self, path: str) -> CodeScope | None:
        tree = try_parse(self._text(path))
        return module_scope(path, tree) if tree else None
