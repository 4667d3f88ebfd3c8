"""The basic checks of a weight averager. Scripts quote the experiments."""

from __future__ import annotations

import torch

from ...training import distance, through_file
from ...verdicts import Skip, need_state_dict, require
from .closed_forms import check_average
from .trial import AveragerTrial, feed, fill, flat, new_pair

_LONGEST_WAIT = 1200


def moves(trial: AveragerTrial) -> None:
    model, averager = new_pair(trial)
    start = flat(model.state_dict(), model)
    for step in range(1, _LONGEST_WAIT):
        feed(trial, model, averager, step)
        if distance([flat(trial.read(averager, model), model)], [start]):
            return
    require(False, f"The average did not move in {step:,} updates.")


def snapshot_alias(trial: AveragerTrial) -> None:
    model, averager = new_pair(trial)
    for step in range(1, 4):
        fill(model, step)
        live = flat(model.state_dict(), model)
        trial.update(averager, model, step)
        require(
            not distance([live], [flat(model.state_dict(), model)]), f"Update {step} changed the live model."
        )
        before = {
            name: tensor.clone()
            for name, tensor in trial.read(averager, model).items()
            if torch.is_tensor(tensor)
        }
        held = [
            name for name, tensor in trial.read(averager, model).items() if getattr(tensor, "grad_fn", None)
        ]
        require(step < 2 or not held, f"Each update adds to an autograd graph that {', '.join(held)} keep.")
        fill(model, 50 + step)
        after = trial.read(averager, model)
        moved = [name for name in before if not torch.equal(before[name], after[name])]
        require(
            not moved,
            f"After update {step}, changing the live model changed the average's {', '.join(moved)}.",
        )


def integer_buffers(trial: AveragerTrial, name: str) -> None:
    model, averager = new_pair(trial)
    for step in range(1, 5):
        feed(trial, model, averager, step)
        found = trial.read(averager, model)[name]
        require(found.dtype == torch.int64, f"After update {step}, {name} is {found.dtype}, not torch.int64.")
        require(
            1000 - step <= found <= 1000 + 7 * step,
            f"{name} was 1000 to {1000 + 7 * step}, and its average is {found}.",
        )


def _integer_buffers(trial: AveragerTrial) -> None:
    model, averager = new_pair(trial)
    feed(trial, model, averager, 1)
    name = "1.num_batches_tracked"
    if name not in trial.read(averager, model):
        raise Skip("It keeps no integer buffers.")
    trial.run(integer_buffers, name)


def resume(trial: AveragerTrial, saved_at: int) -> None:
    (model, averager), (twin, resumed) = new_pair(trial), new_pair(trial)
    for step in range(1, saved_at + 13):
        feed(trial, model, averager, step)
        if step == saved_at:
            twin.load_state_dict(model.state_dict())
            resumed.load_state_dict(through_file(averager.state_dict()))
        elif step > saved_at:
            feed(trial, twin, resumed, step)
            gap = distance(
                [flat(trial.read(averager, model), model)], [flat(trial.read(resumed, twin), twin)]
            )
            require(not gap, f"Saved after update {saved_at}, the average is {gap:.3g} off at update {step}.")


def _resume(trial: AveragerTrial) -> None:
    need_state_dict(new_pair(trial)[1])
    trial.run(resume, 3)


CHECKS = {
    "steps": lambda trial: trial.run(moves),
    "average": check_average,
    "snapshot-alias": lambda trial: trial.run(snapshot_alias),
    "integer-buffers": _integer_buffers,
    "resume": _resume,
}
