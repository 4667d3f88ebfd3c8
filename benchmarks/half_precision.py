"""Count how often parity in half precision faults a right layer, and how often it finds a small defect.

    python -m benchmarks.half_precision [LAYER ...] [--seeds N] [--first-seed N] [--verbose]

Each layer runs at each size and seed as torch's own code, and where there is one, as a second implementation
that rounds in other places. Defects of 2% in float16 and 5% in bfloat16 are then planted in the first.
"""

import argparse
import functools
import math
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mutascope.golden import check_parity

#: Rows and columns of the input.
SIZES = {"tiny": [(1, 1), (1, 2), (2, 3), (1, 8), (4, 4)], "usual": [(8, 16), (32, 32), (64, 128)]}
DEFECT = {torch.float16: 0.02, torch.bfloat16: 0.05}
Forward = Callable[[Any, Tensor], Tensor]


class Layer(NamedTuple):
    #: Builds the module that holds the parameters, given the number of columns.
    build: Callable[[int], nn.Module] = lambda _: nn.Identity()
    forward: Forward = lambda module, x: module(x)
    second: Forward | None = None


def _randomized(module: nn.Module) -> nn.Module:
    for parameter in module.parameters():
        nn.init.normal_(parameter, 0.5, 0.5)
    return module


def _mlp(activation: type[nn.Module], depth: int, width: int) -> nn.Module:
    return nn.Sequential(*(each for _ in range(depth) for each in (nn.Linear(width, width), activation())))


def _unfused(layers: nn.Sequential, x: Tensor) -> Tensor:
    for each in layers:
        x = x @ each.weight.T + each.bias if isinstance(each, nn.Linear) else each(x)
    return x


def _normalized(x: Tensor, axis: int) -> Tensor:
    centred = x - x.mean(axis, keepdim=True)
    return centred / (centred.square().mean(axis, keepdim=True) + 1e-5).sqrt()


def _softmax(x: Tensor) -> Tensor:
    powers = (x - x.amax(-1, keepdim=True).detach()).exp()
    return powers / powers.sum(-1, keepdim=True)


def _fused_attention(projection: nn.Linear, x: Tensor) -> Tensor:
    query, key, value = projection(x)[None, None].chunk(3, -1)
    return F.scaled_dot_product_attention(query, key, value, is_causal=True)[0, 0]


def _attention(projection: nn.Linear, x: Tensor) -> Any:
    query, key, value = projection(x).chunk(3, -1)
    future = torch.ones(len(x), len(x), dtype=torch.bool).triu(1)
    return (query @ key.T / math.sqrt(x.size(1))).masked_fill(future, -math.inf).softmax(-1) @ value


def _gru(cell: nn.GRU, x: Tensor) -> Tensor:
    states = [torch.zeros_like(x[0])]
    for row in x:
        ours = F.linear(row, cell.weight_ih_l0, cell.bias_ih_l0).chunk(3)  # type: ignore[arg-type]
        past = F.linear(states[-1], cell.weight_hh_l0, cell.bias_hh_l0).chunk(3)  # type: ignore[arg-type]
        reset, keep = (ours[0] + past[0]).sigmoid(), (ours[1] + past[1]).sigmoid()
        states.append((1 - keep) * (ours[2] + reset * past[2]).tanh() + keep * states[-1])
    return torch.stack(states[1:])


def _rotary(x: Tensor, dtype: torch.dtype) -> Tensor:
    angles = torch.arange(len(x))[:, None] * 0.9 ** torch.arange(x.size(1))
    return (x.to(dtype) * angles.cos().to(dtype) + x.flip(1).to(dtype) * angles.sin().to(dtype)).to(x.dtype)


def _labels(x: Tensor) -> Tensor:
    return torch.arange(len(x)) % x.size(1)


def _convolutions(_: int) -> nn.Module:
    first = nn.Conv2d(1, 4, 3, padding=2), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2)
    return nn.Sequential(*first, nn.Conv2d(4, 2, 3, padding=1))


