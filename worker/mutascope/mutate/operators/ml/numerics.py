"""Operators that cost numerical stability or precision, such as a dropped epsilon or upcast."""

import re
from collections.abc import Iterator

import libcst as cst

from mutascope.mutate.names import bindings, is_own_attribute
from mutascope.mutate.operators import Edit, full_name
from mutascope.mutate.tree import Site
from mutascope.text import vocabulary

from ..analysis import array_names
from ..analysis.calls import CallSite, array_call, call_at, called, chain, consumer, makers, origin
from ..analysis.flow import is_leaf
from ..analysis.kinds import ValueKind, is_array, kind, library_of, may_be_array
from ..analysis.nodes import constant, integer, is_compared, number, sides, sign, string
from ..analysis.words import words
from ..call_edits import add, bypass, drop, keyword_of, requote
from ..edits import LOOSE, PRODUCT, SUM, extend, flip, keep, level, offset, replace, skip, text
from .decorator import ARITHMETIC, CALLS, ml_operator

_NAMES = vocabulary("eps epsilon tiny")
_ROOTS = ("sqrt", "sqrt_", "rsqrt", "rsqrt_", "log", "log_", "log2", "log10")
_FLOORS = vocabulary("clamp clamp_ clamp_min clamp_min_ clip clip_ maximum max _foreach_clamp_min_")


def is_epsilon(site: Site) -> bool:
    if (value := number(site)) is not None:
        return 0 < value <= 1e-4
    # Sampling code often calls its noise `eps`.
    is_noise = any(re.search("rand|normal|sample|model|net", call.name) for call in makers(site))
    return bool(words(site) & _NAMES) and not is_noise and kind(site) is not ValueKind.OTHER


def _guarded(site: Site) -> tuple[Site, Site] | None:
    """Returns the value and the epsilon of `v + eps` or `v.add(eps)`."""
    call = array_call(site, "add", "add_", "_foreach_add", "_foreach_add_")
    pair = sides(site) if sign(site) == "+" else call.operands if call else ()
    for value, epsilon in (pair, pair[::-1]) if len(pair) == 2 else ():
        if is_epsilon(epsilon) and number(value) is None and not is_epsilon(value):
            return value, epsilon
    return None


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
    elif is_compared(site):  # a tolerance, not a guard
        return
    elif found := _guarded(site):
        yield from bypass(call) if call and site.stands_alone else [keep(site, found[0])]
    elif call and call.name in _FLOORS and (call.is_on_arrays or call.full == "builtins.max"):
        floor, ceiling = call.argument(1, "min", "a_min"), call.argument(2, "max", "a_max")
        if not floor or not call.subject:
            return
        has_ceiling = ceiling and constant(ceiling) != "None" and not any(map(is_epsilon, ceiling.walk()))
        if is_epsilon(floor) and has_ceiling:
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
    if site.stands_alone and call_at(site):
        return
    inner = _under_root(site)
    if inner and (found := _guarded(inner)):
        yield _outwards(site, inner, *found)
    elif sign(site) == "/" and (found := _guarded(sides(site)[1])):
        if not any(map(_under_root, [found[0], *(call.site for call in chain(found[0]))])):
            yield _outwards(site, sides(site)[1], *found)
    elif found := _guarded(site):
        yield from _inwards(site, *found)


def _outwards(site: Site, inner: Site, value: Site, epsilon: Site) -> Edit:
    return replace(site, f"{_with(site, keep(inner, value))} + {text(epsilon, PRODUCT)}", SUM)


def _inwards(site: Site, value: Site, epsilon: Site) -> Iterator[Edit]:
    """Moves the epsilon under the root, which may be scaled, as in Adam's `v.sqrt() / correction + eps`."""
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
    """Returns the site's code after an edit within it."""
    (low, high), source = site.tree.span(site.node), site.tree.source.text
    return source[low : edit.span[0]] + edit.replacement + source[edit.span[1] : high]


