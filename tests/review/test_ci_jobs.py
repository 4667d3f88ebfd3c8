"""The action's steps and the GitLab job, run by a shell with the variables that their services set."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from harness import ROOT
from harness.interpreters import make_interpreter, site_packages
from harness.projects import COMMAND
from harness.uploads import TOKEN, receiving
from mutascope.report.document import read_report

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
STEPS = ACTION["runs"]["steps"]
FILES = {
    "lib/src/pkg/__init__.py": "def add(a, b):\n    return a + b\n",
    "lib/tests/test_add.py": "from pkg import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n",
    "lib/mutascope.toml": 'mutate = ["src/**/*.py"]\noperator = ["arithmetic"]\n',
}


class Job:
    """A pull request that weakens a test, checked out shallowly."""

    def __init__(self, project, folder):
        self.origin, self.root, self.temp = project, folder / "work", folder / "temp"
        project.write(FILES).commit()
        project.git("checkout", "-qb", "topic")
        project.replace("lib/tests/test_add.py", "== 5", "is not None")
        project.write({"lib/mutascope.toml": 'mutate = ["nothing.py"]\n'}).commit()
        self.temp.mkdir()
        self.summary, self.github = folder / "summary.md", {}
        self.variables = project.environment | {
            "GITHUB_ACTIONS": "true",
            "GITHUB_EVENT_NAME": "pull_request",
            "GITHUB_BASE_REF": "main",
            "GITHUB_ACTION_PATH": str(ROOT),
            "GITHUB_EVENT_PATH": str(folder / "event.json"),
            "GITHUB_STEP_SUMMARY": str(self.summary),
            "GITHUB_OUTPUT": str(folder / "output"),
            "GITHUB_WORKSPACE": str(self.root),
            "RUNNER_TEMP": str(self.temp),
        }

    def check_out(self, *flags):
        self.origin.git("clone", "-q", "--branch=topic", *flags, self.origin.root.as_uri(), str(self.root))
        self.head = self.git("rev-parse", "HEAD")
        event = {"pull_request": {"number": 7, "head": {"sha": self.head, "ref": "topic"}}}
        Path(self.variables["GITHUB_EVENT_PATH"]).write_text(json.dumps(event))

    def git(self, *arguments):
        return self.origin.git("-C", str(self.root), *arguments)

    def enter_container(self):
        """Simulates a container job, in which the checkout belongs to another user."""
        self.variables |= {"GIT_CONFIG_GLOBAL": str(self.temp / "gitconfig"), "GIT_CONFIG_NOSYSTEM": "1"}
        if os.geteuid() == 0:
            subprocess.run(["chown", "-R", "1001", self.root], check=True)
        else:
            self.variables["GIT_TEST_ASSUME_DIFFERENT_OWNER"] = "1"
        assert "safe.directory" in self.shell("git status", {}).stdout

    def editable(self):
        """Returns an interpreter with an editable install of the head's checkout."""
        python = make_interpreter(self.temp / "project-venv")
        (site_packages(python) / "pkg.pth").write_text(str(self.root / "lib/src"))
        return python

    def shell(self, script, variables):
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script]
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "timeout": 300}
        return subprocess.run(command, cwd=self.root, env=self.variables | variables, check=False, **options)

    def act(self, steps=STEPS, installed=True, **inputs):
        """Runs the action's steps, and returns the highest exit code and the log."""
        if installed and not (self.temp / "mutascope-venv").exists():
            (self.temp / "mutascope-venv").symlink_to(sys.prefix)
        inputs = {name: each["default"] for name, each in ACTION["inputs"].items()} | inputs
        self.context = {f"inputs.{name}": str(value) for name, value in inputs.items()} | self.github
        code, log, output = 0, "", Path(self.variables["GITHUB_OUTPUT"])
        for step in (step for step in steps if not code or "if" in step):
            output.write_text("")
            names = {name: re.fullmatch(r"\$\{\{ (\S+) }}", v)[1] for name, v in step.get("env", {}).items()}
            done = self.shell(step["run"], {name: self.context.get(key, "") for name, key in names.items()})
            code, log = max(code, done.returncode), log + done.stdout
            for name, _, value in (line.partition("=") for line in output.read_text().splitlines()):
                self.context[f"steps.{step['id']}.outputs.{name}"] = value
        return code, log


