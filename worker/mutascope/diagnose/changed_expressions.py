"""Finds the expressions that hold all of a mutant's edit, each with the text that the mutant has for it."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from mutascope.diagnose.edit_site import has_value, is_condition
from mutascope.mutate.generate import Candidate
from mutascope.report.diff import shared_ends
from mutascope.syntax import try_parse
from mutascope.syntax.spans import NodeSpans, Span

#: These make a function a generator or give it a variable, even where they are never evaluated.
_AFFECT_FUNCTION = (ast.Yield, ast.YieldFrom, ast.Await, ast.NamedExpr)
#: These have variables of their own, so what is inside them is not looked at.
_SCOPES = (ast.Lambda, ast.GeneratorExp, ast.ListComp, ast.SetComp, ast.DictComp)
#: Larger expressions would be slow to compare, and could be nested too deeply to wrap each part.
_MOST_NODES = 150


class ChangedExpression(NamedTuple):
    span: Span
    original: str
    mutated: str
    #: Only the truth of its value counts.
    is_condition: bool


def changed_expressions(candidate: Candidate, source: NodeSpans) -> list[ChangedExpression]:
    """The outermost comes first. If any of them always keeps its value, the mutant does nothing."""
    (start, end), replacement = candidate.span, candidate.mutant.replacement
    head, tail = shared_ends(source.text[start:end], replacement)
    start, end, replacement = start + head, end - tail, replacement[head : len(replacement) - tail]
    path = source.path_to((start, end))
    depth, old = next(((at, node) for at, node in enumerate(path) if isinstance(node, ast.expr)), (0, None))
    if old is None or len(list(ast.walk(old))) > _MOST_NODES:
        return []
    if isinstance(path[depth - 1], ast.Expr) and isinstance(old, ast.Constant):
        return []  # a docstring takes effect without being evaluated
    first, last = source.span(old)
    new = _expression(source.text[first:start] + replacement + source.text[end:last])
    # Outside parentheses, a new comma may mean something else, as in `assert a, b`.
    if new is None or (isinstance(new, ast.Tuple) and not isinstance(old, ast.Tuple)):
        return []
    if any(isinstance(node, _AFFECT_FUNCTION) for node in (*ast.walk(old), *ast.walk(new))):
        return []
    found = []
    for own_path, mutated in _differing(path[: depth + 1], new):
        original = own_path[-1]
        # The frame in which the original runs lacks the outer variables that only the mutant names.
        is_known = _names(mutated) <= _names(original)
        if isinstance(original, ast.expr) and has_value(own_path) and is_known:
            texts = ast.unparse(original), ast.unparse(mutated)
            found.append(ChangedExpression(source.span(original), *texts, is_condition(own_path)))
    return found


def _expression(text: str) -> ast.expr | None:
    match try_parse(f"({text}\n)"):
        case ast.Module(body=[ast.Expr(value=value)]):
            return value
    return None


def _names(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}


def _differing(path: list[ast.AST], new: ast.AST) -> Iterator[tuple[list[ast.AST], ast.AST]]:
    """Goes down both trees for as long as they differ in only one child."""
    yield path, new
    old = path[-1]
    olds, news = _parts(old), _parts(new)
    if type(old) is not type(new) or len(olds) != len(news) or isinstance(old, _SCOPES):
        return
    match [(one, other) for one, other in zip(olds, news, strict=True) if _text(one) != _text(other)]:
        case [(ast.expr() | ast.keyword() as one, ast.expr() | ast.keyword() as other)]:
            if isinstance(one, ast.Starred) == isinstance(other, ast.Starred):
                yield from _differing([*path, one], other)


def _parts(node: ast.AST) -> list[object]:
    """The node's fields, with lists spread out behind their lengths."""
    parts: list[object] = []
    for name, value in ast.iter_fields(node):
        if name != "ctx":
            parts += [len(value), *value] if isinstance(value, list) else [value]
    return parts


def _text(part: object) -> str:
    if isinstance(part, ast.expr | ast.keyword):
        return ast.unparse(part)
    return ast.dump(part) if isinstance(part, ast.AST) else repr(part)
