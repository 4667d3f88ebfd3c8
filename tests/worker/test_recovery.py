"""Postgres, Redis, a server and two workers. Whatever fails, each mutant ends with a local run's verdict."""

import contextlib
import json
import signal
import socket
import subprocess
import sys
from types import SimpleNamespace

import pytest

from benchmarks.support.fleet import events
from harness.projects import Project, by_id, wait_until
from harness.server.fleets import TestFleet, gated, is_halfway, running_redis


@pytest.fixture(scope="module")
def standing(tmp_path_factory, postgres, interpreter):
    folder = tmp_path_factory.mktemp("fleet")
    project = Project(folder / "project", interpreter(), folder).write(gated(folder / "shared"))
    project.commit()
    with running_redis() as redis, TestFleet(folder, postgres.new_database(), redis.url) as fleet:
        server = fleet.start_server()
        workers = [fleet.start_worker(name, f"--python={project.python}", "--jobs=1") for name in "ab"]
        local = by_id(project.run())
        assert set(local.values()) == {"Killed", "Survived", "NoCoverage"}
        yield SimpleNamespace(**locals(), gate=fleet.shared / "gate")


@pytest.fixture
def site(standing):
    """Restarts any service that has ended, and waits until the server and both workers listen to Redis."""
    for service in standing.fleet.services:
        if service.process.poll() is not None:
            service.start(wait=False)
    standing.fleet.await_all()
    wait_until(lambda: standing.redis.client.info()["blocked_clients"] == 3)
    standing.start = standing.fleet.add_project(standing.project.root)
    yield standing
    standing.gate.unlink(missing_ok=True)


@contextlib.contextmanager
def mid_shard(site):
    site.gate.touch()
    site.fleet.await_job(job := site.start(ref="main"), is_halfway)
    yield job
    site.gate.unlink(missing_ok=True)


@contextlib.contextmanager
def frozen(*workers):
    for worker in workers:
        worker.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        for worker in workers:
            worker.process.send_signal(signal.SIGCONT)


@contextlib.contextmanager
def messages_held_in_redis(site):
    with frozen(*site.workers):
        with frozen(site.server):  # The server also consumes from Redis.
            wait_until(lambda: site.redis.client.info()["blocked_clients"] == 0)
        job = site.start(ref="main")
        wait_until(lambda: site.redis.client.llen("cpu"))
        yield job


def tries_of(site, job):
    assert by_id(site.fleet.report(job)) == site.local
    found = site.fleet.await_job(job)
    assert found["judged"] == found["total"] == len(site.local)
    return sorted(task["tries"] for task in found["tasks"] if task["size"])


def test_celery_inspect_shows_the_named_tasks_and_no_node_can_be_made_to_consume_control(site):
    server = f"control-{site.fleet.url.rpartition(':')[2]}@{socket.gethostname()}"

    def celery(*arguments):
        command = [sys.executable, "-m", "celery", "-A", "mutascope_server.celery_app", *arguments]
        command += ["--json", "--timeout=60", f"--destination={server},mutascope@a,mutascope@b"]
        return json.loads(subprocess.check_output(command, env=site.fleet.variables))

    for_nodes = ["mutascope.reconcile", "mutascope.run_next_task"]
    control = ("build_review", "process_delivery", "publish_review", "reconcile", "refresh_review")
    assert celery("inspect", "registered") == {
        server: [f"mutascope.{name}" for name in control],
        "mutascope@a": for_nodes,
        "mutascope@b": for_nodes,
    }
    replies = celery("control", "add_consumer", "control")
    assert [list(answer) for reply in replies for answer in reply.values()] == [["error"]] * 3
    consumed = celery("inspect", "active_queues")
    queues = {name: [queue["name"] for queue in found] for name, found in consumed.items()}
    assert queues == {server: ["control"], "mutascope@a": ["cpu"], "mutascope@b": ["cpu"]}


def test_worker_killed_mid_shard(site):
    with mid_shard(site) as job:
        assert site.workers[0].stop(signal.SIGKILL) == -signal.SIGKILL
    assert tries_of(site, job) == [1, 2]
    assert "The worker a stopped answering" in site.fleet.log(job)


def test_worker_frozen_past_its_lease_writes_nothing_when_it_wakes(site):
    sleeper = site.workers[0]
    with mid_shard(site) as job, frozen(sleeper):
        site.gate.unlink()
        assert tries_of(site, job) == [1, 2]
        before = site.fleet.report(job), site.fleet.log(job)
    wait_until(lambda: (job, "dropped") in [(e["job"], e["result"]) for e in events(sleeper, "task_ended")])
    assert (site.fleet.report(job), site.fleet.log(job)) == before


def test_redis_emptied(site):
    site.gate.touch()
    unaided = [len(events(worker, "working_without_broker")) for worker in site.workers]
    with messages_held_in_redis(site) as job:
        site.redis.client.flushall()
    site.fleet.await_job(job, is_halfway)
    site.redis.client.flushall()
    site.gate.unlink()
    assert tries_of(site, job) == [1, 1]
    assert [len(events(worker, "working_without_broker")) for worker in site.workers] == unaided


def test_redis_down_at_submit(site):
    site.redis.service.stop()
    try:
        job = site.start(ref="main")
        wait_until(lambda: events(site.server, "broker_failed"))
        assert site.fleet.await_job(job, bool)["state"] == "queued"
    finally:
        site.redis.service.start()
    assert tries_of(site, job) == [1, 1]
    password = site.redis.url.partition("@")[0].rpartition(":")[2]
    assert not any(password in service.log.read_text() for service in site.fleet.services)


def test_postgres_restarted(site):
    with mid_shard(site) as job:
        site.postgres.service.stop()
        try:
            site.gate.unlink()
            wait_until(lambda: all(events(worker, "write_failed") for worker in site.workers))
        finally:
            site.postgres.service.start()
    assert tries_of(site, job) == [1, 1]


def test_message_delivered_twice(site):
    with messages_held_in_redis(site) as job:
        site.redis.client.lpush("cpu", *site.redis.client.lrange("cpu", 0, -1) * 5)
    assert tries_of(site, job) == [1, 1]
    assert [task["name"] for task in site.fleet.await_job(job)["tasks"]] == [
        "plan",
        "shard 1",
        "shard 2",
        "finish",
    ]


def test_web_server_restarted(site):
    with mid_shard(site) as job:
        site.server.stop(signal.SIGKILL)
    site.server.start()
    assert tries_of(site, job) == [1, 1]


def test_stopped_worker_hands_its_shard_over_at_once(site):
    with mid_shard(site) as job:
        assert site.workers[1].stop(signal.SIGTERM) == 0
        states = [task["state"] for task in site.fleet.await_job(job, bool)["tasks"] if task["size"]]
        assert sorted(states) == ["queued", "running"]
    assert tries_of(site, job) == [1, 2]
