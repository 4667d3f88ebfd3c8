"""Tests mistakes that make a check ineffective, each next to similar forms that are correct."""

import pytest

STATE = "before = m.state_dict()\ncore.f(m)\n"
ENTRIES = "for k, v in m.state_dict().items():\n    assert torch.equal(before[k], v)"
NAMED = "core.f(m)\nfor n, p in m.named_parameters():\n    assert torch.equal(before[n], p)"
CLOSE = "torch.allclose(core.f(1), m)"
RAISES = "with pytest.raises(ValueError) as caught:\n    "
WEIGHT = "assert torch.equal(old, m.weight)"


@pytest.mark.parametrize(
    "body",
    [
        STATE + ENTRIES,
        STATE + "assert all(torch.equal(v, m.state_dict()[k]) for k, v in before.items())",
        STATE + "for a, b in zip(before.values(), m.state_dict().values()):\n    assert a.equal(b)",
        STATE + "for (_, a), (_, b) in zip(before.items(), m.state_dict().items()):\n    assert a.equal(b)",
        STATE + "torch.testing.assert_close(before, m.state_dict())",
        "m = torch.nn.Linear(1, 1)\n" + STATE + "self.assertEqual(before, m.state_dict())",
        "before = m.state_dict().copy()\nm.weight.data -= core.f(1)\n" + ENTRIES,
        "before = {n: p.data for n, p in m.named_parameters()}\n" + NAMED,
        "before = dict(m.named_parameters())\n" + NAMED,
        f"m.weight = core.f(1); old = m.weight; core.f(m)\n{WEIGHT}",
        "y = core.f(1); old = core.f(2); old = y; assert torch.equal(old, y)",
        "self.y = core.f(1)\nself.assertEqual(self.y, self.y)",
        "y = core.f(1)\nnp.testing.assert_allclose(y, y.copy())",
        "y = core.f(1)\nassert torch.equal(y.view(-1), y.view(-1))",
        "y = core.f(1)\nassert np.linalg.norm(y - y) < 1e-6",
        "y = core.f(1)\nassert torch.nn.functional.mse_loss(y, y) < 1e-6",
        "assert [torch.allclose(x, m) for x in core.f(1)]",
        "self.assertTrue({k: (v > 0).all() for k, v in core.f(1) if k})",
        "same = list(x.equal(m) for x in core.f(1))\nassert same",
        f"assert {CLOSE} is not None",
        f"same = {CLOSE}\nassert same != None",
        f"assert {CLOSE} in (True, False)",
        f"self.assertIsNotNone({CLOSE})",
        "self.assertIsNot(core.f(1) == 2, None)",
        "self.assertGreaterEqual(len(core.f(1)), 0)",
        "self.assertEqual(core.f(1).all(), m.all())",
        "assert np.where(core.f(1) > 0)",
        "assert np.allclose(np.arange(4)[:, np.newaxis], np.arange(4))",
        RAISES + "core.f(0)\n    assert core.f(1) == 2",
        RAISES + "y = core.f(0)\n    assert y.shape == (2,)",
        RAISES + "core.f(0)\n    m.assert_not_called()",
        "with self.assertRaises(KeyError) as c:\n    m[0]\n    self.assertIn('a', str(c.exception))",
    ],
)
def test_these_cannot_fail(rules, body):
    assert rules(body) == ["cannot-fail"]


