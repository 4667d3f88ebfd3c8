"""`mutascope fix` on projects without torch."""

import codecs
import re
import signal
import textwrap

import pytest

from harness.fixes import apply_and_rerun, fix, in_function, patch_of, remedies_for, touched
from harness.interpreters import find_python
from harness.projects import wait_until
from mutascope.report import folder
from mutascope.report.document import read_report
from mutascope.report.sections.remedies import CAVEAT

CORE = """
    import contextlib
    import enum
    import functools

    SUGGESTED = 500


    class Goal(enum.Enum):
        LOW = 1
        HIGH = 2


    class Point(tuple):
        def __new__(cls, x):
            return super().__new__(cls, (x, x + 1))


    def improves(new, best, goal=Goal.LOW):
        return new < best if goal is Goal.LOW else new > best


    def rare(x):
        return x + 1 if x is NotImplemented else x


    @functools.cache
    def unused(x):
        return x


    def area(width, height):
        return width * height + 1.0


    def nudged(x):
        return x + 0.001


    def blend(a, b, share=0.25):
        if share > 1:
            raise ValueError("The share is too large")
        return a + share * (b - a)


    def larger(a, b):
        return a if a > b else b


    def log(path, text):
        with open(path, "a") as file:
            return file.write(text * 2)


    def scaler(factor):
        return lambda x: x * factor


    def evens(count):
        for at in range(count):
            yield 2 * at


    class Meter:
        def __init__(self):
            self.total, self.count = 0.0, 0

        def add(self, value):
            self.total += value
            self.count += 1

        @property
        def mean(self):
            return self.total / self.count

        @contextlib.contextmanager
        def doubled(self):
            yield self
            self.total *= 2
"""
TESTS = """
    import math

    import pytest

    from pkg.core import Meter, Point, area, blend, evens, improves, larger, log, nudged, rare, scaler


    def test_area():
        math.isclose(area(2.0, 3.0), 7.0)


    def test_nudged():
        assert nudged(1.0) == pytest.approx(1.001, abs=0.1)


    def test_the_rest_runs():
        assert blend(1.0, 3.0) is not None
        assert larger(1, 2) == 2 and larger(2, 1) == 2
        assert scaler(3.0)(2.0) is not None
        assert len(list(evens(3))) == 3
        assert improves(1, 2) and rare(3) and Point(2)
        log("notes.txt", "ab")


    def test_meter():
        meter = Meter()
        meter.add(2.0)
        meter.add(5.0)
        with meter.doubled():
            pass
        assert meter.mean is not None
"""
SMALL = {
    "pkg/__init__.py": "",
    "pkg/core.py": "def area(width, height):\n    return width * height + 1\n",
    "tests/test_core.py": """
        from pkg.core import area


        def test_runs():
            assert area(2, 3) is not None
    """,
}
#: Its test holds no value, so it gets a new test and no added assertion.
LOOPING = SMALL | {
    "tests/test_core.py": """
        from pkg.core import area


        def test_runs():
            for height in [3]:
                assert area(2, height) is not None
    """
}


def test_patch_kills_what_it_claims_with_the_simplest_remedies(project):
    project.write({"pkg/__init__.py": "", "pkg/core.py": CORE, "tests/test_core.py": TESTS}).commit()
    project.run()
    before, found = project.snapshot(), fix(project)
    report = project.last_report()

    assert project.snapshot() == before and not project.leftovers()
    assert len(folder.run_paths(project.root)) == 1
    assert patch_of(project).read_text() == found.patch == found.patches["pkg/core.py"]
    assert touched(found.patch) == ["tests/test_core.py"]
    assert CAVEAT in found.patch and CAVEAT in project.output
    assert [(each.kind, each.code) for each in remedies_for(report, "area")] == [
        ("assert", "    assert math.isclose(area(2.0, 3.0), 7.0)\n")
    ]
    assert "tolerance" in {each.kind for each in remedies_for(report, "nudged")}
    assert any('raises(ValueError, match="The share' in each.code for each in remedies_for(report, "blend"))
    for name in ("scaler", "evens", "improves", "Point.__new__", "Meter.add", "Meter.mean", "Meter.doubled"):
        assert in_function(report, name, found.killed), name
        assert not in_function(report, name, found.left), name
    assert "import mutascope" not in found.patch and "from mutascope" not in found.patch

    (same,) = in_function(report, "larger", found.left)
    assert same.replacement == ">=" and not found.candidates and "quivalent" not in project.output
    assert re.match(
        r"No input found that changes a result\. Tried: \d+ calls, varying `a` and `b`\.", found.left[same.id]
    )
    assert found.left[same.id] in project.output
    assert "-" in {each.replacement for each in in_function(report, "rare", found.left)}
    assert not any(mutant.triage for _, mutant in report.mutants())
    assert found.skipped == {"log": "it writes files"}
    assert {found.left[each.id] for each in in_function(report, "log", found.left)} == {
        "The call of its function was skipped: it writes files."
    }
    apply_and_rerun(project, found)


