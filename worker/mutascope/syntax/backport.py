"""Parses syntax up to Python 3.14 on an older Python.

Each newer construct is replaced by a placeholder in older syntax that takes up the same lines and columns, so
`ast` can parse the file with correct positions. The constructs are parsed apart and put into that tree.
"""

import ast
import itertools
import keyword
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from mutascope.syntax import nodes
from mutascope.syntax.scanner import ScannedToken, Scanner, StringField, StringText

_Node = TypeVar("_Node", bound=ast.AST)
_STRINGS = ("string", "formatted")
_PARAMETERS = {b"*": nodes.TypeVarTuple, b"**": nodes.ParamSpec}


def parse_newer(text: str) -> ast.Module:
    return _Parser(re.sub(r"\r\n?", "\n", text).encode()).module()


@dataclass(frozen=True)
class _Construct:
    #: The type and the start offset of the node that `ast` makes of the placeholder.
    kind: type[ast.AST]
    start: int
    #: The start, the end and the placeholder text of each replaced span.
    masks: list[tuple[int, int, bytes]]
    #: Turns the placeholder's node into the real one.
    restore: Callable[[Any], ast.AST]


class _Parser:
    def __init__(self, data: bytes) -> None:
        self._data, self._scanner = data, Scanner(data)
        self._line_starts = [0, *(match.end() for match in re.finditer(b"\n", data))]

    def module(self) -> ast.Module:
        constructs = list(self._constructs(self._scanner.tokens()))
        tree = ast.parse(self._masked(0, len(self._data), constructs))
        self._restore(tree, constructs)
        return tree

    def _expression(self, tokens: Sequence[ScannedToken]) -> ast.expr:
        """Parses tokens as an expression. They are put in parentheses, since they may span lines."""
        start, end = tokens[0].start, tokens[-1].end
        line, column = self._position(start)
        constructs = list(self._constructs(tokens))
        try:
            tree = ast.parse(f"({self._masked(start, end, constructs)})", mode="eval")
        except SyntaxError as error:
            error.lineno = (error.lineno or 1) + line - 1
            raise
        includes_parentheses = _start(tree.body) == (1, 0)  # a tuple's span includes them
        node: Any
        for node in ast.walk(tree):
            if hasattr(node, "lineno"):
                node.col_offset += column - 1 if node.lineno == 1 else 0
                node.end_col_offset += column - 1 if node.end_lineno == 1 else 0
                node.lineno += line - 1
                node.end_lineno += line - 1
        if includes_parentheses:
            self._placed(tree.body, start, end)
        self._restore(tree, constructs)
        return tree.body

    # Finding the constructs

    def _constructs(self, tokens: Sequence[ScannedToken]) -> Iterator[_Construct]:
        at = 0
        while at < len(tokens):
            token, found = tokens[at], None
            if token.kind in _STRINGS:
                found, at = self._strings(tokens, at)
            elif token.text in (b"def", b"class", b"type") and _is_name(tokens[at + 1 : at + 2]):
                found, at = self._definition(tokens, at)
            elif token.text == b"except":
                found, at = self._handler(tokens, at)
            else:
                at += 1
            if found:
                yield found

    def _strings(self, tokens: Sequence[ScannedToken], at: int) -> tuple[_Construct | None, int]:
        """Finds an f-string or t-string at `at`. Returns it or None, and the next token's index."""
        stop = _first(tokens, at, lambda each: each.kind not in _STRINGS)
        adjacent = tokens[at:stop]
        if all(each.kind == "string" for each in adjacent):
            return None, stop
        return self._standing_for(adjacent, self._joined(adjacent)), stop

    def _handler(self, tokens: Sequence[ScannedToken], at: int) -> tuple[_Construct | None, int]:
        """Finds exception types without parentheses, as in `except A, B:`."""
        first = at + 1 + (_text_at(tokens, at + 1) == b"*")
        stop = _first(tokens, first, _ends_exceptions)
        kinds = tokens[first:stop]
        if _text_at(tokens, stop) != b":" or not any(each.text == b"," and not each.depth for each in kinds):
            return None, first
        return self._standing_for(kinds, self._expression(kinds)), stop

    def _definition(self, tokens: Sequence[ScannedToken], at: int) -> tuple[_Construct | None, int]:
        """Finds a function or class with type parameters, or a `type` statement."""
        word, name, stop = tokens[at], tokens[at + 1], at + 2
        masks, parameters = [], []
        if _text_at(tokens, stop) == b"[":
            opening = tokens[stop]
            closing = _first(tokens, stop + 1, lambda each: each.depth <= opening.depth)
            if _text_at(tokens, closing) != b"]":
                raise self._scanner.error("'[' was never closed", opening.start)
            parameters = self._parameters(opening, tokens[stop + 1 : closing])
            end = tokens[closing].end
            masks.append((opening.start, end, self._blank(opening.start, end)))
            stop = closing + 1

        def with_parameters(node: ast.AST) -> ast.AST:
            nodes.set_field(node, "type_params", parameters)
            return node

        def as_alias(node: ast.Assign) -> ast.AST:
            if len(node.targets) > 1 or _text_at(tokens, stop) != b"=":
                raise self._scanner.error("invalid syntax", word.start)
            target = self._placed(ast.Name(_identifier(name), ast.Store()), name.start, name.end)
            alias: ast.stmt = nodes.TypeAlias(target, parameters, node.value)
            return ast.copy_location(alias, node)

        if word.text == b"type":
            # The placeholder `typ. Name = value` is as long as the original, and parses as an assignment.
            masks.insert(0, (word.start, word.end, b"typ."))
            return _Construct(ast.Assign, word.start, masks, as_alias), stop
        if not parameters:
            return None, stop
        if word.text == b"class":
            return _Construct(ast.ClassDef, word.start, masks, with_parameters), stop
        if at and tokens[at - 1].text == b"async":
            return _Construct(ast.AsyncFunctionDef, tokens[at - 1].start, masks, with_parameters), stop
        return _Construct(ast.FunctionDef, word.start, masks, with_parameters), stop

    # Type parameters

    def _parameters(self, opening: ScannedToken, tokens: Sequence[ScannedToken]) -> list[ast.AST]:
        items = _split(tokens, b",")
        if len(items) > 1 and not items[-1]:
            items.pop()
        return [self._parameter(item, opening) for item in items]

    def _parameter(self, tokens: Sequence[ScannedToken], opening: ScannedToken) -> ast.AST:
        head, *defaults = _split(tokens, b"=")
        names, *bounds = _split(head, b":")
        kind = _PARAMETERS.get(_text_at(names, 0), nodes.TypeVar)
        is_plain = kind is nodes.TypeVar
        name = names if is_plain else names[1:]
        if not _is_name(name) or len(defaults) > 1 or len(bounds) > is_plain or not all(bounds + defaults):
            raise self._scanner.error("invalid type parameter", (tokens or [opening])[0].start)
        node: ast.AST = kind(_identifier(name[0]))
        if is_plain:
            nodes.set_field(node, "bound", self._expression(bounds[0]) if bounds else None)
        if defaults:
            nodes.set_field(node, "default_value", self._default(defaults[0]))
        return self._placed(node, tokens[0].start, tokens[-1].end)

    def _default(self, tokens: Sequence[ScannedToken]) -> ast.expr:
        if tokens[0].text != b"*" or len(tokens) == 1:
            return self._expression(tokens)
        starred = ast.Starred(self._expression(tokens[1:]), ast.Load())
        return self._placed(starred, tokens[0].start, tokens[-1].end)

    # F-strings and t-strings

    def _joined(self, adjacent: Sequence[ScannedToken]) -> ast.expr:
        templates = [each.kind == "formatted" and b"t" in each.text.lower() for each in adjacent]
        if any(templates) and not all(templates):
            raise self._scanner.error("cannot mix t-strings with other literals", adjacent[0].start)
        values: list[ast.expr] = []
        for token in adjacent:
            if token.kind == "formatted":
                values += self._values(token.parts, templates[0])
                continue
            constant = self._expression([token])
            if not isinstance(getattr(constant, "value", None), str):
                raise self._scanner.error("cannot mix bytes and nonbytes literals", token.start)
            values.append(constant)
        node: ast.expr = (nodes.TemplateStr if templates[0] else ast.JoinedStr)(_merged(values))
        return self._placed(node, adjacent[0].start, adjacent[-1].end)

    def _values(self, parts: Sequence[StringText | StringField], is_template: bool) -> Iterator[ast.expr]:
        for part in parts:
            if isinstance(part, StringText):
                if text := self._evaluated(part):
                    yield self._placed(ast.Constant(text), part.start, part.end)
                continue
            if part.label_end:
                label = self._scanner.without_comments(part.start + 1, part.label_end)
                yield self._placed(ast.Constant(label), part.start + 1, part.label_end)
            yield self._field(part, is_template)

    def _evaluated(self, part: StringText) -> str:
        try:
            text: str = ast.literal_eval(part.literal.decode())
        except SyntaxError as error:
            raise self._scanner.error(error.msg, part.start) from None
        return text[:-1]

    def _field(self, field: StringField, is_template: bool) -> ast.expr:
        value, spec = self._expression(field.expression), None
        if field.spec is not None:
            end = field.spec[-1].end if field.spec else field.spec_start + 1
            joined = ast.JoinedStr(_merged(self._values(field.spec, False)))
            spec = self._placed(joined, field.spec_start, end)
        letter = field.conversion or (b"r" if field.label_end and not spec else b"")
        conversion = ord(letter) if letter else -1
        node: ast.expr
        if is_template:
            written = self._scanner.without_comments(field.start + 1, field.expression_end)
            node = nodes.Interpolation(value, written, conversion, spec)
        else:
            node = ast.FormattedValue(value, conversion, spec)
        return self._placed(node, field.start, field.end)

    # Masks and positions

    def _standing_for(self, tokens: Sequence[ScannedToken], node: ast.expr) -> _Construct:
        """Replaces a whole expression by a string literal of the same extent."""
        start, end = tokens[0].start, tokens[-1].end
        mask = b'"' + self._blank(start + 1, end - 1) + b'"'
        return _Construct(ast.Constant, start, [(start, end, mask)], lambda _: node)

    def _blank(self, start: int, end: int) -> bytes:
        """Returns white space of the same extent. Its line breaks are escaped with backslashes."""
        return b"\\\n".join(b" " * len(line) for line in self._data[start:end].split(b"\n"))

    def _masked(self, start: int, end: int, constructs: list[_Construct]) -> str:
        pieces = []
        for low, high, mask in (mask for each in constructs for mask in each.masks):
            pieces += [self._data[start:low], mask]
            start = high
        return b"".join([*pieces, self._data[start:end]]).decode()

    def _restore(self, tree: ast.AST, constructs: list[_Construct]) -> None:
        waiting = {(each.kind, self._position(each.start)): each for each in constructs}

        def restored(node: Any) -> Any:
            construct = waiting.pop((type(node), _start(node)), None)
            return construct.restore(node) if construct else node

        # Children are restored before parents, so that a `type` statement gets its restored value.
        for parent in reversed(list(ast.walk(tree))) if waiting else ():
            for name, value in ast.iter_fields(parent):
                setattr(parent, name, list(map(restored, value)) if type(value) is list else restored(value))
        for construct in waiting.values():
            raise self._scanner.error("invalid syntax", construct.start)

    def _position(self, offset: int) -> tuple[int, int]:
        line = bisect_right(self._line_starts, offset)
        return line, offset - self._line_starts[line - 1]

    def _placed(self, node: _Node, start: int, end: int) -> _Node:
        place = (*self._position(start), *self._position(end))
        for name, value in zip(("lineno", "col_offset", "end_lineno", "end_col_offset"), place, strict=True):
            setattr(node, name, value)
        return node


