"""Ends a job, and merges what its shards found into its run. The caller holds the job's lock."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from sqlalchemy import ColumnElement, delete, select, update
from sqlalchemy.orm import Session, undefer

from mutascope.engine.baseline.gpu_needs import is_failure_for_lack
from mutascope.engine.execution.timesheet import TIME
from mutascope.engine.results.report_builder import WITHOUT_GPU
from mutascope.report.model import Report, Status, TestResult
from mutascope.report.sections.findings import Finding
from mutascope.report.shards import merge_shards, merge_test_results
from mutascope.text import plural, printable
from mutascope_server import logs
from mutascope_server.broker import BUILD_REVIEW, send_after_commit
from mutascope_server.checks import golden_history
from mutascope_server.diagnosis import store as diagnosis_store
from mutascope_server.jobs import job_log
from mutascope_server.jobs.tables import CPU, GPU, OPEN, Job, State, Step, Task
from mutascope_server.jobs.transactions import clock
from mutascope_server.pulls.tables import Push
from mutascope_server.runs.store import attachments
from mutascope_server.runs.store.run_columns import report_of
from mutascope_server.runs.store.save import prepare
from mutascope_server.runs.tables import Run

_SKIPPED = "always-skipped"


def _findings_of(shard: Task) -> list[Finding]:
    return Finding.list_of(shard.summary.get("findings"))


def _merged_findings(shards: list[Task], got_gpu: bool) -> list[Finding]:
    """Concatenate the shards' findings, but keep only one for each set-aside (e.g. flaky) test."""
    skipped = _skipped(shards)
    aside: dict[str, Finding] = {}
    others = []
    for shard in shards:
        for finding in _findings_of(shard):
            test = finding.test
            if not finding.is_set_aside:
                if finding.rule != _SKIPPED or all(test in tests for tests in skipped[shard.kind].values()):
                    others.append(finding)
            elif got_gpu and shard.queue == CPU and is_failure_for_lack(finding.message, has_none=True):
                continue
            elif finding.rule == "flaky" or aside.get(test, finding).rule != "flaky":
                aside[test] = finding
    return [*aside.values(), *others]


def _skipped(shards: list[Task]) -> dict[str, dict[str, set[str]]]:
    """Return the names of the tests that were skipped, by the shard's kind and then by its queue."""
    found: dict[str, dict[str, set[str]]] = defaultdict(dict)
    for shard in shards:
        if shard.state == State.DONE and "findings" in shard.summary:
            tests = (each.test for each in _findings_of(shard) if each.rule == _SKIPPED)
            found[shard.kind].setdefault(shard.queue, set()).update(tests)
    return found


MAX_REASON = 4000
#: The key in a GPU shard's summary that says why the shard has failed for good.
GPU_FAILURE = "gpuFailure"


def end(session: Session, job: Job, state: State, reason: str = "") -> None:
    """End the job. Its verdicts stay as a partial run, and a run without any verdict is deleted."""
    job.state, job.reason, job.ended = state, printable(reason[:MAX_REASON]), clock(session)
    session.flush()
    cancel_tasks(session, job, job.ended)
    run = session.get(Run, job.run_id) if job.run_id and not job.is_fixing else None
    if run:
        close_run(session, job, run, job.ended, is_done=state == State.DONE)
    job_log.write(session, job, None, reason or "Done.")
    logs.event("job_ended", job=job.id, project=job.project.name, state=state, reason=job.reason[:200])
    waiting = select(Push.id).where((Push.job_id == job.id) | (Push.base_job_id == job.id))
    for push_id in session.scalars(waiting):
        send_after_commit(session, BUILD_REVIEW, push_id)


def give_up(session: Session, job: Job, why: str) -> None:
    """Fail the job. A job that has finished its own run and failed only at the fix ends as done."""
    if job.is_fixing and not job.is_only_a_fix:
        end(session, job, State.DONE, f"The run is complete, but has no fix. {why}")
    else:
        end(session, job, State.FAILED, why)


def close_run(session: Session, job: Job, run: Run, when: datetime, is_done: bool) -> None:
    shards = shards_of(session, job)
    _sum_up(run, job, shards, is_done)
    run.seconds = (when - job.started).total_seconds() if job.started else run.seconds
    diagnosis_store.store_from_rows(session, run)
    golden_history.store_points(session, run)
    prepare(session, run)
    is_blank = run.counts.keys() <= {Status.PENDING, Status.IGNORED}
    if not is_done and is_blank and not (run.has_checks or run.test_results or run.coverage):
        job.run_id = None
        session.flush()
        session.execute(delete(Run).filter_by(id=run.id))
    else:
        attachments.store_baseline(session, run, _test_results(run, shards))


