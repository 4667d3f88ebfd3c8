"""Reductions over the wrong axis, or that lose it."""

from collections.abc import Iterator

import libcst as cst

from mutascope.mutate.declaration import Edit
from mutascope.mutate.ml.arguments import add, default_of
from mutascope.mutate.ml.calls import Call, array_call, call_at, called, consumer, makers
from mutascope.mutate.ml.declaring import CALLS, ml_operator
from mutascope.mutate.ml.rewrite import UNARY, flip, replace
from mutascope.mutate.ml.syntax import (
    constant,
    integer,
    items,
    label,
    occurrences,
    sign,
    start,
    targets,
    vocabulary,
    words,
)
from mutascope.mutate.names import is_own_attribute, scope_of
from mutascope.mutate.tree import Site

SOFTMAXES = vocabulary("softmax log_softmax softmin")
_REDUCTIONS = vocabulary("""
    sum mean prod amax amin max min argmax argmin std var logsumexp any all median nansum nanmean nanstd
    nanvar nanmax nanmin nanmedian count_nonzero std_mean var_mean average ptp
""")
#: Where the axis stands among the positional arguments.
_POSITIONS: dict[str, int | None] = {
    **dict.fromkeys(SOFTMAXES | _REDUCTIONS, 1),
    **dict.fromkeys(vocabulary("cumsum cumprod cummax cummin logcumsumexp sort argsort standardize"), 1),
    **dict.fromkeys(vocabulary("norm vector_norm normalize topk cosine_similarity quantile percentile"), 2),
    **dict.fromkeys(vocabulary("Softmax LogSoftmax Softmin CosineSimilarity"), 0),
    **dict.fromkeys(vocabulary("gumbel_softmax aminmax diff"), None),
}
_AXIS_WORDS = vocabulary("dim dims axis axes")


def axis_of(call: Call) -> Site | None:
    if named := call.argument(None, "dim", "axis"):
        return named
    is_elementwise = call.name in ("max", "min") and call.full.startswith("jax.lax.")
    axis = None if is_elementwise else call.argument(_POSITIONS.get(call.name))
    if axis and (integer(axis) is not None or items(axis) or words(axis) & _AXIS_WORDS):
        return axis
    return None


@ml_operator(
    "change-axis",
    "shapes",
    "A softmax or a reduction runs over the wrong axis.",
    CALLS,
    ("F.softmax(x, dim=-1)", "F.softmax(x, dim=-2)"),
    ("x.sum(1)", "x.sum(0)"),
    ("np.mean(x, axis=(1, 2))", "np.mean(x, axis=(0, 2))"),
    ("torch.cumsum(x, self.dim)", "torch.cumsum(x, 0)"),
    ("jax.nn.softmax(x)", "jax.nn.softmax(x, axis=0)"),
)
def _change_axis(site: Site) -> Iterator[Edit]:
    if not (call := array_call(site, *_POSITIONS)) or (call.subject and _is_flat(call.subject)):
        return
    if not (axis := axis_of(call)):
        if call.name in SOFTMAXES and call.library == "jax" and len(call.operands) == 1:
            yield from add(call, "axis=0")
        elif call.full == "torch.nn.functional.normalize" and len(call.operands) < 3:
            yield from add(call, "dim=0")
    elif (value := integer(axis)) is not None:
        if not (value in (0, -1) and call.subject and _is_vector(call.subject)):
            yield _renumber(
                axis, 1 if value == 0 else -2 if value == -1 else value - (1 if value > 0 else -1)
            )
    elif listed := items(axis):
        values = [value for each in listed if (value := integer(each)) is not None]
        if len(values) == len(listed):
            step = -1 if min(values) < 0 else 1
            # Below the highest axis, any is sure to exist.
            free = [each for each in range(min(step, 0), max(values, key=abs), step) if each not in values]
            yield _renumber(listed[0], free[-1] if free else max(values, key=abs) + step)
    elif not constant(axis) and label(axis) and not words(axis) & {"dims", "axes"}:
        default = default_of(axis)
        yield replace(axis, "-1" if default and integer(default) == 0 else "0")


def _renumber(axis: Site, value: int) -> Edit:
    if isinstance(axis.node, cst.UnaryOperation) and value < 0:
        return replace(axis.child("expression"), str(-value))
    return replace(axis, str(value), UNARY)


def _is_flat(site: Site) -> bool:
    """It has one axis, so there is no other."""
    call = called(site, "flatten", "ravel", "view", "reshape")
    return (
        call is not None
        and [integer(each) for each in call.operands[1:]] in ([], [-1])
        and (not call.keywords and (call.name != "flatten" or len(call.operands) == 1))
    )


def _is_vector(site: Site) -> bool:
    made = [call.site for call in makers(site)] or [site]
    return all(_is_flat(each) or called(each, "arange", "linspace", "bincount") for each in made)


@ml_operator(
    "drop-keepdim",
    "shapes",
    "A reduction loses its axis, so that the result broadcasts along another.",
    CALLS,
    ("x - x.mean(-1, keepdim=True)", "x - x.mean(-1, keepdim=False)"),
    ("x / torch.sum(x, 1, True)", "x / torch.sum(x, 1, False)"),
    ("x - jnp.max(x, axis=1, keepdims=True)", "x - jnp.max(x, axis=1, keepdims=False)"),
)
def _drop_keepdim(site: Site) -> Iterator[Edit]:
    if not (call := call_at(site)) or not call.is_on_arrays:
        return
    flag, axis = call.argument(None, "keepdim", "keepdims"), axis_of(call)
    if not flag and axis and axis in call.operands and (call.name in _REDUCTIONS or "norm" in call.name):
        flag = call.argument(call.operands.index(axis) + (2 if call.name.startswith(("std", "var")) else 1))
    if not flag or constant(flag) != "True" or "out" in call.keywords:
        return
    # Broadcasting puts leading axes back.
    is_leading = integer(axis) == 0 if axis else len(call.operands) == 1
    if not (is_leading and sign(site.parent)) and not _needs_its_rank(site):
        yield flip(flag)


def _needs_its_rank(site: Site) -> bool:
    """It goes into a layer, is expanded or is joined to others, and none of them broadcasts."""
    named = [each for each in targets(site.parent) if isinstance(each.node, cst.Name)]
    uses = [
        site,
        *(use for name in named for use in occurrences(scope_of(site), name) if start(use) > start(site)),
    ]
    if (
        isinstance(site.parent_node, cst.Element)
        and site.parent
        and site.parent.parent
        and consumer(site.parent.parent)
    ):
        return True
    users = filter(None, map(consumer, uses))
    return any(is_own_attribute(user.site.child("func")) or "expand" in user.name for user in users)
