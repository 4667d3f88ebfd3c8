"""Operators that skip a layer, drop an option that should be passed on to one, or take the wrong module."""

import re
from collections.abc import Iterator

import libcst as cst

from mutascope.mutate.names import bindings, is_bound_by, is_own_attribute
from mutascope.mutate.operators import Edit, full_name
from mutascope.mutate.tree import Site, dotted
from mutascope.syntax import queries
from mutascope.text import vocabulary

from ..analysis.calls import CallSite, call_at
from ..analysis.flow import is_residual
from ..analysis.kinds import ValueKind, in_ml_file, kind
from ..analysis.nodes import code, constant, items, targets
from ..analysis.words import base_words, function_name, label
from ..call_edits import default_of, drop, is_optional
from ..edits import keep
from .decorator import CALLS, ml_operator

#: Keywords that nearly always have a default.
_OPTIONAL = vocabulary("""
    eps epsilon dtype bias use_bias dropout dropout_p momentum reduction weight_decay padding stride dilation
    groups temperature keepdim keepdims affine label_smoothing padding_mode align_corners betas nesterov
""")
#: Keywords that array libraries require, so that dropping one would only crash.
_REQUIRED = vocabulary("""
    input x a tensor other src index size shape in_features out_features in_channels out_channels features
    kernel_size num_features normalized_shape num_embeddings embedding_dim embed_dim num_heads num_groups
    num_channels params dataset optimizer target query key value k repeats rngs learning_rate rate loc
    scale logits probs fill_value output_size input_size hidden_size d_model nhead axis_name init_value
    end_value transition_steps decay_rate decay_steps decay steps n_fft qkv_features min max
""")
#: Keywords that do not change the values, or that other operators mutate.
_LEFT_ALONE = vocabulary("""
    device name out inplace non_blocking pin_memory num_workers verbose memory_format precision foreach
    fused generator training train deterministic use_running_average drop_last stacklevel approximate
""")
_AXIS_IS_OPTIONAL = vocabulary("cat concatenate concat stack sum mean std var norm chunk split argmax argmin")
_CONTAINERS = vocabulary(
    "update format replace _replace setdefault get add_argument compile jit script trace"
)


def is_forwarded_to(call: CallSite) -> bool:
    """Whether the callee computes something, unlike a container or the standard library."""
    if call.full == "functools.partial":
        return True
    is_plain = call.is_foreign or call.name in _CONTAINERS
    return not is_plain and not (call.receiver and kind(call.receiver) is ValueKind.OTHER)


def can_drop(call: CallSite, keyword: str, value: Site) -> bool:
    if (is_known := is_optional(call, keyword)) is not None:
        return is_known
    if call.library or (call.receiver and kind(call.receiver) is ValueKind.ARRAY):
        needs_axis = keyword in ("dim", "axis") and call.name not in _AXIS_IS_OPTIONAL
        is_alone = len(call.operands) + len(call.keywords) <= 1 + bool(call.receiver) and not call.is_open
        is_only = is_alone and call.name in ("to", "astype", "type", "finfo", "iinfo")
        return keyword not in _REQUIRED and not needs_axis and not is_only
    if call.name.endswith("State"):  # a state record needs all of its fields
        return False
    # The callee is unknown, so guess from the keyword's name and whether the passed value has a default.
    is_named = keyword in _OPTIONAL or "mask" in keyword or keyword in ("generator", "is_causal")
    has_default = default_of(value) is not None
    if is_named and has_default:
        return True
    has_others = len(call.operands) > bool(call.receiver) or call.is_open or "__init__" in call.name
    return keyword not in _REQUIRED and has_others and (has_default or is_named)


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
    call = call_at(site)
    if not call or not (call.keywords or call.is_open) or not is_forwarded_to(call):
        return
    for keyword, value in call.keywords.items():
        if keyword in _LEFT_ALONE or keyword.endswith(("mask", "causal", "ignore_index", "padding_idx")):
            continue
        if _is_forwarded(keyword, value) and can_drop(call, keyword, value):
            yield drop(value, keyword)
    stars = [(getattr(each.node, "star", ""), each.child("value")) for each in site.each("args")]
    # Require a positional argument, since the `**` of a pure wrapper may hold required arguments.
    if len(stars) > 1 and stars[0][0] == "" and stars[-1][0] == "**" and "*" not in dict(stars):
        is_own = any(each.site.field == "star_kwarg" for each in bindings(stars[-1][1]))
        if is_own and len(call.operands) > bool(call.receiver):
            yield drop(stars[-1][1], "**")


def _is_forwarded(keyword: str, value: Site) -> bool:
    if not label(value) or constant(value) or full_name(value):
        return False
    if isinstance(value.node, cst.Name):
        is_given = is_bound_by(value, cst.Param) or not bindings(value)
        return is_given and (label(value) == keyword or default_of(value) is not None)
    return label(value).lstrip("_") == keyword or (is_own_attribute(value) and default_of(value) is not None)


