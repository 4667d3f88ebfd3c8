"""Lists every check with its tier, what it tests, and what a failure would do to a training run."""

from __future__ import annotations

from typing import NamedTuple

OPTIMIZER, SCHEDULER, SCALER, AVERAGER = KINDS = ("optimizer", "scheduler", "scaler", "averager")
#: A default check can fail, a warning check can only warn, and an opt-in check runs only if it is enabled.
DEFAULT, WARNING, OPT_IN = "default", "warning", "opt-in"
#: The name of the check that always runs first. If the target cannot step, its other checks are skipped.
FIRST = "steps"


class CheckSpec(NamedTuple):
    name: str
    about: str
    effect: str
    tier: str = DEFAULT


_STEPS = CheckSpec(FIRST, "It can be built, and it takes steps", "Training would crash or make no progress.")
_RESUME = CheckSpec(
    "resume",
    "Resuming from a saved state gives exactly the same numbers",
    "A run that is restarted from a checkpoint would crash, or would differ from an uninterrupted run.",
)
_GOLDEN = CheckSpec(
    "golden",
    "Every step matches the recorded golden file",
    "Runs would differ from those made before this change. If that is intended, "
    "record it again with `mutascope optim --update`.",
)


def _parity(name: str, about: str, change: str, tier: str = DEFAULT) -> CheckSpec:
    return CheckSpec(name, about, f"{change} would silently change what is trained, or break the run.", tier)


def _problem(name: str, about: str, tier: str = DEFAULT) -> CheckSpec:
    return CheckSpec(
        name, about, "The loss would fall slowly or not at all, whatever the learning rate.", tier
    )


