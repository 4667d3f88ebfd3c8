"""Opening a database, and copying one."""

import json
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import make_url, text
from sqlalchemy.orm import Session

from harness import ROOT
from harness.reports import make_report
from harness.server.sites import browser_for, row_counts
from mutascope.errors import BadInput
from mutascope.report.model import Status
from mutascope_server.app import create_app
from mutascope_server.db.base import Base
from mutascope_server.db.database import connect, open_database, writing
from mutascope_server.db.migrations import upgrade
from mutascope_server.runs.store.load import load_report
from mutascope_server.runs.store.save import save_run
from mutascope_server.runs.tables import Run

FIRST_ROWS = """
INSERT INTO project VALUES (1, 'old');
INSERT INTO source VALUES ('h', 'x = 1');
INSERT INTO run VALUES (1, 1, 'd', '2026-01-02 03:04:05', 1.5, 'c', 'main', true, false, '{}',
    :counts, '{}', '["note"]', '[]', '{}', '["test_a"]');
INSERT INTO file VALUES (1, 1, 'a.py', 'h', :counts);
INSERT INTO mutant VALUES (1, 0, 'm', 'number', 1, 5, 1, 6, '2', 'Survived', '', '', '', false,
    '[0]', '[]', 1, 2.5, false, '{}')
"""


def test_migrations_make_the_tables(engine):
    with engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []


def test_newer_database_is_refused(engine, url):
    with engine.begin() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '999'")
    with pytest.raises(BadInput, match="newer Mutascope"):
        open_database(url)


def test_first_revisions_runs_open_whole(url):
    old = connect(url)
    with old.begin() as connection:
        upgrade(connection, "001")
        for statement in FIRST_ROWS.split(";"):
            connection.execute(text(statement), {"counts": json.dumps({"Survived": 1})})
    old.dispose()
    engine = open_database(url)
    with Session(engine) as session:
        run = session.get(Run, 1)
        assert session.scalar(text("SELECT survivors FROM file")) == "m"
        report = load_report(session, run)
        assert (run.project.public, run.score) == (False, 0.0)
    engine.dispose()
    ((path, mutant),) = report.mutants()
    assert (path, mutant.status, mutant.covered_by, report.notes) == (
        "a.py",
        Status.SURVIVED,
        ["test_a"],
        ["note"],
    )


def test_causes_stored_before_there_were_groups_get_theirs(url, tmp_path):
    old = connect(url)
    with old.begin() as connection:
        upgrade(connection, "001")
        for statement in FIRST_ROWS.split(";"):
            connection.execute(text(statement), {"counts": json.dumps({"Survived": 1})})
        upgrade(connection, "004")
        connection.execute(
            text("UPDATE mutant SET details = :it"), {"it": json.dumps({"cause": "unchecked"})}
        )
    old.dispose()
    engine = open_database(url)
    with browser_for(create_app(engine, tmp_path)) as client:
        assert client.get("/api/v1/runs/1").json()["causes"] == {"unchecked": 1}
        (group,) = client.get("/api/v1/runs/1/groups").json()["items"]
        (mutant,) = client.get(f"/api/v1/runs/1/mutants?cause=unchecked&group={group['id']}").json()["items"]
        assert (group["files"], mutant["group"]) == ({"a.py": 1}, group["id"])
        assert 'id="m-m"' in client.get(f"/runs/1/groups/{group['id']}").text
    engine.dispose()


def test_several_processes_may_migrate_at_once(url, project):
    project.environment["MUTASCOPE_DATABASE_URL"] = url.render_as_string(hide_password=False)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda name: project.command("project", "add", name), "abc"))
    engine = open_database(url)
    assert row_counts(engine)["token"] == 3
    engine.dispose()


def test_postgres_problems_are_named_without_the_password(postgres):
    latin = postgres.new_database("ENCODING LATIN1 TEMPLATE template0")
    for url, message in [
        (latin, "is in LATIN1"),
        (latin.set(drivername="postgres", database="absent"), "does not exist"),
        (latin.set(password=latin.password * 2), "authentication failed"),
    ]:
        with pytest.raises(BadInput, match=message) as caught:
            open_database(url)
        assert latin.password not in str(caught.value)


def test_the_documented_backup_can_be_restored(engine, url, tmp_path, request):
    with writing(engine) as session:
        save_run(session, "p", make_report({"a.py": "x = f(1, 'é')\n"}), "digest")
    manual, environment = (ROOT / "docs/server.md").read_text(), {"PATH": os.environ["PATH"]}
    if url.get_backend_name() == "sqlite":
        script = re.search("^python3 .*VACUUM INTO.*", manual, re.M)[0].replace(
            ".mutascope/mutascope", "store"
        )
        copy = make_url(f"sqlite:///{tmp_path}/backup.db")
    else:
        postgres = request.getfixturevalue("postgres")
        script, copy = "\n".join(re.findall("^pg_(?:dump|restore) .*", manual, re.M)), postgres.new_database()
        environment["PATH"] = str(postgres.binaries)
        for name, each in ("URL", url), ("NEW_URL", copy):
            environment[name] = each.set(drivername="postgresql").render_as_string(hide_password=False)
    subprocess.run(["/bin/sh", "-ec", script], cwd=tmp_path, env=environment, check=True)
    restored = open_database(copy)
    with Session(engine) as before, Session(restored) as after:
        assert load_report(after, after.get(Run, 1)) == load_report(before, before.get(Run, 1))
    restored.dispose()