#: Classes and functions whose output has the shape of their input.
_KEEPS_SHAPE = re.compile(
    r"(\w*norm([123]d)?|normalize|\w*dropout([123]d)?|drop_?path|stochastic_?depth|layer_?scale|"
    r"\w*relu6?|[gsc]?elu|silu|swish|mish|softplus|hardswish|hardtanh)",
    re.IGNORECASE,
)
_FUNCTIONAL = re.compile(r"torch\.(nn\.functional\.|\w+$)|jax\.nn\.|flax\.")
_NORMS = vocabulary("layer_norm batch_norm group_norm instance_norm rms_norm normalize")
_ACTIVATIONS = ("tanh", "sigmoid", "Tanh", "Sigmoid")
_KEEPING_WORDS = vocabulary("""
    norm layernorm batchnorm ln bn gn drop dropout act activation nonlinearity relu gelu silu
""")
_LAYER_SUFFIXES = vocabulary("fn path layer f")
_BLOCK_WORDS = vocabulary("layer block blk attn attention mlp ff ffn")


@ml_operator(
    "skip-layer",
    "layers",
    "A normalisation, an activation or a whole block is left out.",
    CALLS,
    ("y = F.relu(self.norm(x))", "y = F.relu(x)"),
    ("y = jax.nn.gelu(a + b) * c", "y = (a + b) * c"),
    (
        "def forward(self, x):\n  for block in self.blocks: x = block(x)",
        "def forward(self, x):\n  for block in self.blocks: x = x",
    ),
    ("x = flax.linen.LayerNorm()(x)", "x = x"),
    ("def forward(self, x): return x + self.mlp(x)", "def forward(self, x): return x + x"),
    anywhere=True,
)
def _skip_layer(site: Site) -> Iterator[Edit]:
    call = call_at(site)
    if not call or not (call.arguments or call.name == "relu") or site.stands_alone:
        return
    if not in_ml_file(site) and function_name(site) != "forward":
        return
    is_method = call.receiver is not None and call.name == "relu" and not call.arguments
    given = call.receiver if is_method else call.argument(1 if call.receiver else 0)
    is_unpacked = any(map(items, targets(site.parent)))
    if not given or kind(given) in (ValueKind.OTHER, ValueKind.NUMBER) or is_unpacked:
        return
    if is_method or _keeps_shape(call, given):
        yield keep(site, given)


def _keeps_shape(call: CallSite, given: Site) -> bool:
    func = call.site.child("func")
    if call.library:
        is_layer = _FUNCTIONAL.match(call.full) and call.name.islower()
        is_named = _KEEPS_SHAPE.fullmatch(call.name) and ("norm" not in call.name or call.name in _NORMS)
        is_squashed = call.name in _ACTIVATIONS and function_name(call.site) in ("forward", "__call__")
        return bool((is_layer and is_named) or is_squashed)
    built = [each for each in call.builders if each.name != "Identity"]
    if any(each.name[:1].isupper() and _is_keeping_class(each) for each in built):
        return True
    if any(each.library and each.name not in ("Sequential", "ModuleList") for each in built) or call.full:
        return False
    is_member = is_own_attribute(func.children[0] if isinstance(func.node, cst.Subscript) else func)
    is_defined = is_bound_by(func, cst.FunctionDef, cst.ClassDef)
    if is_defined or not (is_member or isinstance(func.node, cst.Name)):
        return False
    named = [word.removesuffix("s") for word in queries.words(label(func))]
    is_keeping = bool(_KEEPING_WORDS.intersection(named)) and named[-1] in _KEEPING_WORDS | _LAYER_SUFFIXES
    is_known = is_member or label(func) != "norm" or bindings(func)
    if is_keeping and is_known and not function_name(func).startswith("__i"):
        return True
    if is_member and call.site.parent and is_residual(call.site.parent):
        return True
    is_chained = [code(given)] == [code(each) for each in targets(call.site.parent)]
    is_block = is_chained and bool(named) and named[-1] in _BLOCK_WORDS
    return is_block and (is_bound_by(func, cst.For) or named[-1] != "layer" or label(func)[-1].isalpha())


def _is_keeping_class(built: CallSite) -> bool:
    if built.name == "Linear":
        sizes = built.argument(0, "in_features"), built.argument(1, "out_features")
        return sizes[0] is not None and sizes[1] is not None and code(sizes[0]) == code(sizes[1])
    return bool(_KEEPS_SHAPE.fullmatch(built.name)) or built.name in _ACTIVATIONS


_MEMBERS = vocabulary("parameters buffers modules children")


@ml_operator(
    "whole-module",
    "layers",
    "All of a module's parameters are frozen, penalised or reset, where only those of one part should be.",
    CALLS,
    (
        "class A(nn.Module):\n  def freeze(self): f(self.encoder.parameters())",
        "class A(nn.Module):\n  def freeze(self): f(self.parameters())",
    ),
    anywhere=True,
)
def _whole_module(site: Site) -> Iterator[Edit]:
    call, owner = call_at(site), site.enclosing(cst.ClassDef)
    if not call or not owner or not call.receiver or not is_own_attribute(call.receiver):
        return
    # A method that only delegates would call itself.
    if not (call.name in _MEMBERS or call.name.startswith("named_")) or call.name == function_name(site):
        return
    methods = (dotted(getattr(each.node, "name", None)) for each in owner.child("body").children)
    if "module" in base_words(site) or "forward" in methods:
        yield keep(call.receiver, call.receiver.child("value"))
