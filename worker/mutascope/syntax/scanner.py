"""Cuts source into tokens as Python 3.14 does, as far as is needed to find the newer syntax in it.

It works on UTF-8 bytes, since `ast` counts columns in them. Most faults are left for `ast` to report.
"""

import re
from typing import NamedTuple

_TOKEN = re.compile(
    rb"""(?P<space> [ \t\f]+ | \\\n )
    | (?P<comment> \#[^\n]* )
    | (?P<formatted> (?i: [ft]r? | r[ft] ) (?P<quote> "{3} | '{3} | ["'] ) )
    | (?P<string> (?i: br? | rb? | u )?
        (?: "{3} (?: [^"\\] | \\. | "(?!"") )*+ (?:"{3})? | '{3} (?: [^'\\] | \\. | '(?!'') )*+ (?:'{3})?
          | " (?: [^"\\\n] | \\. )*+ "? | ' (?: [^'\\\n] | \\. )*+ '? ) )
    | (?P<word> [\w\x80-\xff]+ )
    | (?P<sign> [=!<>]= | \*\* | . )""",
    re.VERBOSE | re.DOTALL,
)
#: A backslash does not escape a brace, but the braces of `\N{NAME}` are part of the escape.
_TEXT = re.compile(rb"""[^\\{}"'\n]+ | \\N\{[^{}"'\n]*\} | \\[^{}] | .""", re.VERBOSE | re.DOTALL)
_RAW_TEXT = re.compile(rb"""[^\\{}"'\n]+ | \\[^{}] | .""", re.VERBOSE | re.DOTALL)
_BLANK = re.compile(rb"[ \t\f\n]+ | \\\n | (?P<comment> \#[^\n]* )", re.VERBOSE)
_CONVERSION = re.compile(rb"![rsa]")


class StringText(NamedTuple):
    """A literal part of an f-string or t-string."""

    start: int
    end: int
    #: The text as a plain string literal. A space is appended so that it never ends in a backslash or quote.
    literal: bytes


class StringField(NamedTuple):
    """A replacement field, from brace to brace."""

    start: int
    end: int
    expression: "list[ScannedToken]"
    expression_end: int
    #: The offset after the `=` of `{name = }` and any white space, or None if there is no `=`.
    label_end: int | None
    conversion: bytes
    spec_start: int
    spec: "list[StringText | StringField] | None"


class ScannedToken(NamedTuple):
    #: "word", "sign", "string" or "formatted".
    kind: str
    #: For an f-string or t-string, this is only the prefix and the opening quote.
    text: bytes
    start: int
    end: int
    #: How many brackets are open around it.
    depth: int
    parts: "tuple[StringText | StringField, ...]" = ()


class Scanner:
    def __init__(self, data: bytes) -> None:
        self._data, self._at = data, 0
        #: Maps the start offset of each comment to its end offset.
        self._comments: dict[int, int] = {}

    def tokens(self, in_field: bool = False) -> list[ScannedToken]:
        """Scans to the end of the source or of a field. Line breaks within brackets are left out."""
        found, depth = [], 0
        while match := _TOKEN.match(self._data, self._at):
            kind, text, start = match.lastgroup or "", match[0], self._at
            if in_field and not depth and text in (b"=", b"!", b":", b"}", b")", b"]"):
                break
            self._at = match.end()
            if kind == "comment":
                self._comments[start] = self._at
            elif kind == "formatted":
                parts = self._parts(match["quote"], b"r" in text.lower(), in_spec=False)
                self._expect(match["quote"], start)
                found.append(ScannedToken(kind, text, start, self._at, depth, tuple(parts)))
            elif kind != "space" and not (text == b"\n" and (depth or in_field)):
                depth = max(0, depth - (text in (b")", b"]", b"}")))
                found.append(ScannedToken(kind, text, start, self._at, depth))
                depth += text in (b"(", b"[", b"{")
        return found

    def without_comments(self, start: int, end: int) -> str:
        kept = bytearray()
        while start < end:
            if start in self._comments:
                start = self._comments[start]
            else:
                kept.append(self._data[start])
                start += 1
        return kept.decode()

    def error(self, message: str, offset: int) -> SyntaxError:
        return SyntaxError(message, ("<unknown>", self._data.count(b"\n", 0, offset) + 1, None, None))

    def _parts(self, quote: bytes, is_raw: bool, in_spec: bool) -> list[StringText | StringField]:
        parts: list[StringText | StringField] = []
        while True:
            start = self._at
            if text := self._text(quote, is_raw, in_spec):
                literal = (b"r" if is_raw else b"") + quote + text + b" " + quote
                parts.append(StringText(start, self._at, literal))
            elif self._sees(b"{"):
                parts.append(self._field(quote, is_raw))
            else:
                return parts

    def _text(self, quote: bytes, is_raw: bool, in_spec: bool) -> bytes:
        """Reads an f-string's text up to a field, the quote or a format spec's end, or just past `{{`."""
        pieces, pattern = [], _RAW_TEXT if is_raw else _TEXT
        while not self._sees(quote) and (match := pattern.match(self._data, self._at)):
            piece = match[0]
            is_brace = piece in (b"{", b"}")
            if (is_brace and (in_spec or not self._sees(piece * 2))) or (piece == b"\n" and len(quote) == 1):
                break
            pieces.append(piece)
            self._at = match.end() + is_brace
            if is_brace:
                break
        return b"".join(pieces)

    def _field(self, quote: bytes, is_raw: bool) -> StringField:
        start = self._at
        self._at += 1
        if not (expression := self.tokens(in_field=True)):
            raise self.error("a replacement field needs an expression", start)
        expression_end, label_end, conversion, spec = self._at, None, b"", None
        if self._sees(b"="):
            self._at += 1
            self._skip_blank()
            label_end = self._at
        if match := _CONVERSION.match(self._data, self._at):
            conversion, self._at = match[0][1:], match.end()
            self._skip_blank()
        spec_start = self._at
        if self._sees(b":"):
            self._at += 1
            spec = self._parts(quote, is_raw, in_spec=True)
            self._skip_blank()  # Python 3.12 lets a line break end the format
        self._expect(b"}", start)
        return StringField(
            start, self._at, expression, expression_end, label_end, conversion, spec_start, spec
        )

    def _skip_blank(self) -> None:
        while match := _BLANK.match(self._data, self._at):
            if match["comment"]:
                self._comments[self._at] = match.end()
            self._at = match.end()

    def _sees(self, text: bytes) -> bool:
        return self._data.startswith(text, self._at)

    def _expect(self, text: bytes, opening: int) -> None:
        if not self._sees(text):
            raise self.error(f"expected {text.decode()} in an f-string or t-string", opening)
        self._at += len(text)
