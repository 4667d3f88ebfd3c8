"""Right unless `bug` names a fault."""

import os
import signal
import time

import torch
from torch.optim.optimizer import required


class Odd:
    pass


class Adam(torch.optim.Optimizer):
    def __init__(self, params, lr=1e-3, betas=(0.9, 0.999), eps=1e-8, weight_decay=0.0, maximize=False, foreach=False, bug=""):
        if bug != "takes-anything" and (min(lr, eps, weight_decay, *betas) < 0 or max(betas) >= 1):
            raise ValueError("invalid hyperparameter")
        defaults = dict(lr=lr, betas=betas, eps=eps, weight_decay=weight_decay, maximize=maximize, foreach=foreach)
        super().__init__(params, dict(defaults, bug=bug))
        if bug in ("own-counter", "first-groups", "log", "attribute"):
            self.count, self.groups, self.log = 0, list(self.param_groups), []

    def state_dict(self):
        bug = self.defaults["bug"]
        if bug == "segfault":
            os.kill(os.getpid(), signal.SIGSEGV)
        if bug == "deaf-hang":
            signal.signal(signal.SIGALRM, signal.SIG_IGN)
        if bug.endswith("hang"):
            time.sleep(600)
        if bug == "exit":
            torch.set_grad_enabled(False)
            raise SystemExit(0)
        return super().state_dict()

    @torch.no_grad()
    def step(self, closure=None):
        bug, loss = self.defaults["bug"], None
        if bug == "stuck":
            time.sleep(600)
        if closure is not None and bug != "no-closure":
            with torch.set_grad_enabled(bug != "closure-without-grad"):
                loss = closure()
        if bug in ("own-counter", "attribute"):
            self.count += 1
        if bug == "log":
            self.log.append(1.0)
        for group in self.groups if bug == "first-groups" else self.param_groups:
            for p in group["params"]:
                if p.grad is None and bug == "decays-idle":
                    p.mul_(1 - group["lr"] * group["weight_decay"])
                if p.grad is None and bug == "stops-at-idle":
                    break
                if p.grad is not None:
                    self.update(p, group, bug)
        return None if bug == "drops-loss" else loss

    def update(self, p, group, bug):
        if p.grad.is_sparse:
            raise RuntimeError("no sparse gradients")
        (beta1, beta2), state, lr = group["betas"], self.state[p], group["lr"]
        grad = -p.grad if group["maximize"] and bug != "never-maximizes" else p.grad
        if bug == "matrix-only":
            p.size(1)
        if bug == "state-at-first":
            group["calls"] = group.get("calls", 0) + 1
        if not state and group.get("calls", 0) <= 4:
            state.update(step=0, m=torch.zeros_like(p), v=torch.zeros_like(p))
            state.update({"odd": Odd()} if bug == "odd-state" else {})
            state.update({"scale": torch.eye(1, device=p.device)} if bug == "float32-state" else {})
        state["step"] += 2 if bug == "counts-twice" else 1
        t = self.count if bug == "own-counter" else state["step"]
        if bug == "float32-state":
            state["scale"] @ torch.ones(1, device=p.device)
        if bug == "keeps-grad":
            grad, state["last"] = (grad + state.get("last", grad)) / 2, grad
        if bug == "coupled-decay":
            grad = grad + group["weight_decay"] * p
        elif bug == "constant-decay":
            p.sub_(lr * group["weight_decay"])
        elif bug in ("decay-grows", "decay-without-lr"):
            p.mul_(1 + group["weight_decay"] * (lr if bug == "decay-grows" else -1))
        elif bug != "no-decay" and not (bug == "foreach-differs" and group["foreach"]):
            p.mul_(1 - lr * group["weight_decay"])
        if bug == "global-norm":
            grad = grad / sum(q.grad.norm() for each in self.param_groups for q in each["params"])
        state["m"].lerp_(grad, beta1 if bug == "swapped-beta" else 1 - beta1)
        state["v"].lerp_(grad.abs() if bug == "no-square" else grad * grad, 1 - (beta1 if bug == "same-beta" else beta2))
        m = state["m"] / (1 if bug == "no-first-correction" else 1 - beta1 ** (t + (bug == "late-step")))
        v = state["v"] / (1 if bug == "no-second-correction" else 1 - beta2**t)
        spread = (v + group["eps"]).sqrt() if bug == "eps-inside" else v.sqrt() + (bug != "no-eps") * group["eps"]
        lr = {"ascends": -lr, "stands": 0, "least-lr": lr + 1e-3, "first-lr": self.defaults["lr"], "shared-lr": self.param_groups[0]["lr"]}.get(bug, lr)
        p.addcdiv_(m, spread, value=-lr * (1 + (bug == "clock") * (time.time_ns() % 9973) / 9973))
        if bug == "clears-grad":
            p.grad.zero_()