def test_second_fix_from_the_same_run_repeats_no_test(project):
    project.write(LOOPING).commit()
    project.run("--", "tests")
    first = fix(project)
    project.git("apply", str(patch_of(project)))
    report = project.root.parent / "second.json"
    assert fix(project, "--report", report) == first  # The stored run keeps the fix that fits its code.
    second = read_report(report).fix
    assert first.killed and not second.remedies
    assert {second.left[id] for id in first.killed} == {
        "A test that was added after the run already kills it."
    }
    assert "No patch was written, and the file there is an older one." in project.output


def test_tests_join_the_file_that_the_arguments_name_and_keep_its_form(project):
    old = (
        textwrap.dedent(LOOPING["tests/test_core.py"]).lstrip()
        + '\n\nif __name__ == "__main__":\n    test_runs()'
    )
    saved = codecs.BOM_UTF8 + old.replace("\n", "\r\n").encode()
    project.write({f"sub dir/{name}": text for name, text in {**SMALL, "tests/test_core.py": saved}.items()})
    project.commit()
    top, project.root = project.root, project.root / "sub dir"
    project.run("--timeout=7", "--", "tests/test_core.py")
    found = fix(project)

    assert not found.notes
    assert project.last_report().engine["settings"] == {"jobs": 2, "timeout": 7}
    apply_and_rerun(project, found, "--", "tests/test_core.py")
    data = (project.root / "tests/test_core.py").read_bytes()
    assert data.startswith(codecs.BOM_UTF8) and b"\n" not in data.replace(b"\r\n", b"")
    assert data.rstrip().endswith(b"    test_runs()")
    project.root = top
    project.git("apply", "--reverse", str(top / "fix.patch"))
    assert (top / "sub dir/tests/test_core.py").read_bytes() == saved


def test_it_says_what_to_add_where_the_arguments_would_miss_the_tests(project):
    project.write(LOOPING).run("--", "-k", "test_runs")
    found = fix(project)
    assert found.killed
    assert "Widen pytest's -k or -m to match names such as `test_area_output_values`." in project.output


def test_a_name_has_the_word_by_which_the_run_selects_its_tests(project):
    core = "def area(kind, size):\n    return {'square': size * size}[kind]\n"
    tests = (
        "from pkg.core import area\n\n\ndef test_square():\n    assert all(area('square', n) for n in [3])\n"
    )
    project.write({**SMALL, "pkg/core.py": core, "tests/test_core.py": tests}).run("--", "-k", "square")
    found = fix(project)
    assert found.killed and not found.notes
    apply_and_rerun(project, found, "--", "-k", "square")


