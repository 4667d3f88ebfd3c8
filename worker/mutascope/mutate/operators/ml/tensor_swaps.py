"""Operators that swap two tensors of the same shape, such as keys and values."""

import itertools
from collections.abc import Iterator

import libcst as cst

from mutascope.mutate.names import bindings
from mutascope.mutate.operators import Edit
from mutascope.mutate.tree import Site
from mutascope.text import vocabulary

from ..analysis import array_names
from ..analysis.calls import CallSite, array_call, call_at, called, consumer
from ..analysis.kinds import ValueKind, is_array, kind, may_be_array
from ..analysis.nodes import attribute, code, items, sides, sign, statement_of, targets
from ..analysis.words import all_words, label, split, words
from ..edits import swap
from .decorator import ml_operator

_PAIRS = {
    frozenset(pair.split("/"))
    for pair in vocabulary("""
        q/k k/v query/key key/value queries/keys keys/values sin/cos mean/var mean/std mu/sigma mu/nu
        mu/logvar mean/logvar loc/scale shift/scale gamma/beta real/imag real/fake pos/neg positive/negative
        student/teacher gate/up h/c hx/cx left/right src/tgt source/target input/target inputs/targets
        pred/target preds/target preds/targets prediction/target predictions/targets output/target
        outputs/targets pred/true logits/labels logits/targets old/new prev/next cond/uncond chosen/rejected
        widths/heights 1/2 p/q m/v
    """)
}
#: Functions whose arguments are never swapped: the order is irrelevant, or a swap would only crash.
_UNORDERED = vocabulary("""
    add mul multiply maximum minimum max min dot vdot equal allclose isclose mse_loss l1_loss smooth_l1_loss
    huber_loss l2_loss squared_error cosine_similarity pairwise_distance dist broadcast_tensors logaddexp
    broadcast_arrays hypot cross_entropy nll_loss softmax_cross_entropy_with_integer_labels gather zip
    result_type promote_types isinstance len type_as view_as expand_as reshape_as to zeros_like ones_like
    view_as_real logical_and logical_or logical_xor
""")
_MAX_ARGUMENTS = 24
_ATTENTION = vocabulary("attend attention attn query")
_SPLITS = ("chunk", "split", "unbind", "tensor_split", "array_split", "unstack", "std_mean", "var_mean")


@ml_operator(
    "swap-tensors",
    "shapes",
    "Two tensors of the same shape, such as keys and values, are mixed up.",
    (cst.Call, cst.Assign, cst.BinaryOperation),
    ("F.scaled_dot_product_attention(q, k, v)", "F.scaled_dot_product_attention(q, v, k)"),
    ("self.attend(key=keys, value=values).relu()", "self.attend(key=values, value=keys).relu()"),
    ("shift, scale = x.chunk(2, dim=1)", "scale, shift = x.chunk(2, dim=1)"),
    ("x1, x2 = jnp.split(x, 2)", "x2, x1 = jnp.split(x, 2)"),
    ("x * cos + torch.flip(x, [1]) * sin", "x * sin + torch.flip(x, [1]) * cos"),
    ("np.matmul(q, k.T)", "np.matmul(k, q.T)"),
)
def _swap_tensors(site: Site) -> Iterator[Edit]:
    if isinstance(site.node, cst.Assign):
        parts, call = items(targets(site)[0]), array_call(site.child("value"), *_SPLITS)
        if call and len(parts) > 1 and _cuts_evenly(call):
            yield swap(parts[-2], parts[-1])
    elif call := call_at(site):
        is_foreign = call.is_foreign or (call.receiver is not None and not may_be_array(call.receiver))
        is_check = {"check", "assert", "validate"}.intersection(split(call.name))
        if call.name in ("matmul", "bmm", "mm"):
            yield from _swap_factors(call.operands)
        elif call.name not in _UNORDERED and not (is_foreign or is_check or call.name[:1].isupper()):
            yield from _swap_pair([_core(each) for each in (*call.operands[:1], *call.arguments)])
    elif sign(site) == "@":
        yield from _swap_factors(sides(site))
    elif sign(site) in ("-", "/") and not _loses_its_sign(site):
        yield from _swap_pair([_core(each) for each in sides(site)])
    elif sign(site) == "+" and all(sign(each) == "*" for each in sides(site)):
        first, second = ([_core(factor) for factor in sides(each)] for each in sides(site))
        if len({*map(code, first + second)}) == 4:
            pairs = [(one, other) for one in first for other in second if _are_siblings(one, other)]
            yield from (swap(*pair) for pair in pairs[-1:] if len(pairs) == 1 or "sin" in all_words(site))


def _cuts_evenly(call: CallSite) -> bool:
    size = call.argument(1)
    if size and kind(size) is ValueKind.OTHER:
        return len(set(map(code, items(size)[-2:]))) == 1
    if call.name != "split" or not call.receiver:
        return ".random." not in call.full
    is_size = size and (kind(size) is ValueKind.NUMBER or words(size) & array_names.SIZE_WORDS)
    # Require a sign of array code, to rule out `str.split`.
    return bool(is_size) or "dim" in call.keywords or kind(call.receiver) is ValueKind.ARRAY


def _core(site: Site) -> Site:
    """Strips transposes and casts: returns `k` for `k.transpose(-2, -1)` and `k.T`."""
    if attribute(site) in ("T", "mT"):
        return site.child("value")
    call = called(site, "transpose", "swapaxes", "t", "detach", "float", "contiguous", "log", "log_softmax")
    return _core(call.receiver) if call and call.receiver else site


def _swap_factors(factors: tuple[Site, ...]) -> Iterator[Edit]:
    """Swaps the factors of a matrix product if one is transposed, which suggests equal shapes."""
    cores = [_core(each) for each in factors]
    return _swap_pair(cores if cores != list(factors) else [])


def _swap_pair(values: list[Site]) -> Iterator[Edit]:
    candidates = itertools.combinations(dict.fromkeys(values[:_MAX_ARGUMENTS]), 2)
    if pairs := [pair for pair in candidates if _are_siblings(*pair)]:
        yield swap(*pairs[-1])


def _are_siblings(one: Site, other: Site) -> bool:
    first, second = split(label(one)), split(label(other))
    if not first or not second or not may_be_array(one) or not may_be_array(other):
        return False
    if len(label(one)) > 2 and label(one).isupper():  # a constant
        return False
    shorter, longer = sorted((first, second), key=len)
    if longer == (*shorter, "sq") or longer == (*shorter, "sqs"):
        return True
    differing = [frozenset(pair) for pair in zip(first, second, strict=False) if pair[0] != pair[1]]
    if len(first) != len(second) or len(differing) != 1 or differing[0] not in _PAIRS:
        return False
    if any(isinstance(each.node, cst.Attribute) and label(each) == "value" for each in (one, other)):
        return False  # the content of a Flax variable
    if any(called(inner, "items") for each in bindings(one) for inner in each.site.each("iter")):
        return False
    is_telling = differing[0] & {"sin", "logvar", "mu", "mean"} or all_words(statement_of(one)) & _ATTENTION
    is_telling = is_telling if "1" not in differing[0] else frozenset()
    return not set(first) & array_names.SIZE_WORDS and bool(is_array(one) or is_array(other) or is_telling)


def _loses_its_sign(site: Site) -> bool:
    user = consumer(site)
    is_unsigned = user is not None and user.name in ("abs", "square", "pow", "norm", "vector_norm")
    return sign(site) == "-" and (sign(site.parent) == "**" or is_unsigned)
