"""Reads one function, class or constant of the tests: its checks, its flaws and the names that it uses."""

import ast
import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from mutascope.lint.analysis.arrays import Arrays
from mutascope.lint.analysis.checks import find_checks, is_unused, lines_of
from mutascope.lint.analysis.names import AssignedValue, ExternalName, NameResolver
from mutascope.lint.analysis.values import LocalValues
from mutascope.lint.check_rules.cannot_fail import CannotFail
from mutascope.lint.check_rules.discarded_check import discarded_checks, expects_error
from mutascope.lint.check_rules.loose_tolerance import loose_tolerances
from mutascope.lint.check_rules.swallowed_checks import NEVER_RUNS, unreached
from mutascope.lint.flaws import Flaw
from mutascope.syntax.queries import last_name, line_of, strings
from mutascope.syntax.scopes import CodeScope, NodeIndex

Unit = CodeScope | AssignedValue


@dataclass
class UnitFacts:
    #: The lines of each check that can fail.
    checks: list[range] = field(default_factory=list)
    #: The syntax nodes of the checks that can fail, for a function's body only.
    real: list[ast.AST] = field(default_factory=list)
    flaws: list[Flaw] = field(default_factory=list)
    #: The code has something that was meant as a check but cannot fail.
    has_void_check: bool = False
    named: dict[Unit, None] = field(default_factory=dict)
    #: Maps each `self.x` in the code to a line that calls it and ignores the result, or else to None.
    attributes: dict[str, int | None] = field(default_factory=dict)
    #: The names that the code looks up on `super()`, such as `setUp`.
    inherited: list[str] = field(default_factory=list)
    #: The fixtures that the code requests by a string, as with `usefixtures`.
    fixtures: list[str] = field(default_factory=list)


class FactsCache:
    def __init__(self, names: NameResolver) -> None:
        self._names = names
        self._facts: dict[Unit, UnitFacts] = {}

    def facts(self, unit: Unit) -> UnitFacts:
        if unit not in self._facts:
            facts = self._facts[unit] = UnitFacts()
            if isinstance(unit, AssignedValue):
                self._read(facts, unit.scope, NodeIndex([unit.node]))
            elif unit.parent:
                self._read(facts, unit.parent, unit.header)
                if unit.is_function:
                    self._read(facts, unit, unit.body)
                    # A nested function with a decorator may be a registered callback, so count it as called.
                    facts.named |= dict.fromkeys(each for each in unit.definitions if each.decorators)
        return self._facts[unit]

    def _read(self, facts: UnitFacts, scope: CodeScope, piece: NodeIndex) -> None:
        checks = find_checks(self._names, scope, piece)
        if scope.is_function and piece is scope.body:
            with contextlib.suppress(RecursionError):  # if nested too deeply, trust every check
                checks = self._judge(facts, scope, checks)
        facts.checks += (lines_of(piece, check) for check in checks)
        for node in _references(piece):
            for target in self._names.targets(scope, node):
                is_module = isinstance(target, CodeScope) and not target.parent
                if not isinstance(target, ExternalName) and not (is_module and _is_alias(piece, node)):
                    facts.named[target] = None
        for attribute in piece.all(ast.Attribute):
            match attribute.value:
                case ast.Name(id="self" | "cls"):
                    call = piece.parents.get(attribute)
                    if isinstance(call, ast.Call) and call.func is attribute and is_unused(piece, call):
                        facts.attributes[attribute.attr] = call.lineno
                    facts.attributes.setdefault(attribute.attr, None)
                case ast.Call(func=ast.Name(id="super")):
                    facts.inherited.append(attribute.attr)
                case ast.Call(func=ast.Name(id="type")) | ast.Attribute(attr="__class__"):
                    facts.attributes.setdefault(attribute.attr, None)
        for call in piece.all(ast.Call):
            if last_name(call) in ("usefixtures", "getfixturevalue", "lazy_fixture", "lf"):
                facts.fixtures += (text for each in call.args for text in strings(each))
            match call.func:
                case ast.Call(func=ast.Name(id="getattr"), args=[ast.Name(id="self"), *_]):
                    facts.checks.append(lines_of(piece, call))  # this may call any method, including a check

    def _judge(self, facts: UnitFacts, scope: CodeScope, checks: list[ast.AST]) -> list[ast.AST]:
        """Add the function's flaws to `facts`, and return the checks that can fail."""
        facts.flaws += discarded_checks(self._names, scope)
        end = next((each.lineno for each in scope.statements if isinstance(each, ast.Return)), None)
        checks = [each for each in checks if end is None or line_of(scope.body.statement(each)) <= end]
        judged = sorted((each for each in checks if not expects_error(scope, each)), key=line_of)
        arrays = Arrays(LocalValues(self._names, scope))
        rule = CannotFail(arrays, judged)
        facts.flaws += rule.flaws()
        idle = list(unreached(scope))
        facts.flaws += (Flaw("cannot-fail", scope.file, each.lineno, *NEVER_RUNS) for each in idle)
        checks = [each for each in checks if scope.body.statement(each) not in idle]
        facts.has_void_check = bool(facts.flaws)
        facts.flaws += loose_tolerances(arrays, [each for each in judged if each not in rule.void])
        facts.flaws.sort(key=lambda flaw: flaw.line)
        facts.real = [each for each in checks if each not in rule.void]
        return facts.real


def _is_alias(piece: NodeIndex, node: ast.AST) -> bool:
    """Return whether the node is only assigned to another name, whose uses are followed separately."""
    match piece.parents.get(node):
        case None | ast.Assign(targets=[ast.Name()]):
            return True
    return False


def _references(piece: NodeIndex) -> Iterator[ast.AST]:
    """Yield each dotted name that the code reads, whole: `a.b.c`, and not `a` or `a.b`."""
    for name in piece.all(ast.Name):
        if isinstance(name.ctx, ast.Load):
            node: ast.AST = name
            while isinstance(parent := piece.parents.get(node), ast.Attribute):
                node = parent
            yield node
