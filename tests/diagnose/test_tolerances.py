"""Mutants that hide inside a tolerance, and the values that are proposed for it."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.interpreters import find_python
from harness.projects import by_id
from mutascope.diagnose.tolerances import MARGIN, ToleranceTrial, chosen, proposals, spelled
from mutascope.probe.assertions.comparers import identify

IMPORTS = """
import functools
import math
import unittest
from math import isclose as near
from numpy import testing as npt

import numpy as np
import pytest
import torch as th
from torch.testing import assert_close as same

from pkg import core
from tests.helpers import agree, hidden, loosely

T, A, CASE = th.tensor([1.0, 2.0], dtype=th.float64), np.array([1.0, 2.0]), unittest.TestCase()
"""
#: `F(x)` is x + 0.0001, and its mutant x - 0.0001. Each entry is a check and its expected tolerance.
CHECKS = {
    "assert_close": ("same(F(T), T + 1e-4, rtol=0, atol=0.01)", "rtol=0, atol=0.01"),
    "by_dtype": (
        "th.testing.assert_close(F(T.float() * 400), T.float() * 400 + 1e-4)",
        "rtol=1.3e-06, atol=1e-05",
    ),
    "nested": (
        "same({'a': [F(T)], 'b': 1}, {'a': [T + 1e-4], 'b': 1}, rtol=0, atol=0.01)",
        "rtol=0, atol=0.01",
    ),
    "torch_allclose": ("assert th.allclose(F(T), T + 1e-4, rtol=0, atol=0.01)", "rtol=0, atol=0.01"),
    "method": ("assert F(T).allclose(T + 1e-4, rtol=0, atol=0.01)", "rtol=0, atol=0.01"),
    "torch_isclose": ("CASE.assertTrue(th.isclose(F(T), T + 1e-4, 0.01).all())", "rtol=0.01, atol=1e-08"),
    "numpy_allclose": ("assert np.allclose(F(A), A + 1e-4, rtol=0, atol=0.01)", "rtol=0, atol=0.01"),
    "numpy_isclose": (
        "assert all(np.isclose(v, 1.0001, rtol=0, atol=0.01) for v in [F(1)])",
        "rtol=0, atol=0.01",
    ),
    "assert_allclose": ("npt.assert_allclose(F(A), A + 1e-4, rtol=0.01, atol=0)", "rtol=0.01, atol=0"),
    "almost": ("npt.assert_almost_equal(F(1), 1.0001, decimal=2)", "decimal=2"),
    "array_almost": ("npt.assert_array_almost_equal(F(A), [1.0001, 2.0001], decimal=2)", "decimal=2"),
    "significant": ("npt.assert_approx_equal(F(1), 1.0001, significant=3)", "significant=3"),
    "approx": ("assert F(1) == pytest.approx(1.0001, abs=0.01)", "abs=0.01"),
    "approx_in_a_list": ("assert [pytest.approx(1.0001, rel=0.01), 'a'] == [F(1), 'a']", "rel=0.01"),
    "approx_of_a_dict": ("assert {'a': F(1)} == pytest.approx({'a': 1.0001}, rel=0.01)", "rel=0.01"),
    "places": ("CASE.assertAlmostEqual(F(1), 1.0001, places=2)", "places=2"),
    "delta": ("CASE.assertAlmostEqual(F(1), 1.0001, delta=0.01)", "delta=0.01"),
    "math": ("assert near(F(1), 1.0001, rel_tol=0.01, abs_tol=0)", "rel_tol=0.01, abs_tol=0"),
    "partial": ("loosely(F(T), T + 1e-4)", "rtol=0, atol=0.01"),
    "in_a_helper": ("agree(F(T), T + 1e-4)", "rtol=0, atol=0.02"),
    "unknown_helper": ("hidden.assert_near(F(1), 1.0001)", ""),
    "helper_default": ("hidden.assert_almost(F(1), 1.0001)", "tol=0.01"),
    "helper_by_position": ("hidden.assert_almost(F(1), 1.0001, 0.02)", "tol=0.02"),
    "by_hand": ("assert abs(F(1) - 1.0001) < 0.01", "tolerance=0.01"),
    "mirrored": ("assert (F(T) - T).abs().max() <= 0.01", "tolerance=0.01"),
    "in_two_steps": ("worst = th.max(th.abs(F(T) - T - 1e-4)).item(); assert 0.01 > worst", "tolerance=0.01"),
    "assert_less": ("CASE.assertLess(np.linalg.norm(F(A) - (A + 1e-4)), 0.01)", "tolerance=0.01"),
    "squared": ("assert ((F(T) - (T + 1e-4)) ** 2).mean() < 0.01", "tolerance=0.01"),
    "between": ("assert -0.01 < F(1) - 1.0001 < 0.01", "tolerance=0.01"),
    "between_in_a_call": ("CASE.assertTrue(0 <= abs(F(1) - 1.0001) < 0.01)", "tolerance=0.01"),
    "rounded": ("assert round(F(1) - 1.0001, ndigits=2) == 0", "ndigits=2"),
    "complex": ("assert th.allclose(F(T * 1j), T * 1j + 1e-4, rtol=0, atol=0.01)", "rtol=0, atol=0.01"),
}
OTHERS = {
    "gradcheck": "assert th.autograd.gradcheck(core.Doubled.apply, T.clone().requires_grad_(), atol=0.01)",
    "noisy": "same(F(T), T + 1e-4 + th.randn(2) * 1e-3, rtol=0, atol=0.01)",
    "seeded": "same(F(T), T + th.rand(2, generator=th.Generator().manual_seed(1)) / 999, rtol=0, atol=0.01)",
    "restless": "F(1); assert abs(int.from_bytes(__import__('os').urandom(4), 'big') / 1e12 - 0) < 0.01",
    "both_sides": "same(F(T), F(T.clone()), rtol=0, atol=0.01)",
    "bound": "assert F(1.0) > 0.5",
    "negated": "assert not math.isclose(F(1), 3)",
    "dropped": "np.allclose(F(A), A, atol=0.01); assert F(1)",
}
DOUBLED = """
import torch

