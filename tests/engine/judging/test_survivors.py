"""A survivor is run against the whole suite, unless its tests are shown not to affect the others."""

import textwrap

import pytest

from harness.interpreters import find_python, site_packages
from harness.projects import ADD, by_line

#: A pure test that takes long enough to be worth leaving out.
LONG = "def test_long():\n    assert sum(range(30_000_000))\n"
#: Each entry has a module, code that changes its state, code that resets it, and a check that it is reset.
STATE = {
    "function": (
        "csv",
        "csv.field_size_limit(9)",
        "csv.field_size_limit(2**17)",
        "csv.field_size_limit() > 9",
    ),
    "context": (
        "decimal",
        "decimal.getcontext().rounding = 'ROUND_UP'",
        "setattr(decimal.getcontext(), 'rounding', 'ROUND_HALF_EVEN')",
        "round(decimal.Decimal('0.11'), 1) == decimal.Decimal('0.1')",
    ),
    "class": (
        "json",
        "json.JSONEncoder.item_separator = ','",
        "setattr(json.JSONEncoder, 'item_separator', ', ')",
        "json.dumps([1, 2]) == '[1, 2]'",
    ),
    "module": (
        "string",
        "string.digits = '01'",
        "setattr(string, 'digits', '0123456789')",
        "'2' in string.digits",
    ),
    "instance": (
        "json",
        "json._default_encoder.sort_keys = True",
        "setattr(json._default_encoder, 'sort_keys', False)",
        "json.dumps(dict(b=1, a=1))[2] == 'b'",
    ),
    "process": ("os", "os.umask(0o777)", "os.umask(0o22)", "os.umask(0o22) == 0o22"),
    "entered": (
        "torch",
        "(context := torch.autocast('cpu')).__enter__()",
        "context.__exit__(None, None, None)",
        "(torch.eye(2) @ torch.eye(2)).dtype == torch.float32",
    ),
    "property": (
        "torch",
        "torch.utils.deterministic.fill_uninitialized_memory = False",
        "setattr(torch.utils.deterministic, 'fill_uninitialized_memory', True)",
        "torch.utils.deterministic.fill_uninitialized_memory",
    ),
}


def survivor(report):
    return next(each for _, each in report.mutants() if each.status == "Survived")


def test_tests_that_cannot_tell_are_left_out(project):
    found = survivor(project.write({**ADD, "tests/test_long.py": LONG}).run())
    assert (found.covered_by, found.tests_completed) == (["tests/test_core.py::test_unchecked"], 1)


def test_newer_torch_than_the_tested_one_has_no_test_left_out(project, tmp_path):
    (tmp_path / "torch.py").write_text("__version__ = '99.0.1+cpu'")
    project.environment["PYTHONPATH"] = str(tmp_path)
    report = project.write({**ADD, "conftest.py": "import torch", "tests/test_long.py": LONG}).run()
    assert survivor(report).tests_completed == 3 and "not been tested with torch 99.0.1" in project.output


@pytest.mark.parametrize("kind", STATE)
def test_state_left_in_a_library_fails_a_later_test(project, interpreter, kind):
    library, change, undo, check = STATE[kind]
    if library == "torch":
        project.python = interpreter("torch")
    code = f"import {library}\ndef work():\n    {change}  # pragma: no mutate\n    {undo}\n"
    test = f"import {library}\nfrom pkg import core\ndef test_work():\n    core.work()\n{LONG}"
    test += f"def test_later():\n    assert {check}\n"
    report = project.write({"pkg/__init__.py": "", "pkg/core.py": code, "test_core.py": test}).run(
        "--operator=drop-call"
    )
    assert by_line(report)[4] == {"Killed"}


