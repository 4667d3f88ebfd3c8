import os

import pytest

from harness.uploads import receiving


@pytest.fixture(autouse=True)
def outside_ci(monkeypatch):
    """These tests may themselves run in a CI job, whose commit and secrets are not theirs."""
    for name in list(os.environ):
        if name.startswith(("GITHUB_", "GITLAB_", "CI_", "MUTASCOPE_", "GIT_")):
            monkeypatch.delenv(name)


@pytest.fixture
def server():
    with receiving() as running:
        yield running


@pytest.fixture
def waits(monkeypatch):
    """The client's pauses, which take no time but do move its clock."""
    seconds = []
    monkeypatch.setattr("mutascope.cli.client.connection.sleep", seconds.append)
    monkeypatch.setattr("mutascope.cli.client.connection.monotonic", lambda: sum(seconds))
    return seconds
