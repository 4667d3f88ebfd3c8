"""Choosing operators, and adding one's own."""

import pytest

from mutascope.errors import BadInput
from mutascope.mutate.generate import generate
from mutascope.mutate.operators import OPERATORS
from mutascope.mutate.operators.selection import select
from mutascope.report.document import read_report
from mutascope.syntax.source import SourceFile

TRAIN = """\
import torch

def train(optimizer, x):
    optimizer.zero_grad()
    print_it()
    optimizer.zero_grad()
    return x.sum(1, keepdim=True)
"""
PLUGIN = """
import libcst as cst
from mutascope.mutate.operators import Edit, full_name, operator

@operator({name!r}, (cst.Call,), ("math.floor(x)", "0"), family="house", bug="It rounds wrongly.")
def rounding(site):
    if full_name(site.child("func")) == "math.floor":
        {body}
"""
WORKING = 'yield Edit(site.tree.span(site.node), "0")'


def made(*wanted, skipped=()):
    names = [each.name for each in select(wanted, skipped)]
    return {each.mutant.id: each.mutant for each in generate(SourceFile("a.py", TRAIN), operators=names)}


def test_every_operator_declares_its_family_its_bug_and_an_example():
    assert len({each.name for each in OPERATORS}) == len(OPERATORS)
    for each in OPERATORS:
        assert each.families[0] in ("general", "ml") and each.bug.endswith(".") and each.examples


def test_names_and_families_select_and_skip():
    assert {each.operator for each in made("shapes", "return-value", skipped=["change-axis"]).values()} == {
        "drop-keepdim",
        "return-value",
    }
    with pytest.raises(BadInput, match="leaves no operator"):
        select(["drop-keepdim"], ["ml"])


@pytest.mark.parametrize("name", ["ml", "general", "drop-zero-grad", "drop-call", "change-axis"])
def test_ids_do_not_depend_on_the_selection(name):
    def places(mutants):
        return {(id, each.start, each.end, each.replacement) for id, each in mutants.items()}

    assert set() < places(made(name)) < places(made())


def test_edit_of_two_operators_is_made_once_with_the_general_ones_id():
    def on_line_4(mutants):
        return [(id, each.operator) for id, each in mutants.items() if each.start.line == 4]

    assert on_line_4(made("general")) == [("7db9587c6ac5", "drop-call")]
    assert on_line_4(made()) == [("7db9587c6ac5", "drop-zero-grad")]


def test_narrowed_run_says_so_and_a_retest_ignores_the_selection(project):
    project.write(
        {
            "pkg/__init__.py": "def f(model):\n    model.eval()\n    return 1 + 2\n",
            "test_it.py": "import pkg, unittest.mock\ndef test(): assert pkg.f(unittest.mock.Mock()) == 3",
            "mutascope.toml": 'operator = ["training, number"]\nskip-operator = "number"',
        }
    )
    other = project.command("list", "--operator=arithmetic").split()[0]
    project.command("list", "--report=listed.json")
    assert (
        read_report(project.root / "listed.json").engine["operatorChoice"] == "training, number except number"
    )
    report = project.run()
    assert [(each.operator, each.status) for _, each in report.mutants()] == [("drop-eval", "Survived")]
    assert "drop-eval" in report.engine["operators"] and "number" not in report.engine["operators"]
    assert "Only some operators were used: training, number except number." in project.output
    retest = project.run("--id", other)
    assert [(each.operator, each.status) for _, each in retest.mutants()] == [("arithmetic", "Killed")]


def test_unknown_name_gets_a_suggestion(project):
    assert "Did you mean 'drop-detach'?" in project.command("list", "--operator=ml,drop-detatch", code=2)


def install(project, text):
    site = project.root.parent / "site"
    (info := site / "house-1.0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: house\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[mutascope.operators]\nrules = house_rules\n")
    (site / "house_rules.py").write_text(text)
    project.environment["PYTHONPATH"] = str(site)
    project.write({"pkg/__init__.py": "import math as m\ndef f(x):\n    return m.floor(x) + 1\n"})


def test_installed_operator_is_used_and_changes_no_other_id(project):
    install(project, PLUGIN.format(name="zero-floor", body=WORKING))
    assert "It rounds wrongly.\n    math.floor(x)  ->  0" in project.command("operators", "house")
    every, others = (
        set(project.command("list", *more).splitlines()[:-1]) for more in ([], ["--skip-operator=house"])
    )
    assert [line[14:] for line in every - others] == ["pkg/__init__.py:3  zero-floor  m.floor(x) -> 0"]
    assert others < every


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("import absent", "ModuleNotFoundError: No module named 'absent'"),
        ("", "Found no operator"),
        (PLUGIN.format(name="number", body=WORKING), "has the name of a built-in operator"),
        (PLUGIN.format(name="own", body="yield Edit((5, 999), '')"), "gave the span (5, 999)"),
        (PLUGIN.format(name="own", body="yield 'text'"), "gave 'text' and not an Edit"),
    ],
    ids=["import", "empty", "clash", "span", "type"],
)
def test_broken_operator_is_named_with_its_fault(project, text, message):
    install(project, text)
    output = project.command("list", code=2)
    assert message in output and "rules = house_rules (house)" in output


def test_operator_that_raises_can_be_skipped(project):
    install(project, PLUGIN.format(name="own", body="yield 1 / 0"))
    assert "raised ZeroDivisionError: division by zero, at pkg/__init__.py:3" in project.command(
        "list", code=2
    )
    assert "arithmetic" in project.command("list", "--skip-operator=own")
