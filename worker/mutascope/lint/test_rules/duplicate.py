"""`duplicate-test`: a test or case that repeats another, or a test hidden by a later one of the same name."""

import ast
import functools
from collections.abc import Hashable, Iterable, Iterator

from mutascope.lint.analysis.names import NameResolver
from mutascope.lint.collection.collected_test import CollectedTest, parameter_names
from mutascope.lint.collection.collector import StaticCollector
from mutascope.lint.collection.marks import PytestMark, cases_of, marks_of
from mutascope.lint.flaws import Flaw
from mutascope.report.sections.findings import ERROR, NOTE
from mutascope.syntax.queries import FunctionNode, last_name, line_of, quoted
from mutascope.syntax.scopes import CodeScope
from mutascope.text import vocabulary

#: Such fixtures and attributes depend on the test's name, so two equal bodies may test different things.
_KNOWS_ITS_NAME = ("request", "golden", "snapshot", "regression", "_testMethodName", "datadir", "vcr")
#: Calls that return an equal value each time. Two cases with `randn(3)` would be no duplicates.
_PURE = vocabulary("param dict tensor array Size ones zeros float slice range dtype device")


class Duplicates:
    """Finds the duplicates among the tests of one file."""

    def __init__(self, names: NameResolver) -> None:
        self._names = names
        self._alike: dict[Hashable, CollectedTest | None] = {}
        self._first: dict[Hashable, CollectedTest] = {}
        self._setting = functools.cache(_setting)
        self._lists: set[int] = set()

    def flaws(self, subject: CollectedTest) -> Iterator[Flaw]:
        if first := self._original(subject):
            name = first.id.partition("::")[2]
            message = f"It has the same body and inputs as {name}, on line {first.line}."
            step = "Change it to test what its name says, or delete it."
            yield Flaw("duplicate-test", subject.function.file, subject.line, message, step)
        for mark in marks_of(self._names, subject):
            yield from self._repeated_cases(subject, mark)

    def _original(self, subject: CollectedTest) -> CollectedTest | None:
        function, body = subject.function, subject.function.body
        is_inherited = function.parent is not (subject.owners or [subject.module])[-1]
        # A test without calls or inputs only inspects state that earlier tests left, so its position matters.
        parameters = [each.arg for each in function.parameters]
        only_looks = not body.all(ast.Call) and function.uses.isdisjoint(parameters)
        if is_inherited or only_looks or all(isinstance(each, ast.Raise) for each in function.statements):
            return None
        # Compare the names used first, which is much cheaper than comparing the whole syntax tree.
        attributes = tuple(each.attr for each in body.all(ast.Attribute))
        outline = tuple(each.id for each in body.all(ast.Name)), attributes
        earlier = self._alike.setdefault(outline, subject)
        if earlier is subject:
            return None
        if earlier:
            self._first[self._key(earlier)], self._alike[outline] = earlier, None
        first = self._first.setdefault(self._key(subject), subject)
        spelled = (*outline[0], *attributes, *parameters)
        is_named = "id" in attributes or any(part in name for name in spelled for part in _KNOWS_ITS_NAME)
        return None if first.function is function or is_named else first

    def _key(self, subject: CollectedTest) -> Hashable:
        function = subject.function
        assert isinstance(function.node, FunctionNode)
        text = _dumped([function.node.args, *function.decorators, *function.statements])
        # A name in a decorator or a default may have been rebound between the two tests.
        bound = (subject.module.bindings.get(name.id, []) for name in function.header.all(ast.Name))
        rebound = [sum(line_of(each.site) < function.line for each in own) for own in bound if len(own) > 1]
        return text, tuple(rebound), tuple(map(self._setting, subject.owners))

    def _repeated_cases(self, subject: CollectedTest, mark: PytestMark) -> Iterator[Flaw]:
        listed = cases_of(self._names, mark)
        if not listed or id(listed[1]) in self._lists:
            return
        scope, cases = listed
        self._lists.add(id(cases))
        if subject.function.uses.isdisjoint(parameter_names(mark.call)):
            return  # the test ignores its parameters, so the repeats are deliberate
        seen: dict[str, ast.expr] = {}
        for case in cases:
            first = seen.setdefault(_text_of(case), case)
            calls = (each for each in ast.walk(case) if isinstance(each, ast.Call))
            if first is not case and all(last_name(call) in _PURE for call in calls):
                where = "" if first.lineno == case.lineno else f", first on line {first.lineno}"
                message = f"The case {quoted(case)} is listed twice{where}."
                step = "Change it to the case that was meant, or delete it."
                yield Flaw("duplicate-test", scope.file, case.lineno, message, step, NOTE)


def _setting(owner: CodeScope) -> str:
    """Return the class's bases, decorators and helpers as a text, which is equal for an equal set-up."""
    assert isinstance(owner.node, ast.ClassDef)
    members = (each for each in owner.statements if not getattr(each, "name", "").startswith("test"))
    return _dumped([*owner.decorators, *owner.node.bases, *owner.node.keywords, *members])


def _text_of(case: ast.expr) -> str:
    if isinstance(case, ast.Call) and last_name(case) == "param":
        marks = [keyword for keyword in case.keywords if keyword.arg != "id"]
        values = getattr(case.args[0], "elts", case.args) if len(case.args) == 1 else case.args
        return _dumped([*values, *marks])
    if not isinstance(case, ast.Tuple):
        return ast.dump(case)
    return _dumped(case.elts) + ("," if len(case.elts) < 2 else "")


def _dumped(nodes: Iterable[ast.AST]) -> str:
    return "\n".join(map(ast.dump, nodes))


def shadowed(collector: StaticCollector, scope: CodeScope, id: str) -> Iterator[tuple[str, Flaw]]:
    """Yield a flaw for each test that a later definition hides, with the id that it would have had."""
    latest: dict[str, CodeScope] = {}
    for later in scope.definitions:
        if later.node in scope.body.parents:
            continue  # it is defined conditionally
        earlier, latest[later.name] = latest.get(later.name), later
        if earlier and collector.is_test(later.name, earlier, scope) and not _is_kept(scope, earlier, later):
            what = "none of its tests runs" if earlier.is_class else "it never runs"
            message = f"Line {later.line} defines {later.name} again, so {what}."
            flaw = Flaw("duplicate-test", scope.file, earlier.line, message, "Rename one of them.", ERROR)
            yield f"{id}::{later.name}", flaw
        if later.is_class:
            yield from shadowed(collector, later, f"{id}::{later.name}")


def _is_kept(scope: CodeScope, earlier: CodeScope, later: CodeScope) -> bool:
    """Return whether the earlier definition was used or registered before its name was redefined."""
    if any(last_name(each) in ("expand", "register") for each in earlier.decorators):
        return True
    return any(earlier.line < line <= later.line for line in scope.use_lines.get(later.name, ()))
