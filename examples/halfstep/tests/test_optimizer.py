import pytest
import torch
from halfstep import AdamW


def test_fits_a_line():
    inputs = torch.linspace(-1, 1, 32)
    slope = torch.zeros((), requires_grad=True)
    optimizer = AdamW([slope], lr=0.1)
    for _ in range(100):
        optimizer.zero_grad()
        (slope * inputs - 2 * inputs).square().mean().backward()
        optimizer.step()
    assert slope.item() == pytest.approx(2, abs=0.1)


def test_leaves_a_parameter_without_gradient_alone():
    frozen = torch.ones(3, requires_grad=True)
    AdamW([frozen], weight_decay=0.1).step()
    assert frozen.tolist() == [1, 1, 1]


def test_refuses_a_negative_rate():
    with pytest.raises(ValueError, match="lr"):
        AdamW([torch.ones(1, requires_grad=True)], lr=-1)
