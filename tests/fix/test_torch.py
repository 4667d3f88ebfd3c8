"""`mutascope fix` on modules, arrays, optimizers, schedulers, scalers and averagers."""

from harness.fixes import apply_and_rerun, fix, in_function, remedies_for

LAYERS = """
    import dataclasses

    import numpy as np
    import torch


    @dataclasses.dataclass
    class Config:
        width: int = 64


    class Mixer(torch.nn.Module):
        def __init__(self, config):
            super().__init__()
            self.linear = torch.nn.Linear(config.width, config.width)

        def forward(self, x):
            _batch, _length, _width = x.shape
            return x + self.linear(x)


    def snapshot(x):
        return x.clone()


    def top(x):
        return x.topk(3).indices


    def direction(x):
        return torch.linalg.svd(x)[2][0]


    def place():
        return "cuda" if torch.cuda.is_available() else "cpu"


    class Gate(torch.nn.Module):
        def __init__(self, width):
            super().__init__()
            self.linear = torch.nn.Linear(width, width)

        def forward(self, x):
            if self.training:
                x = x * 0.5
            return x * self.linear(x).sigmoid()


    def straight_through(x):
        return x + (x.round() - x).detach()


    def centred(x):
        return x - x.mean(dim=-1, keepdim=True)


    def spread(values):
        return np.max(values, axis=0) - np.min(values, axis=0)
"""
TRAINING = """
    import torch


    class Momentum(torch.optim.Optimizer):
        def __init__(self, params, lr):
            super().__init__(params, {"lr": lr})

        @torch.no_grad()
        def step(self):
            for group in self.param_groups:
                for p in group["params"]:
                    self.state[p]["v"] = 0.9 * self.state[p].get("v", 0) + p.grad
                    p -= group["lr"] * self.state[p]["v"]


    class Halving(torch.optim.lr_scheduler.LRScheduler):
        def get_lr(self):
            return [rate / 2 ** (self.last_epoch // 5) for rate in self.base_lrs]


    def ramp(optimizer):
        return torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: step / 10)


    class Average:
        def __new__(cls, model):
            return super().__new__(cls)

        def __init__(self, model):
            self.model, self.shadow = model, [p.detach().clone() for p in model.parameters()]

        def update(self):
            for shadow, p in zip(self.shadow, self.model.parameters()):
                shadow.lerp_(p.detach(), 0.1)


    class Scaler:
        def __init__(self):
            self._scale, self._overflowed = 8.0, False

        def scale(self, loss):
            return loss * self._scale

        def step(self, optimizer):
            self._overflowed = not optimizer.param_groups[0]["params"][0].grad.isfinite().all()

        def update(self):
            self._scale *= 0.5 if self._overflowed else 1.0

        def get_scale(self):
            return self._scale
"""
TESTS = """
    import numpy as np
    import torch

    from pkg.layers import *
    from pkg.training import Average, Halving, Momentum, Scaler, ramp


    class Model(torch.nn.Linear):
        pass


    def test_shapes():
        assert Gate(3).eval()(torch.randn(64, 3)).shape == (64, 3)
        assert Mixer(Config())(torch.randn(2, 8, 64)).shape == (2, 8, 64)
        assert snapshot(torch.ones(2)).ndim == top(torch.ones(6)).ndim == direction(torch.rand(3, 3)).ndim
        assert place()
        assert centred(torch.ones(4, 4)).shape == (4, 4)
        assert spread(np.ones((3, 3))).shape == (3,)
        assert straight_through(torch.tensor([0.4, 1.7])).tolist() == [0.0, 2.0]


    def test_training_runs():
        model = Model(2, 2)
        optimizer, average, scaler = Momentum(model.parameters(), 0.1), Average(model), Scaler()
        scheduler = Halving(optimizer)
        scaler.scale(model(torch.ones(2)).sum()).backward()
        scaler.step(optimizer)
        scaler.update()
        optimizer.step()
        scheduler.step()
        average.update()
        assert scaler.get_scale() is not None
        assert ramp(torch.optim.SGD(model.parameters(), 0.1))
"""


def test_weak_inputs_are_varied_and_training_is_followed_for_some_steps(project, interpreter):
    project.python = interpreter("torch", "numpy")
    files = {"pkg/layers.py": LAYERS, "pkg/training.py": TRAINING, "tests/test_pkg.py": TESTS}
    project.write({"pkg/__init__.py": "", **files}).commit()
    project.run()
    found, report = fix(project), project.last_report()

    def code(name):
        return "".join(each.code for each in remedies_for(report, name))

    for name in ("Momentum.step", "Halving.get_lr", "Average.update", "Scaler.update", "ramp"):
        assert "trajectory" in {each.kind for each in remedies_for(report, name)}, name
    for name in ("Gate.forward", "centred", "spread", "straight_through", "Halving.get_lr", "Scaler.update"):
        assert in_function(report, name, found.killed), name
        assert not in_function(report, name, found.left), name
    assert in_function(report, "Mixer.forward", found.killed) and "data_ptr()" in code("snapshot")
    assert "tolist()" not in code("top") or "ones" not in code("top")
    assert "allclose" not in code("direction")
    assert "depends on the machine" in found.skipped["place"]
    assert ".backward()" in code("straight_through")
    assert "torch.manual_seed(0)" in code("Gate.forward") and "randn" not in code("Gate.forward")
    assert sorted(found.patches) == ["pkg/layers.py", "pkg/training.py"]
    for patch in found.patches.values():
        (project.root.parent / "part.patch").write_text(patch)
        project.git("apply", "--check", "../part.patch")
    apply_and_rerun(project, found)
