"""Computes mutant ids, which stay the same when code is moved or reformatted."""

import ast
import hashlib
from collections import Counter

import libcst as cst

from mutascope.mutate.tree import BLOCKS, Site
from mutascope.syntax.tokens import literal_key

ID_LENGTH = 12

_CONTEXTS = (cst.Param, cst.DictElement, cst.Decorator, cst.BaseSmallStatement)
_EVALUATED = (cst.Integer, cst.Float, cst.Imaginary, cst.SimpleString)


class IdAllocator:
    """Computes the ids of one file. Identical mutants are numbered in the order in which they come."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._shapes: dict[Site, str] = {}
        self._seen: Counter[tuple[str, ...]] = Counter()

    def id(self, site: Site, function: str, operator: str, variant: str) -> str:
        parts = (self._path, function, operator, variant, self._shape(_context(site)), self._shape(site))
        self._seen[parts] += 1
        return _digest(*parts, str(self._seen[parts]))[:ID_LENGTH]

    def _shape(self, site: Site) -> str:
        """Hashes a node without layout, quotes or parentheses. A compound statement's body is left out."""
        if site not in self._shapes:
            node = site.node
            if isinstance(node, _EVALUATED):
                own = literal_key(ast.literal_eval(node.value))
            else:
                texts = getattr(node, "value", None), getattr(node, "star", None)
                own = "".join(text for text in texts if type(text) is str)
            inner = (
                f"{child.field}={self._shape(child)}"
                for child in site.children
                if child.field not in BLOCKS or isinstance(node, cst.BaseExpression)
            )
            self._shapes[site] = _digest(type(node).__name__, own, *inner)
        return self._shapes[site]


def _context(site: Site) -> Site:
    """Returns the nearest keyword argument, parameter, dict item, decorator or statement around a site."""
    for outer, _ in site.upwards():
        node = outer.node
        is_keyword = isinstance(node, cst.Arg) and node.keyword is not None
        if is_keyword or isinstance(node, (*_CONTEXTS, cst.BaseCompoundStatement, cst.MatchCase)):
            return outer
    return site


def _digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode("utf-8", "surrogatepass")).hexdigest()
