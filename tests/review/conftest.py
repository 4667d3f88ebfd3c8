import os

import pytest


@pytest.fixture(autouse=True)
def outside_ci(monkeypatch):
    """Remove the variables of the CI job in which these tests may be running."""
    for name in list(os.environ):
        if name.startswith(("GITHUB_", "GITLAB_", "CI_", "MUTASCOPE_", "GIT_", "RUNNER_")):
            monkeypatch.delenv(name)
