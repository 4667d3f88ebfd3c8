"""A suite with several files runs in parts, and the test map rules out the files that cannot matter."""

import json

import pytest

from harness.projects import by_id, by_line, set_aside, wait_until


def events(project, *arguments):
    path = project.temp / "events.jsonl"
    report = project.run(f"--events={path}", *arguments)
    return report, [json.loads(line) for line in path.read_text().splitlines()]


def verdicts(found):
    return [(each["status"], each["final"]) for each in found if each["event"] == "verdict"]


def add_indirect_test(project, body, definitions=""):
    """Adds a test that reaches the core only through another module, so that no name gives it away."""
    wrapper = f"from pkg.core import *\n\n{definitions}\n\ndef triple(x):\n    return {body}\n"
    test = "from pkg import report\n\n\ndef test_it():\n    assert report.triple(20) == {}\n"
    expected = 60 if "scale" in body else 10
    project.write({"pkg/report.py": wrapper, "tests/test_report.py": test.format(expected)}).commit()


def test_the_rest_never_runs_if_everything_is_killed(large):
    large.replace("pkg/core.py", "a + b", "b + a")
    report, found = events(large, "--since=HEAD")
    assert found[0] == {"event": "plan", "mutants": 2}
    assert verdicts(found) == [("Killed", True)] * 2
    assert (large.slow_runs(), report.complete, report.uncommitted) == (0, True, True)
    assert "2 mutants, and about 4 tests in 2 files" in large.output


def test_a_survivor_is_provisional_until_the_map_rules_out_the_rest(large):
    large.replace("pkg/core.py", "x * 3", "3 * x")
    report, found = events(large, "--since=HEAD")
    count = found[0]["mutants"]
    assert verdicts(found) == [("Survived", False)] * count + [("Survived", True)] * count
    assert (by_line(report), large.slow_runs()) == ({9: {"Survived"}}, 1)
    assert {mutant.cause for _, mutant in report.mutants()} == {"no-assertion"}

    large.run("--since=HEAD")
    assert "without mutants" not in large.output

    large.replace("pkg/core.py", "3 * x", "x + x + x\n\n\ndef unused(x):\n    return x - 1")
    report, found = events(large, "--since=HEAD")
    assert set(verdicts(found)) == {("Survived", True), ("NoCoverage", True)}
    assert large.slow_runs() == 1


def test_an_unlikely_test_kills_a_provisional_survivor(large):
    add_indirect_test(large, "scale(x)")
    report, found = events(large, "--mutate=pkg/core.py::scale")
    assert verdicts(found)[0] == ("Survived", False)
    assert (by_line(report), large.slow_runs()) == ({9: {"Killed"}}, 1)
    assert {mutant.killed_by[0] for _, mutant in report.mutants()} == {"tests/test_report.py::test_it"}


def test_a_constant_meets_the_files_that_use_it_and_no_others(large):
    add_indirect_test(large, "capped(x)")
    report = large.run("--mutate=pkg/core.py:1")
    assert (by_line(report), large.slow_runs()) == ({1: {"Killed"}}, 1)


def test_an_edit_elsewhere_that_leads_a_test_to_the_mutant_is_seen(large):
    add_indirect_test(large, "capped(x)")
    assert by_line(large.run("--mutate=pkg/core.py::scale")) == {9: {"Survived"}}
    large.replace("pkg/report.py", "capped(x)", "scale(x) - 50")
    assert by_line(large.run("--mutate=pkg/core.py::scale")) == {9: {"Killed"}}
    assert large.slow_runs() == 1


def test_a_stopped_run_stores_provisional_survivors_as_pending(large):
    large.replace("tests/test_slow.py", "time.sleep(", "time.sleep(600 + ")
    with large.start(*large.run_arguments("--mutate=pkg/core.py::scale", "--fail-under=0")) as process:
        wait_until(large.slow_runs)
        process.terminate()
        output = "".join(process.communicate(timeout=60))
    report = large.last_report()
    assert (by_line(report), report.complete) == ({9: {"Pending"}}, False)
    assert "Survived (provisional)" in output
    assert "left without a verdict" in output
    large.replace("tests/test_slow.py", "600 + ", "")
    assert not any(mutant.reused for _, mutant in large.run("--mutate=pkg/core.py::scale").mutants())


