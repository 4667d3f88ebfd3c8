"""Axes that end up in the wrong order."""

import re
from collections.abc import Iterator

import libcst as cst

from mutascope.mutate.declaration import Edit
from mutascope.mutate.ml.arguments import bypass, requote
from mutascope.mutate.ml.calls import Call, array_call, called, consumer
from mutascope.mutate.ml.declaring import ml_operator
from mutascope.mutate.ml.rewrite import keep, replace, swap
from mutascope.mutate.ml.syntax import code, integer, items, label, sides, sign, string
from mutascope.mutate.ml.values import has_tables, is_array, may_be_array
from mutascope.mutate.names import full_name
from mutascope.mutate.tree import Site

_GROUP = re.compile(r"\((\w+) +(\w+)")


@ml_operator(
    "transpose-axes",
    "shapes",
    "The wrong axes are exchanged, which equal sizes or a later reshape hide.",
    (cst.Call, cst.Attribute),
    ("x.transpose(1, 2).reshape(b, -1)", "x.transpose(0, 2).reshape(b, -1)"),
    ("x.permute(0, 2, 1, 3)", "x.permute(0, 2, 3, 1)"),
    ("np.transpose(x, (2, 0, 1))", "np.transpose(x, (2, 1, 0))"),
    ("y = jnp.swapaxes(x, -1, -2)", "y = x"),
    ("x @ weight.T", "x @ weight"),
    ('einops.rearrange(x, "b h d -> b (h d)")', 'einops.rearrange(x, "b h d -> b (d h)")'),
)
def _transpose_axes(site: Site) -> Iterator[Edit]:
    if isinstance(site.node, cst.Attribute):
        owner = site.child("value")
        if site.node.attr.value not in ("T", "mT") or site.field == "target" or _meets_itself(owner, site):
            return
        is_plain = may_be_array(owner) and not full_name(owner) and label(owner) not in ("self", "cls")
        if is_array(owner) or (is_plain and (_factors(site) or not has_tables(site.tree.root))):
            yield keep(site, owner)
    elif call := called(site, "rearrange", "Rearrange", "repeat"):
        yield from _regroup(call)
    elif call := array_call(site, "transpose", "permute", "swapaxes", "swapdims", "moveaxis", "movedim", "t"):
        yield from _reorder(call)


def _factors(site: Site) -> tuple[Site, ...]:
    """Of the matrix product that it is in."""
    if site.parent and sign(site.parent) == "@":
        return sides(site.parent)
    product = consumer(site)
    return product.operands if product and product.name in ("matmul", "mm", "bmm", "dot") else ()


def _meets_itself(matrix: Site, transposed: Site) -> bool:
    """As in `a @ a.T` and `u @ v.T`, which are written for matrices that are not square."""
    others = [each for each in _factors(transposed) if each is not transposed]
    return any(code(each) == code(matrix) or {label(each), label(matrix)} == {"u", "v"} for each in others)


def _reorder(call: Call) -> Iterator[Edit]:
    named = ("dims", "axes", "dim0", "dim1", "axis1", "axis2", "source", "destination", "permutation")
    axes = [*call.operands[1:], *(value for name, value in call.keywords.items() if name in named)]
    axes = items(axes[0]) or axes if len(axes) == 1 else axes
    if not call.subject or call.is_open:
        return
    values = [value for each in axes if (value := integer(each)) is not None]
    if len(axes) > 2 and call.name in ("transpose", "permute"):
        yield swap(axes[-2], axes[-1])
    elif len(values) == len(axes) == 2 and min(values) >= 0 and max(values) > 1:
        lower = min(axes, key=lambda each: integer(each) or 0)
        yield replace(lower, str(max(set(range(max(values))) - set(values))))
    elif len(axes) != 1 and not _meets_itself(call.subject, call.site):
        yield from bypass(call)


def _regroup(call: Call) -> Iterator[Edit]:
    patterns = [each for each in call.operands[:2] if "->" in (string(each) or "")]
    if call.full.startswith("einops") and patterns and (pattern := string(patterns[0])):
        groups = [group for group in _GROUP.finditer(pattern) if "1" not in group.groups()]
        if groups:
            low, high = groups[-1].span()
            yield requote(patterns[0], f"{pattern[:low]}({groups[-1][2]} {groups[-1][1]}{pattern[high:]}")
