"""`cannot-fail`: a check that passes whatever the code does."""

import ast
import re
from collections.abc import Iterator
from functools import cached_property

from mutascope.lint.analysis.aliases import Aliases, is_state_of_module
from mutascope.lint.analysis.arrays import Arrays, broadcast
from mutascope.lint.analysis.comparisons import (
    CheckedPair,
    as_comparison,
    comparisons,
    condition_of,
    conjuncts,
    unwrapped,
)
from mutascope.lint.check_rules.always_true import Reason, always_true, compares_booleans, compares_nothing
from mutascope.lint.check_rules.precedence import precedence_slip
from mutascope.lint.check_rules.swallowed_checks import catching_block, is_assertion
from mutascope.lint.flaws import Flaw
from mutascope.syntax.queries import constant, last_name, line_of, quoted, words

#: With such a word in its name, a test is about equality itself, so `x == x` is not reported.
_ABOUT_EQUALITY = re.compile(r"eq|equality|hash\w*|reflexiv\w+|cmp|ordering|clone|copy")
#: Weaker hints that a test is about equality. They excuse `x == x` only in a test with several checks.
_ABOUT_COMPARING = re.compile(r"equals?|compar\w+|identity|(?:all|is)?close|inequ\w+")


class CannotFail:
    def __init__(self, arrays: Arrays, checks: list[ast.AST]) -> None:
        self._arrays, self._values, self._scope = arrays, arrays.values, arrays.values.scope
        self._checks = checks
        #: The checks that cannot fail at all, as opposed to those with one weak part.
        self.void: set[ast.AST] = set()

    def flaws(self) -> Iterator[Flaw]:
        told = set()
        for check in self._checks:
            if place := catching_block(self._scope, check):
                self.void.add(check)
                if place not in told and is_assertion(check):
                    told.add(place)
                    message = f"Line {line_of(place)} catches its failure, and the test goes on to pass."
                    yield self._flaw(check, (message, "Move the check out of that block, or catch less."))
            elif reason := self._reason(check):
                yield self._flaw(check, reason)

    def _flaw(self, check: ast.AST, reason: Reason) -> Flaw:
        return Flaw("cannot-fail", self._scope.file, line_of(check), *reason)

    def _reason(self, check: ast.AST) -> Reason | None:
        condition = condition_of(check)
        if isinstance(condition, ast.Constant) and condition.value is True and self._has_other_checks:
            self.void.add(check)
            return None
        spelled = as_comparison(check)
        if spelled and (reason := always_true(self._values, spelled)):
            self.void.add(check)
            return reason
        compared = list(comparisons(self._values, check))
        reasons = [
            (part and (always_true(self._values, part) or self._of_no_elements(part)))
            or (comparison and (self._of_itself(comparison) or self._of_empty(comparison)))
            or None
            for part, comparison in zip(conjuncts(condition) if condition else [None], compared, strict=True)
        ]
        if all(reasons):
            self.void.add(check)
        reasons.append(precedence_slip(self._values, self._values.follow(condition)) if condition else None)
        reasons += (self._of_broadcast(each) for each in compared if each)
        reasons.append(compares_nothing(self._values, check, condition) if condition else None)
        reasons.append(compares_booleans(self._values, condition or spelled))
        return next(filter(None, reasons), None)

    @cached_property
    def _has_other_checks(self) -> bool:
        """Whether the function has a check besides `assert True`, which is then harmless and not reported."""
        return any(not constant(condition_of(each)) for each in self._checks)

    def _of_itself(self, comparison: CheckedPair) -> Reason | None:
        left, right, api = comparison.actual, comparison.expected, comparison.api
        aliases = Aliases(self._values, comparison.is_of_tensors or is_state_of_module(self._values, left))
        if not aliases.are_same(left, right) or self._tests_comparing(comparison):
            return None
        are_literals = isinstance(left, ast.Constant) and isinstance(right, ast.Constant)
        is_constant = any(isinstance(self._values.follow(side), ast.Constant) for side in (left, right))
        if is_constant and not are_literals:
            return None
        if ast.dump(left) == ast.dump(right) or {"clone", "copy"} & {last_name(left), last_name(right)}:
            is_cached = api in ("is", "assertIs") and not isinstance(left, ast.Name)
            message = f"It compares {quoted(left)} with itself."
            return None if is_cached else (message, "Compare it with a value made in another way.")
        if api in ("is", "assertIs") and not (isinstance(left, ast.Name) and isinstance(right, ast.Name)):
            return None
        message = f"{quoted(left)} and {quoted(right)} are the same object, so a change to one shows in both."
        return message, "Keep a copy, with `clone()` or `deepcopy`, before the code under test runs."

    def _tests_comparing(self, comparison: CheckedPair) -> bool:
        scope, value = self._scope, comparison.actual
        title = {*words(scope.name), *words(scope.parent.name if scope.parent else "")}
        near = f"{scope.name} {scope.file.line(value.lineno - 1)} {scope.file.line(value.lineno)}".lower()
        if any(map(_ABOUT_EQUALITY.fullmatch, title)) or not {"nan", "nans"}.isdisjoint(words(near)):
            return True
        if len(self._checks) > 1 and any(map(_ABOUT_COMPARING.fullmatch, title)):
            return True
        if comparison.is_of_tensors or not isinstance(value, ast.Name):
            return False
        made = self._values.follow(value)
        maker = last_name(made) if isinstance(made, ast.Call) else ""
        if maker[:1].isupper() and "Tensor" not in maker:
            return True
        # A test of `__eq__` also compares the name with unequal values.
        return value.id in self._compared_with_others or value.id not in scope.bindings

    @cached_property
    def _compared_with_others(self) -> set[str]:
        body = self._scope.body
        unequal = (each for each in body.all(ast.Compare) if isinstance(each.ops[0], ast.NotEq))
        pairs = [[each.left, each.comparators[0]] for each in unequal]
        pairs += [each.args[:2] for each in body.all(ast.Call) if last_name(each) == "assertNotEqual"]
        return {side.id for pair in pairs for side in pair if isinstance(side, ast.Name)}

    def _of_empty(self, comparison: CheckedPair) -> Reason | None:
        return self._emptiness([comparison.actual, comparison.expected]) if comparison.broadcasts else None

    def _of_no_elements(self, condition: ast.expr) -> Reason | None:
        node, is_reduced = unwrapped(condition)
        if is_reduced and isinstance(node, ast.Compare):
            return self._emptiness([node.left, *node.comparators])
        if is_reduced and isinstance(node, ast.Call) and last_name(node) == "isfinite":
            return self._emptiness(node.args[:1])
        return None

    def _emptiness(self, sides: list[ast.expr]) -> Reason | None:
        for side in sides:
            array = self._arrays.of(side)
            if array and 0 in (array.shape or ()) and not self._checks_sizes:
                message = f"{quoted(side)} has no elements, so no value is compared."
                return message, "Use a tensor that has elements, or assert the result's shape."
        return None

    @cached_property
    def _checks_sizes(self) -> bool:
        body = self._scope.body
        nodes = (*body.all(ast.Attribute), *body.all(ast.Call))
        sizes = (each for each in nodes if last_name(each) in ("shape", "size", "numel", "len"))
        statements = {body.statement(check) for check in self._checks}
        return any(body.statement(each) in statements for each in sizes)

    def _of_broadcast(self, comparison: CheckedPair) -> Reason | None:
        if not comparison.broadcasts or "broadcast" in self._scope.name:
            return None
        left, right = self._arrays.of(comparison.actual), self._arrays.of(comparison.expected)
        if not (left and left.shape and right and right.shape):
            return None
        both = broadcast(left.shape, right.shape)
        if both and all(_is_spread(shape, both) for shape in (left.shape, right.shape)):
            shapes = " and ".join(str(shape).replace("-1", "n") for shape in (left.shape, right.shape))
            message = (
                f"The shapes {shapes} are broadcast, so it compares every pair of elements and no shape."
            )
            return message, "Give both the same shape, and use `assert_close`, which checks it."
        return None


def _is_spread(shape: tuple[int, ...], over: tuple[int, ...]) -> bool:
    padded = (1,) * (len(over) - len(shape)) + shape
    return any(own == 1 != other for own, other in zip(padded, over, strict=True))
