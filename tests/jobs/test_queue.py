"""The order of work, leases and endings, on both databases."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from harness.desks import LONG_AGO, Desk
from harness.projects import wait_until
from mutascope.report.model import Status
from mutascope_server.jobs import asking, claims, known, results
from mutascope_server.jobs.sweeper import Sweeper
from mutascope_server.jobs.transactions import changing, end_abandoned, locked
from mutascope_server.store import projects, retention
from mutascope_server.store.database import open_database
from mutascope_server.store.job_tables import Job, Node, Task
from mutascope_server.store.tables import now


def test_pull_requests_go_first_and_projects_take_turns(desk):
    node = desk.node(slots=9)
    busy = [desk.submit("busy") for _ in range(3)]
    quiet = [desk.submit("quiet") for _ in range(2)]
    urgent = desk.submit("busy", ref="refs/pull/7/head")
    assert [desk.claim(node).job for _ in range(6)] == [urgent, quiet[0], busy[0], quiet[1], busy[1], busy[2]]
    assert desk.claim(node) is None


def test_one_slot_alternates_between_projects(desk):
    node, order = desk.node(), []
    jobs = [desk.submit(name) for name in "aaabb"]
    while claim := desk.claim(node):
        order.append(jobs.index(claim.job))
        desk.do(asking.cancel, claim.job, "test")
    assert order == [0, 3, 1, 4, 2]


def test_pull_requests_do_not_starve_another_project(desk):
    node = desk.node(slots=3)
    waiting, first, _ = desk.submit("a"), desk.submit("b", pull_request=1), desk.submit("b", pull_request=2)
    assert desk.claim(node).job == first
    desk.set(Job, waiting, created=LONG_AGO)
    assert desk.claim(node).job == waiting


def test_nodes_that_claim_at_once_get_different_tasks(desk):
    fleet = [desk.node(str(number)) for number in range(8)]
    jobs = {desk.submit() for _ in range(5)}
    with ThreadPoolExecutor(8) as pool:
        assert sorted(claim.job for claim in pool.map(desk.claim, fleet) if claim) == sorted(jobs)


def test_an_old_claim_can_neither_write_nor_renew(desk):
    first, job = desk.node("first"), desk.planned(desk.node("planner", slots=0))
    old = desk.claim(first)
    early = desk.judge(old, limit=3)
    desk.set(Task, old.task, lease_ends=LONG_AGO)
    desk.sweep()
    desk.set(Task, old.task, not_before=now())
    new = desk.claim(second := desk.node("second"))
    with pytest.raises(claims.LeaseLost):
        desk.judge(old, Status.SURVIVED)
    assert desk.do(claims.renew, first, [old], 9) == set()
    assert desk.do(claims.renew, second, [old, new], 9) == {new}
    assert not desk.judge(new, Status.TIMEOUT) & early
    assert desk.report(job).counts == {"Killed": 3, "Timeout": desk.seen(job).total - 3}


def test_a_batch_that_is_written_twice_counts_once(desk):
    job = desk.planned(node := desk.node())
    claim, (_, mutant) = desk.claim(node), next(desk.plan.mutants())
    place = desk.do(lambda session: results.remaining(session, session.get(Task, claim.task)))[
        mutant.id
    ].place
    for status, judged in (Status.KILLED, 1), (Status.KILLED, 1), (Status.PENDING, 0), (Status.SURVIVED, 1):
        mutant.status = status
        desk.do(results.record, claim, "kind", results.Batch({place: mutant}))
        assert desk.seen(job).judged == judged
    assert desk.report(job).counts == {"Survived": 1, "Pending": desk.seen(job).total - 1}


def test_a_node_gets_time_to_renew_its_lease_after_an_outage(desk):
    job, sweeper = desk.submit(), Sweeper(desk.engine)
    claim = desk.claim(node := desk.node())
    for _ in "ab":
        desk.set(Task, claim.task, lease_ends=now())
        for _ in range(sweeper.sweeps_needed - 1):
            sweeper.sweep()
        assert desk.do(claims.renew, node, [claim], 0) == {claim}
    for _ in range(sweeper.sweeps_needed):
        sweeper.sweep()
    assert desk.seen(job).tasks[0].state == "queued"


def fail(desk, claim, **options):
    desk.do(lambda session: claims.fail(session, *claims.held(session, claim), "Broken.", **options))
    desk.set(Task, claim.task, not_before=LONG_AGO)


@pytest.mark.parametrize("is_final", [False, True])
def test_a_broken_node_leaves_the_task_to_the_others(desk, is_final):
    job, good = desk.planned(bad := desk.node("bad")), desk.node("good")
    fail(desk, desk.claim(bad), is_final=is_final)
    assert desk.claim(bad) is None
    fail(desk, desk.claim(good), is_final=is_final)
    if not is_final:
        fail(desk, desk.claim(bad))
    assert desk.seen(job).job.reason.endswith(
        "2 times, last on good. Broken." if is_final else "3 times, last on bad. Broken."
    )


def test_a_try_that_gets_further_starts_the_count_anew(desk):
    job = desk.planned(node := desk.node())
    for limit in 1, 0, 1, 0, 0:
        desk.judge(claim := desk.claim(node), limit=limit)
        fail(desk, claim)
    assert (desk.seen(job).job.state, desk.report(job).counts["Killed"]) == ("failed", 2)


def test_waiting_for_a_slot_is_no_part_of_the_time_limit(desk):
    job = desk.planned(desk.node())
    desk.set(Job, job, started=LONG_AGO, time_limit=60)
    desk.sweep()
    assert desk.seen(job).job.is_open


def test_a_backlog_stays_in_order(desk):
    node, jobs = desk.node(), [desk.submit() for _ in range(3)]
    urgent = desk.submit(pull_request=1)
    for job in jobs[1:]:
        desk.set(Job, job, created=LONG_AGO)
    assert [desk.claim(node).job for _ in range(4)] == [urgent, *jobs]


def test_a_process_frozen_within_a_transaction_loses_its_lock(postgres):
    desk = Desk(open_database(postgres.new_database()))
    job = desk.submit()
    with pytest.raises(OperationalError), changing(desk.engine) as frozen:
        locked(frozen, job).reason = "stale"
        (other := threading.Thread(target=desk.do, args=(asking.cancel, job, "test"))).start()
        wait_until(lambda: end_abandoned(desk.engine, 0.5) or not other.is_alive())
    assert desk.seen(job).job.reason == "Cancelled by test."
    desk.engine.dispose()


def test_a_job_past_its_time_limit_keeps_its_verdicts(desk):
    job = desk.planned(node := desk.node())
    desk.judge(claim := desk.claim(node), limit=2)
    desk.set(Job, job, busy_since=LONG_AGO, time_limit=60)
    desk.sweep()
    ended, report = desk.seen(job).job, desk.report(job)
    assert (ended.state, report.counts["Killed"], report.complete) == ("failed", 2, False)
    assert "time limit" in ended.reason and not desk.do(claims.renew, node, [claim], 9)


def test_a_job_without_a_verdict_leaves_no_run(desk):
    job = desk.planned(desk.node())
    assert desk.seen(job).job.run_id
    assert desk.do(asking.cancel, job, "test").run_id is None


def test_deleting_the_run_or_the_project_ends_the_job(desk):
    job = desk.planned(node := desk.node())
    claim = desk.claim(node)
    retention.delete_runs(desk.engine, [desk.seen(job).job.run_id])
    with pytest.raises(claims.LeaseLost):
        desk.judge(claim)
    desk.sweep()
    assert desk.seen(job).job.reason == "Its run was deleted."
    desk.planned(node)
    claim = desk.claim(node)
    retention.delete_project(desk.engine, desk.do(projects.named, "p"))
    assert not desk.do(claims.renew, node, [claim], 9)


def test_a_waiting_job_says_why(desk):
    job = desk.submit()
    assert "No node is live" in desk.seen(job).waiting
    desk.claim(node := desk.node())
    assert "none is free" in desk.seen(desk.submit()).waiting
    assert "requires a GPU" in desk.seen(desk.submit("q", gpu="require")).waiting
    desk.set(Node, node.id, expires=LONG_AGO)
    assert "No node is live" in desk.seen(job + 1).waiting


def test_kills_of_a_test_that_another_shard_found_flaky_are_judged_again(desk):
    one, other = desk.node("one"), desk.node("other")
    job, flaky = desk.planned(one), {"t#0": {"rule": "flaky", "test": "t", "message": ""}}
    doubtful = desk.shard(one, killer="t")
    desk.shard(other, killer="steady", flaky=flaky)
    desk.finish(one)
    assert desk.report(job).counts["Pending"] == len(doubtful)
    assert desk.shard(one, Status.SURVIVED) | desk.shard(other, Status.SURVIVED) == doubtful
    desk.finish(one)
    report = desk.report(job)
    assert report.complete and report.counts["Survived"] == len(doubtful)
    assert report.findings == list(flaky.values())


def test_a_test_that_is_red_on_one_node_only_is_pointed_out(desk):
    one, other = desk.node("one"), desk.node("other")
    job = desk.planned(one)
    desk.shard(one)
    claim = desk.claim(other)
    desk.judge(claim, Status.SURVIVED)
    desk.set(Task, claim.task, summary={"findings": [{"rule": "red", "test": "t", "message": "No data"}]})
    desk.do(lambda session: claims.complete(session, *claims.held(session, claim)))
    desk.finish(one)
    assert "such as t on other" in desk.report(job).notes[0]


def test_cpu_verdicts_stand_when_the_last_gpu_node_goes(desk):
    cpu, gpu = desk.node("cpu"), desk.node("gpu", gpu=True, slots=0)
    job = desk.planned(cpu)
    desk.shard(cpu, Status.SURVIVED, engine={"testsWithoutGpu": 2})
    desk.finish(cpu)
    assert desk.seen(job).queues == ["gpu"] and desk.claim(cpu) is None
    desk.set(Node, gpu.id, expires=LONG_AGO)
    desk.sweep()
    desk.finish(cpu)
    report = desk.report(job)
    assert report.complete and "2 tests did not run for lack of a GPU" in report.notes[0]
    assert {mutant.device for _, mutant in report.mutants()} == {"cpu"}


def test_cpu_verdicts_stand_when_the_gpu_shard_fails(desk):
    job = desk.planned(node := desk.node(gpu=True))
    desk.shard(node, Status.SURVIVED, engine={"testsWithoutGpu": 1})
    desk.finish(node)
    assert desk.seen(job).judged == 0
    fail(desk, desk.claim(node), is_final=True)
    desk.finish(node)
    report, seen = desk.report(job), desk.seen(job)
    assert report.complete and report.notes[0].endswith("Shard 2 failed on n. Broken.")
    assert seen.judged == seen.total == report.counts["Survived"]


def test_code_that_only_runs_without_a_gpu_stays_survived(desk):
    job = desk.planned(node := desk.node(gpu=True))
    desk.shard(node, Status.SURVIVED, engine={"testsWithoutGpu": 1})
    desk.finish(node)
    desk.shard(node, Status.NO_COVERAGE)
    desk.finish(node)
    report = desk.report(job)
    assert report.counts.keys() == {"Survived"} and report.complete and not report.notes


def test_another_kind_gets_a_shard_and_its_results_join_the_run(desk):
    job, case = (
        desk.planned(node := desk.node(), kinds=["golden", "mutants"]),
        {"case": "c", "status": "passed"},
    )
    desk.shard(node)
    desk.shard(node, golden=[case])
    desk.finish(node)
    assert [task.kind for task in desk.seen(job).tasks] == ["", "mutants", "golden", ""]
    assert desk.report(job).golden == [case]


def test_a_pull_request_reads_the_shared_verdicts_and_never_writes_them(desk):
    main, request = (desk.seen(desk.submit(pull_request=number)).job for number in (None, 7))
    desk.do(known.save, main, "kind", {("a", 0): {"by": "main"}, ("b", 0): {"by": "main"}})
    desk.do(known.save, request, "kind", {("b", 0): {"by": "request"}})
    with Session(desk.engine) as session:
        read = [
            [body["by"] for _, body in sorted(known.load(session, job, kind, "ab").items())]
            for job, kind in ((main, "kind"), (request, "kind"), (main, "other"))
        ]
    assert read == [["main", "main"], ["main", "request"], []]
