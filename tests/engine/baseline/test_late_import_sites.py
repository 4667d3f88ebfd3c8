"""Only a late import that a mutant could lack costs its survivors another run."""

import pytest

from mutascope.engine.baseline.late_import_sites import LateImportSites
from mutascope.engine.model import suite as suites


def import_on_last_line(test, source="", callers=()):
    """Returns the sites of a project with these two files, and an import of `lib.extra` by the test."""
    seen = suites.TestTrace(lines={"core.py": {1}, "test_core.py": {1}})
    suite = suites.Suite(0, at_import=seen, test_code=["test_core.py"])
    sites = LateImportSites({"core.py": source.encode(), "test_core.py": test.encode()}, suite)
    place = {"path": "test_core.py", "line": len(test.splitlines()), "callers": callers}
    return sites, {"module": "lib.extra", "lines": {}, **place}


@pytest.mark.parametrize(
    ("body", "callers", "is_certain"),
    [
        ("import lib.extra", [], True),
        ("assert f()\n    lib.load()", [], True),
        ("if f():\n        g()\n    lib.load()", [], True),
        ("def closure():\n        return 1\n    lib.load()", [], True),
        ("with f():\n        lib.load()", [], True),
        ("lib.load()", [("test_core.py", 2)], True),
        ("lib.load()", [("core.py", 1)], False),
        ("f() and lib.load()", [], False),
        ("[lib.load() for _ in f()]", [], False),
        ("for _ in f():\n        lib.load()", [], False),
        ("if f():\n        return\n    lib.load()", [], False),
        ("if f():\n        helper()\n    lib.load()", [("test_core.py", 3)], False),
        ("def hook():\n        lib.load()", [], False),
        ("f(lambda: lib.load())", [], False),
        ("lib.load(", [], False),
    ],
)
def test_import_is_certain_if_no_branch_and_no_source_leads_to_it(body, callers, is_certain):
    sites, made = import_on_last_line(f"def test_it():\n    {body}", callers=callers)
    assert sites.is_certain(made) is is_certain


@pytest.mark.parametrize(
    ("source", "is_relied_on"),
    [
        ("import lib\ndef f():\n    lib.extra.g()", True),
        ("import lib as short\nclass A:\n    def f(self):\n        short.extra.g()", True),
        ("import lib.other\nlib.extra.g()", True),
        ("import lib\ndef f():\n    import lib.extra\n    lib.extra.g()", False),
        ("import lib.extra.more\nlib.extra.g()", False),
        ("from lib.extra import g", False),
        ("import lib\ndef f(lib):\n    return lib.extra, f().extra, 'lib.extra'", False),
    ],
)
def test_source_relies_on_a_module_that_it_uses_without_importing_it(source, is_relied_on):
    sites, made = import_on_last_line("def test_it():\n    import lib.extra", source)
    assert sites.is_relied_on(made) is is_relied_on


def test_module_that_its_package_loads_on_first_use_is_not_relied_on():
    sites, made = import_on_last_line("def test_it():\n    lib.extra.g()", "import lib\nlib.extra.g()")
    assert not sites.is_relied_on(made)
