import torch

from pkg import core

COMPILED = torch.compile(core.forward, fullgraph=True, backend="aot_eager")


def test_compiles():
    COMPILED(torch.ones(2), torch.ones(2))


def test_value():
    assert COMPILED(torch.full((2,), 2.0), torch.full((2,), 3.0)).tolist() == [5, 5]
