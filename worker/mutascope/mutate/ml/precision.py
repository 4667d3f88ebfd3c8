"""Variants of a computation that agree to a few digits."""

from collections.abc import Iterator

import libcst as cst

from mutascope.mutate.declaration import Edit
from mutascope.mutate.ml import lexicon
from mutascope.mutate.ml.arguments import add, drop, keyword_of, requote
from mutascope.mutate.ml.calls import array_call, called, chain, consumer, makers, origin
from mutascope.mutate.ml.declaring import CALLS, ml_operator
from mutascope.mutate.ml.flow import is_leaf
from mutascope.mutate.ml.rewrite import LOOSE, PRODUCT, SUM, flip, keep, replace, text
from mutascope.mutate.ml.syntax import (
    constant,
    integer,
    number,
    sides,
    sign,
    stands_alone,
    string,
    vocabulary,
    words,
)
from mutascope.mutate.ml.values import library_of, may_be_array
from mutascope.mutate.names import bindings, full_name, is_own_attribute
from mutascope.mutate.tree import Site

_WIDE = vocabulary("float32 float64 float double")
_WITH_DTYPE = vocabulary(
    "softmax log_softmax sum mean var std cumsum prod norm vector_norm asarray einsum matmul dot"
)
_INTEGRAL = vocabulary("""
    arange randint randperm one_hot argmax argmin eq ne gt ge lt le bool long int bincount isnan isfinite
    tensor from_numpy as_tensor zeros ones eye rand randn logical_not logical_and any all sign bernoulli
""")
_SPREADS = ("var", "std", "var_mean", "std_mean", "nanvar", "nanstd", "cov")


def _is_wide(site: Site) -> bool:
    full = full_name(site)
    is_named = full.rpartition(".")[2] in _WIDE and (bool(library_of(full)) or full == "builtins.float")
    return is_named or string(site) in _WIDE or called(site, "promote_types") is not None


def is_discrete(site: Site) -> bool:
    """It holds integers or booleans, or was made in a type of the author's choice."""
    inner = origin(site)
    if isinstance(inner.node, cst.Comparison) or sign(inner) in ("&", "|", "^", "//", "%"):
        return True
    if sign(inner) in ("+", "-"):
        return all(integer(each) is not None or is_discrete(each) for each in sides(inner))
    calls = [*chain(site), *makers(inner)]
    is_compared = any(each.value and isinstance(each.value.node, cst.Comparison) for each in bindings(inner))
    return (
        is_compared
        or bool(words(inner) & lexicon.DISCRETE_WORDS)
        or any(call.name in _INTEGRAL for call in calls)
    )


@ml_operator(
    "drop-upcast",
    "numerics",
    "A sum, a norm or a softmax is computed in half precision.",
    CALLS,
    ("x.float().pow(2).mean()", "x.pow(2).mean()"),
    ("x.to(torch.float32).sum()", "x.sum()"),
    ("p = F.softmax(x, -1, dtype=torch.float32)", "p = F.softmax(x, -1)"),
    ("x.astype(jnp.float32).var()", "x.var()"),
)
def _drop_upcast(site: Site) -> Iterator[Edit]:
    call = array_call(site, "to", "type", "astype", "convert_element_type", *_WIDE, *_WITH_DTYPE)
    if not call or not (subject := call.subject) or not may_be_array(subject) or is_discrete(subject):
        return
    if stands_alone(site) or words(subject) & {"model", "module", "net"}:
        return
    others = [each for each in call.arguments if each is not subject]
    wide = next(filter(_is_wide, others), None)
    if call.name in _WITH_DTYPE:
        yield from [drop(wide)] if wide and (keyword_of(wide) or wide is others[-1]) else []
        return
    user = consumer(site)
    is_factor = sign(site.parent) == "@" or (
        user and user.name in ("matmul", "mm", "bmm", "linear", "einsum")
    )
    if is_factor and call.dialect == "torch":  # it refuses factors of two types
        return
    # The wider of two operands decides, and a parameter is cast only to match its input.
    partners = sides(site.parent) if site.parent and sign(site.parent) else ()
    if any(made.name in ("eye", "ones", "zeros") for each in partners for made in chain(each)):
        return
    if is_own_attribute(subject) and is_leaf(subject):
        return
    if wide and call.name == "to" and len(others) > 1:
        yield drop(wide)
    elif wide or (call.name in _WIDE and not others):
        yield keep(site, subject)


@ml_operator(
    "flip-unbiased",
    "numerics",
    "A variance is divided by n where it should be by n - 1, or the reverse.",
    CALLS,
    ("x.var(-1, unbiased=False)", "x.var(-1, unbiased=True)"),
    ("torch.std(x, dim=0)", "torch.std(x, dim=0, unbiased=False)"),
    ("torch.var(x, correction=1)", "torch.var(x, correction=0)"),
    ("np.std(x, ddof=1)", "np.std(x, ddof=0)"),
    ("jnp.var(x, axis=0)", "jnp.var(x, axis=0, ddof=1)"),
)
def _flip_unbiased(site: Site) -> Iterator[Edit]:
    if not (call := array_call(site, *_SPREADS)):
        return
    is_torch = call.dialect == "torch"
    flags = [each for each in call.operands[1:3] if is_torch and constant(each) in ("True", "False")]
    if flag := call.argument(None, "unbiased", "bias") or next(iter(flags), None):
        yield flip(flag)
    elif count := call.argument(None if is_torch else 4, "correction", "ddof"):
        value = number(count)
        yield replace(count, f"1 - {text(count, PRODUCT)}" if value is None else "0" if value else "1", SUM)
    elif call.name == "cov":
        yield from add(call, "correction=0" if is_torch else "ddof=0")
    elif call.dialect and len(call.operands) < 3:
        yield from add(call, "unbiased=False" if is_torch else "ddof=1")


@ml_operator(
    "swap-gelu",
    "numerics",
    "GELU is exact where the weights were trained with its approximation, or the reverse.",
    CALLS,
    ("F.gelu(x)", 'F.gelu(x, approximate="tanh")'),
    ('nn.GELU(approximate="tanh")', 'nn.GELU(approximate="none")'),
    ("jax.nn.gelu(x)", "jax.nn.gelu(x, approximate=False)"),
)
def _swap_gelu(site: Site) -> Iterator[Edit]:
    if not (call := called(site, "gelu", "GELU")) or not call.library:
        return
    mode = call.argument(int(call.name == "gelu"), "approximate")
    if not mode:
        yield from add(call, 'approximate="tanh"' if call.library == "torch" else "approximate=False")
    elif call.library != "torch":
        yield flip(mode)
    elif string(mode):
        yield requote(mode, "none" if string(mode) == "tanh" else "tanh")
    else:
        yield replace(mode, f'"tanh" if {text(mode, SUM)} == "none" else "none"', LOOSE)
