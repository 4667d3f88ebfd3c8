"""Flags that narrow or gate a run."""

import sys

import pytest

from harness import projects
from harness.projects import ADD, ADD_VERDICTS, by_id, by_line
from mutascope.cli.fail_under import shortfall


@pytest.fixture
def branch(project):
    project.write(ADD).commit()
    project.git("switch", "-qc", "work")
    return project


def test_since_takes_committed_uncommitted_and_untracked_lines(branch):
    branch.replace("pkg/core.py", "a - b", "b - a")
    branch.commit()
    branch.replace("pkg/core.py", "a * b", "b * a")
    report = branch.write({"pkg/new.py": "SIZE = 1\n"}).run("--since=main")
    assert by_line(report) == {6: {"Survived"}, 10: {"NoCoverage"}}
    assert by_line(report, "pkg/new.py") == {1: {"NoCoverage"}}
    assert report.scope == {"since": "main"}


def test_since_starts_at_the_merge_base(branch):
    branch.git("switch", "-q", "main")
    branch.replace("pkg/core.py", "a + b", "b + a")
    branch.commit()
    branch.git("switch", "-q", "work")
    assert not branch.run("--since=main", "--fail-under=100").files
    assert "There are no mutants in the code that has changed since main" in branch.output


def test_since_passes_over_a_renamed_file(branch):
    branch.git("mv", "pkg/core.py", "pkg/moved.py")
    branch.write({"pkg/__init__.py": "from pkg import moved as core\n"})
    branch.replace("pkg/moved.py", "a - b", "b - a")
    assert by_line(branch.run("--since=main"), "pkg/moved.py") == {6: {"Survived"}}


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("assert core.add(2, 3) == 5", "core.add(2, 3)", {2: {"Survived"}}),
        ("assert core.add(2, 3) == 5", "pass", {2: {"NoCoverage"}}),
        ("def test_add():\n    assert core.add(2, 3) == 5\n", "", {2: {"NoCoverage"}}),
        ("core.unchecked(2, 3)", "assert core.unchecked(2, 3) == -1", {6: {"Killed"}}),
    ],
)
def test_since_takes_code_that_changed_or_deleted_tests_cover(branch, old, new, expected):
    branch.replace("tests/test_core.py", old, new)
    assert by_line(branch.run("--since=main")) == expected


def test_since_takes_code_of_a_deleted_test_file(project):
    test = "from pkg import core\n\ndef test_unused():\n    assert core.unused(2, 3) == 6\n"
    project.write({**ADD, "tests/test_gone.py": test}).commit()
    (project.root / "tests/test_gone.py").unlink()
    assert by_line(project.run("--since=HEAD")) == {10: {"NoCoverage"}}


def test_shards_merge_into_exactly_the_whole(project):
    project.write({**ADD, "pkg/more.py": '"""Ignored."""\nSIZES = 1, 2, 3\n'})
    shards = [by_id(project.run("--no-cache", f"--shard={part}/3")) for part in (1, 2, 3)]
    whole = by_id(project.run("--no-cache"))
    assert sorted(item for shard in shards for item in shard.items()) == sorted(whole.items())
    assert max(map(len, shards)) < len(whole)


@pytest.fixture
def ticks(tmp_path, monkeypatch):
    """The deadline's clock moves on by a second for each byte in this file, and stands still otherwise."""
    (path := tmp_path / "ticks").touch()
    start = (
        "import os, runpy; from mutascope.engine import halt;"
        f"halt.monotonic = lambda: os.path.getsize({str(path)!r});"
        "runpy.run_module('mutascope', run_name='__main__')"
    )
    monkeypatch.setattr(projects, "COMMAND", [sys.executable, "-c", start])
    return str(path)


def test_a_stopped_run_is_a_random_sample_and_gated_by_its_low_end(project, ticks):
    """Many small files are tested well. A large one is not, and another is never run."""
    names = [f"m{number}" for number in range(40)]
    project.write({f"pkg/{name}.py": "def f():\n    return 7\n" for name in names})
    project.write({f"pkg/{name}.py": f"def f():\n    return {[7] * 180}\n" for name in ("weak", "unused")})
    test = f"""
        from pkg import weak, {", ".join(names)}

        def test_slowly():
            with open({ticks!r}, "a") as clock:
                clock.write(".")
            weak.f()
            assert {{each.f() for each in ({", ".join(names)})}} == {{7}}
        """
    project.write({"pkg/__init__.py": "", "test_all.py": test})
    report = project.run("--operator=number", "--max-time=60s", "--fail-under=10", "--jobs=1", code=1)
    assert not report.complete and "Out of time" in project.output and report.counts.total() == 400
    assert 0 < report.estimate.low < 10 < report.estimate.high < 25  # a whole run scores 10%
    assert "Score about" in project.output and "The low end is under the required 10%" in project.output
    assert not shortfall(report, report.estimate.low)


