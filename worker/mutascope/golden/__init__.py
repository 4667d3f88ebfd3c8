"""Checks numeric code against stored values.

This runs in the tested project's interpreter, from Python 3.9 on, where it may have another name. So it
needs only the standard library and pytest, and imports torch and NumPy late and its own parts relatively.
"""

from .comparison import Difference, Outcome, assert_matches, compare
from .parity.check import check_parity

__all__ = ["Difference", "Outcome", "assert_matches", "check_parity", "compare"]
