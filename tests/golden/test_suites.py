"""Tests golden suites under `mutascope golden`, under plain pytest, and as tests that kill mutants."""

import subprocess
import sys

import pytest

from harness.interpreters import find_python
from harness.projects import ADD, by_line

SUITE = {
    **ADD,
    "mutascope.toml": """
        [golden.minus]
        data = "data/cases.yaml"
        target = "pkg.core:unchecked"
        devices = ["cpu", "cuda"]
        tolerances = [{case = "loose", device = "cpu", atol = 0.1}]
        """,
    "data/cases.yaml": "- {a: 3, b: 2, expected: 1}\n- {_id: loose, a: 1e0, b: 0.5, expected: 0.55}\n",
    "pytest.ini": "[pytest]\ntestpaths = tests\naddopts = --strict-markers",
}
TARGET = """
    import os, time

    def answer(x):
        if x == "crash":
            os.abort()
        if x == "hang":
            time.sleep(600)
        return {"other": object()} if x == "missing" else {"y": 1 / x}
    """


def golden(project, *arguments, code=0):
    project.output = project.command("golden", f"--python={project.python}", *arguments, code=code)
    return project.last_report().golden if code < 2 else None


def plain_pytest(project, *arguments, code=0, **variables):
    environment = {name: value for name, value in project.environment.items() if name != "CI"} | variables
    environment |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", "-p", "mutascope", *arguments]
    done = subprocess.run(
        command, cwd=project.root, env=environment, capture_output=True, text=True, check=False
    )
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout


def test_a_data_file_that_pytest_only_passes_on_its_way_to_the_tests_runs(project):
    suite = '[golden.minus]\ndata = "cases.json"\ntarget = "pkg.core:unchecked"'
    project.write({**SUITE, "mutascope.toml": suite, "cases.json": '[{"a": 3, "b": 2, "expected": 0}]'})
    assert "1 failed, 2 passed" in plain_pytest(project, code=1)


def test_each_case_ends_by_itself_whatever_the_others_do(project):
    inputs = 2, 3, "crash", 0, "hang", "missing", 4
    cases = [{"x": x, "expected_y": 0.3333 if x == 3 else 0.5} for x in inputs]
    project.write({"target.py": TARGET, "cases.py": f"some = {cases}", "conftest.py": "raise SystemExit"})
    found = golden(project, "cases.py", "--target=target:answer", "--timeout=2", code=1)
    assert [case["status"] for case in found] == ["passed", "warned", *["failed"] * 5]
    messages = (
        "only to the digits",
        "SIGABRT",
        "ZeroDivisionError",
        "within 2.0 s",
        "y: missing",
        "y: expected 0.5, got 0.25",
    )
    assert all(message in case["message"] for message, case in zip(messages, found[1:], strict=True))
    assert "7 golden cases: 1 passed, 5 failed, 1 warned" in project.output and not project.leftovers()


def test_bad_input_names_file_and_line_and_stores_no_run(project):
    files = {
        "a.json": '[{"expected": 1}]',
        "a.py": "a = 1\nimport os",
        "broken.py": "a = 1\n\n1 / 0",
        "target.py": TARGET,
    }
    project.write(files)
    for arguments, message in {
        "a.py --target=target:answer": "a.py, line 2: `import os` is code",
        "a.json --target=broken:f": "broken.py, line 3: The target broken:f does not import: Zero",
        "a.json --target=target:anser": "Did you mean 'answer'",
        "a.json --target=target": "target should be MODULE:FUNCTION",
        "a.json --target=target:answer --ranks=2 --per-rank=expected": "too few levels",
        "a.json --target=target:answer --report=a.json": "names the data file",
    }.items():
        golden(project, *arguments.split(), code=2)
        assert message in project.output
    assert (
        not list(project.root.glob(".mutascope/runs/*"))
        and (project.root / "a.json").read_text() == files["a.json"]
    )


def test_a_suite_kills_mutants_in_an_interpreter_without_mutascope_or_yaml(project):
    report = project.write(SUITE).run()
    assert by_line(report)[6] == {"Killed"}
    assert {test for _, each in report.mutants() if each.start.line == 6 for test in each.killed_by} <= {
        "data/cases.yaml::minus[0-cpu]",
        "data/cases.yaml::minus[loose-cpu]",
    }
    assert [case["status"] for case in report.golden] == ["passed", "skipped"] * 2
    assert report.golden[2]["used"] == 0.5 and report.engine["testsWithoutGpu"] == 2
    assert project.run().golden == report.golden == golden(project)
    project.replace("data/cases.yaml", "expected: 1", "expected: 7")
    assert project.run(code=1).golden[0]["status"] == "failed" and "expected 7, got 1" in project.output