def _merged(values: Iterable[ast.expr]) -> list[ast.expr]:
    """Joins adjacent string constants and drops empty ones, as Python's parser does."""
    found: list[ast.expr] = []
    for is_text, group in itertools.groupby(values, lambda each: isinstance(each, ast.Constant)):
        run: list[Any] = list(group)
        if not is_text:
            found += run
        elif text := "".join(each.value for each in run):
            first, last = run[0], run[-1]
            first.value, first.end_lineno, first.end_col_offset = text, last.end_lineno, last.end_col_offset
            found.append(first)
    return found


def _split(tokens: Sequence[ScannedToken], sign: bytes) -> list[list[ScannedToken]]:
    """Splits at each `sign` that is neither in brackets nor among a lambda's parameters."""
    items: list[list[ScannedToken]] = [[]]
    lambdas = 0
    for token in tokens:
        is_outermost = token.depth == tokens[0].depth
        if is_outermost and not lambdas and token.text == sign:
            items.append([])
            continue
        items[-1].append(token)
        if is_outermost and token.text == b"lambda":
            lambdas += 1
        elif is_outermost and lambdas and token.text == b":":
            lambdas -= 1
    return items


def _ends_exceptions(token: ScannedToken) -> bool:
    return token.text == b"except" or (token.text in (b":", b"as", b"\n") and not token.depth)


def _first(tokens: Sequence[ScannedToken], start: int, is_it: Callable[[ScannedToken], bool]) -> int:
    return next((at for at in range(start, len(tokens)) if is_it(tokens[at])), len(tokens))


def _text_at(tokens: Sequence[ScannedToken], at: int) -> bytes:
    return tokens[at].text if at < len(tokens) else b""


def _is_name(tokens: Sequence[ScannedToken]) -> bool:
    word = tokens[0].text.decode() if len(tokens) == 1 else ""
    return word.isidentifier() and not keyword.iskeyword(word)


def _identifier(token: ScannedToken) -> str:
    return unicodedata.normalize("NFKC", token.text.decode())


def _start(node: object) -> tuple[int, int]:
    return getattr(node, "lineno", 0), getattr(node, "col_offset", 0)
