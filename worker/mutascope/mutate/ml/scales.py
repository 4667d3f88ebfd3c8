"""Factors that are missing or upside down."""

from collections.abc import Iterator

import libcst as cst

from mutascope.mutate.declaration import Edit
from mutascope.mutate.ml import lexicon
from mutascope.mutate.ml.arguments import add, bypass, rename
from mutascope.mutate.ml.calls import array_call, call_at, called, origin
from mutascope.mutate.ml.declaring import ARITHMETIC, ml_operator
from mutascope.mutate.ml.flow import last_binding
from mutascope.mutate.ml.rewrite import PRODUCT, UNARY, keep, replace, skip, text
from mutascope.mutate.ml.syntax import (
    all_words,
    context_words,
    label,
    number,
    sides,
    sign,
    split,
    stands_alone,
    statement_of,
    vocabulary,
    words,
)
from mutascope.mutate.ml.values import Kind, is_array, kind
from mutascope.mutate.names import enclosing
from mutascope.mutate.tree import Site

_NAMES = vocabulary("scale scaling scales temperature temp tau multiplier gain factor")
_INVERSES = {"*": "/", "/": "*", "*=": "/=", "/=": "*="}
_CALLS = {"mul": "div", "mul_": "div_", "multiply": "divide", "_foreach_mul_": "_foreach_div_"}
_CALLS |= {inverse: name for name, inverse in _CALLS.items()}
_PRODUCTS = ("matmul", "bmm", "einsum", "dot", "mm", "dot_general")
_ATTENTIONS = ("scaled_dot_product_attention", "flex_attention", "dot_product_attention")


def factors(site: Site) -> Iterator[tuple[Site, Site]]:
    """Each way to read a product or a quotient as a value and its factor."""
    if sign(site) in _INVERSES:
        yield sides(site)
        if sign(site) == "*":
            yield sides(site)[::-1]
    elif (call := array_call(site, *_CALLS)) and len(call.operands) == 2 and not call.keywords:
        yield call.operands[0], call.operands[1]


def without_factor(site: Site, value: Site) -> Iterator[Edit]:
    if isinstance(site.node, cst.AugAssign):
        yield skip(site)
    elif call := call_at(site):
        yield from bypass(call)
    else:
        yield keep(site, value)


def _is_root_of_size(site: Site) -> bool:
    """As in `sqrt(d)`, `d ** -0.5` and `1 / sqrt(d)`."""
    if sign(site) == "/" and number(sides(site)[0]) == 1:
        return _is_root_of_size(sides(site)[1])
    if sign(site) == "**":
        base = sides(site)[0] if number(sides(site)[1]) in (0.5, -0.5) else None
    else:
        base = (
            call.subject if (call := called(origin(site), "sqrt", "rsqrt") or called(site, "sqrt")) else None
        )
    if base and sign(base) in ("+", "-"):
        return False
    return base is not None and bool(
        all_words(base) & {"d", "n", "dk", "dim", "size", "shape", "depth", "features", "channels"}
    )


def _is_scale(site: Site) -> bool:
    if sign(site) == "/" and number(sides(site)[0]) == 1:
        return _is_scale(sides(site)[1])
    named = [word for word in split(label(site)) if not word.isdigit()]
    is_named = bool(named) and (named[-1] in _NAMES or named[-2:] == ["world", "size"]) and "log" not in named
    is_named = is_named or called(site, "get_world_size", "get_scale") is not None
    return (is_named and kind(site) is not Kind.OTHER) or _is_root_of_size(site)


def _scaled(site: Site) -> Site | None:
    """The value that a scale is applied to. Sizes that are multiplied up are not."""
    for value, factor in factors(site):
        if number(value) == 1 and sign(site.parent) == "*":  # it is the factor of that product
            continue
        is_size = (words(value) & lexicon.SIZE_WORDS and not is_array(value)) or kind(value) is Kind.OTHER
        is_index = any(isinstance(outer.node, (cst.Index, cst.Slice)) for outer, _ in site.upwards())
        is_count = words(factor) & {"world", "factor", "multiplier"} and not is_array(value)
        is_count = is_count and not all_words(statement_of(site)) & {"lr", "scale", "loss", "grad"}
        if _is_scale(factor) and not is_size and not is_index and not is_count:
            return value
    return None


