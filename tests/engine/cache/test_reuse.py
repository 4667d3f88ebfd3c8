"""A verdict is reused only while everything that it depends on is unchanged."""

import contextlib
import signal
import sqlite3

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
        assert by_line(partial)[10] == {"Pending"}
    report = project.run("--timeout=600")
    assert report.complete and by_line(report) == {**ADD_VERDICTS, 10: {"Survived"}}
    reused = [mutant for _, mutant in report.mutants() if mutant.reused]
    assert {mutant.start.line for mutant in reused} == {2, 6}
    if number == signal.SIGINT:
        judged = {mutant.id for _, mutant in partial.mutants() if mutant.status != "Pending"}
        assert {mutant.id for mutant in reused} == judged


def scaled_by(expression, preamble=""):
    """A test whose strength depends on a number: with 0 it cannot tell `+` from `-`."""
    lines = ["import linecache, os, pathlib, pkgutil, pytest", "from pkg import core", preamble]
    return "\n".join(
        [*lines, "def test_add():", f"    b = int({expression})", "    assert core.add(2, b) == 2 + b"]
    )


@pytest.mark.parametrize(
    "expression", ["pkgutil.get_data('pkg', 'b.txt')", "linecache.getline(os.path.abspath('pkg/b.txt'), 1)"]
)
def test_data_counts_however_it_is_read(project, expression):
    project.write({**ADD, "pkg/b.txt": "3", "tests/test_core.py": scaled_by(expression)})
    assert by_line(project.run())[2] == {"Killed"}
    assert "Survived" in by_line(project.write({"pkg/b.txt": "0"}).run())[2]


@pytest.mark.parametrize("name", ["data/b.db", ".fixtures/b.db", "b.txt", "../b.db"])
def test_data_that_only_native_code_reads_counts(project, name):
    (path := project.root / name).parent.mkdir(exist_ok=True)
    literal = repr(str(path.resolve()) if name.startswith("..") else name)
    opened = f"__import__('sqlite3').connect('file:' + {literal} + '?mode=ro', uri=True)"
    expression = f"{opened}.execute('PRAGMA user_version').fetchone()[0]"
    project.write(
        {
            **ADD,
            ".gitignore": "data",
            "data/big": bytes(9_000_000),
            "tests/test_core.py": scaled_by(expression),
        }
    )
    project.commit()
    for version, status in ((3, "Killed"), (0, "Survived")):
        with contextlib.closing(sqlite3.connect(path)) as database:
            database.execute(f"PRAGMA user_version = {version}")
        assert project.run().files["pkg/core.py"].mutants[1].status == status


def test_function_that_only_the_mutant_reaches_counts(project):
    core = """
        import importlib

        def scale(n):
            name = "pkg.small" if n < 10 else "pkg.large"
            return getattr(importlib.import_module(name), "sc" + "ale")(n)
        """
    files = {
        "pkg/core.py": core,
        "pkg/small.py": "def scale(n):\n    return n\n",
        "pkg/large.py": "def scale(n):\n    return 0\n",
        "tests/test_core.py": "from pkg import core, large, small\ndef test_a(): assert core.scale(3) == 3",
    }

    def status():
        report = project.run("--mutate=pkg/core.py", "--operator=condition")
        return next(each.status for _, each in report.mutants() if each.replacement == "False")

    project.write(ADD | files)
    assert status() == "Killed"
    project.replace("pkg/large.py", "return 0", "return n")
    assert status() == "Survived"


@pytest.mark.parametrize("check", ["os.path.exists({!r})", "pathlib.Path({!r}).is_file()"])
@pytest.mark.parametrize("is_inside", [True, False])
def test_file_whose_absence_skipped_a_test_counts(project, tmp_path, check, is_inside):
    name = "vocabulary.txt" if is_inside else str(tmp_path / "weights.bin")
    skip = f"@pytest.mark.skipif(not {check.format(name)}, reason='no data')"
    project.write({**ADD, "tests/test_core.py": scaled_by(3, skip), "tests/test_b.py": "def test_b(): pass"})
    assert by_line(project.run())[2] == {"NoCoverage"}
    assert by_line(project.write({name: ""}).run())[2] == {"Killed"}


def test_variable_found_by_a_search_counts(project):
    expression = "sum(name.startswith('APP_') for name, _ in os.environ.items())"
    assert "Survived" in by_line(project.write({**ADD, "tests/test_core.py": scaled_by(expression)}).run())[2]
    project.environment["APP_STRICT"] = "1"
    assert by_line(project.run())[2] == {"Killed"}


def test_new_doctest_file_counts(project):
    project.write({**ADD, "pytest.ini": "[pytest]\naddopts = --doctest-glob=*.md"}).run()
    project.write({"README.md": ">>> from pkg import core\n>>> core.unchecked(2, 3)\n-1\n"})
    assert by_line(project.run())[6] == {"Killed"}


def test_callee_of_an_inherited_fixture_counts_in_a_large_suite(project):
    conftest = """
        import pytest
        from pkg import data

        @pytest.fixture(scope="session")
        def b():
            return data.make()
        """
    test = "from pkg import core\n\ndef test_add(b):\n    assert core.add(2, b) == 2 + b\n"
    many = "import pytest\n\n@pytest.mark.parametrize('n', range(1000))\ndef test_many(n): pass\n"
    files = {
        "tests/conftest.py": conftest,
        "tests/test_a.py": "def test_builds(b): pass",
        "tests/test_z.py": many,
    }
    project.write({**ADD, **files, "tests/test_core.py": test, "pkg/data.py": "def make():\n    return 3\n"})
    assert by_line(project.run("--mutate=pkg/core.py"))[2] == {"Killed"}
    project.replace("pkg/data.py", "3", "0")
    assert "Survived" in by_line(project.run("--mutate=pkg/core.py"))[2]
