"""Reads the imports of a test file, and finds the places for new ones."""

import ast
import itertools
import re
import sys
from collections import defaultdict
from collections.abc import Iterable

from mutascope.syntax import unparse
from mutascope.syntax.queries import DefinitionNode, first_line

_LIBRARIES = ("jax", "numpy", "pytest", "scipy", "torch")


def is_guarded(text: str) -> bool:
    """Whether a test file skips itself or edits `sys.path`, which a new file beside it would miss."""
    return bool(re.search(r"(?m)importorskip\(|allow_module_level|sys\.path\b|^pytestmark\b.*skip", text))


class Imports:
    """Collects the imports that new code needs in a file."""

    def __init__(self, text: str, tree: ast.Module, path: str) -> None:
        self._imported, self.taken = bindings(tree)
        self._is_late, self._module = is_guarded(text), "." + path.removesuffix(".py").replace("/", ".")
        self.added: set[str] = set()

    def bring(self, lines: Iterable[str]) -> set[str]:
        """Adds imports to the top of the file. Returns those that must go inside a function instead."""
        return {line for line in sorted(lines) if not self._provide(line)}

    def _provide(self, line: str) -> bool:
        name, package = bound(line)
        if name in self.taken:
            known = self._imported.get(name, "")
            # Assume that `from a import X` and `from a.b import X` agree. If not, the proof fails.
            is_alike = (
                known.startswith("from") and known not in self.added and bound(known)[1] in (package, "")
            )
            is_own = self._module.endswith(f".{line.split()[1]}")
            return known == line or (line.startswith("from") and (is_alike or is_own))
        if self._is_late and package != "pytest" and package not in sys.stdlib_module_names:
            return False
        self.taken.add(name)
        self.added.add(line)
        self._imported[name] = line
        return True


def bound(line: str) -> tuple[str, str]:
    """The name that an import binds, and its top package."""
    words = line.split()
    return words[-1].partition(".")[0], words[1].partition(".")[0]


def bindings(tree: ast.Module) -> tuple[dict[str, str], set[str]]:
    """Returns the top-level imports by bound name, and all names that may be bound at the top level."""
    imported, taken = {}, set()
    for statement in tree.body:
        is_definition = isinstance(statement, DefinitionNode)
        for node in [statement] if is_definition else ast.walk(statement):
            if isinstance(node, (ast.Import, ast.ImportFrom)):
                for alias in node.names:
                    single = (
                        ast.Import([alias])
                        if isinstance(node, ast.Import)
                        else ast.ImportFrom(node.module, [alias], node.level)
                    )
                    name = (alias.asname or alias.name).partition(".")[0]
                    taken.add(name)
                    is_plain = isinstance(node, ast.Import) and not alias.asname
                    if node is statement:
                        imported[name] = f"import {name}" if is_plain else unparse(single)
            elif is_definition or isinstance(getattr(node, "ctx", None), ast.Store):
                name = getattr(node, "name", None) or getattr(node, "id", "")
                taken.add(name)
                imported.pop(name, None)
        if isinstance(statement, ast.Assign) and (
            skipping := re.fullmatch(r"(\w+) = pytest\.importorskip\('([\w.]+)'.*", unparse(statement))
        ):
            name, module = skipping.groups()
            imported[name] = f"import {module}" if name == module else f"import {module} as {name}"
    return imported, taken


def import_lines(imports: Iterable[str]) -> list[str]:
    """Sorts imports into blocks for the standard library, third-party libraries and the project."""
    groups: dict[int, list[str]] = defaultdict(list)
    names = defaultdict(list)
    for line in sorted(imports):
        if line.startswith("from"):
            names[line.rpartition(" ")[0]].append(line.rpartition(" ")[2])
    merged = [f"{head} {', '.join(each)}" for head, each in names.items()]
    for line in [*sorted(line for line in imports if line.startswith("import")), *merged]:
        package = bound(line)[1]
        head, _, tail = line.partition(" import ")
        wrapped = [f"{head} import (", *(f"    {name}," for name in tail.split(", ")), ")"]
        lines = [line] if len(line) <= 88 else wrapped
        groups[0 if package in sys.stdlib_module_names else 1 if package in _LIBRARIES else 2] += lines
    return [line for rank in sorted(groups) for line in ("", *groups[rank])][1:]


def insertions(tree: ast.Module, lines: Iterable[str]) -> list[tuple[int, str]]:
    """Returns blocks of new imports, each with the number of the line that it follows."""
    groups = defaultdict(list)
    for line in lines:
        groups[_place(tree, line)].append(line)
    if -1 not in groups:
        return [
            (at, "".join(f"{line}\n" for line in import_lines(own) if line)) for at, own in groups.items()
        ]
    block = "".join(f"{line}\n" for line in import_lines(groups[-1]))
    if ast.get_docstring(tree) is not None:
        return [(tree.body[0].end_lineno or 0, f"\n{block}")]
    starts = [first_line(node) if isinstance(node, DefinitionNode) else node.lineno for node in tree.body[:1]]
    return [(min(starts, default=1) - 1, f"{block}\n\n")]


def _place(tree: ast.Module, line: str) -> int:
    """Returns the line after which a new import keeps the imports sorted, or -1 if there are none."""
    head = itertools.takewhile(lambda node: not isinstance(node, DefinitionNode), tree.body)
    found = [(unparse(node), node) for node in head if isinstance(node, (ast.Import, ast.ImportFrom))]
    package = bound(line)[1]
    alike = [(text, node) for text, node in found if text.split()[1].partition(".")[0] == package]
    if not alike and line.startswith("import"):
        is_standard = package in sys.stdlib_module_names
        plain = ((text, node) for text, node in found if isinstance(node, ast.Import))
        alike = [
            (text, node) for text, node in plain if (bound(text)[1] in sys.stdlib_module_names) == is_standard
        ]
        # The standard library's imports come before all others.
        others = (node for text, node in found if text.split()[1] != "__future__")
        if is_standard and not alike and (first := next(others, None)):
            return first.lineno - 1
    if later := next((node for text, node in alike if text > line), None):
        return later.lineno - 1
    return (alike or found)[-1][1].end_lineno or 0 if found else -1
