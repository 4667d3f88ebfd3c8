"""Finds the checks in test code: the statements and calls that are meant to fail a test."""

import ast
import functools
import re
from collections.abc import Iterator

from mutascope.lint.analysis.layout import is_testing_name
from mutascope.lint.analysis.names import AssignedValue, ExternalName, NameOrigin, NameResolver, scopes_among
from mutascope.syntax.queries import argument, constant, last_name, line_of, strings, words
from mutascope.syntax.scopes import CodeScope, NodeIndex
from mutascope.text import vocabulary

#: A call with such a name is always a check.
_ALWAYS = re.compile(
    r"_*(?:assert(?!ionerror).*|\w+_assert(?:_\w+)?|fail|fail(?:if|unless).*|(?:\w+_)?(?:raises|warns)(?:_?regexp?)?"
    r"|raisesgroup|raisesexc|deprecated_call|\w*gradcheck|opcheck|check_grads|check_(?:call|output|returncode)"
    r"|raise_for_status|\w*(?:fnmatch|re_match)_lines?\w*|(?:does_)?not_raises?|expectedfailure|filecheck"
    r"|\w*image_compar\w+|\w*detect_anomaly|mpl_image_compare)"
)
#: A call with one of these words in its name is a check if its result is unused.
_VERBS = vocabulary("""
    check checks checker verify validate compare expect ensure confirm must should test tests tester snapshot
    regression golden parity approve match
""")
_RECORDERS = re.compile(r"golden|parity|snapshot\w*|\w+_(?:regression|snapshot)")
#: Names in a library's testing module that are not checks.
_NOT_CHECKS = re.compile("seed|skip|require|slow|patch|mock|suppress|ignore|set_|temp|param|^[A-Z]")
_LAUNCHERS = re.compile("spawn|launch|process|thread|submit", re.IGNORECASE)
#: These exceptions are control flow, and do not report a failure.
_SIGNALS = frozenset(
    {"NotImplementedError", "SkipTest", "Skipped", "StopIteration", "StopAsyncIteration", "KeyboardInterrupt"}
)
_DISCARDING = (ast.Expr, ast.Return, ast.withitem, ast.Lambda, ast.ListComp)
_BRANCHES = (ast.If, ast.Try, ast.For, ast.While, ast.Match, ast.ExceptHandler)


def find_checks(names: NameResolver, scope: CodeScope, piece: NodeIndex) -> list[ast.AST]:
    """Return the checks in this code. A call of a helper is not one, since the helper is read separately."""
    found: list[ast.AST] = list(piece.all(ast.Assert))
    found += (node for node in piece.all(ast.Raise) if _raises_failure(scope, piece, node))
    found += (call for call in piece.all(ast.Call) if _is_check(names, scope, piece, call))
    found += _handed_over(names, scope, piece)
    return found


def lines_of(piece: NodeIndex, check: ast.AST) -> range:
    """Return the lines of the check's statement, without the body of a compound statement."""
    statement = piece.statement(check)
    if isinstance(statement, ast.With | ast.AsyncWith):
        last: ast.AST = statement.items[-1].context_expr
    else:
        last = check if hasattr(statement, "body") else statement
    return range(line_of(statement), getattr(last, "end_lineno", 0) + 1)


def is_unused(piece: NodeIndex, node: ast.AST) -> bool:
    """Return whether the expression is evaluated only for its side effect, as far as this code shows."""
    parent = piece.parents.get(node)
    if isinstance(parent, ast.Await):
        return is_unused(piece, parent)
    return parent is None or isinstance(parent, _DISCARDING)


@functools.lru_cache(maxsize=4096)
def says_it_checks(name: str) -> bool:
    return bool(_ALWAYS.fullmatch(name.lower())) or not _VERBS.isdisjoint(words(name))


def is_quiet_gradcheck(call: ast.Call) -> bool:
    """Return whether this is a gradcheck that returns False in place of raising."""
    raises = constant(argument(call, None, "raise_exception"))
    return raises is False and last_name(call).endswith("gradcheck")


def _raises_failure(scope: CodeScope, piece: NodeIndex, node: ast.Raise) -> bool:
    raised = last_name(node.exc) if node.exc else ""
    if "Assert" in raised or raised in ("failureException", "Failed"):
        return True
    is_protocol = scope.name in ("__getattr__", "__getitem__")
    if not raised or raised in _SIGNALS or is_protocol:
        return False
    follows_return = any(line_of(each) < node.lineno for each in piece.all(ast.Return)[:1])
    return follows_return or any(isinstance(parent, _BRANCHES) for parent, _ in piece.above(node))


