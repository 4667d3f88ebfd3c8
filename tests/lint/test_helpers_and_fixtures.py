"""The linter finds checks in helpers, fixtures and base classes."""

import pytest

from mutascope.lint import Linter

PATH = "tests/test_a.py"
CHECKS, IDLES = "def go(x):\n    assert x\n", "def go(x):\n    print(x)\n"


@pytest.mark.parametrize(
    ("use", "path"),
    [
        ("from .aids import go", "tests/aids.py"),
        ("from . import aids\ngo = aids.go", "tests/aids.py"),
        ("from aids import go", "tests/aids.py"),
        ("from tests.aids import *", "tests/aids.py"),
        ("import tests.deep.aids\ngo = tests.deep.aids.go", "tests/deep/aids.py"),
        ("from conftest import go", "conftest.py"),
        ("from test_b import go", "tests/test_b.py"),
        ("from pkg.testing import go", "pkg/testing/__init__.py"),
        ("from pkg import test_utils as aids\ngo = aids.go", "pkg/test_utils.py"),
        ("import aids\ngo = core.f(aids).go", "tests/aids.py"),
        ("import functools, aids\ngo = functools.partial(aids.go)", "tests/aids.py"),
    ],
)
def test_an_imported_helper_counts_for_what_it_does(found, use, path):
    text = f"{use}\ndef test_it():\n    go(core.f(1))"
    assert found(text, {path: CHECKS}) == []
    assert found(text, {path: IDLES}) == ["no-assertion test_it"]


@pytest.mark.parametrize(
    "text",
    [
        "def test_it():\n    torch.multiprocessing.spawn(go, nprocs=2)",
        "@pytest.mark.parametrize('f', [go])\ndef test_it(f):\n    f(1)",
        "WAYS = {'a': go}\ndef test_it():\n    WAYS['a'](1)",
        "def wrap(f):\n    def inner():\n        go(f())\n    return inner\n@wrap\n"
        "def test_it():\n    core.f(1)",
        "@pytest.fixture\ndef a():\n    yield\n    go(1)\n@pytest.fixture\ndef b(a): ...\n"
        "def test_it(b):\n    b()",
        "@pytest.fixture(name='a')\ndef make():\n    return go\ndef test_it(a):\n    a(1)",
        "@pytest.fixture(autouse=True)\ndef a():\n    go(1)\ndef test_it():\n    core.f(1)",
        "@pytest.fixture\ndef a():\n    go(1)\n@pytest.mark.usefixtures('a')\ndef test_it():\n    core.f(1)",
        "class A(unittest.TestCase):\n    def tearDown(self):\n        go(1)\n"
        "    def test_it(self):\n        f()",
        "class B:\n    def run(self):\n        go(1)\nclass TestA(B):\n"
        "    def test_it(self):\n        self.run()",
        "class B:\n    def test_it(self):\n        self.run()\nclass TestA(B):\n"
        "    def run(self):\n        go(1)",
        "class B:\n    def run(s):\n        go(1)\nclass TestA(B):\n    def test_it(s):\n"
        "        super().run()",
    ],
)
def test_a_helper_is_reached(found, text):
    assert found(CHECKS + text) == []
    assert [each.split()[0] for each in found(IDLES + text)] == ["no-assertion"]


def test_the_nearest_fixture_of_a_name_counts(found):
    conftest = {"conftest.py": "import pytest\n@pytest.fixture\ndef a():\n    assert f()\n"}
    test = "def test_it(a):\n    core.f(a)"
    assert found(test, conftest) == []
    assert found(f"@pytest.fixture\ndef a(a): ...\n{test}", conftest) == []
    assert found(f"@pytest.fixture\ndef a(): ...\n{test}", conftest) == ["no-assertion test_it"]
    assert found(f"@pytest.mark.parametrize('a', [1])\n{test}", conftest) == ["no-assertion test_it"]


def test_a_star_import_explains_only_names_that_nothing_else_does(found):
    tests = "def test_a():\n    run(core.f)\ndef test_b():\n    print(core.f)"
    assert found(f"from tests.gone import *\n{tests}") == ["no-assertion test_b"]
    assert found(f"from pkg.core import *\n{tests}") == ["no-assertion test_a", "no-assertion test_b"]


