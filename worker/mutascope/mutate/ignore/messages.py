"""Finds text that ends up only in the message of an error, a warning or a log record.

Text is followed through local variables and into the project's own functions. Any other use makes it data.
"""

import ast
import functools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from mutascope.mutate.ignore import helper_names, texts
from mutascope.mutate.ignore.custom import Helper
from mutascope.mutate.ignore.modules import ProjectModules, imported_name, is_own_method
from mutascope.mutate.ignore.variables import Variables, block_of
from mutascope.syntax.queries import FunctionNode, chain, last_name
from mutascope.syntax.scopes import CodeScope, scopes_in
from mutascope.text import vocabulary

LOGGER = re.compile(r"(\w*_)?(log|logging)|\w*logger", re.IGNORECASE)
LEVELS = vocabulary("debug info warning warn warning_once error exception critical fatal log")

#: Text ends up under the name of an ignore rule, or as one of these two.
_DATA, _RETURNED = "data", "returned"
_CHECK = "check-message"
_MAX_CALLS = 4
_KEEP_ARGUMENTS = vocabulary("staticmethod classmethod no_grad script unused ignore")

_Argument = ast.expr | ast.keyword


class MessagePart(NamedTuple):
    node: ast.expr | ast.stmt
    rule: str
    #: If not, only the fixed words belong to the message, since what is filled in may have an effect.
    is_whole: bool


class MessageFinder:
    def __init__(self, modules: ProjectModules, declared: Sequence[Helper]) -> None:
        self._modules, self._declared = modules, declared
        self._variables = functools.cache(Variables)
        self._parameter_ends = functools.cache(self._follow_parameter)

    def parts(self, module: CodeScope) -> Iterator[MessagePart]:
        for scope in scopes_in(module):
            index = scope.body
            for literal in filter(texts.is_literal, (*index.all(ast.Constant), *index.all(ast.JoinedStr))):
                # Before Python 3.12, nodes within an f-string have no reliable positions.
                if any(isinstance(outer, ast.JoinedStr) for outer, _ in index.above(literal)):
                    continue
                ends = _until_data(self._ends(scope, literal, _MAX_CALLS, set()))
                if ends and ends.isdisjoint((_DATA, _RETURNED)):
                    yield from _parts_around(scope, literal, min(ends))

    def _ends(self, scope: CodeScope, node: ast.AST, calls: int, seen: set[str]) -> Iterator[str]:
        """Yields where the text at a node ends up.

        `calls` is how many more functions may be entered, and `seen` has the variables followed so far.
        """
        while outer := texts.built_from(scope.body, node):
            node = outer
        match parent := scope.body.parents.get(node):
            case ast.Assert(msg=message) if message is node:
                yield "assertion-message"
            case ast.Raise():
                yield "exception-message"
            case ast.Return():
                yield _RETURNED
            case (
                ast.Assign([ast.Name(name)])
                | ast.AnnAssign(ast.Name(name))
                | ast.AugAssign(ast.Name(name), ast.Add())
            ):
                yield from self._variable_ends(scope, name, parent, calls, seen)
            case ast.Call(callee) if callee is not node and isinstance(node, ast.expr):
                yield from self._argument_ends(scope, parent, node, calls, seen)
            case ast.keyword(str()) if isinstance(call := scope.body.parents.get(parent), ast.Call):
                yield from self._argument_ends(scope, call, parent, calls, seen)
            # No edit of a message changes whether it is empty or None.
            case ast.If() | ast.IfExp() | ast.UnaryOp(ast.Not()):
                pass
            case ast.Compare(_, [ast.Is() | ast.IsNot()], [ast.Constant(None)]):
                pass
            case _:
                yield _DATA

    def _variable_ends(
        self, scope: CodeScope, name: str, assignment: ast.AST | None, calls: int, seen: set[str]
    ) -> Iterator[str]:
        if name in seen:
            return
        seen.add(name)
        variables = self._variables(scope)
        if name in variables.private or (assignment and _is_raised_next(scope, assignment)):
            for read in variables.reads(name):
                yield from self._ends(scope, read, calls, seen)
        else:
            yield _DATA

    def _argument_ends(
        self, scope: CodeScope, call: ast.Call, argument: _Argument, calls: int, seen: set[str]
    ) -> Iterator[str]:
        imported, user = imported_name(scope, call.func), scope.body.parents.get(call)
        root, rest = chain(call.func)
        written = ".".join([last_name(root), *rest])
        name = (imported or written).rpartition(".")[2]
        keyword = argument.arg if isinstance(argument, ast.keyword) else None
        is_leading = call.args[:1] == [argument] or helper_names.is_message_keyword(keyword)
        if written in ("isinstance", "callable") and is_leading:
            return
        if imported == "warnings.warn":
            yield "warnings" if is_leading else _DATA
            return
        owner = (imported or written).rpartition(".")[0].rpartition(".")[2]
        # An experiment's `logger.log("loss", value)` takes a key.
        if name in LEVELS - {"log"} and LOGGER.fullmatch(owner) and isinstance(user, ast.Expr):
            yield "logging"
            return
        function = self._modules.function(scope, call.func)
        parameter = (
            _parameter(function, call, argument, is_own_method(scope, call.func)) if function else None
        )
        declared = [each for each in self._declared if each.matches((written, imported))]
        if any(_is_declared_message(each, call, argument, name, parameter) for each in declared):
            yield _CHECK
        elif function and parameter:
            ends = self._function_ends(scope, function, call, argument, calls)
            yield from ends - {_RETURNED}
            if _RETURNED in ends:
                yield from self._ends(scope, call, calls, seen)
        elif is_leading and (isinstance(user, ast.Raise) or name.endswith(("Error", "Exception", "Warning"))):
            # An abstract method names its arguments in this error, and its overrides use them.
            is_abstract = name == "NotImplementedError" and user in scope.node.body
            yield from [_DATA] if is_abstract else self._ends(scope, call, calls, seen)
        elif written == "print":
            yield _CHECK if calls < _MAX_CALLS and helper_names.is_named_like_helper(scope.name) else _DATA
        else:
            is_message = isinstance(user, ast.Expr) and _has_message_by_name(call, argument, name, calls)
            yield _CHECK if is_message else _DATA

    def _function_ends(
        self, scope: CodeScope, function: CodeScope, call: ast.Call, argument: _Argument, calls: int
    ) -> set[str]:
        is_bound = is_own_method(scope, call.func)

        def ends_in(callee: CodeScope) -> set[str]:
            parameter = _parameter(callee, call, argument, is_bound)
            # An unknown decorator may read the arguments.
            is_plain = all(last_name(each) in _KEEP_ARGUMENTS for each in callee.decorators)
            if parameter and calls and (is_plain or helper_names.is_named_like_helper(callee.name)):
                return self._parameter_ends(callee, parameter, calls - 1)
            return {_DATA}

        ends = ends_in(function)
        if is_bound and _DATA not in ends:
            overrides = self._modules.methods_named(function.name, scope)
            return ends | _until_data(end for each in overrides for end in ends_in(each))
        return ends

    def _follow_parameter(self, function: CodeScope, name: str, calls: int) -> set[str]:
        ends = _until_data(self._variable_ends(function, name, None, calls, set()))
        return {end if end in (_DATA, _RETURNED) else _CHECK for end in ends}