@pytest.fixture
def job(project, tmp_path):
    return Job(project, tmp_path)


def test_inputs_reach_the_shell_only_as_variables_and_only_the_upload_has_the_token():
    assert not any("${{" in step["run"] for step in STEPS)
    used = [value for step in STEPS for value in step.get("env", {}).values() if "inputs." in value]
    assert set(used) == {f"${{{{ inputs.{name} }}}}" for name in ACTION["inputs"]}
    assert [step["name"] for step in STEPS if "inputs.token" in str(step)] == ["Upload"]
    listed = re.findall(r"^\| `(\S+)` \|", (ROOT / "docs/ci-reviews.md").read_text(), re.MULTILINE)
    assert set(ACTION["inputs"]) <= set(listed)


def test_a_shallow_clone_is_deepened_to_the_true_merge_base(job):
    """The merge base is far behind main's tip, while a side branch is a short path to an older ancestor."""
    git = job.origin.git

    def grow(branch, count):
        git("checkout", "-q", branch)
        for number in range(count):
            git("commit", "-q", "--allow-empty", "-m", f"{branch} {number}")

    git("branch", "side", "main")
    grow("main", 1)
    merged = git("rev-parse", "main")
    grow("topic", 0)
    git("merge", "-q", "--no-edit", "main")
    grow("side", 1)
    grow("main", 35)
    git("merge", "-q", "--no-edit", "side")
    job.check_out("--depth=1")
    assert job.act(STEPS[:1]) == (0, "")
    assert job.git("merge-base", "HEAD", job.context["steps.fetch.outputs.since"]) == merged


def test_in_a_merge_queue_only_the_last_pull_request_is_reviewed(job):
    ahead = job.origin.git("rev-parse", "topic")
    job.origin.write({"later.txt": ""}).commit()
    job.check_out("--depth=1")
    job.variables |= {"GITHUB_EVENT_NAME": "merge_group", "GITHUB_BASE_REF": ""}
    job.github = {"github.event.merge_group.base_sha": ahead}
    assert job.act(STEPS[:1]) == (0, "")
    assert job.git("merge-base", "HEAD", job.context["steps.fetch.outputs.since"]) == ahead


def test_the_action_reviews_in_a_container(job):
    job.check_out("--depth=1")
    job.enter_container()
    code, log = job.act(gates="new-survivors=0", path="lib", python=job.editable())
    assert (
        code == 1 and f"`{job.head[:7]}`: Gate new-survivors failed: 1 regressed" in job.summary.read_text()
    ), log


def test_a_run_in_a_container_stores_its_commit_and_elsewhere_says_why_it_cannot(job):
    job.check_out()
    job.enter_container()
    run = shlex.join(
        [*COMMAND, "run", "lib", f"--python={job.editable()}", "--mutate=src", "--report=out.json"]
    )
    for is_in_ci, commit in ("true", job.head), ("", None):
        done = job.shell(run, {"GITHUB_ACTIONS": is_in_ci})
        assert done.returncode == 0 and read_report(job.root / "out.json").commit == commit, done.stdout
        assert done.stdout.count("safe.directory") == (0 if is_in_ci else 1)


def test_the_action_says_what_is_wrong_with_its_use(job):
    job.check_out("--depth=1")
    for inputs, told in (
        ({"base-branch": "gone"}, "cannot be fetched"),
        ({"base-branch": "a b; touch x"}, "not the name of a branch"),
        ({"path": "gone"}, "not a folder"),
        ({"args": "-k 'open"}, "quote"),
    ):
        code, log = job.act(**inputs)
        assert code == 2 and told in log
    job.variables["GITHUB_EVENT_NAME"] = "pull_request_target"
    assert "Use pull_request." in job.act()[1]


def test_a_weakened_test_fails_the_action_and_the_report_is_still_uploaded(job):
    job.check_out("--depth=1")
    inputs = {"gates": "new-survivors=0", "path": "lib", "args": "-j 1 -- -k 'add or absent'"}
    with receiving() as server:
        code, log = job.act(python=job.editable(), url=server.url, project="lib", token=TOKEN, **inputs)
    assert code == 1, log
    assert "\n::error file=lib/src/pkg/__init__.py,line=2,endLine=2,title=Regressed survivor" in log
    summary = job.summary.read_text()
    assert summary.startswith(f"**Mutascope** at `{job.head[:7]}`: Gate new-survivors failed: 1 regressed")
    assert "+ return a - b" in summary and "alters `mutate`, `operator`" in summary
    [request] = server.requests
    assert (request.query["commit"], request.query["pull_request"]) == (job.head, "7") and TOKEN not in log
    assert len(job.git("worktree", "list").splitlines()) == 1 and job.git("status", "--short") == ""


