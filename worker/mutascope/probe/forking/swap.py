"""Puts a mutant into a process that has already imported the original."""

from __future__ import annotations

import ast
import gc
import linecache
import warnings
from collections import defaultdict
from types import AsyncGeneratorType, CodeType, CoroutineType, FunctionType, GeneratorType
from typing import Any

from ..isolation import project_path
from ..system import open, os

_SUSPENDED = {GeneratorType: "gi_code", CoroutineType: "cr_code", AsyncGeneratorType: "ag_code"}


class CannotSwap(Exception):
    """The mutant cannot be swapped in faithfully, so its module must be imported anew."""


class Swapper:
    """Replaces functions' `__code__`. It finds them through `gc`, so aliases and closures are covered too."""

    def __init__(self, root: str, paths: list[str]) -> None:
        self._root = root
        self._originals = {}
        for path in paths:
            with open(os.path.join(root, path), "rb") as file:
                self._originals[path] = file.read()
        self._functions: dict[str | None, list[FunctionType]] = defaultdict(list)
        self._suspended: dict[str | None, list[CodeType]] = defaultdict(list)
        for thing in gc.get_objects():
            if type(thing) is FunctionType:
                self._functions[project_path(thing.__code__.co_filename)].append(thing)
            elif type(thing) in _SUSPENDED:
                code = getattr(thing, _SUSPENDED[type(thing)])
                self._suspended[project_path(code.co_filename)].append(code)
        self._compiled: dict[str, CodeType] = {}
        self._replaced: list[tuple[FunctionType, str, Any]] = []

    def prepare(self, path: str) -> None:
        """Compile the original in the server, so that its forks need not each do so."""
        if path not in self._compiled and (self._functions[path] or self._suspended[path]):
            self._compiled[path] = _compile(self._originals[path], os.path.join(self._root, path))

    def swap(self, path: str, defaults_of: list[int]) -> None:
        """Load the mutant from disk. `defaults_of` has the first lines of functions with new defaults."""
        filename = os.path.join(self._root, path)
        self.prepare(path)
        for name in {filename, *(function.__code__.co_filename for function in self._functions[path])}:
            linecache.cache.pop(name, None)
        if path not in self._compiled:
            return
        with open(filename, "rb") as file:
            mutated = file.read()
        successors = self._successors(path, mutated)
        for old, new in successors.items():
            if new and (old.co_freevars, new.co_freevars) == (("__class__",), ()):
                successors = self._successors(path, _keeping_class_cell(mutated, old))
                break
        if any(successors.get(code) != code for code in self._suspended[path]):
            raise CannotSwap("a generator that was made at import holds the original code")
        for line in defaults_of:
            self._swap_default(path, mutated, line)
        for function in self._functions[path]:
            successor = successors.get(function.__code__)
            if successor is None or successor.co_freevars != function.__code__.co_freevars:
                raise CannotSwap(f"{function.__qualname__} has no counterpart of the same shape")
            self._replace(function, "__code__", successor)

    def undo(self) -> None:
        while self._replaced:
            setattr(*self._replaced.pop())

    def _replace(self, function: FunctionType, name: str, value: Any) -> None:
        self._replaced.append((function, name, getattr(function, name)))
        setattr(function, name, value)

    def _successors(self, path: str, source: bytes | ast.Module) -> dict[CodeType, CodeType | None]:
        successors: dict[CodeType, CodeType | None] = {}
        try:
            with warnings.catch_warnings():  # the project's filters may turn a SyntaxWarning into an error
                warnings.simplefilter("error", SyntaxWarning)
                warnings.simplefilter("ignore", DeprecationWarning)
                code = compile(source, os.path.join(self._root, path), "exec", dont_inherit=True)
        except SyntaxError as error:
            raise CannotSwap("it does not compile cleanly") from error
        _pair(self._compiled[path], code, successors)
        return successors

    def _swap_default(self, path: str, mutated: bytes, line: int) -> None:
        name, before = _defaults(self._originals[path], line)
        after = _defaults(mutated, line)[1]
        for function in self._functions[path]:
            if (function.__code__.co_name, function.__code__.co_firstlineno) != (name, line):
                continue
            for key, node in after.items():
                if ast.dump(node) == ast.dump(before[key]):
                    continue
                try:
                    value = eval(compile(ast.Expression(node), path, "eval"), {})  # a literal
                except Exception as error:
                    raise CannotSwap("the new default cannot be evaluated") from error
                if isinstance(key, str):
                    self._replace(function, "__kwdefaults__", {**(function.__kwdefaults__ or {}), key: value})
                else:
                    values = list(function.__defaults__ or ())
                    values[key] = value
                    self._replace(function, "__defaults__", tuple(values))


def _compile(source: bytes, filename: str, flags: int = 0) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return compile(source, filename, "exec", flags, dont_inherit=True)


def _pair(old: CodeType, new: CodeType, successors: dict[CodeType, CodeType | None]) -> None:
    successors[old] = new if successors.get(old, new) == new else None
    olds, news = ([const for const in code.co_consts if isinstance(const, CodeType)] for code in (old, new))
    if [code.co_name for code in olds] == [code.co_name for code in news]:
        for pair in zip(olds, news):
            _pair(*pair, successors)


def _keeping_class_cell(source: bytes, method: CodeType) -> ast.Module:
    """Keep the `__class__` cell of a method whose `super()` was removed, so that its closure still fits."""
    tree: ast.Module = _compile(source, "<method>", ast.PyCF_ONLY_AST)
    body = _function_at(tree, method.co_firstlineno).body
    unreachable = ast.parse("if False: __class__").body[0]
    for node in ast.walk(unreachable):
        ast.copy_location(node, body[-1])
    body.append(unreachable)
    return tree


def _defaults(source: bytes, line: int) -> tuple[str, dict[int | str, ast.expr]]:
    node = _function_at(_compile(source, "<defaults>", ast.PyCF_ONLY_AST), line)
    named = zip(node.args.kwonlyargs, node.args.kw_defaults)
    found: dict[int | str, ast.expr] = {argument.arg: value for argument, value in named if value}
    found.update(enumerate(node.args.defaults))
    return node.name, found


def _function_at(tree: ast.AST, line: int) -> ast.FunctionDef | ast.AsyncFunctionDef:
    pending = [tree]
    while pending:
        node = pending.pop()
        if not isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
            pending += (child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.expr))
        elif min(part.lineno for part in (node, *node.decorator_list)) == line:
            return node
    raise CannotSwap("the function was not found")