def _until_data(ends: Iterable[str]) -> set[str]:
    found = set()
    for end in ends:
        if end == _DATA:
            return {_DATA}
        found.add(end)
    return found


def _has_message_by_name(call: ast.Call, argument: _Argument, name: str, calls: int) -> bool:
    if helper_names.is_message(call, argument, name, is_declared=False):
        return True
    # A helper of the project passes its own `message` on, as in `torch._assert(condition, message)`.
    value = argument.value if isinstance(argument, ast.keyword) else argument
    is_passed_on = calls < _MAX_CALLS and isinstance(value, ast.Name)
    return is_passed_on and helper_names.takes_message(name, last_name(value))


def _is_declared_message(
    helper: Helper, call: ast.Call, argument: _Argument, name: str, parameter: str | None
) -> bool:
    keyword = argument.arg if isinstance(argument, ast.keyword) else parameter
    if helper.argument.isdecimal():
        return _position(call, argument) == int(helper.argument) - 1
    if helper.argument:
        return keyword == helper.argument
    return helper_names.is_message_keyword(keyword) or helper_names.is_message(call, argument, name, True)


def _position(call: ast.Call, argument: _Argument) -> int | None:
    for position, each in enumerate(call.args):
        if isinstance(each, ast.Starred):
            break
        if each is argument:
            return position
    return None


def _parameter(function: CodeScope, call: ast.Call, argument: _Argument, is_bound: bool) -> str | None:
    """Returns the name of the parameter that gets an argument. `*args` and `**kwargs` do not count."""
    assert isinstance(function.node, FunctionNode)
    given, decorators = function.node.args, set(map(last_name, function.decorators))
    if isinstance(argument, ast.keyword):
        return next((each.arg for each in (*given.args, *given.kwonlyargs) if each.arg == argument.arg), None)
    skips_first = "classmethod" in decorators or (is_bound and "staticmethod" not in decorators)
    positional, position = [*given.posonlyargs, *given.args][skips_first:], _position(call, argument)
    return positional[position].arg if position is not None and position < len(positional) else None


def _is_raised_next(scope: CodeScope, assignment: ast.AST) -> bool:
    """Whether a `raise` follows at once. No other module can then import the variable."""
    block = block_of(scope, assignment)
    return not scope.is_function and block[-2:-1] == [assignment] and isinstance(block[-1], ast.Raise)


def _parts_around(scope: CodeScope, literal: ast.expr, rule: str) -> Iterator[MessagePart]:
    yield MessagePart(literal, rule, is_whole=False)
    text = literal
    while isinstance(outer := texts.built_from(scope.body, text), ast.expr) and texts.is_text(outer):
        text = outer
    user = scope.body.parents.get(text)
    if isinstance(user, ast.AugAssign) and texts.is_literal(text) and texts.only_reads(text):
        yield MessagePart(user, rule, is_whole=True)
    yield from (MessagePart(part, rule, True) for part in texts.parts(text) if texts.only_reads(part))
