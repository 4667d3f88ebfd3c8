"""Judges a tensor in half precision as a whole, by its scale and by the norm of its error.

One element may be several percent off by rounding. But rounding errors point in every direction and cancel
over a tensor, while a wrong factor moves all elements the same way.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ...float_types import FLOATS, FloatFormat
from ..dtypes import HALF
from ..outcome import Difference, OverallError
from ..tolerances import ToleranceRule, tolerance
from ..values import Node
from .allowances import Allowances, floats_of, widened
from .side import Side, map_tensors

#: A scale error or a norm error of up to this share always passes.
_ALWAYS = {"float16": 0.01, "bfloat16": 0.025}
#: An error above this share fails even if rounding explains it: the formula is too unstable for the dtype.
_NEVER = {"float16": 0.09, "bfloat16": 0.25}
#: In a tensor of at most this many elements, rounding errors do not average out, so `_NEVER` is not applied.
_TINY = 16
#: The variant's error may be this multiple of the worst error in the runs with simulated rounding.
_MARGIN = 1.5
_BATCH, _MAX_BATCHES = 8, 4


class Errors(NamedTuple):
    #: The error of the worst element.
    largest: float = 0.0
    #: The norm of the error, as a share of the reference's norm.
    norm: float = 0.0
    #: The factor that best maps the reference onto the other tensor, minus 1.
    scale: float = 0.0

    def at_least(self, other: Errors) -> Errors:
        return Errors(*(max(abs(one), abs(two)) for one, two in zip(self, other)))


def _errors(expected: Any, actual: Any, size: float) -> Errors:
    """Measure the errors, ignoring non-finite elements and those above `size`, such as a mask's -1e9."""
    kept = (expected.abs() <= size) & actual.isfinite()
    expected, error = expected[kept], (actual - expected)[kept]
    if not expected.any():
        return Errors(float(error.abs().max()) if error.numel() else 0.0)
    norm = float(expected.norm())
    scale = float((expected.conj() * error).sum().real) / norm**2
    return Errors(float(error.abs().max()), float(error.norm()) / norm, scale)


def _is_factor(difference: Difference) -> bool:
    """Return whether a large tensor is evenly scaled. No further simulated rounding could explain that."""
    overall = difference.overall
    if not overall or math.prod(difference.shape) <= _TINY:
        return False
    return max(overall.scale_limit, 0.9 * overall.error) < abs(overall.scale) < 0.5


