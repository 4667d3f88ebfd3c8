"""Imitates another machine: perturbs the last bits of torch's results, tie order and eigenvector signs."""

from __future__ import annotations

import contextlib
import math
import re
import sys
from collections.abc import Iterator
from typing import Any

_INEXACT = re.compile(
    r"exp(?!and)|log(?!ical)|pow|sin|cos|tan|sqrt|soft|sigmoid|erf|gamma|sum|mean|var|std|norm|mm|mv$|matmul"
    r"|linear|conv|dot|elu|silu|mish|lerp|addc|entropy|loss|div$|svd|eig|inv|solve|det$|qr|cholesky|randn"
    r"|prod|fft|dist|interpolate|grid|attention|pool"
)
_UNSET = ("empty", "empty_like", "new_empty")
_ULPS = 2
#: For each decomposition: the positions of results with sign-ambiguous vectors, and if those are rows.
_VECTORS = {
    "svd": ((0, False), (2, False)),
    "linalg_svd": ((0, False), (2, True)),
    **dict.fromkeys(("linalg_eigh", "linalg_eig"), ((1, False),)),
}


@contextlib.contextmanager
def jittering(sign: int) -> Iterator[None]:
    linalg = getattr(sys.modules.get("numpy.linalg"), "__dict__", {})
    originals = {name: linalg[name] for name in ("svd", "eigh", "eig") if name in linalg}

    def flipping(name: str) -> Any:
        return lambda *given, **named: _flipped(f"linalg_{name}", originals[name](*given, **named))

    linalg.update({name: flipping(name) for name in originals})
    try:
        with _in_torch(sign):
            yield
    finally:
        linalg.update(originals)


def _flipped(name: str, result: Any) -> Any:
    """Flip the sign of the first singular vector or eigenvector."""
    for at, is_row in _VECTORS.get(name, ()) if isinstance(result, tuple) else ():
        vectors = result[at].data if hasattr(result[at], "detach") else result[at]
        with contextlib.suppress(IndexError):
            vectors[(..., 0, slice(None)) if is_row else (..., 0)] *= -1
    return result


def _in_torch(sign: int) -> contextlib.AbstractContextManager[Any]:
    torch: Any = sys.modules.get("torch")
    base: Any = getattr(getattr(torch, "overrides", None), "TorchFunctionMode", None)
    if torch is None or base is None:
        return contextlib.nullcontext()
    turn = [0]

    def move(value: Any) -> None:
        if type(value) is not torch.Tensor or not value.is_floating_point() or value.is_sparse:
            return
        data = value.data
        turn[0] += 1
        wave = (torch.arange(data.numel()) * 2.4 + turn[0] * 1.7).cos().reshape(data.shape)
        # Leave multiples of 1/256 alone, such as 3.0 or 0.5, since they are exact on every machine.
        is_rounded = (data * 256).frac() != 0
        data.mul_((1 + wave.sign() * is_rounded * sign * _ULPS * torch.finfo(data.dtype).eps).to(data.dtype))

    class Jitter(base):  # type: ignore[misc]
        def __torch_function__(self, function: Any, _: Any, given: Any = (), named: Any = None) -> Any:
            name = getattr(function, "__name__", "")
            result = _flipped(name, function(*given, **(named or {})))
            if name in ("topk", "kthvalue") and given:  # the order of ties is unspecified
                values = given[0].detach().double()
                order = torch.arange(values.numel()).reshape(values.shape) * sign * 1e-13
                moved = function(values + order * (values.abs() + 1e-30), *given[1:], **(named or {}))
                result[1].data.copy_(moved[1])
            # Fill with NaN, since uninitialised memory could repeat by chance and look stable.
            elif name in _UNSET and result.is_floating_point():
                result.data.fill_(math.nan)
            elif _INEXACT.search(name):
                for value in result if isinstance(result, (tuple, list)) else (result,):
                    with contextlib.suppress(Exception):
                        move(value)
            return result

    mode: contextlib.AbstractContextManager[Any] = Jitter()
    return mode
