"""Where a survivor's changed value was lost, and the advice that follows from it."""

import pytest

from harness.interpreters import find_python
from harness.projects import by_id
from mutascope.report import folder


def survivor(report, function, replacement, path="pkg/core.py"):
    (found,) = (
        each
        for each in report.files[path].mutants
        if (each.function, each.replacement, each.status) == (function, replacement, "Survived")
    )
    return found


def values(mutant):
    return [(each["at"], each["original"], each["mutant"]) for each in mutant.evidence.get("values", ())]


LOST = {
    "pkg/__init__.py": "",
    "pkg/core.py": """
        def clip(x, limit=None):
            if limit is not None:
                return min(x, limit)
            return x


        def is_rising(old, new):
            change = (new - old) * 2
            return change > 0


        def summary(values):
            total = sum(values) + 1
            return {"count": len(values), "total": total}


        def check_rate(rate):
            if rate < 0:
                raise ValueError(rate)


        def scaled(x, rate, power=2):
            check_rate(rate)
            return x * rate**power


        def share(total, world_size):
            if world_size > 1:
                return total / world_size
            return total


        def _width(low, high):
            return high - low


        def is_open(low, high):
            return bool(_width(low, high))


        def spread(x, is_verbose=False):
            margin = x + 3
            if is_verbose:
                return x, margin
            return x
        """,
    "tests/test_core.py": """
        from pkg.core import *


        def test_clip():
            assert clip(5, 3) == 3
            assert clip(1, 3) == 1


        def test_is_rising():
            assert is_rising(1, 4) is True
            assert is_rising(4, 1) is False


        def test_summary():
            assert summary([2, 3])["count"] == 2


        def test_scaled():
            assert scaled(2, 3, 2) == 18


        def test_others():
            assert (share(4, 1), is_open(1, 4), spread(1)) == (4, True, 1)
        """,
}
#: For a function and a replacement: the cause, a part of the summary, and a part of the next step.
EXPECTED = {
    ("clip", "True"): (
        "same-value",
        "Both calls passed `limit`.",
        "Call `clip` in pkg/core.py without `limit`,",
    ),
    ("is_rising", "3"): (
        "masked",
        "`change` went from 6 to 9, but only its sign is used.",
        "near `new == old`",
    ),
    ("is_rising", ">="): ("same-value", "both times", "for which `new == old`"),
    ("summary", "2"): (
        "unchecked",
        "`summary()['total']` was 7 instead of 6 in `test_summary`, which checks only `count`.",
        "In tests/test_core.py::test_summary, compare `summary()['total']`",
    ),
    ("scaled", "pass"): (
        "same-value",
        "the same effect",
        "rejects, and expect the error with `pytest.raises`",
    ),
    ("scaled", "3"): ("same-value", "The only call passed `power`.", "without `power`"),
    ("check_rate", "False"): ("same-value", "was False", "`rate < 0`, and expect `ValueError`"),
    ("check_rate", "<="): ("same-value", "was False", "with `rate=0`, and check that it raises no error"),
    ("share", "False"): ("same-value", "was False", "on two ranks"),
    ("_width", "+"): ("masked", "the code that calls `_width` gave", "Call `_width` in pkg/core.py directly"),
    ("spread", "4"): ("masked", "no test runs line 44, which reads it", "with `is_verbose=True`"),
}


@pytest.mark.parametrize(("version", "needs"), [("3.9", "pytest-7"), ("3.14", "pytest")])
def test_each_cause_has_its_evidence_and_advice(project, interpreter, version, needs):
    project.python = interpreter(needs, base=find_python(version))
    report = project.write(LOST).run()
    for (function, replacement), (cause, summary, step) in EXPECTED.items():
        found = survivor(report, function, replacement)
        assert found.cause == cause and summary in found.evidence["summary"] and step in found.next_step
        assert "isPreliminary" not in found.evidence
    assert values(survivor(report, "_width", "+")) == [("expression", "3", "5"), ("function", "3", "5")]
    steps = [each.next_step for each in report.files["pkg/core.py"].survivors]
    assert not [step for step in steps if any(f"`{name}`" in step for name in ("change", "margin"))]

    first, *_ = project.last_document()["mutascope"]["groups"]
    assert first["count"] == 3 and first["nextStep"] == survivor(report, "summary", "2").next_step
    shown = project.command("show", survivor(report, "summary", "2").id)
    assert "Original  Mutant\n    6         7         total, at the edit\n" in shown
    assert "| in the test | `summary(values=[2, 3])['total']` | `6` | `7` |" in project.command(
        "convert", str(folder.run_paths(project.root)[-1]), "--to=markdown"
    )


