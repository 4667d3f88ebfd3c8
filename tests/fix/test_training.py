"""`mutascope fix` on code that works only when it is trained with, on one rank and on two, and on JAX."""

from harness.fixes import apply_and_rerun, fix, in_function, remedies_for

WRAPPER = """
    import torch
    import torch.distributed as dist


    class Normalised:
        \"\"\"Divides the rate by the size of the gradients, which it measures in hooks.\"\"\"

        def __init__(self, optimizer, accumulate=1):
            self.optimizer, self.accumulate, self._squares, self._size = optimizer, accumulate, 0.0, 1.0
            for parameter in optimizer.param_groups[0]["params"]:
                parameter.register_hook(self._note)

        def _note(self, grad):
            self._squares += grad.square().sum().item() / self.accumulate

        def size(self):
            return self._size

        def zero_grad(self):
            self.optimizer.zero_grad()

        def step(self):
            squares, self._squares = torch.tensor(self._squares), 0.0
            if dist.is_initialized():
                dist.all_reduce(squares)
            self._size = 0.5 * self._size + squares.sqrt().item()
            for parameter in self.optimizer.param_groups[0]["params"]:
                parameter.grad /= self._size
            self.optimizer.step()

        def state_dict(self):
            return {"size": self._size}

        def load_state_dict(self, state):
            self._size = state["size"]
"""
WRAPPER_TESTS = """
    import torch
    from torch.optim import SGD

    from pkg.wrapper import Normalised


    def test_step_runs():
        weight = torch.nn.Parameter(torch.ones(2))
        optimizer = Normalised(SGD([weight], lr=0.1), accumulate=2)
        weight.grad = torch.ones(2)
        optimizer.step()
        assert weight.isfinite().all()
"""


def test_hooks_run_in_real_passes_and_a_collective_gets_two_ranks(project, interpreter):
    project.python = interpreter("torch", "numpy")
    files = {"pkg/__init__.py": "", "pkg/wrapper.py": WRAPPER, "tests/test_wrapper.py": WRAPPER_TESTS}
    project.write(files).commit()
    project.run()
    found, report = fix(project, "--max-time=5m"), project.last_report()

    for name in ("Normalised._note", "Normalised.load_state_dict"):
        assert in_function(report, name, found.killed) and not in_function(report, name, found.left), name
    assert any("steps=3, accumulate=2" in each.code for each in remedies_for(report, "Normalised._note"))
    resuming = [
        each for each in remedies_for(report, "Normalised.load_state_dict") if each.kind == "property"
    ]
    assert "resumes_from_its_state_dict" in resuming[0].test
    on_ranks = {id for each in found.remedies if "two_ranks" in each.test for id in each.mutants}
    assert "pass" in [each.replacement for each in in_function(report, "Normalised.step", on_ranks)]
    assert "torch.optim.SGD" not in found.patch and "No findings" in lint_after(project, found)


def lint_after(project, found):
    apply_and_rerun(project, found)
    return project.command("lint", "--all")


LOSSES = """
    import jax
    import jax.numpy as jnp


    def penalty(params, strength=0.5):
        return strength * sum(jnp.sum(leaf**2) for leaf in jax.tree.leaves(params))


    def noisy(key, x):
        return x + 0.1 * jax.random.normal(key, x.shape)


    def hinge(margin):
        return jnp.maximum(1.0 - margin, 0.0)
"""
LOSSES_TESTS = """
    import jax
    import jax.numpy as jnp

    from pkg import losses


    def test_penalty():
        params = {"w": jnp.array([1.5, -2.0]), "b": jnp.array(0.5)}
        assert jax.grad(losses.penalty)(params).keys() == params.keys()


    def test_noisy():
        assert jax.jit(losses.noisy)(jax.random.key(3), jnp.array([0.5, 1.5])).shape == (2,)


    def test_hinge():
        assert jax.vmap(losses.hinge)(jnp.array([0.3, 2.0])).shape == (2,)
"""


def test_jax_calls_are_captured_outside_jit_vmap_and_grad(project, interpreter):
    project.python = interpreter("jax", "numpy")
    project.write(
        {"pkg/__init__.py": "", "pkg/losses.py": LOSSES, "tests/test_losses.py": LOSSES_TESTS}
    ).commit()
    project.run()
    found, report = fix(project, "--max-time=5m"), project.last_report()

    for name in ("penalty", "noisy", "hinge"):
        assert in_function(report, name, found.killed) and not in_function(report, name, found.left), name
    assert "jax.random.key(0)" in found.patch and '"w": jnp.array(' in found.patch
    assert not found.skipped and "from pkg.losses import" not in found.patch
    apply_and_rerun(project, found)
