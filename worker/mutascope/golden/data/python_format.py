"""Reads Python files of assignments without running them. Literals, arithmetic and names are allowed."""

from __future__ import annotations

import ast
import math
import operator
import warnings
from typing import Any, Callable

from ..dtypes import WrittenFloat
from .structure import (
    MAX_VALUES,
    DataError,
    Located,
    check_size,
    containers,
    is_case,
    located,
    merge,
    parts_of,
)

#: A larger integer does not fit into a float.
_MAX_BITS = 1023
_CONSTANTS = {"nan": math.nan, "inf": math.inf, "pi": math.pi, "e": math.e}
_MODULES = ("math", "numpy", "torch")
_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
}
_NUMBERS, _SERIES = (int, float, complex), (list, tuple)


def read_python(text: str) -> Any:
    """Return the assigned names with their values, or the value of a file that is one expression."""
    lines = text.split("\n")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(text)
        return _PythonDataReader(lines).module(tree)
    except SyntaxError as error:
        message = error.msg.replace("too many nested parentheses", "it is nested too deeply")
        raise DataError(message, error.lineno) from None
    except (RecursionError, MemoryError):
        longest = max(range(len(lines)), key=lambda number: len(lines[number]))
        raise DataError("it is nested too deeply", longest + 1) from None
    except ValueError:
        raise DataError("it holds a NUL character", text.count("\n", 0, text.find("\0")) + 1) from None


