"""Finds the statements that change a library's settings, which outlive a test.

It goes by how the code is written, since the probe can watch only the few settings that it knows.
"""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from mutascope.engine.project import outline
from mutascope.syntax.queries import DefinitionNode, last_name

_SWITCH = re.compile(
    r"_?(set|use|register|enable|disable|reset)([A-Z_]|$)|(set(context|locale|err|printoptions|default)|update"
    r"|append|extend|insert|remove|clear|__enter__)$"
)
_MUTATOR = re.compile(r"(add|discard|pop|popitem)$")
#: The probe seeds or restores the random generators before each test.
_RANDOM_STATE = re.compile(r"set_?(rng_)?state(_all)?$")
#: Dropping the result of such a call shows no lasting effect: it checks, reports, seeds or works in place.
_CHECK = re.compile(
    r"_?(assert|check|gradcheck|gradgradcheck|raises|skip|xfail|fail|importorskip|warn|shuffle|sleep|clip_grad)"
    r"|(debug|info|error|exception|backward)$|.*(seed|seed_all|[^_]_)$"
)
#: The probe sees what these change, or pytest undoes it after each test.
_WATCHED = {"logging", "os", "pathlib", "shutil", "sys", "warnings"}
#: The functions of these libraries return new values, so changing what they return changes no setting.
COMPUTING = {"torch", "numpy", "jax", "scipy", "collections", "copy", "itertools", "unittest", "pytest"}


class SettingChange(NamedTuple):
    #: The word that code which depends on the setting would mention.
    library: str
    #: Otherwise a library's function is only called for some effect, as its result is dropped.
    is_certain: bool


def setting_changes(data: bytes, own: frozenset[str]) -> dict[int, SettingChange]:
    """Maps lines to the change that they make. `own` has the project's top-level modules."""
    tree = outline.parse(data)
    if tree is None:
        return {}
    libraries = _libraries(tree, own)
    found = dict(
        _Scope([node for node in tree.body if not isinstance(node, DefinitionNode)], libraries).changes()
    )
    for _, function in outline.functions(tree):
        local = set(_local_names(function))
        visible = {name: library for name, library in libraries.items() if name not in local}
        found.update(_Scope(function.body, visible).changes())
    return found


def _libraries(tree: ast.Module, own: frozenset[str]) -> dict[str, str]:
    """The library that each imported name comes from."""
    found = {}
    for node in ast.walk(tree):
        for alias in node.names if isinstance(node, (ast.Import, ast.ImportFrom)) else ():
            top = (getattr(node, "module", None) or alias.name).partition(".")[0]
            if not getattr(node, "level", 0) and top not in own and top not in _WATCHED:
                found[alias.asname or alias.name.partition(".")[0]] = top
    return found


def _local_names(function: ast.AST) -> Iterator[str]:
    for node in ast.walk(function):
        match node:
            case ast.Name(name, ast.Store()) | ast.arg(name):
                yield name


def _path(node: ast.AST) -> list[str]:
    """The names in `a.b()[0].c`, or none if it starts with something else than a name."""
    match node:
        case ast.Name(name):
            return [name]
        case ast.Attribute(value, name):
            return [*start, name] if (start := _path(value)) else []
        case ast.Subscript(value) | ast.Call(value):
            return _path(value)
    return []


class _Scope:
    def __init__(self, body: list[ast.stmt], libraries: dict[str, str]) -> None:
        self._nodes = [node for statement in body for node in ast.walk(statement)]
        self._libraries = libraries
        #: Variables that may hold a library's own object, as after `context = decimal.getcontext()`.
        self._handles: dict[str, str] = {}
        for node in self._nodes:
            match node:
                case ast.Assign(targets=[ast.Name(name)], value=value):
                    library = libraries.get(next(iter(_path(value)), ""))
                    is_new = library in COMPUTING or last_name(value)[:1].isupper()
                    if library and not (
                        is_new and any(isinstance(each, ast.Call) for each in ast.walk(value))
                    ):
                        self._handles[name] = library

    def changes(self) -> Iterator[tuple[int, SettingChange]]:
        for node in self._nodes:
            if isinstance(node, (ast.stmt, ast.expr)) and (change := self._change(node)):
                yield node.lineno, change

    def _change(self, node: ast.AST) -> SettingChange | None:
        match node:
            case ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store() | ast.Del()):
                return self._change_to(_path(node))
            case ast.Expr(ast.Call(ast.Name("setattr" | "delattr"), [subject, *_])):
                return self._change_to(_path(subject))
            case ast.Expr(ast.Call(callee)) if _RANDOM_STATE.match(last_name(callee)):
                return None
            case ast.Expr(ast.Call(keywords=keywords)) if any(each.arg == "out" for each in keywords):
                return None
            case ast.Expr(ast.Call(callee)) if path := _path(callee):
                library = self._libraries.get(path[0])
                if _SWITCH.match(path[-1]) or _MUTATOR.match(path[-1]):
                    return self._change_to(path if library else path[:-1])
                if library and not _CHECK.match(path[-1]) and "testing" not in path:
                    return SettingChange(library, is_certain=False)
            case ast.Assign(value=ast.Call(callee)) if path := _path(callee):
                if path[0] in self._libraries and path[-1].startswith("set"):
                    return self._change_to(path)
        return None

    def _change_to(self, path: list[str]) -> SettingChange | None:
        root = next(iter(path), "")
        library = self._libraries.get(root) or self._handles.get(root)
        return SettingChange(library, is_certain=True) if library else None
