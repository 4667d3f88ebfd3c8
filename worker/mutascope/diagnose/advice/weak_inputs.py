"""Finds test inputs that hide a mutant, such as a square matrix for a transposition."""

import ast
import itertools
import re
from collections.abc import Container, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from mutascope.probe.follow_protocol import SampledFunction, SampledValue
from mutascope.syntax import unparse
from mutascope.syntax.queries import FunctionNode
from mutascope.text import plural, vocabulary

#: Calls and attributes whose result depends on the choice or the order of axes.
_ABOUT_AXES = vocabulary("""
    transpose permute swapaxes swapdims movedim moveaxis t T mT mH shape size sum mean prod amax amin var std
    norm softmax log_softmax logsumexp cumsum repeat repeat_interleave tile roll flip squeeze unsqueeze cat
    concatenate stack argmax argmin flatten reshape view einsum
""")
_RANKS = re.compile(r"all_reduce|all_gather|reduce_scatter|world_size|get_rank|dist\.|\bp(sum|mean)\(")
_DROPOUT = re.compile(r"(self\.)?(p|\w*drop\w*)")
_CARRIED = re.compile(
    r"zero_grad|set_epoch|\.step\(|state|momentum|beta|decay|exp_avg|\bema\b|running_|\.grad = None"
)
_STATEFUL = re.compile(r"step|update|tick|advance|accumulate|train|observe|backward")
_WIDENING = re.compile(r"\.float\(\)|float32")
_EXPRESSIONS = (ast.Call, ast.BinOp, ast.Subscript, ast.Attribute, ast.Compare)


class Weakness(NamedTuple):
    kind: str
    message: str
    #: Completes "Call this function ...".
    remedy: str = ""
    #: In place of a remedy: an operand, which may be a local variable, and the value that it should not have.
    unwanted: tuple[ast.expr, float] | None = None


@dataclass
class EditContext:
    """A mutant's edit within a function, with what the probe saw of that function's values."""

    #: The nodes that enclose the edit, from the outermost to the innermost.
    nodes: list[ast.AST]
    old: str
    new: str
    facts: SampledFunction

    @cached_property
    def statement(self) -> str:
        node = next(node for node in reversed(self.nodes) if isinstance(node, ast.stmt))
        return unparse(getattr(node, "test", None) or getattr(node, "iter", None) or node)

    @cached_property
    def focus(self) -> ast.AST:
        """The operation whose result the edit changes."""
        inner = [node for node in self.nodes if isinstance(node, (*_EXPRESSIONS, ast.stmt))]
        while isinstance(inner[-1], ast.Attribute) and getattr(inner[-2], "func", None) is inner[-1]:
            inner.pop()
        return inner[-1].value if isinstance(inner[-1], ast.Expr) else inner[-1]

    def known(self, node: ast.AST) -> SampledValue:
        is_plain = isinstance(node, ast.Name) or isinstance(getattr(node, "value", None), ast.Name)
        return self.facts["names"].get(unparse(node), {}) if is_plain else {}

    @cached_property
    def parameters(self) -> set[str]:
        function = next(node for node in reversed(self.nodes[:-1]) if isinstance(node, FunctionNode))
        return {each.arg for each in ast.walk(function.args) if isinstance(each, ast.arg)}

    def is_given(self, name: str, fact: str) -> bool:
        """Return whether the variable has a property, such as "uniform", that better inputs could remove.

        That needs an attribute of `self`, or a parameter with the property. Otherwise any input may give it.
        """
        names = self.facts["names"]
        is_passed_in = any(fact in names.get(each, ()) for each in self.parameters)
        return fact in names[name] and (name.startswith("self.") or is_passed_in)

    def within(self, node: ast.AST) -> dict[str, SampledValue]:
        if isinstance(node, ast.stmt) and hasattr(node, "body"):
            return {}
        inner = (each for each in ast.walk(node) if isinstance(each, ast.Name | ast.Attribute))
        return {unparse(each): self.known(each) for each in inner if self.known(each)}


def weaknesses(edit: EditContext) -> list[Weakness]:
    """Return the weaknesses of the inputs that may hide this edit, the likeliest first."""
    if same := list(_same_axis(edit)):
        # Only a parameter's dimensions depend on the tests. For a local value, the mutant is equivalent.
        return [weakness for name, weakness in same if name in edit.parameters][:1]
    rules = (_one_rank, _no_dropout, _neutral, _shapes, _uniform, _one_step, _float32)
    return list({each.kind: each for rule in rules for each in rule(edit)}.values())


def _one_rank(edit: EditContext) -> Iterator[Weakness]:
    sizes = [facts.get("value") for name, facts in edit.facts["names"].items() if "world_size" in name]
    if _RANKS.search(edit.statement) and edit.facts["ranks"] == 1 and all(size == 1 for size in sizes):
        yield Weakness("one-rank", "This code only ever ran on one rank.", "on two ranks with different data")


def _no_dropout(edit: EditContext) -> Iterator[Weakness]:
    is_about_mode = re.search(r"training|\.eval\(|deterministic", edit.statement)
    for name, facts in (edit.facts["names"] if is_about_mode else edit.within(edit.focus)).items():
        is_rate = _DROPOUT.fullmatch(name) and (is_about_mode or "drop" in edit.statement.lower())
        if facts.get("dropout") == 0 or (is_rate and facts.get("value") == 0):
            yield Weakness("dropout-0", f"The dropout of `{name}` was always 0.", "with dropout above 0")


