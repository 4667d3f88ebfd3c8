"""Adds new tests, with their imports and helpers, to a new or existing test file."""

import ast
import re
import textwrap
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from mutascope.fix.codegen import training
from mutascope.fix.codegen.formatting import Layout, formatted
from mutascope.fix.codegen.literals import TORCH
from mutascope.fix.patch import imports
from mutascope.fix.patch.new_tests import NewTest
from mutascope.syntax import parse, unparse
from mutascope.syntax.queries import FunctionNode, first_line
from mutascope.syntax.tokens import code_start


@dataclass(frozen=True)
class PlacedTest:
    test: NewTest
    name: str
    code: str

    @property
    def id(self) -> str:
        return "::".join(filter(None, (self.test.host.path, self.test.host.owner, self.name)))

    @property
    def key(self) -> str:
        """The engine's key for this test, or for its first case if a fixture has parameters."""
        return f"{self.id}#0"


def add_tests(path: str, text: str, tests: Sequence[NewTest], layout: Layout) -> tuple[str, list[PlacedTest]]:
    """Adds tests to a file's `text`, which is empty for a new file. Of the old text, only imports change."""
    tree = parse(text)
    needed = imports.Imports(text, tree, path)
    classes = {node.name: node for node in tree.body if isinstance(node, ast.ClassDef)}
    helpers, renamed = _helpers(tests, text, needed, layout)
    methods = {
        name: {each.name for each in node.body if isinstance(each, FunctionNode)}
        for name, node in classes.items()
    }
    blocks: dict[str, list[str]] = defaultdict(list)
    placed = []
    for test in tests:
        owner = test.host.owner
        methods.setdefault(owner, set()).update(test.host.tests)
        name = _free(test.names, methods[owner] if owner else needed.taken)
        local = needed.bring(test.imports, needed.shortened(test.code(name, ())))
        code = _with_names(needed.shortened(test.code(name, local)), renamed)
        blocks[owner].append(formatted(code, layout, 1 if owner else 0))
        placed.append(PlacedTest(test, name, textwrap.dedent(blocks[owner][-1])))
    bases = {test.host.owner: test.host.bases.replace("()", "") for test in tests}
    new_classes = [
        f"class {name}{bases[name]}:\n" + "\n".join(own)
        for name, own in blocks.items()
        if name and name not in classes
    ]
    extended = [node for name, node in classes.items() if name in blocks]
    last = [*([] if extended else helpers), *blocks.get("", ()), *new_classes]
    if not text:
        docstring = f'"""Tests for `{tests[0].mutants[0].source.path}`."""\n'
        return "\n\n".join([f"{docstring}\n{imports.import_block(needed.added, layout)}", *last]), placed
    insertions = [(node.end_lineno or 0, "\n" + "\n".join(blocks[node.name])) for node in extended]
    if extended and helpers:
        insertions.append((_line_before(tree, extended[0]), "".join(f"\n\n{each}" for each in helpers)))
    insertions.append((_last_line(text, tree), "".join(f"\n\n{each}" for each in last)))
    changes = [
        *imports.changes(text, tree, needed.added, layout),
        *((at, at, block) for at, block in insertions),
    ]
    return _changed(text, changes), placed


def _helpers(
    tests: Sequence[NewTest], text: str, needed: imports.Imports, layout: Layout
) -> tuple[list[str], dict[str, str]]:
    """Returns the helpers that the file lacks, and their new names if it uses the usual ones otherwise."""
    found, renamed = [], dict[str, str]()
    for name, usual in training.helpers("".join(test.code("test", ()) for test in tests)).items():
        source = needed.shortened(_with_names(usual, renamed))
        if formatted(source, layout) not in text.replace("\r\n", "\n"):
            renamed[name] = _free([name], needed.taken)
            head, docstring, rest = _with_names(source, {name: renamed[name]}).split("\n", 2)
            local = [f"    {line}" for line in needed.bring([TORCH, "import os", "import tempfile"], source)]
            found.append(formatted("\n".join([head, docstring, *local, rest]), layout))
    return found, renamed


def _with_names(code: str, renamed: dict[str, str]) -> str:
    return re.sub(r"(?<![\w.])_\w+", lambda name: renamed.get(name[0], name[0]), code)


def _free(preferred: Sequence[str], taken: set[str]) -> str:
    numbered = (f"{preferred[0]}_{number}" for number in range(2, len(taken) + 3))
    name = next(each for each in (*preferred, *numbered) if each not in taken)
    taken.add(name)
    return name


def _line_before(tree: ast.Module, node: ast.ClassDef) -> int:
    """Returns the last line of the statement before a class, so that comments on the class stay with it."""
    return max((each.end_lineno or 0 for each in tree.body if each.lineno < first_line(node)), default=0)


def _last_line(text: str, tree: ast.Module) -> int:
    """Returns the line that new functions follow: the file's last, or the last before a main guard."""
    final = tree.body[-1] if tree.body else None
    if isinstance(final, ast.If) and "__main__" in unparse(final.test):
        return max((each.end_lineno or 0 for each in tree.body[:-1]), default=0)
    return max((at for at, line in enumerate(imports.split_lines(text), 1) if line.strip()), default=0)


def _changed(text: str, changes: list[imports.LineChange]) -> str:
    """Applies changes with the file's line endings. Those at one place keep their order."""
    skipped = code_start(text)
    lines = imports.split_lines(text[skipped:]) or ["\n"]
    newline = "\r\n" if lines[0].endswith("\r\n") else "\n"
    for start, end, block in sorted(changes, key=lambda each: each[:2])[::-1]:
        if block and start and not lines[start - 1].endswith("\n"):
            lines[start - 1] += newline
        lines[start:end] = [block.replace("\n", newline)]
    return text[:skipped] + "".join(lines)
