"""Adam with decoupled weight decay."""

import math

import torch


class AdamW(torch.optim.Optimizer):
    def __init__(self, params, lr=1e-3, betas=(0.9, 0.999), eps=1e-8, weight_decay=0.0):
        if lr <= 0:
            raise ValueError(f"lr must be positive, got {lr}")
        if not all(0 <= beta < 1 for beta in betas):
            raise ValueError(f"betas must lie in [0, 1), got {betas}")
        super().__init__(params, {"lr": lr, "betas": betas, "eps": eps, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure=None):
        loss = None
        if closure is not None:
            with torch.enable_grad():
                loss = closure()
        for group in self.param_groups:
            for param in group["params"]:
                if param.grad is None:
                    continue
                self._update(param, group)
        return loss

    def _update(self, param, group):
        state = self.state[param]
        if not state:
            state.update(step=0, mean=torch.zeros_like(param), square=torch.zeros_like(param))
        state["step"] += 1
        beta1, beta2 = group["betas"]
        state["mean"].lerp_(param.grad, 1 - beta1)
        state["square"].lerp_(param.grad.square(), 1 - beta2)

        step_size = group["lr"] / (1 - beta1 ** state["step"])
        spread = state["square"].sqrt() / math.sqrt(1 - beta2 ** state["step"]) + group["eps"]
        param.mul_(1 - group["lr"] * group["weight_decay"])
        param.addcdiv_(state["mean"], spread, value=-step_size)
