"""The parts of the benchmark of real bugs that need no library: its rule, its lines and its arithmetic."""

import itertools
import json
import os
import subprocess
import sys

import pytest

from benchmarks.real_bugs import confirmation, coupling, mutants, mutmut_operator, selection
from benchmarks.real_bugs.libraries import LIBRARIES, Clone, Library
from benchmarks.real_bugs.summary import Standing, wilson_interval

SOURCE = "".join(f"line_{number} = {number}\n" for number in range(1, 9))
TESTS = {"tests/test_a.py": "def test_new(): ...\n"}


@pytest.fixture
def commit(tmp_path):
    """Returns a function that commits files on top of a small library, and returns that commit of a clone."""
    origin = tmp_path / "origins" / "lib"
    origin.mkdir(parents=True)

    def git(*arguments):
        identity = ["-c", "user.name=A", "-c", "user.email=a@example.org"]
        return subprocess.check_output(["git", *identity, *arguments], cwd=origin, text=True).strip()

    def add(subject, files):
        for path, text in files.items():
            (origin / path).parent.mkdir(exist_ok=True)
            (origin / path).write_text(text)
        git("add", ".")
        git("commit", "-m", subject)

    def make(subject, files):
        git("init", "--quiet")
        add("Start", {"lib/a.py": SOURCE, "tests/test_a.py": "def test_old(): ...\n"})
        add(subject, files)
        library = Library("lib", "none/none", git("rev-parse", "HEAD"), "lib")
        return next(Clone(library, tmp_path / "clone", origin.parent).history(selection.SINCE))

    return make


@pytest.mark.parametrize(
    ("subject", "files", "reason"),
    [
        ("Fixed a sign", {"lib/a.py": SOURCE + "x = 1\n", **TESTS}, ""),
        ("Add a prefix", {"lib/a.py": SOURCE + "x = 1\n", **TESTS}, "the subject"),
        ("Fix a test", TESTS, "changes no source file"),
        ("Fix", {"lib/a.py": "", "tests/test_b.py": "b = 1\n"}, "changes no existing test file"),
        ("Fix", {"lib/a.py": SOURCE + "x = 1\n" * 21, **TESTS}, "changes over 20 source lines"),
        ("Fix", {"lib/b.py": "x = 1\n", **TESTS}, "changes over 20 source lines"),
    ],
)
def test_rule_names_the_part_that_excludes_a_commit(commit, subject, files, reason):
    found = selection.excluded_by_diff(commit(subject, files))
    assert found.startswith(reason) and bool(found) == bool(reason)


def test_fixed_lines_are_those_written_and_those_beside_a_deletion(commit):
    text = SOURCE.replace("= 2", "= 0\nmore = 0").replace("line_5 = 5\n", "").replace("line_8 = 8\n", "")
    assert commit("Fix", {"lib/a.py": text}).fixed_lines("lib/a.py") == {2, 3, 5, 6, 7}


def test_check_out_combines_the_fix_with_the_parents_tests_and_removes_a_mutant(commit):
    fix = commit("Fix", {"lib/a.py": "x = 1\n", **TESTS})
    fix.check_out()
    fix.clone.write("lib/a.py", "x = 2\n")
    fix.check_out(from_parent=fix.test_files("M"))
    assert (fix.clone.folder / "lib/a.py").read_text() == "x = 1\n"
    assert "test_old" in (fix.clone.folder / "tests/test_a.py").read_text()


def test_deselecting_an_outdated_test_spares_those_that_start_alike(commit):
    tests = selection.Tests("", earlier=["t.py::test_sum_all"], outdated=["t.py::test_sum", "t.py::test_max"])
    assert coupling.earlier_arguments(commit("Fix", TESTS), tests) == [*TESTS, "--deselect=t.py::test_max"]


@pytest.mark.parametrize(
    ("mutated", "lines"),
    [
        ("f(\n  a,\n  None,\n)\n", [3]),
        ("f(\n  b,\n)\n", [2]),
        ("f(\n  a\n  )\n", [3]),
        ("None\n", [1, 2, 3, 4]),
    ],
)
def test_changed_lines_leave_out_layout(mutated, lines):
    assert list(mutants.changed_lines("f(\n  a,\n  b,\n)\n", mutated)) == lines


def test_stored_halves_follow_from_the_stored_commits():
    bugs = selection.read_list()
    commits = {name: [bug.commit for bug in reversed(bugs) if bug.library == name] for name in LIBRARIES}
    assert selection.split(commits) == bugs
    assert json.loads(selection.LIST_FILE.read_text())["commits"][selection.CHOSEN] == len(bugs)


def test_plugin_replays_edits_and_shares_those_that_we_make_too(tmp_path):
    source = "def f(a):\n    return g(a + 1)\n"
    (tmp_path / "plugin").mkdir()
    (tmp_path / "a.py").write_text(source)
    start = source.index("a + 1")
    edits = {source: [(start, start + 5, "None"), (start, start + 5, "a - 1")]}
    variables = {**os.environ, **mutmut_operator.install(tmp_path / "plugin", edits)}
    command = [sys.executable, "-m", "mutascope", "list", "--mutate=a.py", "--report=report.json"]
    subprocess.run(command, cwd=tmp_path, env=variables, check=True, capture_output=True)
    found = coupling.reported(tmp_path / "report.json")
    keys = [mutants.key("a.py", source.replace("a + 1", new)) for new in ("None", "a - 1")]
    assert [found[key].operator for key in keys] == ["mutmut", "arithmetic"]


def test_each_tool_with_a_coupled_mutant_has_a_witness():
    rows = [
        ("a", ["all"], True),
        ("b", ["all", "general"], True),
        ("c", ["mutmut"], True),
        ("d", ["x"], False),
    ]
    judged = [coupling.Judged(key, tools, "Survived", is_coupled) for key, tools, is_coupled in rows]
    assert confirmation.witnesses(judged, "seed") == ["b", "c"]


@pytest.mark.parametrize(("coupled", "survivors"), [(1, 1), (1, 5), (2, 6)])
def test_random_order_is_the_mean_of_all_orders(coupled, survivors):
    places = [min(each) + 1 for each in itertools.combinations(range(survivors), coupled)]
    standing = Standing(1, coupled, survivors)
    assert standing.random_place == pytest.approx(sum(places) / len(places))
    assert standing.chance_within(3) == pytest.approx(sum(place <= 3 for place in places) / len(places))


def test_wilson_interval():
    assert wilson_interval(8, 10) == pytest.approx((0.490, 0.943), abs=1e-3)
