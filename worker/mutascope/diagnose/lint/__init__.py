"""Findings on tests that their source alone shows."""

from mutascope.diagnose.lint.conventions import Conventions
from mutascope.diagnose.lint.flaws import RULES
from mutascope.diagnose.lint.linter import Linter
from mutascope.diagnose.lint.subject import Subject

__all__ = ["RULES", "Conventions", "Linter", "Subject"]
