"""A filter, and the reader's place, survive moving between pages."""

import re

import pytest
from playwright.sync_api import expect

from harness.server.pages import CLIP, SCALE, assert_usable, commit, link, press, survivors
from harness.server.processes import add_run, serving
from mutascope.report.model import percent, score
from mutascope_server.runs.pages.filters import MutantFilter

#: In the order of their survivors. Only the first and the last have the function `clip`.
FILES = {
    "pkg/averager.py": f"{SCALE}\n\n{CLIP}",
    "pkg/b.py": SCALE,
    "pkg/c.py": CLIP,
    "pkg/safe.py": "x = 1\n",
}


@pytest.fixture
def report(project):
    add_run(project, made := commit(1, FILES, {"scale", "clip"}))
    return made


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("averager*", True),
        ("Aver", True),
        ("*.py", True),
        ("./pkg/*", True),
        ("/src/pkg/*", True),
        ("/pkg/*", False),
        ("verager*", False),
    ],
)
def test_a_glob_may_start_at_any_folder(pattern, expected):
    assert MutantFilter(path=pattern).holds("src/pkg/averager.py") is expected


def test_keys_and_links_keep_to_the_filter_in_both_directions(project, report, page):
    count = len(survivors(report, "clip")) // 2
    with serving(project) as url:
        page.goto(f"{url}/runs/1/mutants?q=clip")
        link(page, "pkg/averager.py").click()
        expect(page.locator(".mutant")).to_have_count(count)
        expect(page.locator(".filters [aria-current]")).to_have_text(f"Survivors {count}")
        expect(page.locator("[data-onward]")).to_have_text(f"c.py {count}")
        for _ in range(count + 1):
            press(page, "j")
        expect(page).to_have_url(re.compile(r"/files/pkg/c\.py\?q=clip#m-"))
        expect(page.locator("[data-onward]")).to_have_count(0)
        press(page, "k")
        expect(page).to_have_url(re.compile(r"/files/pkg/averager\.py\?q=clip#m-"))
        expect(page.locator(".mutant").last).to_be_focused()
        press(page, "o")
        page.locator("h1 a").click()
        expect(page.get_by_label("Search")).to_have_value("clip")
        link(page, "Overview").click()
        expect(page.locator(".tree .path")).to_have_text(["pkg/", "averager.py", "c.py"])
        expect(page.locator(".tree .score").first).to_have_text(percent(score(report.counts)))

        page.goto(f"{url}/runs/1?path=averager*")
        link(page, "averager.py").click()
        expect(page.locator("[data-onward]")).to_have_count(0)
        page.goto(f"{url}/runs/1/files/pkg/c.py?show=all&view=compact&q=clip")
        link(page, "Reset").click()
        expect(page).to_have_url(f"{url}/runs/1/files/pkg/c.py?show=all&view=compact")


def test_back_shows_the_controls_and_the_marks_as_they_are(project, report, page):
    with serving(project) as url:
        page.goto(f"{url}/runs/1/mutants")
        page.get_by_label("Verdict").select_option("all")
        expect(page.locator("h1")).to_contain_text("All mutants")
        page.go_back()
        expect(page.get_by_label("Verdict")).to_have_value("")
        press(page, "j")
        press(page, "a")
        expect(page.locator(".tag.mark")).to_have_count(1)
        page.go_back()
        expect(page.locator(".tag.mark")).to_have_count(1)
        expect(page.locator(".pick:checked")).to_have_count(0)


def test_marking_under_not_triaged_goes_on_to_the_next_survivor(project, report, page):
    with serving(project) as url:
        page.goto(f"{url}/runs/1/mutants?triage=untriaged")
        ids = page.locator(".mutant").evaluate_all("(all) => all.map((each) => each.id)")
        for _ in ids[:-1]:
            press(page, "j")
        for remaining, neighbour in (len(ids) - 1, ids[-1]), (len(ids) - 2, ids[-3]):
            press(page, "e")
            expect(page.locator(".mutant")).to_have_count(remaining)
            expect(page.locator(f"#{neighbour}")).to_be_focused()
            expect(page.locator(f"#{neighbour}")).to_be_in_viewport()
        assert page.evaluate("scrollY") > 0


def test_an_older_reports_tests_and_tolerances_are_counted_once(project, page):
    entry = {"test": "t.py::test_a", "path": "t.py", "line": 3, "code": "", "seeds": 1}
    given = "atol=0.1", "atol=0.01", "", "rtol=0, atol=0"
    old = commit(1, {"a.py": CLIP}, {"clip"}, tolerances=[entry | {"tolerance": each} for each in given])
    for _, mutant in old.mutants():
        mutant.covered_by = old.tests
        mutant.evidence = {"summary": "1 test runs this code.", "tests": [{"test": old.tests[0]}]}
    add_run(project, old)
    with serving(project) as url:
        page.goto(f"{url}/runs/1/mutants")
        expect(page.locator(".mutant summary").first).to_contain_text("1 test:")
        page.goto(f"{url}/runs/1/tolerances")
        expect(page.locator(".tolerances .term")).to_have_text(["atol=0.1"])
        expect(page.locator(".tolerances tbody tr")).to_have_count(1)


def test_a_phone_shows_a_side_by_side_comparison_and_golden_values_whole(project, report, page):
    element = {"index": [10, 200, 3000], "expected": "-0.12345678901234567", "actual": "-1.2345678901234e-05"}
    value = {"status": "failed", "used": 99010.0, "elements": [element | {"used": 99010.0}], "heat": [[1, 2]]}
    golden = [{"suite": "s", "case": "c", "status": "failed", "used": 99010.0, "values": [value]}]
    add_run(project, commit(2, FILES | {"pkg/new.py": SCALE}, {"scale", "clip"}, golden=golden))
    page.set_viewport_size({"width": 360, "height": 800})
    with serving(project) as url:
        for path, selector in (
            ("compare/1?view=split", ".edits ins.line, .edits .mutant, .cases td"),
            ("goldens", ".cases td"),
            ("goldens/0", ".numbers :is(td, th)"),
        ):
            page.goto(f"{url}/runs/2/{path}")
            edges = page.locator(selector).evaluate_all(
                "(all) => all.map((e) => e.getBoundingClientRect().right)"
            )
            assert 0 < max(edges) <= 360, path
            assert_usable(page)
