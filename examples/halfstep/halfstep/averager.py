"""An exponential moving average of a model's weights."""

import copy

import torch


class WeightAverager:
    def __init__(self, model, decay=0.999, warmup=True):
        self.model = copy.deepcopy(model).requires_grad_(False)
        self.decay = decay
        self.warmup = warmup
        self.updates = 0

    @property
    def current_decay(self):
        """Lower at first, so that the random initial weights fade quickly."""
        if self.warmup:
            return min(self.decay, (1 + self.updates) / (10 + self.updates))
        return self.decay

    @torch.no_grad()
    def update(self, model):
        self.updates += 1
        for average, param in zip(self.model.parameters(), model.parameters(), strict=True):
            average.lerp_(param, 1 - self.current_decay)
        for kept, buffer in zip(self.model.buffers(), model.buffers(), strict=True):
            kept.copy_(buffer)

    def offload(self):
        """Move the average out of GPU memory."""
        self.model.to("cpu", non_blocking=True)
        torch.cuda.synchronize()