TWO, D = 2.0, 1e-4


class Doubled(torch.autograd.Function):
    def forward(_, x):
        return x * 2.0001  # pragma: no mutate

    def backward(_, grad):
        slope = TWO + D
        return grad * slope  # pragma: no mutate
"""


def tolerant_project():
    checks = {name: check for name, (check, _) in CHECKS.items()} | OTHERS
    functions = "".join(f"def {name}_(x, d):\n    return x + d\n" for name in checks)
    tests = "".join(
        f"\n\ndef test_{name}():\n    F = functools.partial(core.{name}_, d=1e-4)\n    {check}\n"
        for name, check in checks.items()
    )
    return {
        "pkg/__init__.py": "",
        "pkg/core.py": functions + DOUBLED,
        "vendor/hidden.py": """
            def assert_near(a, b):
                assert abs(a - b) < 0.01


            def assert_almost(a, b, tol=0.01):
                assert abs(a - b) < tol
            """,
        "tests/__init__.py": "",
        "tests/helpers.py": """
            import functools

            import torch
            from vendor import hidden

            loosely = functools.partial(torch.testing.assert_close, rtol=0, atol=0.01)


            def agree(one, other):
                assert torch.allclose(one, other, rtol=0, atol=0.02)
            """,
        "tests/test_core.py": IMPORTS + tests,
    }


def survivors(report):
    return {m.function.rstrip("_"): m for _, m in report.mutants() if m.status == "Survived"}


def test_every_way_to_compare_is_watched_and_each_proposal_kills(project, interpreter):
    project.python = interpreter("torch", "numpy")
    project.write(tolerant_project())
    report = project.run("--operator=arithmetic")
    found = survivors(report)
    assert not any("Recording" in note for note in report.notes) and report.engine["mode"] == "warm"

    lines = (project.root / "tests/test_core.py").read_text().split("\n")
    for name, (check, tolerance) in CHECKS.items():
        assert found[name].cause == "within-tolerance", name
        seen = found[name].evidence["assertion"]
        assert (seen["test"], seen["tolerance"]) == (f"tests/test_core.py::test_{name}", tolerance)
        assert seen["moved"] == pytest.approx(2e-4, rel=0.5), name
        if name == "in_a_helper":
            assert (seen["path"], seen["line"]) == ("tests/helpers.py", 10)
        else:
            assert lines[seen["line"] - 1].strip() == seen["code"] == check
    seen = found["assert_close"].evidence["assertion"]
    assert (seen["error"], seen["errorWithout"], seen["used"]) == pytest.approx((2e-4, 0, 0.02))
    assert found["Doubled.backward"].evidence["assertion"]["api"] == "torch.autograd.gradcheck"

    assert {found[name].cause for name in OTHERS.keys() - {"gradcheck", "noisy", "seeded"}} == {"unchecked"}
    assert "changed by the same" in found["both_sides"].evidence["summary"]
    assert "only checks a bound" in found["bound"].evidence["summary"]

    loose = {each["test"].partition("::test_")[2]: each for each in report.findings if "tolerance" in each}
    assert "by_dtype" not in loose and found["by_dtype"].evidence["assertion"]["isRounding"]
    for name in ("noisy", "mirrored", "unknown_helper"):
        assert "proposal" not in loose[name]
        assert ("is not known" if name == "unknown_helper" else "leave no margin") in loose[name]["message"]
    assert " seeds" in loose["seeded"]["message"] and "fixed inputs" in loose["squared"]["message"]
    assert "proposal" in loose["squared"]
    listed = {each["test"].partition("::test_")[2]: each for each in report.tolerances}
    known = {name: tolerance for name, (_, tolerance) in CHECKS.items() if tolerance}
    assert {name: listed[name]["tolerance"] for name in known} == known
    assert not listed.keys() & {"unknown_helper", "bound"}
    assert listed["squared"]["needed"] == loose["squared"]["proposal"]
    applied = [
        name for name, each in loose.items() if "proposal" in each and each["tolerance"] in each["code"]
    ]
    assert len(applied) >= 16
    for each in map(loose.get, applied):
        project.replace(each["path"], each["code"], each["code"].replace(each["tolerance"], each["proposal"]))
    again = project.run("--operator=arithmetic", "--seed=7")
    assert not [each for each in again.findings if each["rule"] == "red"]
    assert {by_id(again)[id] for name in applied for id in loose[name]["kills"]} == {"Killed"}


PLAIN = {
    "pkg/__init__.py": "",
    "pkg/core.py": "def nudge(x, d):\n    return x + d\n",
    "tests/test_core.py": """
        import random

        import pytest

        from pkg.core import nudge

        NOISE = random.uniform(0, 1e-6)


        def test_nudge():
            assert [nudge(1, 1e-3) + NOISE] == pytest.approx([1.001], abs=0.01)
        """,
}


@pytest.mark.parametrize(
    ("version", "needs", "arguments"),
    [("3.9", "pytest-7", ()), ("3.13", "pytest", ("--", "--assert=plain", "--import-mode=importlib"))],
)
def test_a_proposal_leaves_room_for_numbers_drawn_at_import(project, interpreter, version, needs, arguments):
    project.python = interpreter(needs, base=find_python(version))
    (finding,) = (report := project.write(PLAIN).run(*arguments)).findings
    assert 2e-6 <= float(finding["proposal"].removeprefix("abs=")) < 1e-4
    assert int(re.search(r"under (\d+) seeds", finding["message"])[1]) > 8
    (listed,) = report.tolerances
    assert (listed["tolerance"], listed["needed"]) == ("abs=0.01", finding["proposal"]) and listed[
        "seeds"
    ] > 8

    again = project.run(*arguments)
    assert "mode" not in again.engine and [each.outcome for each in again.test_results] == ["passed"]
    assert (again.tolerances, again.test_results) == (report.tolerances, report.test_results)
    assert again.findings == [finding] and all(mutant.reused for _, mutant in again.mutants())
    assert survivors(again)["nudge"].cause == "within-tolerance"


def test_nothing_is_proposed_for_a_test_that_fails_under_another_seed(project):
    picky = f"""def test_nudge():
    first, drawn = __import__("pathlib").Path({str(project.root.parent / "first")!r}), str(random.random())
    first.exists() or first.write_text(drawn)
    assert first.read_text() == drawn"""
    project.write(PLAIN).replace("tests/test_core.py", "def test_nudge():", picky)
    (finding,) = (report := project.run()).findings
    assert [("needed" in each, each["seeds"]) for each in report.tolerances] == [(False, 3)]
    assert "proposal" not in finding and "already fails under 2 of 2 other seeds" in finding["message"]


def test_watching_ends_where_it_would_change_a_result(project):
    project.write(PLAIN).write(
        {
            "tests/test_names.py": """
                def test_names():
                    assert len([]) == 0
                    assert not any("mutascope" in name for name in test_names.__code__.co_names)
                """
        }
    )
    report = project.run()
    assert [each["rule"] for each in report.findings] == ["loose-tolerance"] and report.engine[
        "mode"
    ] == "warm"
    assert "tests/test_names.py" in report.notes[0]


def test_watching_changes_neither_a_failure_nor_the_tests_that_run(project):
    project.write(PLAIN).replace(
        "tests/test_core.py", "abs=0.01)", "abs=0.01)\n    assert abs(nudge(1, 2) - 3) < 0.1"
    )
    project.write({"tests/test_a.py": "def test_unrelated():\n    assert abs(len([]) - 0.01) < 0.1\n"})
    both = "--", "tests/test_a.py::test_unrelated", "tests/test_core.py"  # an id keeps the suite whole
    plain, watched = (
        [(m.status, m.reason, m.tests_completed) for _, m in project.run(*flags, *both).mutants()]
        for flags in (["--no-diagnosis"], [])
    )
    assert plain == watched and {(status, tests) for status, _, tests in plain} == {("Killed", 1)}
    unrelated = project.last_report().tolerances[0]
    assert (unrelated["path"], unrelated["line"], unrelated["seeds"]) == ("tests/test_a.py", 2, 1)
    assert unrelated["used"] == pytest.approx(0.1) and unrelated["needed"].endswith("=0.05")


def test_a_golden_tolerance_hides_mutants_too(project):
    project.write(PLAIN).write(
        {
            "tests/test_core.py": "",
            "cases.json": '[{"x": 1.0, "d": 0.001, "expected": 1.001}]',
            "target.py": "from pkg.core import nudge\n\ndef answer(x, d):\n    return nudge(x, d)\n",
            "mutascope.toml": '[golden.nudges]\ndata = "cases.json"\ntarget = "target:answer"\natol = 0.01\n',
        }
    )
    seen = survivors(project.run())["nudge"].evidence["assertion"]
    assert (seen["api"], seen["path"], seen["killedByProposal"]) == ("golden", "cases.json", True)
    assert seen["moved"] == pytest.approx(0.002)


@given(
    st.lists(st.floats(0, 1), min_size=1, max_size=9),
    st.floats(0, 2),
    st.sampled_from([[("rtol", 0.1), ("atol", 0.03)], [("places", 2)]]),
)
def test_a_proposal_is_tighter_round_and_keeps_its_margin(used, floor, terms):
    found = proposals(terms, ToleranceTrial(used, floor))
    assert found or max(100 * max(used), floor) > 0.1
    for proposal in found:
        for (name, old), (_, new) in zip(terms, proposal.terms, strict=True):
            share = 10.0 ** (old - new) if name == "places" else new / old
            assert 0.999 * max(MARGIN * max(used), floor) <= share <= 1.001 * proposal.factor < 1
            assert re.fullmatch(r"[125]\.0+e.*" if name != "places" else r".*", f"{new:e}") and new >= 1e-12


@pytest.mark.parametrize(
    ("used", "hidden", "expected"),
    [
        (0, [0.02], "abs=1e-06"),
        (1e-3, [0.5], "abs=0.0001"),
        (0, [0.02, 3e-6], "abs=1e-08"),
        (0.04, [0.9], "abs=0.002"),
    ],
)
def test_a_proposal_is_what_a_person_would_write_and_no_tighter_than_it_need_be(used, hidden, expected):
    trial = ToleranceTrial([used], floor=5e-11, hidden=hidden)
    assert spelled(chosen((("abs", 0.01),), trial).terms) == expected


@pytest.mark.parametrize(
    ("names", "compares"),
    [
        ("assert_near assertAllClose assert_allclose check_equal is_close approx_eq assertNDArrayNear", True),
        ("linear linear_decay bilinear nearest closest equalize approximate_gelu assert_not_equal", False),
    ],
)
def test_a_helper_is_known_by_a_whole_word_of_its_name(names, compares):
    found = {name: identify(type(name, (), {})) is not None for name in names.split()}
    assert found == dict.fromkeys(found, compares)


def test_each_comparison_with_a_tolerance_is_listed_once(project):
    tests = """
        import math
        import unittest

        import pytest

        from pkg.core import linear


        @pytest.mark.parametrize("allowed", [0.01, 0.1])
        def test_linear(allowed):
            assert linear(1.5, 0.5) == pytest.approx(2.0, abs=allowed)
            assert linear(1.5, 0.5) == pytest.approx(2.0, rel=0)
            assert math.isclose(linear(1.5, 0.5), 2.0, rel_tol=0)
            unittest.TestCase().assertEqual(linear(1.5, 0.5), 2.0)
        """
    core = "def linear(x, d):\n    return x + d\n"
    report = project.write({"pkg/__init__.py": "", "pkg/core.py": core, "tests/test_core.py": tests}).run()
    assert [each["tolerance"] for each in report.tolerances] == ["abs=0.1", "abs=1e-12"]
