"""Checks that code which no test was seen to run really does not run.

A tracer misses native threads, other tracers and some subprocesses. So the suite runs once more, with a call
before each such statement that creates a file. That works wherever the statement runs.
"""

import ast
import contextlib
import dataclasses
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from mutascope.engine.execution.attempt import Attempt
from mutascope.engine.execution.probe_process import ProbeLost
from mutascope.engine.execution.slot import RunConfig, Slot
from mutascope.engine.execution.slot_pool import SlotPool
from mutascope.engine.model.suite import Mode, Suite, TestTrace
from mutascope.engine.project import outline
from mutascope.syntax.source import SourceFile

#: The expression that creates a marker file and returns None. It uses `posix`, as tests mock `open` and `os`.
_MARK = "(lambda posix: posix.close(posix.open({!a}, posix.O_CREAT)))(__import__('posix'))"
#: A line number, a byte offset in that line, and the text to insert there.
Insertion = tuple[int, int, str]
#: A run that is cut short, as by a time limit on a busy machine, does not use up a failing test's second try.
_ENDED_TRIES, _MOST_TRIES = 2, 4


class CoverageCheck:
    def __init__(
        self, pool: SlotPool, suite: Suite, config: RunConfig, lines: Mapping[str, Collection[int]]
    ) -> None:
        """`lines` has, for each file, the lines of which it is unknown whether they run."""
        self._pool, self._suite, self._config = pool, suite, config
        self._folder, self._paths = pool.new_file("marks"), list(lines)
        self._folder.mkdir()
        self._edits = {}
        for number, path in enumerate(self._paths):
            source = SourceFile.decode(path, pool.inventory.files[path].data)
            self._edits[path] = with_markers(source, lines[path], f"{self._folder}/{number}-")
        self._attempts: list[Attempt] = []
        self._tries = 0

    def run(self, slot: Slot) -> None:
        """Run the suite once. Other slots may be in use meanwhile."""
        mode, folder = max(self._suite.mode, Mode.COLD), str(self._folder)
        self._tries += 1
        with contextlib.suppress(ProbeLost):
            attempt = slot.attempt(mode, self._config, None, edits=self._edits, stop=False, marks=folder)
            self._attempts.append(attempt)

    def finish(self) -> None:
        """Run the suite as often as is still needed, and add the lines that ran to its coverage."""
        suite, attempts = self._suite, self._attempts
        while self._tries < _MOST_TRIES and not self._is_settled():
            self.run(self._pool.slot())
        marks: dict[str, list[str]] = defaultdict(list)
        for result in (result for attempt in attempts for result in attempt.results):
            marks[result.key] += result.marks
        unknown = _unknown(suite, attempts)
        for key, test in suite.tests.items():
            test.seen = self._with_marks(test.seen, marks[key])
            if key in unknown:
                test.seen = dataclasses.replace(test.seen, blind=True, is_pure=False, is_local=False)
            test.repeats &= not marks[key] and key not in unknown
        # Code that runs after the last test needs the whole suite, just like code that runs at import.
        at_import = [mark for each in attempts if each.collected for mark in each.collected["marks"]]
        suite.at_import = self._with_marks(suite.at_import, at_import + os.listdir(self._folder))
        if not any(each.collected and not each.broken for each in attempts) and not suite.at_import.blind:
            suite.coverage_check_failed = True
            suite.at_import = dataclasses.replace(suite.at_import, blind=True)

    def _is_settled(self) -> bool:
        """Each test should once end as in the baseline. An outage, another slot or chance may fail one."""
        ended = [each for each in self._attempts if each.done is not None]
        if not ended:
            return False
        needs_retry = ended[-1].failures and _unknown(self._suite, self._attempts)
        return len(ended) == _ENDED_TRIES or not needs_retry

    def _with_marks(self, seen: TestTrace, marks: Collection[str]) -> TestTrace:
        found = {path: set(own) for path, own in seen.lines.items()}
        for number, _, line in (mark.partition("-") for mark in marks):
            found.setdefault(self._paths[int(number)], set()).add(int(line))
        return dataclasses.replace(seen, lines=found, is_pure=False, is_local=False) if marks else seen


def _unknown(suite: Suite, attempts: list[Attempt]) -> set[str]:
    """The tests whose coverage is unknown, since they never ended as they did in the baseline."""
    outcomes = {(result.key, result.outcome) for attempt in attempts for result in attempt.results}
    return {key for key, test in suite.tests.items() if (key, test.outcome) not in outcomes}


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
