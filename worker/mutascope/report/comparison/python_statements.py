"""Finds where the statements of Python code start and end, without tokenising it.

The expressions here skip strings and comments exactly as `syntax.tokens` reads them, in any text.
"""

import re
from collections.abc import Iterator

from mutascope.syntax.tokens import STRING, code_start

# Groups repeat as `(?> (?:x)* )`, since `(?:x)*+` can lose its place before Python 3.11.5.
_BLANK = r"[ \t\f]*+ (?> (?: (?: \#[^\r\n]*+ | \\(?:\r\n?|\n) ) [ \t\f]*+ )* )"
_SKIPPED_DEPTH = 4


def _bracketed(depth: int) -> str:
    """Returns an expression for a pair of brackets that has no semicolon and is nested at most so deep."""
    inner = f"| {_bracketed(depth - 1)}" if depth > 1 else ""
    plain = r"""[^()\[\]{}"'\#;]*+"""
    return rf"[(\[{{] {plain} (?> (?: (?> \#[^\r\n]*+ {inner} | {STRING} ) {plain} )* ) [)\]}}]"


#: Each of these pieces ends with a token, so that a statement's span has no blanks at its end.
_CODE = rf"""
    [^()\[\]{{}}"'\#;:\\\r\n]+ (?<![ \t\f])
  | [ \t\f]*+ (?: {_bracketed(_SKIPPED_DEPTH)} | {STRING} | \\(?![\r\n]) )
"""
#: Code up to the next mark that may end a statement. Most statements take a single match.
_STRETCH = re.compile(
    rf"{_BLANK} ( (?> (?: {_CODE} )* ) ) {_BLANK} ( \r\n? | [\n;:()\[\]{{}}] | )", re.VERBOSE | re.DOTALL
)
_HEADER = re.compile(
    r"(?: if|elif|else|for|while|try|except|finally|with|def|class | (?:async|match|case) (?=.) )"
    r"(?! [0-9A-Za-z_] | [^\x00-\x7f] )",
    re.VERBOSE | re.DOTALL,
)
_LINE_ENDS = frozenset(("\n", "\r\n", "\r"))


def statement_spans(text: str) -> Iterator[tuple[int, int, int, bool]]:
    """Yields each statement's start, end and level of indentation, and whether it is a block's header.

    A header ends before its colon. Levels are even, which leaves an odd one for the body in `if x: y`.
    """
    line_start, level, depth = code_start(text), 0, 0
    start = end = -1
    for match in _STRETCH.finditer(text, line_start):
        (low, high), mark = match.span(1), match[2]
        if low < high:
            start, end = low if start < 0 else start, high
        is_header = False
        if mark in _LINE_ENDS:
            if depth:
                continue
        elif not mark:  # the code goes on after a backslash, or the text ends
            if match.end() < len(text):
                continue
        elif mark != ";":
            if mark != ":":
                depth = depth + 1 if mark in "([{" else max(0, depth - 1)
            elif start >= 0 and not depth and not text.startswith("=", match.end()):
                is_header = bool(_HEADER.match(text, start, end))
            if not is_header:
                start, end = match.start(2) if start < 0 else start, match.end()
                continue
        if line_start >= 0:
            level = 2 * ((match.start(2) if start < 0 else start) - line_start)
        if start >= 0:
            yield start, end, level, is_header
        start, level = -1, level + is_header
        line_start = match.end() if mark in _LINE_ENDS else -1
