import functools
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

pytest.register_assert_rewrite("harness")

from harness.interpreters import make_interpreter  # noqa: E402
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
