"""Operators that normalise a loss wrongly, or pass it probabilities instead of logits."""

import re
from collections.abc import Iterator

import libcst as cst

from mutascope.mutate.names import is_own_attribute, spelling
from mutascope.mutate.operators import Edit
from mutascope.mutate.tree import Site, dotted
from mutascope.text import vocabulary

from ..analysis import array_names
from ..analysis.calls import CallSite, call_at, called, dialect_of
from ..analysis.kinds import may_be_array
from ..analysis.nodes import constant, number, sides, sign, statement_of, string
from ..analysis.words import all_words, context_words, function_name, label, split, words
from ..call_edits import add, keyword_of, rename, requote
from ..edits import extend, text, wrap
from .decorator import ml_operator
from .numerics import is_discrete
from .scales import without_factor
from .shapes import SOFTMAXES, axis_of

_SWAPS = {"mean": "sum", "nanmean": "nansum", "pmean": "psum"}
_SWAPS |= {total: mean for mean, total in _SWAPS.items()}
_REDUCTIONS = {"mean": "sum", "sum": "mean", "batchmean": "mean"}
_TORCH_LOSS = re.compile(r"torch\.nn\..*(_loss|Loss|cross_entropy\w*|kl_div)")
_WANTS_LOGITS = re.compile(
    r"(safe_)?(softmax_)?cross_entropy(_with_integer_labels)?|CrossEntropyLoss|[cC]ategorical"
)
_WANTS_LOGIT = re.compile(
    r"binary_cross_entropy_with_logits|BCEWithLogitsLoss|sigmoid_binary_cross_entropy|Bernoulli"
)
_HEADS = vocabulary("head classifier logits")


def _is_about_loss(site: Site) -> bool:
    return bool((all_words(statement_of(site)) | context_words(site)) & array_names.LOSS_WORDS)


@ml_operator(
    "loss-normalisation",
    "training",
    "A loss is summed where it should be averaged, or the reverse, so that it depends on the batch size.",
    (cst.Call, cst.SimpleString, cst.BinaryOperation, cst.AugAssign),
    ("loss.mean()", "loss.sum()"),
    ("jnp.sum((x - y) ** 2)", "jnp.mean((x - y) ** 2)"),
    ('F.kl_div(x, y, reduction="sum")', 'F.kl_div(x, y, reduction="mean")'),
    ("F.cross_entropy(x, y)", 'F.cross_entropy(x, y, reduction="sum")'),
    ("(loss / accumulation_steps).backward()", "loss.backward()"),
)
def _loss_normalisation(site: Site) -> Iterator[Edit]:
    if (reduction := string(site)) is not None:
        passed = keyword_of(site)
        name = passed[1] if passed else dotted(getattr(site.parent_node, "name", None))
        if reduction in _REDUCTIONS and name == "reduction":
            yield requote(site, _REDUCTIONS[reduction])
    elif sign(site) in ("/", "/="):
        value, count = sides(site)
        is_count = all_words(count) & (array_names.SIZE_WORDS | {"numel", "batch", "mask", "shape", "accum"})
        if is_count and "world" not in words(count) and all_words(value) & {"loss", "losses", "nll"}:
            yield from without_factor(site, value)
    elif not (call := call_at(site)):
        return
    elif _TORCH_LOSS.fullmatch(call.full):
        if not call.keywords.keys() & {"reduction", "reduce", "size_average"} and len(call.operands) <= 3:
            yield from add(call, 'reduction="sum"')
    elif call.name in _SWAPS and call.is_on_arrays and call.subject and _is_loss(call, call.subject):
        yield from rename(call, _SWAPS[call.name])


def _is_loss(call: CallSite, subject: Site) -> bool:
    # A sum of booleans is a count, and torch has no mean for it.
    if is_discrete(subject) or number(subject) is not None:
        return False
    is_unsigned = sign(subject) == "**" or called(subject, "pow", "square", "abs") is not None
    is_distance = is_unsigned and any(sign(inner) == "-" for inner in subject.walk())
    is_result = call.name == "mean" and isinstance(call.site.parent_node, cst.Return)
    return _is_about_loss(call.site) or ((is_distance or is_result) and not axis_of(call))


@ml_operator(
    "add-softmax",
    "layers",
    "Probabilities are passed where logits are expected, so that they are squashed twice.",
    (cst.Call, cst.Return),
    ("F.cross_entropy(logits, y)", "F.cross_entropy(logits.softmax(-1), y)"),
    ("F.log_softmax(x, dim=1)", "F.log_softmax(x.softmax(1), dim=1)"),
    ("F.binary_cross_entropy_with_logits(x, y)", "F.binary_cross_entropy_with_logits(x.sigmoid(), y)"),
    ("def f(x): logits = x.relu(); return logits", "def f(x): logits = x.relu(); return logits.softmax(-1)"),
    ("jax.random.categorical(key, logits)", "jax.random.categorical(key, jax.nn.softmax(logits))"),
)
def _add_softmax(site: Site) -> Iterator[Edit]:
    if not (call := call_at(site)):
        for value in site.each("value"):
            if _is_head(value) or dotted(value.node) == "logits":
                yield from _squash(value, "softmax", dialect_of(value))
        return
    # The callee may be a loss object that was built earlier, such as `nn.CrossEntropyLoss()`.
    made = [each for each in call.builders if each.library]
    known = made[0] if made else call
    if (call.name[:1].isupper() and not made) or call.name == "categorical":
        logits = call.argument(1 if call.name == "categorical" else None, "logits")
    else:
        logits = call.arguments[0] if made and call.arguments else call.subject
    if not logits or not known.is_on_arrays:
        return
    if known.name in SOFTMAXES:
        yield from _squash(logits, "softmax", call.dialect, axis_of(call))
    elif _WANTS_LOGITS.fullmatch(known.name) and known.library:
        yield from _squash(logits, "softmax", known.library)
    elif _WANTS_LOGIT.fullmatch(known.name) and known.library:
        yield from _squash(logits, "sigmoid", known.library)


def _is_head(site: Site) -> bool:
    """Whether this calls a model's last layer, as in `return self.classifier(x)`."""
    func = site.each("func")
    is_named = func and is_own_attribute(func[0]) and _HEADS.intersection(split(label(func[0]))[-1:])
    return bool(is_named) and function_name(site) in ("forward", "__call__")


def _squash(logits: Site, name: str, dialect: str, axis: Site | None = None) -> Iterator[Edit]:
    if not may_be_array(logits) or constant(logits):
        return
    if dialect == "torch":
        yield extend(logits, f".softmax({text(axis) if axis else -1})" if name == "softmax" else ".sigmoid()")
        return
    homes = ("jax.nn", "flax.linen", "flax.nnx") if dialect == "jax" else ("scipy.special",)
    if function := next(filter(None, (spelling(logits, f"{home}.{name}") for home in homes)), ""):
        default = "" if dialect == "jax" else ", axis=-1"
        yield wrap(logits, function, f", axis={text(axis)}" if axis else default)
