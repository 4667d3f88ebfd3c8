"""Formats new code with ruff, at the line length, indentation and quotes that the project uses."""

import functools
import re
import subprocess
import textwrap
from collections import Counter
from dataclasses import dataclass

from ruff.__main__ import find_ruff_bin

from mutascope.syntax.tokens import lex

#: The files in which ruff, black, pyink, yapf or flake8 may find a line length, in the order that counts.
SETTINGS_FILES = (
    "ruff.toml",
    ".ruff.toml",
    "pyproject.toml",
    ".style.yapf",
    "setup.cfg",
    ".flake8",
    "tox.ini",
)
_LENGTH = re.compile(r"(?m)^\s*(?:(?:max[-_])?line[-_]length|column_limit)\s*=\s*(\d{2,3})\b")
_INDENT = re.compile(r"(?m)^(?:def|class) .*:\s*?\n([ \t]+)\S")
#: ruff accepts no longer lines than these, and code that long is hard to read anyway.
_WIDEST = 160


@dataclass(frozen=True)
class Layout:
    width: int = 88
    indent: str = "    "
    quotes: str = "double"


@functools.lru_cache(maxsize=64)
def layout_of(settings: tuple[str, ...], text: str) -> Layout:
    """`settings` are the texts of the project's SETTINGS_FILES, and `text` is a test file."""
    usual = Layout()
    width = next((int(found[1]) for found in map(_LENGTH.search, settings) if found), usual.width)
    indent = found[1] if (found := _INDENT.search(text)) and len(found[1]) <= 8 else usual.indent
    strings = (token[0] for token in lex(text) if token.lastgroup == "string")
    endings = Counter(each[-1] for each in strings if not each.endswith(('"""', "'''")))
    return Layout(min(max(width, 60), _WIDEST), indent, "single" if endings["'"] > endings['"'] else "double")


@functools.lru_cache(maxsize=1024)
def formatted(code: str, layout: Layout, depth: int = 0) -> str:
    """Returns statements formatted for a place `depth` levels deep."""
    for _ in range(depth):
        code = "class Outer:\n" + textwrap.indent(code, "    ")
    has_tabs = "\t" in layout.indent
    options = {
        "line-length": layout.width,
        "indent-width": 4 if has_tabs else len(layout.indent),
        "format.indent-style": '"tab"' if has_tabs else '"space"',
        "format.quote-style": f'"{layout.quotes}"',
    }
    flags = [f"--config={name} = {value}" for name, value in options.items()]
    command = [find_ruff_bin(), "format", "--isolated", "--no-cache", *flags, "-"]
    text = subprocess.run(command, input=code.encode(), capture_output=True, check=True).stdout.decode()
    return text.split("\n", depth)[-1]
