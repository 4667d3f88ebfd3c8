"""Estimates which code the skipped tests would have reached, from the names that they use."""

import ast
import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from mutascope.diagnose.definitions import Definition, Definitions
from mutascope.diagnose.observed import Lines, ObservedTest
from mutascope.lint import CollectedTest, Linter
from mutascope.syntax import unparse

_ON_GPU = re.compile(r"cuda|gpu|cudnn|nccl|triton|amp\b|fp16|half", re.IGNORECASE)
#: Any use of a class may call these methods.
_IMPLICIT = ("__init__", "__new__", "__post_init__", "__call__", "forward", "__enter__", "__exit__")


@dataclass(frozen=True)
class _Reach:
    #: `direct` has the definitions that the test names, and the methods that it calls on them. `all` adds
    #: everything that those use in turn.
    direct: frozenset[Definition]
    all: frozenset[Definition]
    expects_errors: bool


class SkippedTestReach:
    """Follows names from each skipped test into the project's code.

    If a line ran but a function that it names never did, the line only refers to that function, as a registry
    does. Such a name is not followed.
    """

    def __init__(
        self, definitions: Definitions, linter: Linter, absent: Sequence[ObservedTest], ran: Lines
    ) -> None:
        self._definitions, self._linter, self._absent, self._ran = definitions, linter, absent, ran
        self._onward = functools.cache(self._onward_of)
        self.is_idle = functools.cache(self._is_idle)
        self._guarded = functools.cache(self._gpu_lines)

    def tests(self, path: str, line: int) -> list[ObservedTest]:
        definition = self._definitions.at(path, line)
        if definition is None:
            return []
        is_branch = line in definition.body and not self.is_idle(definition)
        is_refusal = is_branch and self._definitions.code(path, line).startswith("raise ")
        return [
            test
            for test, reach in self._namers.get(definition, ())
            if not is_branch
            or (definition in reach.direct and (reach.expects_errors or not is_refusal))
            or (test.lacks_gpu and line in self._guarded(definition))
        ]

    def _is_idle(self, definition: Definition) -> bool:
        return definition.body.isdisjoint(self._ran.get(definition.path, ()))

    @functools.cached_property
    def _namers(self) -> dict[Definition, list[tuple[ObservedTest, _Reach]]]:
        found = defaultdict(list)
        for test in {test.function: test for test in reversed(self._absent)}.values():
            for subject in self._subjects(test):
                is_whole = not test.names or not subject.id.endswith(test.names[-1])
                named = ObservedTest(subject.id, subject.path, (), test.outcome, test.reason, test.lacks_gpu)
                reach = self._reach(subject, test.lacks_gpu)
                for definition in reach.all:
                    found[definition].append((named if is_whole else test, reach))
        return found

    def _subjects(self, test: ObservedTest) -> list[CollectedTest]:
        if subject := test.names and self._linter.test(test.path, test.names):
            return [subject]
        prefix = "::".join((test.path, *test.names, ""))
        return [subject for subject in self._linter.tests(test.path) if subject.id.startswith(prefix)]

    def _reach(self, subject: CollectedTest, on_gpu: bool) -> _Reach:
        definitions = self._definitions
        said = [(path, each) for path, node in subject.code for each in definitions.mentions(path, [node])]
        nodes = [inner for _, node in subject.code for inner in ast.walk(node)]
        texts = {node.value for node in nodes if isinstance(node, ast.Constant) and type(node.value) is str}
        attributes = {each.name for _, each in said if each.module is None} | texts
        named = [found for path, each in said for found in definitions.named(each, path)]
        named += [found for text in texts if len(text) < 60 for found in definitions.registered(text)]
        direct = set(self._with_bases(named))
        direct |= {member for each in direct for member in each.members if _is_called(member, attributes)}
        reached, pending = set(direct), list(direct)
        while pending:
            for definition in pending:
                found, names = self._onward(definition, definition in direct, on_gpu)
                pending += found - reached
                reached |= found
                attributes |= names
            pending = [
                member
                for each in reached
                for member in each.members
                if member not in reached and (self.is_idle(each) or _is_called(member, attributes))
            ]
            reached.update(pending)
        words = (getattr(node, "attr", "") or getattr(node, "id", "") for node in nodes)
        return _Reach(frozenset(direct), frozenset(reached), any("raises" in word.lower() for word in words))

    def _onward_of(
        self, definition: Definition, is_direct: bool, on_gpu: bool
    ) -> tuple[set[Definition], set[str]]:
        """Return the definitions and the attribute names that this definition's code leads to."""
        ran, is_idle = self._ran.get(definition.path, ()), self.is_idle(definition)
        onward: list[Definition] = []
        attributes = set()
        nodes = [] if definition.is_class else [definition.node]
        for mention in set(self._definitions.mentions(definition.path, nodes)):
            found = self._definitions.named(mention, definition.path)
            if mention.line in ran and mention.line in definition.body:
                onward += (each for each in found if not self.is_idle(each))
            elif not definition.is_function:
                onward += (each for each in found if not each.body or not self.is_idle(each))
            elif is_idle or is_direct or (on_gpu and mention.line in self._guarded(definition)):
                onward += found
                attributes |= {mention.name} if mention.module is None else set()
        return set(self._with_bases(onward)), attributes

    def _with_bases(self, definitions: Iterable[Definition]) -> Iterator[Definition]:
        pending = list(dict.fromkeys(definitions))
        for each in pending:
            yield each
            for mention in self._definitions.mentions(each.path, getattr(each.node, "bases", ())):
                bases = self._definitions.named(mention, each.path)
                pending += [base for base in bases if base not in pending]

    def _gpu_lines(self, definition: Definition) -> set[int]:
        """Return the lines of the `if` statements whose condition is about the GPU."""
        return {
            line
            for node in ast.walk(definition.node)
            if isinstance(node, ast.If) and _ON_GPU.search(unparse(node.test))
            for line in range(node.lineno, (node.end_lineno or 0) + 1)
        }


def _is_called(member: Definition, attributes: set[str]) -> bool:
    is_operator = member.name.startswith("__") and "__" in attributes and member.name.endswith("item__")
    return member.name in attributes or member.name in _IMPLICIT or is_operator
