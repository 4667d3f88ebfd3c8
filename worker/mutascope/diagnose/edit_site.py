"""Finds the expression or statement whose value a mutant changes, and wraps it so that it can be watched."""

import ast
import functools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from mutascope.mutate.generate import Candidate
from mutascope.probe.following.hooks import NAME
from mutascope.report.diff import shared_ends
from mutascope.syntax import nodes as newer
from mutascope.syntax.queries import FunctionNode, chain, first_line, is_stub
from mutascope.syntax.spans import NodeSpans, Span

#: How a site is watched. The first four are methods of the probe's `Hooks`. For a changed default the probe
#: reads the `parameter`, and for any other edit in a function all variables at the end of its `body`.
Hook = Literal["value", "truth", "each", "after", "parameter", "body", ""]

_STRAIGHT = (ast.Expr, ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Pass, ast.Delete, ast.Assert)
_LAZY = (ast.Starred, ast.Slice, ast.GeneratorExp, ast.Lambda)
_LITERAL = (ast.Constant, ast.Tuple, ast.List, ast.Set, ast.Dict, ast.JoinedStr)
#: No call can be put into these, or it would not run with the function.
_CLOSED = (ast.JoinedStr, newer.TemplateStr, ast.pattern, ast.arguments)
_MOST_OPERANDS = 12


class Wrapping(NamedTuple):
    """The texts to insert before and after a span of the source."""

    span: Span
    before: str
    after: str
    is_statement: bool = False


class SourceTree(NodeSpans):
    def __init__(self, path: str, text: str) -> None:
        super().__init__(text)
        self.path = path

    @functools.cached_property
    def parents(self) -> dict[ast.AST, ast.AST]:
        return {child: node for node in ast.walk(self.tree) for child in ast.iter_child_nodes(node)}

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        """Yields the nodes around this one, the innermost first."""
        while node in self.parents:
            node = self.parents[node]
            yield node


@dataclass(frozen=True)
class EditSite:
    source: SourceTree
    hook: Hook
    #: The node in the original, and what the mutant has in its place, if that is one node.
    old: ast.AST
    new: ast.AST | None
    #: The part of the original that is watched or edited, and the mutant's text for it.
    span: Span
    replacement: str
    #: The innermost function that has the edit, and its `co_firstlineno` in the mutant.
    function: FunctionNode | None
    mutated_line: int
    #: For the hook `parameter`, its name.
    parameter: str = ""

    @property
    def is_wrapped(self) -> bool:
        return self.hook in ("value", "truth", "each", "after")

    @property
    def is_statement(self) -> bool:
        """Whether it is run only for its effects."""
        return self.hook == "after" or (
            self.is_wrapped and isinstance(self.source.parents[self.old], ast.Expr)
        )

    @property
    def key(self) -> tuple[object, ...]:
        """Mutants with the same key share what is recorded of the original."""
        return self.source.path, self.hook, self.span if self.is_wrapped else self.function, self.parameter

    @property
    def operands(self) -> list[str]:
        """The variables that a call or a statement may change in place."""
        if not self.is_wrapped or not any(
            isinstance(each, ast.Call | ast.stmt) for each in (self.old, self.new)
        ):
            return []
        names = []
        for node in ast.walk(self.old):
            head, attributes = chain(node)
            if isinstance(head, ast.Name) and not isinstance(self.source.parents[node], ast.Attribute):
                names.append(".".join([head.id, *attributes]))
        return list(dict.fromkeys(names))[:_MOST_OPERANDS]


def find_site(candidate: Candidate, source: SourceTree) -> EditSite:
    (start, end), replacement = candidate.span, candidate.mutant.replacement
    mutated = NodeSpans(source.text[:start] + replacement + source.text[end:])
    growth = len(mutated.text) - len(source.text)
    head, tail = shared_ends(source.text[start:end], replacement)
    start, end = start + head, end - tail
    path, new_path = source.path_to((start, end)), mutated.path_to((start, end + growth))
    function = next((node for node in reversed(path) if isinstance(node, FunctionNode)), None)
    line = 0
    if function:
        at = source.span(function)[0]
        at += growth if at >= end else 0
        around = [node for node in mutated.path_to((at, at + 1)) if isinstance(node, FunctionNode)]
        line = first_line(around[-1]) if around else 0

    def site(hook: Hook, old: ast.AST, new: ast.AST | None, span: Span, parameter: str = "") -> EditSite:
        text = mutated.text[span[0] : span[1] + growth]
        return EditSite(source, hook, old, new, span, text, function, line, parameter)

    if function and function.args in path and (found := source.parameter((start, end))):
        return site("parameter", found[1], None, (start, end), found[0].arg)
    is_in_header = function is not None and not any(node in function.body for node in path)
    for depth in reversed(range(0 if is_in_header else len(path))):
        for new_depth in reversed(range(len(new_path))):
            hook = _hook(path[: depth + 1], new_path[: new_depth + 1])
            if hook and (span := _common_span(source, path[depth], mutated, new_path[new_depth])):
                return site(hook, path[depth], new_path[new_depth], span)
    return site("body" if function else "", path[-1] if path else source.tree, None, (start, end))


