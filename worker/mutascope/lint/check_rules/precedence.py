"""Finds a value that was meant to be compared, but that `if` or `or` has cut off from the comparison."""

import ast
import re
from collections.abc import Iterator

from mutascope.lint.analysis.comparisons import conjuncts
from mutascope.lint.analysis.values import LocalValues
from mutascope.lint.check_rules.always_true import Reason, is_predicate
from mutascope.syntax.queries import constant, last_name, quoted, root_name, words
from mutascope.text import vocabulary

_VALUE_MAKERS = vocabulary("Size tensor array device dtype tuple list len int float str min max round")
_BUILTIN_TYPES = vocabulary("bool int float complex str bytes list tuple dict set")
_DTYPE = re.compile(r"(?:torch|numpy|jax\.numpy)\.(?:(?:b?float|u?int|complex)\d*|bool_?|half|double|long)")
_FLAG_WORDS = vocabulary("flag training requires enabled disabled done found should use skip allow")
_PARENTHESES = "Put parentheses around the conditional expression, as in `a == (b if c else d)`."


def precedence_slip(values: LocalValues, condition: ast.expr) -> Reason | None:
    """Search the condition, and each part of it whose truth decides whether the check passes."""
    parts: list[ast.expr] = []
    match condition:
        case ast.IfExp():
            if reason := _of_conditional(values, condition):
                return reason
            parts = [condition.body, condition.orelse]
        case ast.BoolOp():
            if isinstance(condition.op, ast.Or) and (reason := _of_alternatives(values, condition)):
                return reason
            parts = condition.values
        case ast.Call(
            func=ast.Name(id="all" | "any"), args=[ast.GeneratorExp(elt=item) | ast.ListComp(elt=item)]
        ):
            parts = [item]
    return next(filter(None, (precedence_slip(values, part) for part in parts)), None)


def _of_conditional(values: LocalValues, node: ast.IfExp) -> Reason | None:
    """Python reads `a == b if c else d` as `(a == b) if c else d`, and `b if c else d == a` likewise."""
    branches = list(_branches(node))
    first, last = conjuncts(branches[0][1])[-1], conjuncts(branches[-1][1])[0]
    for case, branch in branches:
        if _is_true_value(values, branch):
            message = f"Where {case}, it asserts only {quoted(branch)}, which is always true."
            is_compared = isinstance(first, ast.Compare) or isinstance(last, ast.Compare)
            return message, _PARENTHESES if is_compared else "Make that branch a check, or use an `if`."
        if _is_operand(values, branch, first, is_right=True) or _is_operand(values, branch, last, False):
            message = f"Where {case}, it asserts only that {quoted(branch)} is true, and compares nothing."
            return message, _PARENTHESES
    return None


def _branches(node: ast.IfExp) -> Iterator[tuple[str, ast.expr]]:
    """Yield each result of a chain of conditional expressions, after the words for when it applies."""
    yield f"{quoted(node.test)} is true", node.body
    if isinstance(node.orelse, ast.IfExp):
        yield from _branches(node.orelse)
    else:
        yield f"{quoted(node.test)} is false", node.orelse


def _of_alternatives(values: LocalValues, node: ast.BoolOp) -> Reason | None:
    """A name after `or` is often a flag that excuses the check, so only a certain value is reported."""
    if not any(isinstance(each, ast.Compare) or last_name(each) == "isinstance" for each in node.values):
        return None
    for each in node.values:
        if _is_true_value(values, each):
            message = f"{quoted(each)} is always true, and `or` makes the whole condition true."
            return message, "Spell out the comparison in that part, or write `a in (b, c)`."
    return None


def _is_true_value(values: LocalValues, node: ast.expr) -> bool:
    """Return whether this is certainly a true value. A written `True` is a deliberate way to pass."""
    value = values.follow(node)
    match value:
        case ast.Constant():
            return bool(value.value) and value.value is not True
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=number)):
            return bool(number)
        case ast.Tuple(elts=items) | ast.List(elts=items) | ast.Set(elts=items):
            may_be_emptied = value is not node and not isinstance(value, ast.Tuple)
            return not may_be_emptied and not all(isinstance(each, ast.Starred) for each in items)
        case ast.Dict(keys=keys):
            return value is node and any(keys)
        case ast.JoinedStr(values=parts):
            return any(map(constant, parts))
        case ast.Call(args=[ast.Tuple() | ast.List() as sizes]) if last_name(value) == "Size":
            return _is_true_value(values, sizes)
        case ast.Name() | ast.Attribute():
            name = values.names.dotted(values.scope, value)
            return name in _BUILTIN_TYPES or bool(_DTYPE.fullmatch(name))
    return False


def _is_operand(values: LocalValues, branch: ast.expr, comparison: ast.expr, is_right: bool) -> bool:
    """Return whether the branch reads as another value for the comparison's right or left side."""
    if not isinstance(comparison, ast.Compare):
        return False
    subject, sibling = comparison.left, comparison.comparators[-1]
    if not is_right:
        subject, sibling = sibling, subject
        # In `ready if c else n == 0`, the constant is the expected value, and `ready` a check of its own.
        if not _roots(subject):
            return False
    if isinstance(branch, ast.Constant):
        return branch.value is True and constant(sibling) is False
    is_test_for_none = isinstance(sibling, ast.Constant) and sibling.value is None
    # `out == [] if c else out` means to check that `out` is not empty.
    if is_test_for_none or _roots(branch) & _roots(subject) or _is_flag(values, branch):
        return False
    match branch:
        case ast.Call():
            is_alike = isinstance(sibling, ast.Call) and last_name(sibling) == last_name(branch)
            return is_alike or last_name(branch) in _VALUE_MAKERS
        case ast.BinOp():
            return not isinstance(branch.op, ast.BitAnd | ast.BitOr | ast.BitXor)
    return isinstance(branch, ast.Name | ast.Attribute | ast.Subscript | ast.Tuple | ast.UnaryOp)


def _is_flag(values: LocalValues, node: ast.expr) -> bool:
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        return False
    value = values.follow(node)
    is_named_so = not _FLAG_WORDS.isdisjoint(words(last_name(node)))
    return is_named_so or is_predicate(node) or is_predicate(value) or isinstance(constant(value), bool)


def _roots(node: ast.expr) -> set[str]:
    """Return the variables that the expression is about: `x` for `x.shape[0]` and for `len(x)`."""
    match node:
        case ast.Call(func=ast.Name(), args=[first, *_]):
            return _roots(first)
    return {root_name(node)} - {""}
