"""Marks the mutants that are not worth a test.

`rules` has the ignore rules, and `custom` what a project adds to them. `messages` finds text that ends up
only in errors and warnings, and `equivalence` proves that an edit changes nothing.
"""

from mutascope.mutate.ignore.rules import RULES

__all__ = ["RULES"]