class _PythonDataReader:
    def __init__(self, lines: list[str]) -> None:
        self._lines = [line.encode("utf-8", "replace") for line in lines]
        self._names, self._modules = Located(), set[str]()
        self._constants: dict[str, float] = {}
        self._room = MAX_VALUES
        #: The names whose current value has not been used yet.
        self._unused: set[str] = set()
        #: For each reassignment: the name, its old value and the line.
        self._replaced: list[tuple[str, Any, int]] = []

    def module(self, tree: ast.Module) -> Any:
        body = [node for node in tree.body if not (isinstance(node, ast.Expr) and _is_text(node.value))]
        if len(body) == 1 and isinstance(body[0], ast.Expr):
            return self._value(body[0].value)
        sizes: dict[int, tuple[int, int]] = {}
        kept = []  # keeps the values alive, so that no id in `sizes` is reused
        for node in body:
            targets = node.targets if isinstance(node, ast.Assign) else [getattr(node, "target", None)]
            assigns_names = all(isinstance(each, ast.Name) for each in targets)
            if isinstance(node, (ast.Import, ast.ImportFrom)):
                self._import(node)
            elif isinstance(node, (ast.Assign, ast.AnnAssign)) and node.value and assigns_names:
                value = self._value(node.value)
                kept.append(value)
                check_size(value, node.lineno, sizes)
                for name in {each.id: None for each in targets if isinstance(each, ast.Name)}:
                    self._assign(name, value, node.lineno)
            else:
                raise self._code(node)
        self._check_replaced()
        return self._names

    def _assign(self, name: str, value: Any, line: int) -> None:
        """Bind a name. Rebinding is allowed only after the old value was used, as in `data = data + [x]`."""
        if name in self._unused:
            raise _assigned_twice(name, line)
        if name in self._names:
            self._replaced.append((name, self._names[name], line))
        self._names[name] = value
        self._unused.add(name)

    def _check_replaced(self) -> None:
        """Check that no reassignment has made a case unreachable from the public names."""
        if not self._replaced:
            return
        public = (value for name, value in self._names.items() if not name.startswith("_"))
        seen = set(map(id, containers(public, set())))
        for name, value, line in self._replaced:
            if any(map(is_case, containers(parts_of(value), seen))):
                raise _assigned_twice(name, line)

    def _import(self, node: ast.Import | ast.ImportFrom) -> None:
        """Note the names under which `nan`, `inf`, `pi` and `e` are available. Nothing is imported."""
        for alias in node.names:
            if isinstance(node, ast.Import) and alias.name in _MODULES:
                self._modules.add(alias.asname or alias.name)
            elif isinstance(node, ast.ImportFrom) and node.module in _MODULES and alias.name in _CONSTANTS:
                self._constants[alias.asname or alias.name] = _CONSTANTS[alias.name]
            elif getattr(node, "module", "") not in ("__future__", "typing"):
                raise self._code(node)

    def _code(self, node: ast.stmt | ast.expr) -> DataError:
        last = node.end_col_offset if node.end_lineno == node.lineno else None
        quoted = self._lines[node.lineno - 1][node.col_offset : last][:60].decode(errors="replace").strip()
        return DataError(
            f"`{quoted}` is code. A data file has only literals, arithmetic and names from above", node.lineno
        )

    def _value(self, node: ast.expr) -> Any:
        try:
            return self._evaluate(node)
        except (ArithmeticError, TypeError, ValueError) as error:
            message = "the number is too large" if isinstance(error, OverflowError) else str(error)
            raise DataError(message, node.lineno) from None

    def _evaluate(self, node: ast.expr) -> Any:
        if isinstance(node, ast.Constant) and node.value is not ...:
            if isinstance(node.value, float):
                digits = self._lines[node.lineno - 1][node.col_offset : node.end_col_offset]
                return WrittenFloat(digits.decode())
            return _bounded(node.value)
        if isinstance(node, (ast.List, ast.Tuple)):
            return (list if isinstance(node, ast.List) else tuple)(map(self._value, node.elts))
        if isinstance(node, ast.Dict):
            return self._mapping(node)
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, (ast.USub, ast.UAdd)):
            value = self._value(node.operand)
            return -value if isinstance(node.op, ast.USub) else -(-value)  # noqa: B002 - it keeps the digits
        if isinstance(node, ast.BinOp) and type(node.op) in _OPERATORS:
            return self._computed(node.op, self._value(node.left), self._value(node.right))
        if isinstance(node, ast.Name):
            if node.id in self._names or node.id in self._constants:
                self._unused.discard(node.id)
                return self._names.get(node.id, self._constants.get(node.id))
            raise ValueError(f"{node.id[:60]} is not defined above")
        if isinstance(node, ast.Attribute) and _name(node.value) in self._modules and node.attr in _CONSTANTS:
            return _CONSTANTS[node.attr]
        if not isinstance(node, ast.Call):
            raise self._code(node)
        if _name(node.func) == "float" and len(node.args) == 1 and not node.keywords:
            value = self._value(node.args[0])
            return WrittenFloat(value.strip()) if isinstance(value, str) else float(value)
        if _name(node.func) == "dict" and not node.args and all(each.arg for each in node.keywords):
            return located([(each.arg, self._value(each.value)) for each in node.keywords], node.lineno)
        if _name(node.func) == "complex" and not node.keywords:
            return complex(*map(self._value, node.args))
        raise self._code(node)

    def _mapping(self, node: ast.Dict) -> Located:
        values = list(map(self._value, node.values))
        keys = [key and self._value(key) for key in node.keys]
        found = located([(keys[n], values[n]) for n, key in enumerate(node.keys) if key], node.lineno)
        if None in node.keys:  # with `**other`, the later key wins
            found.clear()
            for number, key in enumerate(node.keys):
                part = {keys[number]: values[number]} if key else {**values[number]}
                self._spend(len(part))
                merge(found, part, node.lineno)
        return found

    def _computed(self, sign: ast.operator, left: Any, right: Any) -> Any:
        series = [each for each in (left, right) if isinstance(each, _SERIES)]
        if series and isinstance(sign, (ast.Add, ast.Mult)):
            times = next((each for each in (left, right) if isinstance(each, int)), 1)
            self._spend(sum(map(len, series)) * max(times, 0))
        elif not (isinstance(left, _NUMBERS) and isinstance(right, _NUMBERS)):
            raise TypeError("arithmetic is for numbers, and + and * for lists too")
        is_whole_power = isinstance(sign, ast.Pow) and isinstance(left, int) and isinstance(right, int)
        if is_whole_power and right * (abs(left).bit_length() - 1) > _MAX_BITS:
            raise OverflowError
        result = _bounded(_OPERATORS[type(sign)](left, right))
        if isinstance(result, float) and math.isinf(result) and all(map(math.isfinite, (left, right))):
            raise OverflowError
        return result

    def _spend(self, count: int) -> None:
        self._room -= count
        if self._room < 0:
            raise ValueError(f"it makes more than {MAX_VALUES:,} values")


def _assigned_twice(name: str, line: int) -> DataError:
    return DataError(
        f"{name[:60]} is assigned twice, which would drop its first value. Join the two, or rename one", line
    )


def _bounded(value: Any) -> Any:
    is_infinite = isinstance(value, complex) and math.isinf(value.imag)
    if is_infinite or (isinstance(value, int) and value.bit_length() > _MAX_BITS):
        raise OverflowError
    return value


def _name(node: ast.expr) -> str:
    return node.id if isinstance(node, ast.Name) else ""


def _is_text(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)
