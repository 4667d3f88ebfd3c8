"""Operators that reduce, transpose or repeat along the wrong axis."""

import re
from collections.abc import Iterator

import libcst as cst

from mutascope.mutate.names import is_own_attribute, scope_of, spelling
from mutascope.mutate.operators import Edit, full_name
from mutascope.mutate.tree import Site
from mutascope.text import vocabulary

from ..analysis.calls import CallSite, array_call, call_at, called, consumer, makers
from ..analysis.flow import last_binding
from ..analysis.kinds import ValueKind, has_tables, is_array, kind, may_be_array
from ..analysis.nodes import code, constant, integer, items, occurrences, sides, sign, start, string, targets
from ..analysis.words import label, words
from ..call_edits import add, bypass, default_of, requote
from ..edits import ATOM, LOOSE, UNARY, flip, keep, replace, swap, text
from .decorator import CALLS, ml_operator

SOFTMAXES = vocabulary("softmax log_softmax softmin")
_REDUCTIONS = vocabulary("""
    sum mean prod amax amin max min argmax argmin std var logsumexp any all median nansum nanmean nanstd
    nanvar nanmax nanmin nanmedian count_nonzero std_mean var_mean average ptp
""")
#: The position of the axis among each function's positional arguments.
_POSITIONS: dict[str, int | None] = {
    **dict.fromkeys(SOFTMAXES | _REDUCTIONS, 1),
    **dict.fromkeys(vocabulary("cumsum cumprod cummax cummin logcumsumexp sort argsort standardize"), 1),
    **dict.fromkeys(vocabulary("norm vector_norm normalize topk cosine_similarity quantile percentile"), 2),
    **dict.fromkeys(vocabulary("Softmax LogSoftmax Softmin CosineSimilarity"), 0),
    **dict.fromkeys(vocabulary("gumbel_softmax aminmax diff"), None),
}
_AXIS_WORDS = vocabulary("dim dims axis axes")


def axis_of(call: CallSite) -> Site | None:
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
    call = array_call(site, *_POSITIONS)
    if not call or (call.subject and _is_flat(call.subject)):
        return
    if not (axis := axis_of(call)):
        if call.name in SOFTMAXES and call.library == "jax" and len(call.operands) == 1:
            yield from add(call, "axis=0")
        elif call.full == "torch.nn.functional.normalize" and len(call.operands) < 3:
            yield from add(call, "dim=0")
    elif (value := integer(axis)) is not None:
        if not (value in (0, -1) and call.subject and _is_vector(call.subject)):
            yield _renumber(axis, {0: 1, -1: -2}.get(value, value - 1 if value > 0 else value + 1))
    elif listed := items(axis):
        values = [value for value in map(integer, listed) if value is not None]
        if len(values) == len(listed):
            step = -1 if min(values) < 0 else 1
            # Prefer an unused axis below the highest listed one, since it is sure to exist.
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
    """Whether the value was just flattened, and so has no other axis."""
    call = called(site, "flatten", "ravel", "view", "reshape")
    if not call or call.keywords:
        return False
    sizes = [integer(each) for each in call.operands[1:]]
    return sizes in ([], [-1]) and (call.name != "flatten" or len(call.operands) == 1)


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
    call = call_at(site)
    if not call or not call.is_on_arrays:
        return
    flag, axis = call.argument(None, "keepdim", "keepdims"), axis_of(call)
    if not flag and axis and axis in call.operands and (call.name in _REDUCTIONS or "norm" in call.name):
        flag = call.argument(call.operands.index(axis) + (2 if call.name.startswith(("std", "var")) else 1))
    if not flag or constant(flag) != "True" or "out" in call.keywords:
        return
    # Dropping a leading axis changes nothing in arithmetic, since broadcasting restores it.
    is_leading = integer(axis) == 0 if axis else len(call.operands) == 1
    if not (is_leading and sign(site.parent)) and not _needs_its_rank(site):
        yield flip(flag)


def _needs_its_rank(site: Site) -> bool:
    """Whether the result goes into a layer, `expand` or a concatenation, where a lost axis would crash."""
    element = site.parent
    if element and isinstance(element.node, cst.Element) and element.parent and consumer(element.parent):
        return True
    named = [each for each in targets(site.parent) if isinstance(each.node, cst.Name)]
    later = (use for name in named for use in occurrences(scope_of(site), name) if start(use) > start(site))
    users = filter(None, map(consumer, (site, *later)))
    return any(is_own_attribute(user.site.child("func")) or "expand" in user.name for user in users)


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
    """Returns the factors of the matrix product that the site is in."""
    if site.parent and sign(site.parent) == "@":
        return sides(site.parent)
    product = consumer(site)
    return product.operands if product and product.name in ("matmul", "mm", "bmm", "dot") else ()


def _meets_itself(matrix: Site, transposed: Site) -> bool:
    """Whether this is `a @ a.T` or `u @ v.T`. These are rarely square, so dropping `.T` would only crash."""
    others = [each for each in _factors(transposed) if each is not transposed]
    return any(code(each) == code(matrix) or {label(each), label(matrix)} == {"u", "v"} for each in others)


def _listed(call: CallSite, *keywords: str) -> list[Site]:
    """Returns the axes or counts of a call, which may be separate arguments or one tuple."""
    given = [*call.operands[1:], *(value for name, value in call.keywords.items() if name in keywords)]
    return items(given[0]) or given if len(given) == 1 else given


