"""What the tests share: interpreters, small projects and servers."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def lacking(what):
    """Skip on a developer's machine. CI installs everything, so there it is a failure."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")
