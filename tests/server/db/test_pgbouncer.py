"""The server and the jobs' queue behind PgBouncer in transaction mode."""

import pytest
from sqlalchemy import text
from sqlalchemy.exc import OperationalError

from harness.reports import make_report
from harness.server.jobs import SOURCES, JobDriver
from harness.server.postgres import running_pgbouncer
from harness.server.sites import Api, browser_for
from mutascope_server.app import create_app
from mutascope_server.db.database import lock, open_database
from mutascope_server.jobs.transactions import changing, end_abandoned


@pytest.fixture
def pooled(postgres):
    with running_pgbouncer(postgres.new_database()) as url:
        engine = open_database(url)
        yield engine
        engine.dispose()


def test_migrations_uploads_pages_and_jobs_work(pooled, tmp_path):
    """Repeats each operation often enough that the driver would start to prepare its statements."""
    driver = JobDriver(pooled)
    with browser_for(create_app(pooled, tmp_path)) as client:
        api, node = Api(client, pooled), driver.node()
        for number in range(7):
            run = api.upload(make_report(SOURCES), commit=f"{number:040}")["id"]
            assert client.get(f"/runs/{run}").is_success and api.get(f"/runs/{run}/exports/report")["files"]
            job = driver.planned(node, "never")
            driver.shard(node)
            driver.finish(node)
            assert driver.seen(job).job.state == "done"


def test_locks_hold_and_an_abandoned_transaction_is_ended(pooled):
    with pytest.raises(OperationalError), changing(pooled) as frozen:
        lock(frozen, "key")
        with pytest.raises(OperationalError, match="lock timeout"), changing(pooled, "20ms") as other:
            lock(other, "key")
        end_abandoned(pooled, 0)
        with changing(pooled, "30s") as other:
            lock(other, "key")
        frozen.execute(text("SELECT 1"))
