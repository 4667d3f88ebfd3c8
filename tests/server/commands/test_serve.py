"""The `serve` command and what it answers over HTTP."""

import contextlib
import re
import socket
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import psutil
import pytest

from harness.projects import wait_until
from harness.reports import make_report
from harness.server.processes import add_run, serving
from harness.server.sites import bearer, body
from mutascope.report.model import Status

SOURCES = {"a.py": "x = f(1, 2, 3)\n"}


def get(url, **options):
    return httpx.get(url, trust_env=False, timeout=60, **options)


def test_it_listens_on_loopback_and_picks_up_new_runs(project):
    with serving(project) as url:
        assert url.startswith("http://127.0.0.1:")
        assert get(f"{url}/healthz").json() == {"status": "ok"}
        assert f"mutascope run {project.root}" in get(url).text
        add_run(project, make_report(SOURCES))
        assert 'href="/projects/project"' in get(url).text


def test_runs_outlive_their_report_files(project):
    path = add_run(project, make_report(SOURCES))
    with serving(project):
        path.unlink()
    with serving(project) as url:
        assert "Survived" in get(f"{url}/runs/1/files/a.py").text


def test_projects_share_a_named_database_and_may_start_at_once(project, tmp_path):
    project.environment["MUTASCOPE_DATABASE_URL"] = f"sqlite:///{tmp_path}/team.db"
    add_run(project, make_report(SOURCES))
    (tmp_path / "empty").mkdir()
    with contextlib.ExitStack() as stack, ThreadPoolExecutor(2) as pool:
        urls = list(pool.map(stack.enter_context, [serving(project), serving(project, tmp_path / "empty")]))
        assert 'href="/projects/project"' in get(urls[1]).text
    assert not (project.root / ".mutascope/mutascope.db").exists()


def test_bad_requests_get_a_page_that_says_why(project):
    add_run(project, make_report(SOURCES))
    with serving(project, "--allow-host=Proxy.example") as url:
        for path, code, message in [
            ("/nothing", 404, "no such page"),
            ("/projects/other", 404, "no project other"),
            ("/runs/2", 404, "no run 2"),
            (f"/runs/{10**30}", 404, "no such page"),
            ("/runs/1/files/b.py", 404, "no file b.py"),
            ("/runs/1/files/a.py?show=kiled", 400, "Did you mean"),
            ("/projects/project?page=x", 400, "page:"),
            (f"/projects/project?page={10**30}", 200, "Run&nbsp;1"),
        ]:
            response = get(url + path)
            assert (response.status_code, message in response.text) == (code, True), path
        assert get(url, headers={"Host": "other.example"}).status_code == 400
        assert get(url, headers={"Host": "proxy.example:80"}).status_code == 200


def test_long_lists_are_paged_without_loss(project):
    report = make_report({"a.py": "".join(f"x{n} = {n}\n" for n in range(60))}, [Status.SURVIVED])
    add_run(project, report)
    with serving(project) as url:
        pages = [get(f"{url}/runs/1/files/a.py?page={number}").text for number in (1, 2)]
    assert re.findall(r' id="m-(\w+)"', "".join(pages)) == [mutant.id for _, mutant in report.mutants()]
    assert 'page=2" rel="next"' in pages[0] and 'rel="next"' not in pages[1]


def test_taken_port_is_named(project):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} is in use" in project.command("serve", f"--port={port}", code=2)


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("nonsense", "not an SQLAlchemy URL"),
        ("unknown://me:secret@localhost/db", "no driver"),
        ("sqlite:///damaged.db", "file is not a database"),
        ("sqlite://", "must name a file"),
    ],
)
def test_bad_database_is_refused_and_left_alone(project, url, message):
    before = project.write({"damaged.db": "text" * 100}).snapshot()
    project.environment["MUTASCOPE_DATABASE_URL"] = url
    output = project.command("serve", "--port=0", code=2)
    assert message in output and "secret" not in output
    assert project.snapshot() == before


def test_a_killed_server_leaves_no_upload_and_no_process(project):
    token = project.command("project", "add", "demo").split()[-1]
    temporary = Path(project.environment["TMPDIR"])
    with (
        project.start("serve", "--port=0") as server,
        contextlib.closing(sqlite3.connect(project.root / ".mutascope/mutascope.db")) as database,
        ThreadPoolExecutor() as pool,
    ):
        try:
            url = re.search(r"(http://\S+)/", server.stdout.readline())[1]
            database.execute("BEGIN IMMEDIATE")  # so that the upload's process cannot finish
            content = body(make_report({"a.py": "x = 1\n"})) + b" " * 2**23
            options = {"content": content, "headers": bearer(token), "trust_env": False, "timeout": 60}
            pool.submit(httpx.post, f"{url}/api/v1/projects/demo/runs", **options)
            family = psutil.Process(server.pid).children
            wait_until(
                lambda: any("mutascope_server.uploads.worker_process" in each.cmdline() for each in family())
            )
            children = family()
            assert list(temporary.rglob("body"))
        finally:
            server.kill()
        wait_until(lambda: not any(each.is_running() and each.status() != "zombie" for each in children))
    assert not list(temporary.iterdir())
