"""`project`, `token`, `user` and `prune`."""

import pytest
from click.testing import CliRunner
from msgspec.structs import replace
from sqlalchemy.orm import Session

from harness.reports import make_report
from harness.server.processes import add_run
from harness.server.sites import PASSWORD, bearer, log_in, row_counts
from mutascope.cli.main import main
from mutascope.report import folder
from mutascope_server.projects import credentials
from mutascope_server.projects import store as project_store


def call(*arguments, code=0, input=None):
    result = CliRunner().invoke(main, arguments, input=input, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output if code else result.stdout


@pytest.fixture
def site(api, url, monkeypatch):
    monkeypatch.setenv("MUTASCOPE_DATABASE_URL", url.render_as_string(hide_password=False))
    return api


def test_tokens_work_at_once_and_until_revoked(site):
    def status(token):
        return site.client.get("/api/v1/projects/web", headers=bearer(token.strip())).status_code

    first = call("project", "add", "web", "--repo", "https://me:secret@git.example/web.git")
    assert (status(first), status(call("token", "add", "web", "--upload-only"))) == (200, 403)
    assert "secret" not in call("project", "list") + site.client.get("/api/v1/projects/web").text
    listing = call("token", "list", "web")
    assert first.strip() not in listing and "upload only" in listing
    call("token", "revoke", "web", listing.split()[0])
    assert status(first) == 401


def test_a_project_is_tied_to_a_forge_and_its_token_goes_to_no_other(site):
    def after(*arguments, **options):
        assert "glpat" not in call("project", *arguments, **options)
        with Session(site.engine) as session:
            web = project_store.named(session, "web")
            return web.forge, web.forge_repo, credentials.load(web, "forge_token"), web.gates, web.pull_jobs

    flags = "--forge=gitlab", "--forge-repo=ml/core/web", "--forge-token=-", "--gates=golden, new-survivors=0"
    first = "gitlab", "ml/core/web", "glpat-x", "new-survivors=0,golden"
    assert after("add", "web", *flags, input="glpat-x\n") == (*first, True)
    assert after("set", "web", "--no-pull-jobs") == (*first, False)
    moved = after("set", "web", "--forge=github", "--forge-repo=ml/web", "--gates=none")
    assert moved == ("github", "ml/web", None, "", False)
    assert after("set", "web", "--forge=", "--forge-repo=", "--pull-jobs") == (None, None, None, "", True)


def test_users_get_and_lose_their_roles(site):
    call("user", "add", "reader", input=f"\ufeff{PASSWORD}\r\n")
    assert log_in(site.client, "reader").status_code == 303
    for command, status in [
        ("user role reader demo viewer", 200),
        ("user role reader demo none", 404),
        ("project set demo --public", 200),
        ("project set demo --private", 404),
        ("user set reader --admin", 200),
    ]:
        call(*command.split())
        assert site.client.get("/projects/demo").status_code == status, command
    assert call("user", "list") == "reader  admin of every project\n"
    call("user", "remove", "reader")
    assert row_counts(site.engine)["login"] == 0


def test_bad_arguments_change_nothing(site):
    before = row_counts(site.engine)
    for arguments, message in [
        (["project", "add", "demo"], "exists"),
        (["project", "add", "a/b"], "letters"),
        (["project", "add", "web", "--repo=--upload-pack=x"], "not a Git URL"),
        (["project", "add", "web", "--repo=ext::sh"], "not a Git URL"),
        (["project", "add", "web", "--forge=gitea"], "github or gitlab"),
        (["project", "add", "web", "--forge=github", "--forge-repo=a/b/c"], "OWNER/NAME"),
        *(
            (["project", "add", "web", f"--forge-repo={path}"], "OWNER/NAME")
            for path in (
                "web",
                "a/../b",
                "./b",
                "/a/b",
                "a/b?x",
                "a/%2e",
                "a/b.git",
                "https://github.com/a/b",
            )
        ),
        (["project", "add", "web", "--gates=goldn"], "not a gate"),
        (["project", "add", "web", "--forge-token=no-such-file"], "takes a file"),
        (["token", "add", "web\udcff"], "no project"),
        (["token", "revoke", "demo", "9"], "no such token"),
        (["user", "add", "reader"], "8 to"),
        (["user", "add", "a b"], "letters"),
        (["user", "role", "reader", "demo", "viewer"], "no user"),
        (["prune", "--project=web"], "no project"),
    ]:
        assert message in call(*arguments, code=2, input="short\n")
    assert row_counts(site.engine) == before


def test_prune_keeps_the_recent_the_newest_and_the_badges_run(site):
    for number, branch in enumerate(("main", "main", "work", "work")):
        site.upload(make_report({"a.py": f"x = {number}\n"}, started=f"2020-01-0{number + 1}"), branch=branch)
    site.upload(make_report({"a.py": "x = 0\n"}, started=""), branch="work")
    assert call("prune", "--keep=2", "--dry-run") == "demo: would delete 2 runs\n"
    assert call("prune", "--keep=2") == "demo: deleted 2 runs\n"
    assert [run["id"] for run in site.get("/projects/demo/runs")["items"]] == [5, 4, 2]
    assert [row_counts(site.engine)[table] for table in ("source", "file", "mutant")] == [3, 3, 3]
    call("project", "remove", "demo", code=1, input="n\n")
    call("project", "remove", "demo", "--yes")
    assert not any(row_counts(site.engine).values())


def test_prune_on_a_laptop_takes_the_report_files_too(project, monkeypatch):
    monkeypatch.delenv("MUTASCOPE_DATABASE_URL", raising=False)
    monkeypatch.chdir(project.root)
    report = make_report({"a.py": "x = 1\n"})
    paths = [add_run(project, replace(report, started=f"202{year}-01-01")) for year in range(3)]
    paths[0].write_text("damaged")
    assert call("prune", "--keep=0") == "project: deleted 1 run\n"
    assert folder.run_paths(project.root) == [paths[0], paths[2]]
