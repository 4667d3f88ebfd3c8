"""Conditions on a function's variables: those that lead to a node, and those that tell a mutant apart."""

import ast
import operator
from collections.abc import Callable, Container, Iterator, Sequence
from typing import Any, NamedTuple

from mutascope.diagnose.edit_site import SourceTree
from mutascope.syntax import unparse
from mutascope.syntax.queries import FunctionNode, constant, last_name, line_of, words

_OPPOSITES: dict[type[ast.cmpop], type[ast.cmpop]] = {
    ast.Lt: ast.GtE, ast.Gt: ast.LtE, ast.Eq: ast.NotEq, ast.Is: ast.IsNot, ast.In: ast.NotIn,
}  # fmt: skip
_OPPOSITES |= {other: one for one, other in _OPPOSITES.items()}
_ORDERINGS: dict[type[ast.cmpop], Callable[[Any, Any], bool]] = {
    ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge,
}  # fmt: skip
#: For each arithmetic operation, the right operand that makes it do nothing.
_NEUTRAL = {ast.Add: 0, ast.Sub: 0, ast.Mult: 1, ast.Div: 1, ast.FloorDiv: 1, ast.Pow: 1}
_CHECKING = frozenset(("check", "validate", "verify", "assert", "require", "ensure"))
_JUMPS = (ast.Return, ast.Raise, ast.Continue, ast.Break)
#: `deciding` returns this instead of an exception's name when the condition guards a warning.
WARNS = "a warning"


class Wanted(NamedTuple):
    """A condition that a new test must meet."""

    condition: ast.expr
    #: The same without any variable's name, such as "the condition at line 3 is true".
    words: str
    #: The truth of the original expression under this condition, if it is a condition itself.
    truth: bool | None = None


def negated(node: ast.expr) -> ast.expr:
    match node:
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            return operand
        case ast.Compare(left=left, ops=[comparison], comparators=right):
            return ast.Compare(left, [_OPPOSITES[type(comparison)]()], right)
        case ast.BoolOp(op=joint, values=values):
            return ast.BoolOp(
                ast.Or() if isinstance(joint, ast.And) else ast.And(), list(map(negated, values))
            )
    return ast.UnaryOp(ast.Not(), node)


def all_of(conditions: Sequence[ast.expr]) -> ast.expr:
    terms = list({unparse(term): term for each in conditions for term in terms_of(each)}.values())
    return terms[0] if len(terms) == 1 else ast.BoolOp(ast.And(), terms)


def terms_of(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.BoolOp) and isinstance(node.op, ast.And):
        return [term for each in node.values for term in terms_of(each)]
    return [node]


def with_truth(node: ast.expr, truth: bool) -> Wanted:
    words = f"the condition at line {line_of(node)} is {'true' if truth else 'false'}"
    return Wanted(node if truth else negated(node), words, truth)


def equal(left: ast.expr, right: ast.expr) -> ast.expr:
    """`left == right`, without what makes no difference there: `(a - b) * 2 == 0` is `a == b`."""
    if number(left) is not None and number(right) is None:
        left, right = right, left
    match left:
        case ast.BinOp(left=one, op=ast.Sub(), right=other) if number(right) == 0:
            return equal(one, other)
        case ast.BinOp(left=one, op=ast.Mult() | ast.Div(), right=other) if number(right) == 0 and number(
            other
        ):
            return equal(one, right)
        case ast.BinOp(left=one, op=ast.Mult(), right=other) if number(right) == 0 and number(one):
            return equal(other, right)
    return ast.Compare(left, [ast.Eq()], [right])


def simplified(node: ast.expr) -> ast.expr:
    match node:
        case ast.Compare(left=left, ops=[ast.Eq()], comparators=[right]):
            return equal(left, right)
    return node


def number(node: ast.AST | None) -> float | None:
    is_negative = isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub)
    value = constant(getattr(node, "operand", None) if is_negative else node)
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return -value if is_negative else value


