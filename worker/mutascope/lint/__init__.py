"""Finds weak tests from their source alone. It takes a project's files and returns findings.

`Linter` collects the tests as pytest would (`collection`), then applies the rules for single checks
(`check_rules`) and for whole tests (`test_rules`). All of them read the code through `analysis`.
"""

from mutascope.lint.analysis.layout import Conventions
from mutascope.lint.collection.collected_test import CollectedTest
from mutascope.lint.flaws import RULES
from mutascope.lint.linter import Linter

__all__ = ["RULES", "CollectedTest", "Conventions", "Linter"]
