"""The `ml_operator` decorator, which declares an operator that applies only to array code."""

import functools
from collections.abc import Callable, Iterator

import libcst as cst

from mutascope.mutate.operators import Edit, Generator, operator
from mutascope.mutate.tree import Site

from ..analysis.kinds import in_ml_file
from ..analysis.nodes import is_incidental

CALLS = (cst.Call,)
ARITHMETIC = (cst.BinaryOperation, cst.AugAssign, cst.Call)


def ml_operator(
    name: str,
    family: str,
    bug: str,
    nodes: tuple[type[cst.CSTNode], ...],
    *examples: tuple[str, str],
    anywhere: bool = False,
) -> Callable[[Generator], Generator]:
    """Declares an ML operator. It applies only to files with array code, unless `anywhere` is set."""

    def register(find: Generator) -> Generator:
        @functools.wraps(find)
        def edits(site: Site) -> Iterator[Edit]:
            try:
                found = list(find(site)) if anywhere or in_ml_file(site) else []
            except RecursionError:  # a very long chain of assignments; the other operators still apply
                found = []
            return iter(() if not found or is_incidental(site) or _would_rescope(site, found) else found)

        return operator(name, nodes, *examples, family=family, bug=bug)(edits)

    return register


def _would_rescope(site: Site, edits: list[Edit]) -> bool:
    """Whether an edit loses a `yield` or `:=`, which changes the function even if the line never runs."""
    source = site.tree.source.text
    return any(
        source.count(word, *edit.span) != edit.replacement.count(word)
        for edit in edits
        for word in ("yield", ":=")
    )