def _reorder(call: CallSite) -> Iterator[Edit]:
    named = ("dims", "axes", "dim0", "dim1", "axis1", "axis2", "source", "destination", "permutation")
    axes = _listed(call, *named)
    if not call.subject or call.is_open:
        return
    values = [value for value in map(integer, axes) if value is not None]
    if len(axes) > 2 and call.name in ("transpose", "permute"):
        yield swap(axes[-2], axes[-1])
    elif len(values) == len(axes) == 2 and min(values) >= 0 and max(values) > 1:
        lower = min(axes, key=lambda each: integer(each) or 0)
        yield replace(lower, str(max(set(range(max(values))) - set(values))))
    elif len(axes) != 1 and not _meets_itself(call.subject, call.site):
        yield from bypass(call)


def _regroup(call: CallSite) -> Iterator[Edit]:
    patterns = [each for each in call.operands[:2] if "->" in (string(each) or "")]
    if call.full.startswith("einops") and patterns and (pattern := string(patterns[0])):
        groups = [group for group in _GROUP.finditer(pattern) if "1" not in group.groups()]
        if groups:
            low, high = groups[-1].span()
            yield requote(patterns[0], f"{pattern[:low]}({groups[-1][2]} {groups[-1][1]}{pattern[high:]}")


@ml_operator(
    "swap-repeat",
    "shapes",
    "Copies come as a b a b where they should come as a a b b, or the reverse.",
    CALLS,
    ("x.repeat(n, 1)", "x.repeat_interleave(n, dim=-2)"),
    ("x.repeat_interleave(n, dim=-1)", "x.tile(n)"),
    ("x.repeat_interleave(n, dim=1)", "x.repeat(1, n, *[1] * (x.dim() - 2))"),
    ("np.repeat(x, n, axis=0)", "np.concatenate([x] * n, axis=0)"),
    ("jnp.tile(x, (1, n))", "jnp.repeat(x, n, axis=-1)"),
)
def _swap_repeat(site: Site) -> Iterator[Edit]:
    call = array_call(site, "repeat", "tile", "repeat_interleave")
    subject = call.argument(0, "input", "a", "A") if call else None
    if not call or not subject or call.is_open or _has_new_axis(subject):
        return
    dialect = call.dialect
    if call.receiver and call.name == "repeat" and not call.keywords:
        # NumPy's `repeat` method takes only a count and an axis, so more arguments mean torch.
        dialect = "torch" if len(call.operands) > (3 if dialect else 2) else dialect
    if call.name == "tile" or (call.name == "repeat" and dialect == "torch"):
        yield from _interleaved(call, subject, dialect)
    elif dialect and (count := call.argument(1, "repeats")) and _is_count(count):
        yield from _tiled(call, subject, count, dialect)


def _is_count(site: Site) -> bool:
    if any(isinstance(inner.node, (cst.List, cst.Tuple)) for inner in site.walk()):
        return False
    is_plural = words(site) & {"counts", "lengths", "durations", "sizes", "reps", "shape"}
    is_many = is_plural and kind(site) is not ValueKind.NUMBER and not words(site) & {"n", "num"}
    return kind(site) in (ValueKind.NUMBER, ValueKind.UNKNOWN) and not is_many and integer(site) != 1


def _has_new_axis(site: Site) -> bool:
    """Whether an axis of size 1 was just added, along which tiling and interleaving are the same."""
    if (binding := last_binding(site)) and binding.value:
        return _has_new_axis(binding.value)
    if isinstance(site.node, cst.Subscript):
        return any(constant(inner) == "None" or label(inner) == "newaxis" for inner in site.walk())
    call = call_at(site)
    is_shaped = call and call.name in ("view", "reshape") and 1 in map(integer, call.operands[1:])
    return bool(is_shaped or called(site, "unsqueeze", "expand_dims"))


def _interleaved(call: CallSite, subject: Site, dialect: str) -> Iterator[Edit]:
    counts = _listed(call, "reps", "dims")
    many = [each for each in counts if integer(each) != 1]
    if len(many) != 1 or not _is_count(many[0]):
        return
    count, axis = text(many[0], LOOSE), counts.index(many[0]) - len(counts)
    if dialect == "torch":
        yield replace(call.site, f"{text(subject, ATOM)}.repeat_interleave({count}, dim={axis})")
    elif repeat := _function(call, "repeat", dialect):
        yield replace(call.site, f"{repeat}({text(subject, LOOSE)}, {count}, axis={axis})")


def _tiled(call: CallSite, subject: Site, count: Site, dialect: str) -> Iterator[Edit]:
    axis = call.argument(2, "dim", "axis")
    value, own, times = integer(axis) if axis else None, text(subject, ATOM), text(count, LOOSE)
    if dialect == "torch" and not axis:
        yield replace(call.site, f"{own}.flatten().repeat({times})")
    elif dialect == "torch" and value is not None and -8 < value < 0:
        yield replace(call.site, f"{own}.tile({times}{', 1' * (-value - 1)})")
    elif dialect == "torch" and value is not None and 0 <= value < 8 and label(subject):
        yield replace(call.site, f"{own}.repeat({'1, ' * value}{times}, *[1] * ({own}.dim() - {value + 1}))")
    elif axis and (join := _function(call, "cat" if dialect == "torch" else "concatenate", dialect)):
        copies = f"[{text(subject, LOOSE)}] * {text(count, UNARY)}"
        keyword = "dim" if dialect == "torch" else "axis"
        yield replace(call.site, f"{join}({copies}, {keyword}={text(axis, LOOSE)})")
    elif not axis and (tile := _function(call, "tile", dialect)) and kind(subject) is not ValueKind.NUMBER:
        yield replace(call.site, f"{tile}({text(subject, LOOSE)}, {times}).ravel()")


def _function(call: CallSite, name: str, dialect: str) -> str:
    module = call.full.rpartition(".")[0] or {"jax": "jax.numpy"}.get(dialect, dialect)
    return spelling(call.site, f"{module}.{name}")
