"""Operators that let gradients flow where they should not, or stop them where they should flow."""

from collections.abc import Iterator

import libcst as cst

from mutascope.mutate.names import is_own_attribute, look_up, spelling
from mutascope.mutate.operators import Edit, full_name
from mutascope.mutate.tree import Site, cached_per_site
from mutascope.text import vocabulary

from ..analysis import array_names, flow
from ..analysis.calls import array_call, call_at, consumer, dialect_of, makers, origin
from ..analysis.kinds import is_array, may_be_array
from ..analysis.nodes import is_compared, items, number, sides, sign, statement_of, targets
from ..analysis.words import all_words, base_words, context_words, function_name, label, split, words
from ..call_edits import bypass
from ..edits import extend, keep, wrap
from .decorator import CALLS, ml_operator

_READ_OUT = vocabulary("numpy item tolist argmax argmin long int bool size numel isnan isfinite")
_DIFFERENTIATED = vocabulary("forward call apply loss prob rsample inverse encode decode objective")
_NOT_DIFFERENTIATED = vocabulary("init update step reset setup optimizer scheduler schedule sample load")
_WITHOUT_GRADIENT = array_names.DISCRETE_WORDS | {"noise", "eps"}
_CONSTANT = vocabulary("""
    zeros ones full empty eye arange linspace rand randn randint normal uniform tensor one_hot detach
    stop_gradient zeros_like ones_like full_like empty_like rand_like randn_like new_zeros new_ones new_full
    sign floor round argmax long int bool item size numel
""")


@ml_operator(
    "drop-detach",
    "gradients",
    "Gradients leak into a target, a teacher or a running statistic.",
    CALLS,
    ("x - target.detach()", "x - target"),
    ("torch.detach(a + b) * c", "(a + b) * c"),
    ("x - jax.lax.stop_gradient(y)", "x - y"),
)
def _drop_detach(site: Site) -> Iterator[Edit]:
    call = array_call(site, "map", "tree_map")
    if call and len(call.operands) == 2 and full_name(call.operands[0]) == "jax.lax.stop_gradient":
        yield keep(site, call.operands[1])
    call = array_call(site, "detach", "detach_", "stop_gradient")
    if not call or len(call.operands) + len(call.keywords) != 1 or flow.is_without_gradients(site):
        return
    if (site.stands_alone and not flow.is_in_place(call)) or is_compared(site):
        return
    if "optimizer" in base_words(site):  # an optimizer's step records no gradients
        return
    # Subtracting the maximum for a stable softmax cancels out, so its gradient makes no difference.
    if call.subject and sign(site.parent) == "-" and "max" in all_words(call.subject):
        return
    if any(map(flow.is_raw_data, (origin(site), *targets(site.parent)))):
        return
    is_copy, value = False, site
    while user := consumer(value):
        is_changed = flow.is_in_place(user) and user.subject is value and not is_copy
        if user.name in _READ_OUT or user.library == "numpy" or user.full == "builtins.float" or is_changed:
            return
        if user.receiver is not value:
            break
        is_copy, value = is_copy or not flow.is_view(user), user.site
    yield from bypass(call)


@ml_operator(
    "insert-detach",
    "gradients",
    "One path of the gradient is cut, while the values stay right and the rest still trains.",
    (cst.BinaryOperation, cst.Call),
    (
        "def forward(self, x): return x + self.mlp(x).relu()",
        "def forward(self, x): return x + self.mlp(x).relu().detach()",
    ),
    ("def loss(a, b): return F.mse_loss(a, b)", "def loss(a, b): return F.mse_loss(a, b.detach())"),
    (
        "def block(x): return x + jax.nn.relu(x)",
        "def block(x): return x + jax.lax.stop_gradient(jax.nn.relu(x))",
    ),
)
def _insert_detach(site: Site) -> Iterator[Edit]:
    paths = _paths(site)
    if not paths or not _is_differentiated(site):
        return
    # Make one mutant for each statement, at the outermost operation that joins two gradient paths.
    if next(filter(_paths, statement_of(site).walk())) is not site:
        return
    # Avoid detaching a parameter, which may be the only source of gradients.
    cut = min(filter(is_array, reversed(paths)), key=lambda each: flow.is_leaf(origin(each)))
    dialect = dialect_of(cut)
    if dialect == "torch":
        yield extend(cut, ".detach()")
    elif dialect == "jax" and (stop := spelling(site, "jax.lax.stop_gradient")):
        yield wrap(cut, stop)


@cached_per_site
def _paths(site: Site) -> tuple[Site, ...]:
    """Returns both operands if both carry gradients, so that `backward` still works with one detached."""
    operands: tuple[Site, ...] = ()
    if sign(site) in ("+", "-", "*", "/", "@") and isinstance(site.node, cst.BinaryOperation):
        operands = sides(site)
    elif call := array_call(site, "mse_loss", "l1_loss", "kl_div", "cosine_similarity", "matmul", "bmm"):
        operands = call.operands[:2]
    is_met = len(operands) == 2 and any(map(is_array, operands)) and all(map(_carries_gradient, operands))
    return operands if is_met else ()


def _carries_gradient(site: Site, depth: int = 0) -> bool:
    if depth > 12 or not may_be_array(site) or words(origin(site)) & _WITHOUT_GRADIENT:
        return False
    if call := call_at(site):
        if call.name in _CONSTANT:
            return False
        is_layer = call.receiver is not None and label(call.receiver) == "self"
        inputs = call.arguments if is_layer else call.operands
        return any(_carries_gradient(each, depth + 1) for given in inputs for each in items(given) or [given])
    if isinstance(site.node, cst.Name):
        binding = flow.last_binding(site)
        if binding and isinstance(binding.site.node, cst.Param):
            is_setting = any(number(each) is not None for each in binding.site.each("default"))
            is_data = label(site) != "params" and bool(look_up(site, "params"))
            is_constant = is_setting or is_data or bool(words(site) & {"y", "weight", "weights"})
            return is_array(site) and not is_constant
        value = binding.site.first("value") if binding else None
        return value is not None and _carries_gradient(value, depth + 1)
    if is_own_attribute(site):
        return any(call.name == "Parameter" for call in makers(site)) or label(site) in ("weight", "bias")
    is_computed = isinstance(site.node, (cst.BinaryOperation, cst.UnaryOperation, cst.Subscript))
    parts = (each for each in site.children if isinstance(each.node, cst.BaseExpression))
    return is_computed and any(_carries_gradient(each, depth + 1) for each in parts)


def _is_differentiated(site: Site) -> bool:
    function, around = site.enclosing(cst.FunctionDef), context_words(site)
    if not function or flow.is_without_gradients(site) or function_name(site) == "backward":
        return False
    users = (consumer(outer) for outer, _ in site.upwards())
    if any(user and user.name in _READ_OUT | _CONSTANT for user in users):
        return False
    bases = base_words(site)
    if bases & {"function", "optimizer"}:  # autograd does not record these classes' methods
        return False
    handles_gradients = all_words(function) & {"grad", "grads", "updates"} and "loss" not in around
    if handles_gradients or _NOT_DIFFERENTIATED.intersection(split(function_name(site))):
        return False
    return bool(around & _DIFFERENTIATED) or "module" in bases or flow.is_residual(site)
