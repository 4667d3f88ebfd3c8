"""The small constant that keeps a division, a root or a logarithm finite."""

import re
from collections.abc import Iterator

import libcst as cst

from mutascope.mutate.declaration import Edit
from mutascope.mutate.ml.arguments import bypass
from mutascope.mutate.ml.calls import array_call, call_at, called, chain, makers
from mutascope.mutate.ml.declaring import ARITHMETIC, ml_operator
from mutascope.mutate.ml.rewrite import LOOSE, PRODUCT, SUM, extend, keep, level, offset, replace, skip, text
from mutascope.mutate.ml.syntax import constant, number, sides, sign, stands_alone, vocabulary, words
from mutascope.mutate.ml.values import Kind, kind
from mutascope.mutate.tree import Site

_NAMES = vocabulary("eps epsilon tiny")
_ROOTS = ("sqrt", "sqrt_", "rsqrt", "rsqrt_", "log", "log_", "log2", "log10")
_FLOORS = (
    "clamp",
    "clamp_",
    "clamp_min",
    "clamp_min_",
    "clip",
    "clip_",
    "maximum",
    "max",
    "_foreach_clamp_min_",
)


def is_epsilon(site: Site) -> bool:
    if (value := number(site)) is not None:
        return 0 < value <= 1e-4
    # Samplers call their noise `eps`.
    is_noise = any(re.search("rand|normal|sample|model|net", call.name) for call in makers(site))
    return bool(words(site) & _NAMES) and not is_noise and kind(site) is not Kind.OTHER


def _guarded(site: Site) -> tuple[Site, Site] | None:
    """The value and the epsilon of `v + eps` or `v.add(eps)`."""
    if sign(site) == "+":
        pair = sides(site)
    elif (call := array_call(site, "add", "add_", "_foreach_add", "_foreach_add_")) and len(
        call.operands
    ) == 2:
        pair = call.operands[0], call.operands[1]
    else:
        return None
    found = [
        (a, b) for a, b in (pair, pair[::-1]) if is_epsilon(b) and number(a) is None and not is_epsilon(a)
    ]
    return found[0] if found else None


@ml_operator(
    "drop-epsilon",
    "numerics",
    "Nothing keeps a denominator or a logarithm away from zero.",
    ARITHMETIC,
    ("x / (x.norm() + eps)", "x / x.norm()"),
    ("np.log(p + 1e-8)", "np.log(p)"),
    ('v.sqrt().add_(group["eps"]).neg()', "v.sqrt().neg()"),
    ("x / norm.clamp(min=self.eps)", "x / norm"),
    ("x / jnp.maximum(norm, eps)", "x / norm"),
)
def _drop_epsilon(site: Site) -> Iterator[Edit]:
    call = call_at(site)
    if sign(site) == "+=" and is_epsilon(site.child("value")):
        yield skip(site)
    elif isinstance(site.parent_node, (cst.Comparison, cst.ComparisonTarget)):  # a tolerance
        return
    elif found := _guarded(site):
        yield from bypass(call) if call and stands_alone(site) else [keep(site, found[0])]
    elif call and call.name in _FLOORS and (call.is_on_arrays or call.full == "builtins.max"):
        floor, ceiling = call.argument(1, "min", "a_min"), call.argument(2, "max", "a_max")
        if not floor or not call.subject:
            return
        if (
            is_epsilon(floor)
            and ceiling
            and not any(map(is_epsilon, ceiling.walk()))
            and constant(ceiling) != "None"
        ):
            yield replace(floor, "0.0")
        elif is_epsilon(floor):
            yield from bypass(call)
        elif call.name in ("maximum", "max") and is_epsilon(call.subject):
            yield keep(site, floor)


def _under_root(site: Site) -> Site | None:
    if sign(site) == "**":
        return sides(site)[0] if number(sides(site)[1]) in (0.5, -0.5) else None
    call = called(site, *_ROOTS)
    is_known = call and (call.is_on_arrays or call.full.startswith("math.")) and len(call.operands) == 1
    return call.operands[0] if call and is_known else None


@ml_operator(
    "move-epsilon",
    "numerics",
    "The epsilon is on the wrong side of a root, a logarithm or a division.",
    (cst.BinaryOperation, cst.Call),
    ("d = torch.sqrt(v) + eps", "d = torch.sqrt(v + eps)"),
    ("m / jnp.sqrt(v + eps)", "m / (jnp.sqrt(v) + eps)"),
    ("d = v.sqrt().add_(eps)", "d = v.add(eps).sqrt()"),
    ("x / (np.std(x) + eps)", "x / np.std(x) + eps"),
)
def _move_epsilon(site: Site) -> Iterator[Edit]:
    if stands_alone(site) and call_at(site):
        return
    if (inner := _under_root(site)) and (found := _guarded(inner)):
        yield from _outwards(site, inner, *found)
    elif sign(site) == "/" and (found := _guarded(sides(site)[1])):
        if not any(map(_under_root, [found[0], *(call.site for call in chain(found[0]))])):
            yield from _outwards(site, sides(site)[1], *found)
    elif found := _guarded(site):
        yield from _inwards(site, *found)


def _outwards(site: Site, inner: Site, value: Site, epsilon: Site) -> Iterator[Edit]:
    yield replace(site, f"{_with(site, keep(inner, value))} + {text(epsilon, PRODUCT)}", SUM)


def _inwards(site: Site, value: Site, epsilon: Site) -> Iterator[Edit]:
    """The root may be scaled first, as in Adam's `v.sqrt() / correction + eps`."""
    root = value
    while not (inner := _under_root(root)):
        call = called(root, "div", "div_", "mul", "mul_")
        if sign(root) not in ("/", "*") and not (call and call.receiver):
            return
        root = call.operands[0] if call else sides(root)[0]
    if call_at(site) and site.children[0].each("value") == [value] and called(root, *_ROOTS):
        change = extend(inner, f".add({text(epsilon, LOOSE)})")
    else:
        change = offset(inner, f"+ {text(epsilon, PRODUCT)}")
    yield replace(site, _with(value, change), level(value))


def _with(site: Site, edit: Edit) -> str:
    """Its text after an edit within it."""
    (low, high), source = site.tree.span(site.node), site.tree.source.text
    return source[low : edit.span[0]] + edit.replacement + source[edit.span[1] : high]
