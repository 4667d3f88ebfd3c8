import os

import pytest

from harness.uploads import receiving


@pytest.fixture(autouse=True)
def outside_ci(monkeypatch):
    """Remove the variables of the CI job in which these tests may be running."""
    for name in list(os.environ):
        if name.startswith(("GITHUB_", "GITLAB_", "CI_", "MUTASCOPE_", "GIT_")):
            monkeypatch.delenv(name)


@pytest.fixture
def server():
    with receiving() as running:
        yield running


@pytest.fixture
def waits(monkeypatch):
    """Record the client's pauses between retries. They advance its clock without taking any time."""
    seconds = []
    monkeypatch.setattr("mutascope.cli.client.connection.sleep", seconds.append)
    monkeypatch.setattr("mutascope.cli.client.connection.monotonic", lambda: sum(seconds))
    return seconds
