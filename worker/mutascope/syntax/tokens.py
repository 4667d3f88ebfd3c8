"""Splits code into tokens, and normalises what a formatter may change. It reads any text, even a fragment.

Triage anchors are computed from `lex`, and users store them, so the Python grammar here must never change.
The standard library's tokenizer would not do, since it splits f-strings differently in each version.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

#: Formatters add and remove these tokens, so comparisons ignore them.
LAYOUT = frozenset("(),;\n")

# The closing quote is optional, so that an unclosed string is scanned once and not in quadratic time.
STRING = r"""
    "{3}(?:[^"\\]|\\.?|"(?!""))*+(?:"{3})?  |  '{3}(?:[^'\\]|\\.?|'(?!''))*+(?:'{3})?
  | "(?:[^"\\\r\n]|\\(?:\r\n|.))*+"?  |  '(?:[^'\\\r\n]|\\(?:\r\n|.))*+'?
"""
_NUMBER = r"\.?[0-9](?:[eE][-+]|[0-9A-Za-z_.])*+"
_PYTHON = rf"""
    (?P<comment> \#[^\r\n]* ) | (?P<string> (?:[bfBF][rR]?|[rR][bfBF]?|[uU])? (?:{STRING}) )
  | (?P<number> {_NUMBER} ) | (?P<name> (?:[0-9A-Za-z_]+|[^\x00-\x7f])++ )
  | (?P<continuation> \\(?:\r\n?|\n) ) | (?P<newline> \r\n? | \n ) | (?P<sign> [^ \t\f] )
"""
_BRACED = rf"""
    (?P<comment> //[^\r\n]* | /\*.*?(?:\*/|\Z) ) | (?P<string> {STRING} | `(?:[^`\\]|\\.)*+`? )
  | (?P<number> 0[xXoObB]\w+ | (?:\d[\d_]*+\.?[\d_]*+ | \.\d[\d_]*+) (?:[eE][-+]?\d+)? \w* )
  | (?P<name> [\w$]+ ) | (?P<newline> \r\n? | \n ) | (?P<sign> \S )
"""
_GRAMMARS = {"python": _PYTHON, "php": _BRACED.replace("<comment>", r"<comment> \#(?!\[)[^\r\n]* |")}
#: Python code without strings, comments and backslashes needs only this much of the grammar.
_PLAIN_WORD = re.compile(rf"[A-Za-z_][0-9A-Za-z_]*+|{_NUMBER}|[^ \t\f\r\n(),;]")
_OPENING = re.compile(r"""(\w*)("{3}|'{3}|.)""")
_FIELD = re.compile(r"\{[^{}]*\}")
_ESCAPE = re.compile(r"""\\(?:['"\\]|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4})""")


class CodeToken(NamedTuple):
    #: The normalised text. A string is a double quote followed by its content.
    text: str
    start: int
    end: int


def lex(
    text: str, language: str = "python", start: int = 0, end: int | None = None
) -> Iterator[re.Match[str]]:
    """The tokens as they are written. A match's `lastgroup` is its kind, as the grammars name it."""
    grammar = _compiled(_GRAMMARS.get(language, _BRACED))
    return grammar.finditer(text, start, len(text) if end is None else end)


@cache
def _compiled(grammar: str) -> re.Pattern[str]:
    return re.compile(grammar, re.VERBOSE | re.DOTALL)


def string_spans(text: str) -> Iterator[tuple[int, int]]:
    """Where Python code has string literals, without their prefixes. This is much quicker than `lex`."""
    found = re.finditer(rf"\#[^\r\n]* | {STRING}", text, re.VERBOSE | re.DOTALL)
    return (match.span() for match in found if text[match.start()] != "#")


def code_start(text: str) -> int:
    """The offset after the byte order mark, which imported reports and edited test files keep."""
    return 1 if text.startswith("\ufeff") else 0


def scan(text: str, language: str, statement: tuple[int, int] | None = None) -> Iterator[CodeToken]:
    """Yields normalised tokens, joining adjacent strings. Skips comments, and line breaks inside brackets.

    Given the span of one `statement`, it reads only that, and skips all line breaks.
    """
    wrapping = ("(", "[", "{") if language == "python" else ("(", "[")
    pieces: list[str] = []
    start = end = 0
    brackets = [""]
    for match in lex(text, language, *(statement or (code_start(text), None))):
        kind, word = match.lastgroup, match[0]
        if kind == "newline" and (statement or brackets[-1] in wrapping):
            continue
        if kind in ("comment", "continuation"):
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
        normal = "\n" if kind == "newline" else _number(word) if kind == "number" else word
        yield CodeToken(normal, *match.span())
    if pieces:
        yield CodeToken('"' + "".join(pieces), start, end)


def words(text: str, language: str) -> tuple[str, ...]:
    """Returns the texts of the tokens that are not LAYOUT."""
    if language == "python" and is_plain(text):
        found = _PLAIN_WORD.findall(text)
        # In ASCII, "." is followed by "/", the digits and ":". So this comparison selects the numbers.
        return tuple([_number(word) if "." < word < ":" and word != "/" else word for word in found])
    return tuple(token.text for token in scan(text, language) if token.text not in LAYOUT)


def is_plain(text: str) -> bool:
    """Whether Python code is ASCII without strings, comments and backslashes, which `words` reads quickly."""
    return text.isascii() and not ('"' in text or "'" in text or "#" in text or "\\" in text)


def literal_key(value: object) -> str:
    """Returns a literal as text to hash. Integers use `hex`, since `str` refuses over 4,300 digits."""
    return hex(value) if type(value) is int else ascii(value)


def _string(literal: str) -> str:
    opening = _OPENING.match(literal)
    assert opening
    body = literal[opening.end() :].removesuffix(opening[2]).replace("\r\n", "\n")
    if len(opening[2]) == 3:  # formatters re-indent docstrings
        body = "\n".join(line.strip() for line in body.strip().split("\n"))
    if "r" in opening[1].lower():
        body = body.replace("\\", "\\\\")
    if "\\" in body:
        body = _ESCAPE.sub(_unescaped, body)
    if "f" in opening[1].lower() or opening[2] == "`":
        body = _FIELD.sub(lambda found: re.sub(r"[\s(),]", "", found[0]).replace("'", '"'), body)
    return body


def _unescaped(escape: re.Match[str]) -> str:
    """Resolves an escape sequence. A backslash stays doubled, to keep it apart from unresolved escapes."""
    character = chr(int(escape[0][2:], 16)) if escape[0][2:] else escape[0][1]
    return character * 2 if character == "\\" else character


def _number(literal: str) -> str:
    try:
        return repr(float(literal)) if "." in literal else hex(int(literal, 0))
    except ValueError:
        try:
            return repr(float(literal))
        except ValueError:
            return literal.lower()
