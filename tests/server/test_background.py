"""A real server runs the `control` tasks itself, without a broker and while its broker is down."""

import contextlib

import pytest
from sqlalchemy import make_url

from benchmarks.forges import StandIn
from benchmarks.support.fleet import events
from harness.projects import wait_until
from harness.server.fleets import TestFleet, running_redis
from harness.server.sites import add_project
from mutascope_server.db.database import writing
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
