"""Keeps half-precision gradients within range."""

import logging

import torch

logger = logging.getLogger(__name__)

MIN_SCALE = 1.0


class LossScaler:
    def __init__(self, scale=2.0**15, factor=2.0, window=2000):
        self.scale = scale
        self.factor = factor
        self.window = window
        self.good_steps = 0

    def backward(self, loss):
        (loss * self.scale).backward()

    def step(self, optimizer):
        """Step on the unscaled gradients, unless they have overflowed."""
        grads = [p.grad for group in optimizer.param_groups for p in group["params"]]
        if self.has_overflow(grads):
            self.scale = max(self.scale / self.factor, MIN_SCALE)
            self.good_steps = 0
            logger.info("Overflow; the scale is now %s", self.scale)
            return False
        for grad in grads:
            if grad is not None:
                grad.div_(self.scale)
        optimizer.step()
        self.good_steps += 1
        if self.good_steps % self.window == 0:
            self.scale *= self.factor
        return True

    @staticmethod
    def has_overflow(grads):
        return any(grad is not None and not torch.isfinite(grad).all() for grad in grads)

    def state_dict(self):
        return {"scale": self.scale, "good_steps": self.good_steps}

    def load_state_dict(self, state):
        self.scale, self.good_steps = state["scale"], state["good_steps"]
