"""A form of settings saves only what was changed in it, however old its tab is."""

from playwright.sync_api import expect
from sqlalchemy import select, update
from sqlalchemy.orm import Session

from harness.servers import serving
from harness.sites import add_project
from mutascope_server.store.database import database_url, open_database, writing
from mutascope_server.store.tables import Project


def test_an_older_tab_undoes_nothing(project, page):
    def change(**values):
        with writing(engine) as session:
            session.execute(update(Project).filter_by(name="lib").values(**values))

    def stored(*names):
        with Session(engine) as session:
            row = session.scalars(select(Project).filter_by(name="lib")).one()
            return [getattr(row, name) for name in names]

    def save(tab, button):
        with tab.expect_navigation():
            tab.get_by_role("button", name=button, exact=True).click()

    engine = open_database(database_url(project.root))
    add_project(engine, "lib")
    change(public=True, gates="new-survivors=3", forge="github")
    with serving(project, "--no-worker") as url:
        general, gates, jobs, setup, token = tabs = [page.context.new_page() for _ in range(5)]
        for tab in tabs:
            tab.goto(f"{url}/projects/lib/{'setup' if tab in (setup, token) else 'settings'}")
        change(public=False, gates="new-survivors=0", gpu="never", pull_jobs=False, forge="gitlab")

        general.get_by_label("Default branch").fill("trunk")
        save(general, "Save")
        assert stored("public", "default_branch") == [False, "trunk"]
        gates.get_by_label("No golden case").check()
        save(gates, "Save gates")
        jobs.get_by_label("Time limit").fill("2m")
        save(jobs, "Save for jobs")
        assert stored("gates", "gpu", "time_limit") == ["new-survivors=0,golden", "never", 120]

        setup.get_by_label("Gates").fill("new-survivors=3,optimiser")
        save(setup, "Save")
        setup.get_by_label("Gates").fill("new-survivors=3,optimizer")  # the refused form is still an old one
        save(setup, "Save")
        assert stored("gates", "forge", "pull_jobs") == ["new-survivors=0,golden,optimizer", "gitlab", False]
        token.get_by_label("Own token").fill("ghp_for_github")
        save(token, "Save")
        expect(token.get_by_role("alert")).to_contain_text("The forge was changed meanwhile")

        for is_public in True, False:
            general.get_by_label("Public").set_checked(is_public)
            save(general, "Save")
            assert stored("public") == [is_public]
    engine.dispose()