@pytest.mark.parametrize("version", ["3.12", "3.13", "3.14"])
@pytest.mark.parametrize(
    ("change", "check"),
    [
        ("SETTINGS.is_on = n", "not core.SETTINGS.is_on"),
        ("json.JSONEncoder.default = repr if n else ORIGINAL", "json.JSONEncoder.default is core.ORIGINAL"),
    ],
    ids=["attribute", "method"],
)
def test_shared_state_is_seen_on_every_python(project, interpreter, version, change, check):
    code = f"""
        import json

        class Settings:
            def __init__(self):
                self.is_on = False  # pragma: no mutate

        SETTINGS, ORIGINAL = Settings(), json.JSONEncoder.default

        def work():
            for n in [True] * 50 + [
                False
            ]:
                {change}
        """
    test = f"import json\nfrom pkg import core\ndef test_work():\n    core.work()\n{LONG}"
    test += f"def test_later():\n    assert {check}\n"
    project.python = interpreter(base=find_python(version))
    report = project.write({"pkg/__init__.py": "", "pkg/core.py": code, "test_core.py": test}).run(
        "--operator=boolean"
    )
    assert by_line(report)[11] == {"Killed"} and report.engine["mode"] == "warm"


def test_effect_that_only_the_mutant_has_fails_a_later_test(project):
    files = {
        "pkg/limits.py": "import csv\ndef lower():\n    csv.field_size_limit(9)\n",
        "pkg/core.py": "from pkg import limits\ndef work(n):\n    if n < 0:\n        limits.lower()\n",
        "test_core.py": f"import csv\nfrom pkg import core\ndef test_work():\n    core.work(1)\n{LONG}"
        "def test_later():\n    assert csv.field_size_limit() > 9\n",
    }
    report = project.write({"pkg/__init__.py": "", **files}).run(
        "--mutate=pkg/core.py", "--operator=condition"
    )
    assert {each.replacement: each.status for _, each in report.mutants()}["True"] == "Killed"


def test_state_that_an_earlier_test_prepares_is_there(project):
    code = "def limit(n):\n    return min(n, 20)\n"
    test = "import csv\ndef test_prepares():\n    csv.field_size_limit(20)\n"
    check = "import csv\nfrom pkg import core\ndef test_fits():\n"
    check += "    assert core.limit(50) <= csv.field_size_limit()\n"
    files = {"pkg/core.py": code, "test_a.py": test, "test_b.py": LONG, "test_c.py": check}
    assert "Killed" in by_line(project.write({"pkg/__init__.py": "", **files}).run("--operator=number"))[2]


def test_test_that_runs_covered_code_unseen_is_not_left_out(project):
    test = """
        import ctypes
        from pkg import core

        def test_in_a_native_thread():
            libc, found, thread = ctypes.CDLL(None), [], ctypes.c_ulong()
            kind = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)
            callback = kind(lambda _: found.append(core.unchecked(2, 3)))
            libc.pthread_create(ctypes.byref(thread), None, callback, None)
            libc.pthread_join(thread, None)
            assert found == [-1]
        """
    assert by_line(project.write({**ADD, "tests/test_long.py": LONG, "tests/test_z.py": test}).run())[6] == {
        "Killed"
    }


def test_what_one_mutant_leaves_in_a_library_hides_no_other(project):
    code = """
        import json

        def _separator(text):
            json.JSONEncoder.item_separator = text

        def _restore():
            _separator(", ")

        def compact(x):
            _separator(",")
            text = json.dumps(x)
            _restore()
            return text
        """
    test = f"from pkg import core\ndef test_compact():\n    assert core.compact([1, 2]) == '[1,2]'\n{LONG}"
    project.write({"pkg/__init__.py": "", "pkg/core.py": code, "test_core.py": test})
    assert by_line(project.run("--jobs=1", "--operator=drop-call"))[10] == {"Killed"}


def test_state_of_a_module_that_a_test_has_imported_is_watched(project):
    code = "def work(store):\n    store.SEEN.extend([1] * 0)\n"
    test = f"""
from pkg import core
def test_imports():
    from pkg import store
def test_work():
    from pkg import store
    core.work(store)
{LONG}
def test_later():
    from pkg import store
    assert not store.SEEN
"""
    files = {"pkg/__init__.py": "", "pkg/core.py": code, "pkg/store.py": "SEEN = []\n", "test_core.py": test}
    report = project.write(files).run("--mutate=pkg/core.py", "--operator=number")
    assert by_line(report)[2] == {"Killed", "Survived"}


