"""What a review needs of a run: the change, the base branch's settings, and the base's counterparts."""

import pytest

from harness.projects import ADD, by_line
from mutascope.engine.project.base_settings import load_from
from mutascope.errors import BadInput
from mutascope.report.comparison import compare
from mutascope.report.sections.delta import Delta, spans

SUITE = '[golden.{0}]\ndata = "{0}.json"\ntarget = "pkg.core:add"\natol = {1}\n'


def test_a_base_tests_only_the_counterparts_of_survivors_also_in_a_renamed_file(project, tmp_path):
    project.write(ADD).commit()
    project.git("checkout", "-qb", "topic")
    project.git("mv", "pkg/core.py", "pkg/moved.py")
    project.replace("tests/test_core.py", "import core", "import moved as core")
    project.replace("tests/test_core.py", "assert core.add(2, 3) == 5", "core.add(2, 3)")
    project.replace("pkg/moved.py", "a * b", "a * b * 2  # Pragma: no mutate\n\n\ndef new(a):\n    return -a")
    project.write({"mutascope.toml": 'skip-operator = ["general"]'}).commit()
    head = project.run("--since=main", "--settings-from=main", f"--report={tmp_path}/head.json")
    delta = head.changes
    assert (delta.base, delta.renamed) == (project.git("rev-parse", "main"), {"pkg/moved.py": "pkg/core.py"})
    assert delta.lines == {"pkg/moved.py": [(10, 14)], "tests/test_core.py": [(1, 1), (5, 5)]}
    assert ([each.line for each in delta.pragmas], delta.overruled) == ([10], ["skip-operator"])

    project.git("checkout", "-q", "main")
    base = project.run(f"--for={tmp_path}/head.json")
    assert by_line(base) == {2: {"Killed"}, 6: {"Survived"}}
    (file,) = compare(base, head).files
    changes = {(each.head.start.line, each.change) for each in file.entries}
    assert changes == {(2, "regressed"), (6, "unchanged"), (14, "new")}
    head.commit = "another"
    assert not compare(base, head).counts["new"]


def test_a_deletion_alone_still_runs_the_golden_cases(project):
    core = "def add(a, b):\n    a += b\n    return a\n"
    cases = '[{"a": 1, "b": 2, "expected": 3}]'
    test = "def test_nothing():\n    assert True\n"
    files = {"pkg/core.py": core, "tests/test_core.py": test, "sum.json": cases}
    project.write({**ADD, **files, "mutascope.toml": SUITE.format("sum", 0)}).commit()
    project.replace("pkg/core.py", "    a += b\n", "")
    report = project.run("--since=main", code=1)
    assert [case["status"] for case in report.golden] == ["failed"] and not report.counts
    assert report.changes.lines == {"pkg/core.py": []}


def test_a_change_may_add_a_suite_or_delete_its_data_but_loosens_nothing(project):
    settings = 'mutate = ["pkg/core.py", "pkg/gone.py"]\nsetup = "make"\n'
    suites = SUITE.format("kept", 0.1) + SUITE.format("gone", 0.1)
    project.write({**ADD, "mutascope.toml": (settings + suites).encode("utf-16"), "kept.json": "[]"}).commit()
    project.git("checkout", "-qb", "topic")
    project.git("checkout", "-q", "main")
    project.write({"mutascope.toml": "seed = 7\n" + settings + suites}).commit()
    project.git("checkout", "-q", "topic")
    project.write({"mutascope.toml": 'mutate = "none"\n' + SUITE.format("kept", 9) + SUITE.format("new", 9)})
    found = load_from(project.root, "main", {"jobs": 3})
    assert (found.mutate, found.setup, found.seed, found.jobs) == (("pkg/core.py",), ("make",), 7, 3)
    assert {name: suite["atol"] for name, suite in found.golden.items()} == {"kept": 0.1, "new": 9}
    assert found.overruled == ("golden", "mutate", "setup")


def test_moving_code_or_data_takes_neither_out_of_the_bases_settings(project):
    settings = 'mutate = ["pkg", "extra"]\n' + SUITE.format("sum", 0.1)
    project.write({**ADD, "extra/a.py": "x = 1\n", "mutascope.toml": settings, "sum.json": "[]"}).commit()
    project.git("checkout", "-qb", "topic")
    project.git("mv", "extra", "more")
    project.git("mv", "sum.json", "moved.json")
    project.write({"mutascope.toml": SUITE.format("sum", 9).replace("sum.json", "moved.json")}).commit()
    found = load_from(project.root, "main", {})
    assert found.mutate == ("pkg", "more/a.py")
    assert (found.golden["sum"]["data"], found.golden["sum"]["atol"]) == ("moved.json", 0.1)


def test_faulty_settings_are_refused_on_either_side(project):
    project.write({**ADD, "pyproject.toml": "[tool.mutascope]\nseeds = 0\n"}).commit()
    project.write({"mutascope.toml": ""})
    with pytest.raises(BadInput, match=r"pyproject\.toml at main: seeds"):
        load_from(project.root, "main", {})
    with pytest.raises(BadInput, match="knows no commit '--all'"):
        load_from(project.root, "--all", {})
    project.write({"mutascope.toml": "mutat = 1"})
    with pytest.raises(BadInput, match=r"mutascope\.toml: unknown setting"):
        load_from(project.root, "main", {})


def test_lines_are_stored_as_spans():
    assert spans([7, 1, 2, 3, 2, 9, 10]) == [(1, 3), (7, 7), (9, 10)]
    for lines in ([1], [[0, 1]], [[1, "2"]], 3):
        with pytest.raises(ValueError, match=r"^'lines.*' (should be|is out of range)"):
            Delta.of({"lines": {"a.py": lines}})
