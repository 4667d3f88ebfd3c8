"""What `fix` writes: values, formatting, imports, edits and patches."""

import ast
import math
import subprocess
import tempfile
import textwrap
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mutascope.engine.fix.placement import new_file
from mutascope.fix.codegen import assertions, literals
from mutascope.fix.codegen.formatting import Layout, formatted, layout_of
from mutascope.fix.codegen.tolerances import with_tolerances
from mutascope.fix.patch import imports
from mutascope.fix.patch.draft import git_patch
from mutascope.fix.patch.edits import applied, edits_for
from mutascope.fix.search.set_cover import greedy
from mutascope.probe.replay import readings
from mutascope.report.sections.findings import Finding

PLAIN = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=30)
VALUES = st.recursive(
    PLAIN,
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(st.text(max_size=9), inner),
    max_leaves=30,
)


@given(VALUES)
def test_a_value_reads_back_from_its_source(value):
    exec(text := f"found = {literals.literal(value)}", space := {})
    assert text.isascii() and repr(space["found"]) == repr(value)


@pytest.mark.parametrize(
    ("settings", "text", "expected"),
    [
        ((), "", Layout(88, "    ", "double")),
        (
            ("[tool.black]\nline-length = 120\n",),
            "def f():\n  g('a', 'b', \"c\")\n",
            Layout(120, "  ", "single"),
        ),
        (("", "[flake8]\r\nmax-line-length=100\r\n"), "class A:\r\n\tpass\r\n", Layout(100, "\t", "double")),
        (("line-length = 999",), "", Layout(160)),
    ],
)
def test_code_is_formatted_as_the_project_formats_its_own(settings, text, expected):
    assert layout_of(settings, text) == expected
    code = f'def test():\n    assert close("a", {literals.array("torch", "", (2, 30), [-0.123456] * 60)})\n'
    lines = formatted(code, expected, 1).splitlines()
    assert max(len(line.expandtabs(4)) for line in lines) <= expected.width
    assert lines[0] == f"{expected.indent}def test():" and ("'a'" in "".join(lines)) == (
        expected.quotes == "single"
    )
    assert ast.dump(ast.parse(textwrap.dedent("\n".join(lines)))) == ast.dump(ast.parse(code))


@given(
    st.lists(st.floats(-1e5, 1e5).filter(lambda each: abs(each) > 1e-4), min_size=1, max_size=8),
    st.floats(-1, 1),
)
def test_a_check_takes_rounding_and_refuses_what_a_replay_calls_different(values, share):
    reading = {**readings.reading(values), "noise": [1e-30] * len(values), "expression": "result"}
    (check,) = with_tolerances([reading], "torch.ones")
    (statement,) = assertions.assertion(check, assertions.AssertionStyle())
    exec(statement, {"pytest": pytest, "result": [each * (1 + 2e-5 * share) for each in values]})
    moved = [values[0] + share * 20 * (check["atol"] + check["rtol"] * abs(values[0])), *values[1:]]
    if readings.distance(check, readings.reading(moved)) == readings.FAR:
        with pytest.raises(AssertionError):
            exec(statement, {"pytest": pytest, "result": moved})
    else:
        assert abs(share) < 0.16


def tolerances(value, noise):
    reading = {**readings.reading(value), "noise": [noise]}
    return [check["atol"] for check in with_tolerances([reading], "torch.ones")]


def test_a_value_that_rounding_moves_gets_room_or_no_check():
    assert [tolerances(1.0, each) for each in (1e-9, 5e-5, 0.1, math.nan)] == [[1e-5], [1e-3], [], []]


@pytest.mark.parametrize("value", [9.8090893e-45, 1.2345678e-9, 3.4567891e12])
def test_a_badly_scaled_value_is_not_recorded(value):
    assert tolerances(value, 0) == []


@given(st.lists(st.frozensets(st.integers(0, 12)), max_size=10))
def test_a_cover_claims_each_mutant_once_and_keeps_nothing_needless(sets):
    kills, wanted = dict(enumerate(sets)), set(range(10))
    chosen = greedy(kills, wanted, lambda number: 1 + number % 3)
    assert sorted(each for _, own in chosen for each in own) == sorted(wanted & set().union(*sets))
    for number, own in chosen:
        others = set().union(*(kills[other] for other, _ in chosen if other != number))
        assert own <= kills[number] and wanted & kills[number] - others


LINES = st.lists(
    st.sampled_from(["a\n", "b\r\n", "\n", "--- x\n", "é\f\u2028\n", "\ufeff", "\\"]), max_size=12
)