def _neutral(edit: EditContext) -> Iterator[Weakness]:
    def factors(node: ast.expr) -> list[ast.expr]:
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult):
            return [*factors(node.left), *factors(node.right)]
        return [node]

    suspects: list[tuple[ast.expr, float]] = []
    for outer, inner in itertools.pairwise(edit.nodes):
        if isinstance(outer, ast.BinOp) and isinstance(outer.op, ast.Mult):
            suspects += [(each, 0) for each in factors(outer.right if inner is outer.left else outer.left)]
    focus = edit.focus
    if isinstance(focus, ast.BinOp | ast.AugAssign) and edit.nodes[-1] is focus:
        right = focus.right if isinstance(focus, ast.BinOp) else focus.value
        is_sum = isinstance(focus.op, ast.Add | ast.Sub)
        suspects += [(each, 0) for each in factors(right)] if is_sum else [(right, 1)]
    if "1 - " in edit.old + edit.new:
        suspects += [(each, 0.5) for each in ast.walk(focus) if isinstance(each, ast.Name | ast.Attribute)]
    for node, value in suspects:
        name = unparse(node)
        if edit.known(node).get("value") == value and not _DROPOUT.fullmatch(name):
            message = f"`{name}` was always {value}."
            yield Weakness("neutral-value", message, unwanted=(node, value))


def _is_about(edit: EditContext, words: Container[str]) -> bool:
    """Return whether the edit alters a call or attribute named in `words`, and does not just delete it."""
    focus = edit.focus
    head = getattr(focus, "func", None) or (focus.value if isinstance(focus, ast.Subscript) else focus)
    name = getattr(head, "attr", None) or getattr(head, "id", "")
    return name in words and edit.new not in ("pass", "None")


def _has_axis(edit: EditContext) -> bool:
    keywords = {keyword.arg for keyword in getattr(edit.focus, "keywords", ())}
    has_keyword = not keywords.isdisjoint(("dim", "axis", "dims", "axes", "keepdim", "keepdims"))
    return (has_keyword and edit.new not in ("pass", "None")) or _is_about(edit, _ABOUT_AXES)


def _same_axis(edit: EditContext) -> Iterator[tuple[str, Weakness]]:
    sign = edit.nodes[-1]
    old, new = (unparse(sign), unparse(sign)[1:]) if edit.old == "-" else (edit.old, edit.new)
    if _has_axis(edit) and all(re.fullmatch(r"-?\d", text) for text in (old, new)):
        for name, facts in edit.within(edit.focus).items():
            if facts.get("ndim") == abs(int(old) - int(new)):
                dimensions = plural(facts["ndim"], "dimension")
                message = f"`{name}` always had {dimensions}, so axis {old} is axis {new}."
                yield name, Weakness("few-dimensions", message, "with more dimensions, if it takes them")


def _shapes(edit: EditContext) -> Iterator[Weakness]:
    is_indexed = isinstance(edit.focus, ast.Subscript) and "shape" in edit.known(edit.focus.value)
    for name, facts in edit.within(edit.focus).items() if _has_axis(edit) or is_indexed else ():
        example = f"as in the shape {tuple(facts.get('shape', ()))}"
        if edit.is_given(name, "ones"):
            message = f"`{name}` always had a dimension of 1, {example}."
            yield Weakness("dimension-of-1", message, "with every dimension above 1")
        if "square" in facts and _has_axis(edit):
            message = f"`{name}` always had two dimensions of one size, {example}."
            yield Weakness("square", message, "with dimensions that all differ")


def _uniform(edit: EditContext) -> Iterator[Weakness]:
    is_arithmetic = isinstance(edit.focus, ast.BinOp | ast.Subscript | ast.AugAssign)
    is_swap = edit.old.isidentifier() and edit.new.isidentifier() and edit.new in edit.facts["names"]
    for name in edit.within(edit.focus) if _has_axis(edit) or is_arithmetic or is_swap else ():
        if edit.is_given(name, "uniform") and not _is_about(edit, {"shape", "size"}):
            yield Weakness(
                "uniform",
                f"All elements of `{name}` were always equal.",
                "with inputs whose elements all differ",
            )


def _one_step(edit: EditContext) -> Iterator[Weakness]:
    statement = next(node for node in reversed(edit.nodes) if isinstance(node, ast.stmt))
    targets = (
        [statement.target] if isinstance(statement, ast.AugAssign) else getattr(statement, "targets", [])
    )
    is_kept = any(unparse(target).startswith("self.") for target in targets)
    is_carried = is_kept or _CARRIED.search(edit.statement)
    for loop in (node for node in edit.nodes[:-1] if isinstance(node, ast.For)):
        for name, facts in edit.within(loop.iter).items():
            is_once = facts.get("value" if unparse(loop.iter) == f"range({name})" else "length") == 1
            if is_once and "param" not in name and (is_carried or isinstance(statement, ast.AugAssign)):
                message = f"The loop over `{name}` only ever ran once."
                yield Weakness("single-step", message, "over several steps")
    name = next(node.name for node in edit.nodes if isinstance(node, FunctionNode))
    has_loop = any(isinstance(node, ast.For | ast.While) for node in edit.nodes) and "train" in name
    if is_carried and _STATEFUL.search(name) and edit.facts["calls"] == 1 and not has_loop:
        yield Weakness("single-step", f"No test calls `{name}` a second time.", "over several steps")


def _float32(edit: EditContext) -> Iterator[Weakness]:
    if _WIDENING.search(edit.old) and not _WIDENING.search(edit.new):
        for name, facts in edit.within(edit.focus).items():
            if facts.get("dtype") == "float32":
                yield Weakness("float32", f"`{name}` was always float32.", "in float16 or bfloat16")
