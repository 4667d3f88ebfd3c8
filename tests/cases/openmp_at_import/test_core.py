import torch

from pkg import core


def test_total():
    x = torch.ones(500, 500, requires_grad=True)
    core.spare(x)
    value = core.total(x, x)
    value.backward()
    assert value.item() == 500_000
