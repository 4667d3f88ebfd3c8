"""Which survivors are new, regressed, fixed, removed or unchanged between two reports."""

from mutascope.report.comparison.changes import Change, Comparison, FileChanges, SurvivorChange, compare

__all__ = ["Change", "Comparison", "FileChanges", "SurvivorChange", "compare"]
