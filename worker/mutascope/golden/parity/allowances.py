"""Computes an absolute tolerance for each tensor of a parity check, from its size and its rounding noise."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ...float_types import FLOATS, PARTS, FloatFormat
from ..comparison import tolerance_dtype
from ..dtypes import HALF, format_of
from ..tolerances import ToleranceRule
from ..values import TORCH, Node, Numbers, leaves

#: Maps a dtype's significand bits to the rounding errors that summing in another order may add up to.
_ROUNDINGS = {8: 8, 11: 8, 24: 32, 53: 32}
#: The variant's error may be this multiple of the reference's own error against float64.
_NOISES = 4
#: A tensor counts as pure rounding noise if recomputing it in float64 changes it by this share or more.
_NOISY_SHARE = 0.1
#: A gradient that should be 0 is a sum of terms that cancel. This is their assumed size, as a share of the
#: largest gradient.
_SIBLING_SHARE = 0.05
_MASK_GAP, _STEADY_SHARE = 1000, 1e-3


def floats_of(node: Node | None) -> dict[str, Numbers]:
    tensors = ((path, each) for path, each in (leaves(node) if node else ()) if each.library == TORCH)
    return {path: each for path, each in tensors if each.size and format_of(each.dtype)}


def widened(numbers: Numbers) -> Any:
    dense = numbers.data.to_dense() if numbers.layout else numbers.data
    return dense.cdouble() if dense.is_complex() else dense.double()


def _finite(tensor: Any) -> Any:
    return tensor.abs().nan_to_num(0, 0, 0)


def _size(numbers: Numbers) -> float:
    """Return the largest magnitude, ignoring a mask's repeated fill value such as -1e9."""
    sizes = _finite(widened(numbers))
    largest = float(sizes.max())
    following = float((sizes * (sizes < largest)).max())
    return following if 0 < following * _MASK_GAP < largest and int((sizes == largest).sum()) > 1 else largest


class Allowances:
    def __init__(self, reference: Node, exact: Node | None, dtype: Any) -> None:
        """`exact` is the reference's result in float64, and `dtype` the precision that the user asked for."""
        self._dtype = str(dtype).removeprefix("torch.")
        self.reference, theirs = floats_of(reference), floats_of(exact)
        self.sizes = {path: _size(each) for path, each in self.reference.items()}
        self._noise = {
            path: float(_finite(widened(each) - widened(theirs[path])).max())
            for path, each in self.reference.items()
            if path in theirs and theirs[path].shape == each.shape and theirs[path].dtype != each.dtype
        }
        outputs = [path for path in self._noise if path.startswith("output")]
        if any(self._noise[path] > _STEADY_SHARE * self.sizes[path] for path in outputs):
            self._noise = {}  # the float64 run drew other random numbers, or the problem is ill-conditioned
        gradients = [size for path, size in self.sizes.items() if path.startswith("grad")]
        self._largest_gradient = max(gradients, default=0.0)

    def is_noise(self, path: str) -> bool:
        if path not in self.sizes or not widened(self.reference[path]).isfinite().all():
            return False
        if path in self._noise:
            return self._noise[path] >= _NOISY_SHARE * self.sizes[path]
        form = format_of(self.reference[path].dtype)
        scale = self._largest_gradient if path.startswith("grad") else 0.0
        return form is not None and self.sizes[path] <= scale * _ROUNDINGS[form.bits] * 2.0**-form.bits

    def atol(self, path: str, form: FloatFormat) -> float:
        share, noise = _ROUNDINGS[form.bits] * 2.0**-form.bits, _NOISES * self._noise.get(path, 0.0)
        if not self.is_noise(path):
            return max(share * self.sizes[path], noise)
        siblings = _SIBLING_SHARE * self._largest_gradient if path.startswith("grad") else 0.0
        return max(form.atol, share * siblings, noise * 2.0 ** max(0, 24 - form.bits))

    def _dtypes(self, actual: Node) -> Iterator[tuple[str, str]]:
        """Yield each path with the dtype that sets its tolerance.

        A variant run in half precision keeps that tolerance even if it casts its result to float32.
        """
        for path, theirs in floats_of(actual).items():
            if path in self.reference and self.reference[path].shape == theirs.shape:
                own = tolerance_dtype(self.reference[path], theirs)
                own = PARTS.get(own, own)
                yield path, self._dtype if self._dtype in HALF and own not in HALF else own

    def half_dtypes(self, actual: Node) -> dict[str, str]:
        return {path: dtype for path, dtype in self._dtypes(actual) if dtype in HALF}

    def rules(self, actual: Node) -> Iterator[ToleranceRule]:
        for path, dtype in self._dtypes(actual):
            yield ToleranceRule(atol=self.atol(path, FLOATS[dtype]), key=path)
