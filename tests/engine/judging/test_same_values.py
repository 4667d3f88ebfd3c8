"""A test is skipped only if the mutant's expression always has the original's value in it."""

import textwrap

import pytest

from harness.interpreters import find_python
from harness.projects import assert_agrees_with_fresh_pytest

#: The check is made only where it should save time, so this slow function has many mutants.
WORK = f"def work():\n    assert {'+'.join('2' * 80)} == 160\n    wait()\n"
WORK += "def wait():\n    sum(range(4_000_000))  # pragma: no mutate\n"
HEAD = "import inspect, pytest\nfrom pkg import core\n"
STAGE = "Finding the tests in which a mutant changes no value"


def run(project, code, tests, *arguments):
    """Returns the mutants of `code` by their line and replacement."""
    code = textwrap.dedent(code).lstrip("\n")
    files = {"pkg/__init__.py": "", "pkg/core.py": code + WORK, "test_core.py": HEAD + textwrap.dedent(tests)}
    report = project.write(files).run("--operator=condition,comparison,number", *arguments)
    assert STAGE in project.output
    return {(each.start.line, each.replacement): each for _, each in report.mutants()}


GUARD = """
    def step(rate):
        work()
        if rate <= 0:
            raise ValueError
        return rate > 5
    """
RATES = """
    @pytest.mark.parametrize("rate", [2, 3, 4, 7])
    def test_step(rate):
        assert core.step(rate) in (True, False)
    """


@pytest.mark.parametrize("version", ["3.9", "3.11", "3.13"])
def test_only_the_tests_with_another_value_run(project, interpreter, version):
    python = find_python(version)
    project.python = interpreter("pytest-7" if version == "3.9" else "pytest", base=python)
    found = run(project, GUARD, RATES)
    unnoticed = found[3, "False"]
    assert (unnoticed.status, unnoticed.cause) == ("Survived", "same-value")
    assert (unnoticed.tests_completed, len(unnoticed.covered_by)) == (1, 4)
    assert (found[5, "<="].status, found[5, "<="].tests_completed) == ("Survived", 4)
    assert found[3, "True"].status == "Killed"


def test_verdicts_are_those_of_a_fresh_pytest(project):
    code = """
        class Counter:
            def __init__(self):
                self.reads = 0

            @property
            def is_off(self):
                self.reads += 1
                return False

        def train(steps, counter, half):
            work()
            skipped = 0
            for step in range(steps):
                if step > 998:
                    skipped += 1
            if counter.is_off:
                skipped = -1
            return skipped, 2 if half else 2.0
        """
    tests = """
        def test_short():
            assert core.train(5, core.Counter(), False)[0] == 0

        def test_differs_only_in_the_last_step():
            assert core.train(1000, core.Counter(), False)[0] == 1

        def test_condition_has_an_effect():
            core.train(5, counter := core.Counter(), False)
            assert counter.reads == 1

        def test_equal_values_have_other_types():
            assert type(core.train(5, core.Counter(), False)[1]) is float
        """
    found = run(project, code, tests)
    assert {found[each].status for each in [(14, "False"), (16, "False"), (18, "True")]} == {"Killed"}
    assert_agrees_with_fresh_pytest(project)


#: In each, the second test would never meet the value 7 if it were looked at in only one way.
HIDDEN = {
    "cache": """
        def test_first():
            core.work(), core.cached(7)

        def test_second():
            core.work(), core.is_large(1)
            assert core.cached(7)
        """,
    "fixture": """
        @pytest.fixture(scope="module")
        def answer():
            return core.is_large(7)

        def test_first(answer):
            core.work()

        def test_second(answer):
            core.work(), core.is_large(1)
            assert answer
        """,
    "earlier state": """
        SIZE = [1]

        def test_first():
            SIZE[0] = 7

        def test_second():
            core.work()
            assert core.is_large(SIZE[0]) == (SIZE[0] == 7)
        """,
    "source": """
        def test_second():
            core.is_large(1)
            assert "n > 5" in inspect.getsource(core.is_large)
        """,
}


@pytest.mark.parametrize("way", HIDDEN)
def test_value_that_a_test_gets_in_another_way_counts(project, way):
    code = """
        import functools
        def is_large(n):
            return True if n > 5 else False
        cached = functools.cache(is_large)
        """
    others = "def test_quick():\n    core.is_large(2)\ndef test_other():\n    core.work()\n"
    assert run(project, code, textwrap.dedent(HIDDEN[way]) + others)[3, "False"].status == "Killed"


def test_all_tests_skips_none(project):
    project.write({"pkg/__init__.py": "", "pkg/core.py": textwrap.dedent(GUARD) + WORK})
    report = project.write({"test_core.py": HEAD + textwrap.dedent(RATES)}).run(
        "--operator=condition", "--all-tests"
    )
    assert {each.tests_completed for _, each in report.mutants() if each.status == "Survived"} == {4}
