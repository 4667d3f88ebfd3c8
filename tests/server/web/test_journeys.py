"""Tests user journeys in Chromium. The `page` fixture fails on any console message or external request."""

import json

from playwright.sync_api import expect

from harness.server.pages import CLIP, SCALE, assert_usable, commit, link, press, survivors
from harness.server.processes import add_run, serving
from harness.server.sites import body
from mutascope.report.model import TestResult as Result
from mutascope.report.triage import file as triage_file

MARKUP = "<img src=x onerror=alert(1)>"
DROP = """([name, text]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([text], name));
  document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
}"""


def test_a_first_visit_makes_a_project_and_drops_a_report_on_it(project, page):
    report = commit(1, {"pkg/a.py": SCALE})
    with serving(project) as url:
        page.goto(url)
        expect(page.locator(".empty code")).to_contain_text("mutascope run")
        assert_usable(page)
        link(page, "make a project").click()
        page.get_by_label("Name").fill("shop")
        page.keyboard.press("Enter")
        expect(page.locator("#new-token")).to_contain_text("mutascope_")
        page.get_by_label("New survivors").fill("2")
        page.get_by_role("button", name="Save gates").click()
        page.get_by_label("GPU policy").select_option("require")
        page.get_by_role("button", name="Save for jobs").click()
        expect(page.get_by_label("New survivors")).to_have_value("2")
        expect(page.get_by_label("GPU policy")).to_have_value("require")
        assert_usable(page)
        link(page, "Home").click()
        page.wait_for_load_state()
        page.evaluate(DROP, ["report.json", body(report).decode()])
        expect(page.locator("h1")).to_contain_text("Run 1")
        case = '<testcase classname="t" name="test_x" time="2.5"><skipped message="no GPU"/></testcase>'
        page.wait_for_load_state()
        with page.expect_navigation():
            page.evaluate(DROP, ["junit.xml", f"<testsuite>{case}</testsuite>"])
        link(page, "Tests").click()
        expect(page.get_by_role("row", name="test_x").last).to_contain_text("2.5 s")
        expect(link(page, "no GPU")).to_be_visible()


def test_from_the_home_page_to_a_regression_and_its_triage_by_keys(project, page):
    files = {"pkg/a.py": SCALE, "pkg/b.py": CLIP}
    edited = files | {"pkg/b.py": f"# Clips.\n{CLIP}\n\ndef half(x):\n    return x / 2\n"}
    head = commit(3, edited, {"scale", "clip", "half"}, branch="topic")
    for report in commit(1, files, {"scale", "clip"}), commit(2, files, {"scale"}), head:
        add_run(project, report)
    with serving(project) as url:
        page.goto(f"{url}/projects/project")
        expect(page.locator(".trend a")).to_have_count(2)
        expect(page.locator(".lead .delta.up")).to_be_visible()
        page.get_by_label("Branch").select_option("topic")
        expect(page).to_have_url(f"{url}/projects/project?branch=topic")
        link(page, "run 3").click()
        page.get_by_role("button", name="Contents of pkg/").click()
        expect(page.locator(".tree tbody tr:visible")).to_have_count(1)
        press(page, "/")
        page.keyboard.type("most - 1\n")
        expect(page).to_have_url(f"{url}/runs/3?q=most+-+1#files")
        expect(page.locator(".tree .path")).to_have_text(["pkg/", "b.py"])

        press(page, "c")
        expect(page.locator("h1")).to_have_text("Run 3 against run 2")
        expect(page.locator(".edits > ins code")).to_contain_text(["# Clips.", "def half(x):"])
        regressed, new = survivors(head, "clip"), survivors(head, "half")
        expect(page.locator(".mutant .verdict")).to_have_text(
            ["Regressed"] * len(regressed) + ["New"] * len(new)
        )
        press(page, "v")
        expect(page.locator(".pair > :last-child .mutant")).to_have_count(len(regressed + new))
        assert_usable(page)

        press(page, "j")
        first = page.locator(".mutant").first
        press(page, "t")
        page.keyboard.type(f"{MARKUP}\n")
        assert_usable(page)
        page.get_by_role("button", name="Equivalent").click()
        expect(first).to_contain_text("Marked by the local user on 20")
        expect(first.locator("q")).to_have_text(MARKUP)
        expect(first).to_be_focused()
        for key in "jxjx":
            press(page, key)
        expect(page.locator("#triage output")).to_have_text("2 selected")
        press(page, "a")
        expect(page.locator(".tag.mark")).to_have_text(["equivalent", "accepted", "accepted"])
        press(page, "u")
        expect(page.locator(".tag.mark")).to_have_text(["equivalent"])
        press(page, "?")
        expect(page.get_by_role("dialog")).to_contain_text("Undo that triage")
        assert_usable(page)
        page.keyboard.press("Escape")

        page.goto(f"{url}/runs/3/files/pkg/b.py")
        for _ in range(len(regressed + new) + 1):
            press(page, "j")
        expect(page.locator(".mutant:focus")).to_contain_text("Surviving since run 1 at 0101010 or earlier")
        press(page, "o")
        expect(link(page, "its patch")).to_be_visible()

        page.goto(f"{url}/projects/project/triage")
        (mark,) = triage_file.read(project.root)
        assert (mark.state, mark.note, mark.function) == ("equivalent", MARKUP, "clip")
        page.get_by_role("checkbox", name="Select the mark").check()
        page.get_by_role("button", name="Remove these marks").click()
        expect(page.locator(".marks")).to_have_count(0)
        later = triage_file.dump([mark._replace(at="2999-01-01T00:00:00Z")])
        page.locator("[data-send]").set_input_files({"name": "t.json", "mimeType": "", "buffer": later})
        expect(page.locator(".marks")).to_contain_text(MARKUP)


