"""Every route against every role."""

import itertools
import re

import pytest
from sqlalchemy import update

from harness.reports import fix_of, make_report
from harness.server.pull_rows import HEAD, add_delivery, add_pull
from harness.server.sites import add_project, bearer, body, browser_for
from mutascope.report.triage.marks import Mark
from mutascope_server.app import ROUTERS, create_app
from mutascope_server.auth import csrf, tokens
from mutascope_server.auth.logins import LIFETIME
from mutascope_server.auth.tables import Account, Login, Membership
from mutascope_server.auth.tokens import hashed
from mutascope_server.db.base import now
from mutascope_server.db.database import writing
from mutascope_server.jobs import submit
from mutascope_server.projects import store as project_store
from mutascope_server.projects.tables import Project, UploadedMap
from mutascope_server.runs.store.mutant_rows import group_key
from mutascope_server.runs.store.save import save_run
from mutascope_server.triage import marks

REPORT = make_report({"a.py": "x = f(1, 2)\n"}, branch="main")
REPORT.files["a.py"].mutants[0].cause = "unchecked"
REPORT.findings = [{"rule": "red", "test": "t"}]
REPORT.golden = [{"case": "a", "status": "passed"}]
REPORT.optimizers = [{"target": "m:O", "checks": []}]
REPORT.commit, REPORT.fix = HEAD, fix_of(REPORT)
READS = (
    "/projects/{name}",
    "/runs/{run_id}",
    "/runs/{run_id}/files/{path:path}",
    "/runs/{run_id}/compare/{base}",
    *(
        f"/runs/{{run_id}}/{rest}"
        for rest in ("groups", "groups/{key}", "findings", "findings/{number}", "kills")
    ),
    *(
        f"/runs/{{run_id}}/{rest}"
        for rest in ("mutants", "mutants/{id:path}", "patches/{id:path}", "compare")
    ),
    *(f"/runs/{{run_id}}/{rest}" for rest in ("tests", "tolerances", "unmutated")),
    *(f"/projects/{{name}}/{rest}" for rest in ("runs", "compare", "triage")),
    *(f"{prefix}/runs/{{run_id}}/{rest}" for prefix in ("", "/api/v1") for rest in ("fix", "fix.patch")),
    *(f"{prefix}/projects/{{name}}/pulls/{{number}}/fix.patch" for prefix in ("", "/api/v1")),
    "/runs/{run_id}/fix/{number}",
    "/runs/{run_id}/goldens",
    "/runs/{run_id}/goldens/{number}",
    "/runs/{run_id}/optimizers",
    "/runs/{run_id}/optimizers/{number}",
    "/api/reports/{slug_and_version:path}",
    *(f"/api/v1/projects/{{name}}{rest}" for rest in ("", "/runs", "/jobs", "/badge.svg", "/triage")),
    *(f"{prefix}/projects/{{name}}/pulls{rest}" for prefix in ("", "/api/v1") for rest in ("", "/{number}")),
    *(f"{prefix}/jobs/{{job_id}}" for prefix in ("", "/api/v1")),
    *(
        f"/api/v1/runs/{{run_id}}{rest}"
        for rest in (
            *(
                "",
                "/report",
                "/exports/{format}",
                "/files",
                "/files/{path:path}",
                "/mutants",
                "/mutants/{id:path}",
            ),
            *(
                "/findings",
                "/groups",
                "/kills",
                "/golden",
                "/optimizers",
                "/tests",
                "/coverage",
                "/tolerances",
                "/triage",
                "/compare/{base}",
                "/compare/{base}/mutants",
            ),
        )
    ),
)
PULL = "/projects/{name}/pulls/{number}"
ROUTES = {
    **{("GET", path): "read" for path in READS},
    **{("GET", f"{prefix}/jobs/{{job_id}}/log"): "log" for prefix in ("", "/api/v1")},
    **{("GET", path): "list" for path in ("/", "/jobs", "/api/v1/projects")},
    **{("GET", f"{prefix}/nodes"): "nodes" for prefix in ("", "/api/v1")},
    **{
        ("POST", prefix + rest): kind
        for prefix, kind in (("", "button"), ("/api/v1", "job"))
        for rest in (
            "/projects/{name}/jobs",
            "/jobs/{job_id}/cancel",
            "/jobs/{job_id}/retry",
            f"{PULL}/run-again",
            "/runs/{run_id}/triage",
            "/projects/{name}/triage/{action_id}/undo",
        )
    },
    ("POST", "/api/v1/projects/{name}/triage"): "job",
    ("POST", "/runs/{run_id}/fix"): "button",
    ("POST", "/jobs/{job_id}/newest"): "button",
    **{("POST", f"/projects/{{name}}/triage/{rest}"): "button" for rest in ("clear", "import", "save")},
    **{(method, "/projects/{name}/upload"): "drop" for method in ("GET", "POST")},
    **dict.fromkeys((("GET", "/new"), ("POST", "/projects")), "found"),
    ("POST", f"{PULL}/approve"): "approve",
    ("POST", f"/api/v1{PULL}/approve"): "vouch",
    **{("GET", f"{prefix}/deliveries"): "inbox" for prefix in ("", "/api/v1")},
    **{("GET", f"{prefix}/deliveries/{{delivery_id}}"): "manage" for prefix in ("", "/api/v1")},
    ("POST", "/deliveries/{delivery_id}/replay"): "manage",
    ("POST", "/api/v1/deliveries/{delivery_id}/replay"): "replay",
    ("GET", "/projects/{name}/setup"): "manage",
    ("POST", "/api/v1/projects/{name}/runs"): "upload",
    ("PUT", "/api/v1/projects/{name}/test-map"): "upload",
    ("GET", "/api/v1/projects/{name}/test-map"): "read",
    ("PUT", "/api/reports/{slug_and_version:path}"): "put",
    ("GET", "/projects/{name}/settings"): "manage",
    **{
        ("POST", f"/projects/{{name}}/{rest}"): "manage"
        for rest in (
            "settings",
            "tokens",
            "tokens/revoke",
            "members",
            "setup",
            "setup/test",
            "settings/gates",
            "settings/jobs",
        )
    },
    ("POST", "/runs/{run_id}/delete"): "manage",
}
#: These routes reveal nothing about any project. Webhooks and the login have tests of their own.
OPEN = {
    *(("GET", prefix + name) for prefix in ("", "/api/v1") for name in ("/docs", "/openapi.json")),
    ("GET", "/metrics"),
    *(("POST", f"/webhooks/{forge}") for forge in ("github", "gitlab")),
    *(("GET", "/login"), ("POST", "/login"), ("POST", "/logout")),
}
OK = "ok"
# fmt: off
PRIVATE = {
    # read list upload put manage job button nodes approve vouch inbox replay drop found log
    "anonymous":     (401, 401, 401, 401, 401, 401, 401, 401, 401, 401, 401, 401, 401, 401, 401),
    "wrong token":   (401, 401, 401, 401, 401, 401, 401, 401, 401, 401, 401, 401, 401, 401, 401),
    "revoked token": (401, 401, 401, 401, 401, 401, 401, 401, 401, 401, 401, 401, 401, 401, 401),
    "other token":   (404, OK,  404, 404, 404, 404, 404, OK,  404, 404, 403, 404, 404, 403, 404),
    "upload token":  (403, OK,  OK,  OK,  403, 403, 403, 403, 403, 403, 403, 403, OK,  403, 403),
    "token":         (OK,  OK,  OK,  OK,  403, OK,  OK,  OK,  403, 403, 403, 403, OK,  403, OK),
    "outsider":      (404, OK,  404, 401, 404, 404, 404, OK,  404, 404, 403, 404, 404, 403, 404),
    "viewer":        (OK,  OK,  403, 401, 403, 403, 403, OK,  403, 403, 403, 403, 403, 403, OK),
    "member":        (OK,  OK,  OK,  401, 403, OK,  OK,  OK,  OK,  OK,  403, 403, OK,  403, OK),
    "admin":         (OK,  OK,  OK,  401, OK,  OK,  OK,  OK,  OK,  OK,  OK,  OK,  OK,  403, OK),
    "site admin":    (OK,  OK,  OK,  401, OK,  OK,  OK,  OK,  OK,  OK,  OK,  OK,  OK,  OK,  OK),
}
PUBLIC = PRIVATE | {
    "anonymous":     (OK,  OK,  401, 401, 401, 401, 401, 401, 401, 401, 401, 401, 401, 401, 401),
    "other token":   (OK,  OK,  403, 403, 403, 403, 403, OK,  403, 403, 403, 403, 403, 403, 403),
    "upload token":  (OK,  OK,  OK,  OK,  403, 403, 403, 403, 403, 403, 403, 403, OK,  403, 403),
    "outsider":      (OK,  OK,  403, 401, 403, 403, 403, OK,  403, 403, 403, 403, 403, 403, 403),
}
LOCAL = {
    "anonymous":     (OK,  OK,  401, 401, OK,  401, OK,  OK,  OK,  401, OK,  401, OK,  OK,  OK),
    **{name: row for name, row in PRIVATE.items() if "token" in name},
}
# fmt: on
KINDS = (
    "read",
    "list",
    "upload",
    "put",
    "manage",
    "job",
    "button",
    "nodes",
    "approve",
    "vouch",
    "inbox",
    "replay",
    "drop",
    "found",
    "log",
)


