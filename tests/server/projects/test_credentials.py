"""Credentials are encrypted in the database, with a key that lies outside it."""

import json
from pathlib import Path

import pytest
import sqlalchemy as sa
from click.testing import CliRunner
from sqlalchemy.orm import Session

from harness import ROOT
from mutascope.errors import BadInput
from mutascope_server.commands.key import key
from mutascope_server.db.database import connect, files_of, open_database, writing
from mutascope_server.db.key_file import FILE_VARIABLE, KEYS_VARIABLE, KeyUnavailable, key_file
from mutascope_server.db.migrations import upgrade
from mutascope_server.projects import credentials
from mutascope_server.projects import store as project_store
from mutascope_server.projects.tables import Project

#: Project rows as the release at commit 968a961 stored them.
RELEASED = json.loads((ROOT / "tests/samples/released/projects.json").read_text())
COLUMNS = "repo_token", "deploy_key", "forge_token"


@pytest.fixture
def released(url, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setenv("MUTASCOPE_DATABASE_URL", url.render_as_string(hide_password=False))
    old = connect(url)
    with old.begin() as connection:
        upgrade(connection, "008")
        connection.execute(sa.table("project", *map(sa.column, RELEASED[0])).insert(), RELEASED)
    old.dispose()
    return url


def assert_whole(url):
    engine = open_database(url)
    try:
        with Session(engine) as session:
            for row in RELEASED:
                project = session.get(Project, row["id"])
                assert credentials.load_repo(project) == row["repo"]
                assert [credentials.load(project, name) for name in COLUMNS] == [
                    row[name] for name in COLUMNS
                ]
    finally:
        engine.dispose()


def on_disk(engine):
    """The bytes of the files that hold the table."""
    if engine.dialect.name == "sqlite":
        return b"".join(path.read_bytes() for path in files_of(engine.url) if path.exists())
    with engine.connect() as connection:
        connection.exec_driver_sql("CHECKPOINT")
        return connection.exec_driver_sql(
            "SELECT pg_read_binary_file(pg_relation_filepath('project'))"
        ).scalar()


def run(*arguments):
    done = CliRunner().invoke(key, arguments, catch_exceptions=False)
    assert done.exit_code == 0
    return done.output


def test_a_released_database_keeps_its_credentials_and_no_trace_of_their_text(released):
    old = connect(released)
    assert b"made-up" in on_disk(old)
    old.dispose()
    assert_whole(released)
    engine = open_database(released)
    with writing(engine) as session:
        project = project_store.named(session, "key")
        project_store.configure(project, repo="https://made-up-login@example.org/b.git")
        project_store.configure(project, repo_token="made-up-new-token")
        assert project.repo == "https://example.org/b.git"
    stored = on_disk(engine)
    engine.dispose()
    assert b"example.org" in stored and b"made-up" not in stored and b"madeUp" not in stored
    assert key_file(released).stat().st_mode & 0o777 == 0o600


def test_the_key_can_be_rotated_in_its_file_and_then_into_the_variable(released, monkeypatch):
    assert "Encrypted 4 credentials" in run("rotate")
    path = key_file(released)
    new, old = path.read_text().split()
    assert path.stat().st_mode & 0o777 == 0o600
    path.write_text(old)
    with pytest.raises(KeyUnavailable, match="a key that is not in"):
        assert_whole(released)
    path.write_bytes(f"\ufeff{new}\r\n\r\n".encode())
    assert_whole(released)
    monkeypatch.setenv(KEYS_VARIABLE, f"{'n' * 32}, {new}")
    run("rotate")
    monkeypatch.setenv(KEYS_VARIABLE, "n" * 32)
    assert_whole(released)


def test_without_the_key_nothing_is_stored_or_lost_until_that_is_asked_for(released):
    engine = open_database(released)
    (path := key_file(released)).rename(aside := path.with_name("aside"))
    with pytest.raises(KeyUnavailable, match="cannot be read"), writing(engine) as session:
        credentials.store(project_store.named(session, "key"), "repo_token", "new")
    with pytest.raises(KeyUnavailable):
        run("rotate")
    path.write_text("mistyped")
    with pytest.raises(KeyUnavailable, match="at least 32"):
        run("forget", "--yes")
    aside.rename(path)
    assert "Deleted 0 credentials" in run("forget", "--yes")
    assert_whole(released)
    path.unlink()
    assert "Deleted 4 credentials" in run("forget", "--yes")
    with writing(engine) as session:
        credentials.store(project := project_store.named(session, "key"), "repo_token", "new")
        assert credentials.load(project, "repo_token") == "new"
    engine.dispose()


def test_a_key_that_would_be_lost_is_not_made_and_the_database_stays_as_it_was(released, monkeypatch):
    if released.get_backend_name() == "postgresql":
        assert key_file(released.set(host="db.example.org")) is None
        monkeypatch.setenv("XDG_CONFIG_HOME", "/dev/shm/absent")
    else:
        monkeypatch.setenv(FILE_VARIABLE, str(Path(released.database, "not-a-folder")))
    with pytest.raises(BadInput, match=f"Set {KEYS_VARIABLE}|Cannot make the key file"):
        open_database(released)
    monkeypatch.setenv(KEYS_VARIABLE, "k" * 32)
    assert_whole(released)
