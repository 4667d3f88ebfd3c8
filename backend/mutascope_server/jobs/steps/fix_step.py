"""A job's last step, which makes the fix of a finished run. The caller holds the job's lock."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from mutascope.report.model import SURVIVORS, Report, total
from mutascope.report.sections.remedies import Fix, only_tests
from mutascope.report.triage.marks import apply
from mutascope.text import plural
from mutascope_server.fixes import store as fix_store
from mutascope_server.jobs import job_log, nodes
from mutascope_server.jobs.claims import note_pause
from mutascope_server.jobs.completion import close_task, end
from mutascope_server.jobs.steps import results
from mutascope_server.jobs.submit import FIX, MUTANTS
from mutascope_server.jobs.tables import CPU, GPU, Job, State, Step, Task
from mutascope_server.jobs.transactions import clock
from mutascope_server.runs.scope import NEWEST_FIRST
from mutascope_server.runs.store.load import load_report
from mutascope_server.runs.tables import FileRow, Run
from mutascope_server.triage.matches import RunMarksCache

#: The fix plans its search for this share of the job's remaining time. The rest is a safety margin.
_SHARE_OF_TIME = 0.8


def kinds_to_plan(session: Session, job: Job) -> list[str]:
    """Return the kinds to plan. A fix reuses a finished run of the commit, or else runs `mutants` first."""
    run = _finished_run(session, job) if job.is_only_a_fix and not (job.fix_of or job.no_cache) else None
    if run:
        job.run_id, job.fix_of, job.is_fixing = run.id, run.id, True
        job_log.write(session, job, None, f"It uses run {run.id}, which tested this commit.")
    if job.fix_of:
        return [FIX]
    return list(dict.fromkeys(MUTANTS if kind == FIX else kind for kind in job.kinds))


def _finished_run(session: Session, job: Job) -> Run | None:
    query = select(Run).filter_by(project_id=job.project_id, commit=job.commit, pull_request=job.pull_request)
    query = query.filter_by(complete=True, narrowed=False, tool="", uncommitted=False)
    query = query.order_by(*NEWEST_FIRST).limit(1)
    found: Run | None = session.scalar(query.with_for_update(of=Run, read=True, key_share=True))
    return found


def begin(session: Session, job: Job, before: Task) -> None:
    """End the task `before`, and queue the fix if the run has survivors."""
    run = session.get(Run, job.run_id) if job.run_id else None
    close_task(session, before, State.DONE)
    if run is None:
        end(session, job, State.CANCELLED, "Its run was deleted.")
    elif survivors := total(run.counts, SURVIVORS):
        job_log.write(session, job, None, f"Run {run.id} has {plural(survivors, 'survivor')} to fix.")
        _add(session, job, GPU if job.gpu == "require" else CPU)
    else:
        job_log.write(session, job, None, f"Run {run.id} has no survivors, so there is nothing to fix.")
        end(session, job, State.DONE)


def _add(session: Session, job: Job, queue: str) -> None:
    session.add(Task(job_id=job.id, step=Step.FIX, queue=queue, not_before=clock(session)))
    nodes.wake(session, queue)
    note_pause(session, job)


def move_to_gpu(session: Session, job: Job, task: Task, why: str) -> bool:
    """Queue the fix on a GPU node, as no test could run without one. Return whether that was possible."""
    if task.queue == GPU or job.gpu != "prefer" or not nodes.live(session, GPU, clock(session)):
        return False
    job_log.write(session, job, task, why)
    close_task(session, task, State.DONE)
    _add(session, job, GPU)
    return True


def report_of(session: Session, job: Job) -> Report:
    """Load the run's report with the server's triage applied. Raises LeaseLost."""
    run = results.locked_run(session, job)
    report = load_report(session, run)
    apply(report, RunMarksCache().of(session, run).by_id)
    report.fix = None
    return report


def seconds_for(session: Session, job: Job) -> float:
    return max(0.0, _SHARE_OF_TIME * (job.time_limit - job.worked(clock(session))))


def store(session: Session, job: Job, task: Task, fix: Fix) -> None:
    """Store the fix and end the job. Raises LeaseLost."""
    run = results.locked_run(session, job)
    if run.pull_request or job.pull_request:  # Untrusted code could have written anything into the patch.
        fix = only_tests(fix, session.scalars(select(FileRow.path).filter_by(run_id=run.id)).all())
    fix_store.attach(session, run, fix)
    row = fix_store.of(session, run.id)
    assert row
    said = f"The patch kills {row.killed:,} of {plural(total(run.counts, SURVIVORS), 'survivor')}."
    job_log.write(session, job, task, said if row.has_patch else "No remedy was found.")
    close_task(session, task, State.DONE)
    end(session, job, State.DONE)