def test_the_table_has_every_route():
    found = {
        (method, route.path) for router in ROUTERS for route in router.routes for method in route.methods
    }
    assert found == ROUTES.keys() | OPEN


def some_action(engine, number):
    with writing(engine) as session:
        mark = Mark("a.py", f"{number:016x}.{number:016x}", "accepted")
        return marks.change(session, project_store.named(session, "demo").id, "accepted", "test", [mark]).id


def set_up(engine, table):
    """Returns each role's token, if it has one. A user's cookie is the user's role."""
    made = {
        "token": add_project(engine, "demo"),
        "other token": add_project(engine, "other"),
        "wrong token": "x",
    }
    with writing(engine) as session:
        demo = project_store.named(session, "demo")
        session.add(UploadedMap(project_id=demo.id, content=b"{}"))
        made["upload token"] = tokens.add_token(session, demo, "ci", upload_only=True)
        made["revoked token"] = tokens.add_token(session, demo, "old")
        tokens.revoke_token(session, demo, "4")
        for role in (name for name in table if "token" not in name and name != "anonymous"):
            session.add(account := Account(name=role, password_hash="", is_admin=role == "site admin"))
            session.flush()
            session.add(
                Login(hash=hashed(role.replace(" ", "-")), account_id=account.id, expires=now() + LIFETIME)
            )
            if role in ("viewer", "member", "admin"):
                session.add(Membership(account_id=account.id, project_id=demo.id, role=role))
    return made


