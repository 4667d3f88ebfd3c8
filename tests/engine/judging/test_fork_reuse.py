"""Mutants that are judged one after another in the same process."""

import re
import textwrap

import pytest
import torch

from harness.projects import assert_agrees_with_fresh_pytest, by_line
from mutascope.probe.state.purity import Purity

SUM = {"pkg/__init__.py": "", "pkg/core.py": "def total(a, b):\n    return 3 * a + 5 * b + 7 * a * b + 11\n"}
CHECK = "assert core.total(2, 3) == 74, where()"
HEAD = "import os\nfrom pkg import core\ndef where():\n    return f'in process {os.getpid()}'\n"
#: A fake torch with the parts of CUDA that the probe uses. The first use creates a context.
CUDA = {
    "__init__.py": "from . import cuda\n",
    "cuda.py": """
        import time

        _initialized = False

        def synchronize():
            global _initialized
            time.sleep(0.3 * (not _initialized))
            _initialized = True

        def empty_cache():
            pass
        """,
}


def processes_per_kill(project, test, *arguments):
    project.write({**SUM, "test_core.py": HEAD + textwrap.dedent(test)})
    report = project.run("--jobs=1", *arguments)
    assert by_line(report) == {2: {"Killed"}}
    found = [match[0] for _, each in report.mutants() if (match := re.search(r"process \d+", each.reason))]
    assert len(found) > 8
    return len(set(found)) / len(found)


def install(project, tmp_path, package, files):
    (place := tmp_path / "libraries" / package).mkdir(parents=True)
    for name, text in files.items():
        (place / name).write_text(textwrap.dedent(text))
    project.environment["PYTHONPATH"] = str(place.parent)


def test_mutants_share_a_process(project):
    assert processes_per_kill(project, f"def test_total():\n    {CHECK}") < 0.3
    time = project.last_report().engine["time"]
    phases = [time[name] for name in ("startUp", "baseline", "setUp", "tests", "diagnosis")]
    assert min(phases) >= 0 < time["tests"] and sum(phases) <= project.last_report().seconds
    assert 0 < time["unavoidable"] <= time["tests"]
    assert 0 < time["busy"] <= 1 and time["bodyMutant"] > 0 and "importMutant" not in time


@pytest.mark.parametrize(
    "test",
    [
        f"SEEN = []\ndef test_total():\n    SEEN.append(1)\n    {CHECK}",
        f"def test_total(tmp_path):\n    (tmp_path / 'file').touch()\n    {CHECK}",
        f"import decimal\ndef test_total():\n    decimal.Decimal(1)\n    {CHECK}",
    ],
    ids=["own state", "files", "unknown library"],
)
def test_test_that_may_leave_something_gets_a_clean_process(project, test):
    assert processes_per_kill(project, test) == 1


def test_instance_of_a_test_class_is_new_each_time(project):
    test = f"""
        class TestTotal:
            def test_total(self):
                assert not hasattr(self, "ran")
                self.ran = True
                {CHECK}
        """
    assert processes_per_kill(project, test) < 0.3


def test_cuda_context_is_not_made_for_each_mutant(project, tmp_path):
    install(project, tmp_path, "torch", CUDA)
    test = f"import torch\ndef test_total():\n    torch.cuda.synchronize()\n    {CHECK}"
    assert processes_per_kill(project, test) < 0.3


def test_what_one_mutant_leaves_in_a_library_kills_no_other(project, tmp_path):
    """The library is trusted, and the baseline never takes the branch that changes its state."""
    library = "_HELD = [0]\ndef _bump():\n    _HELD[0] += 1\ndef drift():\n    return _HELD[0]\n"
    install(
        project,
        tmp_path,
        "einops",
        {"__init__.py": "from .inner import _bump, drift", "inner.py": library},
    )
    code = """
        import einops

        def scaled(x):
            result = 2 * x + einops.drift()
            if x < 0:
                einops._bump()
            spare = 5 + 6 * x - 7
            return result
        """
    test = "from pkg import core\ndef test_scaled():\n    assert core.scaled(3) == 6\n"
    report = project.write({**SUM, "pkg/core.py": code, "test_core.py": test}).run("--jobs=1")
    assert by_line(report)[5] == by_line(report)[7] == {"Survived"}


@pytest.mark.parametrize(
    ("library", "shares"),
    [
        ("def same(x):\n    return x\n", True),
        ("SEEN = []\ndef same(x):\n    SEEN.append(x)\n    return x\n", False),
        ("import csv\ndef same(x):\n    csv.field_size_limit(9)\n    return x\n", False),
    ],
    ids=["computes", "own state", "other state"],
)
def test_small_library_is_checked_like_the_project(project, tmp_path, library, shares):
    install(project, tmp_path, "helper", {"__init__.py": library})
    test = f"import helper\ndef test_total():\n    helper.same(1)\n    {CHECK}"
    assert processes_per_kill(project, test) < 0.3 if shares else processes_per_kill(project, test) == 1


def test_state_that_only_a_mutant_leaves_in_a_small_library_fails_a_later_test(project, tmp_path):
    library = "SEEN = []\ndef note(is_wanted):\n    if is_wanted:\n        SEEN.append(1)\n"
    install(project, tmp_path, "helper", {"__init__.py": library})
    code = "import helper\ndef work():\n    helper.note(False)\n"
    test = "import helper\nfrom pkg import core\ndef test_work():\n    core.work()\n"
    test += "def test_later():\n    assert sum(range(30_000_000)) and not helper.SEEN\n"
    report = project.write({**SUM, "pkg/core.py": code, "test_core.py": test}).run("--operator=boolean")
    assert by_line(report)[3] == {"Killed"}


