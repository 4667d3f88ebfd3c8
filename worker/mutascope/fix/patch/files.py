"""Adds new tests and their imports to a new or existing test file."""

import ast
import itertools
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from mutascope.fix.codegen.literals import NUMPY, PYTEST, TORCH
from mutascope.fix.patch.new_tests import FIXTURE, NewTest
from mutascope.report.sections.remedies import CAVEAT
from mutascope.syntax import parse, unparse
from mutascope.syntax.queries import DefinitionNode
from mutascope.syntax.tokens import code_start

_NOTICE = ("Written by `mutascope fix`, for faults that no other test noticed.", CAVEAT)
#: For each random generator: its import, and the code to save, seed and restore it.
_GENERATORS = {
    "random": ("import random", "random.getstate()", "random.seed(0)", "random.setstate"),
    "numpy": (NUMPY, "np.random.get_state()", "np.random.seed(0)", "np.random.set_state"),
    "torch": (TORCH, "torch.get_rng_state()", "torch.manual_seed(0)", "torch.set_rng_state"),
}
_LIBRARIES = ("jax", "numpy", "pytest", "torch")


@dataclass(frozen=True)
class PlacedTest:
    test: NewTest
    path: str
    name: str
    code: str

    @property
    def id(self) -> str:
        return f"{self.path}::{self.name}"

    @property
    def key(self) -> str:
        """The engine's key for this test, which has no parameters."""
        return f"{self.id}#0"


def split_lines(text: str) -> list[str]:
    """Splits lines as git does, so a form feed or a lone carriage return does not end one."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def is_guarded(text: str) -> bool:
    """Whether a test file skips itself or edits `sys.path`, which a new file beside it would miss."""
    return bool(re.search(r"(?m)importorskip\(|allow_module_level|sys\.path\b|^pytestmark\b.*skip", text))


def add_tests(path: str, text: str, tests: Sequence[NewTest]) -> tuple[str, list[PlacedTest]]:
    """Appends tests to a file's `text`, which is empty for a new file. Existing text is never changed."""
    tree = parse(text)
    imported, taken = _bindings(tree)
    added, is_late = set[str](), is_guarded(text)

    def bring(lines: Iterable[str]) -> set[str]:
        """Adds imports to the top of the file. Returns those that must go inside the test instead."""
        colliding = set()
        for line in lines:
            name, package = _bound(line)
            is_always_there = package == "pytest" or package in sys.stdlib_module_names
            if name not in taken and is_late and not is_always_there:
                colliding.add(line)
            elif name not in taken:
                taken.add(name)
                added.add(line)
                imported[name] = line
            elif imported.get(name) != line:
                # Assume that `from a import X` and `from a.b import X` agree. If not, verification fails.
                is_theirs = name in imported and imported[name] not in added
                is_alike = is_theirs and _bound(imported[name])[1] == package
                colliding |= set() if is_alike and line.startswith("from") else {line}
        return colliding

    blocks, placed, fixture = [], [], FIXTURE
    if draws := [name for name in _GENERATORS if any(name in test.trial.draws for test in tests)]:
        fixture = _free([FIXTURE], taken)
        own = bring([PYTEST, *(_GENERATORS[name][0] for name in draws)])
        blocks.append(_fixture(fixture, draws, own))
    for test in tests:
        name = _free(test.names, taken)
        lines = test.lines(name, bring(sorted(test.imports)))
        lines[0] = lines[0].replace(f"({FIXTURE})", f"({fixture})")
        code = "\n".join(lines) + "\n"
        blocks.append(code)
        placed.append(PlacedTest(test, path, name, code))
    body = "\n\n".join(blocks)
    if not text:
        notice = "\n\n".join(_NOTICE)
        return f'"""{notice}\n"""\n\n' + "\n".join(_import_lines(added)) + f"\n\n\n{body}", placed
    if CAVEAT not in text:
        body = "".join(f"# {line}\n" for line in _NOTICE) + f"\n\n{body}"
    return _inserted(text, tree, added, body), placed


