import pytest
import torch
from halfstep import LossScaler


@pytest.fixture
def weight():
    return torch.ones(1, requires_grad=True)


def test_scaling_does_not_change_the_step(weight):
    scaler = LossScaler()
    scaler.backward(3 * weight.sum())
    assert scaler.step(torch.optim.SGD([weight], lr=0.1))
    assert weight.item() == pytest.approx(0.7)


def test_overflow_skips_the_step_and_lowers_the_scale(weight):
    scaler = LossScaler(scale=1024)
    weight.grad = torch.tensor([float("inf")])
    assert not scaler.step(torch.optim.SGD([weight], lr=0.1))
    assert weight.item() == 1
    assert scaler.scale < 1024


def test_scale_doubles_after_a_window_of_good_steps(weight):
    scaler = LossScaler()
    scaler.load_state_dict({**scaler.state_dict(), "good_steps": 1999})
    scaler.step(torch.optim.SGD([weight], lr=0.1))
    assert scaler.state_dict() == {"scale": 2**16, "good_steps": 2000}