def test_warning_that_is_given_once_kills_every_mutant_that_causes_it(project):
    code = """
        import warnings

        def checked(x):
            if x < 0 or x > 5 or x == 4:
                warnings.warn("out of range")
            return x
        """
    test = """
        import warnings
        from pkg import core

        def test_quiet():
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("once")
                core.checked(3)
            assert not caught
        """
    report = project.write({**SUM, "pkg/core.py": code, "test_core.py": test}).run("--jobs=1")
    assert by_line(report)[4] == {"Killed", "Survived"}
    assert_agrees_with_fresh_pytest(project)


@pytest.mark.parametrize(
    ("seeding", "tests_run"),
    [
        ("random.seed(1)", 1),
        ("random.random(), random.seed(1)", 3),
        ("pass", 3),
        ("state = random.getstate(); random.seed(1); random.setstate(state)", 3),
    ],
)
def test_other_draws_matter_only_if_the_next_test_inherits_them(project, seeding, tests_run):
    code = "import random\ndef warm_up():\n    random.random()\n"
    test = f"""
        import random
        from pkg import core

        random.seed(0)

        def test_first():
            core.warm_up()

        def test_second():
            {seeding}
            random.random()

        def test_worth_leaving_out():
            assert sum(range(30_000_000))
        """
    report = project.write({**SUM, "pkg/core.py": code, "test_core.py": test}).run()
    assert [each.tests_completed for _, each in report.mutants()] == [tests_run]


def test_seeding_that_a_mutant_can_remove_is_not_relied_on(project):
    code = "import random\ndef seed_all(seed):\n    random.seed(seed)\n    return seed\n"
    test = """
        import random
        from pkg import core

        def test_returns_the_seed():
            assert core.seed_all(42) == 42

        def test_draws():
            core.seed_all(42)
            assert random.random() == 0.6394267984578837
        """
    report = project.write({**SUM, "pkg/core.py": code, "test_core.py": test}).run("--jobs=1")
    assert by_line(report)[3] == {"Killed"}


def test_mark_that_one_mutant_adds_excuses_no_other(project):
    code = "def is_supported(n):\n    return n < 10\n" + SUM["pkg/core.py"]
    test = """
        import pytest
        from pkg import core

        def test_total(request):
            if not core.is_supported(2):
                request.applymarker(pytest.mark.xfail)
            assert core.total(2, 3) == 74
        """
    report = project.write({**SUM, "pkg/core.py": code, "test_core.py": test}).run("--jobs=1")
    assert by_line(report)[4] == {"Killed"}


HIDDEN = {
    "handler": ("logging.StreamHandler()", "setattr(THING, 'level', n)", "core.THING.level == 4"),
    "weak": ("weakref.WeakKeyDictionary()", "THING.update({int: n})", "core.THING[int] == 4"),
    "flag": ("numpy.zeros(3)", "THING.setflags(write=False)", "not core.THING.flags.writeable"),
    "large": (
        "numpy.zeros((512, 512))",
        "THING[3, 5:6].fill(n)",
        "core.THING[3, 5] == core.THING.sum() == 4",
    ),
}


@pytest.mark.parametrize("kind", HIDDEN)
def test_hidden_state_of_an_earlier_run_stands_in_for_no_statement(project, interpreter, kind):
    thing, statement, check = HIDDEN[kind]
    library = thing.partition(".")[0]
    code = f"import {library}\nTHING = {thing}  # pragma: no mutate\n"
    code += f"def change(x):\n    n = x + 1\n    {statement}\n    return n\n"
    test = f"from pkg import core\ndef test_change():\n    assert core.change(3) == 4\n    assert {check}\n"
    project.python = interpreter("numpy")
    report = project.write({**SUM, "pkg/core.py": code, "test_core.py": test}).run("--jobs=1")
    assert by_line(report)[5] == {"Killed"}


@pytest.mark.parametrize(
    ("body", "is_pure"),
    [
        ("math.sqrt(x) + len([x])", True),
        ("os.path.join('a', 'b')", True),
        ("x.add_(1).set_(2)", True),
        ("os.putenv('a', 'b')", False),
        ("socket.gethostname()", False),
        ("logging.setLoggerClass(x)", False),
        ("add_level(1, 'a')", False),
        ("eval(x)", False),
        ("x.eval()", True),
        ("x.register(1)", False),
        ("x.setFormatter(None)", False),
        ("x.__doc__ = 'text'", False),
        ("x.__doc__", True),
        ("import socket as other", False),
        ("x.hub + torch.zeros(1)", True),
        ("torch.hub.load(x)", False),
        ("other = torch; other.hub.load(x)", False),
        ("torch._foreach_add_(x, 1)", True),
        ("torch._C._set_grad_enabled(x)", False),
    ],
)
def test_purity_goes_by_what_the_code_can_reach(body, is_pure):
    space = {"torch": torch}
    exec(f"import logging, math, os, socket\nadd_level = logging.addLevelName\ndef f(x):\n    {body}", space)
    assert Purity("/nowhere").holds([(space["f"].__code__, space)], []) is is_pure
