"""The checks of optimizers. `CHECKS` maps each name in the catalogue to a function of an `OptimizerTrial`."""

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
