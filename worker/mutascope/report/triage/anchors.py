"""Names an edit to a function in a way that outlasts all but a change to that function.

Anchors stand in users' repositories and databases, so what goes into them must never change.
"""

import ast
import hashlib
import re
import threading
import warnings
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

from mutascope.report.lines import Lines
from mutascope.report.model import FileReport, Mutant

_MAX_PARSED = 2_000_000
#: Python 3.11's parser keeps its depth in a global, and warnings have one filter for all threads.
_PARSING = threading.Lock()
_FUNCTIONS = ast.FunctionDef, ast.AsyncFunctionDef
_TEXTS = re.compile(
    r"""(?P<dropped>\#[^\r\n]*|^[ \t]*[rRuU]?(?:\"\"\"[\s\S]*?\"\"\"|'''[\s\S]*?'''))"""
    r"""|\"\"\"[\s\S]*?\"\"\"|'''[\s\S]*?'''|"(?:\\.|[^"\\\r\n])*"|'(?:\\.|[^'\\\r\n])*'""",
    re.MULTILINE,
)
_LAYOUT = re.compile(r"""[\s(),;'"\\]+""")


class _Unit(NamedTuple):
    """An outermost function, or a statement or a header outside of any."""

    line: int
    name: str
    node: ast.AST


class Anchors:
    """Of one file. An anchor is `CODE.EDIT`: a digest of the function, and one of the edit within it."""

    def __init__(self, file: FileReport) -> None:
        self._file = file
        self._codes: dict[int, str] = {}

    def of(self, mutant: Mutant) -> str:
        if self._file.partial:
            known = _words(mutant.hunk) or (mutant.id, *mutant.start)
            edit = _digest(known, mutant.operator, mutant.replacement, mutant.description)
            return f"{self.code(mutant)}.{edit}"
        text, place = self._lines.text, self._place(mutant)
        low, high = self._lines.offset(mutant.start), self._lines.offset(mutant.end)
        if place is None:
            where = low - text.count("\r\n", 0, low), _words(text[low:high]), _words(mutant.replacement)
        else:
            before = _squeezed(text[self._lines.starts[self._units[place].line - 1] : low])
            where = len(before), _LAYOUT.sub("", text[low:high]), _LAYOUT.sub("", mutant.replacement)
        return f"{self.code(mutant)}.{_digest(mutant.operator, mutant.description, *where)}"

    def code(self, mutant: Mutant) -> str:
        """The anchor's first half, which is quick for many mutants."""
        if self._file.partial:
            return _digest(_words(re.sub(r"(?m)^\+.*", "", mutant.hunk)), mutant.function)
        if (place := self._place(mutant)) is None:
            return self._whole
        if place not in self._codes:
            unit = self._units[place]
            shape = _digest(*_shape(unit.node))
            earlier = (each for each in self._units[:place] if each.name == unit.name)
            twins = sum(
                _may_be_twins(each, unit) and _digest(*_shape(each.node)) == shape for each in earlier
            )
            self._codes[place] = _digest(unit.name, shape, twins)
        return self._codes[place]

    def _place(self, mutant: Mutant) -> int | None:
        place = bisect_right(self._units, mutant.start.line, key=lambda unit: unit.line)
        return place - 1 if place else None

    @cached_property
    def _lines(self) -> Lines:
        return Lines(self._file.source)

    @cached_property
    def _whole(self) -> str:
        """Where functions cannot be told apart, any change to the file counts."""
        return _digest(self._file.source.replace("\r\n", "\n"))

    @cached_property
    def _units(self) -> list[_Unit]:
        source = self._file.source.removeprefix("\ufeff")
        if self._file.language.lower() not in ("python", "py", "python3") or len(source) > _MAX_PARSED:
            return []
        try:
            with _PARSING, warnings.catch_warnings(action="ignore"):
                found = list(_units(ast.parse(source).body, ""))
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return []
        return sorted(found, key=lambda unit: unit.line)


def _units(body: Iterable[ast.AST], scope: str) -> Iterator[_Unit]:
    """Statements that share a line are one unit, the first."""
    last = 0
    for node in body:
        start: Any = getattr(node, "pattern", node)
        line = min(each.lineno for each in (start, *getattr(node, "decorator_list", ())))
        is_named = isinstance(node, (*_FUNCTIONS, ast.ClassDef))
        name = f"{scope}{getattr(node, 'name', '')}." if is_named else scope
        inner = [each for field in _BLOCKS for each in getattr(node, field, ())]
        if line == last:
            continue
        last = line
        if isinstance(node, _FUNCTIONS) or not inner or getattr(inner[0], "lineno", 0) == line:
            yield _Unit(line, name, node)
        else:
            fields = {field: value for field, value in ast.iter_fields(node) if field not in _BLOCKS}
            yield _Unit(line, name, _header(node, fields))
            yield from _units(inner, name)


_BLOCKS = "body", "handlers", "orelse", "finalbody", "cases"


def _header(node: ast.AST, fields: dict[str, Any]) -> ast.AST:
    header = type(node).__new__(type(node))
    vars(header).update(fields)
    return header


def _may_be_twins(one: _Unit, other: _Unit) -> bool:
    """Spares a module of many constants the full comparison of each with each."""

    def target(node: ast.AST) -> object:
        return getattr(getattr(node, "targets", [getattr(node, "target", None)])[0], "id", None)

    return type(one.node) is type(other.node) and target(one.node) == target(other.node)


def _shape(root: ast.AST) -> Iterator[str]:
    """Without docstrings, and without what only some versions of Python put into the tree."""
    pending: list[Any] = [root]
    while pending:
        item = pending.pop()
        if isinstance(item, ast.Constant):
            yield hex(item.value) if type(item.value) is int else ascii(item.value)
        elif isinstance(item, ast.AST):
            yield type(item).__name__
            pending.append(")")
            for name, value in sorted(ast.iter_fields(item), reverse=True):
                if isinstance(value, list):
                    pending += reversed([f"{name}=", *kept]) if (kept := _telling(item, value)) else ()
                elif value is not None and name != "ctx":
                    pending += value, f"{name}="
        else:
            yield str(item)


def _telling(parent: ast.AST, children: list[Any]) -> list[Any]:
    if isinstance(parent, ast.JoinedStr):
        return [each for each in children if not (isinstance(each, ast.Constant) and each.value == "")]
    return [each for each in children if not _is_docstring(each)]


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(getattr(node.value, "value", None), str)


def _squeezed(code: str) -> str:
    """Without comments, docstrings and whatever a formatter may change."""
    return _LAYOUT.sub("", _TEXTS.sub(lambda found: "" if found["dropped"] else found[0], code))


def _words(text: str) -> str:
    return " ".join(text.split())


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]
