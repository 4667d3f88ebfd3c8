import pytest

from harness.desks import Desk
from mutascope_server.store.database import open_database


@pytest.fixture
def desk(url):
    yield Desk(engine := open_database(url))
    engine.dispose()