def test_plain_pytest_collects_a_suite_and_never_imports_its_data(project):
    project.write(SUITE)
    assert "4 passed, 2 skipped" in plain_pytest(project)
    assert "2 passed, 2 skipped, 2 deselected" in plain_pytest(project, "-m", "golden", ".")
    assert "2 passed in" in plain_pytest(project, "tests")
    project.replace("mutascope.toml", "cases.yaml", "test_cases.py")
    project.write({"data/test_cases.py": "cases = [{'_id': 'loose', 'a': 1, 'b': 1, 'expected': 0}]"})
    assert "1 passed in" in plain_pytest(project, "data/test_cases.py::minus[loose-cpu]")
    project.write({"data/test_cases.py": "open('ran', 'w')"})
    assert (
        "line 1: `open(" in plain_pytest(project, "data/test_cases.py", code=2)
        and not (project.root / "ran").exists()
    )


FIXTURE = {
    **ADD,
    "tests/test_core.py": """
        import pytest
        from pkg import core

        @pytest.mark.parametrize("n", [1, "A/b"])
        def test_values(golden, n):
            golden({"difference": [core.unchecked(3.0, 2)], "n": n})
            golden(core.add(1, 2), "sum")
        """,
}


def test_the_fixture_records_checks_and_updates_only_when_told(project):
    folder = project.write(FIXTURE).root / "tests/__goldens__/test_core"

    def files():
        return {path.name: path.read_text() for path in folder.glob("*")}

    assert "there is no golden" in plain_pytest(project, code=1, CI="true") and not files()
    assert plain_pytest(project).count("Recorded tests/__goldens__/test_core/test_values-") == 4
    recorded = files()
    assert '"difference": [1.0]' in recorded["test_values-1.json"] and "goldens =" not in plain_pytest(
        project, CI="1"
    )
    assert by_line(project.run("--", "--golden-update")) == {2: {"Killed"}, 6: {"Killed"}, 10: {"NoCoverage"}}

    project.replace("pkg/core.py", "a - b", "a - 2 * b")
    assert "difference[0]: expected 1.0, got -1.0" in plain_pytest(project, code=1)
    project.replace("tests/test_core.py", '"sum")', '"sum"); assert n == 1')
    assert files() == recorded
    said = plain_pytest(project, "--golden-update", code=1)
    assert "Updated tests/__goldens__/test_core/test_values-1.json\n  difference[0]: expected 1.0" in said
    assert [name for name, text in files().items() if text != recorded[name]] == ["test_values-1.json"]

    project.replace("tests/test_core.py", ', "A/b"', "")
    assert "Unused" not in plain_pytest(project, "-k", "values")
    assert plain_pytest(project).count("Unused: tests/__goldens__/test_core/test_values-a_b") == 2
    (folder / "test_values-1.json").write_text("{\n<<<<<<< HEAD\n")
    assert "test_values-1.json, line 2: it is not JSON" in golden(project, code=1)[0]["message"]
    assert (
        golden(project, "--update")[0]["change"] == "updated" and "No test reads the golden" in project.output
    )


def test_a_project_keeps_its_own_flag_and_fixture(project):
    conftest = "def pytest_addoption(parser): parser.addoption('--golden-update')"
    own = "import pytest\n@pytest.fixture\ndef golden(): return 'theirs'"
    project.write(
        {"conftest.py": conftest, "own.py": own, "test_a.py": "def test(golden): assert golden == 'theirs'"}
    )
    assert "1 passed" in plain_pytest(project, "-p", "own", "--golden-update=yes")


def test_since_takes_what_a_changed_python_data_file_covers(project):
    project.write(SUITE | {"data/cases.py": "a = [{'_id': 'loose', 'a': 3, 'b': 2, 'expected': 1}]"})
    project.replace("mutascope.toml", "cases.yaml", "cases.py")
    project.commit()
    project.replace("data/cases.py", "3, 'b': 2", "4, 'b': 3")
    assert by_line(project.run("--since=HEAD")) == {6: {"Killed"}}


@pytest.mark.parametrize(("version", "runner"), [("3.9", "pytest-7"), ("3.13", "pytest-8")])
def test_other_pythons_and_pytests(project, interpreter, version, runner):
    project.python = interpreter(runner, base=find_python(version))
    project.write(SUITE | FIXTURE)
    assert {case["status"] for case in golden(project, "--update")} == {"passed", "skipped", "warned"}
    assert {case["status"] for case in golden(project)} == {"passed", "skipped"}
