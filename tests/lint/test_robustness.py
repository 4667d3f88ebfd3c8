"""Any Python can be linted, in time that grows with its size."""

import ast
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mutascope.lint import RULES, Linter
from mutascope.report.sections import findings

PATH = "tests/test_a.py"
FORMS = [
    "{} == {}", "{} < {}", "{} or {}", "{} and {}", "{} - {}", "{} ** {}", "{} / {}", "{}[{}]", "({}, {})",
    "[{}, {}]", "[{} for a in {}]", "torch.allclose({}, {}, atol=a)", "torch.full({}, {})", "f({}, *{})",
    "torch.ones({}, {})", "{}.view({})", "{}.unsqueeze({})", "{}.sum({})", "self.assertTrue({}, {})",
    "self.assertAlmostEqual({}, 1, {})", "pytest.approx({}, {})", "abs({} - {})", "({} == {}).all()",
    "zip({}, {})",
]  # fmt: skip
LEAVES = ["a", "b", "f", "0", "1", "1e308", "True", "None", "'x'", "[]", "a.weight", "a.detach()", "a[:0]"]
STATEMENTS = [
    "assert {}", "{}", "a = {}", "b = {}", "a, b = {}", "return {}", "for a, b in {}: assert a == b",
    "if {}: raise f", "with {}: assert a", "try: assert {}\n    except: pass",
]  # fmt: skip
expressions = st.recursive(
    st.sampled_from(LEAVES),
    lambda inner: st.builds(
        lambda form, a, b: form.format(f"({a})", f"({b})"), st.sampled_from(FORMS), inner, inner
    ),
    max_leaves=6,
)
bodies = st.lists(st.builds(str.format, st.sampled_from(STATEMENTS), expressions), min_size=1, max_size=5)


def source(body, before=""):
    return f"{before}import pytest, torch\ndef test_it(self):\n    " + "\n    ".join(body)


@given(bodies)
def test_findings_are_well_formed_and_move_with_their_lines(body):
    text = source(body)
    linter = Linter({PATH: text.encode()})
    found = linter.findings(PATH)
    for each in found:
        assert set(each) == {"rule", "severity", "test", "message", "path", "line", "code", "nextStep"}
        assert each["code"] == text.split("\n")[each["line"] - 1].strip()[:200]
    (test,) = linter.tests(PATH)
    assert test.checks_nothing == (not test.checks) == (not linter.check_lines(PATH))
    assert bool(found) or not test.checks_nothing
    moved = Linter({PATH: source(body, "\n\n").replace("\n", "\r\n").encode("utf-8-sig")}).findings(PATH)
    assert [(each["rule"], each["line"] - 2) for each in moved] == [
        (each["rule"], each["line"]) for each in found
    ]


@given(bodies)
def test_a_real_check_rules_out_no_assertion(body):
    linter = Linter({PATH: source(["assert f(1) == 2", *body]).encode()})
    assert "no-assertion" not in {each["rule"] for each in linter.findings(PATH)}


def test_the_rules_are_a_reports_rules():
    assert list(RULES) == [rule for rule in findings.RULES if rule in RULES]


def test_cycles_end(found):
    text = """
        from b import *
        from b import B
        x = y
        y = x.z
        def ping(): pong()
        def pong(): ping(x)
        class TestA(B):
            def test_it(self):
                ping(unknown)
    """
    other = "from test_a import *\nfrom test_a import TestA\nclass B(TestA): ..."
    assert found(text, {"tests/b.py": other}) == ["no-assertion TestA::test_it"]


def test_long_chains_end(found):
    count = sys.getrecursionlimit() + 100
    helpers = "".join(f"def f{n}(): f{n + 1}()\n" for n in range(count))
    aliases = "".join(f"g{n} = g{n + 1}\n" for n in range(count))
    bases = "class C0: ...\n" + "".join(f"class C{n + 1}(C{n}): ...\n" for n in range(count))
    tests = f"def f{count}(): assert g0\ndef test_a(): f0()\ndef test_b(): assert {'1 + ' * 900} g0 == 1\n"
    assert found(f"{helpers}{aliases}class TestC(C{count}): ...\n{bases}{tests}") == []


@pytest.mark.parametrize(
    "data", [b"def test_a(:", b"\xff\x00\xfe", b"x = 1\n\x00", b"# coding: hex\n", b"(" * 9999]
)
def test_a_file_that_cannot_be_parsed_has_a_cause_and_no_tests(data):
    linter = Linter({PATH: b"import a\n" * data.startswith(b"(") + data})
    assert (linter.tests(PATH), linter.findings(PATH), linter.check_lines(PATH)) == ([], [], frozenset())
    assert list(linter.unreadable) == [PATH]


def test_only_the_test_code_that_is_needed_is_parsed(linter, monkeypatch):
    made = linter("def test_it():\n    core.f(1)", {"tests/test_b.py": "", "tests/conftest.py": "x = 1"})
    parsed, parse = [], ast.parse
    monkeypatch.setattr(ast, "parse", lambda text: parsed.append(text) or parse(text))
    assert len(made.findings(PATH)) == 1
    assert len(parsed) == 2


@pytest.mark.parametrize(
    ("head", "each"),
    [
        ("", "def test_{0}():\n    assert f({0})\n"),
        ("class TestA:\n", "    def test_{0}(self):\n        assert f({0})\n"),
        ("", "def test_{0}(): f()\ndef test_{0}(): f()\n"),
        ("def test_a(m):\n", "    a = m.weight\n    m.x = {0}\n    assert torch.equal(a, m.weight)\n"),
        ("def test_a(m):\n    b = torch.tensor([0.1])\n", "    assert torch.allclose(m, b, atol=1e-{0})\n"),
    ],
)
def test_work_grows_no_faster_than_the_file(head, each):
    def calls(count):
        text = "import torch\n" + head + "".join(map(each.format, range(count)))
        events = []
        sys.setprofile(lambda *_: events.append(None))
        try:
            Linter({PATH: text.encode()}).findings(PATH)
        finally:
            sys.setprofile(None)
        return len(events)

    assert calls(160) < 4.4 * calls(40)
