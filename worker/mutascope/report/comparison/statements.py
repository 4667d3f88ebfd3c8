"""Splits a source into statements, each with the function or class that it is in.

Python statements are tokenised only on demand, since most of them are the same in both versions of a file.
"""

import keyword
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate, pairwise
from operator import attrgetter

from msgspec import Struct

from mutascope.report.comparison.python_statements import statement_spans
from mutascope.syntax.tokens import LAYOUT, CodeToken, is_plain, scan, words

_DEFINERS = frozenset(("def", "class", "function", "fn", "func", "fun", "object", "struct", "namespace"))
_CONTROL = frozenset((*keyword.kwlist, "switch", "catch", "foreach", "function", "using", "lock", "match"))
#: In these languages, a line break never ends a statement.
_WITH_SEMICOLONS = frozenset(
    ("java", "cs", "csharp", "c#", "php", "c", "cpp", "c++", "rust", "dart", "solidity")
)
_MAX_DEPTH = 20
_USUAL_DEFINITION = re.compile(r"(?:async +)?(?:def|class) +(?!_\b|\d)(\w+)(?:[(\[]|\Z)", re.ASCII)
_START, _END = attrgetter("start"), attrgetter("end")


class OutlineStatement(Struct, eq=False, gc=False):
    """A simple statement, or the header of a compound statement."""

    #: Its index in the outline, and its character offsets.
    number: int
    start: int
    end: int
    text: str
    #: A hash of the enclosing def and class names.
    scope: int
    #: The header of the innermost enclosing block within that scope, such as `if x`.
    header: "OutlineStatement | None"
    #: A hash of the headers of all those blocks, as they are written.
    blocks: int


#: The `scope`, `header` and `blocks` of the statements in a block.
_Block = tuple[int, OutlineStatement | None, int]
_TOP: _Block = (0, None, 0)


