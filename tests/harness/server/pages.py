"""Builds runs for the pages to show, and checks pages in Chromium."""

import html
import re
from pathlib import Path

import axe_playwright_python

from harness.reports import diagnosed
from mutascope.report.model import SURVIVORS, Status

AXE = (Path(axe_playwright_python.__file__).parent / "axe.min.js").read_text()
SCALE = "def scale(x, by=2):\n    return x * by + 1\n"
CLIP = "def clip(x, most):\n    return min(x, most - 1)\n"


def commit(number, sources, survive=None, **fields):
    """Makes a report for day `number`. With `survive`, only the mutants of those functions survive."""
    fields = {"branch": "main", "commit": f"{number:02}" * 20, **fields}
    report = diagnosed(sources, started=f"2026-01-{number:02}T00:00:00+00:00", **fields)
    for _, mutant in report.mutants() if survive is not None else ():
        if mutant.function in survive:
            mutant.status, mutant.killed_by, mutant.crashed_in = Status.SURVIVED, [], ()
            mutant.cause, mutant.next_step = "unchecked", f"Assert on `{mutant.function}`."
        else:
            mutant.status, mutant.killed_by, mutant.cause = Status.KILLED, report.tests[:1], ""
        mutant.evidence, mutant.crashed_in = None, ()
    return report


def survivors(report, function=None):
    found = (mutant for _, mutant in report.mutants() if mutant.status in SURVIVORS)
    return [mutant.id for mutant in found if function in (None, mutant.function)]


def cards(page):
    """Returns the ids of the mutants that the page shows."""
    return re.findall(r'<article class="mutant[^>]* id="m-(?:\d+-)?(\w+)"', page.text)


def words(page):
    text = re.sub(r"</?(?:code|mark|a|b|q|wbr)\b[^>]*>", "", page.text.partition("<main")[2])
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", text)).split())


def press(page, key):
    page.wait_for_load_state()  # the key handlers are in deferred scripts
    page.keyboard.press(key)


def link(page, name):
    return page.get_by_role("link", name=name, exact=True).first


def button(page, name):
    return page.get_by_role("button", name=name, exact=True).first


def assert_usable(page):
    """Asserts that the page fits the window's width, and that axe-core finds nothing serious."""
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), page.url
    page.evaluate(AXE)
    found = page.evaluate('axe.run({preload: false, resultTypes: ["violations"]})')["violations"]
    serious = [
        (each["id"], each["nodes"][0]["html"]) for each in found if each["impact"] in ("serious", "critical")
    ]
    assert not serious, page.url
