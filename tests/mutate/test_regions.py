"""Tests `--mutate` with lines and names."""

import pytest

from harness.projects import ADD, by_id, by_line
from mutascope.engine.project import catalogue
from mutascope.engine.project.base_settings import load_from
from mutascope.errors import BadInput
from mutascope.report.comparison import compare
from mutascope.settings import load_settings

SOURCE = """
    LIMIT = 3


    class Model:
        size = 4

        @cache
        def step(self, rate=0.5):
            def inner():
                return rate + 1
            return inner

        def step_twice(self):
            return self.a - self.b


    def scale(a):
        return (a
                * 2)
    """


@pytest.fixture
def code(project):
    return project.write({"pkg/__init__.py": "", "pkg/a.py": SOURCE, "pkg/b.py": "X = 1\n"})


def mutants(project, *entries):
    return catalogue.find_mutants(load_settings(project.root, {"mutate": entries})).candidates


@pytest.mark.parametrize(
    ("entries", "lines"),
    [
        (["pkg/a.py:1"], {1}),
        (["./pkg/a.py:5-8"], {5, 7, 8}),
        (["pkg/a.py:19-999"], {18, 19}),
        (["pkg/a.py:2-3"], set()),
        (["pkg/a.py::scale"], {18, 19}),
        (["pkg/a.py::Model.step"], {7, 8, 10, 11}),
        (["pkg/a.py::Model::step::inner"], {10}),
        (["pkg/a.py::Model"], {5, 7, 8, 10, 11, 14}),
        (["pkg/a.py:1", "pkg/a.py::Model.step_twice"], {1, 14}),
        (["pkg/a.py:1", "pkg/*.py"], {1, 5, 7, 8, 10, 11, 14, 18, 19}),
    ],
)
def test_a_region_selects_its_mutants_and_changes_no_id(code, entries, lines):
    whole = {each.mutant.id: each.span for each in mutants(code, "pkg/a.py")}
    found = [each for each in mutants(code, *entries) if each.source.path == "pkg/a.py"]
    assert {each.mutant.start.line for each in found} == lines
    assert all(whole[each.mutant.id] == each.span for each in found)


def test_other_entries_keep_their_whole_files(code):
    found = mutants(code, f"{code.root}/pkg/a.py:5", "pkg/b*")
    assert {(each.source.path, each.mutant.start.line) for each in found} == {
        ("pkg/a.py", 5),
        ("pkg/b.py", 1),
    }


def test_a_file_may_have_a_colon_in_its_name(code):
    code.write({"pkg/a.py:1.py": "X = 1\nY = 2\n"})
    for entry, lines in (("pkg/a.py:1.py", {1, 2}), ("pkg/a.py:1.py:2", {2})):
        found = {(each.source.path, each.mutant.start.line) for each in mutants(code, entry)}
        assert found == {("pkg/a.py:1.py", line) for line in lines}


@pytest.mark.parametrize(
    ("entry", "told"),
    [
        ("pkg/a.py:0", "lines count from 1"),
        ("pkg/a.py:9-3", "Did you mean 3-9?"),
        ("pkg/a.py:20-30", "has only 19 lines"),
        ("pkg/a.py:3-", "expected lines as in pkg/a.py:10-20"),
        ("pkg/a.py:scale", "a name as in pkg/a.py::Class.function"),
        ("pkg/a.py::", "expected a name"),
        ("pkg/a.py::scal", "Did you mean 'scale'?"),
        ("pkg/a.py::step", "Did you mean 'Model.step'?"),
        ("pkg/a.py::xyz", "It has Model, Model.step,"),
        ("pkg/*.py:3", "need a file's exact path"),
    ],
)
def test_a_bad_region_is_refused(code, entry, told):
    with pytest.raises(BadInput) as raised:
        mutants(code, entry)
    assert told in str(raised.value) and entry in str(raised.value)


def test_a_narrowed_run_says_so_and_a_comparison_takes_nothing_for_removed(project):
    whole = project.write(ADD).run()
    part = project.write({"mutascope.toml": 'mutate = ["pkg/core.py::add"]'}).run()
    assert by_line(part) == {2: {"Killed"}} and by_id(part).items() < by_id(whole).items()
    assert part.scope == {"mutate": "pkg/core.py::add"} and "mutated only in part" in project.output
    counts = compare(whole, part).counts
    assert (counts["removed"], counts["unknown"]) == (0, 4)
    assert "2 mutants in 1 file" in project.command("list")


def test_since_and_a_region_must_both_select_a_mutant(project):
    project.write(ADD).commit()
    project.replace("pkg/core.py", "a + b", "b + a")
    project.replace("pkg/core.py", "a * b", "b * a")
    report = project.run("--since=main", "--mutate=pkg/core.py:1-6")
    assert by_line(report) == {2: {"Killed"}} and report.scope.keys() == {"since", "mutate"}
    assert "mutated only in part" in project.command("review")


def test_a_region_of_the_bases_settings_widens_to_its_file_once_it_is_gone(code):
    code.write({"mutascope.toml": 'mutate = ["pkg/a.py::scale", "pkg/b.py:1"]'}).commit()
    assert load_from(code.root, "main", {}).mutate == ("pkg/a.py::scale", "pkg/b.py:1")
    code.replace("pkg/a.py", "def scale", "def double")
    code.git("mv", "pkg/b.py", "pkg/c.py")
    assert load_from(code.root, "main", {}).mutate == ("pkg/a.py", "pkg/c.py")
