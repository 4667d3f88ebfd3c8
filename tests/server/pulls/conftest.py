import pytest
from sqlalchemy import make_url

from benchmarks.forges import StandIn
from harness.server.pulls import Site
from harness.server.sites import browser_for
from mutascope_server.app import create_app
from mutascope_server.db.database import open_database


@pytest.fixture(params=["github", "gitlab"])
def site(request, project, tmp_path, monkeypatch):
    """A GitHub App on Postgres, and GitLab on SQLite. `token` is GitHub without an App."""
    project.write({"README": ""}).commit()
    is_app, name = request.param == "github", "gitlab" if request.param == "gitlab" else "github"
    sqlite = make_url(f"sqlite:///{tmp_path}/store.db")
    engine = open_database(request.getfixturevalue("postgres").new_database() if is_app else sqlite)
    with StandIn(name, project.root, as_app=is_app) as forge:
        for variable, value in forge.variables.items():
            monkeypatch.setenv(variable, value)
        with browser_for(create_app(engine, tmp_path)) as client:
            yield Site(client, engine, forge, project)
        assert not forge.violations
    engine.dispose()
