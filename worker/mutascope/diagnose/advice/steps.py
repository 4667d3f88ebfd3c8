"""Writes a next step: which function to call, with which inputs, and what to check."""

import ast
import re
from collections.abc import Sequence
from typing import NamedTuple

from mutascope.diagnose.advice.caller_inputs import CallerInputs, default_of, own_attribute, scope_of
from mutascope.diagnose.advice.conditions import (
    WARNS,
    Wanted,
    all_of,
    enclosing_conditions,
    number,
    simplified,
    terms_of,
)
from mutascope.diagnose.edit_site import SourceTree
from mutascope.syntax import unparse
from mutascope.syntax.queries import DefinitionNode, constant, last_name

_MOST_INPUTS = 4
_PROPERTIES = ("property", "cached_property")
#: Conditions that hold only in a group of several processes.
_SEVERAL_RANKS = re.compile(
    r"(world_size|num_replicas|num_processes)(\(\))? (> 1|!= 1|>= 2|== 2)"
    r"|\b(get_)?rank(\(\))? (> 0|!= 0|== 1)"
    r"|^(torch\.distributed|dist)\.is_initialized\(\)$"
)


class Advice(NamedTuple):
    summary: str
    step: str
    #: The survivor is unlikely to matter, for example because nothing reads the changed value.
    is_minor: bool = False


def listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(items[:-1]), *items[-1:])))


