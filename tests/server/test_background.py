"""A real server runs the `control` tasks itself, without a broker and while its broker is down."""

import contextlib
import os
import subprocess
import sys

import pytest
from celery import Celery
from sqlalchemy import make_url
from sqlalchemy.exc import OperationalError

from benchmarks.forges import StandIn
from benchmarks.support.fleet import events
from harness.projects import wait_until
from harness.server.fleets import TestFleet, running_redis
from harness.server.sites import add_project
from mutascope_server import background
from mutascope_server.broker import BUILD_REVIEW, CONTROL
from mutascope_server.db.database import open_database, writing
from mutascope_server.forges.connections import Forges
from mutascope_server.forges.credentials import Credentials
from mutascope_server.projects.tables import Project


@pytest.mark.parametrize("broker", ["none", "stopped"])
def test_a_delivery_gets_its_comment_after_an_outage_of_the_forge(project, tmp_path, broker):
    project.write({"README": ""}).commit()
    project.git("branch", "topic")
    with contextlib.ExitStack() as stack:
        forge = stack.enter_context(StandIn("gitlab", project.root))
        redis = None if broker == "none" else stack.enter_context(running_redis())
        database = make_url(f"sqlite:///{tmp_path}/store.db")
        fleet = stack.enter_context(TestFleet(tmp_path, database, redis and redis.url, **forge.variables))
        add_project(fleet.engine, "demo")
        with writing(fleet.engine) as session:
            session.get(Project, 1).repo = str(project.root)
        if broker == "stopped":
            redis.service.stop()
        server = fleet.start_server("--no-worker")
        fleet.await_all()

        forge.outage()
        assert forge.open_pull(1, "topic", fork=True).send(fleet.url).status_code == 202
        wait_until(lambda: events(server, "forge_failed"))
        forge.recover()
        wait_until(lambda: forge.comments(1))
        (comment,) = forge.comments(1)
        assert "approved" in comment and "Traceback" not in server.log.read_text()
        if broker == "stopped":
            assert events(server, "broker_failed") and events(server, "working_without_broker")


def test_a_celery_worker_that_has_died_is_replaced(tmp_path):
    database = make_url(f"sqlite:///{tmp_path}/store.db")
    with running_redis() as redis, TestFleet(tmp_path, database, redis.url) as fleet:
        redis.client.execute_command("ACL SETUSER default resetchannels")
        server = fleet.start_server("--no-worker")
        fleet.await_all()
        wait_until(lambda: events(server, "celery_worker_ended"))

        redis.client.execute_command("ACL SETUSER default allchannels")
        with Celery(broker=redis.url, set_as_current=False) as client:
            client.send_task(BUILD_REVIEW, (1,), queue=CONTROL)
        wait_until(lambda: redis.client.pubsub_numpat() and not redis.client.llen(CONTROL))


def test_a_row_that_always_fails_holds_up_no_other_and_logs_no_sql_values(tmp_path, monkeypatch, caplog):
    waiting = [1, 2, 3, 4]

    def work(id):
        if id == 1:
            raise OperationalError("UPDATE push", {"value": "s3cret"}, OSError("disk full"))
        waiting.remove(id)

    monkeypatch.setitem(background._TASKS, BUILD_REVIEW, (1, lambda session: list(waiting)))
    engine = open_database(make_url(f"sqlite:///{tmp_path}/store.db"))
    server, tried = background.ControlConsumer(engine, Forges(Credentials.from_environment()), None), []

    def run_at_once(message):
        tried.append(id := message.args[0])
        server.run_within_limit(message.task, id, lambda: work(id))

    monkeypatch.setattr(server, "dispatch", run_at_once)
    for _ in range(3):
        server._resend()
    engine.dispose()
    assert tried == [1, 2, 3, 4, 1]
    logged = [(each.msg, each.fields) for each in caplog.records if each.levelname == "WARNING"]
    assert logged == [("build_review_failed", {"error": "OSError: disk full"})] * 2


def test_the_server_does_not_load_the_django_settings_of_the_served_project(project):
    project.write(
        {"django/__init__.py": "VERSION = 5, 2", "django/conf.py": "raise SystemExit('Loaded the settings')"}
    )
    variables = os.environ | {"DJANGO_SETTINGS_MODULE": "site.settings"}
    command = [sys.executable, "-c", "import mutascope_server.background"]
    subprocess.run(command, cwd=project.root, env=variables, check=True)