def test_only_a_mutant_that_can_skip_a_late_import_needs_a_new_interpreter(project, interpreter):
    """Importing the plugin has an effect, which a fork has already. A new interpreter has a new `ID`."""
    project.python = interpreter()
    (site_packages(project.python) / "plugin.py").write_text("import os\nID = os.getpid()\n")
    code = """
        def start(is_wanted):
            if is_wanted:
                import plugin
            return 1
        """
    test = """
        import os, sys
        from pkg import core

        def test_start():
            value = core.start(True)
            assert "plugin" in sys.modules
            assert value == 1 or sys.modules["plugin"].ID != os.getpid(), "a new interpreter"
        """
    report = project.write({"pkg/__init__.py": "", "pkg/core.py": code, "test_core.py": test}).run()
    assert "Killed" in by_line(report)[2] and by_line(report)[4] == {"Survived"}


def test_library_that_sets_a_variable_at_import_needs_no_new_interpreter(project, interpreter):
    project.python = interpreter()
    library = "import os\nos.environ.setdefault('LIBRARY_MODE', 'on')\nID = os.getpid()\n"
    (site_packages(project.python) / "library.py").write_text(library)
    test = """
        import os, library
        from pkg import core

        def test_size():
            assert core.SIZE == 3 or library.ID != os.getpid(), "a new interpreter"
        """
    report = project.write({"pkg/__init__.py": "", "pkg/core.py": "SIZE = 3\n", "test_core.py": test}).run()
    assert by_line(report) == {1: {"Survived"}}


LAZY_LIBRARY = {
    "__init__.py": """
        import importlib, os
        NAMES = ["plain"]

        def by_statement():
            import lazy.extra

        def by_name():
            from . import extra

        def by_call():
            importlib.import_module("lazy.extra")

        def seed():
            pass
        """,
    # Like torch's compiler, it replaces a function with one that asks for it again.
    "extra.py": """
        import os, lazy
        ID = os.getpid()
        lazy.NAMES.append("extra")
        lazy.seed = lazy.by_statement
        """,
}


def run_with_lazy_library(project, interpreter, code, test, *flags):
    project.python = interpreter()
    (library := site_packages(project.python) / "lazy").mkdir(exist_ok=True)
    for name, text in LAZY_LIBRARY.items():
        (library / name).write_text(textwrap.dedent(text))
    return by_line(
        project.write({"pkg/__init__.py": "", "pkg/core.py": code, "test_core.py": test}).run(*flags)
    )


@pytest.mark.parametrize("call", ["size(2)", "SIZE"], ids=["in a test", "at import"])
@pytest.mark.parametrize("way", ["by_statement", "by_name", "by_call"])
def test_survivor_that_still_makes_a_late_import_needs_no_new_interpreter(project, interpreter, way, call):
    code = f"""
        import lazy
        def size(count):
            {"pass" if way == "by_name" else "lazy.seed()"}
            size = count * 3
            lazy.{way}()
            return size, lazy.NAMES.index("extra")
        SIZE = {"size(2)" if call == "SIZE" else "None"}
        """
    test = f"""
        import os, lazy
        from pkg import core

        def test_size():
            size, _ = core.{call}
            assert size == 6 or lazy.extra.ID != os.getpid(), "a new interpreter"
        """
    flags = "--operator=number", "--operator=drop-call"
    found = run_with_lazy_library(project, interpreter, code, test, *flags)
    assert (found[4], found[5]) == ({"Survived"}, {"Killed"})


def test_mutant_that_only_puts_off_a_late_import_is_killed(project, interpreter):
    code = """
        import lazy
        def find(step):
            if step == 0:
                lazy.by_statement()
            return lazy.NAMES.index("extra")
        """
    test = "from pkg import core\ndef test_find():\n    assert [core.find(0), core.find(1)] == [1, 1]\n"
    assert run_with_lazy_library(project, interpreter, code, test, "--operator=number")[3] == {"Killed"}


def test_mutant_that_moves_a_late_import_to_another_line_needs_no_new_interpreter(project, interpreter):
    code = """
        import lazy
        class Maker:
            @staticmethod
            def make():
                return 1
        if Maker.make():
            lazy.by_statement()
        """
    test = """
        import os, lazy
        from pkg import core

        def test_maker():
            is_original = isinstance(vars(core.Maker)["make"], staticmethod)
            assert is_original or lazy.extra.ID != os.getpid(), "a new interpreter"
        """
    found = run_with_lazy_library(project, interpreter, code, test, "--operator=remove-decorator")
    assert found == {3: {"Survived"}}


