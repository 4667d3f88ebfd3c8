"""Operators that drop or invert a factor: a scale, the decay of a moving average or a bias correction."""

import re
from collections.abc import Iterator

import libcst as cst

from mutascope.mutate.names import bindings
from mutascope.mutate.operators import Edit
from mutascope.mutate.tree import Site
from mutascope.syntax import queries
from mutascope.text import vocabulary

from ..analysis import array_names
from ..analysis.calls import array_call, call_at, called, consumer, origin
from ..analysis.flow import is_in_place, last_binding
from ..analysis.kinds import ValueKind, in_ml_file, is_array, kind
from ..analysis.nodes import complemented, number, occurrences, sides, sign, statement_of
from ..analysis.words import all_words, context_words, label, words
from ..call_edits import add, bypass, rename
from ..edits import PRODUCT, SUM, UNARY, keep, offset, replace, skip, swap, text
from .decorator import ARITHMETIC, ml_operator

_NAMES = vocabulary("scale scaling scales temperature temp tau multiplier gain factor")
_INVERSES = {"*": "/", "/": "*", "*=": "/=", "/=": "*="}
_CALLS = {"mul": "div", "mul_": "div_", "multiply": "divide", "_foreach_mul_": "_foreach_div_"}
_CALLS |= {inverse: name for name, inverse in _CALLS.items()}
_SCORE_WORDS = vocabulary("q query queries scores attn logits dots sim qk")
_PRODUCTS = ("matmul", "bmm", "einsum", "dot", "mm", "dot_general")
_ATTENTIONS = ("scaled_dot_product_attention", "flex_attention", "dot_product_attention")


def factors(site: Site) -> Iterator[tuple[Site, Site]]:
    """Yields each way to read a product or quotient as a value and its factor."""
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
    """Whether this is the root of a size, as in `sqrt(d)`, `d ** -0.5` and `1 / sqrt(d)`."""
    if sign(site) == "/" and number(sides(site)[0]) == 1:
        return _is_root_of_size(sides(site)[1])
    if sign(site) == "**":
        base = sides(site)[0] if number(sides(site)[1]) in (0.5, -0.5) else None
    else:
        call = called(origin(site), "sqrt", "rsqrt") or called(site, "sqrt")
        base = call.subject if call else None
    if not base or sign(base) in ("+", "-"):
        return False
    return bool(all_words(base) & {"d", "n", "dk", "dim", "size", "shape", "depth", "features", "channels"})


def _is_scale(site: Site) -> bool:
    if sign(site) == "/" and number(sides(site)[0]) == 1:
        return _is_scale(sides(site)[1])
    named = queries.words(label(site))
    is_named = bool(named) and (named[-1] in _NAMES or named[-2:] == ("world", "size")) and "log" not in named
    is_named = is_named or called(site, "get_world_size", "get_scale") is not None
    return (is_named and kind(site) is not ValueKind.OTHER) or _is_root_of_size(site)


def _scaled(site: Site) -> Site | None:
    """Returns the value that is multiplied or divided by a scale, unless it is a size or an index."""
    for value, factor in factors(site):
        # `1 / scale` is mutated as part of the enclosing product
        if number(value) == 1 and sign(site.parent) == "*":
            continue
        is_size = words(value) & array_names.SIZE_WORDS and not is_array(value)
        is_unscaled = is_size or kind(value) is ValueKind.OTHER or site.enclosing(cst.Index, cst.Slice)
        is_count = words(factor) & {"world", "factor", "multiplier"} and not is_array(value)
        is_count = is_count and not all_words(statement_of(site)) & {"lr", "scale", "loss", "grad"}
        if _is_scale(factor) and not is_unscaled and not is_count:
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
    value = _scaled(site)
    if not value or _attention_scores(site):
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
    call = called(site, "scale")
    if call and call.receiver and "scaler" in words(call.receiver):
        yield from (keep(site, loss) for loss in call.operands[1:2] if not site.stands_alone)
    elif (value := _scaled(site)) and number(value) is None and not _attention_scores(site):
        yield from without_factor(site, value)


def _attention_scores(site: Site) -> Site | None:
    """Returns the attention queries or scores, if this operation scales them."""
    for value, factor in factors(site):
        if not _is_scale(factor) or "factor" in words(factor):
            continue
        around = all_words(site.enclosing(cst.FunctionDef) or statement_of(site))
        is_named_so = around & {"attention", "attn", "softmax"} and around & {"q", "query", "queries", "qk"}
        is_attention = is_named_so or {"q", "k"} <= around or {"query", "key"} <= around
        binding = last_binding(value)
        made = (binding and binding.value) or value
        is_product = any(sign(inner) == "@" or called(inner, *_PRODUCTS) for inner in made.walk())
        is_named = all_words(value) & _SCORE_WORDS
        is_classic = _is_root_of_size(factor) and (is_product or all_words(value) & {"scores", "attn", "q"})
        is_attention = is_attention or context_words(site) & {"attention", "attn"}
        if is_classic or (is_attention and (is_product or is_named)):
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


