import os

import pytest


@pytest.fixture(autouse=True)
def outside_ci(monkeypatch):
    """These tests may themselves run in a CI job, whose summary and secrets are not theirs."""
    for name in list(os.environ):
        if name.startswith(("GITHUB_", "GITLAB_", "CI_", "MUTASCOPE_", "GIT_", "RUNNER_")):
            monkeypatch.delenv(name)
