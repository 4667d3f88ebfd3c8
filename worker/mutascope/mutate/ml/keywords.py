"""Options that are accepted and then not passed on."""

from collections.abc import Iterator

import libcst as cst

from mutascope.mutate.declaration import Edit
from mutascope.mutate.ml import lexicon
from mutascope.mutate.ml.arguments import default_of, drop, is_optional
from mutascope.mutate.ml.calls import Call, call_at
from mutascope.mutate.ml.declaring import CALLS, ml_operator
from mutascope.mutate.ml.syntax import constant, label, vocabulary
from mutascope.mutate.ml.values import Kind, kind
from mutascope.mutate.names import bindings, full_name, is_own_attribute
from mutascope.mutate.tree import Site

#: A callee that takes one of these nearly always has a default for it.
_OPTIONAL = vocabulary("""
    eps epsilon dtype bias use_bias dropout dropout_p momentum reduction weight_decay padding stride dilation
    groups temperature keepdim keepdims affine label_smoothing padding_mode align_corners betas nesterov
""")
#: The array libraries require these.
_REQUIRED = vocabulary("""
    input x a tensor other src index size shape in_features out_features in_channels out_channels features
    kernel_size num_features normalized_shape num_embeddings embedding_dim embed_dim num_heads num_groups
    num_channels params dataset optimizer target query key value k repeats rngs learning_rate rate loc
    scale logits probs fill_value output_size input_size hidden_size d_model nhead axis_name init_value
    end_value transition_steps decay_rate decay_steps decay steps n_fft qkv_features min max
""")
#: Without these the values stay the same, or other operators see to them.
_LEFT_ALONE = vocabulary("""
    device name out inplace non_blocking pin_memory num_workers verbose memory_format precision foreach
    fused generator training train deterministic use_running_average drop_last stacklevel approximate
""")
_CONTAINERS = vocabulary(
    "update format replace _replace setdefault get add_argument compile jit script trace"
)


def is_forwarded_to(call: Call) -> bool:
    """It computes something, unlike a container or the standard library."""
    if call.full == "functools.partial":
        return True
    is_plain = call.full.partition(".")[0] in {"builtins", *lexicon.FOREIGN} or call.name in _CONTAINERS
    return not is_plain and not (call.receiver and kind(call.receiver) is Kind.OTHER)


def can_drop(call: Call, keyword: str, value: Site) -> bool:
    if (is_known := is_optional(call, keyword)) is not None:
        return is_known
    if call.library or (call.receiver and kind(call.receiver) is Kind.ARRAY):
        needs_axis = keyword in ("dim", "axis") and call.name not in _AXIS_IS_OPTIONAL
        is_alone = len(call.operands) + len(call.keywords) <= 1 + bool(call.receiver) and not call.is_open
        is_only = is_alone and call.name in ("to", "astype", "type", "finfo", "iinfo")
        return keyword not in _REQUIRED and not needs_axis and not is_only
    if call.name.endswith("State"):  # a record, all of whose fields are needed
        return False
    # What is optional here is taken to be optional there, unless the callee is handed everything by name.
    is_all_named = (
        len(call.operands) == bool(call.receiver) and "__init__" not in call.name and not call.is_open
    )
    is_named = keyword in _OPTIONAL or "mask" in keyword or keyword in ("generator", "is_causal")
    has_default = default_of(value) is not None
    return (is_named and has_default) or (
        keyword not in _REQUIRED and not is_all_named and (has_default or is_named)
    )


_AXIS_IS_OPTIONAL = vocabulary("cat concatenate concat stack sum mean std var norm chunk split argmax argmin")


@ml_operator(
    "drop-keyword",
    "layers",
    "An option is accepted and not passed on, so that the callee's default applies.",
    CALLS,
    ("F.layer_norm(x, shape, eps=self.eps)", "F.layer_norm(x, shape)"),
    ("def f(x, power=1): return g(x.relu(), power=power)", "def f(x, power=1): return g(x.relu())"),
    ("np.zeros(n, dtype=x.dtype)", "np.zeros(n)"),
    ("def f(x, **options): return g(x.relu(), **options)", "def f(x, **options): return g(x.relu())"),
)
def _drop_keyword(site: Site) -> Iterator[Edit]:
    if not (call := call_at(site)) or not (call.keywords or call.is_open) or not is_forwarded_to(call):
        return
    for keyword, value in call.keywords.items():
        is_left = keyword in _LEFT_ALONE or keyword.endswith(
            ("mask", "causal", "ignore_index", "padding_idx")
        )
        if not is_left and _is_forwarded(keyword, value) and can_drop(call, keyword, value):
            yield drop(value, keyword)
    stars = [(getattr(each.node, "star", ""), each.child("value")) for each in site.each("args")]
    # A pure wrapper's `**` may hold required arguments.
    if len(stars) > 1 and stars[0][0] == "" and stars[-1][0] == "**" and "*" not in dict(stars):
        is_own = any(each.site.field == "star_kwarg" for each in bindings(stars[-1][1]))
        if is_own and len(call.operands) > bool(call.receiver):
            yield drop(stars[-1][1], "**")


def _is_forwarded(keyword: str, value: Site) -> bool:
    if not label(value) or constant(value) or full_name(value):
        return False
    if isinstance(value.node, cst.Name):
        is_given = any(isinstance(each.site.node, cst.Param) for each in bindings(value))
        return (is_given or not bindings(value)) and (
            label(value) == keyword or default_of(value) is not None
        )
    return label(value).lstrip("_") == keyword or (is_own_attribute(value) and default_of(value) is not None)
