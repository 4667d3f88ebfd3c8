"""Compares each mutant's expression with the original, whenever the original is about to be evaluated."""

from __future__ import annotations

import ast
import builtins
import functools
import sys
from collections import Counter
from typing import Any

from ..protocol import Alternative, SameValue
from .evaluator import Evaluator, is_same

#: Instrumented code calls the checker, which it finds in `builtins` under this name, with a site's number.
NAME = "__mutascope_compare__"
#: A site that a test evaluates more often than this counts as changed, since comparing takes time too.
_MOST_HITS = 20_000


@functools.cache
def _parsed(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


class SameValueChecker:
    def __init__(self, sites: list[list[Alternative]]) -> None:
        """`sites` has, for each number, the mutants' versions of that expression."""
        self._sites = sites
        #: For each site that the test has evaluated, the alternatives that have always agreed with it.
        self._agreeing: dict[int, list[int]] = {}
        self._hits: Counter[int] = Counter()
        self._values: dict[int, set[str]] = {}
        setattr(builtins, NAME, self._compare)

    def take(self) -> list[SameValue]:
        """What has been seen of each site that was evaluated since the last call."""
        found: list[SameValue] = []
        for site, agreeing in self._agreeing.items():
            values = self._values.get(site, set())
            always = next(iter(values)) if len(values) == 1 else ""
            found.append({"site": site, "agreeing": agreeing, "hits": self._hits[site], "always": always})
        self._agreeing, self._hits, self._values = {}, Counter(), {}
        return found

    def _compare(self, site: int) -> None:
        if site not in self._agreeing:
            self._agreeing[site] = list(range(len(self._sites[site])))
        if agreeing := self._agreeing[site]:
            self._hits[site] += 1
            evaluator = Evaluator(sys._getframe(1))
            remaining = agreeing if self._hits[site] <= _MOST_HITS else []
            self._agreeing[site] = [each for each in remaining if self._agrees(evaluator, site, each)]

    def _agrees(self, evaluator: Evaluator, site: int, number: int) -> bool:
        alternative = self._sites[site][number]
        evaluate = evaluator.condition if alternative["is_condition"] else evaluator.value
        try:
            original: Any = evaluate(_parsed(alternative["original"]))
            is_shown = original is None or type(original) in (bool, int)
            self._values.setdefault(site, set()).add(str(original) if is_shown else "")
            return is_same(original, evaluate(_parsed(alternative["mutated"])))
        except Exception:
            return False
