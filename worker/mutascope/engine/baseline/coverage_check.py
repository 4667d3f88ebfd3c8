"""Checks that code which no test was seen to run really does not run.

A tracer misses native threads, other tracers and some subprocesses. So the suite runs once more, with a call
before each such statement that creates a file. That works wherever the statement runs.
"""

import ast
import contextlib
import dataclasses
import os
import re
from collections.abc import Collection, Iterator, Mapping

from mutascope.engine.execution.attempt import Attempt
from mutascope.engine.execution.probe_process import ProbeLost
from mutascope.engine.execution.slot import RunConfig
from mutascope.engine.execution.slot_pool import SlotPool
from mutascope.engine.model.suite import Mode, Suite, TestTrace
from mutascope.engine.project import outline
from mutascope.syntax.source import SourceFile

#: The expression that creates a marker file and returns None. It uses `posix`, as tests mock `open` and `os`.
_MARK = "(lambda posix: posix.close(posix.open({!a}, posix.O_CREAT)))(__import__('posix'))"
#: A line number, a byte offset in that line, and the text to insert there.
Insertion = tuple[int, int, str]


def check_coverage(
    pool: SlotPool, suite: Suite, config: RunConfig, lines: Mapping[str, Collection[int]]
) -> None:
    """Find out which of these lines do run, and add them to the suite's coverage."""
    folder = pool.new_file("marks")
    folder.mkdir()
    paths = list(lines)
    edits = {}
    for number, path in enumerate(paths):
        source = SourceFile.decode(path, pool.inventory.files[path].data)
        edits[path] = with_markers(source, lines[path], f"{folder}/{number}-")

    def learn(seen: TestTrace, marks: Collection[str]) -> TestTrace:
        found = {path: set(own) for path, own in seen.lines.items()}
        for number, _, line in (mark.partition("-") for mark in marks):
            found.setdefault(paths[int(number)], set()).add(int(line))
        return dataclasses.replace(seen, lines=found, is_pure=False) if marks else seen

    attempt = Attempt()
    for _ in range(2):  # try twice, since an outage may have caused a failure
        with contextlib.suppress(ProbeLost):
            mode = max(suite.mode, Mode.COLD)
            attempt = pool.slot().attempt(mode, config, None, edits=edits, stop=False, marks=str(folder))
        if attempt.done is not None and not attempt.failures:
            break
    results = {result.key: result for result in attempt.results}
    for key, test in suite.tests.items():
        result = results.get(key)
        test.seen = learn(test.seen, result.marks if result else ())
        if not result or result.outcome != test.outcome:  # its coverage is unknown
            test.seen = dataclasses.replace(test.seen, blind=True, is_pure=False)
    # Code that runs after the last test needs the whole suite, just like code that runs at import.
    at_import = attempt.collected["marks"] if attempt.collected else []
    suite.at_import = learn(suite.at_import, at_import + os.listdir(folder))
    if (attempt.broken or attempt.collected is None) and not suite.at_import.blind:
        suite.coverage_check_failed = True
        suite.at_import = dataclasses.replace(suite.at_import, blind=True)


def with_markers(source: SourceFile, lines: Collection[int], prefix: str) -> bytes:
    """Return the source, changed so that each statement on these lines first creates a marker file."""
    rows = [row.encode() for row in re.split(r"(?<=\n)|(?<=\r)(?!\n)", source.text)]
    tree = outline.parse(source.text.encode(source.encoding))
    found = _insertions(tree, rows, lines, prefix) if tree else ()
    for line, column, text in sorted(found, key=lambda each: each[:2], reverse=True):
        rows[line - 1] = rows[line - 1][:column] + text.encode() + rows[line - 1][column:]
    return b"".join(rows).decode().encode(source.encoding)


def _insertions(tree: ast.AST, rows: list[bytes], lines: Collection[int], prefix: str) -> Iterator[Insertion]:
    def above(line: int, text: str) -> Insertion:
        row = rows[line - 1]
        return line, 0, f"{row[: len(row) - len(row.lstrip())].decode()}{text}\n"

    def after(node: ast.stmt | ast.expr, text: str) -> Insertion:
        return node.end_lineno or node.lineno, node.end_col_offset or 0, text

    for node in ast.walk(tree):
        placed = node.pattern if isinstance(node, ast.match_case) else node
        if not isinstance(placed, ast.stmt | ast.ExceptHandler | ast.pattern) or placed.lineno not in lines:
            continue
        line, mark = placed.lineno, _MARK.format(f"{prefix}{placed.lineno}")
        match node:
            case ast.match_case():
                while not rows[line - 1].lstrip().startswith(b"case"):
                    line -= 1
                yield above(line, f"case _ if {mark}: pass")
            case ast.If(test=ast.expr() as head) | ast.ExceptHandler(type=ast.expr() as head):
                yield head.lineno, head.col_offset, f"({mark} or ("
                yield after(head, "))")
            case ast.Expr(value=ast.Constant(value=str())) if node not in getattr(tree, "body", ()):
                yield after(node, f"; {mark}")  # a docstring has to come first
            case ast.Expr(value=ast.Constant()) | ast.ImportFrom(module="__future__"):
                pass
            case ast.stmt() if hasattr(node, "body") or isinstance(node, ast.Match):
                decorators = getattr(node, "decorator_list", ())
                while decorators and not (line <= decorators[0].lineno and b"@" in rows[line - 1]):
                    line -= 1
                yield above(line, mark)
            case ast.stmt():
                yield line, node.col_offset, f"{mark}; "
