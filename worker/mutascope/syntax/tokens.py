"""Code as tokens, without what a formatter may change. Any text can be read, also a fragment."""

import re
from collections.abc import Iterator
from typing import NamedTuple

#: Formatters add and drop these.
LAYOUT = frozenset("(),;\n")

# A string's closing quote is optional, so that an unclosed one is read once and not again from each quote.
_SHORT = r"""  "(?:[^"\\\r\n]|\\(?:\r\n|.))*+"?  |  '(?:[^'\\\r\n]|\\(?:\r\n|.))*+'?  """
_LONG = r"""  "{3}(?:[^"\\]|\\.|"(?!""))*+(?:"{3})?  |  '{3}(?:[^'\\]|\\.|'(?!''))*+(?:'{3})?  """
_REST = r"""
  | (?P<number> 0[xXoObB]\w+ | (?:\d[\d_]*+\.?[\d_]*+ | \.\d[\d_]*+) (?:[eE][-+]?\d+)? \w* )
  | (?P<newline> \r\n? | \n ) | (?P<other> [\w$]+ | [^\s\ufeff] )
"""
_PYTHON = re.compile(
    rf"\#[^\r\n]* | \\(?:\r\n?|\n) | (?P<string> [rRbBuUfFtT]{{0,2}} (?:{_LONG}|{_SHORT})) {_REST}",
    re.VERBOSE | re.DOTALL,
)
_SLASHED = rf"//[^\r\n]* | /\*.*?(?:\*/|\Z) | (?P<string> {_LONG}|{_SHORT}|`(?:[^`\\]|\\.)*+`?) {_REST}"
_BRACED = re.compile(_SLASHED, re.VERBOSE | re.DOTALL)
_PHP = re.compile(rf"\#(?!\[)[^\r\n]* | {_SLASHED}", re.VERBOSE | re.DOTALL)
_OPENING = re.compile(r"""(\w*)("{3}|'{3}|.)""")
_FIELD = re.compile(r"\{[^{}]*\}")
_ESCAPE = re.compile(r"""\\(?:['"\\]|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4})""")


class CodeToken(NamedTuple):
    #: A string's starts with a double quote, and has no closing one.
    text: str
    start: int
    end: int


def scan(text: str, language: str) -> Iterator[CodeToken]:
    """All but comments, and line ends within brackets. Strings that Python joins are one token."""
    is_python = language == "python"
    pieces: list[str] = []
    start = end = 0
    brackets = [""]
    for match in (_PYTHON if is_python else _PHP if language == "php" else _BRACED).finditer(text):
        kind, word = match.lastgroup, match[0]
        is_wrapped = brackets[-1] in ("(", "[") or (is_python and brackets[-1] == "{")
        if kind is None or (kind == "newline" and is_wrapped):
            continue
        if kind == "string":
            start, end = start if pieces else match.start(), match.end()
            pieces.append(_string(word))
            continue
        if pieces:
            yield CodeToken('"' + "".join(pieces), start, end)
            pieces = []
        if word in "([{":
            brackets.append(word)
        elif word in ")]}" and len(brackets) > 1:
            brackets.pop()
        yield CodeToken(
            "\n" if kind == "newline" else _number(word) if kind == "number" else word, *match.span()
        )
    if pieces:
        yield CodeToken('"' + "".join(pieces), start, end)


def words(text: str, language: str) -> tuple[str, ...]:
    return tuple(token.text for token in scan(text, language) if token.text not in LAYOUT)


def difference(old: tuple[str, ...], new: tuple[str, ...]) -> tuple[int, tuple[str, ...], tuple[str, ...]]:
    """How many words they share at the start, and what is left of each without their common ends."""
    shared, head, tail = min(len(old), len(new)), 0, 0
    while head < shared and old[head] == new[head]:
        head += 1
    while head + tail < shared and old[-1 - tail] == new[-1 - tail]:
        tail += 1
    return head, old[head : len(old) - tail], new[head : len(new) - tail]


def _string(literal: str) -> str:
    opening = _OPENING.match(literal)
    assert opening
    body = literal[opening.end() :].removesuffix(opening[2]).replace("\r\n", "\n")
    if len(opening[2]) == 3:  # formatters indent docstrings anew
        body = "\n".join(line.strip() for line in body.strip().split("\n"))
    if "r" in opening[1].lower():
        body = body.replace("\\", "\\\\")
    if "\\" in body:
        body = _ESCAPE.sub(_unescaped, body)
    if "f" in opening[1].lower() or opening[2] == "`":
        body = _FIELD.sub(lambda found: re.sub(r"[\s(),]", "", found[0]).replace("'", '"'), body)
    return body


def _unescaped(escape: re.Match[str]) -> str:
    """A backslash stays doubled, apart from the escapes that are left as they are."""
    character = chr(int(escape[0][2:], 16)) if escape[0][2:] else escape[0][1]
    return character * 2 if character == "\\" else character


def _number(literal: str) -> str:
    try:
        return hex(int(literal, 0))
    except ValueError:
        try:
            return repr(float(literal))
        except ValueError:
            return literal.lower()
