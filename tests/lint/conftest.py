import textwrap

import pytest

from mutascope.lint import Linter

IMPORTS = """\
import contextlib, math, unittest, warnings
import numpy as np
import pytest
import torch
from pkg import core
"""
PRODUCT = {"pkg/__init__.py": "", "pkg/core.py": "def f(x):\n    assert x\ndef check(x):\n    assert x\n"}


@pytest.fixture
def linter():
    """Lint a project that has this text in `tests/test_a.py`, from line 6 on."""

    def make(text, others=None):
        files = {"tests/test_a.py": IMPORTS + textwrap.dedent(text).lstrip("\n")}
        files |= {path: textwrap.dedent(each) for path, each in (PRODUCT | (others or {})).items()}
        return Linter({path: each.encode() for path, each in files.items()})

    return make


@pytest.fixture
def found(linter):
    """Returns a function that lints a test file, and lists each finding as `rule test`."""

    def find(text, others=None):
        made = linter(text, others)
        findings = made.findings("tests/test_a.py")
        assert made.tests("tests/test_a.py")
        assert not made.unreadable
        return [f"{each['rule']} {each['test'].partition('::')[2]}" for each in findings]

    return find


@pytest.fixture
def rules(found):
    """Returns a function that lists the rules broken by a test with the given body."""

    def find(body, name="test_it"):
        return [each.split()[0] for each in found(f"def {name}(self, m):\n{textwrap.indent(body, '    ')}")]

    return find