def test_mutant_that_skips_a_late_import_of_the_standard_library_is_killed(project):
    code = """
        import wsgiref
        def prepare():
            import wsgiref.util
        def scheme():
            prepare()
            return wsgiref.util.guess_scheme({})
        """
    test = "from pkg import core\ndef test_scheme():\n    assert core.scheme() == 'http'\n"
    project.write({"pkg/__init__.py": "", "pkg/core.py": code, "test_core.py": test})
    assert by_line(project.run("--operator=drop-call"))[5] == {"Killed"}


@pytest.mark.parametrize("call", ["lazy.by_statement()", "load_backend()"])
def test_mutant_that_skips_an_import_by_a_call_at_the_top_level_is_killed(project, interpreter, call):
    code = f"""
        import lazy
        def load_backend():
            from pkg import backend
        {call}
        """
    test = "import lazy\nfrom pkg import core\ndef test_names():\n    assert 'extra' in lazy.NAMES\n"
    project.write({"pkg/backend.py": "import lazy.extra\n"})
    assert run_with_lazy_library(project, interpreter, code, test, "--operator=drop-call")[4] == {"Killed"}


#: Each entry has code with one condition, and tests that make the late import themselves.
IMPORTS_BY_TESTS = {
    "in a callback": (
        """
        def start(on_start):
            if on_start:
                on_start()
        """,
        """
        def test_start():
            core.start(lambda: lazy.by_statement())
            assert "extra" in lazy.NAMES
        """,
    ),
    "in a branch": (
        """
        def is_wanted(name):
            if name:
                return True
        """,
        """
        def test_wanted():
            if core.is_wanted("extra"):
                lazy.by_statement()
            assert "extra" in lazy.NAMES
        """,
    ),
    "after an early return": (
        """
        def is_unwanted(name):
            if not name:
                return True
        """,
        """
        def load():
            if core.is_unwanted("extra"):
                return
            import lazy.extra

        def test_wanted():
            load()
            assert "extra" in lazy.NAMES
        """,
    ),
    "in a later test": (
        """
        def start(has_extra):
            if has_extra:
                lazy.extra.ID
        """,
        """
        def test_without():
            core.start(False)

        def test_with():
            import lazy.extra
            core.start(True)
        """,
    ),
    "in a test that does not run the code": (
        """
        def start(has_extra):
            if has_extra:
                lazy.extra.ID
        """,
        """
        def test_without():
            core.start(False)

        def test_import():
            import lazy.extra

        def test_with():
            core.start(True)
        """,
    ),
}


@pytest.mark.parametrize("where", IMPORTS_BY_TESTS)
def test_mutant_that_lacks_a_late_import_of_the_tests_is_killed(project, interpreter, where):
    code, test = map(textwrap.dedent, IMPORTS_BY_TESTS[where])
    code, test = f"import lazy{code}", f"import lazy\nfrom pkg import core\n{test}"
    found = run_with_lazy_library(project, interpreter, code, test, "--operator=condition")
    assert found == run_with_lazy_library(
        project, interpreter, code, test, "--operator=condition", "--mode=plain"
    )
    assert found == {3: {"Killed", "Survived"}}


#: Other code makes the import if `core.WANTED` is set. Each entry sets it on line 2, in another way.
SETTERS = {
    "at import": ("NAME = 'extra'\nWANTED = 1 > 0\n", "pass"),
    "in an earlier test": ("def want():\n    globals().update(WANTED=1 > 0)\nWANTED = 0\n", "core.want()"),
}


@pytest.mark.parametrize("when", SETTERS)
def test_mutant_that_leads_other_code_to_skip_a_late_import_is_killed(project, interpreter, when):
    code, call = SETTERS[when]
    loader = (
        "import lazy\nfrom pkg import core\ndef load():\n    if core.WANTED:\n        lazy.by_statement()\n"
    )
    test = f"""
        import lazy
        from pkg import core, loader

        def test_first():
            {call}

        def test_load():
            loader.load()
            assert "extra" in lazy.NAMES
        """
    project.write({"pkg/loader.py": loader})
    flags = "--operator=number", "--operator=module-constant"
    assert run_with_lazy_library(project, interpreter, code, test, *flags)[2] == {"Killed", "Survived"}
