"""Jobs on real workers, from their start to each kind of end."""

import contextlib
import json
import re
import tempfile
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from harness.interpreters import site_packages
from harness.projects import ADD, ADD_VERDICTS, by_id, by_line, wait_until
from harness.server.fleets import TestFleet, gated, is_halfway, running_redis
from mutascope.engine.parts.other_files import QUICK_SECONDS
from mutascope.report.model import SURVIVORS


@pytest.fixture(scope="module")
def site(tmp_path_factory, postgres, interpreter):
    folder = tmp_path_factory.mktemp("fleet")
    variables = {"GITHUB_TOKEN": "s3cret", "PIP_PROXY": "http://me:s3cret@localhost", "DATA_ROOT": "/data"}
    # This password is also a test's name, which masking must leave unchanged.
    variables |= {
        "TEST_DATABASE": "db://me:test_add@localhost",
        "MUTASCOPE_PASS_ENV": "DATA_ROOT TEST_DATABASE",
    }
    variables["MUTASCOPE_ALLOW_READ"] = str(site_packages(interpreter("torch", "numpy")))
    with (
        running_redis() as redis,
        TestFleet(folder, postgres.new_database(), redis.url, **variables) as fleet,
    ):
        fleet.start_server()
        workers = {name: fleet.start_worker(name, f"--python={interpreter()}", "--jobs=1") for name in "ab"}
        fleet.await_all()
        yield SimpleNamespace(fleet=fleet, workers=workers)


@pytest.fixture
def fleet(site):
    return site.fleet


@pytest.fixture
def shared(fleet):
    return Path(tempfile.mkdtemp(dir=fleet.shared))


def test_cancel_ends_the_whole_process_tree_and_a_retry_goes_on_from_there(site, fleet, project, shared):
    def family():
        return [
            each
            for worker in site.workers.values()
            for each in psutil.Process(worker.process.pid).children(True)
        ]

    def sleepers():
        with contextlib.suppress(psutil.Error):
            return sum(process.name() == "sleep" for process in family())

    project.write(gated(shared)).commit()
    (shared / "gate").touch()
    fleet.await_job(job := fleet.add_project(project.root)(), is_halfway)
    wait_until(lambda: sleepers() == 2)
    processes = family()
    fleet.act(job, "cancel")
    assert not psutil.wait_procs(processes, timeout=60)[1]
    partial = fleet.report(job, "cancelled")
    assert partial.counts["Killed"] and partial.counts["Pending"]

    (shared / "gate").unlink()
    project.write({"pkg/later.py": "X = 1"}).commit()
    again = fleet.report(retry := int(fleet.act(job, "retry")))
    assert again.commit == partial.commit and by_id(again).keys() == by_id(partial).keys()
    reused = {mutant.id for _, mutant in again.mutants() if mutant.reused}
    assert reused >= {id for id, status in by_id(partial).items() if status == "Killed"}

    survivors = [mutant for _, mutant in again.mutants() if mutant.status in SURVIVORS]
    run = fleet.http.get(f"/runs/{fleet.await_job(retry)['run']}").json()
    assert run["causes"] == Counter(mutant.cause for mutant in survivors) and len(run["causes"]) == 2
    assert run["killed_how"] == {"assertion": again.counts["Killed"]}
    groups = fleet.http.get(f"/runs/{run['id']}/groups").json()["items"]
    assert {each["next_step"]: each["count"] for each in groups} == Counter(
        each.next_step for each in survivors
    )


def test_tested_code_gets_no_secret_and_no_gpu(fleet, project, shared):
    spy = f"import json, os\njson.dump(dict(os.environ), open('{shared}/seen' + str(os.getpid()), 'w'))"
    project.write(
        {**ADD, "conftest.py": spy, "mutascope.toml": 'python = "absent"\nshard = "1/9"\nupload = true'}
    )
    project.commit()
    assert by_line(fleet.report(fleet.add_project(project.root, repo_token="s3cret")())) == ADD_VERDICTS
    seen = json.loads(next(shared.glob("seen*")).read_text())
    assert (seen["DATA_ROOT"], seen["CUDA_VISIBLE_DEVICES"]) == ("/data", "")
    assert not re.search(
        "s3cret|postgresql|redis://", str([value for name, value in seen.items() if name != "PATH"])
    )


def test_a_golden_job_keeps_its_failures_in_the_run(fleet, project):
    project.write(ADD).commit()
    start = fleet.add_project(project.root)
    assert "nothing for a job of the kind golden" in fleet.await_job(start(kinds=["golden"]))["reason"]
    suite = '[golden.times]\ndata = "cases.json"\ntarget = "pkg.core:unused"'
    cases = [{"a": 2, "b": 3, "expected": 6}, {"a": 2, "b": 3, "expected": 7}]
    project.write({"mutascope.toml": suite, "cases.json": json.dumps(cases)}).commit()
    alone, both = fleet.report(start(kinds=["golden"])), fleet.report(start())
    assert [case["status"] for case in alone.golden] == ["passed", "failed"] and both.golden == alone.golden
    assert (alone.scope, alone.files, by_line(both)[10]) == ({"only": "golden"}, {}, {"Killed"})


