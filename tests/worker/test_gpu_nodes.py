"""Tests routing tasks to GPUs. Without a GPU, devices are declared by hand, and tests check their pinning."""

import subprocess
import sys

import pytest
from sqlalchemy import make_url

from harness.projects import ADD, by_line
from harness.server.fleets import TestFleet, running_redis
from mutascope_worker.devices import find_gpus

ON_GPU = """
    import os, pytest
    from pkg import core

    @pytest.mark.skipif(not os.environ["CUDA_VISIBLE_DEVICES"], reason="needs a GPU")
    def test_on_device():
        assert os.environ["CUDA_VISIBLE_DEVICES"] in ("4,5", "6,7")
        assert core.unchecked(3, 2) == 1
    """
ON_CUDA = """
    import pytest, torch
    from pkg import core

    @pytest.mark.skipif(not torch.cuda.is_available(), reason="")
    def test_on_device():
        assert torch.cuda.device_count() == 1
        size = int(0.6 * torch.cuda.get_device_properties(0).total_memory)
        ballast = torch.empty(size, dtype=torch.uint8, device="cuda")
        core.unused(2, 3)
        assert core.unchecked(torch.tensor(3, device="cuda"), 2).item() == 1
    """


def devices(report):
    return {mutant.start.line: mutant.device for _, mutant in report.mutants()}


def test_policies_route_the_work(project, postgres, tmp_path):
    project.write({**ADD, "tests/test_gpu.py": ON_GPU}).commit()
    project.git("checkout", "-qb", "only-gpu")
    project.git("rm", "-q", "tests/test_core.py")
    project.write({"mutascope.toml": 'gpu = "prefer"'}).commit()
    flags = f"--python={project.python}", "--jobs=1"
    with running_redis() as redis, TestFleet(tmp_path, postgres.new_database(), redis.url) as fleet:
        fleet.start_server(), fleet.start_worker("plain", *flags, "--no-gpu"), fleet.await_all()
        required = fleet.add_project(project.root, gpu="require")(ref="main")
        start = fleet.add_project(project.root)

        alone = fleet.report(start(ref="main"))
        assert by_line(alone)[6] == {"Survived"} and set(devices(alone).values()) == {"cpu"}
        assert (
            "1 test did not run for lack of a GPU" in alone.notes[0]
            and "No worker with a GPU" in alone.notes[0]
        )
        assert (
            "The tests need a GPU. No worker with a GPU was running"
            in fleet.await_job(start(ref="only-gpu"))["reason"]
        )
        waiting = fleet.await_job(required, bool)
        assert (
            waiting["state"] == "queued"
            and "requires a GPU, and no running worker has one" in waiting["waiting"]
        )

        fleet.start_worker("cards", *flags, "--gpus-per-slot=2", *(f"--gpu={n}=H100" for n in range(4, 8)))
        report = fleet.report(required)
        assert by_line(report)[6] == {"Killed"} and set(devices(report).values()) == {"2 x H100"}

        both = fleet.report(start(ref="main"))
        assert by_line(both) == {2: {"Killed"}, 6: {"Killed"}, 10: {"NoCoverage"}}
        assert devices(both) == {2: "cpu", 6: "2 x H100", 10: "2 x H100"} and not both.notes
        assert not any(finding.is_set_aside for finding in both.findings)
        assert {mutant.start.line for _, mutant in both.mutants() if mutant.reused} == {2}
        assert by_line(fleet.report(start(ref="only-gpu")))[6] == {"Killed"}


@pytest.fixture
def gpus():
    return find_gpus() or pytest.skip("needs a CUDA device")


@pytest.mark.gpu
def test_finding_gpus_starts_no_cuda_and_cuda_takes_their_ids(gpus):
    finding = (
        "from mutascope_worker.devices import find_gpus; find_gpus(); print(open('/proc/self/maps').read())"
    )
    assert "/dev/nvidia-uvm" not in subprocess.check_output([sys.executable, "-c", finding], text=True)
    naming = "import os, sys; os.environ['CUDA_VISIBLE_DEVICES'] = sys.argv[1]; import torch"
    naming += "; print(torch.cuda.device_count(), torch.cuda.get_device_name())"
    said = subprocess.check_output([sys.executable, "-c", naming, gpus[-1].id], text=True)
    assert said.strip() == f"1 {gpus[-1].model}"


@pytest.mark.gpu
def test_two_slots_that_do_not_fit_on_one_gpu_kill_nothing_by_that(gpus, project, interpreter, tmp_path):
    project.write({**ADD, "tests/test_gpu.py": ON_CUDA}).commit()
    with TestFleet(tmp_path, make_url(f"sqlite:///{tmp_path}/db"), CUDA_VISIBLE_DEVICES=gpus[0].id) as fleet:
        fleet.start_server("--no-worker")
        (
            fleet.start_worker("cards", f"--python={interpreter('torch')}", "--slots-per-gpu=2"),
            fleet.await_all(),
        )
        fleet.await_job(job := fleet.add_project(project.root)(), seconds=500)
        report = fleet.report(job)
    assert by_line(report) == {2: {"Killed"}, 6: {"Killed"}, 10: {"Survived"}}
    assert not any(finding.is_set_aside for finding in report.findings)
    assert devices(report) == {2: "cpu", 6: gpus[0].model, 10: gpus[0].model}
