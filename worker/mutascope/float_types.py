"""The one table of floating-point types and their tolerances. It also runs in the tested interpreter."""

from typing import NamedTuple


class FloatFormat(NamedTuple):
    #: The bits of the significand, including the implicit one.
    bits: int
    #: The exponent of the smallest normal number.
    least_exponent: int
    #: The defaults of `torch.testing.assert_close`, which are also ours.
    rtol: float
    atol: float
    #: The relative difference that rounding on another machine may cause.
    rounding: float
    #: The relative tolerance that tests written by `mutascope fix` start from.
    fix_rtol: float


#: The coarsest type comes first.
FLOATS = {
    "bfloat16": FloatFormat(8, -126, rtol=1.6e-2, atol=1e-5, rounding=1.6e-2, fix_rtol=5e-2),
    "float16": FloatFormat(11, -14, rtol=1e-3, atol=1e-5, rounding=1e-3, fix_rtol=1e-2),
    "float32": FloatFormat(24, -126, rtol=1.3e-6, atol=1e-5, rounding=1e-6, fix_rtol=1e-4),
    "float64": FloatFormat(53, -1022, rtol=1e-7, atol=1e-7, rounding=1e-10, fix_rtol=1e-6),
}
#: The type of the two parts of each complex type.
PARTS = {"complex32": "float16", "complex64": "float32", "complex128": "float64"}
