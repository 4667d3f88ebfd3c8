"""What counts as a check, and what only looks like one."""

import pytest


@pytest.mark.parametrize(
    "body",
    [
        "core.f(1)",
        "core.check(1)",
        "pass",
        "print(core.f(1))",
        "torch.utils.checkpoint.checkpoint(core.f, 1)",
        "state = np.check_random_state(0)\ncore.f(state)",
        "def unused():\n    assert core.f(1)\ncore.f(1)",
        "trainer = core.f(1)\ntrainer.test()\ntrainer.validate()",
        "from lib.test_utils import set_seed\nset_seed(0)\ncore.f(1)",
        "warnings.simplefilter('ignore')\ncore.f(1)",
        "if core.f(1):\n    raise NotImplementedError",
        "if core.f(1):\n    pytest.skip()\ncore.f(2)",
        "core.f(1)\nreturn\nassert core.f(2)",
    ],
)
def test_these_check_nothing(rules, body):
    assert rules(body) == ["no-assertion"]


@pytest.mark.parametrize(
    "body",
    [
        "assert core.f(1)",
        "with pytest.raises(ValueError):\n    core.f(0)",
        "with pytest.warns(UserWarning), open('a'):\n    core.f(0)",
        "pytest.deprecated_call(core.f, 1)",
        "from pytest import raises as fails\nfails(ValueError, core.f, 0)",
        "if core.f(1):\n    pytest.fail('no')",
        "if core.f(1):\n    raise ValueError",
        "try:\n    core.f(0)\nexcept ValueError:\n    return\nraise RuntimeError",
        "self.assertGreater(core.f(1), 0)",
        "m.method.assert_called_once_with(1)",
        "np.testing.assert_array_less(core.f(1), 2)",
        "from torch.testing import assert_close as same\nsame(core.f(1), 2)",
        "same = torch.testing.assert_close\nsame(core.f(1), 2)",
        "import chex\nchex.assert_shape(core.f(1), (2,))",
        "torch.autograd.gradcheck(core.f, (m,))",
        "import jax\njax.tree.map(np.testing.assert_allclose, core.f(1), m)",
        "warnings.simplefilter('error')\ncore.f(1)",
        "with np.errstate(all='raise'):\n    core.f(1)",
        "import subprocess\nsubprocess.run(['a'], check=True)",
        "from sklearn.utils.estimator_checks import check_estimator\ncheck_estimator(core.f(1))",
        "import jsonschema\njsonschema.Draft7Validator(m).validate(core.f(1))",
        "from tests.gone import run\nrun(core.f)",
        "from tests.gone import work\ntorch.multiprocessing.spawn(work)",
        "from lib.test_utils import run_script\nrun_script('a.py')",
        "def hook(x):\n    assert x\ncore.f(hook)",
        "class Spy:\n    def forward(self, x):\n        assert x\ncore.f(Spy())",
        "core.f(lambda x: self.assertEqual(x, 1))",
    ],
)
def test_these_check_something(rules, body):
    assert rules(body) == []


@pytest.mark.parametrize(
    ("fixture", "call"),
    [("golden", ""), ("parity", ""), ("num_regression", ".check"), ("snapshot", ".assert_match")],
)
def test_fixtures_that_compare_with_a_record_are_checks(found, fixture, call):
    assert found(f"def test_it({fixture}):\n    {fixture}{call}(core.f(1))") == []


@pytest.mark.parametrize(
    "head",
    [
        "@pytest.mark.filterwarnings('error')\ndef test_it():",
        "pytestmark = pytest.mark.filterwarnings('error::UserWarning')\ndef test_it():",
        "@pytest.mark.xfail\ndef test_it():",
        "def test_it(benchmark):",
        "def test_accepts_a_list():",
        "def test_it():\n    # Must not raise.",
        "def test_import():",
        "def test_it():\n    'It used to crash.'",
    ],
)
def test_a_test_with_another_purpose_needs_no_assertion(found, head):
    assert found(f"{head}\n    core.f(1)") == []


@pytest.mark.parametrize(
    "body",
    [
        "torch.allclose(core.f(1), m)",
        "from numpy import array_equal as same\nsame(core.f(1), m)",
        "math.isclose(core.f(1), 2)",
        "core.f(1).allclose(m)",
        "(core.f(1) == m).all()",
        "torch.all(core.f(1) > 0).item()",
        "all(x > 0 for x in core.f(1))",
        "core.f(1) == pytest.approx(2)",
        "pytest.approx(core.f(1), 2)",
        "core.f(1).shape == (2, 3), 'wrong shape'",
        "not torch.equal(core.f(1), m)",
        "isinstance(core.f(1), int)",
        "m.assert_called_once",
        "m.called_once_with(1)",
        "pytest.raises(ValueError)\ncore.f(0)",
        "(self.assertEqual(x, 1) for x in core.f(1))",
        "same = torch.allclose(core.f(1), m)",
        "same = (core.f(1) == m).all()",
        "def close(a, b):\n    return np.allclose(a, b)\nclose(core.f(1), m)",
        "assert core.f(1)\ncore.f(2) == 3",
    ],
)
def test_a_dropped_result_is_the_only_finding(rules, body):
    assert rules(body) == ["discarded-check"]


@pytest.mark.parametrize(
    "body",
    [
        "with pytest.raises(TypeError):\n    core.f(1) < 2",
        "try:\n    core.f(1) < 2\nexcept TypeError:\n    pass\nelse:\n    pytest.fail()",
        "# should not raise\ncore.f(1) == 2\nassert m",
        "m.query().all()\nassert m",
        "all(core.f(x) for x in m)\nassert m",
        "torch.eq(m, 1, out=m)\nassert m",
        "same = torch.allclose(core.f(1), m)\nassert same",
        "def allclose(a, b):\n    assert a == b\nallclose(core.f(1), m)",
        "from pytest_check import check\ncheck.equal(core.f(1), 2)",
    ],
)
def test_look_alikes_of_a_dropped_result_are_left_alone(rules, body):
    assert rules(body) == []


def test_a_smoke_test_is_told_even_if_it_knows(rules):
    assert rules("core.f(1)  # does not raise", name="test_smoke") == ["no-assertion"]


def test_assertions_that_nothing_calls_are_named(linter):
    (finding,) = linter("def test_it():\n    def run():\n        assert core.f(1)").findings(
        "tests/test_a.py"
    )
    assert finding["nextStep"] == "Call `run`."
