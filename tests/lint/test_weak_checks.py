"""`cannot-fail`, `loose-tolerance` and `degenerate-input`."""

import pytest

STEP = "core.f(m)\n"
COLUMN = "a = torch.randn(4, 1)\nb = torch.randn(4)\n"


@pytest.mark.parametrize(
    "body",
    [
        "y = core.f(1)\nassert y == y",
        "y = core.f(1)\nassert torch.equal(y, y.clone())",
        "y = core.f(1)\nself.assertEqual(y.shape, y.shape)",
        "y = core.f(1)\nassert y.sum().item() == y.sum().item()",
        "y = core.f(1)\nassert y[0] == pytest.approx(y[0])",
        "y = core.f(1)\nwanted = y\ntorch.testing.assert_close(y, wanted)",
        "y = core.f(1)\nassert (y - y).abs().max() < 1e-6",
        f"before = m.weight\n{STEP}assert torch.equal(before, m.weight)",
        f"before = m.fc.weight.data\n{STEP}assert torch.allclose(m.fc.weight, before)",
        f"before = m.detach()\n{STEP}assert (before == m).all()",
        f"before = m.state_dict()\n{STEP}for k in before:\n    assert before[k].equal(m.state_dict()[k])",
        f"old = list(m.parameters())\n{STEP}for a, b in zip(old, m.parameters()):\n"
        "    assert torch.equal(a, b)",
        "assert torch.allclose(core.f(1), torch.tensor([]))",
        "x = torch.randn(0, 3)\nassert torch.allclose(core.f(x), x * 2)",
        "assert (core.f(1)[:0] > 0).all()",
        COLUMN + "assert torch.allclose(a, b)",
        COLUMN + "assert (a - b).abs().max() < 1e-3",
        "assert np.allclose(core.f(1).reshape(-1, 1), np.array([1.0, 2.0]))",
        "assert (core.f(1) == 2, 'wrong')",
        "assert True",
        "assert 'done'",
        "assert core.f(1) == 2 or True",
        "assert core.f(1) == 2 or 3",
        "assert (x > 0 for x in core.f(1))",
        "assert (core.f(1) > 0).all",
        "assert m.called_once_with(1)",
        "assert len(core.f(1)) >= 0",
        "assert core.f(1).all() == m.all()",
        "assert core.f(1).shape, (2, 3)",
        "self.assertTrue(core.f(1), 3)",
        "a, b = core.f(1), core.f(2)\nself.assertTrue(a, b)",
        "self.assertTrue(core.f(1).shape, m.shape)",
        "expected = m.value\nself.assertTrue(core.f(1), expected)",
        "try:\n    assert core.f(1)\nexcept AssertionError:\n    pass",
        "try:\n    core.f(1)\n    self.fail()\nexcept Exception as error:\n    print(error)",
        "with contextlib.suppress(Exception):\n    assert core.f(1)",
    ],
)
def test_these_cannot_fail(rules, body):
    assert rules(body) == ["cannot-fail"]


@pytest.mark.parametrize(
    "body",
    [
        "y = core.f(1)\nassert not (y != y).any()",
        "y = core.f(1)\nassert (y == y).all()  # no NaN",
        "assert torch.equal(core.f(1), core.f(1))",
        "y = core.Point(1)\nassert y == y",
        "y = core.f(1)\nassert y == y\nassert y != m",
        "assert m.cached is m.cached",
        f"before = m.weight.clone()\n{STEP}assert torch.equal(before, m.weight)",
        f"before = m.count\n{STEP}assert before == m.count",
        f"before = m.weight\n{STEP}assert before is m.weight",
        f"before = m.grad\n{STEP}assert torch.equal(before, m.grad)",
        "before = m.weight\nm.weight = core.f(1)\nassert torch.equal(before, m.weight)",
        "y = core.f(1)\nold = y\ny = core.f(y)\nassert old == y",
        "y = core.f(1)\nold = y\nfor _ in m:\n    assert old == y\n    y = core.f(y)",
        "y = old = 0\nif m:\n    old = y\nelse:\n    old = core.f(1)\nassert old == y",
        "torch.testing.assert_close(core.f(1), torch.empty(0))",
        "y = core.f(1)\nassert y.numel() == 0\nassert torch.allclose(y, torch.empty(0))",
        "seen = []\ncore.f(seen)\nassert np.allclose(seen, 1)",
        COLUMN + "assert torch.allclose(a, b[:, None])",
        COLUMN + "torch.testing.assert_close(a, b)",
        "assert torch.allclose(core.f(1).view(2, 3), torch.tensor([1.0, 2.0, 3.0]))",
        "assert core.f(1) or m",
        "assert core.f(1).dtype.is_floating_point",
        "assert core.f(1), m",
        "y = core.f(1)\nself.assertTrue(y, y)",
        "assert core.f(1) == 2, 3",
        "self.assertTrue(core.f(1), 'wrong')",
        "self.assertTrue(torch.allclose(core.f(1), m), m.shape)",
        "assert core.f(1).any() == (m > 0).any() and (m > 1).all() == (m > 2).all()",
        "try:\n    core.f(0)\n    assert False\nexcept ValueError:\n    assert True",
        "try:\n    assert core.f(1)\nexcept AssertionError:\n    print(m)\n    raise",
        "try:\n    core.f(0)\n    pytest.fail()\nexcept Exception:\n    pass",
        "for _ in m:\n    try:\n        assert core.f(1)\n        return\n"
        "    except AssertionError:\n        pass",
        "with pytest.raises(AssertionError):\n    core.f(1)\n    assert m == m",
    ],
)
def test_these_can_fail(rules, body):
    assert rules(body) == []