def test_a_fork_gets_its_summary_from_a_fresh_install_and_uploads_nothing(job):
    job.check_out("--depth=1")
    inputs = {"gates": "new-survivors=0", "path": "lib", "base-report": "none", "python": job.editable()}
    with receiving() as server:
        code, log = job.act(installed=False, url=server.url, project="lib", **inputs)
    assert (code, server.requests) == (1, []), log
    assert "1 survivor covered by changed tests" in job.summary.read_text()


def test_tests_that_cannot_be_collected_fail_the_action_with_a_word_in_the_summary(job):
    job.origin.write({"lib/tests/test_add.py": "import absent\n"}).commit()
    job.check_out("--depth=1")
    code, log = job.act(path="lib", python=job.editable())
    assert code == 3 and "There is no review." in job.summary.read_text(), log


def test_a_base_whose_tests_cannot_run_gives_a_review_that_says_so(job):
    job.origin.git("checkout", "-q", "main")
    job.origin.write({"lib/tests/conftest.py": "import absent\n"}).commit()
    job.origin.git("checkout", "-q", "topic")
    job.origin.git("merge", "-q", "--no-edit", "main")
    job.origin.write({"lib/tests/conftest.py": ""}).commit()
    job.check_out("--depth=1")
    code, log = job.act(path="lib", python=job.editable())
    assert code == 0 and "The merge base could not be tested" in job.summary.read_text(), log


@pytest.mark.parametrize(
    "pipeline",
    [
        {
            "CI_MERGE_REQUEST_IID": "7",
            "CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "main",
            "CI_MERGE_REQUEST_PROJECT_ID": "1",
        },
        {"CI_COMMIT_BRANCH": "topic", "MUTASCOPE_BASE_BRANCH": "main"},
    ],
)
def test_a_weakened_test_fails_the_gitlab_job_and_leaves_its_artifacts(job, pipeline):
    snippet = yaml.safe_load((ROOT / "examples/gitlab-ci.yml").read_text())["mutascope"]
    job.check_out()
    python, job.root = job.editable(), job.root / "lib"
    job.variables = job.origin.environment | snippet["variables"]
    variables = {
        "GITLAB_CI": "true",
        "CI_COMMIT_SHA": job.head,
        **pipeline,
        "CI_PROJECT_ID": "1",
        "MUTASCOPE_GATES": "new-survivors=0",
        "PATH": f"{python.parent}:{job.variables['PATH']}",
        "mutascope": shutil.which("mutascope", path=Path(sys.prefix, "bin")),
    }
    done = job.shell("\n".join(snippet["script"]), variables)
    assert done.returncode == 1, done.stdout
    assert "1 regressed survivor" in (job.root / snippet["artifacts"]["paths"][0]).read_text()
    [issue] = json.loads((job.root / snippet["artifacts"]["reports"]["codequality"]).read_text())
    assert issue["location"] == {"path": "lib/src/pkg/__init__.py", "lines": {"begin": 2}}


@pytest.mark.parametrize(
    "pipeline",
    [
        {"CI_COMMIT_BRANCH": "main"},
        {"CI_COMMIT_TAG": "v1"},
        {"CI_COMMIT_BRANCH": "develop", "CI_COMMIT_REF_PROTECTED": "true"},
    ],
)
def test_without_a_change_to_review_the_gitlab_job_writes_only_the_empty_report(job, pipeline):
    snippet = yaml.safe_load((ROOT / "examples/gitlab-ci.yml").read_text())["mutascope"]
    job.root.mkdir()
    script = "\n".join(["pip() { exit 9; }", *snippet["before_script"], *snippet["script"]])
    assert job.shell(script, {"MUTASCOPE_BASE_BRANCH": "main", **pipeline}).returncode == 0
    assert json.loads((job.root / snippet["artifacts"]["reports"]["codequality"]).read_text()) == []