def test_every_page_is_usable_in_both_themes_and_keeps_markup_as_text(project, page):
    path = f"{MARKUP}/{MARKUP}.py"
    spot = {"test": MARKUP, "path": MARKUP, "line": 1, "code": MARKUP}
    fields = {
        "branch": MARKUP,
        "notes": [MARKUP],
        "skipped_files": {MARKUP: MARKUP},
        "findings": [spot | {"rule": "cannot-fail", "message": MARKUP}],
        "tolerances": [spot | {"tolerance": MARKUP, "needed": MARKUP, "used": 0.5, "seeds": 1}],
        "test_results": [Result(MARKUP, "skipped", 0.1, MARKUP)],
        "golden": [{"case": MARKUP, "status": "failed", "message": MARKUP}],
        "optimizers": [
            {"target": MARKUP, "checks": [{"name": "resume", "status": "failed", "script": MARKUP}]}
        ],
    }
    add_run(project, commit(1, {path: CLIP, "b.py": SCALE}, (), **fields))
    add_run(project, head := commit(2, {path: f"{CLIP}x = '{MARKUP}'\n", "b.py": SCALE}, **fields))
    with serving(project) as url:
        page.goto(f"{url}/runs/2/mutants/{survivors(head)[0]}")
        press(page, "t")
        page.keyboard.type(MARKUP)
        page.get_by_role("button", name="To fix").click()
        expect(page.locator(".remarks")).to_contain_text("Marked as to fix by the local user")
        rests = [
            "",
            "/compare/1",
            f"/files/{path}",
            "/mutants",
            "/groups",
            "/tests",
            "/tolerances",
            "/unmutated",
        ]
        rests += ["/findings", "/kills", "/goldens", "/goldens/0", "/optimizers", "/optimizers/0"]
        others = ["", "/runs", "/compare", "/triage", "/triage?view=record", "/upload", "/setup", "/pulls"]
        addresses = [url, page.url.partition("#")[0], *(f"{url}/runs/2{each}" for each in rests)]
        addresses += [f"{url}/projects/project{each}" for each in others]
        for number, address in enumerate(addresses):
            # Colours and layout are independent, so two of their four combinations are enough.
            page.emulate_media(color_scheme="dark" if number % 2 else "light")
            page.set_viewport_size({"width": 390, "height": 800})
            answer = page.goto(address)
            assert "default-src 'self'" in answer.headers["content-security-policy"] and answer.ok
            expect(page.locator("img[onerror]")).to_have_count(0)
            assert_usable(page)
            if number < 5:
                page.set_viewport_size({"width": 1280, "height": 800})
                page.get_by_role("button", name="light and dark").click()
                assert page.evaluate("document.documentElement.dataset.theme") == (
                    "light" if number % 2 else "dark"
                )
                assert_usable(page)
                page.evaluate("localStorage.clear()")


def test_static_pages_open_from_disk_with_their_keys_and_marks(project, browser):
    report = commit(1, {"pkg/a.py": SCALE, f"{MARKUP} #?.py": CLIP}, {"scale", "clip"})
    add_run(project, report)
    project.command("triage", survivors(report, "scale")[0], "--as=accepted", "--note=Too small")
    (site := project.root / "site").mkdir()
    (site / "mine.txt").write_text("mine")
    assert "holds other files" in project.command("html", "-o", "site", code=2)
    (site / "mine.txt").rename(site / ".mutascope-html")
    (site / ".mutascope-html").write_text("old.html ../kept")
    project.write({"site/old.html": "", "site/new.txt": "", "kept": ""})
    assert "index.html" in project.command("html", "-o", "site")
    assert (
        not (site / "old.html").exists() and (site / "new.txt").exists() and (project.root / "kept").exists()
    )
    problems = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("console", lambda message: problems.append(message.text))
        page.on(
            "request", lambda request: request.url.startswith(site.as_uri()) or problems.append(request.url)
        )
        page.goto((site / "index.html").as_uri())
        expect(page.locator(".summary")).to_contain_text("Without 1 marked")
        assert_usable(page)
        link(page, "a.py").click()
        press(page, "j")
        expect(page.locator(".mutant:focus")).to_have_count(1)
        expect(page.locator(".decision")).to_contain_text("Too small")
        press(page, "v")
        expect(page.locator("#L1")).to_have_count(0)
        for each in site.glob("*.html"):
            page.goto(each.as_uri())
            targets = page.evaluate(
                "[...document.querySelectorAll('a[href]')].map(a => a.getAttribute('href'))"
            )
            assert all((site / target.partition("#")[0]).exists() for target in targets), json.dumps(targets)
            expect(page.locator("main form, img[onerror]")).to_have_count(0)
    assert not problems