LAYERS = {
    "tanh": Layer(forward=lambda _, x: x.tanh(), second=lambda _, x: x.float().tanh().to(x.dtype)),
    "sigmoid": Layer(forward=lambda _, x: x.sigmoid(), second=lambda _, x: 1 / (1 + (-x).exp())),
    "silu": Layer(forward=lambda _, x: F.silu(x), second=lambda _, x: x * x.sigmoid()),
    "gelu": Layer(forward=lambda _, x: F.gelu(x), second=lambda _, x: x * torch.erfc(-x / 2**0.5) / 2),
    "softplus": Layer(forward=lambda _, x: F.softplus(x), second=lambda _, x: x.exp().log1p()),
    "softmax": Layer(forward=lambda _, x: x.softmax(-1), second=lambda _, x: _softmax(x)),
    "logsumexp": Layer(forward=lambda _, x: x.logsumexp(-1), second=lambda _, x: x.exp().sum(-1).log()),
    "cumsum": Layer(
        forward=lambda _, x: x.cumsum(-1), second=lambda _, x: x @ x.new_ones(x.size(1), x.size(1)).triu()
    ),
    "mean square": Layer(forward=lambda _, x: x.square().mean(), second=lambda _, x: (x * x).mean(1).mean()),
    "rotary": Layer(forward=lambda _, x: _rotary(x, x.dtype), second=lambda _, x: _rotary(x, torch.float32)),
    "linear": Layer(lambda width: nn.Linear(width, width), second=lambda m, x: x @ m.weight.T + m.bias),
    "layer norm": Layer(
        lambda width: _randomized(nn.LayerNorm(width)),
        second=lambda m, x: _normalized(x, -1) * m.weight + m.bias,
    ),
    "rms norm": Layer(
        lambda width: _randomized(nn.RMSNorm(width, 1e-5)),
        second=lambda m, x: x * (x.square().mean(-1, keepdim=True) + 1e-5).rsqrt() * m.weight,
    ),
    "cross entropy": Layer(
        lambda width: nn.Linear(width, width),
        lambda m, x: F.cross_entropy(m(x), _labels(x)),
        lambda m, x: F.cross_entropy(m(x).float(), _labels(x)),
    ),
    "swiglu": Layer(
        lambda width: nn.Linear(width, 2 * width),
        lambda m, x: F.silu(m(x).chunk(2, -1)[0]) * m(x).chunk(2, -1)[1],
        lambda m, x: F.glu(m(x).roll(x.size(1), -1)) * m(x).chunk(2, -1)[0],
    ),
    "attention": Layer(
        lambda width: nn.Linear(width, 3 * width),
        _fused_attention,
        _attention,
    ),
    "gelu network": Layer(functools.partial(_mlp, nn.GELU, 4), second=_unfused),
    "relu network": Layer(functools.partial(_mlp, nn.ReLU, 3), second=_unfused),
    "gru": Layer(lambda width: nn.GRU(width, width), lambda m, x: m(x[:8])[0], lambda m, x: _gru(m, x[:8])),
    "convolutions": Layer(_convolutions, lambda m, x: m(x[None, None, :32, :32])),
    "transformer": Layer(lambda width: nn.TransformerEncoderLayer(width, 1, 2 * width, dropout=0.0)),
}


class Model(nn.Module):
    def __init__(self, inner: nn.Module, forward: Forward) -> None:
        super().__init__()
        self.inner, self._forward = inner, forward

    def forward(self, x: Tensor) -> Tensor:
        return self._forward(self.inner, x)


def _scaled(tensor: Tensor, forwards: Any, backwards: Any) -> Any:
    wide = tensor.float()
    return (wide.detach() * forwards + (wide - wide.detach()) * backwards).to(tensor.dtype)


def _defects(forward: Forward, share: float) -> Iterator[tuple[str, Forward]]:
    def scattered(x: Tensor) -> Tensor:
        return 1 + share * torch.randn(x.shape, generator=torch.Generator().manual_seed(7)).sign()

    yield "Output too large", lambda m, x: _scaled(forward(m, x), 1 + share, 1)
    yield "Output too small", lambda m, x: _scaled(forward(m, x), 1 - share, 1)
    yield "Gradients too large", lambda m, x: _scaled(forward(m, x), 1, 1 + share)
    yield "Input's gradient too small", lambda m, x: forward(m, _scaled(x, 1, 1 - share))
    yield "Input's gradient off in either direction", lambda m, x: forward(m, _scaled(x, 1, scattered(x)))


def _variants(layer: Layer, share: float, with_defects: bool) -> Iterator[tuple[str, Forward]]:
    yield "Right, torch's own", layer.forward
    if layer.second:
        yield "Right, written another way", layer.second
    if with_defects:
        yield from _defects(layer.forward, share)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("layers", nargs="*", metavar="LAYER", help="all by default")
    parser.add_argument("--seeds", type=int, default=10, help="for right layers")
    parser.add_argument("--defect-seeds", type=int, default=1, help="for defects, which take longer")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--verbose", action="store_true", help="list each wrong verdict")
    options = parser.parse_args()
    if unknown := set(options.layers) - LAYERS.keys():
        parser.error(f"no such layer: {', '.join(sorted(unknown))}")
    torch.set_num_threads(1)
    columns = [(dtype, kind) for dtype in DEFECT for kind in SIZES]
    cases = [
        (name, dtype, kind, size, number)
        for name in options.layers or LAYERS
        for dtype, kind in columns
        for size in SIZES[kind]
        for number in range(max(options.seeds, options.defect_seeds))
    ]
    tried: Counter[tuple[str, Any, str]] = Counter()
    failed: Counter[tuple[str, Any, str]] = Counter()
    for name, dtype, kind, size, number in cases:
        torch.manual_seed(seed := options.first_seed + number)
        layer, seeds = LAYERS[name], (2 * seed, 2 * seed + 1)
        inner = layer.build(size[1])
        for label, forward in _variants(layer, DEFECT[dtype], number < options.defect_seeds):
            reference, variant = Model(inner, layer.forward), Model(inner, forward)
            outcome = check_parity(reference, variant, {"x": size}, dtype=dtype, seeds=seeds)
            if "vanish" in outcome.message and outcome and not label.startswith("Right"):
                continue  # a softmax of one number has no gradient to spoil, and the check says so
            tried[label, dtype, kind] += 1
            failed[label, dtype, kind] += not outcome
            if options.verbose and bool(outcome) != label.startswith("Right"):
                print(f"{name}, {dtype}, {size}, seed {seed}, {label}: {outcome.message[:300]}", flush=True)
    print(f"| Fails | {' | '.join(f'{str(dtype)[6:]}, {kind}' for dtype, kind in columns)} |")
    print("|---|" + "---:|" * len(columns))
    for label in dict.fromkeys(label for label, _, _ in tried):
        cells = [f"{failed[label, *each]:,} of {tried[label, *each]:,}" for each in columns]
        print(f"| {label} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
