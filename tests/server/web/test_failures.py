"""Pages of jobs, pull requests and fixes stay current, and lead on from a failure."""

from playwright.sync_api import expect
from sqlalchemy import update

from harness.reviews import MERGE_BASE, change, whole
from harness.server.jobs import JobDriver
from harness.server.pages import SCALE, assert_usable, button, commit, link, press, survivors
from harness.server.processes import add_run, served_database, serving
from harness.server.pull_rows import HEAD, add_pull
from mutascope import __version__
from mutascope.report.sections.remedies import Fix
from mutascope_server.db.database import writing
from mutascope_server.jobs.tables import Job, Node
from mutascope_server.projects.tables import Project
from mutascope_server.pulls.tables import PullRequest
from mutascope_server.runs.store.save import save_run


def test_a_failed_job_offers_the_newest_commit_and_names_the_one_that_it_would_repeat(project, page):
    with served_database(project) as (url, engine):
        driver = JobDriver(engine)
        driver.set(Job, driver.submit("demo", ref="main"), state="failed", commit=HEAD, reason="No setup.")
        page.goto(f"{url}/jobs/1")
        assert_usable(page)
        button(page, "Run the newest commit of main").click()
        expect(page.locator("h1")).to_contain_text("Job 2")
        page.goto(f"{url}/jobs/1")
        button(page, f"Run again on {HEAD[:8]}").click()
        expect(page.locator("h1")).to_contain_text("Job 3")
        assert [driver.seen(id).job.commit for id in (2, 3)] == [None, HEAD]

        for name, version in ("new", __version__), ("old", "0.0.1"):
            driver.set(Node, driver.node(name).id, version=version)
        link(page, "Workers").click()
        expect(page.locator("tr:has(.tag) th")).to_have_text(["old"])


def test_a_finished_pull_request_follows_triage_and_publishing(project, page):
    def set_pull(**values):
        with writing(engine) as session:
            session.execute(update(PullRequest).values(**values))

    lines = " ".join(f"v{number}:SSS" for number in range(40))
    with served_database(project) as (url, engine):
        JobDriver(engine).set(Project, 1, gates="new-survivors=119")
        with writing(engine) as session:
            save_run(session, "demo", whole("a:K", commit=MERGE_BASE, branch="main"), "base")
            run = save_run(session, "demo", change(lines, range(1, 41), commit=HEAD, pull_request=1), "head")
        add_pull(engine, 1, {"state": "comparing", "run_id": run})
        page.goto(f"{url}/projects/demo/pulls/1")
        expect(page.locator("h1")).to_contain_text("Gate failed", timeout=60_000)
        expect(link(page, "see all")).to_have_attribute("href", "/runs/2/compare/1")
        press(page, "j")
        press(page, "e")
        expect(page.locator("h1")).to_contain_text("Gates passed", timeout=60_000)
        expect(button(page, "Undo")).to_be_visible()
        set_pull(trouble="GitHub answered 403.")
        expect(page.locator(".notice").first).to_contain_text("could not be posted", timeout=30_000)
        assert_usable(page)
        link(page, "1 survivor marked as equivalent or accepted").click()
        expect(page.locator(".mutant")).to_have_count(1)
        page.goto(f"{url}/projects/demo/pulls")
        expect(page.locator(".pulls")).to_contain_text("Not posted")
        set_pull(trouble="")
        expect(page.locator(".pulls")).not_to_contain_text("Not posted", timeout=30_000)


def test_a_fix_without_a_remedy_opens_on_the_reasons(project, page):
    report = commit(1, {"a.py": SCALE}, {"scale"})
    report.fix = Fix(left=dict.fromkeys(survivors(report), "No test calls it."))
    add_run(project, report)
    with serving(project) as url:
        page.goto(f"{url}/runs/1")
        link(page, "See why").click()
        expect(page.locator(".mutant").first).to_contain_text("No test calls it.")
