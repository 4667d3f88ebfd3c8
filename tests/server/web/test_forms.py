"""Forms in Chromium: sent once, refused without loss, and confirmed where they take something away."""

import pytest
from playwright.sync_api import expect

from harness.server.jobs import JobDriver
from harness.server.pages import CLIP, SCALE, assert_usable, button, commit, link
from harness.server.processes import served_database
from harness.server.sites import PASSWORD, body, form_token, row_counts
from mutascope.errors import BadInput
from mutascope_server.auth import accounts
from mutascope_server.db.database import writing
from mutascope_server.projects import credentials, store
from mutascope_server.projects.tables import Project
from mutascope_server.web import flash

RESEND = "(form) => fetch(form.action, {method: 'POST', body: new URLSearchParams(new FormData(form))})"


@pytest.mark.parametrize("has_scripts", [True, False])
def test_a_refused_form_keeps_what_was_typed_and_a_reload_sends_nothing(project, browser, has_scripts):
    def assert_refused(words, **typed):
        expect(page.get_by_role("alert")).to_contain_text(words)
        for name, value in typed.items():
            expect(page.locator(f"[name={name}]")).to_have_value(value)
        assert page.reload().status == 200

    with (
        served_database(project) as (url, engine),
        browser.new_context(java_script_enabled=has_scripts) as context,
    ):
        page = context.new_page()
        for name, repo, words in (
            ("Demo", "", "The project demo exists"),
            ("mylib", "not a url", "not a Git URL"),
        ):
            page.goto(f"{url}/new")
            page.get_by_label("Name").fill(name)
            page.get_by_label("Git URL").fill(repo)
            button(page, "Make the project").click()
            assert_refused(words, name=name, repo=repo)

        page.goto(f"{url}/projects/demo/settings")
        page.get_by_label("GPU policy").select_option("never")
        page.get_by_label("Time limit").fill("soon")
        button(page, "Save for jobs").click()
        expect(page.get_by_role("alert")).not_to_contain_text("--")
        assert_refused("The time limit", time_limit="soon", gpu="never")
        page.get_by_label("Git URL").fill("git@example.invalid:a/b.git")
        button(page, "Save").click()
        expect(page.get_by_role("status")).to_have_text("Saved.")
        page.get_by_label("Token name").fill("ci")
        button(page, "Make token").click()
        expect(page.locator("#new-token")).to_contain_text("mutascope_")
        page.reload()
        expect(page.locator("#new-token")).to_have_count(0)

        link(page, "Home").click()
        page.get_by_label("Branch or commit").fill("no such ref")
        page.get_by_label("With a fix").check()
        button(page, "Start a job").click()
        expect(page.get_by_label("With a fix")).to_be_checked()
        assert_refused("is not a branch", ref="no such ref")
        assert [row_counts(engine)[name] for name in ("project", "token", "job")] == [1, 2, 0]


def test_a_form_that_is_sent_twice_makes_one_token_or_job(project, page):
    with served_database(project) as (url, engine):
        JobDriver(engine).set(Project, 1, repo="/repo")
        page.goto(f"{url}/projects/demo/settings")
        page.get_by_label("Token name").fill("ci")
        button(page, "Make token").dblclick()
        expect(page.locator("#new-token")).to_contain_text("mutascope_")
        page.get_by_label("Token name").fill("ci")
        page.locator("form[action$=tokens]").evaluate(RESEND)
        link(page, "Home").click()
        page.locator(".starter").evaluate(RESEND)
        button(page, "Start a job").dblclick()
        expect(page.locator("h1")).to_contain_text("Job 1")
        button(page, "Cancel").dblclick()
        page.locator("form[action$=retry]").evaluate(RESEND)
        button(page, "Run again").click()
        expect(page.locator("h1")).to_contain_text("Job 2")
        assert [row_counts(engine)[name] for name in ("token", "job")] == [2, 2]


