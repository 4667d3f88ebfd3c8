"""A verdict is reused only while all that it rests on is unchanged."""

import signal

import pytest

from harness.interpreters import make_interpreter, site_packages
from harness.projects import ADD, ADD_VERDICTS, by_id, by_line, wait_until

FILES = {
    "pkg/__init__.py": "",
    "pkg/callee.py": "def finish(value):\n    return value\n",
    "pkg/settings.py": "IS_STRICT = True\n",
    "pkg/core.py": """
        from pkg import callee


        def add(a, b):
            return callee.finish(a + b)


        def unchecked(a, b):
            return a - b
        """,
    "pkg/other.py": "def double(a):\n    return a + a\n",
    "tests/conftest.py": "import pytest\n\n@pytest.fixture\ndef b():\n    return 3\n",
    "tests/factor.txt": "1",
    "tests/test_core.py": """
        import os, pathlib
        from pkg import core, settings


        def test_add(b):
            b *= int(pathlib.Path("tests/factor.txt").read_text()) * int(os.environ.get("FACTOR", 1))
            b *= settings.IS_STRICT
            assert core.add(2, b) == 2 + b


        def test_unchecked():
            core.unchecked(2, 3)
        """,
    "tests/test_other.py": "from pkg import other\n\ndef test_double():\n    assert other.double(3) == 6\n",
}
MUTATE = ("--mutate=pkg/core.py", "--mutate=pkg/other.py")


def reused(report, path):
    return {mutant.reused for mutant in report.files[path].mutants}


def test_unchanged_rerun_starts_no_test(project, tmp_path):
    log = tmp_path / "log"
    first = project.write({**ADD, "conftest.py": f"open({str(log)!r}, 'a').write('x')"}).run()
    log.unlink()
    second = project.write({"README.md": "Prose changes nothing."}).run()
    assert not log.exists()
    assert by_id(second) == by_id(first) and second.tests == first.tests
    assert (reused(first, "pkg/core.py"), reused(second, "pkg/core.py")) == ({False}, {True})
    assert reused(project.run("--no-cache"), "pkg/core.py") == {False}


@pytest.mark.parametrize(
    ("name", "old", "new", "spares_others"),
    [
        ("pkg/callee.py", "return value", "return 5", True),
        ("tests/test_core.py", "assert core.add(2, b) == 2 + b", "core.add(2, b)", True),
        ("tests/factor.txt", "1", "0", True),
        ("tests/conftest.py", "return 3", "return 0", False),
        ("pkg/settings.py", "True", "False", False),
    ],
)
def test_kill_is_not_reused_after_an_edit_that_undoes_it(project, name, old, new, spares_others):
    assert by_line(project.write(FILES).run(*MUTATE))[5] == {"Killed"}
    project.replace(name, old, new)
    report = project.run(*MUTATE)
    assert "Survived" in by_line(report)[5]
    assert reused(report, "pkg/other.py") == {spares_others}


def test_added_test_kills_a_saved_survivor(project):
    project.write(ADD).run()
    test = (
        "from pkg import core\n\ndef test_new():\n    assert core.unchecked(2, 3) + core.unused(2, 3) == 5\n"
    )
    report = project.write({"tests/test_new.py": test}).run()
    assert by_line(report) == {2: {"Killed"}, 6: {"Killed"}, 10: {"Killed"}}
    assert {mutant.start.line for _, mutant in report.mutants() if mutant.reused} == {2}


def test_deleted_test_takes_its_kills_along(project):
    project.write(FILES).run(*MUTATE)
    (project.root / "tests/test_other.py").unlink()
    assert by_line(project.run(*MUTATE), "pkg/other.py") == {2: {"NoCoverage"}}


def test_variable_that_a_test_reads_counts(project):
    project.write(FILES).run(*MUTATE)
    project.environment["UNRELATED"] = "1"
    assert reused(project.run(*MUTATE), "pkg/core.py") == {True}
    project.environment["FACTOR"] = "0"
    assert "Survived" in by_line(project.run(*MUTATE))[5]


def test_packages_interpreter_and_settings_count(project, tmp_path):
    project.write(ADD).run()
    project.python = make_interpreter(tmp_path / "venv")
    assert reused(project.run(), "pkg/core.py") == {False}
    (site_packages(project.python) / "extra-1.0.dist-info").mkdir()
    assert reused(project.run(), "pkg/core.py") == {False}
    assert reused(project.run("--seed=1"), "pkg/core.py") == {False}
    assert by_line(project.run("--", "-k", "unchecked"))[2] == {"NoCoverage"}


def test_damaged_cache_costs_only_time(project):
    project.write(ADD).run()
    (project.root / ".mutascope/cache.db").write_bytes(b"not a database" * 100)
    assert by_line(project.run()) == ADD_VERDICTS


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_interrupted_run_resumes(project, tmp_path, number):
    gate = tmp_path / "gate"
    test = f"""
        import os, time
        from pkg import core

        def test_waits_once():
            if core.unused(2, 3) != 6 and not os.path.exists({str(gate)!r}):
                os.mkdir({str(gate)!r})
                time.sleep(600)
        """
    project.write({**ADD, "tests/test_z.py": test})
    with project.start(*project.run_arguments("--jobs=1", "--timeout=600")) as engine:
        wait_until(gate.exists)
        engine.send_signal(number)
        engine.communicate()
    if number == signal.SIGINT:
        partial = project.last_report()
        assert engine.returncode == 130 and not partial.complete
        assert by_line(partial) == {**ADD_VERDICTS, 10: {"Pending"}}
    report = project.run("--timeout=600")
    assert report.complete and by_line(report) == {**ADD_VERDICTS, 10: {"Survived"}}
    assert {mutant.start.line for _, mutant in report.mutants() if mutant.reused} == {2, 6}
