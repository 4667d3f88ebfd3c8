"""Triage in Chromium: notes, the history, marks on branches, and one set of marks on a laptop."""

from playwright.sync_api import expect

from harness.server.pages import CLIP, SCALE, assert_usable, button, commit, link, press, survivors
from harness.server.processes import add_run, serving
from mutascope.report.triage import file as triage_file

FILES = {"a.py": SCALE, "b.py": CLIP}


def filed(project):
    return [(mark.state, mark.note) for mark in triage_file.read(project.root)]


def test_a_note_stays_and_the_marks_on_a_laptop_are_one_set(project, page):
    add_run(project, commit(1, {"a.py": SCALE}, {"scale"}))
    add_run(project, topic := commit(2, FILES, {"scale", "clip"}, branch="topic"))
    add_run(project, commit(3, {"a.py": SCALE}, branch="topic", scope={"mutate": "a.py:1"}))
    id, other = survivors(topic, "clip")[:2]
    with serving(project) as url:
        page.goto(f"{url}/runs/2/mutants/{id}")
        press(page, "t")
        page.keyboard.type("Never negative")
        button(page, "To fix").click()
        expect(page.locator(".tag.mark")).to_have_text("to fix")
        press(page, "a")
        expect(page.locator(".tag.mark")).to_have_text("accepted")
        assert filed(project) == [("accepted", "Never negative")]
        assert "Never negative" in project.command("show", id)

        press(page, "x")
        button(page, "Deselect all").click()
        expect(page.locator("#triage")).to_be_hidden()
        project.command("triage", other, "--as=equivalent")
        page.goto(f"{url}/projects/project/triage")
        expect(page.locator(".marks .tag.mark")).to_have_text(["equivalent", "accepted"])
        expect(page.locator(".marks tbody tr").last).to_contain_text("on topic")
        link(page, "History").click()
        assert_usable(page)
        page.get_by_role("row", name="as to fix").get_by_role("link", name="b.py:2").click()
        expect(page).to_have_url(f"{url}/runs/2/mutants/{id}")
        press(page, "x")
        button(page, "Remove mark").click()
        expect(page.locator(".tag.mark")).to_have_count(0)
        assert filed(project) == [("equivalent", "")]

        (project.root / triage_file.NAME).unlink()
        page.goto(f"{url}/projects/project/triage")
        button(page, "Save in the project's folder").click()
        expect(page.get_by_role("status")).to_contain_text("Saved")
        assert filed(project) == [("equivalent", "")]


def test_a_triage_file_with_a_conflict_is_not_overwritten(project, page):
    add_run(project, commit(1, FILES, {"scale"}))
    project.write({triage_file.NAME: (conflict := "<<<<<<< HEAD\n")})
    with serving(project) as url:
        page.goto(f"{url}/runs/1/mutants")
        press(page, "j")
        press(page, "a")
        expect(page.locator(".tag.mark")).to_have_count(1)
        link(page, "See why").click()
        expect(page.locator(".notice")).to_contain_text("conflict marker")
    assert (project.root / triage_file.NAME).read_text() == conflict


def test_next_steps_are_ordered_by_what_triage_has_left(project, page):
    add_run(project, report := commit(1, FILES, {"scale", "clip"}))
    with serving(project) as url:
        page.goto(f"{url}/runs/1/groups")
        expect(page.locator(".groups th a")).to_have_text(["Assert on scale.", "Assert on clip."])
        project.command("triage", *survivors(report, "scale")[1:], "--as=accepted")
        for path in "/projects/project", "/runs/1", "/runs/1/groups":
            page.goto(url + path)
            expect(page.locator(".groups th a")).to_have_text(["Assert on clip.", "Assert on scale."])
            expect(page.locator(".groups td")).to_have_text([str(len(survivors(report, "clip"))), "1"])
        link(page, "Assert on clip.").click()
        link(page, "Following step →").click()
        expect(page.locator("h1")).to_have_text("Assert on scale.")