def test_following_changes_no_verdict_and_its_results_are_reused(project):
    plain = by_id(project.write(LOST).run("--no-diagnosis"))
    report = project.run()
    assert by_id(report) == plain
    again = project.run()
    assert all(each.reused for _, each in again.mutants())
    assert [each.evidence for _, each in again.mutants()] == [each.evidence for _, each in report.mutants()]


EFFECTS = {
    "pkg/__init__.py": "",
    "pkg/core.py": """
        import os
        import time
        import warnings

        LIMIT = 100
        COUNTS = {}


        def draw(tickets):
            return next(tickets) * 1 > 0


        def count(name):
            COUNTS[name] = 5
            return name


        def save(path, step):
            with open(path, "w") as file:
                file.write(str(step + 1))


        def warn_if(is_odd):
            if is_odd:
                warnings.warn("odd")
            return True  # pragma: no mutate


        def stamp():
            began = time.perf_counter() + 7
            return began > 0  # pragma: no mutate


        def sign_in(password, pin):
            return {"a": password + pin * 2, "b": None}


        def is_small(x):
            return x < LIMIT  # pragma: no mutate


        def remote(x):
            return x * 1


        def evens(size):
            found = 0  # pragma: no mutate
            for number in range(size + 1):
                found += number % 2 == 0  # pragma: no mutate
            return found  # pragma: no mutate
        """,
    "tests/test_core.py": """
        import os
        import subprocess
        import sys

        from pkg import core


        def test_draw():
            tickets = iter([1, 2])
            assert core.draw(tickets) and next(tickets) == 2


        def test_count(monkeypatch):
            monkeypatch.setattr(core, "COUNTS", {})
            assert core.count("a") == "a"


        def test_save(tmp_path):
            assert core.save(tmp_path / "step.txt", 1) is None


        def test_warn():
            assert core.warn_if(False)


        def test_stamp():
            assert core.stamp()


        def test_secrets():
            assert core.sign_in("hunter2", os.environ["SERVICE_PIN"])["b"] is None


        def test_small():
            assert core.is_small(1) and core.evens(2) == 2


        def test_remote_here():
            assert core.remote(0) == 0


        def test_remote_there():
            subprocess.run([sys.executable, "-c", "from pkg import core; core.remote(3)"], check=True)
        """,
}


def test_effects_happen_once_and_are_seen_and_what_cannot_be_seen_is_said(project):
    project.environment["SERVICE_PIN"] = "pin-8841-zq"
    report = project.write(EFFECTS).run()
    # The test would fail if `next(tickets)` were evaluated once for the original and once for the mutant.
    assert values(survivor(report, "draw", "2")) == [("expression", "1", "2")]
    for function, replacement, name in (
        ("count", "6", "COUNTS['a']"),
        ("save", "2", "The file step.txt"),
        ("warn_if", "True", "The captured warnings"),
    ):
        found = survivor(report, function, replacement)
        assert found.cause == "unchecked" and name in found.evidence["summary"]
    constant = survivor(report, "", "101")
    assert constant.cause == "masked" and "near `x == LIMIT`" in constant.next_step
    assert survivor(report, "evens", "2").cause == "masked"

    for function, replacement, reason in (("stamp", "8", "also varies"), ("remote", "2", "another process")):
        found = survivor(report, function, replacement)
        assert found.cause == "unchecked" and reason in found.evidence["summary"]
    assert survivor(report, "remote", "2").evidence["followed"] == {"tests": 1, "of": 2}

    assert values(survivor(report, "sign_in", "3"))[-1] == ("test", "'***'", "'***'")
    told = str([each.evidence for _, each in report.mutants()]) + project.output
    assert "hunter2" not in told and "8841" not in told


