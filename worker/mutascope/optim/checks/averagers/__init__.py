"""The checks of weight averagers, such as SWA and EMA."""

from . import basics, trial

TRIAL, CHECKS = trial.AveragerTrial, basics.CHECKS
