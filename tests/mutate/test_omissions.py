"""What the operators of the family `omissions` make beyond their examples, and what they leave alone."""

import textwrap

import pytest

from mutascope.mutate.generate import generate
from mutascope.mutate.operators.selection import select
from mutascope.syntax.source import SourceFile


def function(body):
    return f"import torch\ndef f(self, x, a, b, c):\n{textwrap.indent(body, '    ')}\n"


def made(text, *wanted, skipped=()):
    return generate(SourceFile("a.py", text), operators=[each.name for each in select(wanted, skipped)])


@pytest.mark.parametrize(
    ("operator", "before", "after"),
    [
        ("drop-operand", "g(a and b and c)", ["g(b and c)", "g(a and c)", "g(a and b)"]),
        ("drop-operand", "g(a and b or c)", ["g(b or c)", "g(a or c)", "g(a and b)", "g(c)"]),
        ("drop-operand", "g(not (a or b))", ["g(not (a))", "g(not (b))"]),
        ("drop-operand", "g(a  # why\n  or b)", ["g((a  # why\n  ))", "g((  # why\n  b))"]),
        ("drop-operand", "g(x is not None and x)", ["g(x is not None)"]),
        ("drop-case", "g(x in (a, b, c))", ["g(x in (b, c))", "g(x in (a, c))", "g(x in (a, b))"]),
        ("drop-case", "g(x not in (a, b,))", ["g(x not in (b,))", "g(x not in (a,))"]),
        ("drop-case", "g(x in {None, 'none'})", ["g(x in {'none'})"]),
        ("drop-case", "issubclass(x, (a, (b)))", ["issubclass(x, ((b),))", "issubclass(x, (a,))"]),
        ("drop-assignment", "a, b = b, a", ["pass"]),
        ("drop-assignment", "x = x.to(a)", ["pass"]),
        ("drop-assignment", "y = 0\nfor i in a: y = i", ["y = 0\nfor i in a: pass"]),
        ("drop-assignment", "if a:\n  x = b\nelse:\n  g()", ["if a:\n  pass\nelse:\n  g()"]),
    ],
)
def test_spellings(operator, before, after):
    found = [each.content().decode() for each in made(function(before), operator)]
    assert sorted(found) == sorted(map(function, after))


@pytest.mark.parametrize(
    "body",
    [
        "assert a and b",
        "g((y := a) and y)",
        "for y in (a, b): g(y, (a, b))",
        "g(x in (*a, b), x in (a, b, c, g, h), isinstance((a, b), c))",
        "y = a\nz, a = b",
        "if a:\n  y = 1\nelse:\n  y = 2",
        "if a:\n  x = b",
        "if a: x = b",
        "x = x.to(a.device).contiguous()",
        "import typing\nx = typing.cast(int, x)",
        "x = yield",
        "class A:\n  def __init__(self): self.x = 1",
    ],
)
def test_equivalents_repeats_and_sure_crashes_are_left_out(body):
    assert made(function(body), "omissions") == []


def test_an_edit_that_an_ml_operator_makes_keeps_its_id_and_its_name():
    text = function("self.mean = torch.lerp(self.mean, x, 0.1)\nif self.training and a: g()")
    others = {each.mutant.id: each.mutant.operator for each in made(text, skipped=["omissions"])}
    shared = {each.mutant.id for each in made(text, "omissions")} & others.keys()
    assert {others[id] for id in shared} == {"skip-state-update", "drop-training-guard"}
    # These are the ids that the two mutants had before the family existed.
    assert shared == {"f8c42cc323eb", "9048bdd39939"}
    assert others.items() < {(each.mutant.id, each.mutant.operator) for each in made(text)}


def test_the_family_is_a_part_of_general():
    assert set() < set(select(["omissions"])) < set(select(["general"]))


@pytest.mark.parametrize(
    ("statement", "operator"),
    [("x = torch.relu(x)", "skip-layer"), ("x = x.to(a.dtype)", "drop-cast"), ("x = x or a", "drop-operand")],
)
def test_a_skipped_assignment_is_one_mutant_with_an_assignment_of_the_old_value(statement, operator):
    def skipping(*wanted):
        texts = function("pass"), function("x = x")
        found = made(function(statement), *wanted)
        return [each.mutant for each in found if each.content().decode() in texts]

    (of_all,), (alone,) = skipping(), skipping("drop-assignment")
    assert (of_all.operator, alone.operator) == (operator, "drop-assignment")
    assert of_all.id == alone.id
