import pytest
from halfstep.schedule import inverse_sqrt, linear_decay, step_decay, warmup_cosine


def test_warmup_rises():
    assert warmup_cosine(2, 0.1, warmup=10, total=100) < warmup_cosine(8, 0.1, warmup=10, total=100)


@pytest.mark.parametrize(("step", "expected"), [(0, 0.1), (25, 0.075), (120, 0)])
def test_linear_decay(step, expected):
    assert linear_decay(step, 0.1, total=100, floor=0) == pytest.approx(expected)


def test_inverse_sqrt_halves_after_four_warmups():
    assert inverse_sqrt(399, 0.01, warmup=100) == pytest.approx(0.005, abs=1e-3)


def test_step_decay():
    for step in range(30):
        step_decay(step, 0.1, period=10, factor=0.5)