def _free(preferred: Sequence[str], taken: set[str]) -> str:
    numbered = (f"{preferred[0]}_{number}" for number in range(2, len(taken) + 3))
    name = next(each for each in (*preferred, *numbered) if each not in taken)
    taken.add(name)
    return name


def _fixture(name: str, draws: list[str], own_imports: set[str]) -> str:
    lines = ['"""The same random numbers each time. Other tests keep theirs."""', *sorted(own_imports)]
    lines += [f"{each}_state = {_GENERATORS[each][1]}" for each in draws]
    lines += [*(_GENERATORS[each][2] for each in draws), "yield"]
    lines += [f"{_GENERATORS[each][3]}({each}_state)" for each in draws]
    return f"@pytest.fixture\ndef {name}():\n" + "".join(f"    {line}\n" for line in lines)


def _bound(line: str) -> tuple[str, str]:
    """The name that an import binds, and its top package."""
    words = line.split()
    return words[-1].partition(".")[0], words[1].partition(".")[0]


def _bindings(tree: ast.Module) -> tuple[dict[str, str], set[str]]:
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
    return imported, taken


def _import_lines(imports: Iterable[str]) -> list[str]:
    """Sorts imports into blocks for the standard library, third-party libraries and the project."""
    groups: dict[int, list[str]] = defaultdict(list)
    names = defaultdict(list)
    for line in sorted(imports):
        if line.startswith("from"):
            names[line.rpartition(" ")[0]].append(line.rpartition(" ")[2])
    merged = [f"{head} {', '.join(each)}" for head, each in names.items()]
    for line in [*sorted(line for line in imports if line.startswith("import")), *merged]:
        package = _bound(line)[1]
        head, _, tail = line.partition(" import ")
        wrapped = [f"{head} import (", *(f"    {name}," for name in tail.split(", ")), ")"]
        lines = [line] if len(line) <= 88 else wrapped
        groups[0 if package in sys.stdlib_module_names else 1 if package in _LIBRARIES else 2] += lines
    return [line for rank in sorted(groups) for line in ("", *groups[rank])][1:]


def _inserted(text: str, tree: ast.Module, imports: set[str], body: str) -> str:
    start = code_start(text)
    lines = split_lines(text[start:]) or ["\n"]
    newline = "\r\n" if lines[0].endswith("\r\n") else "\n"
    is_guard = tree.body and isinstance(tree.body[-1], ast.If) and "__main__" in unparse(tree.body[-1].test)
    lines[-1] += "" if is_guard or lines[-1].endswith("\n") else newline
    end = tree.body[-1].lineno - 1 if is_guard else len(lines)
    gap = "\n" * max(0, 2 - next((at for at, line in enumerate(reversed(lines[:end])) if line.strip()), 0))
    lines.insert(end, (gap + body + ("\n\n" if is_guard else "")).replace("\n", newline))
    places = defaultdict(list)
    for line in imports:
        places[_place(tree, line)].append(line)
    for place, own in sorted(places.items(), reverse=True):
        block = "".join(line + newline for line in _import_lines(own) if line)
        if place < 0:  # the file imports nothing yet
            lines[end] = gap.replace("\n", newline) + block + 2 * newline + lines[end].lstrip()
        else:
            lines.insert(place, block)
    return text[:start] + "".join(lines)


def _place(tree: ast.Module, line: str) -> int:
    """Returns the line index at which a new import keeps the existing imports sorted."""
    head = itertools.takewhile(lambda node: not isinstance(node, DefinitionNode), tree.body)
    found = [(unparse(node), node) for node in head if isinstance(node, (ast.Import, ast.ImportFrom))]
    package = _bound(line)[1]
    alike = [(text, node) for text, node in found if text.split()[1].partition(".")[0] == package]
    if not alike and line.startswith("import"):
        is_standard = package in sys.stdlib_module_names
        plain = ((text, node) for text, node in found if isinstance(node, ast.Import))
        alike = [
            (text, node)
            for text, node in plain
            if (_bound(text)[1] in sys.stdlib_module_names) == is_standard
        ]
    if later := next((node for text, node in alike if text > line), None):
        return later.lineno - 1
    return (alike or found)[-1][1].end_lineno or 0 if found else -1
