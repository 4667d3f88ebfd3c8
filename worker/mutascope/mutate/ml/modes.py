"""Switches between training and evaluation that are missing."""

from collections.abc import Iterator

import libcst as cst

from mutascope.mutate.declaration import Edit
from mutascope.mutate.ml.arguments import bypass, keyword_of, remove
from mutascope.mutate.ml.calls import call_at, called, chain, consumer
from mutascope.mutate.ml.declaring import CALLS, ml_operator
from mutascope.mutate.ml.flow import is_in_place, is_leaf, is_raw_data, is_without_gradients, stops_gradients
from mutascope.mutate.ml.rewrite import NOT, comments_in, keep, level, replace, skip, span
from mutascope.mutate.ml.syntax import (
    all_words,
    base_words,
    constant,
    function_name,
    sides,
    sign,
    split,
    stands_alone,
    statement_of,
    targets,
    vocabulary,
)
from mutascope.mutate.ml.values import Kind, in_ml_file, kind, libraries, may_be_array
from mutascope.mutate.names import enclosing, full_name, is_reference
from mutascope.mutate.tree import Site, decorator_lines, dotted

_FLAGS = vocabulary("training train is_training is_train")
#: Flax says it the other way round.
_INVERSE_FLAGS = vocabulary("deterministic use_running_average inference")
_MODE_WORDS = vocabulary("""
    call apply dropout drop bernoulli noise rand randn random running norm momentum augment loss logits x
""")
_MODELS = vocabulary("model module net network encoder decoder teacher student ema backbone critic policy")


@ml_operator(
    "drop-training-guard",
    "layers",
    "Dropout, noise or an update of statistics also happens in evaluation.",
    (cst.Name, cst.Attribute),
    ("F.dropout(x, p, training=self.training)", "F.dropout(x, p, training=True)"),
    ("if self.training and p > 0: f()", "if p > 0: f()"),
    ("p if self.training else 0.0", "p if True else 0.0"),
    ("flax.linen.Dropout(p, deterministic=not train)", "flax.linen.Dropout(p, deterministic=False)"),
    anywhere=True,
)
def _drop_training_guard(site: Site) -> Iterator[Edit]:
    node = site.node
    name = node.attr.value if isinstance(node, cst.Attribute) else getattr(node, "value", "")
    if name not in _FLAGS | _INVERSE_FLAGS or not is_reference(site) or site.field in ("func", "target"):
        return
    is_known = dotted(node) == "self.training" or (in_ml_file(site) and _is_in_model(site))
    if not is_known or full_name(site) or (name in _INVERSE_FLAGS and "jax" not in libraries(site.tree.root)):
        return
    if kind(site) in (Kind.ARRAY, Kind.OTHER):
        return
    statement = statement_of(site)
    if any(
        all_words(test) & {"cache", "cached", "checkpoint", "checkpointing"}
        for test in statement.each("test")
    ):
        return  # it only saves time or memory
    value = name in _FLAGS
    while site.parent and level(site.parent) == NOT:
        site, value = site.parent, not value
    user = site.parent
    if user and isinstance(user.node, cst.BooleanOperation):
        is_neutral = value == isinstance(user.node.operator, cst.And)
        other = next(each for each in sides(user) if each is not site)
        yield keep(user, other) if is_neutral else replace(site, str(value))
    elif site.field == "test" or _is_passed_as_mode(site):
        yield Edit(span(site), str(value))


def _is_in_model(site: Site) -> bool:
    """Elsewhere, such a flag picks a data set or what to export."""
    region = enclosing(site, cst.FunctionDef) or statement_of(site)
    return bool(all_words(region) & _MODE_WORDS) or function_name(site) == "forward"


def _is_passed_as_mode(site: Site) -> bool:
    if passed := keyword_of(site):
        return passed[1] in _FLAGS | _INVERSE_FLAGS
    call = consumer(site)
    is_known = call is not None and bool(
        set(split(call.name)) & {"dropout", "drop", "norm", "rrelu", "depth"}
    )
    return is_known and isinstance(site.parent_node, cst.Arg)


@ml_operator(
    "drop-eval",
    "training",
    "A model is evaluated with dropout on and with batch statistics.",
    CALLS,
    ("model.eval()", "pass"),
    ("teacher = copy.deepcopy(model).eval()", "teacher = copy.deepcopy(model)"),
    ("net.train(False)", "pass"),
    anywhere=True,
)
def _drop_eval(site: Site) -> Iterator[Edit]:
    call = called(site, "eval", "train")
    if not call or not call.receiver or not may_be_array(call.receiver):
        return
    is_eval = [constant(each) for each in call.arguments] == ([] if call.name == "eval" else ["False"])
    # Elsewhere, an `eval` whose result is used evaluates an expression.
    is_model = all_words(call.receiver) & _MODELS or (
        "torch" in libraries(site.tree.root) and (stands_alone(site) or call_at(call.receiver))
    )
    if is_eval and (is_model or (stands_alone(site) and in_ml_file(site))):
        yield from bypass(call)


@ml_operator(
    "drop-no-grad",
    "gradients",
    "A graph is recorded where none is wanted, which holds memory and lets gradients through.",
    (cst.WithItem, cst.Decorator, cst.Call),
    ("with torch.no_grad(): y = f(x)", "if True: y = f(x)"),
    ("with lock, torch.inference_mode(): y = f(x)", "with lock: y = f(x)"),
    ("@torch.no_grad()\ndef predict(): ...", "def predict(): ..."),
    ("torch.set_grad_enabled(False)", "pass"),
)
def _drop_no_grad(site: Site) -> Iterator[Edit]:
    if isinstance(site.node, cst.Call):
        if stands_alone(site) and called(site, "set_grad_enabled") and stops_gradients(site):
            yield skip(site)
        return
    owner, guard = site.parent, site.children[0]
    if not owner or not stops_gradients(guard) or site.each("asname") or is_without_gradients(owner):
        return
    if any(map(_fails_with_gradients, owner.child("body").walk())):
        return
    # An optimizer changes parameters in place, which would crash, or only gradients, which have no graph.
    if "optimizer" in base_words(site) and not any(map(is_raw_data, owner.walk())):
        return
    if isinstance(site.node, cst.Decorator):
        yield Edit(decorator_lines(site), "")
    elif len(owner.each("items")) > 1:
        yield remove(site)
    else:
        # A block that always runs keeps every line as it is.
        low, high = site.tree.span(owner.node)[0], span(guard)[1]
        if isinstance(closing := getattr(owner.node, "rpar", None), cst.RightParen):
            high = site.tree.span(closing)[1]
        comments = comments_in(site, (low, high))
        yield Edit((low, high), f"if ({comments}True)" if comments else "if True")


def _fails_with_gradients(site: Site) -> bool:
    if isinstance(site.node, (cst.AugAssign, cst.Assign)):
        changed = targets(site)[0]
        return (bool(sign(site)) or isinstance(changed.node, cst.Subscript)) and is_leaf(changed)
    if not (call := call_at(site)) or not call.subject:
        return False
    if call.name == "numpy":
        return not any(each.name == "detach" for each in chain(site))
    return (
        is_in_place(call)
        and call.name != "requires_grad_"
        and ".init." not in call.full
        and is_leaf(call.subject)
    )
