"""A small git repository, and a stand-in forge with one pull request on it."""

import contextlib
import shutil
import subprocess
from dataclasses import dataclass

import pytest

from benchmarks.forges import StandIn
from mutascope_server.forges.connections import Forges
from mutascope_server.forges.credentials import Credentials
from mutascope_server.forges.model import CheckOutcome, ForgeCheck

BRANCH = "fix/loss#2"


@pytest.fixture(scope="session")
def history(tmp_path_factory):
    """`main` has five commits. BRANCH leaves it at the fourth, and `apart` shares none."""
    folder = tmp_path_factory.mktemp("history")
    steps = [("main", None)] * 5 + [(BRANCH, 4), ("release", 2), ("apart", None)]
    stream = "".join(
        f"commit refs/heads/{branch}\nmark :{mark}\n"
        f"committer T <t@example.org> {10**9 + mark} +0000\ndata 0\n"
        + (f"from :{parent}\n" if parent else "")
        for mark, (branch, parent) in enumerate(steps, 1)
    )
    subprocess.run(["git", "init", "-q", "--bare", "--template=", folder], check=True)
    subprocess.run(["git", "-C", folder, "fast-import", "--quiet"], input=stream.encode(), check=True)
    return folder


@dataclass
class Scene:
    forge: StandIn
    forges: Forges
    opened: object

    @property
    def head(self):
        return self.forge.state.pulls[1].head

    @property
    def client(self):
        """Opens a new client each time, as the server does for each attempt."""
        return self.forges.open(self.forge.forge, "team/lib")

    def check(self, outcome=CheckOutcome.PASSED, **changes):
        usual = {"name": "mutascope", "commit": self.head, "pull": 1, "branch": BRANCH, "is_fork": False}
        usual |= {"key": "push-1", "is_gated": True, "title": outcome.value, "url": "https://example.org/1"}
        return ForgeCheck(outcome=outcome, **usual | changes)

    def put(self, outcome=CheckOutcome.PASSED, known_id=None, **changes):
        return self.client.put_check(self.check(outcome, **changes), known_id)

    def shown(self):
        (only,) = self.forge.checks(self.head)
        return only

    def writes(self):
        return [one for one in self.forge.requests if one.method != "GET" and "/app/" not in one.path]


@pytest.fixture
def stage(history, tmp_path):
    """`way` is app, github or gitlab. The teardown asserts that the test broke none of the forge's limits."""
    with contextlib.ExitStack() as stack:
        made = []

        def make(way, fork=False, **settings):
            folder = shutil.copytree(history, tmp_path / f"repository-{len(made)}")
            name = "gitlab" if way == "gitlab" else "github"
            made.append(stack.enter_context(StandIn(name, folder, as_app=way == "app")))
            forges = Forges(Credentials.from_environment(made[-1].variables | settings))
            stack.callback(forges.close)
            return Scene(made[-1], forges, made[-1].open_pull(1, BRANCH, fork=fork))

        yield make
    assert not [violation for forge in made for violation in forge.violations]


@pytest.fixture(params=["app", "github", "gitlab"])
def scene(request, stage):
    return stage(request.param)