def telling_apart(old: ast.AST, new: ast.AST | None) -> Wanted | None:
    """A condition under which two expressions have different values, if their form shows one."""
    line = line_of(old)
    match old, new:
        case ast.expr() as condition, ast.Constant(value=bool(forced)) if not isinstance(old, ast.Constant):
            return with_truth(condition, not forced)
        case ast.Compare() as one, ast.Compare() as other if len(one.ops) == len(other.ops):
            return _of_comparisons(one, other)
        case ast.BoolOp() as whole, ast.expr() as rest if wanted := _of_dropped_operand(whole, rest):
            return wanted
        case ast.Call(func=ast.Name(id="isinstance" | "issubclass") as test, args=[value, kinds]), ast.Call(
            args=[_, kept]
        ) if lost := lost_member(kinds, kept):
            words = f"the type that line {line} tests is `{unparse(lost)}`"
            return Wanted(ast.Call(test, [value, lost], []), words, True)
        case ast.BoolOp(op=joint, values=[first, *others]), ast.BoolOp(op=changed) if type(joint) is not type(
            changed
        ):
            words = f"only the first part of the condition at line {line} holds"
            return Wanted(all_of([first, *map(negated, others)]), words, isinstance(joint, ast.Or))
        case ast.BinOp(op=before, left=left, right=right), ast.BinOp(op=after) if type(before) is not type(
            after
        ):
            return _not_neutral(left, before, right)
        case ast.AugAssign(op=before, target=left, value=right), ast.AugAssign(op=after) if type(
            before
        ) is not type(after):
            return _not_neutral(left, before, right)
    return None


def lost_member(old: ast.AST, new: ast.AST | None) -> ast.expr | None:
    """The first member of a tuple, list or set that its edited version lacks."""
    kept = set(map(unparse, getattr(new, "elts", ())))
    return next((each for each in getattr(old, "elts", ()) if unparse(each) not in kept), None)


def _of_dropped_operand(old: ast.BoolOp, new: ast.expr) -> Wanted | None:
    """Only the dropped operand may decide the condition."""
    is_or = isinstance(old.op, ast.Or)
    for at, dropped in enumerate(old.values):
        kept = old.values[:at] + old.values[at + 1 :]
        if unparse(new) == unparse(ast.BoolOp(old.op, kept) if kept[1:] else kept[0]):
            terms = [each if (each is dropped) == is_or else negated(each) for each in old.values]
            outcome = "true" if is_or else "false"
            words = f"part {at + 1} of the condition at line {old.lineno} is {outcome} and no other part is"
            return Wanted(all_of(terms), words, is_or)
    return None


def _not_neutral(left: ast.expr, operation: ast.operator, right: ast.expr) -> Wanted | None:
    neutral = _NEUTRAL.get(type(operation))
    if neutral is None:
        return None
    sides = [("second", right, neutral), *([("first", left, 0)] if neutral else [])]
    sides = [side for side in sides if number(side[1]) is None]
    if not sides:
        return None
    conditions = [ast.Compare(node, [ast.NotEq()], [ast.Constant(value)]) for _, node, value in sides]
    said = " and ".join(f"the {which} operand is not {value}" for which, _, value in sides)
    return Wanted(all_of(conditions), f"{said} in the changed operation at line {line_of(right)}")


def _of_comparisons(old: ast.Compare, new: ast.Compare) -> Wanted | None:
    olds, news = [old.left, *old.comparators], [new.left, *new.comparators]
    for at, (before, after) in enumerate(zip(old.ops, new.ops, strict=True)):
        (left, right), kind = olds[at : at + 2], type(before)
        if type(after) is _OPPOSITES[kind]:
            return with_truth(old, True)
        if kind is not type(after):
            sign = unparse(ast.Compare(ast.Name(""), [before], [ast.Name("")])).strip()
            words = f"both sides of `{sign}` at line {old.lineno} are equal"
            return Wanted(equal(left, right), words, kind in (ast.LtE, ast.GtE, ast.Eq))
        for side in (0, 1):
            if unparse(olds[at + side]) != unparse(news[at + side]):
                return _of_changed_bound(olds[at + 1 - side], kind, side, olds[at + side], news[at + side])
    return None


def _of_changed_bound(
    compared: ast.expr, kind: type[ast.cmpop], side: int, old: ast.expr, new: ast.expr
) -> Wanted | None:
    """`old` is what `compared` is compared with. It stands on the left if `side` is 0."""
    value, truth = old, kind in (ast.Eq, ast.In, ast.Is)
    if kind in _ORDERINGS:
        bounds = number(old), number(new)
        if None in bounds:
            return None
        for value, tried in zip((old, new), bounds, strict=True):  # noqa: B007 - the last one is used below
            truth, mutated = (
                _ORDERINGS[kind](*((tried, each) if side else (each, tried))) for each in bounds
            )
            if truth != mutated:
                break
    elif kind in (ast.In, ast.NotIn):
        if not (side and (lost := lost_member(old, new))):
            return None
        value = lost
    if not isinstance(value, ast.Attribute) and any(isinstance(each, ast.Name) for each in ast.walk(value)):
        return None
    words = f"the value that line {line_of(old)} compares is `{unparse(value)}`"
    return Wanted(equal(compared, value), words, truth)


