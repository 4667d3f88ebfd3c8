"""Moving averages and the correction of their early bias."""

import re
from collections.abc import Iterator

import libcst as cst

from mutascope.mutate.declaration import Edit
from mutascope.mutate.ml.calls import call_at, called, consumer
from mutascope.mutate.ml.declaring import ARITHMETIC, ml_operator
from mutascope.mutate.ml.flow import is_in_place
from mutascope.mutate.ml.rewrite import PRODUCT, SUM, keep, offset, replace, swap, text
from mutascope.mutate.ml.scales import factors, without_factor
from mutascope.mutate.ml.syntax import all_words, label, number, occurrences, sides, sign, statement_of, words
from mutascope.mutate.ml.values import in_ml_file
from mutascope.mutate.names import bindings
from mutascope.mutate.tree import Site

_DECAY = re.compile(r"(\w*_)?(decay|momentum|rho|ema|tau|polyak|smoothing|b[123]|beta_?\d|betas)(_\w+)?")
#: These name a decay only where the code has the shape of an average.
_MAYBE_DECAY = re.compile(r"(\w*_)?(beta|alpha|gamma|mu|m|r|d|rate|factor)(_\w+)?")
_CORRECTION = re.compile(r"bias_?corr(?!ected)\w*|debias\w*|bc\d?", re.IGNORECASE)


def _is_decay(site: Site) -> bool:
    name = label(site).lower()
    return bool(_DECAY.fullmatch(name)) and not re.search("weight_decay|lr_decay|label|buf", name)


def _complemented(site: Site) -> Site | None:
    """`d` for `1 - d`."""
    return sides(site)[1] if sign(site) == "-" and number(sides(site)[0]) == 1 else None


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
        if weight and number(weight) != 0.5 and not _complemented(weight):
            yield replace(weight, f"1 - {text(weight, PRODUCT)}", SUM)
        return
    if not (decay := _complemented(site)) or not label(decay) or not _is_weight(site):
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
    """There the order makes no difference."""

    def top(site: Site) -> Site:
        return top(site.parent) if site.parent and sign(site.parent) == "*" else site

    return top(one) is top(other)


def _power(site: Site) -> tuple[Site, Site] | None:
    if sign(site) == "**":
        return sides(site)
    call = called(site, "pow", "power")
    return (call.operands[0], call.operands[1]) if call and len(call.operands) == 2 else None


def _step_of(site: Site) -> Site | None:
    """`t` for `1 - beta ** t`."""
    if not (term := _complemented(site)) or not (power := _power(term)) or number(power[1]) is not None:
        return None
    base, step = power
    is_step = all_words(step) & {
        "step",
        "steps",
        "count",
        "t",
        "n",
        "iter",
        "iteration",
        "updates",
    } or "step" in words(step)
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
            # Where the formula is in sight, it has been mutated there.
            is_in_sight = any(
                _step_of(inner) for each in bindings(named) if each.value for inner in each.value.walk()
            )
            if _CORRECTION.fullmatch(label(named)) and not is_in_sight and in_ml_file(site):
                yield from without_factor(site, value)
                break
