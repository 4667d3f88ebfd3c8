"""Which tests run by themselves, and what a mutant needs of those that have not."""

from collections import Counter

import pytest

from harness.projects import by_line
from mutascope.engine.baseline.alone import worth_running_alone
from mutascope.engine.model import suite as model
from mutascope.engine.model.plan import Plan

CODE = "import functools\ndef double(x):\n    return 2 * x\ncached = functools.cache(double)\n"
HEAD = "import csv, functools, pytest\nfrom pkg import core\n"
#: Too many tests to run each alone, and one that is worth leaving out.
OTHERS = """
    import pytest

    @pytest.mark.parametrize("n", range(600))
    def test_other(n):
        assert n >= 0

    def test_long():
        assert sum(range(30_000_000))
    """
#: For each way to hand on a result: what the tests share, the first test, and the test that checks it.
HANDED_ON = {
    "cache": ("", "():\n    core.cached(4)", "():\n    assert core.cached(4) == 8"),
    "fixture": (
        "@pytest.fixture(scope='module')\ndef eight():\n    return core.double(4)\n",
        "(eight):\n    pass",
        "(eight):\n    assert eight == 8",
    ),
    "cache in a fixture": (
        "@pytest.fixture(scope='module')\ndef own():\n    return functools.cache(core.double)\n"
        "def test_sets_up(own):\n    pass\n",
        "(own):\n    own(4)",
        "(own):\n    assert own(4) == 8",
    ),
    "variable": ("SEEN = []\n", "():\n    SEEN.append(core.double(4))", "():\n    assert SEEN == [8]"),
    "config": (
        "",
        "(request):\n    request.config.eight = core.double(4)",
        "(request):\n    assert request.config.eight == 8",
    ),
    "pytest": ("", "():\n    pytest.eight = core.double(4)", "():\n    assert pytest.eight == 8"),
    "library": (
        "",
        "():\n    csv.field_size_limit(int(core.double(4)))",
        "():\n    assert csv.field_size_limit() == 8",
    ),
}


def run(project, files):
    project.write({"pkg/__init__.py": "", "pkg/core.py": CODE, "test_z.py": OTHERS, **files})
    return project.run("--operator=arithmetic")


def test_survivor_needs_only_its_own_tests_in_a_large_suite(project):
    tests = f"{HEAD}def test_first():\n    core.double(3)\ndef test_second():\n    core.double(4)\n"
    report = run(project, {"test_a.py": tests})
    assert {(each.status, each.tests_completed) for _, each in report.mutants()} == {("Survived", 2)}


@pytest.mark.parametrize("way", HANDED_ON)
def test_result_that_a_later_test_inherits_is_checked(project, way):
    shared, first, second = HANDED_ON[way]
    tests = f"{HEAD}{shared}def test_first{first}\ndef test_second{second}\n"
    assert by_line(run(project, {"test_a.py": tests})) == {3: {"Killed"}}


def test_state_in_another_test_file_is_seen(project):
    files = {
        "test_a.py": f"{HEAD}from test_b import keep\ndef test_keeps():\n    keep(core.double(4))\n",
        "test_b.py": "SEEN = []\ndef keep(x):\n    SEEN.append(x)\ndef last():\n    return SEEN[-1]\n"
        "def test_nothing():\n    pass\n",
        "test_c.py": "from test_b import last\ndef test_checks():\n    assert last() == 8\n",
    }
    assert by_line(run(project, files)) == {3: {"Killed"}}


@pytest.mark.parametrize(
    ("mutants", "overhead", "is_thorough", "expected"),
    [(9, 0.2, True, 0), (9, 0.02, False, 0), (9, 0.02, True, 40), (500, 0.2, False, 20)],
)
def test_tests_run_alone_only_if_that_pays(mutants, overhead, is_thorough, expected):
    seen = model.TestTrace(is_pure=True)
    tests = [model.Test(str(n), str(n), n, seen, seconds=0.01, slowest=0.01) for n in range(40)]
    suite, covering = model.Suite(0, tests={test.key: test for test in tests}), tuple(tests[:20])
    plans = Counter({Plan(False, covering, covering): mutants})
    assert worth_running_alone(suite, plans, overhead, is_thorough) == tests[:expected]