def test_a_mutant_that_changes_a_library_s_setting_meets_the_whole_suite(large):
    core = "import decimal\n\n\ndef scale(x):\n    decimal.getcontext().prec = x * 3\n"
    test = "import decimal\n\n\ndef test_later():\n    assert decimal.getcontext().prec in (6, 28)\n"
    first = "from pkg import core\n\n\ndef test_scale():\n    core.scale(2)\n"
    large.write({"pkg/core.py": core, "tests/test_core.py": first, "tests/test_later.py": test})
    assert by_line(large.run("--mutate=pkg/core.py:5", "--operator=number")) == {5: {"Killed"}}


def test_a_file_that_needs_another_to_be_collected_is_not_set_aside(large):
    large.write(
        {
            "helpers/expected.py": "SIX = 6\n",
            "tests/test_a.py": "import sys\n\nsys.path.append('helpers')\n\n\ndef test_a():\n    pass\n",
            "tests/test_core.py": """
                from expected import SIX

                from pkg import core


                def test_scale():
                    assert core.scale(2) == SIX
                """,
        }
    )
    report = large.run("--mutate=pkg/core.py::scale")
    assert (by_line(report), set_aside(report)) == ({9: {"Killed"}}, [])


def test_a_file_that_cannot_be_collected_is_set_aside_and_survivors_name_it(large):
    test = (
        "import absent_package\n\nfrom pkg import core\n\n\ndef test_it():\n    assert core.scale(1) == 3\n"
    )
    large.write({"tests/test_extra.py": test}).commit()
    large.replace("pkg/core.py", "x * 3", "3 * x")
    report = large.run("--since=HEAD")
    (finding,) = set_aside(report)
    assert (finding.test, "absent_package" in finding.message) == ("tests/test_extra.py", True)
    reasons = {mutant.reason for _, mutant in report.mutants()}
    assert reasons == {"tests/test_extra.py cannot be collected, and may cover this code."}


@pytest.mark.parametrize("broken", ["tests/test_core.py", "tests/test_report.py"])
def test_a_file_that_the_change_breaks_is_an_error(large, broken):
    add_indirect_test(large, "capped(x)")
    (large.root / broken).write_text("from pkg.core import add\n" + (large.root / broken).read_text())
    large.commit()
    large.replace("pkg/core.py", "def add(", "def plus(")
    large.replace("pkg/core.py", "x * 3", "3 * x")
    for _ in range(2):  # the second run finds the error in the map
        large.run("--since=HEAD", code=3)
        assert f"Since the change, pytest cannot collect {broken}" in large.output


def test_a_changed_test_selects_its_mutants_without_the_rest_of_the_suite(large):
    large.replace("tests/test_core.py", "core.scale(2)", "assert core.scale(2) == 6")
    report, found = events(large, "--since=HEAD")
    assert (by_line(report), large.slow_runs()) == ({9: {"Killed"}}, 0)
    assert [each["mutants"] for each in found if each["event"] == "plan"] == [len(by_id(report))]


def test_changed_data_selects_the_mutants_of_the_tests_that_read_it(large):
    large.replace(
        "tests/test_core.py", "core.scale(2)", "assert core.scale(2) == float(open('six.txt').read())"
    )
    large.write({"six.txt": "6"}).commit()
    large.write({"six.txt": "6.0"})
    assert (by_line(large.run("--since=HEAD")), large.slow_runs()) == ({9: {"Killed"}}, 1)


def test_findings_on_unrelated_tests_stay_out_of_a_since_run(large):
    assert [each.rule for each in large.run("--mutate=pkg/core.py::add").findings] == ["no-assertion"]
    large.replace("pkg/core.py", "a + b", "b + a")
    assert large.run("--since=HEAD").findings == []


def test_only_the_tests_that_mention_the_function_go_first(large):
    others = "".join(f"\n\ndef test_other_{number}():\n    assert False\n" for number in range(10))
    (large.root / "tests/test_core.py").write_text((large.root / "tests/test_core.py").read_text() + others)
    report = large.run("--mutate=pkg/core.py::add")
    assert (by_line(report), report.tests) == ({5: {"Killed"}}, ["tests/test_core.py::test_add"])


def test_the_map_command_resumes_and_survives_a_move_of_the_project(large, tmp_path):
    command = "map", f"--python={large.python}"
    assert "Mapped 4 tests in 2 files" in large.command(*command)
    large.root = large.root.rename(tmp_path / "moved")
    large.replace("pkg/core.py", "a + b", "b + a")
    assert "Mapping 1 test file" in large.command(*command)
    assert large.slow_runs() == 1
    (large.root / ".mutascope/test-map.json").write_text('{"files": {"a": {"digest": 1}}}')
    assert "Mapping 2 test files" in large.command(*command)


