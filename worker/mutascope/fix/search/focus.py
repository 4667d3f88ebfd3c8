"""Finds which names and branches a survivor depends on, so that the search varies relevant inputs."""

import ast
import dataclasses
import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Set

from msgspec import structs

from mutascope.fix.cases import CapturedCall, CodeValue, parts
from mutascope.fix.search.trials import ReplayTrial
from mutascope.mutate.generate import Candidate
from mutascope.syntax.queries import DefinitionNode, name_of
from mutascope.syntax.spans import NodeSpans, spans_of

_COPYING = re.compile(r"\b(clone|copy|deepcopy)\(")
_HARDWARE = re.compile(r"device|cuda|gpu|mps$|xpu|distributed|world_size|nccl")


class MutantFocus:
    def __init__(self, mutant: Candidate) -> None:
        self._mutant, syntax = mutant, spans_of(mutant.source.text)
        nodes, default = syntax.around(mutant.span), syntax.parameter(mutant.span)
        self._parameter = default[0].arg if default else ""
        #: Names in the mutant's statement and conditions. `_sources` adds the names they are assigned from.
        self._names = {self._parameter} if default else _names(_heads(nodes))
        origins = _origins(syntax)
        self._sources = self._names.union(*(origins.get(name, ()) for name in self._names))
        self._sources.update(*[origins.get(name, ()) for name in self._sources])
        self._users = set() if mutant.placement.scopes else _users(syntax, mutant)
        conditions = (node for node in nodes if isinstance(node, ast.If) and node.test in nodes)
        bodies = (range(node.body[0].lineno, (node.body[-1].end_lineno or 0) + 1) for node in conditions)
        self._guarded = next(bodies, None)
        #: For a mutant in `a if c else b` or the like: a variant that raises, to test if its branch runs.
        self.raising_mutant = None
        if branch := next(_branches(nodes), None):
            raising = structs.replace(mutant.mutant, replacement="(1 // 0)")
            self.raising_mutant = dataclasses.replace(mutant, span=syntax.spans[branch], mutant=raising)

    @property
    def needs_hardware(self) -> bool:
        return any(map(_HARDWARE.search, self._names))

    @property
    def is_unread(self) -> bool:
        """Whether the mutant is in a constant that its own file does not use."""
        placement = self._mutant.placement
        return bool(placement.binds) and not placement.scopes and not self._users

    @property
    def drops_a_copy(self) -> bool:
        mutant = self._mutant
        old, new = mutant.source.text[slice(*mutant.span)], mutant.mutant.replacement
        return len(_COPYING.findall(old)) > len(_COPYING.findall(new))

    def relevance(self, varied: Set[str]) -> int:
        """Scores from 0 to 2 how directly the varied arguments feed the mutated code."""
        return sum(not names.isdisjoint(varied) for names in (self._names, self._sources))

    def is_shown_by(self, trial: ReplayTrial) -> bool:
        """Whether the trial runs the mutated code in a way that could show a difference."""
        mutant, case = self._mutant, trial.case
        if not trial.reaches(mutant) or (case.call.how == "with" and not case.is_trajectory):
            return False
        if self._parameter:
            return any(map(self._takes_the_default, parts(case.call, CapturedCall)))
        return not self._users or not self._users.isdisjoint(trial.lines[mutant.source.path])

    def is_explored_by(self, trials: Iterable[ReplayTrial]) -> bool:
        """For a mutant in the condition of an `if`: whether some replay ran its body. Otherwise True."""
        path = self._mutant.source.path
        return not self._guarded or any(not each.lines[path].isdisjoint(self._guarded) for each in trials)

    def _takes_the_default(self, call: CapturedCall) -> bool:
        *_, owner, name = ("", *self._mutant.placement.function.split("."))
        called = call.method or (call.on.text.rpartition(".")[2] if isinstance(call.on, CodeValue) else "")
        aliases = {"__init__": (owner,), "forward": ("__call__", "apply")}.get(name, ())
        left_out = {each.name for each in call.options} - {each.name for each in call.arguments}
        return called in (name, *aliases) and self._parameter in left_out


def _names(nodes: Iterable[ast.AST]) -> set[str]:
    return {name_of(inner) for node in nodes for inner in ast.walk(node)} - {"", "self"}


def _heads(nodes: list[ast.AST]) -> Iterator[ast.AST]:
    for node in nodes:
        if isinstance(node, (ast.If, ast.While)):
            yield node.test
        elif isinstance(node, ast.expr) or (isinstance(node, ast.stmt) and not hasattr(node, "body")):
            yield node


def _branches(nodes: list[ast.AST]) -> Iterator[ast.AST]:
    """Yields the enclosing subexpressions that are evaluated only sometimes, innermost first."""
    for node in reversed(nodes):
        match node:
            case ast.IfExp():
                own = [node.body, node.orelse]
            case ast.BoolOp():
                own = node.values[1:]
            case ast.Lambda():
                own = [node.body]
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp():
                own = [node.elt]
            case _:
                own = []
        yield from (each for each in own if each in nodes)


@functools.lru_cache(maxsize=4)
def _origins(syntax: NodeSpans) -> dict[str, set[str]]:
    """Maps each name to the names that it is assigned from anywhere in the file."""
    found: dict[str, set[str]] = defaultdict(set)
    for node in syntax.spans:
        if isinstance(node, (ast.Assign, ast.AnnAssign, ast.AugAssign)) and node.value:
            for target in _names(node.targets if isinstance(node, ast.Assign) else [node.target]):
                found[target] |= _names([node.value])
    return found


def _users(syntax: NodeSpans, mutant: Candidate) -> set[int]:
    """Returns the lines in the same file that a mutated decorator or constant affects."""
    name, (first, last) = mutant.placement.binds, mutant.placement.lines
    found: set[int] = set()
    for node in syntax.spans:
        if isinstance(node, DefinitionNode) and node.name == name and first <= node.lineno <= last:
            return set(range(node.body[0].lineno, (node.end_lineno or 0) + 1))
        if isinstance(node, ast.expr) and name and name_of(node) == name.lstrip("_"):
            found |= {node.lineno} - set(range(first, last + 1))
    return found
