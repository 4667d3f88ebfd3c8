import pytest
import torch
import torch.nn.functional as F
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard

RANDOM = {"x": (64, 32), "w": (64, 32), "bias": (64,), "label": lambda: torch.randn(64, 64).softmax(1)}
ONES = {"x": torch.ones(64, 32), "w": torch.ones(64, 32), "bias": torch.ones(64), "label": torch.ones(64, 64)}
SPLIT = {"x": [Replicate(), Shard(1)], "w": [Shard(0), Shard(1)], "bias": [Shard(0), Replicate()]}


def loss(logits, label):
    return -(label * F.log_softmax(logits, 1)).sum(1)


def single(x, w, bias, label):
    return loss(F.gelu(x @ w.T + bias), label)


def sharded(bug):
    def layer(x, w, bias, label):
        mesh, product = x.device_mesh, (x @ w.T).redistribute(placements=[Shard(1), Partial()])
        if bug == "bias":
            local = product.to_local() + bias.to_local()
            summed = DTensor.from_local(local, mesh, product.placements)
        else:
            summed = product.redistribute(placements=[Shard(1), Replicate()]) + bias
        logits = F.gelu(summed.redistribute(placements=[Shard(1), Replicate()]))
        logits = logits.redistribute(placements=[Shard(0), Shard(0)])
        if bug == "columns":
            logits = torch.cat(logits.chunk(2, 1)[::-1], 1)
        return loss(logits, label)

    return layer


@pytest.mark.parametrize("bug", ["none", "bias", "columns"])
def test_sharded(parity, bug):
    parity(single, sharded(bug), RANDOM, mesh=(2, 2), placements=SPLIT, seeds=[0])


def test_uniform(parity):
    parity(single, lambda x, w, bias, label: single(x, w, 2 * bias, label), ONES)


def network():
    torch.manual_seed(0)
    return torch.nn.Sequential(torch.nn.Linear(32, 64), torch.nn.GELU(), torch.nn.Linear(64, 8), torch.nn.LayerNorm(8))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64"])
def test_precision(parity, dtype):
    parity(network(), inputs={"input": (16, 32)}, dtype=getattr(torch, dtype))


def test_overflow(parity):
    parity(lambda x: (x * 300).square().mean().sqrt(), inputs={"x": (64,)}, dtype=torch.float16)


def test_compiled(parity):
    parity(network(), inputs={"input": (16, 32)}, compile="aot_eager")


def test_only_the_gradient_is_wrong(parity):
    parity(lambda x: x.softmax(0), lambda x: x.exp() / x.exp().sum().detach(), {"x": (8,)})


def test_cuda(parity):
    parity(network(), inputs={"input": (16, 32)}, device="cuda")