def test_each_uploaded_file_gets_its_own_answer(project, browser):
    def upload(**files):
        page.goto(f"{url}/projects/demo/upload")
        chosen = [{"name": name, "mimeType": "", "buffer": content} for name, content in files.items()]
        page.locator("[data-send]").set_input_files(chosen)

    first, second = body(commit(1, {"a.py": SCALE})), body(commit(2, {"a.py": CLIP}))
    with served_database(project) as (url, _), browser.new_context() as context:
        page = context.new_page()
        upload(first=first, bad=b"{", second=second)
        said = ["first was stored. Open run 1", "bad was not stored.", "second was stored. Open run 2"]
        expect(page.locator("#sending p")).to_contain_text(said)
        assert_usable(page)
        upload(again=first)
        expect(page.locator("#sending")).to_contain_text("again was uploaded before")
        link(page, "Open run 1").click()
        expect(page.locator("h1")).to_contain_text("Run 1")


def test_logging_in_returns_to_the_page_and_losing_access_is_confirmed(project, page):
    def log_in():
        page.get_by_label("Name").fill("ada")
        page.get_by_label("Password").fill(PASSWORD)
        button(page, "Log in").click()

    with served_database(project) as (url, engine):
        with writing(engine) as session:
            demo, demo.public = store.named(session, "demo"), True
            accounts.set_role(session, demo, accounts.add_account(session, "ada", PASSWORD), "admin")
        page.goto(f"{url}/projects/demo/runs?branch=main")
        link(page, "Log in").click()
        log_in()
        expect(page).to_have_url(f"{url}/projects/demo/runs?branch=main")

        link(page, "Settings").click()
        expect(page.get_by_label("Git URL")).to_be_disabled()
        page.get_by_label("Default branch").fill("trunk")
        with writing(engine) as session:
            accounts.set_password(session, accounts.account(session, "ada"), PASSWORD)  # This logs her out.
        button(page, "Save").click()
        log_in()
        expect(page.get_by_label("Default branch")).to_have_value("trunk")

        page.get_by_text("Revoke", exact=True).click()
        expect(page.get_by_role("row", name="test")).not_to_contain_text("revoked")
        assert_usable(page)
        button(page, "Yes, revoke it").click()
        expect(page.get_by_role("row", name="test")).to_contain_text("revoked")
        page.get_by_label("User").fill("Ada")
        button(page, "Set role").click()
        expect(page.get_by_role("alert")).to_contain_text("your own access")
        page.get_by_text("Remove", exact=True).click()
        button(page, "Yes, remove me").click()
        expect(page.get_by_role("status")).to_have_text("You are no longer an admin of demo.")


@pytest.mark.parametrize(
    "repo", ["not a url", "github.com/acme/mylib", "https://", "htps://host/a.git", "mylib"]
)
def test_what_git_could_not_fetch_is_refused(repo):
    with pytest.raises(BadInput, match="not a Git URL"):
        store.configure(Project(), repo=repo)


@pytest.mark.parametrize(
    ("old", "typed", "new"),
    [
        ("https://me:secret@host/typo.git", "https://host/a.git", "https://me:secret@host/a.git"),
        ("ssh://git@host/typo.git", "ssh://host/a.git", "ssh://git@host/a.git"),
        ("https://me:secret@host/a.git", "https://host.other/a.git", "https://host.other/a.git"),
    ],
)
def test_a_corrected_git_url_keeps_its_login_on_the_same_host_only(api, old, typed, new):
    JobDriver(api.engine).set(Project, 1, repo=old)
    form = {"csrf": form_token(api.client.get("/projects/demo/settings")), "repo": typed}
    assert api.client.post("/projects/demo/settings", data=form).is_redirect
    with writing(api.engine) as session:
        assert credentials.load_repo(store.named(session, "demo")) == new


def test_a_refusal_with_more_text_than_a_cookie_holds_still_shows_its_message(api):
    api.client.get("/new")
    form = {"name": "é" * 5000, "repo": "https://me:secret@kept/a.git", "password": "secret"}
    answer = api.client.post("/projects", data=form, headers={"Referer": "http://localhost/new"})
    assert len(answer.headers["set-cookie"]) < 4096
    assert "expired" not in api.client.get("/").text
    page = api.client.get(answer.headers["location"]).text
    assert "This form had expired" in page and 'value="https://kept/a.git"' in page and "secret" not in page
    api.client.cookies.set(flash.COOKIE, "not base64 of JSON")
    assert api.client.get("/new").is_success
