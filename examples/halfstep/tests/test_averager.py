import pytest
import torch
from halfstep import WeightAverager


def test_average_moves_towards_the_model():
    model = torch.nn.Linear(2, 2)
    torch.nn.init.zeros_(model.weight)
    averager = WeightAverager(model)
    torch.nn.init.ones_(model.weight)
    for _ in range(20):
        averager.update(model)
    assert torch.allclose(averager.model.weight, model.weight, atol=0.1)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_offload_frees_the_gpu():
    averager = WeightAverager(torch.nn.Linear(2, 2).cuda())
    averager.offload()
    assert not averager.model.weight.is_cuda
