"""Helpers for all experiments. Scripts quote this code, so it is short and needs only torch."""

from __future__ import annotations

import io
import random
import sys
from typing import Any

import torch

Weights = list[Any]


def noise(shape: Any, seed: int) -> Any:
    return torch.randn(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))


def seed_all(seed: int) -> None:
    random.seed(seed)
    torch.manual_seed(seed)
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(seed)


def through_file(state: Any, weights_only: bool = False) -> Any:
    """Save and load the state, because a state dict shares its tensors with its owner."""
    torch.save(state, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), weights_only=weights_only)


def copies(weights: Weights) -> Weights:
    return [torch.nn.Parameter(w.detach().clone()) for w in weights]


def distance(ones: Weights, others: Weights) -> float:
    """Return the largest difference between any two elements. NaN matches only NaN."""
    gaps = [(a - b).abs()[(a != b) & ~(a.isnan() & b.isnan())] for a, b in zip(ones, others)]
    return max((gap.double().nan_to_num(1e300).max().item() for gap in gaps if gap.numel()), default=0.0)


def are_finite(weights: Weights) -> bool:
    return all(w.isfinite().all() for w in weights)
