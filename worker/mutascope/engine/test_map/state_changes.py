"""Finds the statements that change state which outlives a test: a library's settings, or the project's.

It goes by how the code is written, so it also works for libraries whose state the probe cannot watch.
"""

import ast
import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from mutascope.engine.project import outline
from mutascope.syntax.queries import DefinitionNode, last_name

_SWITCH = re.compile(
    r"_?(set|use|register|enable|disable|reset)([A-Z_]|$)|(set(context|locale|err|printoptions|default)|update"
    r"|putenv|chdir|simplefilter|filterwarnings|basicConfig|append|extend|insert|remove|clear|__enter__)$"
)
_MUTATOR = re.compile(r"(add|discard|pop|popitem)$")
#: Dropping the result of such a call shows no lasting effect: it checks, reports, seeds or works in place.
_CHECK = re.compile(
    r"_?(assert|check|gradcheck|gradgradcheck|raises|skip|xfail|fail|importorskip|warn|shuffle|sleep|clip_grad)"
    r"|(debug|info|error|exception|backward)$|.*(seed|seed_all|[^_]_)$"
)
#: The functions of these libraries return new values, so changing what they return changes no setting.
_COMPUTING = {"torch", "numpy", "jax", "scipy", "collections", "copy", "itertools", "unittest", "pytest"}


class Owner(Enum):
    PROJECT = auto()
    LIBRARY = auto()
    #: A library's function is called and its result is dropped, so it is called for some effect.
    PERHAPS_LIBRARY = auto()


class StateChange(NamedTuple):
    owner: Owner
    #: The word that code which reads the state would mention: the variable's name, or the library's.
    name: str


def state_changes(data: bytes, own: frozenset[str]) -> dict[int, StateChange]:
    """Maps lines to the change that they make. `own` has the project's top-level modules."""
    tree = outline.parse(data)
    if tree is None:
        return {}
    libraries, imported = _imports(tree, own)
    defined = {node.name for node in tree.body if isinstance(node, DefinitionNode)}
    at_import = [node for node in tree.body if not isinstance(node, DefinitionNode)]
    shared = imported | defined | _stored_names(at_import)
    # At import, a module that fills its own tables changes nothing that was there before.
    found = dict(_Scope(at_import, libraries, imported, set()).changes())
    for qualified, function in outline.functions(tree):
        nodes = list(ast.walk(function))
        declared = {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
        local = (
            _stored_names([function]) | {node.arg for node in nodes if isinstance(node, ast.arg)}
        ) - declared
        own_class = {"cls"} if "::" in qualified else set()
        visible = {name: library for name, library in libraries.items() if name not in local}
        found.update(_Scope(function.body, visible, shared - local | own_class, declared).changes())
    return found


def _imports(tree: ast.Module, own: frozenset[str]) -> tuple[dict[str, str], set[str]]:
    """Returns the library that each imported name comes from, and the names imported from the project."""
    libraries, imported = {}, set()
    for node in ast.walk(tree):
        for alias in node.names if isinstance(node, (ast.Import, ast.ImportFrom)) else ():
            top = (getattr(node, "module", None) or alias.name).partition(".")[0]
            name = alias.asname or alias.name.partition(".")[0]
            if getattr(node, "level", 0) or top in own:
                imported.add(name)
            else:
                libraries[name] = top
    return libraries, imported


def _stored_names(nodes: list[ast.stmt]) -> set[str]:
    names = (each for node in nodes for each in ast.walk(node) if isinstance(each, ast.Name))
    return {each.id for each in names if isinstance(each.ctx, ast.Store)}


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
    def __init__(
        self, body: list[ast.stmt], libraries: dict[str, str], shared: set[str], declared: set[str]
    ) -> None:
        """`declared` has the names of `global` statements."""
        self._nodes = [node for statement in body for node in ast.walk(statement)]
        self._libraries, self._shared, self._declared = libraries, shared, declared
        #: Variables that may hold a library's own object, as after `context = decimal.getcontext()`.
        self._handles: dict[str, str] = {}
        for node in self._nodes:
            match node:
                case ast.Assign(targets=[ast.Name(name)], value=value):
                    library = libraries.get(next(iter(_path(value)), ""))
                    is_new = library in _COMPUTING or last_name(value)[:1].isupper()
                    if library and not (
                        is_new and any(isinstance(each, ast.Call) for each in ast.walk(value))
                    ):
                        self._handles[name] = library

    def changes(self) -> Iterator[tuple[int, StateChange]]:
        for node in self._nodes:
            if isinstance(node, (ast.stmt, ast.expr)) and (change := self._change(node)):
                yield node.lineno, change

    def _change(self, node: ast.AST) -> StateChange | None:
        match node:
            case ast.Name(name, ast.Store() | ast.Del()) if name in self._declared:
                return StateChange(Owner.PROJECT, name)
            case ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store() | ast.Del()):
                return self._change_to(_path(node))
            case ast.Expr(ast.Call(ast.Name("setattr" | "delattr"), [subject, *_])):
                return self._change_to(_path(subject))
            case ast.Expr(ast.Call(keywords=keywords)) if any(each.arg == "out" for each in keywords):
                return None
            case ast.Expr(ast.Call(callee)) if path := _path(callee):
                library = self._libraries.get(path[0])
                if _SWITCH.match(path[-1]) or _MUTATOR.match(path[-1]):
                    return self._change_to(path if library else path[:-1])
                if library and not _CHECK.match(path[-1]) and "testing" not in path:
                    return StateChange(Owner.PERHAPS_LIBRARY, library)
            case ast.Assign(value=ast.Call(callee)) if path := _path(callee):
                if path[0] in self._libraries and path[-1].startswith("set"):
                    return self._change_to(path)
        return None

    def _change_to(self, path: list[str]) -> StateChange | None:
        root = next(iter(path), "")
        if library := self._libraries.get(root) or self._handles.get(root):
            return StateChange(Owner.LIBRARY, "environ" if "environ" in path else library)
        return StateChange(Owner.PROJECT, path[-1]) if root in self._shared else None
