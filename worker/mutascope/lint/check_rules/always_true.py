"""Finds conditions that are true whatever the tested code does."""

import ast
import re

from mutascope.lint.analysis.values import LocalValues
from mutascope.lint.check_rules.discarded_check import MOCK_SLIP, is_predicate_call
from mutascope.syntax.queries import constant, last_name, quoted, words
from mutascope.text import vocabulary

#: A message and a next step.
Reason = tuple[str, str]
_METHODS = vocabulary("""
    all any item allclose is_contiguous is_floating_point isfinite is_dir is_file isdigit startswith endswith
    numel is_alive
""")
_PREDICATE = re.compile(
    r"is.*|has.*|all|any|.*close|.*equals?|eq|exists|ok|success.*|passed|valid|.*with|called"
)
_INDICES = ("numpy.where", "numpy.nonzero", "torch.where")
_COMPARE = "Compare the result with the value that it should have."


def always_true(values: LocalValues, node: ast.expr) -> Reason | None:
    match node:
        case ast.Tuple(elts=[first, *_]) if not isinstance(first, ast.Starred):
            return "It asserts a tuple, which is true whatever it holds.", "Assert the condition by itself."
        case ast.Constant(value=value) if value:
            return f"It asserts the constant {quoted(node)}, which is always true.", _COMPARE
        case ast.List(elts=[first, *_]) | ast.Set(elts=[first, *_]) if not isinstance(first, ast.Starred):
            return "It asserts a collection, which is true whatever it holds.", "Wrap it in `all()`."
        case ast.JoinedStr(values=parts) if any(map(constant, parts)):
            return "It asserts a string, which is always true.", _COMPARE
        case _ if isinstance(node, ast.GeneratorExp) or _collects_verdicts(values, node):
            return "It asserts the collection of the results, not the results in it.", "Wrap it in `all()`."
        case ast.IfExp() if always_true(values, node.body) and always_true(values, node.orelse):
            return "Both branches of the conditional expression are always true.", _COMPARE
        case ast.Lambda():
            return "It asserts a function, which is never called.", "Assert the function's result."
        case ast.BoolOp(op=ast.Or()):
            if true := next((each for each in node.values if always_true(values, each)), None):
                message = f"{quoted(true)} is always true, and `or` makes the whole condition true."
                return message, "Remove that part, or spell out the comparison in it."
        case ast.Call(func=ast.Attribute(attr=name)) | ast.Attribute(attr=name) if MOCK_SLIP.fullmatch(name):
            message = f"A mock has no `{name}`, so it returns another mock, which is always true."
            return message, f"Call `assert_{name}`."
        case ast.Attribute(attr=name) if name in _METHODS and _is_method(node):
            return f"It asserts the method `{name}`, which is true, without calling it.", f"Write `{name}()`."
        case ast.Call(func=ast.Name(id="isinstance"), args=[_, ast.Name(id="object")]):
            return "Everything is an instance of `object`.", "Name the class that it should have."
        case ast.Call(args=[_], keywords=[]) if values.names.dotted(values.scope, node.func) in _INDICES:
            message = f"`{last_name(node)}` gives a tuple, which is true even if it finds nothing."
            return message, "Use `any()`."
        case ast.Compare(left=left) if _admits_booleans(node) and _is_verdict(values, left):
            return f"It passes whether {quoted(left)} is true or false.", "Assert the result itself."
        case ast.Compare(left=ast.Call() as call, ops=[op], comparators=[bound]):
            return _within_range(call, op, values.number(bound))
    return None


def _admits_booleans(node: ast.Compare) -> bool:
    """Return whether this is `x is not None` or `x in (True, False)`."""
    match node.ops, node.comparators:
        case [ast.IsNot() | ast.NotEq()], [ast.Constant(value=None)]:
            return True
        case [ast.In()], [ast.Tuple(elts=[first, second]) | ast.List(elts=[first, second])]:
            return constant(first) is True and constant(second) is False
    return False


def _is_verdict(values: LocalValues, node: ast.expr) -> bool:
    """Return whether the expression is certainly the result of a comparison."""
    match node := values.follow(node):
        case (
            ast.UnaryOp(op=ast.Not(), operand=inner) | ast.Call(func=ast.Attribute(attr="item", value=inner))
        ):
            return not isinstance(inner, ast.Name) and _is_verdict(values, inner)
        case ast.BoolOp():
            return all(not isinstance(each, ast.Name) and _is_verdict(values, each) for each in node.values)
        case ast.Call():
            return is_predicate_call(values.names, values.scope, node)
    return isinstance(node, ast.Compare)