class Outline:
    def __init__(self, text: str, language: str) -> None:
        self.text, self.language = text, language
        self.statements: list[OutlineStatement] = []
        #: What has been worked out so far, by the statement's number.
        self._words: dict[int, tuple[str, ...]] = {}
        self._tokens: dict[int, list[CodeToken]] = {}
        self._scanned: dict[int, list[CodeToken]] = {}
        self._items: dict[int, dict[int, tuple[int, int]]] = {}
        if language == "python":
            self._read_python()
        else:
            self._read_braced(list(scan(text, language)))

    @cached_property
    def starts(self) -> list[int]:
        return list(map(_START, self.statements))

    def words(self, statement: OutlineStatement) -> tuple[str, ...]:
        """Returns the texts of the statement's `tokens`. There is at least one."""
        found = self._words.get(statement.number)
        if found is None:
            if self.language == "python" and is_plain(statement.text):
                found = words(statement.text, self.language)
            else:
                found = tuple([token.text for token in self.tokens(statement)])
            self._words[statement.number] = found
        return found

    def tokens(self, statement: OutlineStatement) -> list[CodeToken]:
        """Returns the statement's tokens that are not LAYOUT."""
        if statement.number not in self._tokens:
            self._tokens[statement.number] = _without_layout(self._all_tokens(statement))
        return self._tokens[statement.number]

    def token_after(self, offset: int) -> tuple[OutlineStatement, int]:
        """Returns the statement and the index there of the first token that ends after `offset`.

        If there is none, the index is one past the last statement's end.
        """
        statement = self.statements[max(0, bisect_right(self.starts, offset) - 1)]
        at = bisect_right(self.tokens(statement), offset, key=_END)
        if at == len(self.tokens(statement)) and statement is not self.statements[-1]:
            return self.statements[statement.number + 1], 0
        return statement, at

    def tokens_from(self, statement: OutlineStatement, at: int, end: int) -> Iterator[CodeToken]:
        """Yields the tokens from index `at` of a statement on, as long as they start before `end`."""
        for number in range(statement.number, bisect_left(self.starts, end)):
            tokens = self.tokens(self.statements[number])
            yield from map(tokens.__getitem__, range(at, bisect_left(tokens, end, key=_START)))
            at = 0

    def tokens_before(self, end: int) -> Iterator[CodeToken]:
        """Yields the tokens that start before `end`, the last one first."""
        for number in reversed(range(bisect_left(self.starts, end))):
            tokens = self.tokens(self.statements[number])
            yield from map(tokens.__getitem__, reversed(range(bisect_left(tokens, end, key=_START))))

    def item_at(self, statement: OutlineStatement, at: int) -> tuple[int, int] | None:
        """Finds the innermost keyword argument, default or dict item that holds a token.

        The token's index `at` may reach into later statements. Returns a hash of the item's words, and the
        token's index among them.
        """
        while at >= len(self.words(statement)) and statement is not self.statements[-1]:
            statement, at = self.statements[statement.number + 1], at - len(self.words(statement))
        if statement.number not in self._items:
            self._items[statement.number] = self._find_items(statement)
        return self._items[statement.number].get(at)

    def _all_tokens(self, statement: OutlineStatement) -> list[CodeToken]:
        if statement.number not in self._scanned:
            self._scanned[statement.number] = self._scan(statement.start, statement.end)
        return self._scanned[statement.number]

    def _scan(self, start: int, end: int) -> list[CodeToken]:
        return list(scan(self.text, self.language, (start, end)))

    def _read_python(self) -> None:
        statements, source = self.statements, self.text
        opened = [(-1, _TOP)]
        decorators: list[OutlineStatement] = []
        for start, end, level, is_header in statement_spans(source):
            while opened[-1][0] >= level:
                opened.pop()
            text, (scope, header, blocks) = source[start:end], opened[-1][1]
            statement = OutlineStatement(len(statements), start, end, text, scope, header, blocks)
            if is_header:
                opened.append((level, _open_block(statement, self._python_name(statement))))
            if text[0] not in LAYOUT or _without_layout(self._scan(start, end)):
                statements.append(statement)
            if decorators or text[0] == "@":
                for decorator in decorators:
                    decorator.scope, decorator.header, decorator.blocks = statement.scope, None, 0
                decorators = [*decorators[-_MAX_DEPTH:], statement] if text[0] == "@" else []

    def _python_name(self, header: OutlineStatement) -> str:
        if usual := _USUAL_DEFINITION.match(header.text):
            return usual[1]
        may_define = "def" in header.text or "class" in header.text
        return self._defined_name(self._all_tokens(header)) if may_define else ""

    def _read_braced(self, scanned: list[CodeToken]) -> None:
        """Reads a language with braces. If semicolons are optional, a line break may end a statement."""
        pending: list[CodeToken] = []
        opened = [_TOP]
        for token, following in pairwise((*scanned, CodeToken("", 0, 0))):
            ends = token.text in (";", "{", "}") or not following.text
            if token.text == "\n":
                ends = ends or (self.language not in _WITH_SEMICOLONS and _is_complete(pending, following))
            elif token.text != ";":
                pending.append(token)
            if pending and (ends or following.text == "}"):
                number, start, end = len(self.statements), pending[0].start, pending[-1].end
                statement = OutlineStatement(number, start, end, self.text[start:end], *opened[-1])
                if token.text == "{":
                    opened.append(_open_block(statement, self._defined_name(pending)))
                if _without_layout(pending):
                    self.statements.append(statement)
                    self._scanned[number] = pending
                pending = []
            if token.text == "}" and len(opened) > 1:
                opened.pop()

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

    def _find_items(self, statement: OutlineStatement) -> dict[int, tuple[int, int]]:
        items: dict[int, tuple[int, int]] = {}
        at = 0
        opened: list[tuple[int, bool]] = []
        for token in self._all_tokens(statement):
            if opened and token.text in ",)]}":
                start, is_named = opened.pop()
                if is_named and len(opened) < _MAX_DEPTH:
                    item = hash(self.words(statement)[start:at])
                    for inner in range(start, at):
                        items.setdefault(inner, (item, inner - start))
                if token.text == ",":
                    opened.append((at, False))
            at += token.text not in LAYOUT
            if token.text in "([{":
                opened.append((at, False))
            elif opened and token.text in "=:" and at == opened[-1][0] + 2:
                opened[-1] = opened[-1][0], self.text[token.end : token.end + 1] != "="
        return items


def _open_block(header: OutlineStatement, name: str) -> _Block:
    """Returns the block under a header. One that defines a `name` is itself moved into the new scope."""
    if not name:
        return header.scope, header, hash((header.blocks, header.text))
    header.scope, header.header, header.blocks = hash((header.scope, name)), None, 0
    return header.scope, None, 0


def _without_layout(tokens: list[CodeToken]) -> list[CodeToken]:
    return [token for token in tokens if token.text not in LAYOUT]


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
