"""Tests `run`, `list`, `show` and `apply` from the command line."""

import json
import os
import pty
import re

from harness.projects import ADD, ADD_VERDICTS, by_id, by_line
from mutascope.report import folder
from mutascope.report.document import read_report


def ids_by_line(report):
    return {mutant.start.line: mutant.id for _, mutant in report.mutants() if mutant.operator == "arithmetic"}


def test_piped_run_prints_plain_lines_and_a_table(project):
    project.write(ADD).commit()
    project.run()
    assert (
        "\x1b" not in project.output
        and "6/6 mutants, 4 survivors, of which 2 are not covered" in project.output
    )
    assert re.search(r"pkg/core.py +4 +2 +2 +33.3%", project.output)
    assert re.search(r"File +Survivors +Not covered +Killed +Score", project.output)
    assert "4 survivors, of which 2 are not covered. 2 killed." in project.output
    assert project.output.count("A mutant is a copy of the code") == 1
    assert project.git("status", "--porcelain") == ""


def test_terminal_shows_a_bar_with_the_time_left(project):
    """The last mutants never end, so the bar stays until it has been seen."""
    test = """
        import threading
        from pkg import core

        def test_held():
            if core.unused(2, 3) != 6:
                threading.Event().wait()
        """
    project.write({**ADD, "tests/test_held.py": test}).environment["TERM"] = "xterm"
    ours, theirs = pty.openpty()
    with (
        project.start(*project.run_arguments("--jobs=1", "--timeout=5m"), stderr=theirs) as engine,
        open(ours, "rb", 0) as screen,
    ):
        os.close(theirs)
        shown = b""
        while not re.search(rb"mutants, \d survivors?.*, about [\d.]+ (min \d+ )?s left", shown):
            shown += screen.read(4096)
        assert "━" in shown.decode(errors="replace")
        engine.terminate()


def test_report_flag_is_relative_to_the_working_directory(project, tmp_path):
    project.write(ADD).command(*project.run_arguments("project", "--report=out/r.json"), cwd=tmp_path)
    assert json.loads((tmp_path / "out/r.json").read_text()) == project.last_document()


def test_settings_file_stands_in_for_flags(project):
    settings = '[tool.mutascope]\nmutate = ["pkg/core.py"]\nfail-under = 60\npytest-args = ["-k", "add"]\n'
    report = project.write({**ADD, "pyproject.toml": settings}).run(code=1)
    assert by_line(report)[6] == {"NoCoverage"} and list(report.files) == ["pkg/core.py"]


def test_list_runs_no_test_and_gives_the_ids_of_a_run(project, tmp_path):
    project.write({**ADD, "conftest.py": "raise SystemExit"})
    output = project.command("list", f"--report={tmp_path / 'list.json'}")
    listed = by_id(read_report(tmp_path / "list.json"))
    assert set(listed.values()) == {"Pending"} and not folder.run_paths(project.root)
    assert "pkg/core.py:2  arithmetic  + -> -" in output
    (project.root / "conftest.py").unlink()
    assert by_id(project.run()).keys() == listed.keys()


def test_show_prints_the_diff_and_the_tests(project):
    ids = ids_by_line(project.write(ADD).run())
    survivor = project.command("show", ids[6][:7])
    assert "-    return a - b\n+    return a + b\n" in survivor
    assert "tests/test_core.py::test_unchecked" in survivor
    assert "Killed by tests/test_core.py::test_add" in project.command("show", ids[2])
    assert "No test runs this code" in project.command("show", ids[10])


def test_retest_shows_pytests_output_and_uses_the_runs_interpreter(project):
    ids = ids_by_line(project.write(ADD).run())
    output = project.command("run", "--id", ids[2])
    report = project.last_report()
    assert "assert -1 == 5" in output and "1 failed" in output
    assert by_id(report) == {ids[2]: "Killed"} and report.engine["python"] == str(project.python)


def test_apply_changes_only_the_mutants_bytes(project):
    original = "\ufeff# é\r\ndef add(a, b):\r\n\treturn a + b\r\n\r\n".encode()
    test = "from pkg import core\n\ndef test_add():\n    core.add(1, 2)\n"
    ids = ids_by_line(project.write({**ADD, "pkg/core.py": original, "tests/test_core.py": test}).run())
    project.write({"pkg/core.py": original + b"LATER = None\r\n"}).command("apply", ids[3])
    assert (project.root / "pkg/core.py").read_bytes() == original.replace(b"+", b"-") + b"LATER = None\r\n"
    assert "has no mutant" in project.command("apply", ids[3], code=2)


def test_file_that_does_not_parse_is_named_and_skipped(project):
    report = project.write({**ADD, "pkg/old.py": "print 'hello'\n"}).run()
    assert "Skipped pkg/old.py: line 1" in project.output
    assert by_line(report) == ADD_VERDICTS and list(report.skipped_files) == ["pkg/old.py"]