def _collects_verdicts(values: LocalValues, node: ast.expr) -> bool:
    match values.follow(node):
        case (
            ast.ListComp(elt=item)
            | ast.SetComp(elt=item)
            | ast.DictComp(value=item)
            | ast.Call(func=ast.Name(id="list" | "tuple" | "set"), args=[ast.GeneratorExp(elt=item)])
        ):
            return _is_verdict(values, item)
    return False


def _is_method(node: ast.Attribute) -> bool:
    """Return whether `x.all` or the like is a method, and not a plain field as in `args.all`."""
    is_setting = not {"args", "options", "config", "self", "dtype"}.isdisjoint(words(last_name(node.value)))
    return not is_setting and (node.attr != "item" or not isinstance(node.value, ast.Name))


def _within_range(call: ast.Call, op: ast.cmpop, bound: float | None) -> Reason | None:
    name = last_name(call)
    if bound is None:
        return None
    is_low = (isinstance(op, ast.GtE) and bound <= 0) or (isinstance(op, ast.Gt) and bound < 0)
    is_high = (isinstance(op, ast.LtE) and bound >= 1) or (isinstance(op, ast.Lt) and bound > 1)
    if name in ("len", "numel") and is_low:
        message = "A length is never negative, so this always holds."
        return message, "Compare it with the length that it should have."
    if name in ("all", "any") and (is_low or is_high):
        message = f"`{name}()` gives 0 or 1, which is always within this bound."
        return message, f"Compare first, then call `{name}()`."
    return None


def compares_booleans(values: LocalValues, condition: ast.expr | None) -> Reason | None:
    match condition:
        case ast.Compare(
            left=ast.Call(func=ast.Attribute(attr="all" | "any" as name, value=left), args=[], keywords=[]),
            ops=[ast.Eq()],
            comparators=[ast.Call(func=ast.Attribute(attr="all" | "any", value=right), args=[], keywords=[])],
        ) if not is_predicate(values.follow(left)) and not is_predicate(values.follow(right)):
            message = f"It compares the booleans that `{name}()` gives, so arrays with other values pass too."
            return message, "Compare the arrays themselves."
    return None


def compares_nothing(values: LocalValues, check: ast.AST, condition: ast.expr) -> Reason | None:
    """Find `assert a, b` and `assertTrue(a, b)` where the second value was meant to be compared."""
    second = check.msg if isinstance(check, ast.Assert) else [*getattr(check, "args", ()), None, None][1]
    if second is None or is_predicate(values.follow(condition)) or is_predicate(condition):
        return None
    first, other = values.follow(condition), values.follow(second)
    are_calls = all(isinstance(each, ast.Call) for each in (check, first, other))
    is_second_value = are_calls and first is not other and last_name(first) == last_name(other) != "get"
    if not is_second_value and not any(_is_expectation(condition, each) for each in (other, second)):
        return None
    message = f"{quoted(second)} is taken as the message, so any true value of {quoted(condition)} passes."
    return message, "Compare them with `==`." if isinstance(check, ast.Assert) else "Use `assertEqual`."


def is_predicate(node: ast.expr) -> bool:
    if isinstance(node, ast.Compare | ast.BoolOp | ast.UnaryOp):
        return True
    inner = node.func.value if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) else node
    if last_name(node) == "item" and inner is not node:
        return is_predicate(inner)
    return any(map(_PREDICATE.fullmatch, words(last_name(node))))


def _is_expectation(first: ast.expr, second: ast.expr) -> bool:
    """Return whether the message argument looks like an expected value."""
    match second:
        case ast.Constant(value=value):
            return isinstance(value, int | float) and value is not True
        case ast.UnaryOp(op=ast.USub()):
            return True
        case ast.Tuple() | ast.List() if all(isinstance(constant(each), int | float) for each in second.elts):
            return True
    if last_name(first) in ("shape", "size", "dtype", "len", "type", "ndim", "dim", "device"):
        is_size = last_name(second) in ("Size", "len", "size")
        return is_size or isinstance(second, ast.Tuple | ast.List | ast.Attribute)
    name = "" if isinstance(first, ast.BinOp) else last_name(second)
    is_expected = not {"expected", "expect", "want", "ref", "reference"}.isdisjoint(words(name))
    is_message = not {"msg", "message", "error"}.isdisjoint(words(name))
    return name in ("tensor", "array") or (is_expected and not is_message)