@pytest.mark.parametrize(
    "body",
    [
        "import copy\nbefore = copy.deepcopy(m.state_dict())\ncore.f(m)\n" + ENTRIES,
        "before = {k: v.clone() for k, v in m.state_dict().items()}\ncore.f(m)\n" + ENTRIES,
        "before = {n: p.grad for n, p in m.named_parameters()}\n" + NAMED,
        STATE + "m = core.f(m)\n" + ENTRIES,
        STATE + "m.half()\n" + ENTRIES,
        STATE + "m.load_state_dict(core.f(1), assign=True)\n" + ENTRIES,
        STATE + "before['bias'] = core.f(1)\n" + ENTRIES,
        STATE + "for p in m.parameters():\n    p.data = core.f(p)\n" + ENTRIES,
        STATE + "assert before == m.state_dict()",
        STATE + "for k, v in m.state_dict().items():\n    assert torch.equal(before['bias'], v)",
        f"old = m.weight; m.weight = core.f(old)\n{WEIGHT}",
        f"old = m.weight\nsetattr(m, 'weight', core.f(old))\n{WEIGHT}",
        f"old = m.weight\nfor _ in range(2):\n    {WEIGHT}\n    m.weight = core.f(old)",
        "y = core.f(1)\nold = y; y = core.f(y); assert torch.equal(old, y)",
        "s = core.Model()\nassert s.value == s.value",
        "assert torch.equal(m.mask[0], m.mask[0])",
        "y = core.f(1)\nassert y == y.copy()",
        "y = core.f(1)\nassert torch.equal(y.sum(0), y.sum(1))",
        "y = core.f(1)\nassert core.mse_loss(y, y) < 1e-6",
        "assert (core.f(1) - torch.full((100,), 0.1)).norm() < 0.2",
        "assert all([torch.allclose(x, m) for x in core.f(1)])",
        "assert [x for x in core.f(1) if torch.allclose(x, m)]",
        "assert [core.f(x) for x in m]",
        "assert core.allclose(1, m) is not None",
        f"assert {CLOSE} is not False",
        "self.assertIsNotNone(m.query().all())",
        "self.assertGreater(len(core.f(1)), 0)",
        "assert np.where(m, core.f(1), 0)",
        RAISES + "core.f(0)\nassert caught.value",
        RAISES + "assert core.f(0) == 2",
        RAISES + "y = core.f(0)\n    assert y.compute() == 2",
        RAISES + "y = core.Model()\n    assert y.value",
        RAISES + "assert m\n    core.f(0)",
        RAISES + "core.f(0)\n    assert False",
        "with pytest.raises(AssertionError):\n    core.f(0)\n    assert m == 1",
        "with pytest.raises(KeyError):\n    m.clear()\n    assert m['a']",
        "with pytest.warns(UserWarning):\n    core.f(0)\n    assert m == 1",
        "assert torch.autograd.gradcheck(core.f, m, raise_exception=False)",
        "torch.autograd.gradcheck(core.f, m, raise_exception=True)",
    ],
)
def test_these_can_fail(rules, body):
    assert rules(body) == []


@pytest.mark.parametrize("start", ["", "ok = "])
@pytest.mark.parametrize("name", ["gradcheck", "gradgradcheck"])
def test_a_gradcheck_that_does_not_raise_has_to_be_asserted(rules, start, name):
    assert rules(f"{start}torch.autograd.{name}(core.f, m, raise_exception=False)") == ["discarded-check"]


FIXTURE = "@pytest.fixture\ndef x():\n    return torch.zeros(0, 3)\n"


@pytest.mark.parametrize(
    ("head", "is_empty"),
    [
        (FIXTURE + "def test_it(x):", True),
        ("x = torch.zeros(0, 3)\ndef test_it():", True),
        (FIXTURE.replace("0, 3", "2, 3") + "def test_it(x):", False),
        (FIXTURE + "@pytest.mark.parametrize('x', core.CASES)\ndef test_it(x):", False),
        (FIXTURE + "def test_it(x):\n    x = core.f(x)", False),
        ("x = torch.zeros(0)\ndef setup_module():\n    global x\n    x = core.f(1)\ndef test_it():", False),
        ("x = []\ndef test_it():", False),
    ],
)
def test_an_empty_tensor_may_come_from_the_file(found, head, is_empty):
    assert found(f"{head}\n    assert torch.allclose(core.f(x), x + 1)") == ["cannot-fail test_it"] * is_empty


def test_a_tolerance_is_measured_against_an_identity_matrix(rules):
    assert rules("assert torch.allclose(core.f(1), torch.eye(3), atol=1)") == ["loose-tolerance"]
    assert rules("assert torch.allclose(core.f(1), torch.eye(3), atol=0.1)") == []


@pytest.mark.parametrize(("condition", "is_skipped"), [("not False", True), ("not True", False)])
def test_a_negated_constant_decides_a_skip(found, condition, is_skipped):
    text = f"@pytest.mark.skipif({condition}, reason='')\ndef test_it():\n    assert core.f(1)"
    assert found(text) == ["always-skipped test_it"] * is_skipped
