import torch

from pkg.core import Double


def test_gradient():
    x = torch.ones(2, requires_grad=True)
    y = torch.compile(lambda x: Double.apply(x), fullgraph=True)(x)
    y.sum().backward()
    assert (x.tolist(), y.tolist(), x.grad.tolist()) == ([1, 1], [2, 2], [2, 2])