class Picky(torch.optim.SGD):
    """It refuses all that an optimizer may refuse."""

    def __init__(self, groups, **options):
        if len(groups) > 1:
            raise ValueError("only one parameter group is supported")
        assert "use_fancy" in groups[0]
        if any(p.dim() != 2 for p in groups[0]["params"]):
            raise ValueError("only 2D parameters")
        super().__init__(groups, **options)

    def step(self, closure):
        return super().step(closure)


class Lookahead:
    def __init__(self, optimizer, k=3):
        self.optimizer, self.k, self.count = optimizer, k, 0
        self.slow = [p.detach().clone() for group in self.param_groups for p in group["params"]]

    param_groups = property(lambda self: self.optimizer.param_groups)

    def zero_grad(self):
        self.optimizer.zero_grad()

    def step(self, closure=None):
        loss, self.count = self.optimizer.step(closure), self.count + 1
        for slow, p in zip(self.slow, (p for group in self.param_groups for p in group["params"])):
            if self.count % self.k == 0:
                p.data.copy_(slow.lerp_(p.data, 0.5))
        return loss


class NeedsRho(torch.optim.SGD):
    def __init__(self, params, rho):
        super().__init__(params, momentum=rho)


class Clipped(torch.optim.SGD):
    def __init__(self, *args, limit=1.0, **options):
        super().__init__(*args, **options)


class Old(torch.optim.SGD):
    def __init__(self, params, lr=required):
        super().__init__(params, lr)


def make(params):
    return Adam(params, lr=1e-5)


class SGD(torch.optim.Optimizer):
    def __init__(self, params, lr=1e-2, momentum=0.0, dampening=0.0, nesterov=False, lr_decay=0.0, bug=""):
        super().__init__(params, dict(lr=lr, momentum=momentum, dampening=dampening, nesterov=nesterov, lr_decay=lr_decay, bug=bug))

    @torch.no_grad()
    def step(self):
        for group in self.param_groups:
            bug, momentum = group["bug"], group["momentum"]
            for p in group["params"]:
                state = self.state[p]
                buffer = state.setdefault("buffer", torch.zeros_like(p))
                buffer.mul_(1 - momentum if bug == "swapped-momentum" and momentum else momentum)
                buffer.add_(p.grad, alpha=1 + group["dampening"] * (1 if bug == "adds-dampening" else -1))
                is_nesterov = group["nesterov"] and bug != "no-nesterov"
                update = p.grad + (-momentum if bug == "looks-back" else momentum) * buffer if is_nesterov else buffer
                state["step"] = state.get("step", -1) + 1
                lr = group["lr"] * (1 + state["step"] * group["lr_decay"]) ** (1 if bug == "rate-grows" else -1)
                p.sub_(update, alpha=lr * lr if bug == "lr-twice" else lr)


class Novel(SGD):
    """Its name promises no algorithm, so its `momentum` may mean something else."""


class RMSprop(torch.optim.Optimizer):
    def __init__(self, params, lr=1e-2, alpha=0.99, eps=1e-8, centered=False, amsgrad=False, bug=""):
        super().__init__(params, dict(lr=lr, alpha=alpha, eps=eps, centered=centered, amsgrad=amsgrad, bug=bug))

    @torch.no_grad()
    def step(self):
        for group in self.param_groups:
            bug, alpha = group["bug"], group["alpha"]
            for p in group["params"]:
                mean, square, most = self.state[p].setdefault("moments", torch.zeros(3, *p.shape).to(p))
                mean.lerp_(p.grad, 1 - alpha)
                square.lerp_(p.grad.square(), alpha if bug == "swapped-alpha" else 1 - alpha)
                variance = square + group["centered"] * mean.square() * (1 if bug == "adds-mean" else -1)
                if group["amsgrad"]:
                    variance = torch.maximum(most, variance, out=None if bug == "forgets-maximum" else most)
                spread = variance.sqrt() + group["eps"] * (-1 if bug == "subtracts-eps" else 1)
                p.addcdiv_(p.grad, spread, value=-group["lr"])


class SGDMomentum8bit(SGD):
    """Its name holds words beside the algorithm's."""


class ShortNames(Adam):
    def __init__(self, params, lr=1e-3, wd=0.01, bug=""):
        super().__init__(params, lr=lr, weight_decay=wd, bug=bug)
