"""What the tests share: interpreters, small projects and servers."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def lacking(what):
    """Skips the test for a missing dependency. In CI, which installs everything, it fails instead."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")
