"""Reading over the REST API."""

import subprocess
import sys

import httpx
from sqlalchemy import event

from harness.reports import make_report
from harness.server.processes import serving
from harness.server.sites import add_project, bearer, body
from mutascope.report.model import Status

SOURCES = {"a b.py": "x = f(1, 2, 3)\n", "pkg/b.py": "def g(a):\n    return a + 1 > 2\n"}


def test_pages_of_mutants_run_across_files_without_loss(api):
    report = make_report(SOURCES)
    api.upload(report)
    found, url = [], "/api/v1/runs/1/mutants?per_page=2&status=Survived&status=Killed"
    while url:
        page = api.client.get(url).json()
        found, url = found + page["items"], page["next"]
    wanted = [mutant.id for _, mutant in report.mutants() if mutant.status in ("Survived", "Killed")]
    assert [mutant["id"] for mutant in found] == wanted and page["total"] == len(wanted)
    assert api.get(f"/runs/1/mutants/{wanted[0]}") == found[0]
    assert api.get("/runs/1/files/a b.py")["source"] == SOURCES["a b.py"]


def test_runs_are_filtered_and_the_badge_follows_the_main_branch(api):
    assert "unknown" in api.get("/projects/demo/badge.svg")
    api.upload(make_report(SOURCES, [Status.KILLED]), commit="abc", branch="main")
    api.upload(make_report(SOURCES, [Status.SURVIVED]), commit="a%c", branch="work", pull_request=3)
    for query, ids in (
        ({}, [2, 1]),
        ({"commit": "a%"}, [2]),
        ({"branch": "main"}, [1]),
        ({"pull_request": 3}, [2]),
    ):
        assert [run["id"] for run in api.get("/projects/demo/runs", **query)["items"]] == ids
    assert "100" in api.get("/projects/demo/badge.svg").partition("<title>")[2][:40]
    assert "100" not in api.get("/projects/demo/badge.svg", branch="work").partition("<title>")[2][:40]


def test_comparison_has_zeros_files_and_mutants(api):
    api.upload(make_report({"old.py": "x = f(1, 2, 3)\n"}, [Status.SURVIVED, Status.KILLED, Status.SURVIVED]))
    api.upload(
        make_report({"new.py": "\nx = f(1, 2, 3)\n"}, [Status.KILLED, Status.SURVIVED, Status.SURVIVED])
    )
    counts = {"new": 0, "regressed": 1, "fixed": 1, "removed": 0, "unchanged": 1, "unknown": 0}
    answer = api.get("/runs/2/compare/1")
    assert answer["counts"] == counts
    assert answer["files"] == [{"path": "new.py", "base_path": "old.py", "counts": counts}]
    (item,) = api.get("/runs/2/compare/1/mutants", change="regressed")["items"]
    assert [(item[side]["line"], item[side]["status"]) for side in ("base", "head")] == [
        (1, "Killed"),
        (2, "Survived"),
    ]


def test_errors_have_one_shape(api):
    api.upload(make_report(SOURCES))
    for route, query, status, code in [
        ("/nothing", {}, 404, "not_found"),
        ("/runs/2", {}, 404, "not_found"),
        (f"/runs/{10**30}", {}, 404, "not_found"),
        ("/runs/1/exports/pdf", {}, 404, "not_found"),
        ("/runs/1/mutants", {"status": "Dead"}, 422, "invalid"),
        ("/runs/1/files", {"per_page": 5000}, 422, "invalid"),
        ("/projects/%00", {}, 400, "bad_request"),
    ]:
        fault = api.get(route, status, **query)["error"]
        assert fault == {"status": status, "code": code, "message": fault["message"]}
    assert api.client.delete("/api/v1/runs/1").json()["error"]["code"] == "method_not_allowed"


def test_queries_do_not_grow_with_the_rows(api):
    statements, counts = [], []
    event.listen(api.engine, "before_cursor_execute", lambda *arguments: statements.append(arguments[2]))
    for size in (1, 5):
        for number in range(size):
            run = api.upload(make_report({f"f{n}.py": "x = 1\n" for n in range(size)}), commit=f"c{number}")
            add_project(api.engine, f"p{size}{number}")
        statements.clear()
        api.client.cookies.clear()
        for page in ("/", "/projects/demo", "/api/v1/projects/demo/runs", f"/runs/{run['id']}"):
            api.client.get(page).raise_for_status()
        api.get(f"/runs/{run['id']}/report")
        counts.append(len(statements))
    assert counts[0] == counts[1]


def test_schemathesis_finds_no_server_error(project, url):
    project.environment["MUTASCOPE_DATABASE_URL"] = url.render_as_string(hide_password=False)
    token = project.command("project", "add", "demo").split()[-1]
    project.write({"schemathesis.toml": '[parameters]\nname = "demo"\nrun_id = 1\nbase = 1\n'})
    with serving(project) as site:
        httpx.post(
            f"{site}/api/v1/projects/demo/runs",
            content=body(make_report(SOURCES)),
            headers=bearer(token),
            trust_env=False,
        ).raise_for_status()
        checks = "not_a_server_error,response_schema_conformance,status_code_conformance"
        options = ["--checks", checks, "--phases=fuzzing", "--mode=all", "--max-examples=6", "--seed=1"]
        done = subprocess.run(
            [
                sys.executable,
                "-m",
                "schemathesis.cli",
                "run",
                f"{site}/openapi.json",
                "-H",
                f"Authorization: Bearer {token}",
                *options,
            ],
            cwd=project.root,
            capture_output=True,
            text=True,
            check=False,
        )
    assert done.returncode == 0 and " passed" in done.stdout, done.stdout + done.stderr