def test_a_test_of_equality_may_compare_a_value_with_itself(rules):
    assert rules("y = core.f(1)\nassert y == y", name="test_eq_is_reflexive") == []
    assert rules("y = core.f(1)\nassert y == y", name="test_comparison") == ["cannot-fail"]
    assert rules("y = core.f(1)\nassert y == y\nassert y > 0", name="test_comparison") == []


@pytest.mark.parametrize(
    ("check", "loose", "tight"),
    [
        ("torch.testing.assert_close(core.f(1), m, atol=0, rtol={})", 1, 0.5),
        ("assert np.allclose(core.f(1), m, {})", 1e5, 1e-5),
        ("assert torch.allclose(core.f(1), torch.tensor([1e-4, -2e-4]), atol={})", 2e-4, 1e-4),
        (
            "wanted = np.ones(3) * 0.01\nlimit = {}\nnp.testing.assert_allclose(m, wanted, atol=limit)",
            0.1,
            1e-3,
        ),
        ("assert core.f(1) == pytest.approx(0.5, abs={})", 1, 0.1),
        ("assert core.f(1) == pytest.approx(m, {})", 2, 0.1),
        ("assert math.isclose(core.f(1), 3, abs_tol={})", 5, 1),
        ("self.assertAlmostEqual(core.f(1), 0.002, places={})", 2, 3),
        ("self.assertAlmostEqual(core.f(1), 2, delta={})", 2, 1),
        ("np.testing.assert_almost_equal(core.f(1), 0.01, decimal={})", 2, 3),
        ("x = torch.rand(3)\nassert torch.allclose(core.f(x), x * 2, atol={})", 2, 1),
        ("torch.testing.assert_close(core.f(1), torch.tensor({}))", 9e-6, 2e-5),
        ("torch.testing.assert_close(core.f(1), torch.tensor({}).double())", 9e-8, 9e-6),
        ("assert np.allclose(core.f(1), {})", 1e-9, 1e-7),
        ("assert abs(core.f(1) - 0.05) < {}", 0.1, 0.01),
        ("assert torch.autograd.gradcheck(core.f, m, rtol={})", 1, 0.01),
    ],
)
def test_a_tolerance_is_loose_once_zero_would_pass(rules, check, loose, tight):
    assert rules(check.format(loose)) == ["loose-tolerance"]
    assert rules(check.format(tight)) == []


@pytest.mark.parametrize(
    "body",
    [
        "assert torch.allclose(core.f(1), torch.zeros(3), atol=0.1, rtol=1)",
        "assert not torch.allclose(core.f(1), m, rtol=1)",
        "assert torch.allclose(core.f(1), m, atol=5)",
        "assert torch.allclose(core.f(1), 1 / torch.randn(3), atol=0.5)",
        "assert np.allclose(core.f(1), 1e-9, **m)",
        "wanted = torch.full((3,), 0.1)\nwanted[0] = 9\nassert torch.allclose(m, wanted, atol=1)",
        "out = torch.full((3,), 0.1)\ncore.f(out)\nassert torch.allclose(m, out, atol=1)",
    ],
)
def test_a_tolerance_that_source_cannot_judge_is_left_alone(rules, body):
    assert rules(body) == []


@pytest.mark.parametrize(
    "body",
    [
        "assert torch.allclose(core.f(torch.ones(4, 4), torch.zeros(4)), torch.full((4, 4), 4.0))",
        "x = np.ones((2, 3))\ny = core.f(x, axis=1)\nnp.testing.assert_allclose(y, [3, 3])",
        "x = torch.zeros(2, 3)\ntorch.testing.assert_close(core.f(x), x)",
    ],
)
def test_uniform_inputs_weaken_a_check_on_values(rules, body):
    assert rules(body) == ["degenerate-input"]
    assert rules(body, name="test_constant_input") == []


@pytest.mark.parametrize(
    "body",
    [
        "assert core.f(torch.ones(4, 4)).shape == (4, 4)",
        "with pytest.raises(ValueError):\n    core.f(torch.ones(4, 4))",
        "assert torch.equal(core.f(torch.randn(4, 4), torch.ones(4)), m)",
        "assert core.f(m, torch.ones(4)) == 2",
        "assert core.f(torch.ones(1)) == 2",
        "# A constant signal has no variance.\nassert core.f(torch.ones(4)) == 0",
        "assert torch.equal(core.f(a=torch.ones(4))['a'], m)",
        "x = torch.ones(4)\nx[0] = 2\nassert core.f(x) == 5",
        "assert torch.equal(core.f(torch.zeros(2)), torch.tensor([1.0, 2.0]))",
        "x = torch.ones(2, 2)\nassert torch.equal(core.f(x), core.g(x))",
        "assert core.f(torch.ones(2)) == 2\nassert core.f(torch.arange(3)) == 3",
    ],
)
def test_uniform_inputs_that_do_no_harm_are_left_alone(rules, body):
    assert rules(body) == []
