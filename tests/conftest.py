import functools
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from sqlalchemy import make_url

pytest.register_assert_rewrite("harness")

from harness.interpreters import make_interpreter  # noqa: E402
from harness.postgres import running_postgres  # noqa: E402
from harness.projects import Project  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def interpreter(tmp_path_factory):
    @functools.cache
    def make(*needs, **options):
        return make_interpreter(tmp_path_factory.mktemp("venv"), needs, **options)

    return make


@pytest.fixture
def project(tmp_path, interpreter):
    with tempfile.TemporaryDirectory() as temp:  # Mutascope passes over one as long as tmp_path
        yield Project(tmp_path / "project", interpreter(), Path(temp).resolve())


@pytest.fixture(scope="session")
def postgres():
    with running_postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def url(request, tmp_path):
    """Of an empty database of each kind."""
    if request.param == "sqlite":
        return make_url(f"sqlite:///{tmp_path}/store.db")
    return request.getfixturevalue("postgres").new_database()