def test_a_run_that_stops_before_it_knows_what_changed_tests_cover_passes_no_gate(branch, ticks):
    stall = f"open({ticks!r}, 'a').write('.' * 99); __import__('time').sleep(60)"
    branch.replace("tests/test_core.py", "assert core.add(2, 3) == 5", stall)
    report = branch.run("--since=main", "--max-time=60s", "--fail-under=1", code=1)
    assert not report.complete and "stopped before the first verdict" in branch.output


def test_fail_under_gates_on_the_score(project):
    project.write(ADD).run("--fail-under=33.3")
    project.run("--fail-under=33.4", code=1)
    assert "33.3% is under the required 33.4%" in project.output
    assert by_line(project.last_report()) == ADD_VERDICTS


CHECK = "from pkg import core\n\ndef test_it():\n    assert core.unused(2, 3) == 6\n"
WEAKENED = {
    "constant of a helper": (
        {
            "tests/common.py": "LIMIT = 0",
            "tests/test_x.py": "from common import LIMIT\n" + CHECK.replace("== 6", "== 6 or LIMIT"),
        },
        ("tests/common.py", "0", "1"),
    ),
    "helper that stops calling": (
        {
            "tests/helpers.py": CHECK.replace("test_it", "check"),
            "tests/test_x.py": "import helpers\n\ndef test_x():\n    helpers.check()",
        },
        ("tests/helpers.py", "assert core.unused(2, 3) == 6", "pass"),
    ),
    "parameters from a file": (
        {
            "tests/cases.json": "[1, 3]",
            "tests/test_x.py": """
                import json, pathlib, pytest
                from pkg import core

                @pytest.mark.parametrize("b", json.loads(pathlib.Path("tests/cases.json").read_text()))
                def test_x(b):
                    assert core.unused(2, b) == 2 * b
                """,
        },
        ("tests/cases.json", "3", "1"),
    ),
    "golden data outside the tests": (
        {
            "golden/b.txt": "3",
            "tests/test_x.py": CHECK.replace("3) == 6", "int(open('golden/b.txt').read())) > 1"),
        },
        ("golden/b.txt", "3", "1"),
    ),
    "inherited test": (
        {
            "tests/test_base.py": "class Base:\n    def test_it(self):\n        assert self.value() == 6\n",
            "tests/test_x.py": """
                from test_base import Base
                from pkg import core

                class TestX(Base):
                    def value(self):
                        return core.unused(2, 3)
                """,
        },
        ("tests/test_base.py", "== 6", "!= 0"),
    ),
    "test file by another name": (
        {"pytest.ini": "[pytest]\npython_files = check_*.py test_*.py", "checks/check_x.py": CHECK},
        ("checks/check_x.py", "== 6", "!= 0"),
    ),
    "doctest": (
        {
            "pytest.ini": "[pytest]\naddopts = --doctest-modules",
            "pkg/guide.py": '"""\n>>> from pkg import core\n>>> core.unused(2, 3) == 6\nTrue\n"""',
        },
        ("pkg/guide.py", "== 6", "!= 0"),
    ),
    "deselected by a setting": (
        {"pytest.ini": "[pytest]\naddopts = -q", "tests/test_x.py": CHECK},
        ("pytest.ini", "-q", "--ignore=tests/test_x.py"),
    ),
}


@pytest.mark.parametrize("kind", WEAKENED)
def test_since_takes_code_whose_test_was_weakened_from_afar(project, kind):
    files, edit = WEAKENED[kind]
    project.write(ADD | files).commit()
    project.replace(*edit)
    verdicts = by_line(project.run("--since=HEAD", "--mutate=pkg/core.py"))
    assert list(verdicts) == [10] and verdicts[10] & {"Survived", "NoCoverage"}


def test_since_works_below_pytests_root(project):
    project.write({f"lib/{name}": text for name, text in {**ADD, "tests/test_x.py": CHECK}.items()})
    project.write({"pytest.ini": "[pytest]"}).commit()
    project.root /= "lib"
    (project.root / "tests/test_x.py").unlink()
    assert by_line(project.run("--since=HEAD")) == {10: {"NoCoverage"}}


def test_since_takes_only_what_a_new_test_covers(branch):
    branch.write({"tests/test_new.py": CHECK, "README.md": "Text."})
    assert by_line(branch.run("--since=main")) == {10: {"Killed"}}
