"""The job that makes a run's fix."""

import pytest
from msgspec.structs import replace
from sqlalchemy.orm import Session

from harness.reports import fix_of, make_report
from harness.server.jobs import LONG_AGO, SOURCES
from mutascope.errors import BadInput
from mutascope.report.model import Status
from mutascope.report.triage.marks import blank_marks
from mutascope_server.jobs import claims, submit
from mutascope_server.jobs.steps import fix_step, results
from mutascope_server.jobs.tables import Job
from mutascope_server.projects.tables import Project
from mutascope_server.runs.store import retention
from mutascope_server.runs.store.save import save_run
from mutascope_server.triage import marks

COMMIT = "c0ffee12" * 5
ON_SQLITE = pytest.mark.parametrize("url", ["sqlite"], indirect=True)


def held(driver, claim, step, *arguments):
    return driver.do(lambda session: step(session, *claims.held(session, claim), *arguments))


def at_its_fix(driver, node, status=Status.SURVIVED):
    job = driver.planned(node, kinds=["mutants", "fix"])
    assert [task.kind for task in driver.seen(job).tasks] == ["", "mutants"]
    driver.shard(node, status, cause="within-tolerance" if status is Status.SURVIVED else None)
    driver.finish(node)
    return job


def uploaded(driver, **fields):
    driver.do(submit.cancel, driver.submit(), "test")  # creates a project with a repository
    report = make_report(SOURCES, **{"commit": COMMIT, **fields})
    return driver.do(save_run, "p", report, str(fields))


def ask(driver, **wish):
    return driver.do(lambda session: submit.ask(session, session.get(Project, 1), "test", **wish).id)


def test_it_gets_the_whole_run_with_its_triage_and_can_change_only_the_fix(driver):
    job = at_its_fix(driver, node := driver.node())
    before, claim = driver.report(job), driver.claim(node)
    assert before.complete and (claim.step, driver.seen(job).job.state) == ("fix", "running")
    (mark,) = blank_marks("a.py", file := before.files["a.py"], file.mutants[:1], is_ours=True)
    driver.do(marks.change, 1, "accepted", "test", [mark._replace(state="accepted")])
    given = held(driver, claim, lambda session, job, _: fix_step.report_of(session, job))
    assert [each.id for _, each in given.mutants() if each.is_dismissed] == [mark.mutant] and given.findings
    driver.do(results.record, claim, "kind", results.Batch(report=replace(before, tests=["forged"])))
    held(driver, claim, fix_step.store, fix := fix_of(before))
    assert driver.report(job) == replace(before, fix=fix) and driver.seen(job).job.state == "done"


@ON_SQLITE
@pytest.mark.parametrize(
    ("how", "state"), [("fails", "done"), ("overdue", "done"), ("cancelled", "cancelled")]
)
def test_the_run_stays_complete_whatever_becomes_of_its_fix(driver, how, state):
    job = at_its_fix(driver, node := driver.node())
    before, claim = driver.report(job), driver.claim(node)
    if how == "fails":
        held(driver, claim, claims.fail, "No tests.", True)
    elif how == "overdue":
        driver.set(Job, job, spent=10.0**6)
        driver.sweep()
    else:
        driver.do(submit.cancel, job, "test")
    ended = driver.seen(job).job
    assert driver.report(job) == before and ended.state == state
    assert ("has no fix" in ended.reason) == (state == "done")


@ON_SQLITE
def test_without_survivors_or_unasked_there_is_no_such_step(driver):
    job = at_its_fix(driver, node := driver.node(), Status.KILLED)
    assert driver.seen(job).job.state == "done" and driver.report(job).complete and not driver.claim(node)
    assert driver.seen(driver.submit()).job.kinds == ["mutants", "golden", "optim"]


def test_alone_it_works_from_the_commits_whole_run_or_else_tests_the_mutants(driver):
    def kinds(**wish):
        job = driver.submit(**{"kinds": ["fix"], "commit": COMMIT, **wish})
        return driver.do(lambda session: fix_step.kinds_to_plan(session, session.get(Job, job))), driver.seen(
            job
        ).job.run_id

    for unfit in {"complete": False}, {"tool": "mutmut"}, {"scope": {"id": "1"}}, {"pull_request": 7}:
        uploaded(driver, **unfit)
    assert kinds() == (["mutants"], None)
    run = uploaded(driver)
    assert kinds() == (["fix"], run)
    assert kinds(no_cache=True) == kinds(commit="f" * 40) == (["mutants"], None)
    assert kinds(kinds=["golden", "fix"]) == (["golden", "mutants"], None)


def test_a_job_for_a_run_leaves_that_run_as_it_is(driver):
    run, node = uploaded(driver), driver.node()
    job = ask(driver, run=run)
    before = driver.report(job)
    assert ask(driver, run=run, kinds=["fix"]) == job and driver.seen(job).job.commit == COMMIT
    held(driver, driver.claim(node), fix_step.begin)
    held(driver, driver.claim(node), claims.fail, "No tests.", True)
    assert driver.seen(job).job.state == "failed" and driver.report(job) == before
    again = driver.do(submit.retry, job, "test").id
    with Session(driver.engine) as session:
        assert driver.seen(again).job.fix_of == run
        driver.do(save_run, "p", make_report(SOURCES, started="2026-02-01T00:00:00"), "newer")
        assert retention.expired(session, session.get(Project, 1), LONG_AGO, 0) == []
    retention.delete_runs(driver.engine, [run])
    held(driver, driver.claim(node), fix_step.begin)
    assert driver.seen(again).job.reason == "Its run was deleted."


@ON_SQLITE
def test_a_run_that_cannot_be_fixed_is_refused(driver):
    for fields, wish, message in [
        ({"tool": "mutmut"}, {}, "another tool"),
        ({"complete": False}, {}, "not complete"),
        ({"commit": "--upload-pack=x"}, {}, "no commit"),
        ({}, {"ref": "main"}, "only its fix"),
        ({}, {"kinds": ["mutants"]}, "only its fix"),
    ]:
        with pytest.raises(BadInput, match=message):
            ask(driver, run=uploaded(driver, **fields), **wish)
    with pytest.raises(BadInput, match="has no run"):
        ask(driver, run=driver.do(save_run, "other", make_report(SOURCES, commit=COMMIT), "digest"))


def test_a_fix_waits_for_other_work_but_not_for_good(driver):
    fix, node = ask(driver, run=uploaded(driver, pull_request=7)), driver.node(slots=3)
    first, _ = driver.submit(), driver.submit()
    assert driver.claim(node).job == first
    driver.set(Job, fix, created=LONG_AGO)
    assert driver.claim(node).job == fix


@ON_SQLITE
def test_it_goes_on_to_a_gpu_only_if_there_is_one(driver):
    at_its_fix(driver, node := driver.node())
    assert not held(driver, claim := driver.claim(node), fix_step.move_to_gpu, "No GPU.")
    other = driver.node("g", gpu=True)
    assert held(driver, claim, fix_step.move_to_gpu, "No GPU.") and not driver.claim(node)
    held(driver, claim := driver.claim(other), claims.fail, "No tests.", True)
    assert claim.queue == "gpu" and "has no fix" in driver.seen(claim.job).job.reason