_DECAY = re.compile(r"(\w*_)?(decay|momentum|rho|ema|tau|polyak|smoothing|b[123]|beta_?\d|betas)(_\w+)?")
#: These names mean a decay only in code that looks like a moving average.
_MAYBE_DECAY = re.compile(r"(\w*_)?(beta|alpha|gamma|mu|m|r|d|rate|factor)(_\w+)?")
_STEP_WORDS = vocabulary("step steps count t n iter iteration updates")
_CORRECTION = re.compile(r"bias_?corr(?!ected)\w*|debias\w*|bc\d?", re.IGNORECASE)


def _is_decay(site: Site) -> bool:
    name = label(site).lower()
    return bool(_DECAY.fullmatch(name)) and not re.search("weight_decay|lr_decay|label|buf", name)


def _is_weight(site: Site) -> bool:
    user = consumer(site)
    is_passed = user is not None and bool(re.fullmatch(r"(_foreach_)?(mul|add|addcmul|lerp)_?", user.name))
    return sign(site.parent) in ("*", "*=") or (is_passed and user is not None and user.subject is not site)


@ml_operator(
    "swap-decay",
    "numerics",
    "A moving average weighs the new value as it should weigh the old one.",
    (cst.BinaryOperation, cst.Call),
    ("decay * mean + (1 - decay) * x", "(1 - decay) * mean + decay * x"),
    ("m.mul_(beta1).add_(g, alpha=1 - beta1)", "m.mul_(1 - beta1).add_(g, alpha=beta1)"),
    ("ema.lerp_(p, 1 - self.decay)", "ema.lerp_(p, self.decay)"),
    ("optax.incremental_update(new, old, tau)", "optax.incremental_update(new, old, 1 - tau)"),
    anywhere=True,
)
def _swap_decay(site: Site) -> Iterator[Edit]:
    if call := call_at(site):
        is_lerp = re.fullmatch(r"(_foreach_)?lerp_?", call.name) and call.is_on_arrays
        is_optax = call.library == "jax" and re.search("incremental_update|update_moment", call.name)
        weight = call.argument(2, "weight", "step_size", "decay") if is_lerp or is_optax else None
        if weight and number(weight) != 0.5 and not complemented(weight):
            yield replace(weight, f"1 - {text(weight, PRODUCT)}", SUM)
        return
    decay = complemented(site)
    if not decay or not label(decay) or not _is_weight(site):
        return
    partners = [each for each in occurrences(statement_of(site), decay) if _is_weight(each)]
    user, is_maybe = consumer(site), bool(_MAYBE_DECAY.fullmatch(label(decay)))
    is_blended = user is not None and ("lerp" in user.name or (is_maybe and is_in_place(user)))
    if len(partners) == 1 and not _in_one_product(site, partners[0]):
        if _is_decay(decay) or (is_maybe and in_ml_file(site)):
            yield swap(site, partners[0])
    elif (_is_decay(decay) or is_blended) and in_ml_file(site):
        yield keep(site, decay)


def _in_one_product(one: Site, other: Site) -> bool:
    """Whether both are factors of the same product, so that swapping them changes nothing."""

    def top(site: Site) -> Site:
        return top(site.parent) if site.parent and sign(site.parent) == "*" else site

    return top(one) is top(other)


def _power(site: Site) -> tuple[Site, Site] | None:
    if sign(site) == "**":
        return sides(site)
    call = called(site, "pow", "power")
    return (call.operands[0], call.operands[1]) if call and len(call.operands) == 2 else None


def _step_of(site: Site) -> Site | None:
    """Returns `t` for `1 - beta ** t`."""
    term = complemented(site)
    if not term or not (power := _power(term)) or number(power[1]) is not None:
        return None
    base, step = power
    is_step = all_words(step) & _STEP_WORDS or "step" in words(step)
    is_maybe = _MAYBE_DECAY.fullmatch(label(base)) or (number(base) or 0) >= 0.5
    return step if _is_decay(base) or (is_step and is_maybe and in_ml_file(site)) else None


@ml_operator(
    "bias-correction",
    "numerics",
    "The correction of an average's first steps is missing, or counts its steps from the wrong start.",
    ARITHMETIC,
    ("m / (1 - beta1**step)", "m / 1"),
    ("m / (1 - beta1**step)", "m / (1 - beta1**(step + 1))"),
    ("m.div_(bias_correction1).neg()", "m.neg()"),
    ("optax.tree.bias_correction(mu, b1, count)", "mu"),
    anywhere=True,
)
def _bias_correction(site: Site) -> Iterator[Edit]:
    call = call_at(site)
    if step := _step_of(site):
        yield keep(site, sides(site)[0], "dropped")
        yield offset(step, "+ 1", "late")
    elif call and call.name.endswith("bias_correction") and len(call.arguments) == 3 and in_ml_file(site):
        yield keep(site, call.arguments[0], "dropped")
        yield offset(call.arguments[2], "+ 1", "late")
    else:
        for value, factor in factors(site):
            root = called(factor, "sqrt")
            named = root.subject if root and root.subject else factor
            # If the correction's formula is in this file, it is mutated there instead.
            formulas = (each.value for each in bindings(named) if each.value)
            is_in_sight = any(_step_of(inner) for formula in formulas for inner in formula.walk())
            if _CORRECTION.fullmatch(label(named)) and not is_in_sight and in_ml_file(site):
                yield from without_factor(site, value)
                break
