"""Splits a source into statements, each with the function or class that it is in."""

import keyword
from dataclasses import dataclass
from itertools import accumulate, pairwise

from mutascope.syntax.tokens import LAYOUT, CodeToken, code_start, scan

_HEADERS = frozenset(
    ("if", "elif", "else", "for", "while", "try", "except", "finally", "with", "def", "class")
)
_DEFINERS = frozenset(("def", "class", "function", "fn", "func", "fun", "object", "struct", "namespace"))
_CONTROL = frozenset((*keyword.kwlist, "switch", "catch", "foreach", "function", "using", "lock", "match"))
#: In these languages, a line break never ends a statement.
_WITH_SEMICOLONS = frozenset(
    ("java", "cs", "csharp", "c#", "php", "c", "cpp", "c++", "rust", "dart", "solidity")
)
_MAX_DEPTH = 20


@dataclass(slots=True)
class OutlineStatement:
    """A simple statement, or the header of a compound statement."""

    #: The index of its first token. `span` holds its character offsets.
    first: int
    span: tuple[int, int]
    words: tuple[str, ...]
    #: Hashes of where it is: the enclosing def and class names, the headers of the enclosing blocks within
    #: those (such as `if x`), and the innermost such header.
    scope: int
    nesting: int
    header: int


class Outline:
    def __init__(self, text: str, language: str) -> None:
        self.text, self.language = text, language
        self.tokens: list[CodeToken] = []
        self.statements: list[OutlineStatement] = []
        #: Maps a token's index to the range of the innermost keyword argument, default or dict item.
        self.items: dict[int, tuple[int, int]] = {}
        #: Indentation, scope, nesting and header of each open block.
        self._blocks = [(-1, 0, 0, 0)]
        scanned = list(scan(text, language))
        read = self._read_python if language == "python" else self._read_braced
        read(scanned)

    def _read_python(self, scanned: list[CodeToken]) -> None:
        line_start, indent, depth = code_start(self.text), 0, 0
        pending: list[CodeToken] = []
        decorators: list[OutlineStatement] = []
        for token in (*scanned, CodeToken("\n", 0, 0)):
            if not pending and line_start >= 0:
                # Even numbers leave an odd level for the body in `if x: y`, which has no indent of its own.
                indent = 2 * (token.start - line_start)
            depth = max(0, depth + (token.text in "([{") - (token.text in ")]}"))
            is_header = token.text == ":" and not depth and self._opens_block(pending, token)
            if not is_header and token.text not in ("\n", ";"):
                pending.append(token)
                continue
            if pending:
                while self._blocks[-1][0] >= indent:
                    self._blocks.pop()
                statement = self._add(pending, indent if is_header else None)
                for decorator in decorators:
                    decorator.scope, decorator.nesting, decorator.header = statement.scope, 0, 0
                decorators = [*decorators[-_MAX_DEPTH:], statement] if pending[0].text == "@" else []
            pending, indent = [], indent + is_header
            line_start = token.end if token.text == "\n" else -1

    def _opens_block(self, pending: list[CodeToken], colon: CodeToken) -> bool:
        first = pending[0].text if pending else ""
        is_soft = first in ("async", "match", "case") and len(pending) > 1
        return (first in _HEADERS or is_soft) and self.text[colon.end : colon.end + 1] != "="

    def _read_braced(self, scanned: list[CodeToken]) -> None:
        """Reads a language with braces. If semicolons are optional, a line break may end a statement."""
        pending: list[CodeToken] = []
        for token, following in pairwise((*scanned, CodeToken("", 0, 0))):
            ends = token.text in (";", "{", "}") or not following.text
            if token.text == "\n":
                ends = ends or (self.language not in _WITH_SEMICOLONS and _is_complete(pending, following))
            elif token.text != ";":
                pending.append(token)
            if pending and (ends or following.text == "}"):
                self._add(pending, 0 if token.text == "{" else None)
                pending = []
            if token.text == "}" and len(self._blocks) > 1:
                self._blocks.pop()

    def _add(self, tokens: list[CodeToken], block_indent: int | None) -> OutlineStatement:
        kept = [token for token in tokens if token.text not in LAYOUT]
        words = tuple(token.text for token in kept)
        _, scope, nesting, header = self._blocks[-1]
        name = "" if block_indent is None else self._defined_name(tokens)
        if name:
            scope, nesting, header = hash((scope, name)), 0, 0
        span = tokens[0].start, tokens[-1].end
        statement = OutlineStatement(len(self.tokens), span, words, scope, nesting, header)
        if block_indent is not None:
            hashes = (0, 0) if name else (hash((nesting, words)), hash(words))
            self._blocks.append((block_indent, scope, *hashes))
        if kept:
            self._find_items(tokens)
            self.tokens += kept
            self.statements.append(statement)
        return statement

    def _defined_name(self, header: list[CodeToken]) -> str:
        texts = [token.text for token in header]
        for at, (word, following) in enumerate(pairwise(texts)):
            if word in (("def", "class") if self.language == "python" else _DEFINERS) and following != "(":
                # Functions named `_`, as with `singledispatch`, differ only in their signatures.
                whole_line = " ".join(text for text in texts if text not in LAYOUT)
                return whole_line if following == "_" else following
            if self.language != "python" and following in ("(", "=") and word.isidentifier():
                # A string after it names a test, as in it("...", () => {
                title = "".join(text for text in texts[at + 2 : at + 3] if text[0] == '"')
                return "" if word in _CONTROL else word + title
        return ""

    def _find_items(self, tokens: list[CodeToken]) -> None:
        at = len(self.tokens)
        opened: list[tuple[int, bool]] = []
        for token in tokens:
            if opened and token.text in ",)]}":
                start, is_named = opened.pop()
                for inner in range(start, at) if is_named and len(opened) < _MAX_DEPTH else ():
                    self.items.setdefault(inner, (start, at))
                if token.text == ",":
                    opened.append((at, False))
            at += token.text not in LAYOUT
            if token.text in "([{":
                opened.append((at, False))
            elif opened and token.text in "=:" and at == opened[-1][0] + 2:
                opened[-1] = opened[-1][0], self.text[token.end : token.end + 1] != "="


def _is_complete(pending: list[CodeToken], following: CodeToken) -> bool:
    """Whether a line break here ends the statement."""
    if not pending or not _is_operand(following, "@") or pending[-1].text in ("else", "do"):
        return False
    if pending[-1].text == ")" and {token.text for token in pending[:2]} & {"if", "for", "while"}:
        depths = accumulate((token.text == "(") - (token.text == ")") for token in pending)
        closings = sum(not depth and token.text == ")" for depth, token in zip(depths, pending, strict=True))
        # A single pair of parentheses is a header like `if (x)`, whose body follows on the next line.
        return closings > 1
    last_two = [token.text for token in pending[-2:]]
    return _is_operand(pending[-1], ")]") or last_two in (["+", "+"], ["-", "-"])


def _is_operand(token: CodeToken, marks: str) -> bool:
    first = token.text[:1]
    return first.isalnum() or (first != "" and first in '_$"' + marks)
