"""Finds each statement of one source again in another."""

import ast
import warnings
from collections import defaultdict
from collections.abc import Callable, Hashable
from difflib import SequenceMatcher

from mutascope.report.comparison.statements import Outline, Statement

#: Aligning takes time by the product of the lengths. Past this, equal statements pair up in their order.
_MAX_PRODUCT = 4_000_000
_MAX_PARSED = 100_000
#: Each makes one kind of header or statement a whole module.
_FRAMES = ("{}", "{}: 0", "if 0: 0\n{}: 0", "try: 0\n{}: 0", "{}\ndef f(): 0", "match 0:\n {}: 0")


def align(old: Outline, new: Outline) -> dict[int, int]:
    """From the first token of each old statement that is still there, to its first token now."""
    scopes: dict[int, tuple[list[Statement], list[Statement]]] = defaultdict(lambda: ([], []))
    for side, outline in enumerate((old, new)):
        for statement in outline.statements:
            scopes[statement.scope][side].append(statement)
    return {
        before.first: after.first
        for olds, news in scopes.values()
        for before, after in _pairs(olds, news)
        if _means_the_same(old.text[slice(*before.span)], new.text[slice(*after.span)], old.language)
    }


def _pairs(olds: list[Statement], news: list[Statement]) -> list[tuple[Statement, Statement]]:
    """Neighbours and nesting decide between twins. What is then left was moved or wrapped."""
    shapes = [[hash((each.nesting, each.words)) for each in side] for side in (olds, news)]
    if shapes[0] == shapes[1]:
        return list(zip(olds, news, strict=True))
    found: dict[int, int] = {}
    if len(olds) * len(news) <= _MAX_PRODUCT:
        for a, b, size in SequenceMatcher(None, shapes[0], shapes[1], autojunk=False).get_matching_blocks():
            found.update(zip(range(a, a + size), range(b, b + size), strict=True))
    keys: tuple[Callable[[Statement], Hashable], ...] = (lambda s: (s.nesting, s.words), lambda s: s.words)
    for key in keys:
        taken = set(found.values())
        free: dict[Hashable, list[int]] = defaultdict(list)
        for b in reversed(range(len(news))):
            free[key(news[b])] += [b] * (b not in taken)
        for a, statement in enumerate(olds):
            if a not in found and free[key(statement)]:
                found[a] = free[key(statement)].pop()
    return [(olds[a], news[b]) for a, b in found.items()]


def _means_the_same(old: str, new: str, language: str) -> bool:
    """Their words are equal. But brackets and commas, which words leave out, may have been moved."""
    if language != "python" or len(old) > _MAX_PARSED or "".join(old.split()) == "".join(new.split()):
        return True
    with warnings.catch_warnings(action="ignore"):
        for frame in _FRAMES:
            try:
                trees = [ast.parse(frame.format(text)) for text in (old, new)]
                return _shape(trees[0]) == _shape(trees[1])
            except (SyntaxError, ValueError, RecursionError, MemoryError):
                continue
    return True


def _shape(tree: ast.AST) -> list[tuple[type, int]]:
    return [(type(node), len(list(ast.iter_child_nodes(node)))) for node in ast.walk(tree)]