def _common_span(source: NodeSpans, old: Any, mutated: NodeSpans, new: Any) -> Span | None:
    """The span of `old`, if `new` has just taken its place. One of them may stand in parentheses."""
    growth = len(mutated.text) - len(source.text)
    olds = list(_with_parentheses(source, old))
    news = [(start, end - growth) for start, end in _with_parentheses(mutated, new)]
    return olds[0] if olds[0] in news else news[0] if news[0] in olds else None


def _with_parentheses(source: NodeSpans, node: Any) -> Iterator[Span]:
    start, end = source.span(node)
    while True:
        yield start, end
        before, after = source.text[max(0, start - 200) : start], source.text[end : end + 200]
        if not (before.rstrip().endswith("(") and after.lstrip().startswith(")")):
            return
        start, end = start - len(before) + before.rindex("("), end + after.index(")") + 1


def _hook(path: list[ast.AST], new_path: list[ast.AST]) -> Hook:
    """How to watch the last node of `path`, or "" if a node further out must be watched."""
    old, new = path[-1], new_path[-1]
    if isinstance(old, _STRAIGHT) and isinstance(new, _STRAIGHT):
        return "" if is_stub(old) else "after"
    if not (has_value(path) and has_value(new_path)):
        return ""
    parent, literal = path[-2], old.operand if isinstance(old, ast.UnaryOp) else old
    # That a changed literal differs says nothing. What counts is the operation that uses it.
    if isinstance(literal, _LITERAL) and isinstance(parent, ast.expr | ast.keyword | ast.Expr):
        return ""
    if isinstance(parent, ast.For | ast.comprehension) and parent.iter is old:
        return "" if getattr(parent, "is_async", False) else "each"
    return "truth" if is_condition(path) else "value"


def has_value(path: list[ast.AST]) -> bool:
    """Whether the last node of the path can be wrapped in a call that passes its value on."""
    node = path[-1]
    if (
        not isinstance(node, ast.expr)
        or isinstance(node, _LAZY)
        or any(isinstance(each, _CLOSED) for each in path[:-1])
    ):
        return False
    is_read = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
    is_method = getattr(path[-2], "func", None) is node
    is_index = isinstance(node, ast.Tuple) and isinstance(path[-2], ast.Subscript)
    return is_read and not is_method and not is_index


def is_condition(path: list[ast.AST]) -> bool:
    node, parent = path[-1], path[-2]
    if isinstance(parent, ast.BoolOp):
        return is_condition(path[:-1])
    is_negated = isinstance(parent, ast.UnaryOp) and isinstance(parent.op, ast.Not)
    return is_negated or getattr(parent, "test", None) is node or node in getattr(parent, "ifs", ())


def _wrapping(site: EditSite, number: int) -> tuple[str, str]:
    """The texts before and after a site. They add no line and no function, so a fork can load them."""
    if site.hook == "after":
        return "", f"; {NAME}.after({number})"
    return (f"({NAME}.{site.hook}({number}, (", ")))") if site.is_wrapped else ("", "")


def watched_original(text: str, sites: Mapping[int, EditSite]) -> str:
    """The original with these sites wrapped, each under its number. They may lie within each other."""
    wrappings = (
        Wrapping(site.span, *_wrapping(site, number), is_statement=site.hook == "after")
        for number, site in sites.items()
    )
    return with_wrappings(text, wrappings)


def with_wrappings(text: str, wrappings: Iterable[Wrapping]) -> str:
    """The spans may lie within each other. A statement goes around an expression that has the same span."""
    insertions = []
    for (start, end), before, after, is_statement in wrappings:
        size = end - start + is_statement
        insertions += [((start, 1, -size), before), ((end, 0, size), after)]
    return _spliced(text, (((at, at), added) for (at, *_), added in sorted(insertions)))


def watched_mutant(text: str, sites: Mapping[int, EditSite]) -> str:
    """The text with the edits of all these sites, each of them wrapped. They must not overlap."""
    wrapped = ((site.span, site.replacement.join(_wrapping(site, number))) for number, site in sites.items())
    return _spliced(text, sorted(wrapped))


def _spliced(text: str, edits: Iterable[tuple[Span, str]]) -> str:
    pieces, done = [], 0
    for (start, end), replacement in edits:
        pieces += [text[done:start], replacement]
        done = end
    return "".join(pieces) + text[done:]
