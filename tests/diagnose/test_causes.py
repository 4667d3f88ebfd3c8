"""Every survivor gets its cause, its evidence and a next step."""

from collections import defaultdict

from harness.projects import ADD
from mutascope.diagnose.definitions import Definitions
from mutascope.report.causes import CAUSES
from mutascope.report.model import SURVIVORS

SCALING = {
    "pkg/__init__.py": """
        from pkg.half import HalfOptimizer
        from pkg.plain import Plain, spare

        ALL = [Plain, spare]
        """,
    "pkg/half.py": """
        class Scaler:
            def __init__(self, start=2.0**15, patience=0.05):
                self.scale, self.patience = start, patience

            @staticmethod
            def overflows(norm):
                return norm != norm


        class _Mixin:
            @property
            def is_flat(self):
                return self.flat

            @classmethod
            def copies(cls, params, flatten=True):
                return params, flatten


        class HalfOptimizer(_Mixin):
            def __init__(self, params):
                self.scaler, self.flat = Scaler(), self.copies(params)

            @classmethod
            def build(cls, params):
                return cls(params)


        def stray(share=0.5):
            return share
        """,
    "pkg/plain.py": """
        LIMIT = 5
        UNUSED = 6


        class Plain:
            def size(self, device):
                if device == "cuda":
                    return self.on_card()
                if not device:
                    raise ValueError(1)
                return LIMIT

            def on_card(self):
                return self

            def forgotten(self):
                return self


        def spare(x):
            return x


        def sum(x):
            return x


        def exported(x):
            return x


        def broken(x):
            return x
        """,
    "pkg/orphan.py": "WIDTH = 3\n",
    "tests/test_half.py": """
        import builtins
        import unittest

        import pkg
        from pkg import HalfOptimizer as Half


        @unittest.skipIf(True, "test requires a GPU")
        class TestHalf(unittest.TestCase):
            def setUp(self):
                self.optimizer = Half.build([1.0])

            def test_steps(self):
                self.assertEqual(builtins.sum(self.optimizer.flat[0]), 1)

            def test_plain(self):
                self.assertTrue(pkg.Plain().size("cuda"))


        def test_size():
            assert pkg.Plain().size("cpu") > 0


        def test_broken():
            assert pkg.plain.broken(1) == 2
        """,
    "tests/test_export.py": """
        import pytest

        pytest.importorskip("no_such_exporter", reason="needs the exporter")

        from pkg.plain import exported


        def test_exported():
            assert exported(1) == 1
        """,
}


def causes(report, path):
    found = defaultdict(set)
    for mutant in report.files[path].mutants:
        if mutant.status in SURVIVORS:
            found[mutant.start.line].add(mutant.cause)
    return {line: each.pop() if len(each) == 1 else each for line, each in found.items()}


def at(report, path, line):
    return next(m for m in report.files[path].mutants if m.start.line == line and m.status in SURVIVORS)


def test_defaults_and_decorators_are_explained_by_the_tests_that_need_a_gpu(project):
    report = project.write(SCALING).run()
    skipped = dict.fromkeys((2, 5, 7, 11, 13, 15, 16, 17, 24, 26), "skipped-tests")
    assert causes(report, "pkg/half.py") == skipped | {29: "import-only", 30: "not-covered"}
    decorator = at(report, "pkg/half.py", 11)
    assert (
        decorator.operator == "remove-decorator" and decorator.next_step == "Run the skipped tests on a GPU."
    )
    assert decorator.evidence["tests"] == [
        {"test": f"tests/test_half.py::TestHalf::test_{name}", "reason": "test requires a GPU"}
        for name in ("plain", "steps")
    ]

    assert causes(report, "pkg/plain.py") == {
        1: "unchecked",
        2: "import-only",
        7: "same-value",
        8: "skipped-tests",
        9: "same-value",
        10: "not-covered",
        14: "skipped-tests",
        17: "not-covered",
        21: "not-covered",
        25: "not-covered",
        29: "skipped-tests",
        33: "not-covered",
    }
    assert at(report, "pkg/plain.py", 29).evidence["tests"] == [
        {"test": "tests/test_export.py::test_exported", "reason": "needs the exporter"}
    ]
    assert at(report, "pkg/plain.py", 33).next_step == "Fix tests/test_half.py::test_broken."
    assert at(report, "pkg/orphan.py", 1).next_step == "Write tests for pkg/orphan.py."

    assert {each.name.rpartition("::")[2]: (each.outcome, each.message) for each in report.test_results} == {
        "test_plain": ("skipped", "test requires a GPU"),
        "test_steps": ("skipped", "test requires a GPU"),
        "test_size": ("passed", ""),
        "test_broken": ("failed", "AssertionError: assert 1 == 2"),
        "tests/test_export.py": ("skipped", "needs the exporter"),
    }
    assert all(0 < each.seconds < 5 for each in report.test_results if each.outcome == "passed")

    groups = project.last_document()["mutascope"]["groups"]
    counts = [group["count"] for group in groups]
    assert counts[0] == max(counts) and sum(counts) == sum(report.counts[each] for each in SURVIVORS)
    assert f"{counts[0]}  Run the skipped tests on a GPU." in project.output
    assert "test requires a GPU" in project.command("show", decorator.id)


