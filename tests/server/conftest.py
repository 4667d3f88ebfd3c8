import pytest

from harness.server.sites import Api, browser_for
from mutascope_server.app import create_app
from mutascope_server.db.database import open_database


@pytest.fixture
def engine(url):
    yield (engine := open_database(url))
    engine.dispose()


@pytest.fixture
def api(engine, tmp_path):
    with browser_for(create_app(engine, tmp_path)) as client:
        yield Api(client, engine)
