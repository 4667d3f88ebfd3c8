"""Findings on tests that their source alone shows."""

from mutascope.lint.analysis.layout import Conventions
from mutascope.lint.collection.collected_test import CollectedTest
from mutascope.lint.flaws import RULES
from mutascope.lint.linter import Linter

__all__ = ["RULES", "CollectedTest", "Conventions", "Linter"]
