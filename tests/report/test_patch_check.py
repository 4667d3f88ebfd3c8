"""Which patches count as changing nothing but tests."""

import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.reports import new_file
from mutascope.fix.patch.draft import git_patch
from mutascope.project_layout import is_test
from mutascope.report.sections.remedies import Fix, Remedy, only_tests

GOOD = new_file("tests/test_a.py", "x = 1\n")
EDIT = "--- a/{0}\n+++ b/{1}\n@@ -1 +1 @@\n-x\n+y\n"
QUOTED_EDIT = '--- "a/{0}"\n+++ "b/{0}"\n@@ -1 +1 @@\n-x\n+y\n'
BAD = {
    "source": new_file("pkg/a.py", "x\n"),
    "source, without git's header": EDIT.format("setup.py", "setup.py"),
    "a workflow": new_file(".github/tests/test_a.py", "x\n"),
    "a way out of the tests": new_file("tests/../setup.py", "x\n"),
    "a quoted way out": QUOTED_EDIT.format(r"tests/\056\056/a.py"),
    "a name that ends at a NUL": QUOTED_EDIT.format(r"a\000/tests/a.py"),
    "no Python": new_file("tests/requirements.txt", "x\n"),
    "a mutated file with a test's name": new_file("sub/pkg/test_tools.py", "x\n"),
    "a name that ends at a tab": new_file("setup.py\ttests/test_a.py", "x\n"),
    "two names": EDIT.format("setup.py", "tests/test_a.py"),
    "a link": GOOD.replace("100644", "120000"),
    "a mode": "diff --git a/run.sh b/run.sh\nold mode 100644\nnew mode 100755\n",
    "a move": "diff --git a/a.py b/tests/a.py\nrename from a.py\nrename to tests/a.py\n",
    "a deletion": "--- a/tests/test_a.py\n+++ /dev/null\n@@ -1 +0,0 @@\n-x\n",
    "an empty new file": "diff --git a/pyvenv.cfg b/pyvenv.cfg\nnew file mode 100644\n",
    "an indented patch": "".join(f" {line}\n" for line in EDIT.format("a.py", "a.py").splitlines()),
    "a context diff": "*** a/a.py\n--- b/a.py\n***************\n",
    "a hunk that is cut short": GOOD.replace("+1,1", "+1,9"),
}


def is_offered(text):
    fix = Fix([Remedy("golden", "t", "", ("id",))], text)
    return only_tests(fix, ["pkg/test_tools.py"]) is fix


@pytest.mark.parametrize("kind", BAD)
def test_anything_but_an_edit_of_a_test_is_refused_wherever_it_stands(kind):
    assert is_offered(GOOD + GOOD)
    assert not any(map(is_offered, (BAD[kind], GOOD + BAD[kind], BAD[kind] + GOOD)))


TEXTS = st.lists(
    st.sampled_from(["-- a/b", "++ b/a", "@@ -1 +1 @@", "x", "", "\n", "\r\n", "\\ ", "\f"])
).map("".join)


@given(st.none() | TEXTS, TEXTS, st.sampled_from(["tests/a.py", 'é "b"/test_a.py', "a b/conftest.py"]))
def test_what_fix_writes_is_offered(before, after, path):
    written = git_patch(
        {} if before is None else {path: before}, {path: f"{after}z"}, "sub/", "2 tests kill 3."
    )
    assert is_offered(written + written)


@given(
    st.lists(st.sampled_from("".join([GOOD, *BAD.values()]).splitlines(True)), max_size=3), st.integers(0, 6)
)
def test_git_finds_only_tests_in_what_is_offered(lines, at):
    text = "".join([*GOOD.splitlines(True)[:at], *lines, *GOOD.splitlines(True)[at:]])
    if is_offered(text):
        said = subprocess.run(
            ["git", "apply", "--numstat"], input=text, capture_output=True, text=True, cwd="/", check=False
        )
        assert all(is_test(line.split("\t")[2]) for line in said.stdout.splitlines())