def test_a_sibling_test_lends_no_check(found):
    text = """
        class TestA(unittest.TestCase):
            def setUp(self):
                super(TestA, self).setUp()
            def test_good(self):
                assert core.f(1)
            def test_idle(self):
                core.f(1)
            def test_idle_too(self):
                self.test_idle()
    """
    assert found(text) == ["no-assertion TestA::test_idle"]


def test_a_method_of_an_unread_base_may_check(found):
    text = "import lib\nclass TestA({}):\n    def test_it(self):\n        self.run_all(core.f)"
    assert found(text.format("lib.Base")) == []
    assert found(text.format("unittest.TestCase")) == ["no-assertion TestA::test_it"]


def test_a_helpers_flaw_is_told_once_and_for_each_test_without_another_check(found):
    text = """
        def close(a):
            print(a)
            torch.allclose(a, 1)
        def test_a():
            assert close(1)
        def test_b():
            assert close(2)
        def test_c():
            close(3)
    """
    assert found(text) == ["discarded-check test_a", "discarded-check test_c"]


def test_an_inherited_test_knows_its_place_its_checks_and_its_code(linter):
    base = """\
        SIZE = 3
        UNUSED = 4
        class Base:
            def setUp(self):
                self.x = SIZE
            def test_it(self):
                self.assertEqual(
                    self.x, self.wanted
                )
            def test_other(self):
                with self.assertRaises(ValueError):
                    self.x()
    """
    made = linter("from base import Base\nclass TestA(Base):\n    wanted = 3", {"tests/base.py": base})
    test = made.test(PATH, ("TestA", "test_it"))
    assert (test.id, test.path, test.line) == (f"{PATH}::TestA::test_it", "tests/base.py", 6)
    assert test.checks == {("tests/base.py", 7)}
    places = [(path, node.lineno) for path, node in test.code]
    assert places[0] == ("tests/base.py", 6)
    assert set(places[1:]) == {(PATH, 8), ("tests/base.py", 4), ("tests/base.py", 1)}
    assert made.check_lines("tests/base.py") == {7, 8, 9, 11}
    assert made.check_lines("pkg/core.py") == frozenset()
    assert made.test(PATH, ("TestA", "test_made_at_run_time")) is None
    assert made.test("tests/gone.py", ("test_it",)) is None


def test_a_check_that_cannot_fail_is_no_check(linter):
    made = linter("def test_a():\n    assert True\ndef test_b(x):\n    assert x.a == x.a and x")
    assert [each.checks_nothing for each in made.tests(PATH)] == [True, False]
    assert made.check_lines(PATH) == {9}


def test_tests_are_those_that_pytest_collects(linter):
    text = """
        from other import test_imported
        def helper(): ...
        @pytest.fixture
        def test_data(): ...
        async def test_async(): ...
        class Mixin:
            def test_a(self): ...
            def test_b(self): ...
        class Case(Mixin, unittest.TestCase):
            test_b = None
        class TestOuter:
            class TestInner(Mixin): ...
        class TestBuilt(Mixin):
            def __init__(self): ...
        class TestOff(Mixin):
            __test__ = False
        class TestGone(Mixin): ...
        del TestGone
    """
    tests = linter(text, {"tests/other.py": "def test_imported(): ..."}).tests(PATH)
    assert {each.id.partition("::")[2] for each in tests} == {
        "test_imported",
        "test_async",
        "Case::test_a",
        "TestOuter::TestInner::test_a",
        "TestOuter::TestInner::test_b",
    }


def test_loose_modules_beside_tests_serve_them_unless_they_are_the_product():
    flat = dict.fromkeys(("test_a.py", "core.py", "helpers.py"), b"")
    assert [Linter(flat).is_test_code(path) for path in ("core.py", "helpers.py")] == [False, True]
    packaged = Linter(flat | {"pkg/__init__.py": b"", "pkg/cases.py": b"import unittest\n"})
    assert [packaged.is_test_code(path) for path in ("core.py", "pkg/cases.py")] == [True, True]
    assert not packaged.is_test_code("pkg/__init__.py")
