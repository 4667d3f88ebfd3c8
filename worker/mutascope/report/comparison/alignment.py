"""Matches the statements of a file's old source with those of its new source."""

import ast
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple

from mutascope.report.comparison.pairing import shared_keys
from mutascope.report.comparison.statements import Outline, OutlineStatement
from mutascope.syntax import try_parse

_MAX_ROUNDS = 20
_MAX_PARSED = 100_000
#: Templates that complete a statement or a header, such as `elif x`, so that it can be parsed alone.
_FRAMES = ("{}", "{}: 0", "if 0: 0\n{}: 0", "try: 0\n{}: 0", "{}\ndef f(): 0", "match 0:\n {}: 0")
_AS_WRITTEN = attrgetter("text", "blocks")


class Alignment(NamedTuple):
    """The matched statements, each identified by its number."""

    #: Maps each old statement that still exists to the new one.
    moved: dict[int, int]
    #: For the old and the new source: unmatched duplicates, where we cannot tell which copy came or went.
    doubtful: tuple[set[int], set[int]]


class _Tokenised(NamedTuple):
    words: tuple[str, ...]
    #: Hashes of the words of the headers around the statement in its scope, and of the innermost one.
    nesting: int
    header: int


def align(old: Outline, new: Outline) -> Alignment:
    scopes: dict[int, tuple[list[OutlineStatement], list[OutlineStatement]]] = defaultdict(lambda: ([], []))
    for side, outline in enumerate((old, new)):
        for statement in outline.statements:
            scopes[statement.scope][side].append(statement)
    result = Alignment({}, (set(), set()))
    # In Python, a statement's text decides its words, so what reads the same is not tokenised again.
    is_python = old.language == new.language == "python"
    for olds, news in scopes.values():
        if is_python and list(map(_AS_WRITTEN, olds)) == list(map(_AS_WRITTEN, news)):
            result.moved.update({a.number: b.number for a, b in zip(olds, news, strict=True)})
        elif olds and news:
            old_words = list(map(old.words, olds))
            known = {a.text: words for a, words in zip(olds, old_words, strict=True)} if is_python else {}
            new_words = [known.get(b.text) or new.words(b) for b in news]
            sides = _tokenised(olds, old_words), _tokenised(news, new_words)
            found = _pairs(*sides)
            for before, after in ((olds[a], news[b]) for a, b in found.items()):
                if before.text == after.text or _means_the_same(before.text, after.text, old.language):
                    result.moved[before.number] = after.number
            for one, other in _groups(found, old_words, new_words):
                result.doubtful[0].update(olds[a].number for a in one)
                result.doubtful[1].update(news[b].number for b in other)
    return result


def _tokenised(scope: list[OutlineStatement], words: list[tuple[str, ...]]) -> list[_Tokenised]:
    found: dict[OutlineStatement, _Tokenised] = {}
    inside: dict[OutlineStatement | None, tuple[int, int]] = {None: (0, 0)}
    for statement, own in zip(scope, words, strict=True):
        if statement.header and statement.header not in inside:
            header = found[statement.header]
            inside[statement.header] = hash((header.nesting, header.words)), hash(header.words)
        found[statement] = _Tokenised(own, *inside[statement.header])
    return list(found.values())


def _pairs(olds: list[_Tokenised], news: list[_Tokenised]) -> dict[int, int]:
    """Matches statements by order and nesting first, and then those that were moved or re-indented."""
    hashes = ([hash((each.nesting, each.words)) for each in side] for side in (olds, news))
    found = dict(kept_in_order(*hashes))
    # Every key below includes the words, so try them only if two unmatched statements have the same.
    if _groups(found, [each.words for each in olds], [each.words for each in news]):
        for keys in zip(_keys(olds), _keys(news), strict=True):
            for one, other in _groups(found, *keys):
                found.update(zip(one, other, strict=True) if len(one) == len(other) else ())
    return found


def _keys(side: list[_Tokenised]) -> Iterator[Sequence[Hashable]]:
    """Yields lists of keys for matching statements, from the strictest to the loosest."""
    words = [each.words for each in side]
    edge = object()  # being first or last must not count as a match
    before, after = [edge, *words], [*words[1:], edge]
    headers = [each.header for each in side]
    yield list(zip(words, headers, before, after, strict=False))
    yield [(each.words, each.nesting) for each in side]
    for hint in (headers, before, after):
        yield list(zip(words, hint, strict=False))
    yield words


def _groups(
    found: dict[int, int], olds: Sequence[Hashable], news: Sequence[Hashable]
) -> list[tuple[list[int], list[int]]]:
    taken = set(found.values())
    left = (a for a in range(len(olds)) if a not in found), (b for b in range(len(news)) if b not in taken)
    return shared_keys(left, olds.__getitem__, news.__getitem__)


def kept_in_order(olds: list[int], news: list[int]) -> Iterator[tuple[int, int]]:
    """Yields the index pairs that a patience diff matches. We avoid difflib, which is cubic on repeats."""
    gaps = [(0, len(olds), 0, len(news))]
    for _ in range(_MAX_ROUNDS):
        pending, gaps = gaps, []
        for gap in pending:
            a, a_end, b, b_end = gap
            while a < a_end and b < b_end and olds[a] == news[b]:
                yield a, b
                a, b = a + 1, b + 1
            while a < a_end and b < b_end and olds[a_end - 1] == news[b_end - 1]:
                a_end, b_end = a_end - 1, b_end - 1
                yield a_end, b_end
            tally = Counter(olds[a:a_end]), Counter(news[b:b_end])
            places = {news[at]: at for at in range(b, b_end) if tally[0][news[at]] == tally[1][news[at]] == 1}
            anchors = _rising([(at, places[olds[at]]) for at in range(a, a_end) if olds[at] in places])
            yield from anchors
            for stop in (*anchors, (a_end, b_end)) if anchors else ():
                if a < stop[0] and b < stop[1]:
                    gaps.append((a, stop[0], b, stop[1]))
                a, b = stop[0] + 1, stop[1] + 1


def _rising(pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Returns the longest subsequence of pairs whose second numbers increase."""
    ends: list[int] = []
    lengths = []
    for _, place in pairs:
        length = bisect_left(ends, place)
        lengths.append(length)
        ends[length : length + 1] = [place]
    kept: list[tuple[int, int]] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(ends) - len(kept) - 1:
            kept.append(pair)
    return kept[::-1]


def _means_the_same(old: str, new: str, language: str) -> bool:
    """Whether two statements parse alike. Our tokens alone cannot tell `(a + b) * c` from `a + b * c`."""
    if language != "python" or len(old) > _MAX_PARSED or "".join(old.split()) == "".join(new.split()):
        return True
    for frame in _FRAMES:
        before = try_parse(frame.format(old))
        after = before and try_parse(frame.format(new))
        if before and after:
            return _shape(before) == _shape(after)
    return True


def _shape(tree: ast.AST) -> list[tuple[type, int]]:
    return [(type(node), len(list(ast.iter_child_nodes(node)))) for node in ast.walk(tree)]
