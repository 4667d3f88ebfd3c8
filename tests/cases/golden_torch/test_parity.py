import copy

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


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_kinks(parity, dtype):
    torch.manual_seed(0)
    parity(torch.nn.TransformerEncoderLayer(64, 4, 128, dropout=0), inputs={"src": (8, 4, 64)}, dtype=getattr(torch, dtype))


def test_a_gradient_that_should_be_zero(parity):
    layers = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 3), torch.nn.BatchNorm2d(8))
    other = copy.deepcopy(layers).to(memory_format=torch.channels_last)
    parity(layers, other, {"input": (4, 3, 16, 16)})


def backwards(x):
    return 2 * x.detach() - x


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_tiny_gradient(parity, dtype):
    def mean(x, s):
        return (x * s).square().mean()

    inputs = {"x": (512, 512), "s": torch.tensor(0.5)}
    parity(mean, lambda x, s: mean(backwards(x), s), inputs, dtype=getattr(torch, dtype))


def test_masked(parity):
    def masked(x, shift=0):
        return (x + shift).masked_fill(torch.ones(8, 8).triu().bool(), -1e9)

    parity(masked, lambda x: masked(x, 1), {"x": (8, 8)})


@pytest.mark.parametrize("change", [torch.clone, backwards])
def test_closure(parity, change):
    layer = torch.nn.Linear(4, 4)
    try:
        parity(lambda x, scale: layer(x), lambda x, scale: F.linear(x, change(layer.weight), layer.bias), {"x": (2, 4)}, constants={"scale": (3,)})
    finally:
        assert layer.weight.grad is None


def test_error_after_a_check(parity):
    parity(network(), inputs={"input": (16, 32)}, dtype=torch.float64)
    raise KeyError("late")


def test_overflow(parity):
    parity(lambda x: (x * 300).square().mean().sqrt(), inputs={"x": (64,)}, dtype=torch.float16)


def test_compiled(parity):
    parity(network(), inputs={"input": (16, 32)}, compile="aot_eager")


def test_only_the_gradient_is_wrong(parity):
    parity(lambda x: x.softmax(0), lambda x: x.exp() / x.exp().sum().detach(), {"x": (8,)})


def test_cuda(parity):
    parity(network(), inputs={"input": (16, 32)}, device="cuda")
