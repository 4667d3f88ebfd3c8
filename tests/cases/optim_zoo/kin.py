"""Right unless `bug` names a fault."""

import copy

import torch


class Warmup(torch.optim.lr_scheduler.LRScheduler):
    def __init__(self, optimizer, warmup_steps, total_steps, bug=""):
        self.warmup_steps, self.total_steps, self.bug, self.count = warmup_steps, total_steps, bug, -1
        super().__init__(optimizer)

    def get_lr(self):
        self.count += 1
        t = self.count
        share = (t + 1) / self.warmup_steps if t < self.warmup_steps else 1 - t / self.total_steps
        share = share - 0.1 if self.bug == "negative" else share if self.bug == "unbounded" else max(share, 0)
        share = float("nan") if self.bug == "nan" and t == 7 else share
        rates = [(self.base_lrs[0] if self.bug == "first-rate" else lr) * share for lr in self.base_lrs]
        return rates[:1] + self.base_lrs[1:] if self.bug == "first-group" else rates

    def state_dict(self):
        return {key: value for key, value in super().state_dict().items() if (key, self.bug) != ("count", "forgets")}


class HalfOptimizer:
    """An adapter with its own scaler, and master weights for a model in float16."""

    dtype = torch.float16

    def __init__(self, optimizer, window=100, floor=1.0, bug=""):
        self.optimizer, self.window, self.floor, self.bug = optimizer, window, floor, bug
        self.halves, self.masters = [], []
        for group in optimizer.param_groups[: 1 if bug == "first-group" else None]:
            self.halves += group["params"]
            group["params"] = [p.detach().float() for p in group["params"]]
            self.masters += group["params"]
        self.scale, self.good = 1024.0, 0

    def train_step(self, loss):
        bug, scale = self.bug, self.scale
        (loss * scale).backward()
        grads = [p.grad for p in (self.halves[:1] if bug == "first-only" else self.halves) if p.grad is not None or bug == "needs-grads"]
        if any((grad.isinf() if bug == "misses-nan" else ~grad.isfinite()).any() for grad in grads):
            self.scale = scale if bug == "never-lowers" else max(scale / 2, 0 if bug == "no-floor" else self.floor)
            self.good *= bug == "keeps-count"
            return
        self.good += 1
        if self.good % self.window == (2 if bug == "early" else 0) and bug != "never-grows":
            self.scale *= 2
        for half, master in zip(self.halves, self.masters):
            master.grad = None if half.grad is None else half.grad.float() / (self.scale if bug == "new-scale" else scale)
            if bug == "no-masters":
                master.copy_(half.detach())
        self.optimizer.step()
        for half, master in zip(self.halves, self.masters):
            half.data.copy_(master)

    def get_scale(self):
        return self.scale

    def master_weights(self):
        return [p for group in self.optimizer.param_groups for p in group["params"]]

    def state_dict(self):
        return {"scale": self.scale, "good": self.good * (self.bug != "forgets"), "masters": self.masters}

    def load_state_dict(self, state):
        self.scale, self.good = state["scale"], state["good"]
        for master, saved in zip(self.masters, state["masters"]):
            master.copy_(saved)


class SWA:
    def __init__(self, model, bug=""):
        self.model, self.bug, self.count, self.mean = model, bug, 0, None

    def update(self):
        live, self.count = self.model.state_dict(), self.count + 1
        if self.mean is None:
            self.mean = live if self.bug == "aliases" else copy.deepcopy(live)
            return
        share = 1 / self.count
        for name, value in live.items():
            if self.bug == "sums-buffers" and "running" in name:
                value = value * self.count
            is_averaged = value.is_floating_point() or self.bug == "averages-integers"
            self.mean[name] = self.mean[name] * (1 - share) + value * share if is_averaged else value.clone()

    def state_dict(self):
        return {"mean": self.mean, "count": 1 if self.bug == "forgets" else self.count}

    def load_state_dict(self, state):
        self.mean, self.count = state["mean"], state["count"]


class EMA:
    def __init__(self, parameters, decay, bug=""):
        self.shadow = [p.detach().clone() for p in parameters]
        self.bug = bug
        self.share = decay if bug == "swapped" else 1 - decay

    def update(self, parameters):
        for shadow, p in zip(self.shadow, parameters):
            shadow.lerp_(p if self.bug == "keeps-graph" else p.detach(), self.share)
