"""Writes an experiment as a script that needs only torch and the target.

The script is the experiment's own code, with all that the trial has learnt filled in. So it cannot say
anything else than the check.
"""

from __future__ import annotations

import ast
import functools
import inspect
import re
import sys
import textwrap
from collections.abc import Mapping, Sequence
from types import FunctionType, ModuleType
from typing import Any

from .source import Source

_TRIAL, _PACKAGE = "trial", f"{__package__}."


def write_script(trial: Any, experiment: Any, arguments: Sequence[Any]) -> str:
    source: Source = trial.source
    writer = _Writer(trial)
    writer.include(experiment)
    spelled = [writer.spell(each) for each in arguments]
    call = source.call(experiment.__name__, spelled, {})
    own = "\n".join([call, *writer.definitions.values()])
    theirs = [text for name, text in source.functions.items() if re.search(rf"\b{name}\b", own)]
    used = "\n".join([own, *theirs])
    head = [
        f"import {name}"
        for name in sorted(writer.modules | {"torch"} | ({"sys"} if source.folders else set()))
    ]
    head += [f"sys.path[:0] = {source.folders!r}"] * bool(source.folders)
    head += [line for name, line in source.bindings.items() if re.search(rf"\b{name}\b", used)]
    return "\n\n".join(["\n".join(head), *theirs, *writer.definitions.values(), call]) + "\n"


@functools.cache
def _text_of(value: Any) -> str:
    return textwrap.dedent(inspect.getsource(value))


def _is_trial(node: ast.AST) -> bool:
    return _TRIAL in (getattr(node, "id", None), getattr(node, "arg", None))


class _Writer(ast.NodeTransformer):
    def __init__(self, trial: Any) -> None:
        self._trial, self._source = trial, trial.source
        self._scopes: list[Mapping[str, Any]] = []
        self._begun: set[str] = set()
        self.modules: set[str] = set()
        self.definitions: dict[str, str] = {}

    def include(self, value: Any) -> None:
        if value.__name__ not in self._begun:
            self._begun.add(value.__name__)
            self._scopes.append(vars(sys.modules[value.__module__]))
            tree = self.visit(ast.parse(_text_of(value)))
            self._scopes.pop()
            text = ast.unparse(ast.fix_missing_locations(tree))
            self.definitions[value.__name__] = re.sub(r"\n\n+", "\n", text)

    def spell(self, value: Any) -> str:
        if isinstance(value, (FunctionType, type)) and f"{value.__module__}".startswith(_PACKAGE):
            self.include(value)
            return value.__name__
        if isinstance(value, FunctionType) and value.__code__.co_filename == f"<{value.__name__}>":
            return value.__name__
        return str(self._source.spell(value))

    def _expression(self, value: Any) -> ast.expr:
        return ast.parse(self.spell(value), mode="eval").body

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if not isinstance(node.ctx, ast.Load) or node.id not in self._scopes[-1] or node.id == _TRIAL:
            return node
        value = self._scopes[-1][node.id]
        if isinstance(value, ModuleType):
            self.modules.add(node.id)
            return node
        return self._expression(value)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if _is_trial(node.value):
            return self._expression(getattr(self._trial, node.attr))
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        node.args = [each for each in node.args if not _is_trial(each)]
        return self.generic_visit(node)

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        if isinstance(call := node.value, ast.Call) and getattr(call.func, "id", "") == "require":
            return ast.Assert(*map(self.visit, call.args))
        return self.generic_visit(node)

    def visit_arguments(self, node: ast.arguments) -> ast.AST:
        node.args = [each for each in node.args if not _is_trial(each)]
        return self.generic_visit(node)

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(node.arg)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns, node.body = None, node.body[ast.get_docstring(node) is not None :]
        return self.generic_visit(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        assert node.value
        return self.generic_visit(ast.Assign([node.target], node.value))

    def visit_If(self, node: ast.If) -> Any:
        """A branch that this target never takes is left out, with all that it would call."""
        if isinstance(test := node.test, ast.Attribute) and _is_trial(test.value):
            taken = node.body if getattr(self._trial, test.attr) else node.orelse
            return getattr(self.generic_visit(ast.Module(taken, [])), "body", [])
        return self.generic_visit(node)
