"""Comparing 100 MB of tensors, against `torch.testing.assert_close` on the same ones."""

import argparse
import contextlib
import statistics
import time
from collections.abc import Callable
from typing import Any

import torch

from mutascope.golden import compare

BYTES = 10**8
Tensors = dict[str, torch.Tensor]


def pair(count: int, dtype: torch.dtype, error: float) -> tuple[Tensors, Tensors]:
    """Returns expected and actual tensors, whose elements differ by a relative error of about `error`."""
    shape = BYTES // dtype.itemsize // count // 250, 250
    expected = {f"layer{number}": torch.randn(shape).to(dtype) for number in range(count)}
    return expected, {
        name: each * (1 + error * torch.randn(shape)).to(dtype) for name, each in expected.items()
    }


def ours(expected: Tensors, actual: Tensors) -> bool:
    return bool(compare(expected, actual).as_json()["status"] == "passed")


def theirs(expected: Tensors, actual: Tensors) -> bool:
    """Calls torch once per tensor, since a single call would stop at the first mismatch and ours does not."""
    passed = 0
    for name, each in expected.items():
        with contextlib.suppress(AssertionError):
            torch.testing.assert_close(actual[name], each)
            passed += 1
    return passed == len(expected)


def timed(check: Callable[..., Any], values: tuple[Tensors, Tensors], should_pass: bool) -> float:
    began = time.perf_counter()
    if check(*values) != should_pass:
        raise SystemExit(f"{check.__name__} gave the wrong result.")
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    rounds = parser.parse_args().rounds
    torch.manual_seed(0)
    print("| Tensors | They are | Ours | `assert_close` | Ratio |\n|---|---|---:|---:|---:|")
    for count, dtype, close in (
        (1, torch.float32, 1e-7),
        (100, torch.float32, 1e-7),
        (1, torch.bfloat16, 1e-3),
    ):
        for label, error in {"equal": 0, "close": close, "different": 0.1}.items():
            values = pair(count, dtype, error)
            times = [
                [timed(check, values, label != "different") for check in (ours, theirs)]
                for _ in range(rounds)
            ]
            cells = [f"{1000 * statistics.median(column):.0f} ms" for column in zip(*times, strict=True)]
            ratio = statistics.median(one / other for one, other in times)
            print(f"| {count} of {str(dtype)[6:]} | {label} | {' | '.join(cells)} | {ratio:.2f} |")


if __name__ == "__main__":
    main()
