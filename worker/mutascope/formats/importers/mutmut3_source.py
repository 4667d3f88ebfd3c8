"""Recovers the original source from a file that mutmut 3 has rewritten.

A mutated function becomes a run of copies: `x_f__mutmut_orig`, then `x_f__mutmut_1` and so on. Before or
after them stands a function `f` that picks one, and around them are tables and imports.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

_START = re.compile(r"^([ \t\f]*+)[^\s#]", re.MULTILINE)
_TOKEN = re.compile(
    r"""
      \"\"\"(?:[^"\\]++|\\.|"(?!""))*(?:\"\"\")?
    | '''(?:[^'\\]++|\\.|'(?!''))*(?:''')?
    | "(?:[^"\\\n]++|\\.)*"?
    | '(?:[^'\\\n]++|\\.)*'?
    | \#[^\n]*+ | \\\n | [][(){}\n]
    """,
    re.VERBOSE | re.DOTALL,
)
_DEPTH = dict.fromkeys("([{", 1) | dict.fromkeys(")]}", -1)


class LogicalLine(NamedTuple):
    """A statement's range in the text, in whole lines and with the last newline."""

    start: int
    end: int
    indent: int


def logical_lines(text: str) -> Iterator[LogicalLine]:
    end = 0
    while first := _START.search(text, end):
        depth, end = 0, len(text)
        for token in _TOKEN.finditer(text, first.start()):
            if token[0] == "\n" and depth <= 0:
                end = token.end()
                break
            depth += _DEPTH.get(token[0], 0)
        yield LogicalLine(first.start(), end, len(first[1]))


_DEF = re.compile(r"[ \t]*(?:async +)?def +([^\s(\[]+)")
_COPY = re.compile(r"(x(?:_|ǁ[^ǁ]+ǁ)(.+)__mutmut)_(orig|\d+)")
#: Generated statements, with the number of blank lines that mutmut puts above each.
_GENERATED = (
    (re.compile(r"mutants_x\S+\['_mutmut_orig'\] = |[ \t]*x\S+__mutmut_mutants *[:=]"), 1),
    (re.compile(r"mutants_x\S+__mutmut(?:: MutantDict = |\[)|[ \t]*x\S+__mutmut_orig\.__name__ = "), 0),
    (re.compile(r"[ \t]*\S+\.__signature__ = _mutmut_signature\("), 1),
)
_IMPORT = re.compile(r"from mutmut\.[\w.]*trampoline import ")
_HELPER = re.compile(r"def _mutmut_\w*trampoline\(")
_HELPERS_START = re.compile(
    r"from inspect import signature as _mutmut_signature|from typing import Annotated\n"
)
_LEFTOVER = re.compile(r"__mutmut_(?:orig|mutants|\d)|_mutmut_(?:mutated|trampoline|signature)")


@dataclass
class MutatedFunction:
    """A function's original and mutated code, from first decorator to last line, under its original name."""

    original: str
    #: Where `original` is in the recovered source.
    offset: int = 0
    mutants: dict[str, str] = field(default_factory=dict)


class Recovered(NamedTuple):
    #: None if mutmut's rewriting cannot be undone exactly.
    source: str | None
    #: The functions, each under the mangled name of every one of its mutants.
    functions: dict[str, MutatedFunction]


class _Block(NamedTuple):
    """A function with its decorators and body, or any other single statement."""

    start: int
    end: int
    name: str = ""
    name_at: int = 0


def recover(text: str) -> Recovered:
    blocks = _blocks(text)
    functions: dict[str, MutatedFunction] = {}
    cuts: list[tuple[int, int, MutatedFunction | None]] = []
    current, stem, picker = None, "", ""
    for index, block in enumerate(blocks):
        if copy := _COPY.fullmatch(block.name):
            name_end = block.name_at + len(block.name)
            code = text[block.start : block.name_at] + copy[2] + text[name_end : block.end]
            if copy[3] == "orig":
                current, stem, before = MutatedFunction(code), copy[1], blocks[max(index - 1, 0)]
                follows_picker = before.name == copy[2] and stem in text[before.start : before.end]
                picker = "" if follows_picker else copy[2]
                cuts.append((before.start if follows_picker else block.start, block.end, current))
            elif current and copy[1] == stem and cuts[-1][2] is current:
                current.mutants[block.name], functions[block.name] = code, current
                cuts[-1] = cuts[-1][0], block.end, current
        elif picker and block.name == picker and stem in text[block.start : block.end]:
            cuts.append((_above(text, block.start, 1), block.end, None))
        else:
            blanks = [number for pattern, number in _GENERATED if pattern.match(text, block.start)]
            cuts += [(_above(text, block.start, number), block.end, None) for number in blanks[:1]]
    preamble = _preamble(text, blocks)
    return Recovered(_undo(text, [(*preamble, None), *cuts]) if preamble else None, functions)


def _blocks(text: str) -> list[_Block]:
    blocks: list[_Block] = []
    decorator: int | None = None
    function: LogicalLine | None = None
    for statement in logical_lines(text):
        start, end, indent = statement
        if function and indent > function.indent:
            blocks[-1] = _Block(blocks[-1].start, end, *blocks[-1][2:])
        elif text.startswith("@", start + indent):
            function, decorator = None, start if decorator is None else decorator
        elif match := _DEF.match(text, start):
            blocks.append(_Block(start if decorator is None else decorator, end, match[1], match.start(1)))
            function, decorator = statement, None
        else:
            blocks.append(_Block(start, end))
            function = decorator = None
    return blocks


def _preamble(text: str, blocks: list[_Block]) -> tuple[int, int] | None:
    """Finds the imports, or in older releases the helpers, that mutmut puts before the first definition."""
    if imports := [block for block in blocks if _IMPORT.match(text, block.start)]:
        return min(imports[0].start, _above(text, imports[-1].start, 2)), imports[-1].end
    helpers = [block for block in blocks if _HELPER.match(text, block.start)]
    # Releases before 3.3 pass `*args` here. They also move blank lines, so their line numbers are lost.
    if not helpers or "call_args" not in text[helpers[0].start : helpers[0].end]:
        return None
    starts = [block for block in blocks if block < helpers[0] and _HELPERS_START.match(text, block.start)]
    are_adjacent = len(starts) > 1 and starts[-2].end == starts[-1].start
    if are_adjacent and "_mutmut" in text[starts[-2].start : starts[-2].end]:
        starts.pop()
    return (starts[-1].start, helpers[-1].end) if starts else None


def _above(text: str, offset: int, blank_lines: int) -> int:
    for _ in range(blank_lines):
        previous = text.rfind("\n", 0, max(offset - 1, 0)) + 1
        if text[previous:offset].isspace():
            offset = previous
    return offset


def _undo(text: str, cuts: list[tuple[int, int, MutatedFunction | None]]) -> str | None:
    pieces, position, length = [], 0, 0
    for start, end, function in cuts:
        if start < position:
            return None
        pieces.append(text[position:start])
        length += start - position
        if function:
            function.offset = length
            pieces.append(function.original)
            length += len(function.original)
        position = end
    source = "".join(pieces) + text[position:]
    if _LEFTOVER.search(source):
        return None
    return source if text.endswith("\n") else source.removesuffix("\n")
