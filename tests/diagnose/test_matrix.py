"""Tests the count of kills per test, and whether each was by an assertion or a crash."""

from harness.projects import by_id

FILES = {
    "pkg/__init__.py": "",
    "pkg/core.py": """
        import os


        def add(a, b):
            return a + b


        def checked(a, b):
            total = a + b
            assert total > 0  # pragma: no mutate


        def fatal(a, b):
            total = a + b
            total or os._exit(1)  # pragma: no mutate
            return total  # pragma: no mutate


        def double(a):
            return a + a


        def refuse(a):
            if a:
                raise ValueError
        """,
    "tests/test_core.py": """
        import pytest

        from pkg import core


        def test_sum():
            assert core.add(2, 3) == 5


        def test_zero():
            assert core.add(2, 0) == 2


        def test_division():
            assert 1 / core.add(1, 1)


        def test_checked():
            assert core.checked(1, 2) is None


        def test_fatal():
            assert core.fatal(1, 1)


        def test_after_the_crash():
            assert core.fatal(2, 1) == 3


        STATE = []


        def test_untidy():
            STATE.append(1)
            if core.double(3) != 6:
                raise ValueError
            STATE.clear()


        def test_bystander():
            core.double(3)
            assert not STATE


        def test_refusal():
            with pytest.raises(ValueError):
                core.refuse(1)
        """,
}


def killers(report):
    def short(tests):
        return {test.partition("::test_")[2] for test in tests}

    return {
        (m.function, m.replacement): (m.killed_how, short(m.killed_by), short(m.crashed_in))
        for _, m in report.mutants()
        if m.status == "Killed"
    }


def test_matrix_lists_every_killer_and_tells_assertions_from_crashes(project):
    plain = project.write(FILES).run()
    assert all(len(tests) == 1 for _, tests, _ in killers(plain).values())
    assert "kills" not in project.last_document()["mutascope"]

    report = project.run("--matrix")
    assert by_id(report) == by_id(plain)
    assert killers(report) == {
        ("add", "-"): ("assertion", {"sum", "division"}, {"division"}),
        ("add", "None"): ("assertion", {"sum", "zero", "division"}, {"division"}),
        ("checked", "-"): ("crash", {"checked"}, set()),
        ("fatal", "-"): ("assertion", {"fatal", "after_the_crash"}, {"fatal"}),
        ("double", "-"): ("assertion", {"untidy"}, set()),
        ("double", "None"): ("assertion", {"untidy"}, set()),
        ("refuse", "False"): ("assertion", {"refusal"}, set()),
    }
    rows = {
        row.pop("test").partition("::test_")[2]: row for row in project.last_document()["mutascope"]["kills"]
    }
    assert rows["division"] == {"kills": 2, "unique": 0, "byAssertion": 0, "byCrash": 2}
    assert rows["refusal"] == {"kills": 1, "unique": 1, "byAssertion": 1, "byCrash": 0}
    assert "Kills  Unique" in project.output
    assert killers(project.run("--matrix")) == killers(report)