class StepWriter:
    """Writes the steps for a test of the code at one node."""

    def __init__(
        self, source: SourceTree, node: ast.AST, way: Sequence[Wanted] = (), left_out: str = ""
    ) -> None:
        """`way` has the conditions that lead to the node. `left_out` is a parameter that a test must omit."""
        self._way, self._left_out = way, left_out
        self.source, self.node, self.inputs = source, node, CallerInputs(source, node)
        around = [each for each in (node, *source.ancestors(node)) if isinstance(each, DefinitionNode)]
        names = [each.name for each in reversed(around) if each.name != "__init__"]
        self.name = ".".join(names)
        self.function = next(iter(self.inputs.functions), None)

    def call(self, how: str, check: str = "") -> str:
        """`how` is a phrase such as "without `bias`". By default the test compares what the call gives."""
        path, how = self.source.path, ", ".join(filter(None, (self.phrase(self._way), how)))
        if self.function and self.inputs.owner and self.inputs.taker_of("ctx"):
            start = f"Call `{self.inputs.owner.name}.apply` in {path}"  # of a `torch.autograd.Function`
        elif not self.function:
            start = f"Use {f'`{self.name}` in {path}' if self.name else path}"
        elif len(self.inputs.functions) > 1:
            outer = self.name.removesuffix(f".{self.function.name}")
            start = f"Use `{outer}` in {path} so that its inner function `{self.function.name}` is called"
        elif any(last_name(each) in _PROPERTIES for each in self.function.decorator_list):
            start = f"Read the attribute `{self.name}` in {path}"
        else:
            start = f"{'Create' if self.function.name == '__init__' else 'Call'} `{self.name}` in {path}"
        return f"{start} {how}".rstrip() + f", and {check or self._comparison()}."

    def _comparison(self) -> str:
        if self.function is None:
            return "compare the results with known values"
        if self.function.name == "__init__":
            return "compare the object's attributes and results with known values"
        if self.function.name == "backward" and self.inputs.taker_of("ctx"):
            return "compare the gradients with known values"
        body = scope_of(self.function).body
        has_result = any(each.value for each in body.all(ast.Return)) or body.all(ast.Yield)
        if has_result and self.function.name != "step":
            return "compare the result with a known value"
        return "compare what it changes with known values"

    def meeting(self, wanted: Sequence[Wanted], error: str | None = None, also: str = "") -> str:
        """A step for inputs that meet these conditions. For `error`, see `conditions.deciding`."""
        checks = {
            None: "",
            "": "check that it raises no error",
            WARNS: "check with `pytest.warns` or `recwarn` whether it warns",
            "Exception": "expect the error with `pytest.raises`",
        }
        check = checks.get(error, f"expect `{error}` with `pytest.raises`")
        how = self.phrase([*self._conditions_to_keep(wanted), *wanted])
        return self.call(", ".join(filter(None, (how, also))), check)

    def _conditions_to_keep(self, wanted: Sequence[Wanted]) -> list[Wanted]:
        """The enclosing conditions on the inputs that `wanted` changes. A test must still meet them."""
        changed = {name for each in wanted for name in self.inputs.behind(each.condition)}
        return [
            Wanted(each, "")
            for each in enclosing_conditions(self.source, self.node)
            if self.inputs.rewritten(each) and changed.intersection(self.inputs.behind(each))
            if all(each is not other.condition for other in self._way)
        ]

    def phrase(self, wanted: Sequence[Wanted]) -> str:
        phrases, conditions, clauses, behind = [], [], [], []
        for each in wanted:
            if (rewritten := self.inputs.rewritten(each.condition)) is None:
                clauses.append(each.words)
                behind.append(each.condition)
                continue
            for term in map(simplified, terms_of(rewritten)):
                if simple := self._simple(term):
                    phrases.append(simple)
                else:
                    conditions.append(term)
        if conditions:
            clauses.insert(0, f"`{unparse(all_of(conditions))}`")
        if clauses:
            phrases.append(f"with {self.values_behind(*behind)} for which {listed(clauses)}")
        return listed(list(dict.fromkeys(phrases)))

    def values_behind(self, *nodes: ast.AST) -> str:
        """Names the inputs on which these nodes depend, as in "values of `a` and `b`"."""
        behind = dict.fromkeys(name for node in nodes for name in self.inputs.behind(node))
        names = [name for name in behind if name != self._left_out]
        return f"values of {listed([f'`{each}`' for each in names[:_MOST_INPUTS]])}" if names else "inputs"

    def without_defaults(self) -> str:
        """A call without any argument whose default a mutant may change, so that one test kills them all."""
        given = scope_of(self.function).parameters if self.function else []
        defaults = ((each.arg, self._default(each.arg)) for each in given)
        names = [f"`{name}`" for name, default in defaults if default and unparse(default) != "None"]
        return self.call(f"without {listed(names)}" if names else "with its defaults")

    def _simple(self, term: ast.expr) -> str:
        """A condition in the words of a call, such as "with `mode='sum'`", or "" if it has none."""
        if _SEVERAL_RANKS.search(unparse(term)) and not unparse(term).startswith("not "):
            return f"on two ranks with different data, so that `{unparse(term)}`"
        match term:
            case ast.UnaryOp(op=ast.Not(), operand=operand) if own_attribute(operand) == "training":
                return "after `eval()`"
            case _ if own_attribute(term) == "training":
                return "in training mode"
            case ast.Name(id=name):
                return self._flag(name, True)
            case ast.UnaryOp(op=ast.Not(), operand=ast.Name(id=name)):
                return self._flag(name, False)
            case ast.Compare(left=ast.Name(id=name), ops=[relation], comparators=[value]):
                if isinstance(value, ast.Constant) or number(value) is not None:
                    return self._setting(name, relation, unparse(value))
        return ""

    def _default(self, name: str) -> ast.expr | None:
        taker = self.inputs.taker_of(name)
        return default_of(taker, name) if taker else None

    def _flag(self, name: str, truth: bool) -> str:
        if isinstance(constant(self._default(name)), bool):
            return f"with `{name}={truth}`{self._whose(name)}"
        return f"with a value of `{name}`{self._whose(name)} that is {'true' if truth else 'false or empty'}"

    def _setting(self, name: str, relation: ast.cmpop, value: str) -> str:
        default, whose = self._default(name), self._whose(name)
        if isinstance(relation, ast.Is | ast.Eq):
            is_default = value == "None" and default is not None and unparse(default) == value
            return f"without `{name}`{whose}" if is_default else f"with `{name}={value}`{whose}"
        if isinstance(relation, ast.IsNot | ast.NotEq):
            return (
                f"with a value for `{name}`{whose}"
                if value == "None"
                else f"with `{name}`{whose} other than `{value}`"
            )
        return ""

    def _whose(self, name: str) -> str:
        is_of_class = self.inputs.owner and self.inputs.taker_of(name) not in (None, *self.inputs.functions)
        return " (given to the constructor)" if is_of_class else ""
