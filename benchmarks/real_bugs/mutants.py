"""Finds the mutants that each tool makes on the lines of a fix."""

import json
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.real_bugs.libraries import Commit
from benchmarks.real_bugs.mutmut_operator import Replacement, digest
from benchmarks.real_bugs.workbench import Workbench
from mutascope.mutate.generate import generate
from mutascope.mutate.ignore.modules import ProjectModules
from mutascope.mutate.operators import GENERAL
from mutascope.mutate.operators.selection import select
from mutascope.syntax.source import SourceFile

GENERAL_TOOL, ALL, UNTUNED, MUTMUT = "general", "all", "untuned", "mutmut"
#: The operators that were written after reading the tuning half. UNTUNED is ALL without them.
TUNED_OPERATORS = ("drop-operand", "drop-case", "drop-assignment", "drop-cast", "whole-module")


@dataclass
class Variant:
    """One mutated version of a file, with the tools that make it."""

    path: str
    text: str
    tools: set[str] = field(default_factory=set)


def key(path: str, text: str) -> str:
    return digest(f"{path}\0{text}")


def changed_lines(original: str, mutated: str) -> range:
    """Returns the lines of the original that an edit changes, apart from indentation and a last comma."""
    old, new = ([line.strip().rstrip(",") for line in text.split("\n")] for text in (original, mutated))
    shortest = min(len(old), len(new))
    head = next((row for row in range(shortest) if old[row] != new[row]), shortest)
    tail = next((row for row in range(shortest - head) if old[-1 - row] != new[-1 - row]), shortest - head)
    return range(head + 1, max(len(old) - tail, head + 1) + 1)


def mutmut_edits(bench: Workbench, commit: Commit, path: str) -> list[Replacement]:
    """Returns mutmut's edits that change a fixed line."""
    source, lines = commit.text(path), commit.fixed_lines(path)

    def ask() -> object:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "src").mkdir()
            Path(folder, "src", "source.py").write_bytes(source.encode())
            script = Path(__file__).with_name("mutmut_edits.py")
            command = [str(bench.python), "-P", str(script), "src/source.py", *map(str, lines)]
            return json.loads(subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE).stdout)

    return [
        (start, end, text)
        for start, end, text in bench.cached(commit, f"mutmut-{digest(path)}", ask)
        if not lines.isdisjoint(changed_lines(source, source[:start] + text + source[end:]))
    ]


def variants(bench: Workbench, commit: Commit) -> dict[str, Variant]:
    """Returns every tool's mutants that change a fixed line, by `key`. Our ignored ones are left out."""
    choices = {GENERAL_TOOL: select([GENERAL]), ALL: select(), UNTUNED: select(skipped=TUNED_OPERATORS)}
    commit.check_out()
    modules = ProjectModules(bench.clone.folder, bench.clone.git("ls-files", "*.py").splitlines())
    found: dict[str, Variant] = {}
    for change in commit.source_changes:
        path = change.path
        source, lines = commit.text(path), commit.fixed_lines(path)
        edits = {MUTMUT: mutmut_edits(bench, commit, path)}
        for tool, operators in choices.items():
            names = [each.name for each in operators]
            edits[tool] = [
                (*each.span, each.mutant.replacement)
                for each in generate(SourceFile(path, source), operators=names, modules=modules)
                if not each.mutant.ignored_by
                and not lines.isdisjoint(range(each.mutant.start.line, each.mutant.end.line + 1))
            ]
        for tool, replacements in edits.items():
            for start, end, replacement in replacements:
                text = source[:start] + replacement + source[end:]
                if text != source and not lines.isdisjoint(changed_lines(source, text)):
                    found.setdefault(key(path, text), Variant(path, text)).tools.add(tool)
    return found
