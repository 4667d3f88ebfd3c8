"""Learning rates over the course of training."""

import math

SUGGESTED_WARMUP = 500


def warmup_cosine(step, peak, warmup, total):
    """Rises in a line, then falls to zero along half a cosine."""
    if step < warmup:
        return peak * (step + 1) / warmup
    progress = min((step - warmup) / (total - warmup), 1)
    return peak * (1 + math.cos(math.pi * progress)) / 2


def linear_decay(step, peak, total, floor):
    left = max(total - step, 0) / total
    return floor + (peak - floor) * left


def inverse_sqrt(step, peak, warmup):
    """Holds the peak until the warm-up ends."""
    return peak * math.sqrt(warmup / max(step + 1, warmup))


def step_decay(step, peak, period, factor):
    return peak * factor ** (step // period)
