"""A project whose Python, and whose syntax, is newer than that which runs Mutascope."""

import json
import textwrap

import pytest

from harness.fixes import apply_and_rerun, fix, in_function, remedies_for
from harness.interpreters import find_python
from harness.projects import Project, by_line
from mutascope.engine.project.changes import changed_tests

NEWER = {
    "pkg/__init__.py": "",
    "pkg/core.py": """
        type Number = int | float
        LIMIT = 5


        def area[T: Number = int](width, height):
            return width * height + 1


        def nudged[T](x):
            return x + 0.001


        def scaled(x, factor):
            return x * factor


        def label(row):
            try:
                return f"{row["name"]}"
            except KeyError, TypeError:
                return None


        class Box[T]:
            def unused(self, x):
                return x - LIMIT
        """,
    "tests/test_core.py": """
        import math

        import pytest

        from pkg.core import area, label, nudged, scaled

        type Row = dict[str, str]
        GREETING = t"hello {math.pi}"


        def test_area[T]():
            math.isclose(area(2, 3), 7)


        def test_nudged():
            assert nudged(1.0) == pytest.approx(1.001, abs=0.1)


        def test_scaled():
            assert scaled(3, 1) == 3


        def test_label():
            try:
                assert f"{label({"name": "a"})}" == "a"
            except AssertionError, KeyError:
                pass


        def test_idle():
            print(f"{"\\n".join("ab")}") == f"{"\\\\"}"
        """,
}
#: Rewrites to older syntax that change neither the lines nor the mutants.
PLAINLY = {
    "type Number = int | float": "Number = float",
    "type Row": "Row",
    "[T: Number = int]": "",
    "[T]": "",
    '["name"]': "['name']",
    '{"name": "a"}': "{'name': 'a'}",
    "KeyError, TypeError": "(KeyError, TypeError)",
    "AssertionError, KeyError": "(AssertionError, KeyError)",
    't"hello': 'f"hello',
    '"\\n".join("ab")': "'-'.join('ab')",
    'f"{"\\\\"}"': "f\"{'-'}\"",
}


def plain_twin():
    files = dict(NEWER)
    for newer, plain in PLAINLY.items():
        assert any(newer in text for text in files.values()), newer
        files = {path: text.replace(newer, plain) for path, text in files.items()}
    return files


@pytest.fixture
def project(project, interpreter):
    project.python = interpreter(base=find_python("3.14"))
    return project


@pytest.fixture
def twin(project, tmp_path):
    return Project(tmp_path / "twin", project.python, project.temp).write(plain_twin())


def causes(report):
    mutants = (each for _, each in report.mutants() if not each.ignored_by)
    return [(each.start.line, each.operator, each.status, each.cause, each.next_step) for each in mutants]


def findings(report):
    return sorted((each["rule"], each["test"]) for each in report.findings)


def test_causes_and_findings_are_those_of_the_plain_twin(project, twin):
    newer, plain = project.write(NEWER).run(), twin.run()
    assert causes(newer) == causes(plain)
    assert findings(newer) == findings(plain)
    assert ("cannot-fail", "tests/test_core.py::test_label") in findings(newer)
    assert len({each.cause for _, each in newer.mutants() if each.cause}) >= 4


def test_lint_finds_what_it_finds_in_the_plain_twin(project, twin):
    found = []
    for each in (project.write(NEWER), twin):
        output = each.command("lint")
        assert "in 5 tests" in output
        found.append([line.split(" ", 3)[:3] for line in output.splitlines() if line.startswith("tests/")])
    assert found[0] == found[1]
    assert {test for *_, test in found[0]} == {"test_area:", "test_label:", "test_idle:"}


def test_fix_edits_tests_with_newer_syntax(project):
    project.write(NEWER).commit()
    project.run()
    found, report = fix(project), project.last_report()
    assert [each.code for each in remedies_for(report, "area")] == [
        "    assert math.isclose(area(2, 3), 7)\n"
    ]
    assert "tolerance" in {each.kind for each in remedies_for(report, "nudged")}
    assert in_function(report, "scaled", found.killed)
    apply_and_rerun(project, found)


LAZY = {
    "pkg/__init__.py": "",
    "pkg/core.py": """
        from dataclasses import dataclass
        from typing import TYPE_CHECKING

        if TYPE_CHECKING:
            from decimal import Decimal


        class Base:
            def __init__(self, start: Decimal = 2):
                self.start = start


        class Meter(Base):
            def __init__(self, **options: Decimal):
                super().__init__(**options)

            def after(self, steps: Decimal) -> Decimal:
                return self.start + steps


        @dataclass
        class Pair:
            left: Decimal
            right: Decimal

            def gap(self) -> Decimal:
                return self.left - self.right


        def minus(a: Decimal, b: Decimal) -> Decimal:
            return a - b
        """,
    "tests/test_core.py": """
        from pkg.core import Meter, Pair, minus


        def test_they_run():
            assert Meter(start=3).after(4) is not None
            assert Pair(5, 3).gap() is not None
            assert minus(5, 3) is not None
        """,
}


def test_fix_takes_functions_whose_annotations_cannot_be_evaluated(project):
    project.write(LAZY).commit()
    project.run()
    found, report = fix(project), project.last_report()
    for name in ("Meter.after", "Pair.gap", "minus"):
        assert in_function(report, name, found.killed), name
    apply_and_rerun(project, found)


def test_golden_takes_a_target_whose_annotations_cannot_be_evaluated(project):
    suite = {
        "mutascope.toml": '[golden.minus]\ndata = "cases.json"\ntarget = "pkg.core:minus"\ndevices = ["cpu"]',
        "cases.json": json.dumps([{"a": 5, "b": 3, "expected": 2}]),
    }
    project.write(LAZY | suite).command("golden", f"--python={project.python}")
    assert [case["status"] for case in project.last_report().golden] == ["passed"]
    assert by_line(project.run())[31] == {"Killed"}


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("dict[str, str]", "dict[str, int]", None),
        ("type Row", "type Row[T]", None),
        ("{math.pi}", "{math.pi!r}", None),
        ('t"hello', 'f"hello', None),
        ("test_area[T]", "test_area[T = int]", {"test_area"}),
        ('{"name": "a"}', '{"name": "b"}', {"test_label"}),
        ("AssertionError, KeyError", "AssertionError, OSError", {"test_label"}),
        ("AssertionError, KeyError", "(AssertionError, KeyError)", set()),
        ('{"name": "a"}', "{ # the row\n'name': 'a'}", set()),
    ],
)
def test_a_change_within_newer_syntax_counts_unless_it_is_layout(old, new, changed):
    text = textwrap.dedent(NEWER["tests/test_core.py"])
    assert old in text
    assert changed_tests(text.encode(), text.replace(old, new).encode()) == changed


def test_fix_replays_no_call_that_starts_a_process_or_counts_processors(project):
    core = """
        import multiprocessing
        import os


        def in_a_child(x):
            child = multiprocessing.Process(target=abs, args=(0,))
            child.start()
            child.join()
            return x + child.exitcode


        def workers(x):
            return x + os.process_cpu_count()
        """
    tests = """
        from pkg.core import in_a_child, workers


        def test_child():
            assert in_a_child(2) is not None


        def test_workers():
            assert workers(2) is not None
        """
    project.write({"pkg/__init__.py": "", "pkg/core.py": core, "tests/test_core.py": tests}).commit()
    project.run("--operator=arithmetic")
    found = fix(project)
    assert found.skipped["in_a_child"] == "it starts or signals a process"
    assert "`os.process_cpu_count`" in project.output
    assert not found.killed
