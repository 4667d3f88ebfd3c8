"""What `fix` writes: values, broken lines, edits and patches."""

import ast
import math
import subprocess
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mutascope.fix.codegen import assertions, literals
from mutascope.fix.patch.draft import git_patch, own_files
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
def test_a_value_reads_back_from_its_broken_lines(value):
    text = "\n".join(literals.wrapped(f"found = dict(value={literals.literal(value)})", 0))
    exec(text, space := {})
    assert text.isascii() and repr(space["found"]["value"]) == repr(value)


def test_long_lines_are_broken_within_the_width():
    statement = f"assert close(result, {literals.array('torch', '', (2, 30), [-0.123456] * 60)}, atol=1e-6)"
    lines = literals.wrapped(statement)
    assert max(map(len, lines)) <= literals.WIDTH and len(lines) < 30
    assert ast.dump(ast.parse("\n".join(lines).strip())) == ast.dump(ast.parse(statement))


@given(st.lists(st.floats(-1e12, 1e12, allow_subnormal=False), min_size=1, max_size=8), st.floats(-1, 1))
def test_a_check_takes_rounding_and_refuses_what_a_replay_calls_different(values, share):
    reading = {**readings.reading(values), "noise": [0] * len(values), "expression": "result"}
    (check,) = assertions.with_tolerances([reading], "torch.ones")
    (statement,), _ = assertions.assertion(check, ())
    exec(statement, {"pytest": pytest, "result": [each * (1 + 2e-5 * share) for each in values]})
    moved = [values[0] + share * 20 * (check["atol"] + check["rtol"] * abs(values[0])), *values[1:]]
    if readings.distance(check, moved) == readings.FAR:
        with pytest.raises(AssertionError):
            exec(statement, {"pytest": pytest, "result": moved})
    else:
        assert abs(share) < 0.16


def test_a_value_that_rounding_moves_gets_room_or_no_check():
    def tolerance(noise):
        reading = {**readings.reading(1.0), "noise": [noise]}
        return [check["atol"] for check in assertions.with_tolerances([reading], "torch.ones")]

    assert [tolerance(each) for each in (0, 5e-5, 0.1, math.nan)] == [[1e-6], [1e-3], [], []]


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
    origin = {"a/util.py": "t/a_test.py", "b/util.py": "u/test_b.py", "c/util.py": "u/test_b.py"}
    assert own_files(origin, ["v/test_util_recorded.py"], []) == {
        "a/util.py": "t/util_recorded_test.py",
        "b/util.py": "u/test_b_util_recorded.py",
        "c/util.py": "u/test_c_util_recorded.py",
    }