def deciding(source: SourceTree, node: ast.AST, wanted: Wanted) -> tuple[Wanted, str | None]:
    """Adds what the rest of the condition around `node` must be, so that `node` decides it.

    Also returns the exception that the original then raises. That is "" if the condition guards an exception
    and lets the input pass, `WARNS` if it guards a warning, and None if it guards neither.
    """
    conditions, truth = [wanted.condition], wanted.truth
    parent = source.parents.get(node)
    while isinstance(parent, ast.BoolOp) or (
        isinstance(parent, ast.UnaryOp) and isinstance(parent.op, ast.Not)
    ):
        if isinstance(parent, ast.BoolOp):
            others = (each for each in parent.values if each is not node)
            conditions += others if isinstance(parent.op, ast.And) else map(negated, others)
        elif truth is not None:
            truth = not truth
        node, parent = parent, source.parents.get(parent)
    found = wanted._replace(condition=all_of(conditions))
    if truth is None:
        return found, None
    if isinstance(parent, ast.Assert) or (isinstance(parent, ast.Call) and is_check(parent)):
        return found, "" if truth else "AssertionError" if isinstance(parent, ast.Assert) else "Exception"
    if isinstance(parent, ast.If) and parent.test is node:
        taken, other = (parent.body, parent.orelse) if truth else (parent.orelse, parent.body)
        if raised_by(taken) or raised_by(other):
            return found, raised_by(taken)
        if any(isinstance(each, ast.Expr) and _is_warning(each.value) for each in parent.body):
            return found, WARNS
    return found, None


def _is_warning(node: ast.expr) -> bool:
    return isinstance(node, ast.Call) and "warn" in words(last_name(node))


def enclosing_conditions(source: SourceTree, node: ast.AST) -> Iterator[ast.expr]:
    """The conditions of the `if` statements in whose first branch a node stands."""
    for parent in source.ancestors(node):
        if isinstance(parent, FunctionNode):
            return
        if isinstance(parent, ast.If) and node in parent.body:
            yield parent.test
        node = parent


def is_check(call: ast.Call) -> bool:
    return not _CHECKING.isdisjoint(words(last_name(call)))


def raised_by(block: Sequence[ast.stmt]) -> str:
    """The exception in which these statements end, or ""."""
    if block and isinstance(last := block[-1], ast.Raise):
        name = last_name(last.exc) if last.exc else ""
        return name if name[:1].isupper() else "Exception"
    return ""


def leading_to(source: SourceTree, node: ast.AST, ran: Container[int]) -> list[Wanted]:
    """The conditions that no test has met on the way to a node, the outermost first. `ran` has lines."""
    found: list[Wanted] = []
    for parent in source.ancestors(node):
        if isinstance(node, ast.stmt) and node.lineno in ran:
            break
        found += reversed(list(_within(parent, node, ran)))
        if isinstance(parent, FunctionNode):
            break
        node = parent
    return found[::-1]


def _within(parent: ast.AST, node: ast.AST, ran: Container[int]) -> Iterator[Wanted]:
    """What it takes to get from a node to one of its children."""
    match parent:
        case ast.If(test=test) | ast.While(test=test) if node is not test:
            yield with_truth(test, node in parent.body)
        case ast.IfExp(test=test) if node is not test:
            yield with_truth(test, node is parent.body)
        case ast.BoolOp(op=joint, values=values):
            for earlier in values[: list(map(id, values)).index(id(node))]:
                yield with_truth(earlier, isinstance(joint, ast.And))
        case ast.For(iter=values, body=body) if node in body and body[0].lineno not in ran:
            is_filled = ast.Compare(ast.Call(ast.Name("len"), [values], []), [ast.Gt()], [ast.Constant(0)])
            yield Wanted(is_filled, f"the loop at line {parent.lineno} runs")
    for _, block in ast.iter_fields(parent):
        if isinstance(block, list) and isinstance(node, ast.stmt) and node in block:
            # The last statement that ran may be an `if` that has always left the block.
            before = [each for each in block[: block.index(node)] if each.lineno in ran]
            if before and isinstance(guard := before[-1], ast.If) and isinstance(guard.body[-1], _JUMPS):
                yield with_truth(guard.test, False)
