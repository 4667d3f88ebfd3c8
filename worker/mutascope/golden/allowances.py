"""How far a variant may be from its reference by rounding alone, for each tensor by its own size."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

from .comparison import dtype_to_go_by
from .dtypes import format_of
from .tolerances import Rule
from .values import TORCH, Node, Numbers, leaves

#: Sums in another order differ by roundings of their largest terms. So many, by the significand's bits.
_ROUNDINGS = {8: 8, 11: 8, 24: 32, 53: 32}
#: The variant may be this many times as far from the exact result as the reference is.
_NOISES = 4
#: A value is itself noise if float64 gives this share of it or more away.
_NOISY_SHARE = 0.1
#: What should be zero holds the roundings of its siblings, of about this share of their size.
_SIBLING_SHARE = 0.05
_HALF_BITS, _MASK_GAP, _STEADY_SHARE = 11, 1000, 1e-3


def _floats(node: Node | None) -> dict[str, Numbers]:
    found = leaves(node) if node else ()
    return {
        path: each for path, each in found if each.library == TORCH and each.size and format_of(each.dtype)
    }


def _wide(numbers: Numbers) -> Any:
    dense = numbers.data.to_dense() if numbers.layout else numbers.data
    return dense.cdouble() if dense.is_complex() else dense.double()


def _finite(tensor: Any) -> Any:
    return tensor.abs().nan_to_num(0, 0, 0)


def _size(numbers: Numbers) -> float:
    """The largest element, but for a mask's repeated filling such as -1e9."""
    sizes = _finite(_wide(numbers))
    largest = float(sizes.max())
    following = float((sizes * (sizes < largest)).max())
    return following if 0 < following * _MASK_GAP < largest and int((sizes == largest).sum()) > 1 else largest


class Allowances:
    def __init__(self, reference: Node, exact: Node | None) -> None:
        """`exact` is the reference's result in float64, which shows how much of it is rounding noise."""
        self._reference, theirs = _floats(reference), _floats(exact)
        self._sizes = {path: _size(each) for path, each in self._reference.items()}
        self._noise = {
            path: float(_finite(_wide(each) - _wide(theirs[path])).max())
            for path, each in self._reference.items()
            if path in theirs and theirs[path].shape == each.shape and theirs[path].dtype != each.dtype
        }
        if any(
            noise > _STEADY_SHARE * self._sizes[path]
            for path, noise in self._noise.items()
            if path.startswith("output")
        ):
            self._noise = {}  # it has drawn other random numbers, or is too ill-conditioned to tell
        self._gradients = max(
            (size for path, size in self._sizes.items() if path.startswith("grad")), default=0.0
        )

    def is_noise(self, path: str) -> bool:
        if path not in self._sizes or not _wide(self._reference[path]).isfinite().all():
            return False
        if path in self._noise:
            return self._noise[path] >= _NOISY_SHARE * self._sizes[path]
        form = format_of(self._reference[path].dtype)
        return form is not None and self._sizes[path] <= self._gradients * _ROUNDINGS[
            form.bits
        ] * 2.0**-form.bits * path.startswith("grad")

    def rules(self, actual: Node) -> Iterator[Rule]:
        theirs = _floats(actual)
        for path, ours in self._reference.items():
            form = (
                path in theirs
                and ours.shape == theirs[path].shape
                and format_of(dtype_to_go_by(ours, theirs[path]))
            )
            if not form:
                continue
            share, noise = _ROUNDINGS[form.bits] * 2.0**-form.bits, _NOISES * self._noise.get(path, 0.0)
            if self.is_noise(path):
                siblings = _SIBLING_SHARE * self._gradients * path.startswith("grad")
                yield Rule(
                    atol=max(form.atol, share * siblings, noise * 2.0 ** max(0, 24 - form.bits)), key=path
                )
            elif form.bits <= _HALF_BITS and path.startswith("grad"):
                yield _by_norm(path, _wide(ours), _wide(theirs[path]), 4 * math.sqrt(2.0**-form.bits))
            else:
                yield Rule(atol=max(share * self._sizes[path], noise), key=path)


def _by_norm(path: str, expected: Any, actual: Any, share: float) -> Rule:
    """In half precision a few units cross a ReLU's kink, which changes their gradients altogether.

    So the error's norm is held to a share of the gradient's. This is the `atol` that says the same.
    """
    error = _finite(actual - expected)
    allowed = share * float(_finite(expected).norm())
    return Rule(
        rtol=0.0, atol=float(error.max() * allowed / error.norm()) if error.any() else allowed, key=path
    )
