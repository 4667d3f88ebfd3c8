"""Values that `if` or `or` cuts off from their comparison, next to similar forms that are correct."""

import pytest

SLIPS = """\
assert a == () if c else b
assert x.shape == () if c else (2,)
assert x.shape == () if c else (*shape, 2)
assert x.shape == () if c else (*shape,)
assert x.shape == (1,) if c else m.shape[1:]
assert len(x) == 1 if c else n + 1
assert a == 1 if c else -1
assert a == 1 if c else 2 if d else 3
assert a == core.f(1) if c else core.f(2)
assert a is False if c else True
assert a is None if c else "text"
assert a in b if c else d
assert x.dtype == torch.half if c else torch.float
assert 1 if c else 2 == a
assert b if c else d == a
assert d and a == 1 if c else 2
assert core.f(a) if c else "a message"
assert (1,) if c else (2,)
assert all(x == 1 if c else 2 for x in m)
self.assertTrue(a == 1 if c else 2)
same = a == 1 if c else 2; assert same
assert a == 1 or 2
assert a == 1 or -1
assert b and (a == 1 or 2)
assert any(x == "a" or "b" for x in m)
assert x.dtype == torch.float32 or torch.float64
assert x.shape == (1,) or torch.Size([2])
assert type(a) is int or float
assert isinstance(a, int) or float
other = (2,); assert x.shape == () or other
"""
SOUND = """\
assert a == (() if c else b)
assert a == 1 if c else a == 2
assert a == 1 if c else True
assert True if c else a == 1
assert True if a == 1 else False
assert a == 1 if c else 0
assert a if c else b
assert a if c else not a
assert a == 1 if c else not b
assert out == [] if c else out
assert len(out) == 0 if c else len(out)
assert out if c else len(out) == 0
assert ready if c else n == 0
assert error is None if c else message
assert a == b if c else torch.allclose(a, b)
assert a == b if c else core.f(d)
assert a == b if c else is_close
assert a == b if c else m.training
assert a == b if c else (d & e)
near = abs(d) < 1; assert a == b if c else near
assert a == 1 or c
assert a == 1 or a == 2
assert a == (b or 2)
assert a == 1 or None
assert a == 1 or torch.backends.cudnn.enabled
assert any(True for _ in m)
lenient = True; assert a == 1 or lenient
left = [1]; core.f(left); assert a == 1 or left
float = core.f(1); assert a == 1 or float
"""


@pytest.mark.parametrize("body", SLIPS.splitlines())
def test_these_are_slips(rules, body):
    assert rules(body) == ["cannot-fail"]


@pytest.mark.parametrize("body", SOUND.splitlines())
def test_these_are_sound(rules, body):
    assert rules(body) == []


def test_the_message_says_when_nothing_is_compared(linter):
    [found] = linter("def test_it(a, b, c):\n    assert a == () if c else b").findings("tests/test_a.py")
    assert found.message == "Where `c` is false, it asserts only that `b` is true, and compares nothing."


def test_a_dropped_conditional_comparison_is_a_discarded_check(rules):
    assert rules("a == 1 if c else 2") == ["discarded-check"]
