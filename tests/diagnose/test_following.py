"""Where a survivor's changed value was lost, and the advice that follows from it."""

import pytest

from harness.interpreters import find_python
from harness.projects import by_id
from mutascope.diagnose.observed import NO_TIME
from mutascope.report import folder


def survivor(report, function, replacement, path="pkg/core.py"):
    (found,) = (
        each
        for each in report.files[path].mutants
        if (each.function, each.replacement, each.status) == (function, replacement, "Survived")
    )
    return found


def run_until_followed(project):
    """A busy machine may leave a run too little time to follow every survivor. The next run goes on."""
    for _ in range(4):
        report = project.run()
        if not any(NO_TIME in each.evidence["summary"] for _, each in report.mutants() if each.evidence):
            break
    return report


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
    ("scaled", "3"): ("same-value", "passed `power`, so its default was never used.", "without `power`"),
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
    assert "Original  Mutant\n    6         7         total, at the mutated code\n" in shown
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


        def test_small():
            assert core.is_small(1) and core.evens(2) == 2


        def test_remote_here():
            assert core.remote(0) == 0


        def test_remote_there():
            subprocess.run([sys.executable, "-c", "from pkg import core; core.remote(3)"], check=True)
        """,
}


def test_effects_happen_once_and_are_seen_and_what_cannot_be_seen_is_said(project):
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
    assert "with the clock" in survivor(report, "stamp", "8").next_step


SECRETS = {
    "pkg/__init__.py": "",
    "pkg/private.py": "SIGNING = 'sg7kqwzd'  # pragma: no mutate",
    "pkg/core.py": """
        import os

        from pkg.private import SIGNING


        def headers(apiKey):
            return {"Authorization": "Bearer " + apiKey, "short": apiKey[:6], "raw": apiKey.encode()[1:]}


        def sessions(url):
            return {url: 1, "all": {url, SIGNING * 2}}


        def configured():
            return os.environ.get("SERVICE_KEY") or "none"


        def greet(name):
            return "Hello " + name
        """,
    "tests/test_core.py": """
        import os
        from pathlib import Path

        from pkg import core


        def test_all():
            assert core.headers(os.environ["SERVICE_KEY"]) and core.configured() and core.greet("Ada")
            assert core.sessions(Path(__file__).with_name("url.txt").read_text())
        """,
    "tests/url.txt": "postgres://admin:p@ss!w0rdzq@db/x",
}


def test_a_text_shows_only_the_words_that_the_tested_code_has(project):
    project.environment["SERVICE_KEY"] = "xq8841zqvv"
    report = project.write(SECRETS).run("--mutate=pkg/core.py")
    assert len([each for each in report.files["pkg/core.py"].survivors if values(each)]) > 10
    told = str([(each.evidence, each.next_step) for _, each in report.mutants()]) + project.output
    assert not [part for part in ("q8841", "w0rd", "p@ss", "sg7k") if part in told]
    reasons = str([each.reason for _, each in report.mutants()])
    assert "'***'" in reasons and "xq8841zq" not in reasons
    assert values(survivor(report, "headers", "7"))[0] == ("expression", "'***'", "another value")
    assert values(survivor(report, "greet", '"XXHello "'))[-1] == ("test", "'Hello Ada'", "'XXHello Ada'")


INDIRECT = {
    "pkg/__init__.py": "",
    "pkg/core.py": """
        import functools
        import os
        import random


        def seed_all(seed):
            random.seed(seed)


        def configure():
            os.environ.setdefault("PKG_MODE", "fast")  # pragma: no mutate
            os.environ.update(PKG_LEVEL="high")


        def notify(sink, size):
            sink.send(size + 1)


        def adder(step):
            doubled = step * 2

            def add(x):
                return x + doubled if x > 100 else doubled  # pragma: no mutate

            return add  # pragma: no mutate


        def squares(size):
            for number in range(size):  # pragma: no mutate
                yield number**2


        def lazily(values):
            return map(str, values[1:])


        def shrink(size, is_halved):
            if is_halved:  # pragma: no mutate
                size = size // 2  # pragma: no mutate
            return size > 3


        def busy():
            for number in range(6000):  # pragma: no mutate
                is_late = number > 5500
            return is_late  # pragma: no mutate


        def wrapped(test):
            return functools.wraps(test)(lambda: test() or None)  # pragma: no mutate


        def third(x):
            return x / 3


        def public(state):
            return {key: value for key, value in state.items() if key != "cache"}


        def table(names):
            return [*names, 7]


        class Box:
            @property
            def size(self):
                return 1  # pragma: no mutate
        """,
    "tests/test_core.py": """
        import os
        from unittest import mock

        from pkg import core


        def test_process():
            with mock.patch.dict(os.environ):
                assert core.seed_all(1) is None and core.configure() is None


        def test_notify():
            sink = mock.Mock()
            core.notify(sink, 1)
            assert sink.send.called


        def test_others():
            assert callable(core.adder(1)) and len(list(core.squares(3))) == 3 and core.lazily([1, 2])
            assert core.shrink(20, True) and core.Box().size and core.public({"cache": 1, "step": 2})


        def test_busy():
            assert core.busy()


        def test_table():
            assert core.table("x" * 4000)


        @core.wrapped
        def test_wrapped():
            assert core.third(3)
        """,
}


def test_changes_that_reach_a_test_indirectly_get_steps_without_internals(project):
    report = run_until_followed(project.write(INDIRECT))
    for function, replacement, summary, step in (
        ("seed_all", "pass", "`random.getstate()", "after the call of `seed_all`"),
        ("configure", "pass", "was missing instead of 'high'", "`os.environ['PKG_LEVEL']` after the call"),
        ("notify", "2", "a call of the mock `sink`", "check all calls of the mock `sink`"),
        ("adder", "3", "was 3 instead of 2", "call the result of `adder`, and compare what it returns"),
        ("squares", "3", "`next(squares())` was 8 instead of 4", "each item that the result of `squares`"),
        ("lazily", "2", "a map, which cannot be compared", "`values`"),
        ("busy", "5501", "over 5,000 times", "Call `busy`"),
        ("table", "8", "only the first 3,000 parts are compared", "`table`"),
        ("public", '"XXcache"', "was 1 instead of missing", "check that `public()['cache']` does not exist"),
        ("third", "4", "`third()` was 0.75 instead of 1", "the result of `third`"),
        ("Box.size", "", "Without `@property`, `Box.size` did not run", "Read the attribute `Box.size`"),
    ):
        found = survivor(report, function, replacement)
        assert found.cause == "unchecked" and summary in found.evidence["summary"] and step in found.next_step
    assert "size=3" not in survivor(report, "shrink", ">=").next_step


OMITTED = {
    "pkg/__init__.py": "",
    "pkg/core.py": """
        import math
        import warnings

        LEAST = 1.0


        def at_least(x):
            return max(x, LEAST)


        def pairs(left, right):
            return list(zip(left, right, strict=True))


        def share(count, part=0.2):
            return int(count * part)


        def sign(x):
            if x < 10:
                if x == 0:
                    warnings.warn(x)
            return x > 0


        def has_room(size, is_open):
            return 1 if is_open and size > 0 else 0


        def is_sequence(value):
            return isinstance(value, (list, tuple))


        def is_constant(value):
            return value in (math.pi, math.e)


        def item(values, key):
            try:
                return values[key]
            except (KeyError, IndexError):
                return 0


        class Counter:
            total = 0

            def reset(self):
                self.total = 0

            @property
            def label(self):
                return getattr(self, "name", None)
        """,
    "tests/test_core.py": """
        import math

        from pkg.core import *


        def test_all():
            assert has_room(1, True) == 1 and has_room(0, True) == 0
            assert sign(1) and is_sequence([]) and is_constant(math.pi) and item({}, 1) == 0
            assert at_least(5) == 5 and pairs([1], [2]) == [(1, 2)] and share(0.5) == 0
            counter = Counter()
            counter.total = 0
            counter.reset()
            assert counter.total == 0 and counter.label is None
        """,
}


def test_the_step_for_an_omission_names_the_case_that_was_left_out(project):
    steps = [each.next_step for _, each in run_until_followed(project.write(OMITTED)).mutants()]
    for wanted in (
        "Call `has_room` in pkg/core.py with a value of `is_open` that is false or empty and with inputs for "
        "which `size > 0`",
        "Call `sign` in pkg/core.py with `x=0` and with inputs for which `x < 10`, and check with `pytest.w",
        "Call `pairs` in pkg/core.py with values of `left` and `right` for which the `zip` at line",
        "Call `at_least` in pkg/core.py with values of `x` for which line 4 decides the result of `max`",
        "Call `share` in pkg/core.py with values of `count` for which line",
        "Call `is_sequence` in pkg/core.py with inputs for which `isinstance(value, tuple)`",
        "Call `is_constant` in pkg/core.py with inputs for which `value == math.e`",
        "Call `item` in pkg/core.py so that `IndexError` is raised in the `try`",
        "Call `Counter.reset` in pkg/core.py when `self.total` holds a different value from",
        "Read the attribute `Counter.label` in pkg/core.py so that line",
    ):
        assert any(step.startswith(wanted) for step in steps), (wanted, set(steps))
    ((_, unfollowed),) = project.run("--mode=plain", "--mutate=pkg/core.py:4").mutants()
    assert "inputs whose results depend on the exact value of `LEAST`" in unfollowed.next_step


THROUGH_A_LIBRARY = {
    "pkg/__init__.py": "",
    "pkg/core.py": """
        import torch


        class Double(torch.nn.Module):
            def forward(self, x):
                return x * 2


        class Triple(torch.nn.Module):
            def forward(self, x):
                return x * 3


        class Half(torch.nn.Module):
            def forward(self, x):
                return x / 2
        """,
    "tests/test_core.py": """
        import torch

        from pkg.core import *


        def test_kept():
            y = torch.nn.Sequential(Double(), torch.nn.Tanh())(torch.ones(2))
            assert y.shape == (2,)


        def test_not_kept():
            assert torch.nn.Sequential(Triple(), torch.nn.Tanh())(torch.ones(2)).shape == (2,)


        def test_direct():
            y = Half()(torch.ones(2))
            assert y.shape == (2,)
        """,
}


def test_a_step_does_not_ask_for_a_result_that_only_a_library_gets(project, interpreter):
    project.python = interpreter("torch")
    report = run_until_followed(project.write(THROUGH_A_LIBRARY))
    assert "compare the last value of `y`" in survivor(report, "Double.forward", "3").next_step
    assert survivor(report, "Triple.forward", "4").next_step.startswith("Call `Triple.forward` directly")
    assert (
        "test_direct, compare the result of `Half.forward`" in survivor(report, "Half.forward", "3").next_step
    )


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


        def power(x, weight):
            return x * x.detach() * weight


        def hide(values):
            return np.ma.masked_greater(values, 2)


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


        def test_power():
            x = torch.tensor([2.0], requires_grad=True)
            assert torch.autograd.grad(core.power(x, 1), x)[0].shape == (1,)


        def test_hide():
            assert len(core.hide(np.array([1, 3]))) == 2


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
    report = run_until_followed(project.write(ARRAYS))
    gate = survivor(report, "gate", "6")
    assert gate.cause == "masked" and "was lost in `relu`" in gate.evidence["summary"]
    assert survivor(report, "batched", "2.0").cause == "same-value"
    for function, replacement, summary in (
        ("rescale", "/", "`scale.grad[1]` was -2 instead of 2"),
        ("center", "3", "`center()[0, 0]` was -5 instead of -3 in `test_center`, which checks only `shape`."),
        ("power", "", "`torch.autograd.grad()[0][0]` was 4 instead of 2"),
        ("hide", "3", "`hide().mask[1]` was False instead of True"),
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


        def loss(x):
            return jnp.sum(x * 3) + 10
        """,
    "tests/test_core.py": """
        import jax
        import jax.numpy as jnp

        from pkg import core


        def test_describe():
            is_negative, margin, _ = core.describe(jnp.array([1.0, 2.0]))
            assert not is_negative.any() and not margin.any()
            assert jax.grad(core.loss)(jnp.ones(2)).shape == (2,)
        """,
}


def test_jax_values_are_followed_under_jit(project, interpreter):
    project.python = interpreter("numpy", "jax")
    report = project.write(JAX).run("--operator=number")
    assert survivor(report, "describe", "1").cause == "same-value"
    assert values(survivor(report, "describe", "6")) == [("expression", "-4", "-5")]
    assert survivor(report, "describe", "6").cause == "masked"
    assert values(survivor(report, "describe", "3"))[-1] == ("test", "4", "6")
    assert survivor(report, "loss", "11").cause == "masked"
    assert "`jax.grad()[0]` was 4 instead of 3" in survivor(report, "loss", "4").evidence["summary"]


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
    report = run_until_followed(project.write(SHARED))
    causes = {
        (each.start.line, each.replacement): each.cause for each in report.files["pkg/core.py"].survivors
    }
    assert {cause for (line, _), cause in causes.items() if line in (2, 8, 10)} == {"same-value"}
    late = survivor(report, "limited", ">")
    assert late.cause == "unchecked" and "test_limited[7]" in late.evidence["summary"]
    assert "::test_limited, compare" in late.next_step
    assert survivor(report, "limited", "51").evidence["followed"] == {"tests": 4, "of": 4}