class HalfPrecision:
    """The limits for one seed. They start narrow, and `widen` raises them to what rounding can cause."""

    def __init__(
        self, side: Side, inputs: dict[str, Any], seed: int, allowances: Mapping[int, Allowances]
    ) -> None:
        self._side, self._inputs, self._seed = side, inputs, seed
        self._allowances, self._every_seed = allowances[seed], allowances.values()
        #: The worst errors so far with perturbed inputs alone, and with rounded operations as well.
        self._nudged: dict[str, Errors] = {}
        self._rounded: dict[str, Errors] = {}
        self._batches = 0

    def _measure(self, path: str, other: Any) -> Errors:
        allowances = self._allowances
        return _errors(widened(allowances.reference[path]), widened(other), allowances.sizes[path])

    def _least(self, path: str, dtype: str) -> float:
        """Return the relative error that always passes.

        A tiny tensor may be near zero by chance, so its error is measured against its largest magnitude under
        any seed.
        """
        size = self._allowances.sizes[path]
        if not size or self._allowances.reference[path].size > _TINY:
            return _ALWAYS[dtype]
        return _ALWAYS[dtype] * max(each.sizes.get(path, 0.0) for each in self._every_seed) / size

    def widen(self, differences: Sequence[Difference], actual: Node) -> bool:
        """Run the reference with simulated rounding. Return False if more runs cannot change the verdict."""
        dtypes = set(self._allowances.half_dtypes(actual).values())
        is_settled = self._batches == _MAX_BATCHES or (self._batches and any(map(_is_factor, differences)))
        if not dtypes or is_settled:
            return False
        form = min((FLOATS[each] for each in dtypes), key=lambda each: each.bits)
        self._batches += 1
        try:
            for number in range(_BATCH):
                self._imitate(form, self._batches * _BATCH + number, rounds=number % 4 > 0)
        except Exception:  # the reference cannot run this way, so only gross errors can be detected
            self._batches = _MAX_BATCHES
            for path, dtype in self._allowances.half_dtypes(actual).items():
                self._rounded[path] = Errors(self._allowances.sizes[path], _NEVER[dtype] / _MARGIN)
        return True

    def _imitate(self, form: FloatFormat, number: int, rounds: bool) -> None:
        import torch

        from .random_rounding import RandomRounding

        # With one bit less, a value near a ReLU's threshold is sure to cross it in some of the runs.
        rounding = RandomRounding(form._replace(bits=form.bits - 1), number)
        is_narrow = any(each.dtype in HALF for each in self._allowances.reference.values())
        dtype = torch.float32 if is_narrow else None
        side = dataclasses.replace(self._side, dtype=dtype, mode=rounding if rounds else None)
        inputs = map_tensors(self._inputs, rounding.nudged)
        for path, found in floats_of(side.results({self._seed: inputs}, 0)[self._seed]).items():
            if path in self._allowances.reference and found.shape == self._allowances.reference[path].shape:
                errors = self._measure(path, found)
                for worst in (self._rounded,) if rounds else (self._rounded, self._nudged):
                    worst[path] = errors.at_least(worst.get(path, Errors()))

    def rules(self, actual: Node) -> Iterator[ToleranceRule]:
        """Yield the tolerance for single elements of each tensor.

        Only gradients get room for the rounding of each operation, so that an imprecise formula fails on its
        outputs.
        """
        for path, dtype in self._allowances.half_dtypes(actual).items():
            is_gradient, least = path.startswith("grad"), self._allowances.atol(path, FLOATS[dtype])
            worst = self._rounded if is_gradient else self._nudged
            if is_gradient or self._allowances.reference[path].size <= _TINY:
                least = max(least, 2 * self._least(path, dtype) * self._allowances.sizes[path])
            atol = max(least, _MARGIN * worst.get(path, Errors()).largest)
            yield ToleranceRule(FLOATS[dtype].rtol, atol, path)

    def judge(self, differences: Sequence[Difference], actual: Node, own: Sequence[ToleranceRule]) -> None:
        """Add the verdict on the whole tensor to each difference. The user's `own` rules may widen it."""
        dtypes, theirs = self._allowances.half_dtypes(actual), floats_of(actual)
        for each in differences:
            path = each.path
            if path not in dtypes or not each.tolerance or self._allowances.is_noise(path):
                continue
            found, size = self._measure(path, theirs[path]), theirs[path].size
            rounded, nudged = self._rounded.get(path, Errors()), self._nudged.get(path, Errors())
            least = max(self._least(path, dtypes[path]), self._granted(path, own, each.dtype))
            most = math.inf if size <= _TINY else max(least, _NEVER[dtypes[path]], _MARGIN * nudged.norm)
            by_chance = max(rounded.scale, rounded.norm / math.sqrt(size))
            limits = (min(max(least, _MARGIN * noise), most) for noise in (by_chance, rounded.norm))
            each.add_overall(OverallError(dtypes[path], found.scale, found.norm, *limits))

    def _granted(self, path: str, own: Sequence[ToleranceRule], dtype: str) -> float:
        """Return the error, as a share of the norm, if every element used all of the user's tolerance."""
        allowed = tolerance((ToleranceRule(0.0, 0.0), *own), path, dtype)
        expected = widened(self._allowances.reference[path]).abs()
        expected = expected[expected <= self._allowances.sizes[path]]
        if not expected.any():
            return 0.0
        return float((allowed.atol + allowed.rtol * expected).norm() / expected.norm())