ARRAYS = {
    "pkg/__init__.py": "",
    "pkg/core.py": """
        import numpy as np
        import torch


        def gate(x):
            return torch.relu(x - 5)


        def rescale(x, scale):
            return x * scale


        def center(values):
            return values - np.mean(values) * 2


        def batched(x):
            return x * 1.0


        class Tracker(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.register_buffer("total", torch.zeros(2))  # pragma: no mutate

            def forward(self, x):
                self.total += x
                return x  # pragma: no mutate


        class Counting(torch.optim.Optimizer):
            def step(self):
                for weight in self.param_groups[0]["params"]:  # pragma: no mutate
                    self.state[weight]["last"] = weight.detach() * 4
        """,
    "tests/test_core.py": """
        import numpy as np
        import torch

        from pkg import core


        def test_gate():
            assert not core.gate(torch.tensor([1.0, -2.0])).any()


        def test_rescale():
            scale = torch.ones(2, requires_grad=True)
            result = core.rescale(torch.tensor([1.0, 2.0]), scale)
            result.sum().backward()
            assert result.tolist() == [1, 2]


        def test_center():
            assert core.center(np.array([[1.0, 3.0]])).shape == (1, 2)


        def test_batched():
            assert torch.vmap(core.batched)(torch.zeros(3, 2)).tolist() == [[0, 0]] * 3


        def test_tracker():
            model = core.Tracker()
            assert model(torch.tensor([0.0, 2.0])).tolist() == [0, 2]


        def test_optimizer():
            optimizer = core.Counting([torch.tensor([1.0])], {})
            assert optimizer.step() is None
        """,
}


def test_tensors_gradients_modules_optimizers_and_numpy_are_followed(project, interpreter):
    project.python = interpreter("torch", "numpy")
    report = project.write(ARRAYS).run()
    gate = survivor(report, "gate", "6")
    assert gate.cause == "masked" and "goes through `relu`" in gate.evidence["summary"]
    assert survivor(report, "batched", "2.0").cause == "same-value"
    for function, replacement, summary in (
        ("rescale", "/", "`scale.grad[1]` was -2 instead of 2"),
        ("center", "3", "`center()[0, 0]` was -5 instead of -3 in `test_center`, which checks only `shape`."),
        ("Tracker.forward", "-=", "`model.total[1]` was -2 instead of 2"),
        ("Counting.step", "5", "`optimizer.state[<key 0>]['last'][0]` was 5 instead of 4"),
    ):
        found = survivor(report, function, replacement)
        assert found.cause == "unchecked" and summary in found.evidence["summary"]


JAX = {
    "pkg/__init__.py": "",
    "pkg/core.py": """
        import jax
        import jax.numpy as jnp


        @jax.jit  # pragma: no mutate
        def describe(x):
            is_negative = x < 0
            margin = jnp.maximum(x - 5, 0.0)
            return is_negative, margin, x * 2
        """,
    "tests/test_core.py": """
        import jax.numpy as jnp

        from pkg import core


        def test_describe():
            is_negative, margin, _ = core.describe(jnp.array([1.0, 2.0]))
            assert not is_negative.any() and not margin.any()
        """,
}


def test_jax_values_are_followed_under_jit(project, interpreter):
    project.python = interpreter("numpy", "jax")
    report = project.write(JAX).run("--operator=number")
    assert survivor(report, "describe", "1").cause == "same-value"
    assert values(survivor(report, "describe", "6")) == [("expression", "-4", "-5")]
    assert survivor(report, "describe", "6").cause == "masked"
    assert values(survivor(report, "describe", "3"))[-1] == ("test", "4", "6")


SHARED = {
    "pkg/__init__.py": "",
    "pkg/core.py": """
        def build(size):
            if size > 100:
                return None  # pragma: no mutate
            return [size]  # pragma: no mutate


        def limited(x):
            if x > 50:
                return 0  # pragma: no mutate
            if x < 0:
                return 0  # pragma: no mutate
            return x >= 7
        """,
    "tests/test_core.py": """
        import time

        import pytest

        from pkg import core


        @pytest.fixture(scope="module")
        def built():
            return core.build(3)


        def test_first(built):
            assert built + core.build(4) == [3, 4]


        def test_second(built):
            assert built + core.build(5) == [3, 5]


        @pytest.mark.parametrize("x", [1, 2, 3, 7])
        def test_limited(x):
            time.sleep(0.06)
            assert isinstance(core.limited(x), bool)
        """,
}


def test_shared_fixtures_make_no_difference_and_mutants_that_share_a_run_are_told_apart(project):
    report = project.write(SHARED).run()
    causes = {
        (each.start.line, each.replacement): each.cause for each in report.files["pkg/core.py"].survivors
    }
    assert {cause for (line, _), cause in causes.items() if line in (2, 8, 10)} == {"same-value"}
    late = survivor(report, "limited", ">")
    assert late.cause == "unchecked" and "test_limited[7]" in late.next_step
    assert survivor(report, "limited", "51").evidence["followed"] == {"tests": 4, "of": 4}
