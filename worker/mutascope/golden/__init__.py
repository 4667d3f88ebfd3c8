"""Checks numeric code against stored values, or against a reference implementation.

Two nested values of tensors, arrays and plain data come in, and an `Outcome` says where they differ. The
pytest plugin adds suites of cases and two fixtures, and attaches an entry for the report to each test.

This package is copied into the tested interpreter (Python 3.9 on) under another name. So it uses relative
imports, needs only the standard library and pytest, and imports torch and NumPy when they are first used.
"""

from .comparison import assert_matches, compare
from .outcome import Difference, Outcome
from .parity.check import check_parity

__all__ = ["Difference", "Outcome", "assert_matches", "check_parity", "compare"]
