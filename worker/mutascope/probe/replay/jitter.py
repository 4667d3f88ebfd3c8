"""Stands in for another machine: moves the last bits of each result that torch does not round exactly."""

from __future__ import annotations

import contextlib
import math
import re
import sys
from typing import Any

_INEXACT = re.compile(
    r"exp(?!and)|log(?!ical)|pow|sin|cos|tan|sqrt|soft|sigmoid|erf|gamma|sum|mean|var|std|norm|mm|mv$|matmul"
    r"|linear|conv|dot|elu|silu|mish|lerp|addc|entropy|loss|div$|svd|eig|inv|solve|det$|qr|cholesky|randn"
    r"|prod|fft|dist|interpolate|grid|attention|pool"
)
_UNSET = ("empty", "empty_like", "new_empty")
_ULPS = 2


def jittering(sign: int) -> contextlib.AbstractContextManager[Any]:
    torch = sys.modules.get("torch")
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
        # A value with few bits, such as a count or a half, comes out the same everywhere.
        is_rounded = (data * 256).frac() != 0
        data.mul_((1 + wave.sign() * is_rounded * sign * _ULPS * torch.finfo(data.dtype).eps).to(data.dtype))

    class Jitter(base):  # type: ignore[misc]
        def __torch_function__(self, function: Any, _: Any, given: Any = (), named: Any = None) -> Any:
            result = function(*given, **(named or {}))
            name = getattr(function, "__name__", "")
            if name in _UNSET and result.is_floating_point():  # what memory held may repeat by chance
                result.data.fill_(math.nan)
            elif _INEXACT.search(name):
                for value in result if isinstance(result, (tuple, list)) else (result,):
                    with contextlib.suppress(Exception):
                        move(value)
            return result

    mode: contextlib.AbstractContextManager[Any] = Jitter()
    return mode