@pytest.mark.parametrize(
    ("table", "host_names"),
    [(PRIVATE, ()), (PUBLIC, None), (LOCAL, ()), ({"anonymous": PRIVATE["anonymous"]}, None)],
    ids=["private", "public", "loopback without users", "network without users"],
)
def test_every_route_against_every_role(engine, tmp_path, table, host_names):
    made, digests, wrong = set_up(engine, table), itertools.count(), []
    (served := tmp_path / "demo").mkdir()
    numbers, delivery = itertools.count(1), add_delivery(engine)
    with browser_for(create_app(engine, served, host_names)) as client:
        for role, row in table.items():
            with writing(engine) as session:
                run = save_run(session, "demo", REPORT, str(next(digests)))
                session.execute(
                    update(Project).filter_by(name="demo").values(public=table is PUBLIC, repo="/r")
                )
                job = submit.submit(session, project_store.named(session, "demo"), "test").id
            cookie = role.replace(" ", "-")
            form = {
                "csrf": hashed(cookie, "csrf"),
                "name": f"new{run}",
                "state": "accepted",
                "all": "on",
                "id": "4",
                "user": "outsider",
            }
            form |= {"commit": HEAD, "pull_jobs": "on"}
            headers = {"Cookie": f"{csrf.COOKIE}={cookie}", csrf.HEADER: form["csrf"]}
            headers |= bearer(made[role]) if role in made else {}
            values = {"name": "demo", "run_id": run, "base": run, "path": "a.py", "format": "sarif"}
            values |= {"job_id": job, "delivery_id": delivery, "key": group_key("unchecked", "")}
            values |= {"id": REPORT.files["a.py"].mutants[0].id, "slug_and_version": "demo/main"}
            for (method, template), kind in ROUTES.items():
                if engine.dialect.name != "sqlite" and re.search("pulls|deliveries|setup", template):
                    continue  # to save time, since rights do not depend on the database
                values["number"] = int("/fix/" in template)
                if PULL in template:
                    push = {"state": "unapproved" if template.endswith("approve") else "done", "run_id": run}
                    values["number"] = add_pull(engine, next(numbers), push, is_fork=True)
                if "undo" in template:
                    values["action_id"] = some_action(engine, next(numbers))
                path = re.sub(":path", "", template).format(**values)
                data = (
                    {"content": body(REPORT)}
                    if kind in ("upload", "put") or (kind, method) == ("drop", "POST")
                    else {"json": {"mutants": [values["id"]], "state": "to-fix"}}
                    if (method, template) == ("POST", "/api/v1/runs/{run_id}/triage")
                    else {}
                    if template.endswith("import")
                    else {"json": {"commit": HEAD}}
                    if kind == "vouch"
                    else {"data": form if method == "POST" and kind != "job" else None}
                )
                answer = client.request(method, path, headers=headers, **data)
                is_login = answer.headers.get("location", "").startswith("/login")
                is_ok = answer.status_code < 400 or "There is no user outsider" in answer.text
                expected = row[KINDS.index(kind)]
                if (401 if is_login else OK if is_ok else answer.status_code) != expected:
                    wrong.append((role, method, path, answer.status_code))
                if kind == "list" and expected == OK and ("demo" in answer.text) != (row[0] == OK):
                    wrong.append((role, path, "lists the wrong projects"))
    assert not wrong


def test_comparison_needs_both_runs(api):
    api.upload(REPORT)
    with writing(api.engine) as session:
        hidden = save_run(session, "other", REPORT, "digest")
    for route in (f"/runs/1/compare/{hidden}", f"/runs/{hidden}/compare/1"):
        assert "belongs to the project demo" in api.get(route, 404)["error"]["message"]
