"""The reference pages name what the code has."""

import re

import pytest

from harness import ROOT
from mutascope.cli.commands.fix import fix
from mutascope.cli.commands.optim import optim
from mutascope.cli.commands.review import review
from mutascope.cli.commands.run import run
from mutascope.mutate.ignore import RULES
from mutascope.mutate.operators import GENERAL, ML_FAMILIES
from mutascope.mutate.operators.selection import available
from mutascope.optim.catalogue import CHECKS
from mutascope_worker.command import worker

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]


def code(text):
    return "`" + text.replace("\n", " ⏎ ").replace("|", "\\|") + "`"


def rows(page, heading):
    section = (ROOT / "docs" / page).read_text().partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    return re.findall(r"^\| `(\S+)` \| (.*) \|$", section, re.MULTILINE)


@pytest.mark.parametrize("family", [GENERAL, *ML_FAMILIES])
def test_operators_are_listed_as_they_are_declared(family):
    declared = [
        (each.name, f"{each.bug} | " + "<br>".join(f"{code(a)} → {code(b)}" for a, b in each.examples))
        for each in available()
        if family in each.families
    ]
    place = ("mutants.md", "Operators") if family == GENERAL else ("ml-operators.md", family.title())
    assert sorted(rows(*place)) == sorted(declared)


def test_ignore_rules_are_listed_as_they_are_declared():
    assert rows("mutants.md", "Ignore rules") == list(RULES.items())


def test_optimizer_checks_are_listed_as_they_are_declared():
    text = (ROOT / "docs/optimizer-checks.md").read_text()
    listed = re.findall(r"^\| `(\S+)` \| (.*) \| (default|warning|opt-in) \|$", text, re.MULTILINE)
    assert listed == [(each.name, each.about, each.tier) for checks in CHECKS.values() for each in checks]


@pytest.mark.parametrize(
    ("command", "page"),
    [
        (run, "usage.md"),
        (worker, "workers.md"),
        (optim, "optimizers.md"),
        (review, "ci-reviews.md"),
        (fix, "fix.md"),
    ],
)
def test_every_flag_is_listed(command, page):
    listed = re.findall(r"^\| `(--[\w-]+)", (ROOT / "docs" / page).read_text(), re.MULTILINE)
    shown = [option for option in command.params if not getattr(option, "hidden", False)]
    assert set(listed) == {name for option in shown for name in option.opts if name.startswith("--")}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            assert f"# {anchor.replace('-', ' ')}\n" in target.read_text().lower()


@pytest.mark.parametrize("page", ["docs/architecture.md", "CONTRIBUTING.md"])
def test_files_that_the_guides_name_exist(page):
    folders = "worker", "backend", "frontend", "migrations", "tests", "benchmarks"
    files = [path.as_posix() for folder in folders for path in (ROOT / folder).rglob("*.*")]
    named = set(re.findall(r"[\w/]+\.(?:py|html)\b", (ROOT / page).read_text()))
    assert len(named) > 20
    assert not {name for name in named if not any(file.endswith(f"/{name}") for file in files)}
