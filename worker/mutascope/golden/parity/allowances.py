"""How far a variant may be from its reference by rounding alone, for each tensor by its own size."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..comparison import dtype_to_go_by
from ..dtypes import FLOATS, HALF, PARTS, FloatFormat, format_of
from ..tolerances import ToleranceRule
from ..values import TORCH, Node, Numbers, leaves

#: Sums in another order differ by roundings of their largest terms. So many, by the significand's bits.
_ROUNDINGS = {8: 8, 11: 8, 24: 32, 53: 32}
#: The variant may be this many times as far from the exact result as the reference is.
_NOISES = 4
#: A value is itself noise if float64 gives this share of it or more away.
_NOISY_SHARE = 0.1
#: What should be zero holds the roundings of its siblings, of about this share of their size.
_SIBLING_SHARE = 0.05
_MASK_GAP, _STEADY_SHARE = 1000, 1e-3


def floats_of(node: Node | None) -> dict[str, Numbers]:
    found = leaves(node) if node else ()
    return {
        path: each for path, each in found if each.library == TORCH and each.size and format_of(each.dtype)
    }


def widened(numbers: Numbers) -> Any:
    dense = numbers.data.to_dense() if numbers.layout else numbers.data
    return dense.cdouble() if dense.is_complex() else dense.double()


def _finite(tensor: Any) -> Any:
    return tensor.abs().nan_to_num(0, 0, 0)


def _size(numbers: Numbers) -> float:
    """The largest element, but for a mask's repeated filling such as -1e9."""
    sizes = _finite(widened(numbers))
    largest = float(sizes.max())
    following = float((sizes * (sizes < largest)).max())
    return following if 0 < following * _MASK_GAP < largest and int((sizes == largest).sum()) > 1 else largest


class Allowances:
    def __init__(self, reference: Node, exact: Node | None, dtype: Any) -> None:
        """`exact` is the reference's result in float64, which shows how much of it is rounding noise.

        `dtype` is the variant's precision, if the user has named it.
        """
        self._dtype = str(dtype).removeprefix("torch.")
        self.reference, theirs = floats_of(reference), floats_of(exact)
        self.sizes = {path: _size(each) for path, each in self.reference.items()}
        self._noise = {
            path: float(_finite(widened(each) - widened(theirs[path])).max())
            for path, each in self.reference.items()
            if path in theirs and theirs[path].shape == each.shape and theirs[path].dtype != each.dtype
        }
        if any(
            noise > _STEADY_SHARE * self.sizes[path]
            for path, noise in self._noise.items()
            if path.startswith("output")
        ):
            self._noise = {}  # it has drawn other random numbers, or is too ill-conditioned to tell
        self._gradients = max(
            (size for path, size in self.sizes.items() if path.startswith("grad")), default=0.0
        )

    def is_noise(self, path: str) -> bool:
        if path not in self.sizes or not widened(self.reference[path]).isfinite().all():
            return False
        if path in self._noise:
            return self._noise[path] >= _NOISY_SHARE * self.sizes[path]
        form = format_of(self.reference[path].dtype)
        return form is not None and self.sizes[path] <= self._gradients * _ROUNDINGS[
            form.bits
        ] * 2.0**-form.bits * path.startswith("grad")

    def atol(self, path: str, form: FloatFormat) -> float:
        share, noise = _ROUNDINGS[form.bits] * 2.0**-form.bits, _NOISES * self._noise.get(path, 0.0)
        if not self.is_noise(path):
            return max(share * self.sizes[path], noise)
        siblings = _SIBLING_SHARE * self._gradients * path.startswith("grad")
        return max(form.atol, share * siblings, noise * 2.0 ** max(0, 24 - form.bits))

    def _dtypes(self, actual: Node) -> Iterator[tuple[str, str]]:
        """The precision by which each tensor is judged. A cast to float32 at the end brings none back."""
        for path, theirs in floats_of(actual).items():
            if path in self.reference and self.reference[path].shape == theirs.shape:
                own = dtype_to_go_by(self.reference[path], theirs)
                own = PARTS.get(own, own)
                yield path, self._dtype if self._dtype in HALF and own not in HALF else own

    def half_dtypes(self, actual: Node) -> dict[str, str]:
        return {path: dtype for path, dtype in self._dtypes(actual) if dtype in HALF}

    def rules(self, actual: Node) -> Iterator[ToleranceRule]:
        for path, dtype in self._dtypes(actual):
            yield ToleranceRule(atol=self.atol(path, FLOATS[dtype]), key=path)
