"""Operators that drop or reorder the steps of a training loop, or a switch to evaluation mode."""

import itertools
import re
from collections.abc import Callable, Iterator

import libcst as cst

from mutascope.mutate.names import bindings, is_own_attribute, is_reference
from mutascope.mutate.operators import Edit, full_name
from mutascope.mutate.tree import Site, decorator_lines, dotted
from mutascope.text import vocabulary

from ..analysis.calls import CallSite, call_at, called, chain, consumer, makers
from ..analysis.flow import is_in_place, is_leaf, is_raw_data, is_without_gradients, stops_gradients
from ..analysis.kinds import ValueKind, in_ml_file, kind, libraries, may_be_array
from ..analysis.nodes import attribute, constant, number, sides, sign, statement_of, string, targets
from ..analysis.words import all_words, base_words, function_name, label, split, words
from ..call_edits import bypass, keyword_of, remove
from ..edits import NOT, comments_in, keep, level, replace, skip, span
from .decorator import CALLS, ml_operator

_OPTIMIZERS = vocabulary("optimizer optimizers optimiser optim opt scaler")
_SCHEDULERS = vocabulary("scheduler schedulers sched schedule")
_COLLECTIVES = ("all_reduce", "all_reduce_coalesced", "allreduce", "allreduce_", "reduce", "broadcast")


@ml_operator(
    "drop-zero-grad",
    "gradients",
    "Gradients of earlier steps pile up.",
    (cst.Call, cst.Assign),
    ("optimizer.zero_grad()", "pass"),
    ("p.grad.zero_()", "pass"),
    ("for p in model.parameters(): p.grad = None", "for p in model.parameters(): pass"),
    anywhere=True,
)
def _drop_zero_grad(site: Site) -> Iterator[Edit]:
    if call := call_at(site):
        is_gradient = call.subject and label(call.subject) in ("grad", "grads")
        is_zeroed = is_gradient and call.name in ("zero_", "_foreach_zero_")
        if site.stands_alone and (call.name == "zero_grad" or is_zeroed):
            yield skip(site)
    elif constant(site.child("value")) == "None" and len(targets(site)) == 1:
        target = targets(site)[0]
        if attribute(target) and label(target) == "grad" and not is_own_attribute(target):
            yield skip(site)


@ml_operator(
    "clip-before-unscale",
    "training",
    "Gradients are clipped while they still carry the loss scale.",
    CALLS,
    ("scaler.unscale_(opt)\nclip_grad_norm_(params, 1)", "clip_grad_norm_(params, 1)\nscaler.unscale_(opt)"),
    anywhere=True,
)
def _clip_before_unscale(site: Site) -> Iterator[Edit]:
    def clips(call: CallSite) -> bool:
        named = set(split(call.name))
        return "clip" in named and bool(named & {"grad", "grads", "gradients"})

    call = call_at(site)
    if call and "unscale" in split(call.name) and site.stands_alone and (run := _run_to(site, clips)):
        yield _rotate(run, 1)


@ml_operator(
    "swap-steps",
    "training",
    "The scheduler steps before the optimizer, so that every rate is used one step early.",
    CALLS,
    ("optimizer.step()\nscheduler.step()", "scheduler.step()\noptimizer.step()"),
    ("scaler.step(opt); scaler.update(); sched.step()", "sched.step(); scaler.step(opt); scaler.update()"),
    anywhere=True,
)
def _swap_steps(site: Site) -> Iterator[Edit]:
    call = called(site, "step")
    if not call or not (role := _role(call)):
        return
    run = _run_to(site, lambda other: other.name == "step" and _role(other) not in ("", role))
    if run and role == "scheduler":
        yield _rotate(run, 1)
    elif run and not _needs(run[-1], run[:-1]):
        yield _rotate(run, -1)


def _role(call: CallSite) -> str:
    if not call.receiver:
        return ""
    named = words(call.receiver).union(*(split(made.full or made.name) for made in makers(call.receiver)))
    if named & _SCHEDULERS or any(made.name.endswith("LR") for made in makers(call.receiver)):
        return "scheduler"
    return "optimizer" if named & _OPTIMIZERS else ""


def _run_to(site: Site, is_wanted: Callable[[CallSite], bool]) -> list[Site]:
    """Returns the statements from the site's own to the next one in its block that has a wanted call."""
    for outer, _ in site.upwards():
        if isinstance(outer.node, (cst.FunctionDef, cst.ClassDef, cst.Lambda)) or not outer.parent:
            break
        if outer.field != "body" or not isinstance(outer.node, (cst.BaseStatement, cst.BaseSmallStatement)):
            continue
        run = outer.parent.each("body")
        run = run[run.index(outer) :]
        for count, statement in enumerate(run, 1):
            inside = list(statement.walk())
            if any(is_wanted(call) for call in filter(None, map(call_at, inside))):
                leaves = any(isinstance(each.node, (cst.Return, cst.FunctionDef)) for each in inside)
                return run[:count] if count > 1 and not leaves else []
    return []


def _needs(statement: Site, earlier: list[Site]) -> bool:
    """Whether a statement reads a name that the earlier ones bind, as `scheduler.step(loss)` may."""
    inside = {inner for each in earlier for inner in each.walk()}
    names = (inner for inner in statement.walk() if isinstance(inner.node, cst.Name) and is_reference(inner))
    return any(binding.site in inside for name in names for binding in bindings(name))


