"""`duplicate-test` and `always-skipped`."""

import pytest

BODY = "    assert core.f(x) == 2\n"
METHOD = "    def test_it(self):\n        assert core.f(self.x) == 2\n"


@pytest.mark.parametrize(
    ("text", "test"),
    [
        (f"def test_a(x):\n{BODY}def test_b(x):\n    'Other words.'\n{BODY}", "test_b"),
        (f"def test_a(x):\n{BODY}def test_a(x):\n    assert x", "test_a"),
        (f"class TestA:\n    x = 1\n{METHOD}class TestB:\n    x = 1\n{METHOD}", "TestB::test_it"),
        (f"class TestA:\n    x = 1\n{METHOD}class TestA:\n    x = 2\n{METHOD}", "TestA"),
        (f"class TestA:\n{METHOD}{METHOD}", "TestA::test_it"),
        (f"@pytest.mark.parametrize('x', [1, 2, 1])\ndef test_a(x):\n{BODY}", "test_a"),
        (
            f"XS = [1, pytest.param(1, id='b')]\n@pytest.mark.parametrize('x', XS)\ndef test_a(x):\n{BODY}",
            "test_a",
        ),
    ],
)
def test_these_are_duplicates(found, text, test):
    assert found(text) == [f"duplicate-test {test}"]


@pytest.mark.parametrize(
    "text",
    [
        f"def test_a(x):\n{BODY}def test_b(x):\n{BODY.replace('2', '2.0')}",
        f"def test_a(x):\n{BODY}def test_b(x, cuda):\n{BODY}",
        f"def test_a(x):\n{BODY}@torch.no_grad()\ndef test_b(x):\n{BODY}",
        "def test_a():\n    assert not core.cache\ndef test_b():\n    assert not core.cache",
        "def test_a(golden):\n    golden(1)\ndef test_b(golden):\n    golden(1)",
        f"class TestA:\n    x = 1\n{METHOD}class TestB:\n    x = 2\n{METHOD}",
        f"class TestA(core.A):\n{METHOD}class TestB(core.B):\n{METHOD}",
        f"class TestA:\n{METHOD}class TestB(TestA): ...\nclass TestC(TestA): ...",
        f"class TestA:\n{METHOD}class TestA(TestA): ...",
        f"def test_a(x):\n{BODY}test_b = core.f(test_a)\ndef test_a(x):\n    assert x",
        f"if core.f(1):\n    def test_a(x):\n    {BODY}else:\n    def test_a(x):\n        assert x",
        f"@pytest.mark.parametrize('x', [1, 1.0, True])\ndef test_a(x):\n{BODY}",
        f"@pytest.mark.parametrize('x', [torch.randn(2), torch.randn(2)])\ndef test_a(x):\n{BODY}",
        f"@pytest.mark.parametrize('repeat', [0, 0])\ndef test_a(x, repeat):\n{BODY}",
        "".join(f"XS = [{n}]\n@pytest.mark.parametrize('x', XS)\ndef test_{n}(x):\n{BODY}" for n in (1, 2)),
    ],
)
def test_these_differ(found, text):
    assert found(text) == []


@pytest.mark.parametrize(
    "head",
    [
        "@pytest.mark.skip\ndef test_it(x):",
        "from pytest import mark as m\n@m.skip(reason='slow')\ndef test_it(x):",
        "@pytest.mark.skipif(True, reason='later')\ndef test_it(x):",
        "@pytest.mark.skipif(core.f(1) or True, reason='later')\ndef test_it(x):",
        "@unittest.skip('later')\ndef test_it(x):",
        "@unittest.skipUnless(False, 'later')\ndef test_it(x):",
        "off = pytest.mark.skip('later')\n@off\ndef test_it(x):",
        "pytestmark = [pytest.mark.slow, pytest.mark.skip]\ndef test_it(x):",
        "pytest.skip('later', allow_module_level=True)\ndef test_it(x):",
        "@pytest.mark.parametrize('x', [])\ndef test_it(x):",
        "def test_it(x):\n    'Words.'\n    pytest.skip('later')",
        "def test_it(x):\n    raise unittest.SkipTest",
        "def test_it(x):\n    return",
    ],
)
def test_a_test_that_never_runs_gets_no_other_finding(found, head):
    assert found(f"{head}\n    core.f(x) == 2") == ["always-skipped test_it"]


@pytest.mark.parametrize(
    "head",
    [
        "@unittest.skip('later')\nclass TestA:\n",
        "class TestA:\n    def setUp(self):\n        self.skipTest('no')\n",
    ],
)
def test_a_class_skips_its_tests(found, head):
    assert found(head + METHOD) == ["always-skipped TestA::test_it"]


@pytest.mark.parametrize(
    "text",
    [
        f"@pytest.mark.skipif(not torch.cuda.is_available(), reason='GPU')\ndef test_it(x):\n{BODY}",
        f"@pytest.mark.skipif(False, reason='never')\ndef test_it(x):\n{BODY}",
        f"@pytest.mark.skipif('sys.platform', reason='a condition')\ndef test_it(x):\n{BODY}",
        f"OFF = True\nif core.f(1):\n    OFF = False\n@unittest.skipIf(OFF, '')\ndef test_it(x):\n{BODY}",
        f"if core.f(1):\n    pytestmark = pytest.mark.skip\ndef test_it(x):\n{BODY}",
        f"XS = []\nXS.append(1)\n@pytest.mark.parametrize('x', XS)\ndef test_it(x):\n{BODY}",
        "@pytest.mark.skip\ndef test_skipping_works():\n    assert False",
        f"def test_it(x):\n    if x:\n        pytest.skip()\n{BODY}",
        f"class TestA:\n{METHOD}class TestB(TestA):\n    @unittest.skip('n/a')\n    def test_it(self): ...",
    ],
)
def test_these_run_somewhere(found, text):
    assert found(text) == []
