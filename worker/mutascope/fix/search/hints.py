"""Collects values to try for a parameter: those that the code compares it with or that tests pass."""

import ast
import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from mutascope.fix.cases import (
    UNKNOWN,
    ArrayValue,
    CallArgument,
    CapturedCall,
    CapturedObject,
    CodeValue,
    CollectionValue,
    OptionalParameter,
    ReplayCase,
    Value,
    Weights,
    parts,
)
from mutascope.syntax.queries import name_of
from mutascope.syntax.spans import spans_of

_PER_NAME = 8
_LABEL = re.compile(r"(^|_)(index|idx|id|class|classes|dims?|axis)$")
_EXTREMES = ("min", "max", "abs")


class Hints:
    def __init__(self, sources: Iterable[str], cases: Sequence[ReplayCase]) -> None:
        self._values: dict[str, dict[str, Value]] = defaultdict(dict)
        self._choices: set[str] = set()
        #: Short strings that the code compares with. They are appended to string arguments.
        self.tokens: list[str] = []
        #: The options that a function or class takes out of its `**kwargs`, by its name.
        self._keywords: dict[str, dict[str, Value]] = defaultdict(dict)
        for source in sources:
            for owner, name, default in _taken_keywords(spans_of(source).tree):
                self._keywords[owner][name] = default
            for name, value in _compared(spans_of(source).tree):
                self._note(name, value)
                is_token = type(value) is str and 0 < len(value) <= 4 and value not in self.tokens
                if is_token and len(self.tokens) < _PER_NAME:
                    self.tokens.append(value)
        calls = (call for case in cases for call in parts(case.call, CapturedCall))
        options = (option for call in calls for option in call.options)
        for option in (option for option in options if "Literal" in option.annotation):
            for word in re.findall(r"['\"](\w+)['\"]", option.annotation):
                self._note(option.name, word)
        for argument in (each for case in cases for each in parts(case.call, CallArgument)):
            heavy_kinds = ArrayValue, CapturedObject, Weights
            is_light = not any(any(parts(argument.value, kind)) for kind in heavy_kinds)
            if is_light and not (isinstance(argument.value, CodeValue) and argument.value.text == "closure"):
                self._values[argument.name].setdefault(repr(argument.value), argument.value)

    def _note(self, name: str, value: Value) -> None:
        self._values[name].setdefault(repr(value), value)
        self._choices |= {name} if type(value) is str and value.isidentifier() else set()

    def is_choice(self, name: str) -> bool:
        """Whether the code compares this name with words, as it does for a mode or an option."""
        return name in self._choices

    def options(self, call: CapturedCall) -> list[OptionalParameter]:
        """Returns a call's optional parameters, with those that its signature does not show."""
        called = call.method or (call.on.text.rpartition(".")[2] if isinstance(call.on, CodeValue) else "")
        return [*call.options, *itertools.starmap(OptionalParameter, self._keywords.get(called, {}).items())]

    def of(self, name: str) -> list[Value]:
        return list(self._values.get(name, {}).values())[:_PER_NAME]


def _compared(tree: ast.AST) -> Iterator[tuple[str, Value]]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Compare):
            for pair in itertools.pairwise([node.left, *node.comparators]):
                for one, other in (pair, pair[::-1]):
                    inner = (
                        one.args[0]
                        if isinstance(one, ast.Call) and name_of(one.func) in _EXTREMES and one.args
                        else one
                    )
                    yield from ((name_of(inner), value) for value in _constants(other))
        elif isinstance(node, ast.Match):
            found = (each for each in ast.walk(node) if isinstance(each, ast.MatchValue))
            values = [value for each in found for value in _constants(each.value)]
            yield from ((name_of(node.subject), value) for value in values)


def _taken_keywords(tree: ast.AST) -> Iterator[tuple[str, str, Value]]:
    """Yields the callable, the name and the default of each `kwargs.pop("name", default)` or `get`."""
    for parent in (node for node in ast.walk(tree) if isinstance(node, (ast.Module, ast.ClassDef))):
        for function in parent.body:
            if not isinstance(function, ast.FunctionDef) or not function.args.kwarg:
                continue
            owner = getattr(parent, "name", "") if function.name == "__init__" else function.name
            for node in ast.walk(function):
                match node:
                    case ast.Call(
                        ast.Attribute(ast.Name(id), "pop" | "get"), [ast.Constant(str(name)), *rest]
                    ):
                        default = rest[0].value if rest and isinstance(rest[0], ast.Constant) else UNKNOWN
                        if id == function.args.kwarg.arg and name.isidentifier():
                            yield owner, name, default


def _constants(node: ast.expr) -> list[Value]:
    try:
        value: Any = ast.literal_eval(node)
    except (ValueError, TypeError):
        return []
    values = sorted(value, key=repr) if isinstance(value, (tuple, list, set)) else [value]
    return [each for each in values if type(each) in (bool, int, float, str)]


def numbers_in(case: ReplayCase, with_labels: bool) -> list[float]:
    """Returns the numbers that a case passes or leaves at their defaults, which may be boundaries."""
    call, on = case.call, case.call.on
    calls = [call, *([on.call] if isinstance(on, CapturedObject) else [])]
    named = [(each.name, each.value) for own in calls for each in own.arguments]
    named += [(each.name, each.default) for own in calls for each in own.options]
    values = [value for name, value in named if with_labels or not _LABEL.search(name)]
    values += [item for each in values if isinstance(each, CollectionValue) for item in each.items]
    return list(dict.fromkeys(each for each in values if type(each) in (int, float)))
