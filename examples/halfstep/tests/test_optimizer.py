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


@pytest.mark.parametrize("options", [{"lr": 0}, {"betas": (0.9, 1)}, {"betas": (-0.1, 0.9)}])
def test_refuses_impossible_options(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        AdamW([torch.ones(1, requires_grad=True)], **options)


def test_defaults_are_those_of_adam():
    params = [torch.ones(1, requires_grad=True)]
    assert AdamW(params).defaults.items() <= torch.optim.Adam(params).defaults.items()
    assert AdamW(params, betas=(0, 0.99)).defaults["betas"] == (0, 0.99)
