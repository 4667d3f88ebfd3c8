"""Repeating the whole against repeating each element."""

from collections.abc import Iterator

import libcst as cst

from mutascope.mutate.declaration import Edit
from mutascope.mutate.ml.calls import Call, array_call, call_at, called
from mutascope.mutate.ml.declaring import CALLS, ml_operator
from mutascope.mutate.ml.flow import last_binding
from mutascope.mutate.ml.rewrite import ATOM, LOOSE, UNARY, replace, text
from mutascope.mutate.ml.syntax import constant, integer, items, label, words
from mutascope.mutate.ml.values import Kind, kind
from mutascope.mutate.names import spelling
from mutascope.mutate.tree import Site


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
    if (
        not call
        or not (subject := call.argument(0, "input", "a", "A"))
        or call.is_open
        or _has_new_axis(subject)
    ):
        return
    dialect = call.dialect
    if call.receiver and call.name == "repeat" and not call.keywords:
        # NumPy's method takes a count and an axis, so a longer list is torch's.
        dialect = "torch" if len(call.operands) > (3 if dialect else 2) else dialect
    if call.name == "tile" or (call.name == "repeat" and dialect == "torch"):
        yield from _interleaved(call, subject, dialect)
    elif dialect and (count := call.argument(1, "repeats")) and _is_count(count):
        yield from _tiled(call, subject, count, dialect)


def _is_count(site: Site) -> bool:
    if any(isinstance(inner.node, (cst.List, cst.Tuple)) for inner in site.walk()):
        return False
    is_plural = words(site) & {"counts", "lengths", "durations", "sizes", "reps", "shape"}
    is_many = is_plural and kind(site) is not Kind.NUMBER and not words(site) & {"n", "num"}
    return kind(site) in (Kind.NUMBER, Kind.UNKNOWN) and not is_many and integer(site) != 1


def _has_new_axis(site: Site) -> bool:
    """Along an axis of size 1, both ways give the same."""
    if isinstance(site.node, cst.Name) and (binding := last_binding(site)) and binding.value:
        return _has_new_axis(binding.value)
    if isinstance(site.node, cst.Subscript):
        return any(constant(inner) == "None" or label(inner) == "newaxis" for inner in site.walk())
    call = call_at(site)
    is_shaped = call and call.name in ("view", "reshape") and 1 in map(integer, call.operands[1:])
    return bool(is_shaped or called(site, "unsqueeze", "expand_dims"))


def _interleaved(call: Call, subject: Site, dialect: str) -> Iterator[Edit]:
    counts = [
        *call.operands[1:],
        *(call.keywords[name] for name in ("reps", "dims") if name in call.keywords),
    ]
    counts = items(counts[0]) or counts if len(counts) == 1 else counts
    many = [each for each in counts if integer(each) != 1]
    if len(many) != 1 or not _is_count(many[0]):
        return
    count, axis = text(many[0], LOOSE), counts.index(many[0]) - len(counts)
    if dialect == "torch":
        yield replace(call.site, f"{text(subject, ATOM)}.repeat_interleave({count}, dim={axis})")
    elif repeat := _function(call, "repeat", dialect):
        yield replace(call.site, f"{repeat}({text(subject, LOOSE)}, {count}, axis={axis})")


def _tiled(call: Call, subject: Site, count: Site, dialect: str) -> Iterator[Edit]:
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
        yield replace(
            call.site, f"{join}({copies}, {'dim' if dialect == 'torch' else 'axis'}={text(axis, LOOSE)})"
        )
    elif not axis and (tile := _function(call, "tile", dialect)) and kind(subject) is not Kind.NUMBER:
        yield replace(call.site, f"{tile}({text(subject, LOOSE)}, {times}).ravel()")


def _function(call: Call, name: str, dialect: str) -> str:
    module = call.full.rpartition(".")[0] or {"jax": "jax.numpy"}.get(dialect, dialect)
    return spelling(call.site, f"{module}.{name}")
