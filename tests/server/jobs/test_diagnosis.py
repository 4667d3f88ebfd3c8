"""What a job's run keeps of its shards' causes and findings."""

import pytest
from sqlalchemy.orm import Session

from mutascope.report import model
from mutascope.report.model import Status
from mutascope_server.jobs import claims
from mutascope_server.jobs.tables import Job
from mutascope_server.runs import queries
from mutascope_server.runs.tables import MutantRow, Run

LACKS_GPU = {"testsWithoutGpu": 1}


def finding(rule, test, message=""):
    return {"rule": rule, "test": test, "message": message}


def stored(driver, job):
    """Returns the survivors' counts by cause, and asserts that the run, its groups and its rows agree."""
    with Session(driver.engine) as session:
        run = session.get(Run, session.get(Job, job).run_id)
        groups, files = session.scalars(queries.groups(run)).all(), queries.files(session, run)
        rows = [
            queries.choose(session, files, tuple(Status), MutantRow.group_key == each.key) for each in groups
        ]
        assert [each.total for each in rows] == [each.count for each in groups]
        assert run.causes == {each.cause: each.count for each in groups}
        return run.causes


def test_survivors_stay_wanted_until_diagnosed_and_one_finding_holds_all_shards(driver):
    one, other = driver.node("one"), driver.node("other")
    job, claim = driver.planned(one), driver.claim(one)
    first = driver.judge(claim, Status.SURVIVED)
    assert driver.judge(claim, Status.SURVIVED, cause="within-tolerance") == first
    assert not driver.judge(claim) and driver.seen(job).judged == len(first)
    driver.do(lambda session: claims.complete(session, *claims.held(session, claim)))
    second = driver.shard(other, Status.SURVIVED, cause="within-tolerance")
    driver.finish(one)
    (loose,) = driver.report(job).findings
    assert first and second and set(loose["mutants"]) == first | second
    assert stored(driver, job) == {"within-tolerance": len(first | second)}


@pytest.mark.parametrize(
    ("status", "cause"),
    [(Status.KILLED, None), (Status.SURVIVED, None), (Status.SURVIVED, "within-tolerance")],
)
def test_a_gpus_verdict_brings_its_own_cause_or_none(driver, status, cause):
    job = driver.planned(node := driver.node(gpu=True))
    ids = driver.shard(node, Status.NO_COVERAGE, cause="skipped-tests", engine=LACKS_GPU)
    driver.finish(node)
    driver.shard(node, status, cause=cause)
    driver.finish(node)
    assert stored(driver, job) == ({cause: len(ids)} if cause else {})
    assert {(each.cause, bool(each.evidence)) for _, each in driver.report(job).mutants()} == {
        (cause or "", bool(cause))
    }


def test_findings_that_the_other_device_refutes_go_and_a_test_keeps_several(driver):
    both = [finding("no-assertion", "t", "It only calls cuda()."), finding("always-skipped", "never")]
    on_cpu = [
        finding("red", "t", "No CUDA GPUs"),
        finding("always-skipped", "cuda"),
        finding("flaky", "never"),
    ]
    job = driver.planned(node := driver.node(gpu=True))
    driver.shard(node, Status.SURVIVED, findings=[*on_cpu, *both], engine=LACKS_GPU)
    driver.finish(node)
    driver.shard(node, findings=[both[1], finding("always-skipped", "cpu"), finding("red", "never")])
    driver.finish(node)
    assert driver.report(job).findings == [
        each | {"severity": severity}
        for each, severity in zip([on_cpu[2], *both], ("error", "warning", "note"), strict=True)
    ]


def test_another_finding_on_a_test_does_not_hide_that_it_is_red_on_one_node(driver):
    one, other = driver.node("one"), driver.node("other")
    job, idle = driver.planned(one), finding("no-assertion", "t")
    driver.shard(one, findings=[idle])
    driver.shard(other, findings=[finding("red", "t"), idle])
    driver.finish(one)
    assert "such as t on other" in driver.report(job).notes[0]


def test_a_test_has_the_result_of_the_device_that_could_run_it(driver):
    def told(used, *results):
        tolerance = {"test": "t", "path": "t.py", "line": 1, "tolerance": "abs=1", "used": used, "seeds": 1}
        return {"test_results": [model.TestResult(*each) for each in results], "tolerances": [tolerance]}

    on_cpu = told(0.2, ("t", "failed"), ("red", "failed"), ("cuda.py", "skipped"), ("cpu", "passed"))
    on_gpu = told(0.1, ("t", "passed"), ("red", "passed"), ("cuda.py::a", "passed"), ("cpu", "skipped"))
    red = [finding("red", "t", "No CUDA GPUs"), finding("red", "red", "assert 0")]
    job = driver.planned(node := driver.node(gpu=True))
    driver.shard(node, Status.SURVIVED, findings=red, engine=LACKS_GPU, **on_cpu)
    driver.finish(node)
    driver.shard(node, **on_gpu)
    driver.finish(node)
    report = driver.report(job)
    outcomes = {each.name: each.outcome for each in report.test_results}
    assert outcomes == {"t": "passed", "red": "failed", "cuda.py::a": "passed", "cpu": "passed"}
    assert report.tolerances == on_cpu["tolerances"]