def test_a_fix_job_tests_the_mutants_first_and_the_next_one_takes_that_run(fleet, project):
    project.write(ADD).commit()
    start = fleet.add_project(project.root)
    report = fleet.report(first := start(kinds=["fix"]))
    run = fleet.await_job(first)["run"]
    assert report.fix and by_line(report) == ADD_VERDICTS, fleet.log(first)
    again = fleet.await_job(start(kinds=["fix"]), lambda job: len(job["tasks"]) > 1)
    assert again["run"] == run and [task["name"] for task in again["tasks"]] == ["plan", "fix"]
    fleet.command("job", "cancel", str(again["id"]))  # to save time, unless it has ended
    assert by_line(fleet.report(first)) == ADD_VERDICTS
    project.write({"fix.patch": fleet.http.get(f"/runs/{run}/fix.patch").content}).git("apply", "fix.patch")
    assert report.fix.remedies[0].test.rpartition("::")[2] in project.git(
        "grep", "--untracked", "def ", "tests"
    )


def test_an_optim_job_keeps_its_checks_in_the_run(fleet, project, interpreter):
    site = site_packages(interpreter("torch", "numpy"))
    setup = f"setup = \"echo {site} > $(python -c 'import site; print(*site.getsitepackages())')/torch.pth\""
    suite = '[optim.sgd]\ntarget = "torch.optim:SGD"\nchecks = ["state"]\nexpect = {shared = true}'
    project.write({**ADD, "mutascope.toml": f"{setup}\n{suite}"}).commit()
    report = fleet.report(fleet.add_project(project.root)(kinds=["optim"]))
    assert [check["status"] for check in report.optimizers[0]["checks"]] == ["passed", "failed"]
    assert (report.scope, report.files) == ({"only": "optim"}, {})


def test_a_job_takes_the_test_map_of_the_one_before(fleet, project):
    slow = f"import time\n\n\ndef test_slow():\n    time.sleep({QUICK_SECONDS + 0.2})\n"
    project.write({**ADD, "tests/test_slow.py": slow}).commit()
    start = fleet.add_project(project.root)
    assert by_line(fleet.report(first := start())) == ADD_VERDICTS
    project.replace("pkg/core.py", "a - b", "b - a")
    project.commit()
    report = fleet.report(second := start())
    assert by_line(report) == ADD_VERDICTS and not any("test_slow" in test for test in report.tests)
    assert "Mapping" in fleet.log(first) and "Mapping" not in fleet.log(second)


def test_setup_is_cached_by_its_lock_files_and_verdicts_travel_between_nodes(fleet, project, shared):
    setup = f"""
        echo built >> {shared}/builds
        site=$(python -c 'import site; print(site.getsitepackages()[0])')
        printf '%s\\n' {site_packages(project.python)} "$PWD/lib" > "$site/editable.pth"
        echo 'VERSION = 1' > lib/pkg/_version.py
        """
    files = {("lib/" * name.startswith("pkg") + name): text for name, text in ADD.items()}
    files |= {"lib/pkg/__init__.py": "from . import _version", "ci/setup.sh": setup, "requirements.txt": "a"}
    files |= {
        "mutascope.toml": 'setup = "sh ci/setup.sh"\nmutate = "lib/pkg/core.py"',
        "data.bin": bytes(2**21),
    }
    project.write(files).commit()
    start = fleet.add_project(project.root)

    def run():
        report = fleet.report(job := start())
        assert by_line(report, "lib/pkg/core.py") == ADD_VERDICTS
        nodes = {task["node"] for task in fleet.await_job(job)["tasks"] if task["size"]}
        return report, nodes, len((shared / "builds").read_text().split())

    first, first_nodes, builds = run()
    assert builds == len(first_nodes)
    # Stop one node. The other must reuse its verdicts, although its environment is in another folder.
    for worker in sorted(first_nodes)[:1]:
        service = next(each for each in fleet.services if each.log.stem == worker)
        service.stop()
    report, nodes, builds = run()
    assert all(mutant.reused for _, mutant in report.mutants()) and builds == len(first_nodes | nodes)
    assert [each.covered_by + each.killed_by for _, each in report.mutants()] == [
        each.covered_by + each.killed_by for _, each in first.mutants()
    ]
    assert [each[:2] for each in report.test_results] == [each[:2] for each in first.test_results] != []
    project.write({"requirements.txt": "b"}).commit()
    assert run()[2] == builds + 1
    service.start()


def test_a_shard_that_keeps_failing_ends_the_job_with_its_log(fleet, project):
    project.write(
        {**ADD, "pkg/core.py": "X = 1", "mutascope.toml": 'setup = "echo no space on the disk; exit 7"'}
    ).commit()
    job = fleet.await_job(fleet.add_project(project.root)())
    assert (job["state"], job["run"], job["tasks"][1]["tries"]) == ("failed", None, 3)
    assert re.search(
        "(?s)Shard 1 failed 3 times.*failed with exit code 7.*pyproject.toml.*\nno space on the disk",
        job["reason"],
    )


@pytest.mark.parametrize(
    ("files", "ref", "message", "tries"),
    [
        ({}, "mian", "no branch, tag or commit 'mian'. Did you mean 'main'?", 1),
        ({"mutascope.toml": 'gpu = "always"'}, "main", "mutascope.toml: gpu: 'always' is unknown", 1),
        ({"tests/test_core.py": "import absent"}, "main", "pytest cannot collect tests/test_core.py", 2),
    ],
)
def test_what_no_other_try_can_mend_ends_the_job_soon(fleet, project, files, ref, message, tries):
    project.write(ADD | files).commit()
    job = fleet.await_job(fleet.add_project(project.root)(ref=ref))
    assert (job["state"], job["run"]) == ("failed", None) and message in job["reason"]
    assert max(task["tries"] for task in job["tasks"]) == tries and str(fleet.folder) not in job["reason"]
