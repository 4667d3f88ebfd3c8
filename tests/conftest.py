import functools
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from playwright.sync_api import sync_playwright
from sqlalchemy import make_url

pytest.register_assert_rewrite("harness")

from harness import lacking  # noqa: E402
from harness.interpreters import make_interpreter  # noqa: E402
from harness.projects import Project  # noqa: E402
from harness.server.postgres import running_postgres  # noqa: E402

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=100,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_settings_folder(tmp_path_factory):
    """Keeps the key file for a local Postgres out of the developer's own settings folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("settings")))
        yield


@pytest.fixture(scope="session")
def interpreter(tmp_path_factory):
    @functools.cache
    def make(*needs, **options):
        return make_interpreter(tmp_path_factory.mktemp("venv"), needs, **options)

    return make


@pytest.fixture
def project(tmp_path, interpreter):
    with tempfile.TemporaryDirectory() as temp:  # tmp_path is too long for Mutascope to use it
        yield Project(tmp_path / "project", interpreter(), Path(temp).resolve())


@pytest.fixture(scope="session")
def postgres():
    with running_postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def url(request, tmp_path):
    """Returns the URL of an empty database, once for SQLite and once for Postgres."""
    if request.param == "sqlite":
        return make_url(f"sqlite:///{tmp_path}/store.db")
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture(scope="module")
def browser():
    found = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not found:
        lacking("Chromium on the PATH")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=found, args=QUIET) as opened,
    ):
        yield opened


@pytest.fixture
def page(browser):
    problems = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", problems.append)
        page.on("request", lambda request: "//127.0.0.1:" in request.url or problems.append(request.url))
        yield page
    assert not problems
