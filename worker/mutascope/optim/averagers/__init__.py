"""The checks of weight averagers, such as SWA and EMA."""

from . import checks, learning

TRIAL, CHECKS = learning.AveragerTrial, checks.CHECKS