def test_a_sample_judges_as_many_mutants_as_asked_and_estimates_the_rest(large):
    (large.root / "tests/test_slow.py").unlink()
    whole = by_id(large.run())
    drawn = []
    for seed in (0, 0, 1):
        report, found = events(large, "--sample=4", f"--seed={seed}")
        judged = {id: status for id, status in by_id(report).items() if status != "Pending"}
        assert (len(judged), found[0]["mutants"], report.engine["sample"]) == (4, 4, 4)
        assert judged.items() <= whole.items()
        assert report.estimate.low < report.estimate.high
        drawn.append(judged.keys())
    assert drawn[0] == drawn[1] != drawn[2]
    assert large.run("--sample=1000").complete


def test_a_test_that_failed_when_it_was_mapped_counts_once_it_passes(large):
    add_indirect_test(large, "scale(x)")
    down = large.temp / "down"
    # The probe does not see `os.access`, so the map cannot know why the test fails.
    large.replace(
        "tests/test_report.py",
        "():\n",
        f"():\n    assert not __import__('os').access({str(down.parent)!r} + '/down', 0)\n",
    )
    down.touch()
    for _ in range(2):
        assert by_line(large.run("--mutate=pkg/core.py::scale")) == {9: {"Survived"}}
    down.unlink()
    assert by_line(large.run("--mutate=pkg/core.py::scale")) == {9: {"Killed"}}
    assert large.slow_runs() == 1


@pytest.mark.parametrize(
    "line", ["from pkg import price", "price = __import__('pytest').importorskip('pkg.price')"]
)
def test_a_file_that_waits_for_a_module_is_mapped_again_once_that_exists(large, line):
    large.write({"tests/test_zz.py": f"{line}\n\n\ndef test_it():\n    assert price.of(2) == 6\n"})
    assert by_line(large.run("--mutate=pkg/core.py::scale")) == {9: {"Survived"}}
    large.write({"pkg/price.py": "from pkg.core import scale as of\n"})
    report = large.run("--mutate=pkg/core.py::scale")
    assert by_line(report) == {9: {"Killed"}}
    assert not set_aside(report)


def test_a_doctest_file_and_a_script_block_are_not_ruled_out(large):
    script = (
        "import runpy\n\n\ndef test_it(capsys):\n    runpy.run_module('pkg.' + 'tool', run_name='__main__')\n"
    )
    large.write(
        {
            "guide.rst": ">>> from pkg.core import LIMIT\n>>> LIMIT\n10\n",
            "pkg/tool.py": "if __name__ == '__main__':\n    print(1 + 2)\n",
            "tests/test_zz.py": f"{script}    assert capsys.readouterr().out == '3\\n'\n",
            "tests/test_tool.py": "def test_import():\n    import pkg.tool\n",
        }
    )
    report = large.run("--mutate=pkg/core.py:1", "--mutate=pkg/tool.py:2", "--", "--doctest-glob=*.rst")
    assert (by_line(report), by_line(report, "pkg/tool.py")) == ({1: {"Killed"}}, {2: {"Killed"}})
    assert large.slow_runs() == 1


def test_code_that_no_test_file_is_about_is_uncovered(large):
    large.write({"pkg/lonely.py": "def alone(x):\n    return x + 1\n"})
    report = large.run("--mutate=pkg/lonely.py")
    assert (by_line(report, "pkg/lonely.py"), large.slow_runs()) == ({2: {"NoCoverage"}}, 1)
    assert {mutant.cause for _, mutant in report.mutants()} == {"not-covered"}


def test_a_changed_file_that_no_code_names_needs_no_map(large):
    large.write({".gitignore": "build/\n", ".github/ci.yml": "on: push\n"})
    large.replace("pkg/core.py", "a + b", "b + a")
    assert (by_line(large.run("--since=HEAD")), large.slow_runs()) == ({5: {"Killed"}}, 0)


def test_what_a_conftest_runs_and_reads_counts_for_every_file_that_is_mapped_in_its_fork(large):
    large.write({"conftest.py": "from pkg import core\n\nSIX = core.scale(int(open('two.txt').read()))\n"})
    large.write({"two.txt": "2", "tests/test_more.py": "def test_more():\n    pass\n"})
    command = "map", f"--python={large.python}"
    large.command(*command)
    entries = json.loads((large.root / ".mutascope/test-map.json").read_text())["files"]
    assert {path: each["functions"]["pkg/core.py"] for path, each in entries.items()} == {
        "tests/test_core.py": ["add", "capped", "scale"],
        "tests/test_more.py": ["scale"],
        "tests/test_slow.py": ["scale"],
    }
    large.write({"two.txt": "3"})
    assert "Mapping 3 test files" in large.command(*command)
