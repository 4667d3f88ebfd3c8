import pytest

from mutascope.mutate.generate import generate
from mutascope.mutate.ignore import RULES
from mutascope.mutate.ignore.custom import CustomIgnores, read_helper, read_pattern
from mutascope.syntax.source import SourceFile

EXAMPLES = [
    ("pragma", "x = f(1)  # pragma: no mutate"),
    ("pragma", "x = f(\n    1,\n)  # pragma: no mutate"),
    ("pragma", "# pragma: no mutate start\nx = 1\ny = 2\n# pragma: no mutate end"),
    ("pragma", "def f(a=1):  # pragma: no mutate block\n    return a + 1"),
    ("docstring", 'def f():\n    """Text."""'),
    ("annotation", 'def f(a: "Tensor") -> int | None: ...'),
    ("annotation", 'from typing import TypeVar\nT = TypeVar("T")'),
    ("type-checking", "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    x = 1"),
    ("logging", 'logger.info("step %d", step + 1)'),
    ("logging", 'import logging as lg\nlg.warning("x")'),
    ("warnings", 'from warnings import warn\nwarn("old", stacklevel=2)'),
    ("exception-message", 'raise ValueError(f"bad {x + 1}")'),
    ("exception-message", 'def f():\n    message = "bad"\n    raise ValueError(message)'),
    ("assertion-message", 'assert x, "bad"'),
    ("check-message", 'def f(x):\n    y = check(x, "bad")\ndef check(x, text):\n    assert x, text'),
    ("repr", 'class A:\n    def __repr__(self):\n        return "A"'),
    ("version", '__version__ = "1.0"'),
    ("exports", '__all__ = ["a"]'),
    ("equivalent", "def f():\n    x = 0\n    x, y = g()\n    del x"),
    ("logging-helper", 'self.report("loss", step + 1)'),
    ("pattern", "bar.update(\n    step + 1,\n)"),
]
CUSTOM = CustomIgnores(logging_helpers=(read_helper("report"),), patterns=(read_pattern(r"^bar\."),))


def rules(text, off=()):
    found = generate(SourceFile("a.py", text), off, custom=CUSTOM)
    return {(each.mutant.status.value, each.mutant.ignored_by) for each in found}


def test_every_rule_has_an_example():
    assert {rule for rule, _ in EXAMPLES} == set(RULES)


@pytest.mark.parametrize(("rule", "text"), EXAMPLES)
def test_rule_ignores_and_can_be_switched_off(rule, text):
    assert rules(text) == {("Ignored", rule)}
    assert rules(text, off=[rule]) == {("Pending", "")}


@pytest.mark.parametrize(
    "text",
    [
        "y = torch.log(x + 1)",
        "y = x.log().log(2)",
        "assert x > 1",
        "raise SystemExit(2)",
        'y = report("loss", 1)',
        "write_report(1)",
        "foo.bar.update(1)",
        "if checking: x = 1",
        'x = "# pragma: no mutate"',
    ],
)
def test_look_alike_is_not_ignored(text):
    assert rules(text) == {("Pending", "")}
