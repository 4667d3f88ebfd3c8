"""The markers that are put before statements to show whether they run."""

import ast
import os
import runpy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness import ROOT
from mutascope.engine.baseline.coverage_check import with_markers
from mutascope.syntax.source import SourceFile

#: A line that ends in `# runs` holds a statement that runs.
CODE = '''\
"""A module."""
from __future__ import annotations
import functools  # runs
@functools.cache
@functools.wraps(print)
def café(n): "Only a docstring."  # runs
def sign(n):  # runs
    """It keeps its docstring."""  # runs
    if(n < 0): return "é"; n = 1  # runs
    elif (m := n) == 0:  # runs
        return 0
    elif n > 0:  # runs
        while n:  # runs
            n -= 1  # runs
    elif n is None:
        pass
    try:  # runs
        raise KeyError  # runs
    except (ValueError,  # runs
            TypeError):
        pass
    except KeyError as error:  # runs
        match m:  # runs
            case 0:  # runs
                pass
            case (
                1 | 2  # runs
            ):
                for _ in ():  # runs
                    break
            case _:
                pass
class Kind:  # runs
\tsize = sign(2)  # runs
'''


@pytest.mark.parametrize(("ending", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig"), ("\r", "utf-8")])
def test_exactly_the_statements_that_run_leave_a_mark(tmp_path, ending, encoding):
    (marks := tmp_path / "marks").mkdir()
    source = SourceFile.decode("a.py", CODE.replace("\n", ending).encode(encoding))
    (path := tmp_path / "a.py").write_bytes(with_markers(source, range(99), f"{marks}/"))
    space = runpy.run_path(str(path))
    assert (space["__doc__"], space["sign"].__doc__) == ("A module.", "It keeps its docstring.")
    running = {number for number, line in enumerate(CODE.splitlines(), 1) if line.endswith("# runs")}
    assert set(map(int, os.listdir(marks))) == running


@given(st.sampled_from(sorted(ROOT.glob("worker/mutascope/engine/**/*.py"))), st.sets(st.integers(1, 120)))
def test_real_code_compiles_with_any_lines_marked(path, lines):
    source = SourceFile.decode(path.name, path.read_bytes())
    result = with_markers(source, lines, "/marks/")
    starts = {node.lineno for node in ast.walk(ast.parse(source.text)) if isinstance(node, ast.Return)}
    assert all(f"'/marks/{line}'".encode() in result for line in lines & starts)
    compile(result, path.name, "exec")
