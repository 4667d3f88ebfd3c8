"""Proves that an edit cannot change what the code does. An edit without a proof is not equivalent.

The edited statement is parsed again, so that a change of precedence is seen. It is equivalent if it differs
from the original only within one expression, and a proof holds for that expression.
"""

import ast
import contextlib
import functools
import operator
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from mutascope.mutate.ignore.conditions import Facts, TooManyPaths
from mutascope.mutate.ignore.modules import imported_name
from mutascope.mutate.ignore.variables import Variables, is_deferred
from mutascope.syntax import try_parse
from mutascope.syntax.queries import last_name
from mutascope.syntax.scopes import CodeScope, scopes_in
from mutascope.syntax.spans import NodeSpans, Span

#: Functions with the position of the first of two adjacent arguments whose order is irrelevant.
#: `maximum` is not among them, since the order decides between 0.0 and -0.0. `torch.eq` takes a number only
#: as its second argument.
SYMMETRIC = {
    **dict.fromkeys(("torch.equal", "math.gcd", "math.lcm"), 0),
    **{f"numpy.{name}": 0 for name in ("array_equal", "array_equiv", "equal", "not_equal")},
    **dict.fromkeys(("torch.transpose", "torch.swapaxes", "torch.swapdims", "numpy.swapaxes"), 1),
}
_OPERATIONS: dict[type[ast.AST], Callable[[Any, Any], Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod, ast.Pow: operator.pow,
}  # fmt: skip
#: Parsing a longer statement once for each of its mutants would take quadratic time.
_MAX_STATEMENT = 2000


class _Claim(NamedTuple):
    """An expression that some edits may leave equivalent."""

    node: ast.expr
    statement: ast.stmt
    #: Whether the expression may be replaced by this other one.
    holds: Callable[[ast.expr], bool]
    reason: str


class EquivalenceProver:
    def __init__(self, code: NodeSpans, module: CodeScope) -> None:
        self._code = code
        self._by_line: dict[int, list[_Claim]] = defaultdict(list)
        for scope in scopes_in(module):
            # A compiler of the source may need a test that Python does not, to narrow a type.
            if any(
                last_name(each) in ("script", "script_method", "jit", "njit") for each in scope.decorators
            ):
                continue
            variables = Variables(scope)
            claims = (
                *_constants(scope),
                *_symmetric_calls(scope),
                *_dead_stores(scope, variables),
                *_conditions(scope, variables),
            )
            for claim in claims:
                for line in range(claim.node.lineno, (claim.node.end_lineno or 0) + 1):
                    self._by_line[line].append(claim)

    def reason(self, line: int, span: Span, replacement: str) -> str:
        """Returns why an edit that starts on this line changes nothing, or "" if there is no proof."""
        for claim in self._by_line.get(line, ()):
            low, high = self._code.span(claim.node)
            if span[0] <= high and low <= span[1]:
                with contextlib.suppress(TooManyPaths):
                    edited = self._edited(claim, span, replacement)
                    if edited and claim.holds(edited):
                        return claim.reason
        return ""

    def _edited(self, claim: _Claim, span: Span, replacement: str) -> ast.expr | None:
        """Returns what the edit makes of the claim's expression, if it changes nothing else."""
        statement, text = claim.statement, self._code.text
        low, high = self._code.span(statement)
        if isinstance(statement, ast.If):
            high = self._code.span(statement.body[0])[0]
        if not (low <= span[0] and span[1] <= high) or high - low > _MAX_STATEMENT:
            return None
        edited = text[low : span[0]] + replacement + text[span[1] : high]
        tree = try_parse(edited.removeprefix("el") + "pass" if isinstance(statement, ast.If) else edited)
        if not tree or len(tree.body) != 1:
            return None
        new, found = tree.body[0], list[Any]()
        if isinstance(statement, ast.If) and isinstance(new, ast.If):
            is_same = _same_except(statement.test, new.test, claim.node, found)
        else:
            is_same = _same_except(statement, new, claim.node, found)
        return found[0] if is_same and found else None


def _same_except(old: object, new: object, hole: ast.AST | None, found: list[Any]) -> bool:
    """Whether two trees are equal outside `hole`. Adds to `found` what the new tree has in its place."""
    if old is hole and isinstance(new, ast.expr):
        found.append(new)
        return True
    if type(old) is not type(new):
        return False
    if isinstance(old, ast.AST):
        return all(_same_except(getattr(old, key), getattr(new, key), hole, found) for key in old._fields)
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return all(_same_except(one, other, hole, found) for one, other in zip(old, new, strict=True))
    return old == new


def _claim(
    scope: CodeScope, node: ast.expr, holds: Callable[[ast.expr], bool], reason: str
) -> Iterator[_Claim]:
    statement = scope.body.statement(node)
    # `f"{1 * 1=}"` prints its own code.
    is_quoted = any(isinstance(outer, ast.JoinedStr) for outer, _ in scope.body.above(node))
    if isinstance(statement, ast.stmt) and not is_quoted:
        yield _Claim(node, statement, holds, reason)


def _constants(scope: CodeScope) -> Iterator[_Claim]:
    for node in (*scope.body.all(ast.BinOp), *scope.body.all(ast.UnaryOp)):
        value = _number(node)
        if value is not None and (isinstance(node, ast.BinOp) or value == 0):
            same = functools.partial(_is_number, repr(value))
            yield from _claim(scope, node, same, f"both expressions are the constant {value!r}")


def _is_number(expected: str, node: ast.expr) -> bool:
    return repr(_number(node)) == expected  # `==` would confuse 1 with 1.0, and 0.0 with -0.0


def _number(node: ast.expr) -> int | float | None:
    """Evaluates arithmetic on literals, as long as the numbers stay small."""
    value = None
    match node:
        case ast.Constant(literal):
            value = literal
        case ast.UnaryOp(ast.USub(), operand) if (inner := _number(operand)) is not None:
            value = -inner
        case ast.BinOp(left, sign, right) if type(sign) in _OPERATIONS:
            second = _number(right)
            first = None if second is None else _number(left)
            if first is not None and second is not None and (type(sign) is not ast.Pow or abs(second) <= 64):
                with contextlib.suppress(ArithmeticError):
                    value = _OPERATIONS[type(sign)](first, second)
    return value if isinstance(value, int | float) and abs(value) < 1e30 else None


def _symmetric_calls(scope: CodeScope) -> Iterator[_Claim]:
    for call in scope.body.all(ast.Call):
        name = imported_name(scope, call.func) if len(call.args) in (2, 3) and not call.keywords else ""
        if name in SYMMETRIC and len(call.args) == SYMMETRIC[name] + 2:
            *others, first, second = call.args
            # Anything but a variable or a number may have an effect, and then the order matters.
            if all(isinstance(each, ast.Name) or _number(each) is not None for each in (first, second)):
                swapped = ast.Call(call.func, [*others, second, first], [])
                same = functools.partial(_same_except, swapped, hole=None, found=[])
                yield from _claim(scope, call, same, f"{name} is symmetric in these arguments")


def _dead_stores(scope: CodeScope, variables: Variables) -> Iterator[_Claim]:
    for statement in (*scope.body.all(ast.Assign), *scope.body.all(ast.AnnAssign)):
        match statement:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                if _is_plain_value(value) and variables.is_overwritten(statement, name):
                    reason = f"`{name}` is assigned again before it is read"
                    yield from _claim(scope, value, _is_plain_value, reason)


def _is_plain_value(node: ast.expr) -> bool:
    """Whether evaluating this can neither fail nor have an effect."""
    if isinstance(node, ast.Tuple | ast.List):
        return all(map(_is_plain_value, node.elts))
    return isinstance(node, ast.Constant) or _number(node) is not None


def _is_none(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and node.value is None


def _conditions(scope: CodeScope, variables: Variables) -> Iterator[_Claim]:
    if not scope.is_function:
        return
    body = scope.body
    nodes: list[ast.expr] = [each.test for each in body.all(ast.If)]
    nodes += (each for each in body.all(ast.IfExp) if not is_deferred(scope, each))
    nodes += (each.value for each in body.all(ast.Return) if isinstance(each.value, ast.Name))
    for node in nodes:
        statement = body.statement(node)
        assert isinstance(statement, ast.stmt)
        is_test = isinstance(statement, ast.If) and statement.test is node
        # Other code in the condition of an `if` may run before a conditional expression within it.
        if isinstance(statement, ast.If) and not is_test:
            continue
        try:
            facts = Facts(scope, variables, statement, node)
        except TooManyPaths:
            continue
        # `x if x is not None else None` needs no earlier statement.
        gives_none = isinstance(node, ast.IfExp) and any(map(_is_none, (node.body, node.orelse)))
        if facts.says_anything or gives_none:
            agrees = functools.partial(facts.agree, node, gives_value=not is_test)
            result = "take the same branch" if is_test else "give the same value"
            yield from _claim(scope, node, agrees, f"both versions {result} on every path to this line")