_WIDE = vocabulary("float32 float64 float double")
_WITH_DTYPE = vocabulary(
    "softmax log_softmax sum mean var std cumsum prod norm vector_norm asarray einsum matmul dot"
)
_INTEGRAL = vocabulary("""
    arange randint randperm one_hot argmax argmin eq ne gt ge lt le bool long int bincount isnan isfinite
    tensor from_numpy as_tensor zeros ones eye rand randn logical_not logical_and any all sign bernoulli
""")
_PRODUCTS = ("matmul", "mm", "bmm", "linear", "einsum")
_SPREADS = ("var", "std", "var_mean", "std_mean", "nanvar", "nanstd", "cov")


def _is_wide(site: Site) -> bool:
    full = full_name(site)
    is_named = full.rpartition(".")[2] in _WIDE and (bool(library_of(full)) or full == "builtins.float")
    return is_named or string(site) in _WIDE or called(site, "promote_types") is not None


def is_discrete(site: Site) -> bool:
    """Whether the value holds integers or booleans, or was just created with a chosen dtype."""
    inner = origin(site)
    if isinstance(inner.node, cst.Comparison) or sign(inner) in ("&", "|", "^", "//", "%"):
        return True
    if sign(inner) in ("+", "-"):
        return all(integer(each) is not None or is_discrete(each) for each in sides(inner))
    if any(each.value and isinstance(each.value.node, cst.Comparison) for each in bindings(inner)):
        return True
    calls = [*chain(site), *makers(inner)]
    return bool(words(inner) & array_names.DISCRETE_WORDS) or any(call.name in _INTEGRAL for call in calls)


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
    subject = call.subject if call else None
    if not call or not subject or not may_be_array(subject) or is_discrete(subject):
        return
    if site.stands_alone or words(subject) & {"model", "module", "net"}:
        return
    others = [each for each in call.arguments if each is not subject]
    wide = next(filter(_is_wide, others), None)
    if call.name in _WITH_DTYPE:
        yield from [drop(wide)] if wide and (keyword_of(wide) or wide is others[-1]) else []
        return
    user = consumer(site)
    is_factor = sign(site.parent) == "@" or (user and user.name in _PRODUCTS)
    if is_factor and call.dialect == "torch":  # torch refuses to multiply matrices of different dtypes
        return
    # Skip casts that only make dtypes match: beside a newly made tensor, or of a parameter.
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
    "drop-cast",
    "numerics",
    "A tensor keeps its dtype where it should take that of another, or become an index or a mask.",
    CALLS,
    ("F.conv2d(x, kernel.to(x.dtype))", "F.conv2d(x, kernel)"),
    ("x + torch.eye(n).type_as(x)", "x + torch.eye(n)"),
    ("y = torch.ones(n).to(x.device, x.dtype)", "y = torch.ones(n).to(x.device)"),
    ("F.nll_loss(x, labels.long())", "F.nll_loss(x, labels)"),
    ("y = np.round(x).astype(np.int64)", "y = np.round(x)"),
)
def _drop_cast(site: Site) -> Iterator[Edit]:
    call = called(site, "to", "type", "astype", "type_as", "long", "int", "bool")
    if not call or not call.receiver or not call.is_on_arrays or call.is_open or site.stands_alone:
        return
    if call.name in ("long", "int", "bool"):
        yield from [] if call.arguments else [keep(site, call.receiver)]
    elif dtype := next((each for each in call.arguments if _gives_dtype(call, each)), None):
        has_device = call.name == "to" and len(call.arguments) > 1
        yield drop(dtype) if has_device else keep(site, call.receiver)


def _gives_dtype(call: CallSite, argument: Site) -> bool:
    """Whether a cast's argument is a dtype or a tensor. `drop-upcast` decides about the wide dtypes."""
    if _is_wide(argument):
        return False
    if call.name != "to":
        return argument is call.argument(1, "dtype")
    if "dtype" in words(argument) or argument is call.keywords.get("dtype"):
        return True
    return bool(library_of(full_name(argument))) or (len(call.arguments) == 1 and is_array(argument))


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
    call = called(site, "gelu", "GELU")
    if not call or not call.library:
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
