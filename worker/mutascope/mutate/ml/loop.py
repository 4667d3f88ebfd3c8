"""Steps of a training loop that are missing or out of order."""

import itertools
import re
from collections.abc import Callable, Iterator

import libcst as cst

from mutascope.mutate.declaration import Edit
from mutascope.mutate.ml.calls import Call, call_at, called, makers
from mutascope.mutate.ml.declaring import CALLS, ml_operator
from mutascope.mutate.ml.rewrite import keep, skip
from mutascope.mutate.ml.syntax import (
    constant,
    label,
    number,
    split,
    stands_alone,
    string,
    targets,
    vocabulary,
    words,
)
from mutascope.mutate.names import bindings, is_own_attribute, is_reference
from mutascope.mutate.tree import Site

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
        is_zeroed = (
            call.name in ("zero_", "_foreach_zero_")
            and call.subject
            and label(call.subject) in ("grad", "grads")
        )
        if stands_alone(site) and (call.name == "zero_grad" or is_zeroed):
            yield skip(site)
    elif constant(site.child("value")) == "None" and len(targets(site)) == 1:
        target = targets(site)[0]
        if (
            isinstance(target.node, cst.Attribute)
            and label(target) == "grad"
            and not is_own_attribute(target)
        ):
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
    def clips(call: Call) -> bool:
        named = set(split(call.name))
        return "clip" in named and bool(named & {"grad", "grads", "gradients"})

    if (
        (call := call_at(site))
        and "unscale" in split(call.name)
        and stands_alone(site)
        and (run := _run_to(site, clips))
    ):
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
    if not (call := called(site, "step")) or not (role := _role(call)):
        return
    run = _run_to(site, lambda other: other.name == "step" and _role(other) not in ("", role))
    if run and role == "scheduler":
        yield _rotate(run, 1)
    elif run and not _needs(run[-1], run[:-1]):
        yield _rotate(run, -1)


def _role(call: Call) -> str:
    if not call.receiver:
        return ""
    named = words(call.receiver).union(*(split(made.full or made.name) for made in makers(call.receiver)))
    if named & _SCHEDULERS or any(made.name.endswith("LR") for made in makers(call.receiver)):
        return "scheduler"
    return "optimizer" if named & _OPTIMIZERS else ""


def _run_to(site: Site, is_wanted: Callable[[Call], bool]) -> list[Site]:
    """The statements from the one that holds a site to the next in its block that holds such a call."""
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
    """It reads a name that those bind, as `scheduler.step(loss)` may."""
    inside = {inner for each in earlier for inner in each.walk()}
    names = (inner for inner in statement.walk() if isinstance(inner.node, cst.Name) and is_reference(inner))
    return any(binding.site in inside for name in names for binding in bindings(name))


def _rotate(run: list[Site], cut: int) -> Edit:
    """The statements from `cut` on change places with those before them. A line keeps its comment."""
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
    if (
        not is_distributed
        and "all" not in call.name
        and not (call.receiver and label(call.receiver) == "accelerator")
    ):
        return
    values = [each for each in call.arguments if string(each) is None]
    if stands_alone(site):
        yield skip(site)
    # The in-place ones return a handle to wait on, and `psum(1, ...)` counts the devices.
    elif values and number(values[0]) is None and "async_op" not in call.keywords:
        is_functional = not call.full.startswith("torch.") or re.search(r"functional|\.nn\.", call.full)
        if is_functional and not call.is_open:
            yield keep(site, call.argument(None, "x", "tensor") or values[0])


@ml_operator(
    "drop-set-epoch",
    "training",
    "A distributed sampler deals the same order in every epoch.",
    CALLS,
    ("loader.sampler.set_epoch(epoch)", "pass"),
    anywhere=True,
)
def _drop_set_epoch(site: Site) -> Iterator[Edit]:
    call = called(site, "set_epoch")
    if call and call.receiver and label(call.receiver) != "self" and call.arguments and stands_alone(site):
        yield skip(site)