def close_task(session: Session, task: Task, state: State) -> None:
    task.state, task.ended, task.activity = state, clock(session), ""


def cancel_tasks(session: Session, job: Job, when: datetime, *conditions: ColumnElement[bool]) -> None:
    """Cancel the job's queued and running tasks that meet the conditions."""
    unfinished = update(Task).where(Task.job_id == job.id, Task.state.in_(OPEN), *conditions)
    session.execute(unfinished.values(state=State.CANCELLED, ended=when, activity=""))


def shards_of(session: Session, job: Job) -> list[Task]:
    query = select(Task).filter_by(job_id=job.id, step=Step.SHARD).order_by(Task.id)
    return list(session.scalars(query.options(undefer(Task.summary), undefer(Task.flaky))))


def tests_without_gpu(shards: Iterable[Task]) -> int:
    return max((shard.summary.get("engine", {}).get(WITHOUT_GPU, 0) for shard in shards), default=0)


def why_without_gpu(job: Job, shards: list[Task]) -> str:
    failure = next((shard.summary[GPU_FAILURE] for shard in shards if GPU_FAILURE in shard.summary), None)
    why_no_gpu = (
        "The project's GPU policy is `never`." if job.gpu == "never" else "No worker with a GPU was running."
    )
    return failure or why_no_gpu


def _sum_up(run: Run, job: Job, shards: list[Task], is_done: bool) -> None:
    whole = merge_shards([report_of(shard.summary) for shard in shards] or [Report()])
    on_gpu = [shard for shard in shards if shard.queue == GPU]
    got_gpu = bool(on_gpu) and all(shard.state == State.DONE for shard in on_gpu)
    run.findings = _merged_findings(shards, got_gpu)
    run.golden, run.optimizers, run.tolerances = whole.golden, whole.optimizers, whole.tolerances
    run.notes = whole.notes + _on_disagreement(shards)
    engines = [run.engine, *(shard.summary.get("engine", {}) for shard in shards)]
    run.engine = {name: value for engine in engines for name, value in engine.items()}
    for name in (WITHOUT_GPU, TIME):  # These describe one shard, not the run.
        run.engine.pop(name, None)
    if lacking := tests_without_gpu(on_gpu if got_gpu else shards):
        run.engine[WITHOUT_GPU] = lacking
        why = "" if got_gpu else why_without_gpu(job, shards)
        run.notes += _on_lack_of_gpu(run, lacking, why) if is_done else []
    run.engine |= {"job": job.id, "devices": sorted({shard.device for shard in shards if shard.judged})}
    run.complete = is_done and Status.PENDING not in run.counts
    run.edition += 1


def _test_results(run: Run, shards: list[Task]) -> list[TestResult]:
    """Merge the test results. Keep a failure only if the test is still set aside, e.g. after a GPU rerun."""
    aside = {finding.test for finding in run.findings if finding.is_set_aside}
    results = (TestResult(*row) for shard in shards for row in shard.summary.get("test_results", ()))
    trusted = (each for each in results if each.outcome in ("passed", "skipped") or each.name in aside)
    return merge_test_results(trusted)


def _on_lack_of_gpu(run: Run, count: int, why: str) -> list[str]:
    has_survivors = bool(run.counts.keys() & {Status.SURVIVED, Status.NO_COVERAGE})
    if not (has_survivors or run.has_checks):
        return []
    if not why:
        return [
            f"{plural(count, 'test')} did not run for lack of a GPU, although the worker had one. "
            "They may need several, or a build of torch with CUDA."
        ]
    hope = " On a GPU, some of these survivors might be killed." if has_survivors else ""
    return [f"{plural(count, 'test')} did not run for lack of a GPU.{hope} {why}"]


def _on_disagreement(shards: list[Task]) -> list[str]:
    """Return a note on tests that fail on some nodes only, since mutants may wrongly survive there."""
    notes = []
    for queue in (CPU, GPU):
        peers = [shard for shard in shards if shard.queue == queue and "findings" in shard.summary]
        aside = {
            shard: {each.test: each.rule for each in _findings_of(shard) if each.is_set_aside}
            for shard in peers
        }
        odd = {
            test: shard.node
            for shard in peers
            for test, rule in aside[shard].items()
            if rule == "red" and any(test not in aside[other] for other in peers if other.kind == shard.kind)
        }
        if odd:
            test, node = next(iter(odd.items()))
            notes.append(
                f"{plural(len(odd), 'test')} failed without a mutant in some shards only, such as {test} "
                f"on {node}. Those shards may have too many survivors. Compare the workers' environments."
            )
    return notes
