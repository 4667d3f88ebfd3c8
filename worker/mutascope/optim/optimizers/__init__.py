"""The checks of optimizers."""

from . import arguments, basics, checkpoints, convergence, effects, groups, parity, state, trajectories
from .learning import OptimizerTrial

TRIAL = OptimizerTrial
CHECKS = {
    name: check
    for module in (arguments, basics, checkpoints, convergence, effects, groups, parity, state, trajectories)
    for name, check in module.CHECKS.items()
}