_OPTIMIZER = (
    _STEPS,
    CheckSpec(
        "shapes",
        "Parameters of every shape train, or are clearly refused",
        "A model with such a parameter would crash, or that parameter would not learn.",
    ),
    CheckSpec(
        "deterministic",
        "The same seed gives the same weights",
        "Runs would not be reproducible, so a regression would look like noise.",
    ),
    CheckSpec(
        "no-grad",
        "A parameter that never had a gradient stays unchanged, and the others train",
        "Frozen or unused layers would drift, crash the step or keep other layers from learning.",
    ),
    CheckSpec(
        "late-grad",
        "A parameter may get its first gradient late",
        "Unfreezing a layer, or first routing to an expert, would crash the run or corrupt that layer.",
    ),
    CheckSpec(
        "zero-grad",
        "All-zero gradients and all-zero weights leave the weights finite",
        "A dead unit, a masked batch or a layer that starts at zero would crash the run or fill it with NaN.",
    ),
    CheckSpec(
        "grad-alias",
        "Refilling `p.grad` in place gives the same weights as fresh tensors",
        "With `zero_grad(set_to_none=False)`, DDP's bucket views or CUDA graphs, the next backward pass "
        "would overwrite the optimizer's state.",
    ),
    CheckSpec(
        "closure",
        "The closure is called, and its loss is returned",
        "Trainers that pass a closure, as Lightning does, would crash, skip backward() or lose the loss.",
    ),
    CheckSpec(
        "add-param-group",
        "A parameter group that is added later trains",
        "Layers that are added or unfrozen during fine-tuning would never learn, or would crash the run.",
    ),
    CheckSpec(
        "group-options",
        "Each group's own `lr` and `weight_decay` are used",
        "Layer-wise rates, the exemption of biases from decay, or a scheduler would silently do nothing.",
    ),
    _RESUME,
    _RESUME._replace(name="resume-bfloat16", about="It also resumes with weights in bfloat16"),
    CheckSpec(
        "state",
        "The optimizer's state does not grow, and matches the suite's `expect` settings",
        "Memory use and checkpoints would not be as expected. "
        "State that grows makes a long run run out of memory.",
    ),
    CheckSpec(
        "counters",
        "Step counters equal the steps taken",
        "Bias correction, warm-up and all else that reads the counter would run at the wrong pace.",
    ),
    CheckSpec(
        "reference",
        "Every step equals that of the reference optimizer",
        "The optimizer computes different updates from the reference that it should match. "
        "Training may still converge, but to other weights, "
        "and hyperparameters would not carry over.",
    ),
    _GOLDEN,
    _parity("foreach", "`foreach=True` equals `foreach=False`", "This switch, often on by default on GPUs,"),
    _parity("fused", "`fused=True` equals `fused=False`", "Fusing the step"),
    _parity("maximize", "`maximize=True` on the negated loss equals minimizing", "Maximizing"),
    _parity(
        "dtypes", "float32 results match float64, and bfloat16 stays finite", "Another precision", WARNING
    ),
    _parity("devices", "Results on the GPU match those on the CPU", "Moving to another device"),
    _problem("convergence", "It converges to known weights, training on one sample at a time"),
    _problem("convergence-sparse", "It converges to known weights with sparse gradients"),
    _problem("rosenbrock", "It makes progress on the Rosenbrock function, a standard test problem", WARNING),
    _problem("ill-conditioned", "It solves a quadratic with a condition number of 100", WARNING),
    CheckSpec(
        "effects",
        "Each well-known hyperparameter acts in the right direction, and by about the right amount",
        "Training may still converge, but the setting would not do what its name says. Values from papers "
        "or from another optimizer would give other results.",
    ),
    CheckSpec(
        "hyperparameters",
        "Each hyperparameter changes something",
        "Tuning it would do nothing, unless it acts only later or together with another setting.",
        WARNING,
    ),
    CheckSpec(
        "invalid-arguments",
        "Invalid hyperparameters are refused",
        "A mistake in a configuration would ruin a run instead of stopping it at the start.",
        WARNING,
    ),
    CheckSpec(
        "weights-only",
        "Its state loads with `weights_only=True`",
        "`torch.load` would refuse its checkpoints by default, from torch 2.6 on.",
        WARNING,
    ),
    CheckSpec(
        "deepcopy",
        "A deep copy steps like the original",
        "Code that copies or pickles the optimizer, as for a new process, would crash or train differently.",
        WARNING,
    ),
    CheckSpec(
        "grads-untouched",
        "`step()` leaves the gradients alone",
        "Gradient norms logged after the step, or a second optimizer, would see altered gradients.",
        OPT_IN,
    ),
    CheckSpec(
        "zero-lr",
        "A learning rate of 0 changes nothing",
        "A group that is frozen by its rate, or a warm-up from 0, would still move or would turn into NaN.",
        OPT_IN,
    ),
    CheckSpec(
        "groups-independent",
        "One group does not affect another",
        "How one part of the model trains would depend on what else is in the optimizer.",
        OPT_IN,
    ),
)
_SCHEDULER = (
    _STEPS,
    CheckSpec(
        "rates",
        "Every rate is finite and not negative",
        "From that step on, the optimizer would increase the loss or fill the weights with NaN.",
    ),
    CheckSpec(
        "every-group",
        "Each group gets the schedule that it would get alone",
        "With several groups, as for biases or a backbone, some would train at the wrong rate.",
    ),
    _RESUME,
    _GOLDEN,
)
_SCALER = (
    _STEPS,
    CheckSpec(
        "overflow",
        "An inf or NaN gradient skips the step and lowers the scale",
        "One overflow would fill the weights with NaN, or the run would overflow again and again.",
    ),
    CheckSpec(
        "growth",
        "The scale grows after its set number of steps without an overflow",
        "A scale that stays low lets small gradients vanish. One that grows early loses steps to overflows.",
    ),
    CheckSpec(
        "floor",
        "The scale never falls below its minimum",
        "After a burst of overflows, gradients would vanish and training would stall.",
    ),
    CheckSpec(
        "unscale",
        "The optimizer gets unscaled gradients, equal to those of a float32 run",
        "The size of each step would depend on the loss scale.",
    ),
    CheckSpec(
        "every-group",
        "It handles several groups, and a parameter without a gradient",
        "A model with a frozen layer would crash, or further groups would get scaled or infinite gradients.",
    ),
    CheckSpec(
        "master-weights",
        "Small updates add up as in a float32 run",
        "Updates that are small relative to their weight would be rounded away, "
        "so late training would stall.",
    ),
    _RESUME,
)
_AVERAGER = (
    _STEPS,
    CheckSpec(
        "average",
        "The average matches the formula for a mean or an exponential moving average",
        "The averaged model, which is the one that gets evaluated and shipped, would have the wrong weights.",
    ),
    CheckSpec(
        "snapshot-alias",
        "The average shares no memory and no autograd graph with the live model",
        "Training would overwrite a snapshot, so the average is wrong, or a kept graph would eat memory.",
    ),
    CheckSpec(
        "integer-buffers",
        "Integer buffers keep their dtype",
        "Counters and indices, such as `num_batches_tracked`, would come back as fractions or as nonsense.",
    ),
    _RESUME,
)

CHECKS = {OPTIMIZER: _OPTIMIZER, SCHEDULER: _SCHEDULER, SCALER: _SCALER, AVERAGER: _AVERAGER}
NAMES = tuple(dict.fromkeys(check.name for checks in CHECKS.values() for check in checks))
