"""Finds which inputs matter to a survivor, from its code and its cause, so that the search varies those."""

import ast
import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Set

from mutascope.fix.cases import CapturedCall, CodeValue, parts
from mutascope.fix.search.trials import ReplayTrial
from mutascope.mutate.generate import Candidate
from mutascope.syntax.queries import DefinitionNode, FunctionNode, name_of
from mutascope.syntax.spans import NodeSpans, spans_of

_COPYING = re.compile(r"\b(clone|copy|deepcopy)\(")
_HARDWARE = re.compile(r"device|cuda|gpu|mps$|xpu|nccl")
#: For each weakness that the run found in the tests' inputs: the changes that remove it.
_REMOVING = {
    "one-rank": ("two_ranks",),
    "dropout-0": ("training_mode",),
    "few-dimensions": ("a_batch", "more_axes"),
    "dimension-of-1": ("a_batch", "other_sizes"),
    "square": ("non_square_shapes",),
    "uniform": ("other_values",),
    "single-step": ("more_steps", "repeated_calls"),
    "float32": ("half_precision", "float64", "mixed_dtypes"),
}
#: The changes that suit code with these words in it.
_SUGGESTED = {
    r"^dist$|distributed|world_size|rank$|all_reduce|all_gather": ("two_ranks",),
    r"dtype|^(float|half|double|type_as|to|astype)$": ("half_precision", "float64", "mixed_dtypes"),
    r"detach|no_grad|stop_gradient": ("gradient",),
    r"state_dict": ("resuming",),
}
#: The changes that give a masked difference another way to reach a result.
_REVEALING = ("gradient", "more_steps", "repeated_calls", "other_values")


class MutantFocus:
    def __init__(self, mutant: Candidate) -> None:
        self._mutant, syntax = mutant, spans_of(mutant.source.text)
        nodes, default = syntax.around(mutant.span), syntax.parameter(mutant.span)
        #: The parameter whose default is mutated, if one is.
        self.parameter = default[0].arg if default else ""
        heads = list(_heads(nodes))
        #: Names in the mutant's statement and conditions. `_sources` adds the names they are assigned from.
        self._names = {self.parameter} if default else _names(heads)
        origins = _origins(syntax)
        self._sources = self._names.union(*(origins.get(name, ()) for name in self._names))
        self._sources.update(*[origins.get(name, ()) for name in self._sources])
        functions = [node for node in nodes if isinstance(node, FunctionNode)]
        statements = (
            node for each in functions[-1:] for node in ast.walk(each) if isinstance(node, ast.stmt)
        )
        self._later = _names(node for node in statements if node.lineno > mutant.placement.lines[1])
        self._users = set() if mutant.placement.scopes else _users(syntax, mutant)
        constants = (
            node.value for head in heads for node in ast.walk(head) if isinstance(node, ast.Constant)
        )
        #: The numbers in its statement and conditions, which may be boundaries.
        self.numbers = [
            each for each in constants if isinstance(each, (int, float)) and type(each) is not bool
        ]
        weaknesses = (mutant.mutant.evidence or {}).get("weakInputs", ())
        #: The changes of a case that are most likely to show it.
        self.aims = {change for each in weaknesses for change in _REMOVING.get(each["kind"], ())}
        words = {*self._names, *(each.name for each in functions)}
        for pattern, changes in _SUGGESTED.items():
            self.aims.update(changes if any(re.search(pattern, word) for word in words) else ())
        #: Some input changes a value at the edit, but no result. The search sets this when it sees one.
        self.is_masked = mutant.mutant.cause == "masked"

    @property
    def needs_hardware(self) -> bool:
        return any(map(_HARDWARE.search, self._names))

    @property
    def drops_a_copy(self) -> bool:
        mutant = self._mutant
        old, new = mutant.source.text[slice(*mutant.span)], mutant.mutant.replacement
        return len(_COPYING.findall(old)) > len(_COPYING.findall(new))

    def relevance(self, change: str, varied: Set[str]) -> int:
        """Scores a change of some arguments. What feeds the edit counts, and if masked, what follows it."""
        feeding = sum(not names.isdisjoint(varied) for names in (self._names, self._sources))
        reveals = self.is_masked and (change in _REVEALING or not self._later.isdisjoint(varied))
        return feeding + reveals + 2 * (change in self.aims)

    def lines_short(self, trial: ReplayTrial) -> int:
        """How many lines before the mutant the trial left its function, or took another branch."""
        line, ran = self._mutant.placement.lines[0], trial.lines.get(self._mutant.source.path, ())
        return line - max((each for each in ran if each <= line), default=0)

    def is_shown_by(self, trial: ReplayTrial) -> bool:
        """Whether the trial runs the mutated code in a way that could show a difference."""
        mutant, case = self._mutant, trial.case
        if not trial.reaches(mutant) or (case.call.how == "with" and not case.is_trajectory):
            return False
        if self.parameter:
            return any(map(self._takes_the_default, parts(case.call, CapturedCall)))
        return not self._users or not self._users.isdisjoint(trial.lines[mutant.source.path])

    def _takes_the_default(self, call: CapturedCall) -> bool:
        *_, owner, name = ("", *self._mutant.placement.function.split("."))
        called = call.method or (call.on.text.rpartition(".")[2] if isinstance(call.on, CodeValue) else "")
        aliases = {"__init__": (owner,), "forward": ("__call__", "apply")}.get(name, ())
        left_out = {each.name for each in call.options} - {each.name for each in call.arguments}
        return called in (name, *aliases) and self.parameter in left_out


def _names(nodes: Iterable[ast.AST]) -> set[str]:
    return {name_of(inner) for node in nodes for inner in ast.walk(node)} - {"", "self"}


def _heads(nodes: list[ast.AST]) -> Iterator[ast.AST]:
    for node in nodes:
        if isinstance(node, (ast.If, ast.While)):
            yield node.test
        elif isinstance(node, ast.expr) or (isinstance(node, ast.stmt) and not hasattr(node, "body")):
            yield node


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