def _rotate(run: list[Site], cut: int) -> Edit:
    """Moves the statements from `cut` on before the others. Each line keeps its comment."""
    source = run[0].tree.source

    def extent(statement: Site) -> tuple[int, int]:
        low, high = statement.tree.span(statement.node)
        if isinstance(statement.node, cst.BaseSmallStatement):
            return low, high
        row = source.position(high).line - 1
        return low, source.starts[row] + len(source.lines[row].rstrip("\r\n"))

    marks = extent(run[0])[0], extent(run[cut - 1])[1], extent(run[cut])[0], extent(run[-1])[1]
    first, gap, second = (source.text[low:high] for low, high in itertools.pairwise(marks))
    return Edit((marks[0], marks[-1]), second + gap + first)


@ml_operator(
    "drop-all-reduce",
    "training",
    "Each rank goes on with its own value in place of the common one.",
    CALLS,
    ("dist.all_reduce(total)", "pass"),
    ('grads = jax.lax.pmean(grads, "batch")', "grads = grads"),
    anywhere=True,
)
def _drop_all_reduce(site: Site) -> Iterator[Edit]:
    if not (call := called(site, *_COLLECTIVES, "psum", "pmean", "pmax", "pmin")):
        return
    is_distributed = call.full.startswith(("torch.distributed.", "jax.lax.p"))
    is_accelerated = call.receiver and label(call.receiver) == "accelerator"
    if not (is_distributed or is_accelerated or "all" in call.name):
        return
    values = [each for each in call.arguments if string(each) is None]
    if site.stands_alone:
        yield skip(site)
    # Skip in-place collectives, which return a handle, and `psum(1, ...)`, which counts the devices.
    elif values and number(values[0]) is None and "async_op" not in call.keywords:
        is_functional = not call.full.startswith("torch.") or re.search(r"functional|\.nn\.", call.full)
        if is_functional and not call.is_open:
            yield keep(site, call.argument(None, "x", "tensor") or values[0])


@ml_operator(
    "drop-set-epoch",
    "training",
    "A distributed sampler uses the same order in every epoch.",
    CALLS,
    ("loader.sampler.set_epoch(epoch)", "pass"),
    anywhere=True,
)
def _drop_set_epoch(site: Site) -> Iterator[Edit]:
    call = called(site, "set_epoch")
    if call and call.receiver and label(call.receiver) != "self" and call.arguments and site.stands_alone:
        yield skip(site)


_FLAGS = vocabulary("training train is_training is_train")
#: Flax's flags, which are true in evaluation instead of in training.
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
    name = attribute(site) or label(site)
    if name not in _FLAGS | _INVERSE_FLAGS or not is_reference(site) or site.field in ("func", "target"):
        return
    is_known = dotted(site.node) == "self.training" or (in_ml_file(site) and _is_in_model(site))
    if not is_known or full_name(site) or (name in _INVERSE_FLAGS and "jax" not in libraries(site.tree.root)):
        return
    if kind(site) in (ValueKind.ARRAY, ValueKind.OTHER):
        return
    test = statement_of(site).first("test")
    if test and all_words(test) & {"cache", "cached", "checkpoint", "checkpointing"}:
        return  # caching and checkpointing do not change the results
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
    """Whether the flag is in model code. Elsewhere, `train` may just choose a data set."""
    region = site.enclosing(cst.FunctionDef) or statement_of(site)
    return bool(all_words(region) & _MODE_WORDS) or function_name(site) == "forward"


def _is_passed_as_mode(site: Site) -> bool:
    if passed := keyword_of(site):
        return passed[1] in _FLAGS | _INVERSE_FLAGS
    call = consumer(site) if isinstance(site.parent_node, cst.Arg) else None
    return call is not None and bool(set(split(call.name)) & {"dropout", "drop", "norm", "rrelu", "depth"})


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
    # Unless the receiver looks like a model, an `eval` whose result is used evaluates an expression.
    is_likely = "torch" in libraries(site.tree.root) and (site.stands_alone or call_at(call.receiver))
    is_model = all_words(call.receiver) & _MODELS or is_likely
    if is_eval and (is_model or (site.stands_alone and in_ml_file(site))):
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
        if site.stands_alone and called(site, "set_grad_enabled") and stops_gradients(site):
            yield skip(site)
        return
    owner, guard = site.parent, site.children[0]
    if not owner or not stops_gradients(guard) or site.each("asname") or is_without_gradients(owner):
        return
    if any(map(_fails_with_gradients, owner.child("body").walk())):
        return
    # Without `no_grad`, an optimizer's step would crash or be unchanged, unless it writes to `.data`.
    if "optimizer" in base_words(site) and not any(map(is_raw_data, owner.walk())):
        return
    if isinstance(site.node, cst.Decorator):
        yield Edit(decorator_lines(site), "")
    elif len(owner.each("items")) > 1:
        yield remove(site)
    else:
        # Replace the `with` by `if True`, so that the body keeps its lines and indentation.
        low, high = site.tree.span(owner.node)[0], span(guard)[1]
        if isinstance(closing := getattr(owner.node, "rpar", None), cst.RightParen):
            high = site.tree.span(closing)[1]
        comments = comments_in(site, (low, high))
        yield Edit((low, high), f"if ({comments}True)" if comments else "if True")


def _fails_with_gradients(site: Site) -> bool:
    if isinstance(site.node, (cst.AugAssign, cst.Assign)):
        changed = targets(site)[0]
        return (bool(sign(site)) or isinstance(changed.node, cst.Subscript)) and is_leaf(changed)
    call = call_at(site)
    if not call or not call.subject:
        return False
    if call.name == "numpy":
        return not any(each.name == "detach" for each in chain(site))
    is_allowed = call.name == "requires_grad_" or ".init." in call.full
    return is_in_place(call) and not is_allowed and is_leaf(call.subject)
