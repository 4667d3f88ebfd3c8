"""The checks of optimizers."""

from . import basics, checkpoints, convergence, effects, groups, hyperparameters, parity, references, state
from .trial import OptimizerTrial

TRIAL = OptimizerTrial
CHECKS = {
    name: check
    for module in (
        hyperparameters,
        basics,
        checkpoints,
        convergence,
        effects,
        groups,
        parity,
        state,
        references,
    )
    for name, check in module.CHECKS.items()
}
