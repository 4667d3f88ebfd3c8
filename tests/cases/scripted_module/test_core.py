import torch

from pkg.core import Net


def test_scripts():
    torch.jit.script(Net())


def test_value():
    assert torch.jit.script(Net())(torch.ones(1)).item() == -2
