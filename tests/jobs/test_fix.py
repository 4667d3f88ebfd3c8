"""The job that makes a run's fix."""

import dataclasses

import pytest
from sqlalchemy.orm import Session

from harness.desks import LONG_AGO, SOURCES
from harness.reports import fix_of, make_report
from mutascope.errors import BadInput
from mutascope.report.model import Status
from mutascope.report.triage.marks import blank_marks
from mutascope_server.jobs import asking, claims, fixing, results
from mutascope_server.store import marks, retention
from mutascope_server.store.job_tables import Job
from mutascope_server.store.saving import save_run
from mutascope_server.store.tables import Project

COMMIT = "c0ffee12" * 5
ON_SQLITE = pytest.mark.parametrize("url", ["sqlite"], indirect=True)


def held(desk, claim, step, *arguments):
    return desk.do(lambda session: step(session, *claims.held(session, claim), *arguments))


def at_its_fix(desk, node, status=Status.SURVIVED):
    job = desk.planned(node, kinds=["mutants", "fix"])
    assert [task.kind for task in desk.seen(job).tasks] == ["", "mutants"]
    desk.shard(node, status, cause="within-tolerance" if status is Status.SURVIVED else None)
    desk.finish(node)
    return job


def uploaded(desk, **fields):
    desk.do(asking.cancel, desk.submit(), "test")  # for a project with a repository
    report = make_report(SOURCES, **{"commit": COMMIT, **fields})
    return desk.do(save_run, "p", report, str(fields))


def ask(desk, **wish):
    return desk.do(lambda session: asking.ask(session, session.get(Project, 1), "test", **wish).id)


def test_it_gets_the_whole_run_with_its_triage_and_can_change_only_the_fix(desk):
    job = at_its_fix(desk, node := desk.node())
    before, claim = desk.report(job), desk.claim(node)
    assert before.complete and (claim.step, desk.seen(job).job.state) == ("fix", "running")
    (mark,) = blank_marks("a.py", file := before.files["a.py"], file.mutants[:1], is_ours=True)
    desk.do(marks.change, 1, "accepted", "test", [mark._replace(state="accepted")])
    given = held(desk, claim, lambda session, job, _: fixing.report_of(session, job))
    assert [each.id for _, each in given.mutants() if each.is_dismissed] == [mark.mutant] and given.findings
    desk.do(
        results.record, claim, "kind", results.Batch(report=dataclasses.replace(before, tests=["forged"]))
    )
    held(desk, claim, fixing.store, fix := fix_of(before))
    assert desk.report(job) == dataclasses.replace(before, fix=fix) and desk.seen(job).job.state == "done"


@ON_SQLITE
@pytest.mark.parametrize(
    ("how", "state"), [("fails", "done"), ("overdue", "done"), ("cancelled", "cancelled")]
)
def test_the_run_stays_complete_whatever_becomes_of_its_fix(desk, how, state):
    job = at_its_fix(desk, node := desk.node())
    before, claim = desk.report(job), desk.claim(node)
    if how == "fails":
        held(desk, claim, claims.fail, "No tests.", True)
    elif how == "overdue":
        desk.set(Job, job, spent=10.0**6)
        desk.sweep()
    else:
        desk.do(asking.cancel, job, "test")
    ended = desk.seen(job).job
    assert desk.report(job) == before and ended.state == state
    assert ("has no fix" in ended.reason) == (state == "done")


@ON_SQLITE
def test_without_survivors_or_unasked_there_is_no_such_step(desk):
    job = at_its_fix(desk, node := desk.node(), Status.KILLED)
    assert desk.seen(job).job.state == "done" and desk.report(job).complete and not desk.claim(node)
    assert desk.seen(desk.submit()).job.kinds == ["mutants", "golden", "optim"]


def test_alone_it_works_from_the_commits_whole_run_or_else_tests_the_mutants(desk):
    def kinds(**wish):
        job = desk.submit(**{"kinds": ["fix"], "commit": COMMIT, **wish})
        return desk.do(lambda session: fixing.kinds_to_plan(session, session.get(Job, job))), desk.seen(
            job
        ).job.run_id

    for unfit in {"complete": False}, {"tool": "mutmut"}, {"scope": {"id": "1"}}, {"pull_request": 7}:
        uploaded(desk, **unfit)
    assert kinds() == (["mutants"], None)
    run = uploaded(desk)
    assert kinds() == (["fix"], run)
    assert kinds(no_cache=True) == kinds(commit="f" * 40) == (["mutants"], None)
    assert kinds(kinds=["golden", "fix"]) == (["golden", "mutants"], None)


def test_a_job_for_a_run_leaves_that_run_as_it_is(desk):
    run, node = uploaded(desk), desk.node()
    job = ask(desk, run=run)
    before = desk.report(job)
    assert ask(desk, run=run, kinds=["fix"]) == job and desk.seen(job).job.commit == COMMIT
    held(desk, desk.claim(node), fixing.begin)
    held(desk, desk.claim(node), claims.fail, "No tests.", True)
    assert desk.seen(job).job.state == "failed" and desk.report(job) == before
    again = desk.do(asking.retry, job, "test").id
    with Session(desk.engine) as session:
        assert desk.seen(again).job.fix_of == run
        desk.do(save_run, "p", make_report(SOURCES, started="2026-02-01T00:00:00"), "newer")
        assert retention.expired(session, session.get(Project, 1), LONG_AGO, 0) == []
    retention.delete_runs(desk.engine, [run])
    held(desk, desk.claim(node), fixing.begin)
    assert desk.seen(again).job.reason == "Its run was deleted."


@ON_SQLITE
def test_a_run_that_cannot_be_fixed_is_refused(desk):
    for fields, wish, message in [
        ({"tool": "mutmut"}, {}, "another tool"),
        ({"complete": False}, {}, "not complete"),
        ({"commit": "--upload-pack=x"}, {}, "no commit"),
        ({}, {"ref": "main"}, "only its fix"),
        ({}, {"kinds": ["mutants"]}, "only its fix"),
    ]:
        with pytest.raises(BadInput, match=message):
            ask(desk, run=uploaded(desk, **fields), **wish)
    with pytest.raises(BadInput, match="has no run"):
        ask(desk, run=desk.do(save_run, "other", make_report(SOURCES, commit=COMMIT), "digest"))


def test_a_fix_waits_for_other_work_but_not_for_good(desk):
    fix, node = ask(desk, run=uploaded(desk, pull_request=7)), desk.node(slots=3)
    first, _ = desk.submit(), desk.submit()
    assert desk.claim(node).job == first
    desk.set(Job, fix, created=LONG_AGO)
    assert desk.claim(node).job == fix


@ON_SQLITE
def test_it_goes_on_to_a_gpu_only_if_there_is_one(desk):
    at_its_fix(desk, node := desk.node())
    assert not held(desk, claim := desk.claim(node), fixing.move_to_gpu, "No GPU.")
    other = desk.node("g", gpu=True)
    assert held(desk, claim, fixing.move_to_gpu, "No GPU.") and not desk.claim(node)
    held(desk, claim := desk.claim(other), claims.fail, "No tests.", True)
    assert claim.queue == "gpu" and "has no fix" in desk.seen(claim.job).job.reason