@settings(max_examples=30)
@given(
    st.none() | LINES.map("".join), LINES.map("".join).filter(bool), st.sampled_from(["t.py", 'a b/é"\\.py'])
)
def test_git_turns_the_old_bytes_into_the_new_ones(old, new, name):
    text = git_patch({} if old is None else {name: old}, {name: new}, "", "A headline")
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, name)).parent.mkdir(exist_ok=True)
        if old is not None:
            file.write_bytes(old.encode())
        if old != new:
            subprocess.run(
                ["git", "apply", "--whitespace=nowarn"], input=text.encode(), cwd=folder, check=True
            )
        assert file.read_bytes() == new.encode() and bool(text) == (old != new)


def edited(body, finding):
    text = f"def test_é():\n    {body}\n"
    found = edits_for(Finding.of(finding, path="t.py", line=text.count("\n")), text)
    return [applied(text, [edit]).partition("    ")[2].rstrip() for edit in found]


@pytest.mark.parametrize(
    ("body", "step", "expected"),
    [
        ("f('é') == 1", "", "assert f('é') == 1"),
        ("np.isclose(a, b)", "", "assert np.isclose(a, b).all()"),
        ("a == b, 'why'", "", "assert a == b, 'why'"),
        ("a == b,", "", "assert a == b"),
        ("ok = torch.allclose(a, b)  # note", "", "ok = torch.allclose(a, b)  # note\n    assert ok"),
        ("[a == 1 for a in b]", "", "assert all([a == 1 for a in b])"),
        ("m.called_once()", "Call `assert_called_once`.", "m.assert_called_once()"),
        ("m.assert_called", "Call it.", "m.assert_called()"),
        (
            "pytest.approx(a, 2.0)",
            "Write `assert actual == approx(expected)`.",
            "assert a == pytest.approx(2.0)",
        ),
    ],
)
def test_a_dropped_check_is_asserted(body, step, expected):
    assert expected in edited(body, {"rule": "discarded-check", "nextStep": step})


@pytest.mark.parametrize(
    ("body", "old", "new", "expected"),
    [
        ("assert allclose(a, b, atol=TOL)", "atol=0.1", "atol=1e-05", "assert allclose(a, b, atol=1e-5)"),
        ("assert allclose(a, 0.1, 0.1)", "rtol=0.1", "rtol=0.002", "assert allclose(a, 0.1, 2e-3)"),
        ("assert a == approx((b))", "rel=1e-06", "rel=5e-08", "assert a == approx((b), rel=5e-8)"),
        ("assert abs(a - b) < 0.5", "tolerance=0.5", "tolerance=0.02", "assert abs(a - b) < 0.02"),
        ("assert LIMIT > abs(a - b)", "tolerance=0.5", "tolerance=0.02", "assert 0.02 > abs(a - b)"),
        ("s.assertAlmostEqual(a, b, 2)", "places=2", "places=5", "s.assertAlmostEqual(a, b, 5)"),
        ("s.eps = 1e-4\n    s.check(a)", "eps=0.0001", "eps=1e-06", "s.eps = 1e-6\n    s.check(a)"),
    ],
)
def test_a_tolerance_is_tightened_where_it_is_written(body, old, new, expected):
    assert edited(body, {"rule": "loose-tolerance", "tolerance": old, "proposal": new})[0] == expected


def test_new_files_are_named_like_their_neighbours_and_like_no_other_file():
    assert new_file("a/util.py", "t/a_test.py", []) == "t/util_test.py"
    assert new_file("b/util.py", "u/test_b.py", ["v/test_util.py"]) == "u/test_b_util.py"


@pytest.mark.parametrize(
    ("old", "line", "new"),
    [
        ("import torch\n", "import copy", "import copy\n\nimport torch\n"),
        ("import os\n\nimport torch\n", "import pytest", "import os\n\nimport pytest\nimport torch\n"),
        ("import torch\n", "from pkg import f", "import torch\n\nfrom pkg import f\n"),
        ("import pkg\n", "from pkg.a import f", "import pkg\nfrom pkg.a import f\n"),
        ("from pkg import A, g\n", "from pkg import f", "from pkg import A, f, g\n"),
        ("from pkg import (\n    a,\n)\n", "from pkg import b", "from pkg import (\n    a,\n    b,\n)\n"),
        (
            "from pkg import a  # noqa\n",
            "from pkg import b",
            "from pkg import a  # noqa\nfrom pkg import b\n",
        ),
        ('"""Doc."""\n', "import torch", '"""Doc."""\n\nimport torch\n'),
    ],
)
def test_an_import_goes_where_a_person_would_put_it(old, line, new):
    lines = imports.split_lines(old)
    ((start, end, block),) = imports.changes(old, ast.parse(old), [line], Layout())
    lines[start:end] = [block]
    assert "".join(lines) == new