def test_a_cause_follows_the_tests_although_the_verdict_is_reused(project):
    # A survivor of the whole suite is retested after any new test. A slow test keeps the whole suite from
    # running.
    long = {"tests/test_long.py": "def test_long():\n    assert sum(range(30_000_000))\n"}
    report = project.write(ADD | long).run()
    assert causes(report, "pkg/core.py") == {6: "no-assertion", 10: "not-covered"}
    assert {mutant.cause for _, mutant in report.mutants() if mutant.status == "Killed"} == {""}
    skipped = """
        import pytest

        from pkg import core


        @pytest.mark.skip("Later")
        def test_it():
            assert core.unused(1, 1)
        """
    report = project.write({"tests/test_later.py": skipped}).run()
    assert causes(report, "pkg/core.py") == {6: "no-assertion", 10: "skipped-tests"}
    assert at(report, "pkg/core.py", 6).reused
    assert [each["rule"] for each in report.findings] == ["no-assertion", "always-skipped"]
    assert set(CAUSES) >= set(causes(report, "pkg/core.py").values())


WEAK = {
    "pkg/__init__.py": "",
    "pkg/core.py": """
        import torch
        import torch.distributed as dist
        import torch.nn.functional as F


        def pooled(x):
            return x.mean(dim=0)


        def flipped(w):
            return w.transpose(0, 1)


        def weighted(x, w):
            return x * w


        def dropped(x, p, training):
            return F.dropout(x, p, training=training)


        def decayed(x, decay):
            return x + decay * x


        def averaged(x, world_size):
            return x / world_size


        class Counter:
            total = 0  # pragma: no mutate

            def step(self, x):
                self.total += x
                return self.total


        def varied(x, w):
            return x * w
        """,
    "pkg/config.py": """
        def settings(rate):
            config = locals()
            doubled = rate * 2
            return config
        """,
    "tests/test_core.py": """
        import torch

        from pkg import config, core


        def test_which_sampling_would_disturb():
            assert config.settings(1) == {"rate": 1}


        def test_pooled():
            x = torch.rand(1, 1)
            assert core.pooled(x).ndim == 1


        def test_flipped():
            assert core.flipped(torch.eye(3)).shape == (3, 3)


        def test_weighted():
            x = torch.rand(2, 3)
            assert core.weighted(x, torch.ones(2, 3)).equal(x)


        def test_dropped():
            x = torch.rand(2, 3)
            assert core.dropped(x, 0.0, False).equal(x)


        def test_scalars():
            assert (core.decayed(3, 0), core.averaged(3, 1), core.Counter().step(2)) == (3, 3, 2)


        def test_varied():
            for w in (torch.ones(2, 3), torch.rand(2, 3)):
                assert core.varied(torch.rand(2, 3), w).shape == (2, 3)


        def test_broadcast():
            assert torch.allclose(torch.zeros(3).unsqueeze(1), core.weighted(torch.zeros(3), torch.ones(3)))


        def test_empty():
            x = torch.rand(3)
            assert torch.allclose(x[x > 2], x[x > 3])
        """,
}


def test_weak_inputs_are_named(project, interpreter):
    project.python = interpreter("torch", "numpy")
    report = project.write(WEAK).run()
    kinds = defaultdict(set)
    for mutant in report.files["pkg/core.py"].mutants:
        if mutant.status == "Survived":
            kinds[mutant.function] |= {each["kind"] for each in mutant.evidence.get("weakInputs", ())}
    assert kinds == {
        "pooled": {"dimension-of-1"},
        "flipped": {"square"},
        "weighted": {"uniform"},
        "dropped": {"dropout-0"},
        "decayed": {"neutral-value"},
        "averaged": {"one-rank", "neutral-value"},
        "Counter.step": {"single-step"},
        "varied": set(),
    }
    assert (
        "`flipped` in pkg/core.py with dimensions that all differ," in at(report, "pkg/core.py", 11).next_step
    )
    found = {(each["rule"], each["test"].partition("::")[2]) for each in report.findings}
    assert found >= {
        ("degenerate-input", "test_flipped"),
        ("cannot-fail", "test_broadcast"),
        ("cannot-fail", "test_empty"),
    }
    assert {"test_varied", "test_which_sampling_would_disturb"}.isdisjoint(test for _, test in found)


