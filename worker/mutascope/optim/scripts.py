"""Writes an experiment as a script that needs only torch and the target.

The script is the experiment's own code, with all that the trial has learnt filled in. So it cannot say
anything else than the check.
"""

from __future__ import annotations

import ast
import functools
import inspect
import keyword
import math
import os
import re
import sys
import textwrap
from collections.abc import Mapping, Sequence
from types import FunctionType, ModuleType
from typing import Any

import torch

from ..text import headline


class TargetSource:
    """The generated functions that build and step a target. The check and its script both run this source."""

    def __init__(self) -> None:
        self._values: dict[str, Any] = {"torch": torch}
        #: For each name, the line that defines it in a script.
        self.bindings: dict[str, str] = {}
        self.functions: dict[str, str] = {}
        #: The project's folders that a script needs on `sys.path`.
        self.folders: list[str] = []

    def define(self, name: str, parameters: str, *body: str) -> Any:
        self.functions[name] = "\n    ".join((f"def {name}({parameters}):", *body))
        exec(compile(self.functions[name], f"<{name}>", "exec"), self._values)
        return self._values[name]

    def call(self, function: str, positional: list[str], named: Mapping[str, str], rest: str = "") -> str:
        """Return the source of a call. All arguments are source too, and `rest` names a dict of overrides."""
        overrides = [f"**{rest}"] if rest else []
        if named and (rest or not all(key.isidentifier() and not keyword.iskeyword(key) for key in named)):
            pairs = [f"{key!r}: {text}" for key, text in named.items()] + overrides
            words = [f"**{{{', '.join(pairs)}}}"]
        else:
            words = [f"{key}={text}" for key, text in named.items()] + overrides
        return f"{function}({', '.join(positional + words)})"

    def literals(self, values: Mapping[str, Any]) -> dict[str, str]:
        return {name: self.literal(value) for name, value in values.items()}

    def literal(self, value: Any, label: str = "") -> str:
        """Return source that evaluates to the value. `label` is its `module:name`, if that is known."""
        kind = type(value)
        if kind is float and not math.isfinite(value):
            return f"float('{value}')"
        if value is None or kind in (bool, int, float, str, torch.dtype):
            return repr(value)
        if kind in (list, tuple):
            items = ", ".join(map(self.literal, value))
            return f"[{items}]" if kind is list else f"({items},)" if len(value) == 1 else f"({items})"
        if kind is dict:
            return "{" + ", ".join(f"{self.literal(key)}: {self.literal(value[key])}" for key in value) + "}"
        if kind is functools.partial:
            self._values["partial"], self.bindings["partial"] = kind, "from functools import partial"
            parts = [self.literal(each) for each in (value.func, *value.args)]
            return self.call("partial", parts, self.literals(value.keywords))
        known = next((name for name in self.bindings if self._values[name] is value), "")
        return known or self._bind(value, label)

    def _bind(self, value: Any, label: str) -> str:
        module, _, path = label.partition(":")
        if _lookup(module, path) is not value:
            module, path = str(getattr(value, "__module__", "")), getattr(value, "__qualname__", "")
        if _lookup("torch.optim", path) is value:
            return f"torch.optim.{path}"
        is_importable = _lookup(module, path) is value and module != "__main__"
        name = path.rpartition(".")[2] if is_importable else "given"
        # Avoid the script's own names, which are all in lower case.
        name = name if name[0].isupper() else f"your_{name}"
        while name in self._values:
            name += "_"
        self._values[name] = value
        head, dot, rest = path.partition(".")
        if not is_importable:
            self.bindings[name] = f"{name} = ...  # fill in: {headline(ascii(value), 80)}"
            return name
        self._note_folder(module)
        line = f"from {module} import {head}" + (f" as {name}" if name != head else "")
        self.bindings[name] = f"{line}\n{name} = {name}.{rest}" if dot else line
        return name

    def _note_folder(self, module: str) -> None:
        file = getattr(sys.modules[module], "__file__", None) or ""
        depth = module.count(".") + 1 + file.endswith("__init__.py")
        if file and "-packages" not in file:
            folder = os.path.relpath(os.path.join(file, *[os.pardir] * depth))
            if not folder.startswith(os.pardir) and folder not in self.folders:
                self.folders.append(folder)


def _lookup(module: str, path: str) -> Any:
    try:
        return functools.reduce(getattr, path.split("."), sys.modules[module])
    except (KeyError, AttributeError):
        return None


_TRIAL, _PACKAGE = "trial", f"{__package__}."


def write_script(trial: Any, experiment: Any, arguments: Sequence[Any]) -> str:
    source: TargetSource = trial.source
    writer = _ExperimentWriter(trial)
    writer.include(experiment)
    literals = [writer.literal(each) for each in arguments]
    call = source.call(experiment.__name__, literals, {})
    own = "\n".join([call, *writer.definitions.values()])
    theirs = [text for name, text in source.functions.items() if re.search(rf"\b{name}\b", own)]
    used = "\n".join([own, *theirs])
    modules = writer.modules | {"torch"} | ({"sys"} if source.folders else set())
    head = [f"import {name}" for name in sorted(modules)]
    if source.folders:
        head.append(f"sys.path[:0] = {source.folders!r}")
    head += [line for name, line in source.bindings.items() if re.search(rf"\b{name}\b", used)]
    return "\n\n".join(["\n".join(head), *theirs, *writer.definitions.values(), call]) + "\n"


@functools.cache
def _text_of(value: Any) -> str:
    return textwrap.dedent(inspect.getsource(value))


def _is_trial(node: ast.AST) -> bool:
    return _TRIAL in (getattr(node, "id", None), getattr(node, "arg", None))


class _ExperimentWriter(ast.NodeTransformer):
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

    def literal(self, value: Any) -> str:
        if isinstance(value, (FunctionType, type)) and f"{value.__module__}".startswith(_PACKAGE):
            self.include(value)
            return value.__name__
        if isinstance(value, FunctionType) and value.__code__.co_filename == f"<{value.__name__}>":
            return value.__name__
        return str(self._source.literal(value))

    def _expression(self, value: Any) -> ast.expr:
        return ast.parse(self.literal(value), mode="eval").body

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
        if isinstance(node.value, ast.Call) and getattr(node.value.func, "id", "") == "require":
            return ast.Assert(*map(self.visit, node.value.args))
        return self.generic_visit(node)

    def visit_arguments(self, node: ast.arguments) -> ast.AST:
        node.args = [each for each in node.args if not _is_trial(each)]
        return self.generic_visit(node)

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(node.arg)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns, node.body = None, node.body[1:] if ast.get_docstring(node) is not None else node.body
        return self.generic_visit(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        assert node.value
        return self.generic_visit(ast.Assign([node.target], node.value))

    def visit_If(self, node: ast.If) -> Any:
        """Replace `if trial.flag:` by the branch that this target takes, which keeps the script short."""
        if isinstance(node.test, ast.Attribute) and _is_trial(node.test.value):
            taken = node.body if getattr(self._trial, node.test.attr) else node.orelse
            return getattr(self.generic_visit(ast.Module(taken, [])), "body", [])
        return self.generic_visit(node)
