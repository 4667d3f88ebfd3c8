"""Data stored by the release at commit 968a961 can still be read in full."""

import contextlib
import shutil
import sqlite3

from sqlalchemy import make_url
from sqlalchemy.orm import Session

from harness import ROOT
from harness.projects import by_id
from harness.server.sites import browser_for
from mutascope.report.document import read_report
from mutascope_server.app import create_app
from mutascope_server.db.database import open_database
from mutascope_server.runs.store.load import load_report
from mutascope_server.runs.tables import Run

SAMPLES = ROOT / "tests/samples/released"
MARKED = "e13120f39753"


def test_project_keeps_its_ids_verdicts_goldens_and_marks(project, interpreter):
    shutil.copytree(SAMPLES / "project", project.root, dirs_exist_ok=True)
    project.python = interpreter("numpy")
    report = project.run()
    assert by_id(report) == by_id(read_report(SAMPLES / "report.json")) and len(by_id(report)) == 11
    assert [entry["status"] for entry in report.golden] == ["passed"]
    assert [each.id for _, each in report.mutants() if each.is_dismissed] == [MARKED]


def test_database_keeps_its_run_and_its_mark(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "store.db")) as database:
        database.executescript((SAMPLES / "store.sql").read_text())
    engine = open_database(make_url(f"sqlite:///{tmp_path}/store.db"))
    with Session(engine) as session:
        assert load_report(session, session.get(Run, 1)).files == read_report(SAMPLES / "report.json").files
    with browser_for(create_app(engine, tmp_path)) as client:
        (mark,) = client.get("/api/v1/runs/1/triage").json()["items"]
    engine.dispose()
    assert (mark["id"], mark["state"], mark["lapsed"]) == (MARKED, "accepted", False)