def test_tests_are_those_that_pytest_collects_and_an_assert_in_the_product_is_no_check(project):
    files = {
        "pkg/__init__.py": "",
        "loose.py": "def add(a, b):\n    assert a  # pragma: no mutate\n    return a + b\n",
        "check_it.py": "import loose\n\ndef should_add():\n    loose.add(1, 2)\n",
        "test_other.py": "def should_pass():\n    assert len([]) == 0\n",
        "pytest.ini": "[pytest]\npython_files = check_*.py test_*.py\npython_functions = should_*\n",
    }
    report = project.write(files).run("--mutate=loose.py")
    assert causes(report, "loose.py") == {3: "no-assertion"}
    assert [(each["rule"], each["test"]) for each in report.findings] == [
        ("no-assertion", "check_it.py::should_add")
    ]


def test_findings_from_what_ran(project):
    project.write(ADD).write(
        {
            "tests/test_more.py": """
                import pytest

                from pkg import core

                SEEN, MODE = [], {}


                def test_first():
                    SEEN.append(core.add(1, 1))
                    MODE["is_odd"] = True
                    assert SEEN


                def test_needs_the_first():
                    assert SEEN[0] == core.add(1, 1)


                def test_upset_by_the_first():
                    assert not MODE


                def test_loop_over_nothing():
                    for value in range(0 * core.unchecked(1, 1)):
                        assert value


                def test_silenced():  # mutascope: ignore[no-assertion]
                    for value in range(0 * core.add(1, 1)):
                        assert value


                def check(value):
                    assert value == 2


                def test_helper_by_name():
                    globals()["che" + "ck"](core.add(1, 1))


                @pytest.mark.parametrize("size", [1, 2])
                def test_partly_skipped(size):
                    if size == 1:
                        pytest.skip("Too small")
                    assert core.add(size, 0) == size


                @pytest.mark.parametrize("size", [1, 2])
                def test_skipped_here(size):
                    if size:
                        pytest.skip("Too small")
                    assert core.add(size, 1)


                HAS_MPS = False


                @pytest.mark.skipif(not HAS_MPS, reason="Only for a Mac")
                def test_on_a_mac():
                    assert core.add(2, 1) == 3


                @pytest.mark.skipif(not core.add(0, 0), reason="Needs two GPUs")
                def test_on_gpus():
                    assert core.add(2, 2) == 4


                def test_checks_only_on_a_device():
                    if HAS_MPS:
                        assert core.add(2, 3) == 5
                """
        }
    )
    report = project.run()
    found = {(each["rule"], each["test"].partition("::")[2], "setAside" in each) for each in report.findings}
    assert found == {
        ("order-dependent", "test_upset_by_the_first", True),
        ("order-dependent", "test_needs_the_first", False),
        ("no-assertion", "test_unchecked", False),
        ("no-assertion", "test_loop_over_nothing", False),
        ("always-skipped", "test_skipped_here", False),
    }
    assert "Excluded 1 failing or flaky test " in project.output
    assert "4 findings on tests (3 warnings, 1 note):" in project.output
    assert [each["severity"] for each in report.findings] == ["warning"] * 4 + ["note"]
    assert project.run().findings == report.findings
    assert [each["test"] for each in project.run("--", "-k", "test_add or loop").findings] == [
        "tests/test_more.py::test_loop_over_nothing"
    ]


def test_a_stray_byte_in_a_comment_loses_no_line_of_a_test_file():
    definitions = Definitions(
        {"test_a.py": b"import a\n\n\n# caf\xe9\ndef test_a():\n    assert a.f() == 1\n"}
    )
    assert definitions.code("test_a.py", 6) == "assert a.f() == 1"


def test_the_evidence_counts_the_tests_that_cover_the_mutant(project):
    tests = """
        import pytest

        from pkg.core import add, subtract


        @pytest.mark.parametrize("number", range(12))
        def test_adds(number):
            assert add(number, 0) == number


        @pytest.mark.parametrize("number", [1, 2])
        def test_skips_late(number):
            add(number, 0), subtract(number, 0)
            pytest.skip("Not here")
        """
    core = "def add(a, b):\n    return a + b\n\n\ndef subtract(a, b):\n    return a - b\n"
    project.write({"pkg/__init__.py": "", "pkg/core.py": core, "tests/test_core.py": tests})
    for _ in ("tested", "reused"):
        added, subtracted = (mutant for _, mutant in project.run("--operator=arithmetic").mutants())
        assert added.covered_by == [f"tests/test_core.py::test_adds[{number}]" for number in range(12)]
        assert [each["test"] for each in added.evidence["tests"]] == added.covered_by[:10]
        assert (added.evidence["moreTests"], added.evidence["followed"]["of"]) == (2, 12)
        assert (subtracted.cause, len(subtracted.covered_by)) == ("skipped-tests", 2)
        assert [each["test"] for each in subtracted.evidence["tests"]] == subtracted.covered_by
