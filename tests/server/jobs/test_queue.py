"""Tests the order of tasks, their leases and how jobs end, on both databases."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from harness.projects import wait_until
from harness.server.jobs import LONG_AGO, JobDriver
from mutascope.report.model import Status
from mutascope_server.db.base import now
from mutascope_server.db.database import open_database
from mutascope_server.jobs import claims, submit
from mutascope_server.jobs.recovery import JobRecovery
from mutascope_server.jobs.steps import results, verdict_cache
from mutascope_server.jobs.tables import Job, Node, Task
from mutascope_server.jobs.transactions import changing, end_abandoned, locked
from mutascope_server.projects import store as project_store
from mutascope_server.runs.store import retention


def test_pull_requests_go_first_and_projects_take_turns(driver):
    node = driver.node(slots=9)
    busy = [driver.submit("busy") for _ in range(3)]
    quiet = [driver.submit("quiet") for _ in range(2)]
    urgent = driver.submit("busy", ref="refs/pull/7/head")
    assert [driver.claim(node).job for _ in range(6)] == [
        urgent,
        quiet[0],
        busy[0],
        quiet[1],
        busy[1],
        busy[2],
    ]
    assert driver.claim(node) is None


def test_one_slot_alternates_between_projects(driver):
    node, order = driver.node(), []
    jobs = [driver.submit(name) for name in "aaabb"]
    while claim := driver.claim(node):
        order.append(jobs.index(claim.job))
        driver.do(submit.cancel, claim.job, "test")
    assert order == [0, 3, 1, 4, 2]


def test_pull_requests_do_not_starve_another_project(driver):
    node = driver.node(slots=3)
    waiting, first, _ = (
        driver.submit("a"),
        driver.submit("b", pull_request=1),
        driver.submit("b", pull_request=2),
    )
    assert driver.claim(node).job == first
    driver.set(Job, waiting, created=LONG_AGO)
    assert driver.claim(node).job == waiting


def test_nodes_that_claim_at_once_get_different_tasks(driver):
    fleet = [driver.node(str(number)) for number in range(8)]
    jobs = {driver.submit() for _ in range(5)}
    with ThreadPoolExecutor(8) as pool:
        assert sorted(claim.job for claim in pool.map(driver.claim, fleet) if claim) == sorted(jobs)


def test_an_old_claim_can_neither_write_nor_renew(driver):
    first, job = driver.node("first"), driver.planned(driver.node("planner", slots=0))
    old = driver.claim(first)
    early = driver.judge(old, limit=3)
    driver.set(Task, old.task, lease_ends=LONG_AGO)
    driver.sweep()
    driver.set(Task, old.task, not_before=now())
    new = driver.claim(second := driver.node("second"))
    with pytest.raises(claims.LeaseLost):
        driver.judge(old, Status.SURVIVED)
    assert driver.do(claims.renew, first, [old], 9) == set()
    assert driver.do(claims.renew, second, [old, new], 9) == {new}
    assert not driver.judge(new, Status.TIMEOUT) & early
    assert driver.report(job).counts == {"Killed": 3, "Timeout": driver.seen(job).total - 3}


def test_a_batch_that_is_written_twice_counts_once(driver):
    job = driver.planned(node := driver.node())
    claim, (_, mutant) = driver.claim(node), next(driver.plan.mutants())
    place = driver.do(lambda session: results.remaining(session, session.get(Task, claim.task)))[
        mutant.id
    ].place
    for status, judged in (Status.KILLED, 1), (Status.KILLED, 1), (Status.PENDING, 0), (Status.SURVIVED, 1):
        mutant.status = status
        driver.do(results.record, claim, "kind", results.Batch({place: mutant}))
        assert driver.seen(job).judged == judged
    assert driver.report(job).counts == {"Survived": 1, "Pending": driver.seen(job).total - 1}


def test_a_node_gets_time_to_renew_its_lease_after_an_outage(driver):
    job, recovery = driver.submit(), JobRecovery(driver.engine)
    claim = driver.claim(node := driver.node())
    for _ in "ab":
        driver.set(Task, claim.task, lease_ends=now())
        for _ in range(recovery.sweeps_needed - 1):
            recovery.sweep()
        assert driver.do(claims.renew, node, [claim], 0) == {claim}
    for _ in range(recovery.sweeps_needed):
        recovery.sweep()
    assert driver.seen(job).tasks[0].state == "queued"


def fail(driver, claim, **options):
    driver.do(lambda session: claims.fail(session, *claims.held(session, claim), "Broken.", **options))
    driver.set(Task, claim.task, not_before=LONG_AGO)


@pytest.mark.parametrize("is_final", [False, True])
def test_a_broken_node_leaves_the_task_to_the_others(driver, is_final):
    job, good = driver.planned(bad := driver.node("bad")), driver.node("good")
    fail(driver, driver.claim(bad), is_final=is_final)
    assert driver.claim(bad) is None
    fail(driver, driver.claim(good), is_final=is_final)
    if not is_final:
        fail(driver, driver.claim(bad))
    assert driver.seen(job).job.reason.endswith(
        "2 times, last on good. Broken." if is_final else "3 times, last on bad. Broken."
    )


def test_a_try_that_gets_further_starts_the_count_anew(driver):
    job = driver.planned(node := driver.node())
    for limit in 1, 0, 1, 0, 0:
        driver.judge(claim := driver.claim(node), limit=limit)
        fail(driver, claim)
    assert (driver.seen(job).job.state, driver.report(job).counts["Killed"]) == ("failed", 2)


def test_waiting_for_a_slot_is_no_part_of_the_time_limit(driver):
    job = driver.planned(driver.node())
    driver.set(Job, job, started=LONG_AGO, time_limit=60)
    driver.sweep()
    assert driver.seen(job).job.is_open


def test_a_backlog_stays_in_order(driver):
    node, jobs = driver.node(), [driver.submit() for _ in range(3)]
    urgent = driver.submit(pull_request=1)
    for job in jobs[1:]:
        driver.set(Job, job, created=LONG_AGO)
    assert [driver.claim(node).job for _ in range(4)] == [urgent, *jobs]


def test_a_process_frozen_within_a_transaction_loses_its_lock(postgres):
    driver = JobDriver(open_database(postgres.new_database()))
    job = driver.submit()
    with pytest.raises(OperationalError), changing(driver.engine) as frozen:
        locked(frozen, job).reason = "stale"
        (other := threading.Thread(target=driver.do, args=(submit.cancel, job, "test"))).start()
        wait_until(lambda: end_abandoned(driver.engine, 0.5) or not other.is_alive())
    assert driver.seen(job).job.reason == "Cancelled by test."
    driver.engine.dispose()


def test_a_job_past_its_time_limit_keeps_its_verdicts(driver):
    job = driver.planned(node := driver.node())
    driver.judge(claim := driver.claim(node), limit=2)
    driver.set(Job, job, busy_since=LONG_AGO, time_limit=60)
    driver.sweep()
    ended, report = driver.seen(job).job, driver.report(job)
    assert (ended.state, report.counts["Killed"], report.complete) == ("failed", 2, False)
    assert "time limit" in ended.reason and not driver.do(claims.renew, node, [claim], 9)


def test_a_job_without_a_verdict_leaves_no_run(driver):
    job = driver.planned(driver.node())
    assert driver.seen(job).job.run_id
    assert driver.do(submit.cancel, job, "test").run_id is None


def test_deleting_the_run_or_the_project_ends_the_job(driver):
    job = driver.planned(node := driver.node())
    claim = driver.claim(node)
    retention.delete_runs(driver.engine, [driver.seen(job).job.run_id])
    with pytest.raises(claims.LeaseLost):
        driver.judge(claim)
    driver.sweep()
    assert driver.seen(job).job.reason == "Its run was deleted."
    driver.planned(node)
    claim = driver.claim(node)
    retention.delete_project(driver.engine, driver.do(project_store.named, "p"))
    assert not driver.do(claims.renew, node, [claim], 9)


def test_a_waiting_job_says_why(driver):
    job = driver.submit()
    assert "No worker is running" in driver.seen(job).waiting
    driver.claim(node := driver.node())
    assert "workers are busy" in driver.seen(driver.submit()).waiting
    assert "requires a GPU" in driver.seen(driver.submit("q", gpu="require")).waiting
    driver.set(Node, node.id, expires=LONG_AGO)
    assert "No worker is running" in driver.seen(job + 1).waiting


def test_kills_of_a_test_that_another_shard_found_flaky_are_judged_again(driver):
    one, other = driver.node("one"), driver.node("other")
    job, flaky = driver.planned(one), {"t#0": {"rule": "flaky", "test": "t", "message": ""}}
    doubtful = driver.shard(one, killer="t")
    driver.shard(other, killer="steady", flaky=flaky)
    driver.finish(one)
    assert driver.report(job).counts["Pending"] == len(doubtful)
    assert driver.shard(one, Status.SURVIVED) | driver.shard(other, Status.SURVIVED) == doubtful
    driver.finish(one)
    report = driver.report(job)
    assert report.complete and report.counts["Survived"] == len(doubtful)
    assert report.findings == [each | {"severity": "error"} for each in flaky.values()]


def test_a_test_that_is_red_on_one_node_only_is_pointed_out(driver):
    one, other = driver.node("one"), driver.node("other")
    job = driver.planned(one)
    driver.shard(one)
    claim = driver.claim(other)
    driver.judge(claim, Status.SURVIVED)
    driver.set(Task, claim.task, summary={"findings": [{"rule": "red", "test": "t", "message": "No data"}]})
    driver.do(lambda session: claims.complete(session, *claims.held(session, claim)))
    driver.finish(one)
    assert "such as t on other" in driver.report(job).notes[0]


def test_cpu_verdicts_stand_when_the_last_gpu_node_goes(driver):
    cpu, gpu = driver.node("cpu"), driver.node("gpu", gpu=True, slots=0)
    job = driver.planned(cpu)
    driver.shard(cpu, Status.SURVIVED, engine={"testsWithoutGpu": 2})
    driver.finish(cpu)
    assert [task.queue for task in driver.seen(job).tasks if task.state == "queued"] == ["gpu"]
    assert driver.claim(cpu) is None
    driver.set(Node, gpu.id, expires=LONG_AGO)
    driver.sweep()
    driver.finish(cpu)
    report = driver.report(job)
    assert report.complete and "2 tests did not run for lack of a GPU" in report.notes[0]
    assert {mutant.device for _, mutant in report.mutants()} == {"cpu"}


def test_cpu_verdicts_stand_when_the_gpu_shard_fails(driver):
    job = driver.planned(node := driver.node(gpu=True))
    driver.shard(node, Status.SURVIVED, engine={"testsWithoutGpu": 1})
    driver.finish(node)
    assert driver.seen(job).judged == 0
    fail(driver, driver.claim(node), is_final=True)
    driver.finish(node)
    report, seen = driver.report(job), driver.seen(job)
    assert report.complete and report.notes[0].endswith("Shard 2 failed on n. Broken.")
    assert seen.judged == seen.total == report.counts["Survived"]


def test_code_that_only_runs_without_a_gpu_stays_survived(driver):
    job = driver.planned(node := driver.node(gpu=True))
    driver.shard(node, Status.SURVIVED, engine={"testsWithoutGpu": 1})
    driver.finish(node)
    driver.shard(node, Status.NO_COVERAGE)
    driver.finish(node)
    report = driver.report(job)
    assert report.counts.keys() == {"Survived"} and report.complete and not report.notes


def test_another_kind_gets_a_shard_and_its_results_join_the_run(driver):
    job, case = (
        driver.planned(node := driver.node(), kinds=["golden", "mutants"]),
        {"case": "c", "status": "passed"},
    )
    driver.shard(node)
    driver.shard(node, golden=[case])
    driver.finish(node)
    assert [task.kind for task in driver.seen(job).tasks] == ["", "mutants", "golden", ""]
    assert driver.report(job).golden == [case]


def test_a_pull_request_reads_the_shared_verdicts_and_never_writes_them(driver):
    main, request = (driver.seen(driver.submit(pull_request=number)).job for number in (None, 7))
    driver.do(verdict_cache.save, main, "kind", {("a", 0): {"by": "main"}, ("b", 0): {"by": "main"}})
    driver.do(verdict_cache.save, request, "kind", {("b", 0): {"by": "request"}})
    with Session(driver.engine) as session:
        read = [
            [body["by"] for _, body in sorted(verdict_cache.load(session, job, kind, "ab").items())]
            for job, kind in ((main, "kind"), (request, "kind"), (main, "other"))
        ]
    assert read == [["main", "main"], ["main", "request"], []]
