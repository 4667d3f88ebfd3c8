"""Which survivors are new, regressed, fixed, removed or unchanged between two reports."""

from mutascope.report.comparison.changes import Change, Comparison, Entry, FileChanges, compare

__all__ = ["Change", "Comparison", "Entry", "FileChanges", "compare"]
