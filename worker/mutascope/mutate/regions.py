"""The parts of a file that `--mutate` can name: `FILE:10`, `FILE:10-20` and `FILE::Class.function`."""

import ast
import difflib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from mutascope.errors import BadInput
from mutascope.report.lines import split_lines
from mutascope.report.model import Mutant
from mutascope.syntax.parser import try_parse
from mutascope.syntax.source import SourceFile, Unreadable
from mutascope.text import plural

#: A key of `report.scope`, set if some files were mutated only in part. It lists those `--mutate` entries.
SCOPE_KEY = "mutate"


@dataclass(frozen=True)
class Region:
    """Either a range of lines, or the qualified name of a function or a class."""

    lines: range = range(0)
    name: str = ""

    def holds(self, mutant: Mutant) -> bool:
        if self.name:
            return f"{mutant.function}.".startswith(f"{self.name}.")
        start, end = mutant.start, mutant.end
        # An edit that removes whole lines ends at the start of the next one.
        last = end.line - 1 if end.column == 1 and end.line > start.line else end.line
        return start.line < self.lines.stop and last >= self.lines.start


def split_entry(project: Path, entry: str) -> tuple[str, str]:
    """Splits an entry of `mutate` into its glob and its region, such as `:10-20`. The region may be empty."""
    match = re.fullmatch(r"(.+\.py)(:[^/]*)", entry)
    if not match or os.path.lexists(project / entry):
        return entry, ""
    if entry.endswith(".py") and not os.path.isfile(project / match[1]):  # a glob with a colon in it
        return entry, ""
    return match[1], match[2]


def glob_of(project: Path, entry: str) -> str:
    return split_entry(project, entry)[0]


def read_region(project: Path, entry: str) -> Region:
    """Returns the region that an entry names. Raises BadInput if its file has no such lines or name."""
    path, text = split_entry(project, entry)
    try:
        if not os.path.isfile(project / path):
            raise ValueError(f"{path} is not a file in {project}. Lines and names need a file's exact path.")
        source = _source(project / path)
        if text.startswith("::"):
            return _named(text[2:].replace("::", "."), path, source)
        return _numbered(text[1:], path, source)
    except ValueError as error:
        raise BadInput(f"--mutate {entry!r}: {error}") from None


def widened_if_gone(project: Path, entry: str) -> str:
    """Returns the entry, or its whole file if the region no longer exists, as after a function's rename."""
    path, text = split_entry(project, entry)
    try:
        if text:
            read_region(project, entry)
    except BadInput:
        return path
    return entry


def _source(file: Path) -> str | None:
    """Returns None for an unreadable file. The run skips such a file, and says why."""
    real = file.resolve()
    try:
        return SourceFile.read(real.parent, real.name).text
    except Unreadable:
        return None


def _numbered(text: str, path: str, source: str | None) -> Region:
    match = re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", text)
    if not match:
        raise ValueError(f"expected lines as in {path}:10-20, or a name as in {path}::Class.function.")
    first, last = int(match[1]), int(match[2] or match[1])
    if first < 1:
        raise ValueError("lines count from 1.")
    if last < first:
        raise ValueError(f"the range ends before it starts. Did you mean {last}-{first}?")
    if source is not None and first > (count := len(split_lines(source))):
        raise ValueError(f"{path} has only {plural(count, 'line')}.")
    return Region(lines=range(first, last + 1))


def _named(name: str, path: str, source: str | None) -> Region:
    if not name:
        raise ValueError(f"expected a name, as in {path}::Class.function.")
    tree = None if source is None else try_parse(source)
    known = list(dict.fromkeys(_definitions(tree))) if tree else [name]
    if name in known:
        return Region(name=name)
    # The likeliest mistake is a method without its class, or with the wrong one.
    own = name.rpartition(".")[2]
    close = [each for each in known if each.rpartition(".")[2] == own]
    close = close or difflib.get_close_matches(name, known)
    hint = ""
    if close:
        hint = f" Did you mean {' or '.join(map(repr, close[:3]))}?"
    elif known:
        hint = f" It has {', '.join(known[:10])}{' and more' if len(known) > 10 else ''}."
    raise ValueError(f"{path} has no function or class {name!r}.{hint}")


def _definitions(node: ast.AST, prefix: str = "") -> Iterator[str]:
    """Yields the qualified names of all functions and classes, as `Mutant.function` spells them."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
            yield prefix + child.name
            yield from _definitions(child, f"{prefix}{child.name}.")
        elif not isinstance(child, ast.expr):
            yield from _definitions(child, prefix)
