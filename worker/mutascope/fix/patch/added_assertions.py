"""Adds one assertion to an existing test that holds a value and never checks it."""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass

from mutascope.fix.codegen import assertions
from mutascope.fix.codegen.formatting import Layout, formatted
from mutascope.fix.codegen.tolerances import with_tolerances
from mutascope.fix.patch import imports
from mutascope.fix.patch.edits import Change, FindingEdit
from mutascope.fix.patch.hosts import TestFile
from mutascope.fix.patch.new_tests import RECORDED
from mutascope.probe.fix_protocol import READ_VALUES, ValueCheck
from mutascope.probe.replay.recording import noise_in
from mutascope.syntax import unparse
from mutascope.syntax.queries import last_name
from mutascope.syntax.spans import spans_of

_ROOTS = 6


@dataclass(frozen=True)
class OpenTest:
    """A test function to whose end a statement can be added."""

    key: str
    text: str
    node: ast.FunctionDef

    @classmethod
    def find(cls, key: str, text: str) -> "OpenTest | None":
        body: Sequence[ast.stmt] = spans_of(text).tree.body
        node = None
        for name in key.rpartition("#")[0].split("::")[1:]:
            found = (each for each in reversed(body) if isinstance(each, (ast.ClassDef, ast.FunctionDef)))
            node = next((each for each in found if each.name == name), None)
            body = node.body if node else ()
        if not isinstance(node, ast.FunctionDef) or node.body[0].lineno == node.lineno:
            return None
        # Its decorators may make cases that the run's arguments did not select.
        if any(re.search("(?i)param|given|variant", unparse(each)) for each in node.decorator_list):
            return None
        return None if any(isinstance(each, ast.Return) for each in ast.walk(node)) else cls(key, text, node)

    def reading(self, functions: set[str]) -> FindingEdit:
        """Returns the edit that sends the test's values. A call of one of `functions` counts as a value."""
        variables, calls = [], []
        for statement in reversed(self.node.body):
            if isinstance(statement, ast.Assign):
                names = (each for target in statement.targets for each in ast.walk(target))
                variables += [each.id for each in names if isinstance(each, ast.Name) and each.id[0] != "_"]
            elif isinstance(statement, (ast.Assert, ast.Expr)):
                found = (each for each in ast.walk(statement) if isinstance(each, ast.Call))
                calls += [unparse(each) for each in found if last_name(each.func) in functions]
        roots = list(dict.fromkeys([*calls, *variables]))[:_ROOTS]
        line = f"{READ_VALUES}({self.key!r}, {roots!r}, {{**globals(), **locals()}})\n"
        return self._edit(self._appending(self._margin + line))

    def asserting(self, check: ValueCheck, layout: Layout) -> FindingEdit | None:
        path, *owners, _ = self.key.split("::")
        statements = assertions.assertion(
            check,
            TestFile(path, self.text).style_of("".join(owners)),
            "" if "expected" in unparse(self.node) else "expected",
        )
        file = spans_of(self.text)
        needed = imports.Imports(self.text, file.tree, path)
        lines, statements = assertions.imports_of(statements), list(map(needed.shortened, statements))
        if needed.bring(lines, "\n".join(statements)):
            return None
        comment = [RECORDED] if assertions.is_recorded(check) else []
        code = formatted("\n".join([*comment, *statements, ""]), layout, 1 + len(owners))
        blocks = [
            each
            for line in sorted(needed.added)
            for each in imports.changes(self.text, file.tree, [line], layout)
        ]
        return self._edit(self._appending(code), *(self._after(line, block) for line, _, block in blocks))

    def steady_checks(self, runs: Sequence[Sequence[ValueCheck]]) -> list[ValueCheck]:
        """Keeps the values that agree in a plain run, in two with other rounding, and under other seeds."""
        first, *others = ({each["expression"]: each for each in run} for run in runs)
        moved, reseeded = others[:2], others[2:]
        found: list[ValueCheck] = []
        for expression, check in first.items():
            noise = noise_in(check, [each.get(expression) for each in moved])
            if noise is not None and all(check == each.get(expression) for each in reseeded):
                found.append({**check, "noise": noise})
        # A fixture may give the test another device or dtype elsewhere, where other numbers would come out.
        if {"device", "dtype"} & {each.arg for each in self.node.args.args}:
            return [each for each in found if each["expression"].endswith(".shape")]
        library = "torch " if "torch" in self.text or "jax" in self.text else ""
        return with_tolerances(found, library + re.sub(r"\bhalf\b", "float16", unparse(self.node)))

    @property
    def _margin(self) -> str:
        first = self.node.body[0]
        return spans_of(self.text).lines[first.lineno - 1][: first.col_offset]

    def _appending(self, code: str) -> Change:
        return self._after(self.node.end_lineno or 0, code)

    def _after(self, line: int, code: str) -> Change:
        file = spans_of(self.text)
        before = file.lines[line - 1] if line else "\n"
        at = file.offset(line, 0) + len(before) if line else file.offset(1, 0)
        code = code if before.endswith("\n") else f"\n{code}"
        return at, at, code.replace("\n", "\r\n") if "\r\n" in self.text else code

    def _edit(self, *changes: Change) -> FindingEdit:
        return FindingEdit("assertion", self.key.partition("::")[0], self.node.name, changes)
