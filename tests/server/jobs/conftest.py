import pytest

from harness.server.jobs import JobDriver
from mutascope_server.db.database import open_database


@pytest.fixture
def driver(url):
    yield JobDriver(engine := open_database(url))
    engine.dispose()
