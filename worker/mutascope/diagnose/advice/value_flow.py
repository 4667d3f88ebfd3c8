"""Finds in the source where a changed value may be lost: in a comparison, in a limit, or in unused code."""

import ast
from collections.abc import Container, Iterator
from dataclasses import dataclass, field

from mutascope.diagnose.advice.caller_inputs import own_attribute
from mutascope.diagnose.edit_site import EditSite
from mutascope.syntax import unparse
from mutascope.syntax.queries import FunctionNode, last_name, line_of, place_of
from mutascope.text import vocabulary

#: Calls that give the same result for many values of an argument.
_LIMITING = vocabulary("""
    clamp clamp_ clamp_min clamp_max clip min max minimum maximum relu sign round floor ceil int argmax argmin
    where any all bool
""")
#: Attributes and calls that use an array's layout and none of its elements.
_LAYOUT = vocabulary("""
    shape size dim ndim dtype device len numel zeros_like ones_like empty_like new_zeros new_ones new_empty
""")


@dataclass
class ValueFlow:
    """Where a value ends up, through the operations and variables that pass it on."""

    #: The comparisons, and the calls such as `clamp`, that get it.
    comparisons: list[ast.Compare] = field(default_factory=list)
    limits: list[ast.Call] = field(default_factory=list)
    #: The places that use only its shape or its dtype.
    layouts: list[ast.AST] = field(default_factory=list)
    #: The places that read it and that no test runs.
    unreached: list[ast.AST] = field(default_factory=list)
    #: It also goes somewhere else, as into a result or another function.
    goes_on: bool = False

    @property
    def is_unread(self) -> bool:
        return not (self.comparisons or self.limits or self.layouts or self.unreached or self.goes_on)


def value_flow(site: EditSite, ran: Container[int]) -> ValueFlow:
    """`ran` has the lines that tests have run."""
    flow, source = ValueFlow(), site.source
    pending: list[ast.AST] = [site.old]
    if site.parameter and site.function:
        pending = list(_reads(site.function, site.parameter))
    flow.goes_on = not pending or site.hook in ("body", "")
    for node in pending:
        user = node if isinstance(node, ast.stmt) else source.parents[node]
        statement = next(
            each for each in (node, *source.ancestors(node)) if isinstance(each, ast.stmt | ast.Module)
        )
        has_run = line_of(statement) in ran or line_of(node) in ran
        onward: list[ast.AST] | None = []
        if not has_run and node is not site.old:
            flow.unreached.append(node)
        elif isinstance(user, ast.Compare):
            flow.comparisons.append(user)
        elif last_name(user) in _LAYOUT:
            flow.layouts.append(user)
        elif isinstance(user, ast.Call) and last_name(user) in _LIMITING:
            flow.limits.append(user)
        elif isinstance(user, ast.expr | ast.keyword) and not isinstance(user, ast.Yield | ast.Lambda):
            onward = [user]
        else:
            onward = _readers(site, user)
        flow.goes_on |= onward is None
        pending += (each for each in onward or () if each not in pending)
    return flow


def _readers(site: EditSite, statement: ast.AST) -> list[ast.AST] | None:
    """The nodes that read what a statement assigns. None if they cannot all be known."""
    targets = getattr(statement, "targets", None) or [getattr(statement, "target", None)]
    if not isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign) or len(targets) > 1:
        return None
    target, around = targets[0], list(site.source.ancestors(statement))
    function = next((each for each in around if isinstance(each, FunctionNode)), None)
    if isinstance(target, ast.Name) and function:
        nodes = list(ast.walk(function))
        if any(
            isinstance(each, ast.Global | ast.Nonlocal) or last_name(each) in ("locals", "vars")
            for each in nodes
        ):
            return None
        is_in_loop = any(isinstance(each, ast.For | ast.While) for each in around)
        end = statement.end_lineno or 0, statement.end_col_offset or 0
        reads = _reads(function, target.id)
        later = [
            each
            for each in reads
            if is_in_loop or place_of(each) >= end or _function_of(site, each) is not function
        ]
        # `x += 1` may change the caller's object, although nothing here reads it again.
        return later or (None if isinstance(statement, ast.AugAssign) else [])
    # Other files may read an attribute or a global too, so only a reader that is found here says anything.
    owner = next((each for each in around if isinstance(each, ast.ClassDef)), None)
    if target and own_attribute(target) and owner:
        return list(_reads(owner, unparse(target))) or None
    return list(_reads(site.source.tree, target.id)) or None if isinstance(target, ast.Name) else None


def _function_of(site: EditSite, node: ast.AST) -> ast.AST | None:
    return next(
        (each for each in site.source.ancestors(node) if isinstance(each, FunctionNode | ast.Lambda)), None
    )


def _reads(within: ast.AST, name: str) -> Iterator[ast.AST]:
    for node in sorted(ast.walk(within), key=place_of):
        if isinstance(node, ast.AugAssign) and unparse(node.target) == name:
            yield node.target
        is_read = isinstance(getattr(node, "ctx", None), ast.Load)
        if is_read and last_name(node) == name.rpartition(".")[2] and unparse(node) == name:
            yield node
