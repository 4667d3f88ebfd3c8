"""The operators for ML code. Importing this package declares them."""

from mutascope.mutate.ml import (
    aliasing,
    averages,
    axes,
    epsilon,
    gradients,
    keywords,
    layers,
    layout,
    loop,
    losses,
    masks,
    modes,
    precision,
    randomness,
    repeats,
    scales,
    shifts,
    siblings,
    truncation,
    updates,
    windows,
)

__all__ = [
    "aliasing", "averages", "axes", "epsilon", "gradients", "keywords", "layers", "layout", "loop", "losses",
    "masks", "modes", "precision", "randomness", "repeats", "scales", "shifts", "siblings", "truncation",
    "updates", "windows",
]  # fmt: skip
