"""Layers that are built and not applied."""

import re
from collections.abc import Iterator

import libcst as cst

from mutascope.mutate.declaration import Edit
from mutascope.mutate.ml.calls import Call, call_at, makers
from mutascope.mutate.ml.declaring import CALLS, ml_operator
from mutascope.mutate.ml.flow import is_residual
from mutascope.mutate.ml.rewrite import keep
from mutascope.mutate.ml.syntax import (
    code,
    function_name,
    items,
    label,
    split,
    stands_alone,
    targets,
    vocabulary,
)
from mutascope.mutate.ml.values import Kind, in_ml_file, kind
from mutascope.mutate.names import bindings, is_own_attribute
from mutascope.mutate.tree import Site

#: Classes and functions that give back the shape that they take.
_KEEPS_SHAPE = re.compile(
    r"(\w*norm([123]d)?|normalize|\w*dropout([123]d)?|drop_?path|stochastic_?depth|layer_?scale|"
    r"\w*relu6?|[gsc]?elu|silu|swish|mish|softplus|hardswish|hardtanh)",
    re.IGNORECASE,
)
_NORMS = vocabulary("layer_norm batch_norm group_norm instance_norm rms_norm normalize")
_ACTIVATIONS = ("tanh", "sigmoid", "Tanh", "Sigmoid")
_KEEPING_WORDS = vocabulary("""
    norm layernorm batchnorm ln bn gn drop dropout act activation nonlinearity relu gelu silu
""")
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
    if not call or not (call.arguments or call.name == "relu") or stands_alone(site):
        return
    if not in_ml_file(site) and function_name(site) != "forward":
        return
    is_method = call.receiver is not None and call.name == "relu" and not call.arguments
    given = (
        call.receiver
        if is_method
        else call.operands[bool(call.receiver)]
        if len(call.operands) > bool(call.receiver)
        else None
    )
    if not given or kind(given) in (Kind.OTHER, Kind.NUMBER) or any(map(items, targets(site.parent))):
        return
    if is_method or _keeps_shape(call, given):
        yield keep(site, given)


def _keeps_shape(call: Call, given: Site) -> bool:
    func = call.site.child("func")
    if call.library:
        is_layer = (
            re.match(r"torch\.(nn\.functional\.|\w+$)|jax\.nn\.|flax\.", call.full) and call.name.islower()
        )
        is_named = _KEEPS_SHAPE.fullmatch(call.name) and ("norm" not in call.name or call.name in _NORMS)
        is_squashed = call.name in _ACTIVATIONS and function_name(call.site) in ("forward", "__call__")
        return bool((is_layer and is_named) or is_squashed)
    built = [each for each in (*makers(func), call_at(func)) if each and each.name != "Identity"]
    if any(each.name[:1].isupper() and _is_keeping_class(each) for each in built):
        return True
    if any(each.library and each.name not in ("Sequential", "ModuleList") for each in built) or call.full:
        return False
    is_member = is_own_attribute(func) or (
        isinstance(func.node, cst.Subscript) and is_own_attribute(func.children[0])
    )
    is_defined = any(isinstance(each.site.node, (cst.FunctionDef, cst.ClassDef)) for each in bindings(func))
    if is_defined or not (is_member or isinstance(func.node, cst.Name)):
        return False
    named = [word.removesuffix("s") for word in split(label(func)) if not word.isdigit()]
    is_keeping = bool(_KEEPING_WORDS.intersection(named)) and named[-1] in _KEEPING_WORDS | {
        "fn",
        "path",
        "layer",
        "f",
    }
    if (
        is_keeping
        and (is_member or label(func) != "norm" or bindings(func))
        and not function_name(func).startswith("__i")
    ):
        return True
    is_looped = any(isinstance(each.site.node, cst.For) for each in bindings(func))
    is_chained = [code(given)] == [code(each) for each in targets(call.site.parent)]
    is_block = bool(named) and named[-1] in _BLOCK_WORDS
    is_branch = call.site.parent is not None and is_residual(call.site.parent)
    return (is_member and is_branch) or (
        is_block and is_chained and (is_looped or named[-1] != "layer" or label(func)[-1].isalpha())
    )


def _is_keeping_class(built: Call) -> bool:
    if built.name == "Linear":
        sizes = built.argument(0, "in_features"), built.argument(1, "out_features")
        return sizes[0] is not None and sizes[1] is not None and code(sizes[0]) == code(sizes[1])
    return bool(_KEEPS_SHAPE.fullmatch(built.name)) or built.name in _ACTIVATIONS