def _is_check(names: NameResolver, scope: CodeScope, piece: NodeIndex, call: ast.Call) -> bool:
    target = names.targets(scope, call.func)[0]
    if isinstance(target, CodeScope) or _is_own_method(names, scope, call.func):
        return False
    if isinstance(target, AssignedValue):
        target = ExternalName(last_name(call), NameOrigin.LOCAL)
    *path, name = target.name.split(".")
    is_library, is_local = target.origin is NameOrigin.LIBRARY, target.origin is NameOrigin.LOCAL
    if target.origin is NameOrigin.PRODUCT:
        return name.lstrip("_").startswith("assert") or name == "check_parity"
    if is_library and is_quiet_gradcheck(call):
        return False
    if _ALWAYS.fullmatch(name.lower()) or _makes_strict(name, call):
        return True
    if is_local and _RECORDERS.fullmatch(target.name.partition(".")[0]):
        return True
    if name == "check_parity" or (name == "expect" and is_library):
        return True
    if target.origin is NameOrigin.TESTS and name[:1].islower() and call in piece.parents:
        return is_unused(piece, call) or says_it_checks(name)
    if not is_unused(piece, call) or "mark" in path or path[:1] == ["re"]:
        return False
    if is_library and any(map(is_testing_name, path)) and not _NOT_CHECKS.search(name):
        return True
    if is_local and path and _is_ordinary_method(path[-1], name):
        return False
    return says_it_checks(name) or any(map(_is_checker, path[-1:] if is_library else path))


def _is_ordinary_method(owner: str, name: str) -> bool:
    """Return whether this is a method under test, such as `trainer.test()`, and not a check."""
    return name in ("test", "match", "snapshot") or (name == "validate" and "trainer" in words(owner))


def _is_checker(name: str) -> bool:
    return words(name)[-1:] in (("check",), ("checker",), ("tester",), ("should",), ("verifier",))


def _is_own_method(names: NameResolver, scope: CodeScope, node: ast.expr) -> bool:
    match node:
        case ast.Attribute(value=ast.Name(id="self" | "cls")) if scope.owner:
            return bool(scopes_among(names.attribute(scope.owner, node.attr)))
    return False


def _makes_strict(name: str, call: ast.Call) -> bool:
    """Return whether the call turns something into an error, as `simplefilter("error")` does."""
    match name:
        case "simplefilter" | "filterwarnings":
            return any(text.startswith("error") for text in strings(argument(call, 0, "action")))
        case "catch_warnings":
            return constant(argument(call, None, "action")) == "error"
        case "errstate" | "seterr":
            return any(constant(keyword.value) == "raise" for keyword in call.keywords)
        case "run":
            return constant(argument(call, None, "check")) is True
        case "compile":
            return constant(argument(call, None, "fullgraph")) is True
        case "xfail":
            return any(keyword.arg in ("raises", "strict") for keyword in call.keywords)
    effect = argument(call, None, "side_effect")
    return effect is not None and last_name(effect) == "AssertionError"


def _handed_over(names: NameResolver, scope: CodeScope, piece: NodeIndex) -> Iterator[ast.AST]:
    """Yield checks that are named but not called: in `tree_map(assert_close, a, b)`, or as a decorator."""
    for node in (*piece.all(ast.Name), *piece.all(ast.Attribute)):
        parent = piece.parents.get(node)
        call = piece.parents.get(parent) if isinstance(parent, ast.keyword) else parent
        is_argument = isinstance(call, ast.Call) and call.func is not node
        if not is_argument and parent and not isinstance(parent, ast.List | ast.Tuple):
            continue
        name, is_launched = last_name(node), bool(call and is_argument and _LAUNCHERS.search(last_name(call)))
        if not is_launched and not says_it_checks(name):
            continue
        match names.targets(scope, node)[0]:
            case ExternalName(origin=NameOrigin.TESTS) if name.islower():
                yield node
            case ExternalName(origin=NameOrigin.LIBRARY) if words(name)[:1] in (("check",), ("verify",)):
                yield node
            case ExternalName(origin=NameOrigin.LOCAL) if isinstance(node, ast.Name):
                pass  # a local variable is not a check
            case ExternalName() | AssignedValue() if _ALWAYS.fullmatch(name.lower()):
                yield node