def test_what_would_not_hold_tomorrow_or_elsewhere_is_not_pinned(project):
    core = """
        import datetime, os

        TOKEN = os.environ["PKG_TOKEN"]
        LOG = open(os.environ["PKG_LOG"], "a", buffering=1)


        def signed(n):
            return f"{TOKEN}:{n + 1}"


        def workers(n):
            return len(os.getenv("PKG_TOKEN")) + n


        def checkpoint(n):
            return os.path.abspath(f"step-{n + 1}")


        def hour(seconds):
            return datetime.datetime.fromtimestamp(seconds + 3600).hour


        def neighbours(n):
            return len(os.listdir(os.path.dirname(LOG.name))) + n


        def logged(n, is_loud=False):
            if is_loud and n > 100:
                LOG.write("step")
            return n + 2


        def stamp(days):
            return datetime.date.today().toordinal() + days


        def names():
            return ", ".join({name.upper() + "s" for name in "abcdefgh"})


        def configure(level):
            os.environ["PKG_LEVEL"] = str(level + 1)


        def half(x):
            return x / 2


        def halvings(n):
            count = 0
            while n > 1:
                n, count = n // 2, count + 1
            return count
    """
    tests = """
        from pkg.core import *


        def test_runs():
            assert stamp(1) and names() and half(3.0) and halvings(1) is not None
            assert signed(1) and workers(1) and checkpoint(1) and hour(0) is not None and neighbours(1)
            assert logged(200)
            configure(1)


        def test_wrong():
            half(3.0) == 1.0
    """
    project.write({"pkg/__init__.py": "", "pkg/core.py": core, "tests/test_core.py": tests}).commit()
    log = project.root.parent / "log.txt"
    project.environment |= {"PKG_TOKEN": "not-for-the-patch", "PKG_LOG": str(log)}
    project.run("--timeout=1")
    log.write_text("")
    found, report = fix(project), project.last_report()

    assert "not-for" not in found.patch and not log.read_text()
    assert found.skipped == {
        "checkpoint": "none of its results would be the same on another machine",
        "neighbours": "it reads files outside the project",
        "signed": "none of its results would be the same on another machine",
        "workers": "it reads the environment variable PKG_TOKEN",
        "configure": "it changes the process's environment",
        "stamp": "it calls `today`, whose result changes between calls",
    }
    assert any("another seed" in found.left[each.id] for each in in_function(report, "names", found.left))
    assert "names()" not in found.patch and "hour(" not in found.patch
    assert any("tests/test_core.py:12 fails once it is asserted" in note for note in found.notes)
    assert in_function(report, "half", found.killed) and in_function(report, "halvings", found.killed)
    assert touched(found.patch) == ["tests/test_core.py"] and not project.leftovers()


def test_a_test_that_breaks_a_later_one_is_dropped(project):
    core = """
        _seen, _spare = [], []


        def note(x):
            _seen.append(x)
            return x + 1


        def half(x):
            return x / 2


        def padded(x):
            return x * 2 + len(_spare)
    """
    tests = """
        from pkg import core


        def test_runs():
            assert core.note(1) and core.half(3.0) and core.padded(4)
    """
    last = """
        from pkg import core


        def test_count():
            core._spare.append(1)
            assert len(core._seen) == 1
    """
    project.write(
        {"pkg/__init__.py": "", "pkg/core.py": core, "test_a.py": tests, "test_z.py": last}
    ).commit()
    project.run()
    found, report = fix(project), project.last_report()
    assert in_function(report, "half", found.killed) and not in_function(report, "note", found.killed)
    assert "The test written for it was dropped, because it makes another test fail." in found.left.values()
    assert (
        "The test written for it was dropped, because it depends on state that another test changes."
        in found.left.values()
    )
    apply_and_rerun(project, found)


def test_a_check_stays_as_it_is_if_a_skipped_variant_shares_it(project):
    tests = """
        import pytest

        from pkg.core import nudged


        @pytest.mark.parametrize("device", ["cpu", pytest.param("other", marks=pytest.mark.skip)])
        def test_nudged(device):
            assert nudged(1.0) == pytest.approx(1.001, abs=0.1)
            nudged(0.0) == 0.001
    """
    core = "def nudged(x):\n    return x + 0.001\n"
    report = project.write({**SMALL, "pkg/core.py": core, "tests/test_core.py": tests}).run()
    assert any("proposal" in finding for finding in report.findings)
    found = fix(project)
    assert not found.left and not re.search(r"(?m)^-(?!--)", found.patch)
    assert "tests/test_core.py:9 lacks an `assert`, but some of its test's cases did not run." in found.notes


def test_tests_follow_the_names_and_the_preparations_of_the_project(project):
    checks = """
        import sys

        sys.path.insert(0, "lib")

        import shapes


        def check_runs():
            assert all(shapes.area(2, n) is not None for n in [3])
    """
    settings = "[pytest]\npython_files = check_*.py\npython_functions = check_*\n"
    files = {"lib/shapes.py": SMALL["pkg/core.py"], "checks/check_z.py": checks, "pytest.ini": settings}
    project.write(files).commit()
    project.run("--mutate=lib/*.py")
    found = fix(project)
    assert [each.test for each in found.remedies] == ["checks/check_z.py::check_area_output_values"]
    assert "shapes.area(" in found.remedies[0].code and not found.notes
    apply_and_rerun(project, found, "--mutate=lib/*.py")