@ml_operator(
    "invert-scale",
    "numerics",
    "A value is multiplied by a scale that it should be divided by, or the reverse.",
    ARITHMETIC,
    ("(logits / temperature).softmax(-1)", "(logits * temperature).softmax(-1)"),
    ("grad.mul_(self.loss_scale)", "grad.div_(self.loss_scale)"),
    ("np.divide(x, scale)", "np.multiply(x, scale)"),
)
def _invert_scale(site: Site) -> Iterator[Edit]:
    if not (value := _scaled(site)) or _attention_scores(site):
        return
    if call := call_at(site):
        yield from rename(call, _CALLS[call.name])
    elif value is sides(site)[0]:
        yield Edit(site.tree.span(site.child("operator").node), _INVERSES[sign(site)])
    else:
        yield replace(site, f"{text(value, PRODUCT)} / {text(sides(site)[0], UNARY)}", PRODUCT)


@ml_operator(
    "drop-scale",
    "numerics",
    "A scale, a temperature or the number of ranks is not applied.",
    ARITHMETIC,
    ("(logits / temperature).softmax(-1)", "logits.softmax(-1)"),
    ("grad /= dist.get_world_size()", "pass"),
    ("x = jnp.sqrt(d_model) * x", "x = x"),
    ("scaler.scale(loss).backward()", "loss.backward()"),
)
def _drop_scale(site: Site) -> Iterator[Edit]:
    if (call := called(site, "scale")) and call.receiver and "scaler" in words(call.receiver):
        yield from (keep(site, loss) for loss in call.operands[1:2] if not stands_alone(site))
    elif (value := _scaled(site)) and number(value) is None and not _attention_scores(site):
        yield from without_factor(site, value)


def _attention_scores(site: Site) -> Site | None:
    """The queries or the scores, where this scales them."""
    for value, factor in factors(site):
        if not _is_scale(factor) or "factor" in words(factor):
            continue
        around = all_words(enclosing(site, cst.FunctionDef) or statement_of(site))
        is_named_so = around & {"attention", "attn", "softmax"} and around & {"q", "query", "queries", "qk"}
        is_attention = is_named_so or {"q", "k"} <= around or {"query", "key"} <= around
        binding = last_binding(value) if isinstance(value.node, cst.Name) else None
        made = (binding and binding.value) or value
        is_product = any(sign(inner) == "@" or called(inner, *_PRODUCTS) for inner in made.walk())
        is_named = all_words(value) & {
            "q",
            "query",
            "queries",
            "scores",
            "attn",
            "logits",
            "dots",
            "sim",
            "qk",
        }
        is_classic = _is_root_of_size(factor) and (is_product or all_words(value) & {"scores", "attn", "q"})
        if is_classic or (
            (is_attention or context_words(site) & {"attention", "attn"}) and (is_product or is_named)
        ):
            return value
    return None


@ml_operator(
    "drop-attention-scale",
    "layers",
    "Attention scores are not divided by the root of the head size.",
    ARITHMETIC,
    ("q @ k.transpose(-2, -1) / math.sqrt(d)", "q @ k.transpose(-2, -1)"),
    ('jnp.einsum("id,jd->ij", q * self.scale, k)', 'jnp.einsum("id,jd->ij", q, k)'),
    ("F.scaled_dot_product_attention(q, k, v)", "F.scaled_dot_product_attention(q, k, v, scale=1.0)"),
)
def _drop_attention_scale(site: Site) -> Iterator[Edit]:
    if value := _attention_scores(site):
        yield from without_factor(site, value)
    elif (call := called(site, *_ATTENTIONS)) and call.full.startswith(("torch.", "jax.")):
        if not (scale := call.keywords.get("scale")):
            yield from add(call, "scale=1.0")
        elif number(scale) != 1:
            yield replace(scale, "1.0")
