"""Operators for any Python code that leave out a part of a condition, one of several cases, or an assignment.

Many fixes only add such a part. A changed operator or value is a coarser fault, which the tests that were
there before the fix often catch.
"""

import functools
from collections.abc import Iterator

import libcst as cst

from mutascope.mutate.operators import OMISSIONS, Edit, operator
from mutascope.mutate.tree import Site
from mutascope.text import vocabulary

from .analysis.calls import chain, consumer
from .analysis.flow import last_binding
from .analysis.nodes import code, constant, items, statement_of, targets
from .analysis.words import function_name, label
from .edits import Span, comments_in, keep, skip, span
from .general import shapes_its_scope

#: A longer collection is a table of data, and each of its members would survive for the same reason.
_MAX_CASES = 4
_TYPE_CHECKS = ("builtins.isinstance", "builtins.issubclass")
_CONSTRUCTORS = ("__init__", "__new__", "__post_init__", "__setstate__")
#: These change no value on a machine with one device.
_MOVES = vocabulary("cpu cuda contiguous pin_memory")

omission_operator = functools.partial(operator, family=OMISSIONS)


@omission_operator(
    "drop-operand",
    (cst.BooleanOperation,),
    ("if a and b: f()", "if a: f()"),
    ("if a or b: f()", "if b: f()"),
    ("size = size or default", "size = size"),
    bug="A condition overlooks one of its parts, or a fallback is missing.",
)
def _drop_operand(site: Site) -> Iterator[Edit]:
    if isinstance(statement_of(site).node, cst.Assert) or shapes_its_scope(site):
        return
    left, right = site.child("left"), site.child("right")
    yield _delete(site, (span(left)[1], span(right)[1]), left, "right")
    # `a and b and c` is `(a and b) and c`, whose inner operation drops `a` and `b` one at a time.
    is_chain = isinstance(left.node, cst.BooleanOperation) and _is_and(left) == _is_and(site)
    if not is_chain and not (_is_and(site) and _guards(left, right)):
        yield _delete(site, (span(left)[0], span(right)[0]), right, "left")


def _delete(site: Site, region: Span, kept: Site, variant: str) -> Edit:
    """Deletes a region, unless it has comments. Unlike `keep`, this gives one anchor in every layout."""
    return keep(site, kept, variant) if comments_in(site, region) else Edit(region, "", variant)


def _is_and(site: Site) -> bool:
    return isinstance(site.child("operator").node, cst.And)


def _guards(test: Site, guarded: Site) -> bool:
    """Whether `test` is `x is not None` and `guarded` is `x`, which implies it."""
    node = test.node
    if not isinstance(node, cst.Comparison) or not isinstance(node.comparisons[0].operator, cst.IsNot):
        return False
    is_none = constant(test.child("comparisons").child("comparator")) == "None"
    return is_none and code(test.child("left")) == code(guarded)


@omission_operator(
    "drop-case",
    (cst.Tuple, cst.List, cst.Set),
    ("isinstance(x, (list, tuple))", "isinstance(x, (list,))"),
    ("dtype in [half, bfloat16]", "dtype in [bfloat16]"),
    ("try: f()\nexcept (KeyError, IndexError): g()", "try: f()\nexcept (KeyError,): g()"),
    bug="One of the types, values or errors that should be handled alike is overlooked.",
)
def _drop_case(site: Site) -> Iterator[Edit]:
    cases = site.each("elements")
    is_plain = all(isinstance(each.node, cst.Element) for each in cases) and not shapes_its_scope(site)
    if not (2 <= len(cases) <= _MAX_CASES and is_plain and _lists_cases(site)):
        return
    if comments_in(site, span(site)):
        return
    values = [each.child("value") for each in cases]
    places = [span(value) for value in values]
    # A tuple of one needs a comma, unless it has a trailing one already.
    has_comma = isinstance(getattr(cases[-1].node, "comma", None), cst.Comma)
    comma = "," if isinstance(site.node, cst.Tuple) and len(cases) == 2 and not has_comma else ""
    source = site.tree.source.text
    for place, value in enumerate(values):
        # `string` and `number` replace such a member, which has the same effect.
        if isinstance(value.node, (cst.BaseString, cst.BaseNumber)):
            continue
        if value is values[-1]:
            yield Edit((places[-2][1], places[-1][1]), comma, str(place))
        elif comma:
            yield Edit((places[0][0], places[1][1]), source[slice(*places[1])] + comma, str(place))
        else:
            yield Edit((places[place][0], places[place + 1][0]), "", str(place))


def _lists_cases(site: Site) -> bool:
    holder = site.parent_node
    if isinstance(holder, cst.ComparisonTarget):
        return isinstance(holder.operator, (cst.In, cst.NotIn))
    if isinstance(holder, (cst.ExceptHandler, cst.ExceptStarHandler)):
        return True
    call = consumer(site)
    return call is not None and call.full in _TYPE_CHECKS and call.argument(1) is site


@omission_operator(
    "drop-assignment",
    (cst.Assign,),
    ("def reset(self): self.total = 0", "def reset(self): pass"),
    ("def put(key, value): cache[key] = value", "def put(key, value): pass"),
    ("def f(name): name = name.lower(); g(name)", "def f(name): pass; g(name)"),
    bug="An attribute, an item or a variable keeps its old value.",
)
def _drop_assignment(site: Site) -> Iterator[Edit]:
    assigned = [inner for each in targets(site) for inner in items(each) or [each]]
    if not function_name(site) or shapes_its_scope(site) or _is_whole_branch(site):
        return
    if all(map(_has_old_value, assigned)) and not _changes_nothing(site.child("value"), assigned[0]):
        yield skip(site)


def _has_old_value(target: Site) -> bool:
    """Whether the target is likely to be set already. If it is not, skipping the assignment only crashes."""
    if isinstance(target.node, cst.Name):
        return last_binding(target) is not None
    is_attribute = isinstance(target.node, cst.Attribute)
    return not (is_attribute and function_name(target) in _CONSTRUCTORS)


def _is_whole_branch(statement: Site) -> bool:
    """Whether the statement is all that an `if` without `else` does. `condition` already skips that."""
    block = statement.parent
    if block and isinstance(block.node, cst.SimpleStatementLine) and len(block.children) == 1:
        block = block.parent
    branch = block.parent_node if block and len(block.children) == 1 else None
    return isinstance(branch, cst.If) and branch.orelse is None


def _changes_nothing(value: Site, target: Site) -> bool:
    """Whether this is `x = cast(T, x)`, or only moves `x` to a device or into other memory."""
    calls = chain(value)
    if calls and calls[0].full == "typing.cast":
        return code(calls[0].arguments[-1]) == code(target) if calls[0].arguments else False
    if not calls or not calls[-1].receiver or code(calls[-1].receiver) != code(target):
        return False
    return all(
        call.name in _MOVES or (call.name == "to" and all("device" in label(each) for each in call.arguments))
        for call in calls
    )
