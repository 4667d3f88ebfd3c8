"""Decides how a captured call is driven. An optimizer or the like gets a training loop."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

from mutascope.fix.cases import (
    MAKE_MODEL,
    CallArgument,
    CapturedCall,
    CapturedObject,
    CodeValue,
    Relation,
    ReplayCase,
    Weights,
    is_advance,
    is_private,
    parts,
    rewritten,
    small_model,
    step_of,
)
from mutascope.fix.codegen.calls import CLOSURE
from mutascope.probe.fix_protocol import ValueCheck

STEPS, _MOST_STEPS = 3, 256
#: Methods that every training loop or checkpoint calls, so that they need no case of their own.
_ROUTINE = ("zero_grad", "state_dict", "load_state_dict")


def starts(case: ReplayCase) -> list[ReplayCase]:
    """Returns the cases that the search begins with."""
    found = [dataclasses.replace(case, call=call) for call in _calls(case)]
    if "state_dict" in case.call.method:
        found += [each for start in found for each in resuming(start, ())]
    return list(dict.fromkeys(each for start in found for each in (_with_small_model(start), start)))


def _calls(case: ReplayCase) -> Iterator[CapturedCall]:
    call: CapturedCall = rewritten(rewritten(case.call, _untrained), _with_a_rate)
    on = call.on
    if not isinstance(on, CapturedObject) or not on.role:
        yield from (dataclasses.replace(call, times=times) for times in (1, min(call.times, 4)))
        return
    new = dataclasses.replace(on, steps=())
    if case.is_trajectory:
        # Other arguments of a step, such as a loss or a batch, come with the test's own model.
        for times in (STEPS, max(STEPS, min(call.times, _MOST_STEPS))):
            yield from (dataclasses.replace(call, on=each, times=times) for each in (new, on))
        return
    yield step_of(new, STEPS)
    # Internal calls take arguments that only the object can make.
    if call.method in _ROUTINE or ((call.arguments or is_private(call.method)) and not case.is_outer):
        return
    method, training = (
        dataclasses.replace(call, on=None, times=1),
        dataclasses.replace(step_of(new, STEPS), on=None),
    )
    yield dataclasses.replace(method, on=new)
    yield dataclasses.replace(method, on=dataclasses.replace(new, steps=(training,)))
    if call.how == "call" and not is_private(call.method):
        yield step_of(dataclasses.replace(new, steps=(training, method)), STEPS)


def _untrained(node: Any) -> Any:
    """Drops a test's training from an object's history, and keeps only calls that switch something."""
    if type(node) is not CapturedObject or not node.role:
        return node
    calls = [
        each
        for each in node.steps
        if not (each.arguments or is_advance(node, each) or each.method in _ROUTINE)
    ]
    kept = [each for each in node.steps if each.how == "set" or each in calls[-1:]]
    return dataclasses.replace(node, steps=tuple(dataclasses.replace(each, times=1) for each in kept))


def _with_a_rate(node: Any) -> Any:
    """Gives torch's optimizers a learning rate, so that no test rests on their default."""
    is_optimizer = (
        type(node) is CapturedCall and node.is_foreign and any(each.name == "lr" for each in node.options)
    )
    if is_optimizer and all(each.name != "lr" for each in node.arguments):
        return dataclasses.replace(node, arguments=(*node.arguments, CallArgument("lr", 0.1)))
    return node


def _with_small_model(case: ReplayCase) -> ReplayCase:
    """Replaces the model that a call takes, since its weights are random and often many."""
    is_training = any(each.role for each in parts(case.call, CapturedObject))
    given = (each for each in parts(case.call, CallArgument) if is_training or "model" in each.name)
    objects = (each.value for each in given if type(each.value) is CapturedObject)
    if not (model := next((each for each in objects if each.is_module and not each.role), None)):
        return case

    def change(node: Any) -> Any:
        is_model = type(node) is CapturedObject and node.identity == model.identity
        return small_model(model.identity) if is_model else node

    return dataclasses.replace(case, call=rewritten(case.call, change))


def other_ways(case: ReplayCase, reason: str) -> Iterator[ReplayCase]:
    """Yields other ways to drive a case that has failed or been refused for this reason."""
    call = case.call
    if "process group" in reason:
        yield from on_two_ranks(case)
    elif case.is_trajectory and isinstance(call.on, CapturedObject) and call.on.role == "optimizer":
        yield dataclasses.replace(case, keeps_graph=True)
        for style in ("sparse_gradients", "one_matrix"):
            yield dataclasses.replace(case, style=style)
        closure = CallArgument("closure", CLOSURE, "position")
        yield dataclasses.replace(case, call=dataclasses.replace(call, arguments=(closure,)))
    elif any(parts(call, Weights)) or MAKE_MODEL in parts(call, CodeValue):
        yield dataclasses.replace(case, style="gradients")


def resuming(case: ReplayCase, checks: Sequence[ValueCheck]) -> Iterator[ReplayCase]:
    """Yields a trajectory with a save and a load in it. `checks` show where an averager keeps its values."""
    on = case.call.on
    if not (isinstance(on, CapturedObject) and case.is_trajectory and on.can_resume) or on.steps:
        return
    averages = (each["expression"] for each in checks if each.get("rtol") and each["shape"])
    if on.role != "averager":
        yield case.having("resuming", relation=Relation("resume"))
    elif average := next((each for each in averages if each.startswith("averager")), ""):
        yield case.having("resuming", relation=Relation("resume", average))


def on_two_ranks(case: ReplayCase) -> Iterator[ReplayCase]:
    """Yields the case on two ranks, with any world size that it passes set to match, or left to the code."""
    if case.has_ranks:
        return

    def matching(node: Any) -> Any:
        return dataclasses.replace(node, value=2) if _is_world_size(node) else node

    def left_out(node: Any) -> Any:
        if type(node) is not CapturedCall:
            return node
        return dataclasses.replace(
            node, arguments=tuple(each for each in node.arguments if not _is_world_size(each))
        )

    for change in (left_out, matching):
        yield case.having("two_ranks", call=rewritten(case.call, change), has_ranks=True)


def _is_world_size(node: Any) -> bool:
    return type(node) is CallArgument and "world_size" in node.name