def test_calls_of_golden_cases_get_a_test_file_and_leave_the_data_alone(project):
    settings = '[golden.area]\ndata = "tests/area_cases.py"\ntarget = "pkg.core:area"\n'
    cases = 'area = [{"width": 1, "height": 1, "expected": 2}]\n'
    files = {**SMALL, "mutascope.toml": settings, "tests/area_cases.py": cases}
    project.write({**files, "tests/test_core.py": "def test_other():\n    assert int() == 0\n"}).run()
    found = fix(project)
    assert touched(found.patch) == ["tests/test_core.py"] and not found.notes


def test_nothing_to_fix_is_no_failure(project):
    strong = SMALL["tests/test_core.py"].replace("is not None", "== 7")
    project.write({**SMALL, "tests/test_core.py": strong}).run()
    assert not fix(project).remedies
    assert "Nothing to fix" in project.output and not patch_of(project).exists()


def test_dismissed_and_outdated_survivors_are_left_alone(project):
    report = project.write(SMALL).run()
    project.command("run", "--id", next(report.mutants())[1].id)
    project.replace("pkg/core.py", "width * height + 1", "max(width, height)")
    output = project.command("fix", "--output=fix.patch")
    assert "Its code has changed since the run." in output and not (project.root / "fix.patch").exists()

    project.write(SMALL)
    for _, mutant in report.mutants():
        if mutant.status == "Survived":
            project.command("triage", mutant.id, "--as=accepted", "--note=Known")
    assert "Nothing to fix" in project.command("fix", "--output=fix.patch")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--output=fix.patch"], "has no run to work from. Start with `mutascope run`."),
        (["--output=pkg"], "--output pkg is a folder"),
        (["--output=pkg/core.py"], "names a Python file, and the output is a patch. Try --output fix.patch."),
        (["--output=a.json", "--report=./a.json"], "the patch needs a file of its own"),
        (["missing", "--output=fix.patch"], "No such folder"),
        ([], "Missing option '--output'"),
    ],
)
def test_bad_usage_is_refused_with_its_cause(project, arguments, said):
    assert said in project.write(SMALL).command("fix", *arguments, code=2)


def test_a_damaged_last_run_is_named_with_what_to_do(project):
    damaged = folder.new_run_path(project.write(SMALL).root)
    damaged.write_text("")
    said = project.command("fix", "--output=fix.patch", code=2)
    assert "The last run cannot be used." in said and damaged.name in said and "`mutascope run`" in said


def test_a_stop_leaves_no_patch_and_no_process(project):
    waiting = """
        import os, time

        if os.environ.get("WAIT"):
            open(os.environ["WAIT"], "w")
            time.sleep(300)
    """
    project.write({**SMALL, "tests/conftest.py": waiting}).run()
    project.environment["WAIT"] = str(mark := project.root.parent / "waiting")
    assert fix(project, "--max-time=2s") is None
    assert "The search was stopped before any new test was verified." in project.output

    mark.unlink(missing_ok=True)
    with project.start("fix", "--output", patch_of(project)) as process:
        wait_until(mark.exists)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    assert not patch_of(project).exists()
    wait_until(lambda: not project.leftovers())


def test_a_time_limit_is_used_for_the_search_and_not_blamed_without_need(project):
    core = "def area(width, height):\n    return max(width, height) * (2 if width >= height else 2) + 1\n"
    project.write({**LOOPING, "pkg/core.py": core}).run()

    def calls(found):
        assert found.killed and not found.notes
        return max(int(re.search(r"Tried: ([\d,]+)", why)[1].replace(",", "")) for why in found.left.values())

    assert calls(fix(project)) < calls(fix(project, "--max-time=10m"))


def test_oldest_python_and_pytest_capture_and_replay(project, interpreter):
    project.python = interpreter("pytest-7", base=find_python("3.9"))
    project.write({"pkg/__init__.py": "", "pkg/core.py": CORE, "tests/test_core.py": TESTS}).run()
    found, report = fix(project), project.last_report()
    for name in ("area", "nudged", "blend", "scaler", "evens", "Meter.add", "Meter.doubled"):
        assert in_function(report, name, found.killed), name
