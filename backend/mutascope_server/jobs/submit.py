"""Submits, cancels and retries jobs."""

import re
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any

from sqlalchemy import Engine, func, select
from sqlalchemy.orm import Session

from mutascope.errors import BadInput
from mutascope.text import suggestion
from mutascope_server.db.database import Conflict, lock
from mutascope_server.jobs import approval, job_log, nodes, queries
from mutascope_server.jobs.completion import end
from mutascope_server.jobs.queries import JobOverview
from mutascope_server.jobs.tables import CPU, GPU, OPEN, Job, State, Step, Task
from mutascope_server.jobs.transactions import changing, clock, locked
from mutascope_server.projects.tables import Project
from mutascope_server.pulls.tables import PullRequest
from mutascope_server.runs.tables import Run

MUTANTS, FIX = "mutants", Step.FIX.value
#: Each has an entry in `mutascope_worker.task_process.steps.KINDS`.
DEFAULT_KINDS = (MUTANTS, "golden", "optim")
#: A fix is a step of its own, after the others: see `steps/fix_step.py`.
KINDS = (*DEFAULT_KINDS, FIX)
DEFAULT_TIME_LIMIT = 6 * 3600.0
MAX_OPEN_JOBS = 100
MAX_REF = 250
_REPEAT_WINDOW = timedelta(seconds=10)
#: Matches what git forbids in a ref's name, or would take for an option or a forced refspec.
_NO_REF = re.compile(r"^[-+/.]|[\s~^:?*\[\\]|\.\.|@\{|//|/\.|\.lock(/|$)|[/.]$|^@$")
_COMMIT = re.compile(r"[0-9a-f]{7,64}")


class TooManyJobs(BadInput):
    """The project has too many jobs that have not ended."""


def checked_ref(ref: str) -> str:
    if not 0 < len(ref) <= MAX_REF or not ref.isprintable() or _NO_REF.search(ref):
        raise BadInput(
            f"{ref[:80]!r} is not a branch, a tag, a commit or a full ref such as refs/pull/7/head, "
            f"of at most {MAX_REF} characters."
        )
    return ref


def ask(session: Session, project: Project, asked_by: str, run: int | None = None, **options: Any) -> Job:
    """Submit a job from API or command-line options. With `run`, the job only makes that run's fix."""
    if run is None:
        return submit(session, project, asked_by, **options)
    if set(options.pop("kinds", [FIX])) != {FIX} or any(options.values()):
        raise BadInput("A job for a run makes only its fix, and takes no ref, pull request or other kind.")
    found = session.get(Run, run)
    if found is None or found.project_id != project.id:
        raise BadInput(f"The project {project.name} has no run {run}.")
    return submit_fix(session, found, asked_by)


def submit(
    session: Session,
    project: Project,
    asked_by: str,
    ref: str | None = None,
    kinds: Sequence[str] = DEFAULT_KINDS,
    pull_request: int | None = None,
    no_cache: bool = False,
    *,
    commit: str | None = None,
    base_of: int | None = None,
    once: bool = False,
) -> Job:
    """Queue a job. `ref` defaults to the default branch, and `commit` to the ref's tip at planning.

    With `once`, a request that is sent twice, as by a double click, gives the same job.
    """
    ref = checked_ref(ref if ref is not None else project.default_branch or "HEAD")
    for kind in kinds or [""]:
        if kind not in KINDS:
            raise BadInput(f"There is no kind of job {kind[:80]!r}. {suggestion(kind[:80], KINDS)}")
    if not project.repo:
        raise BadInput(
            f"The project {project.name} has no repository. An admin of the server can enter its Git URL "
            f"in the project's settings, or run `mutascope project set {project.name} --repo URL`."
        )
    lock(session, "jobs", project.id)
    count = select(func.count()).where(Job.project_id == project.id, Job.state.in_(OPEN))
    if (session.scalar(count) or 0) >= MAX_OPEN_JOBS:
        raise TooManyJobs(f"The project has {MAX_OPEN_JOBS} jobs queued or running. Cancel some, or wait.")
    if base_of is None:  # A merge base is on the base branch, so it needs no approval.
        commit = approval.checked_commit(session, project.id, ref, commit)
    job = Job(
        project_id=project.id,
        ref=ref,
        commit=commit,
        base_of=base_of,
        kinds=list(dict.fromkeys(kinds)),
        pull_request=pull_request or approval.pull_number(ref),
        no_cache=no_cache,
        gpu=project.gpu,
        state=State.QUEUED,
        asked_by=asked_by,
        time_limit=project.time_limit or DEFAULT_TIME_LIMIT,
        created=clock(session),
    )
    if once and (earlier := _repeated(session, job)):
        return earlier
    session.add(job)
    session.flush()
    queue = GPU if job.gpu == "require" else CPU
    session.add(Task(job_id=job.id, step=Step.PLAN, queue=queue, not_before=job.created))
    nodes.wake(session, queue)
    job_log.write(session, job, None, f"Asked for by {asked_by}.")
    return job


def _repeated(session: Session, job: Job) -> Job | None:
    """Return an open job that `job` would duplicate, as after a double click or a reload."""
    same = {
        name: getattr(job, name)
        for name in ("project_id", "asked_by", "ref", "base_of", "pull_request", "no_cache")
    }
    query = select(Job).filter_by(**same).where(Job.state.in_(OPEN)).order_by(Job.id)
    for other in session.scalars(query):
        # An open job may be testing an older commit of the branch than the one that is wanted now.
        is_fresh = not other.commit or job.created - other.created < _REPEAT_WINDOW
        if other.kinds == job.kinds and (other.commit == job.commit if job.commit else is_fresh):
            return other
    return None


def why_no_fix(run: Run) -> str:
    """Return why no job can make a fix for the run, or "" if one can."""
    if run.tool:
        return f"Run {run.id} comes from another tool, whose mutants Mutascope cannot reproduce."
    if run.uncommitted:
        return f"Run {run.id} tested uncommitted changes, which a worker cannot check out."
    if run.sample:
        return f"Run {run.id} tested only a sample of its mutants."
    if not run.complete:
        return f"Run {run.id} is not complete."
    return "" if _COMMIT.fullmatch(run.commit or "") else f"Run {run.id} names no commit to check out."


def open_fix(session: Session, run_id: int) -> Job | None:
    """Return the job that is making the run's fix, if any."""
    query = select(Job).where(Job.run_id == run_id, Job.is_fixing, Job.state.in_(OPEN))
    return session.scalar(query.order_by(Job.id).limit(1))


def submit_fix(session: Session, run: Run, asked_by: str) -> Job:
    """Queue the run's fix, with the settings of the run's own job, or return the job that is making it."""
    if why := why_no_fix(run):
        raise Conflict(why)
    lock(session, "jobs", run.project_id)
    if job := open_fix(session, run.id):
        return job
    origin = session.scalar(select(Job).filter_by(run_id=run.id, fix_of=None))
    pull = session.scalar(select(PullRequest).filter_by(project_id=run.project_id, number=run.pull_request))
    # Prefer a ref, since not every host serves a pull request's commit by its id.
    ref = origin.ref if origin else pull.head_ref if pull else run.commit
    job = submit(session, run.project, asked_by, ref, [FIX], run.pull_request, commit=run.commit)
    job.run_id, job.fix_of, job.is_fixing, job.branch = run.id, run.id, True, run.branch
    job.base_tip = origin.base_tip if origin else None
    return job


def cancel(session: Session, job_id: int, asked_by: str) -> Job:
    """Cancel the job, which its nodes see at their next heartbeat. Cancelling twice does nothing."""
    job = _existing(session, job_id)
    if job.is_open:
        end(session, job, State.CANCELLED, f"Cancelled by {asked_by}.")
    elif job.state != State.CANCELLED:
        raise Conflict(f"Job {job.id} has ended already.")
    return job


def retry(session: Session, job_id: int, asked_by: str, once: bool = False) -> Job:
    """Queue a new job on the same commit. It reuses the old job's verdicts through the cache."""
    old = _existing(session, job_id)
    if old.is_open:
        raise Conflict(f"Job {old.id} is still {old.state}. Cancel it first.")
    if old.fix_of:
        return ask(session, old.project, asked_by, old.fix_of)
    same_code: dict[str, Any] = {"commit": old.commit, "base_of": old.base_of, "once": once}
    asked = clock(session)
    job = submit(session, old.project, asked_by, old.ref, old.kinds, old.pull_request, **same_code)
    if job.created >= asked:  # Otherwise an earlier request has made it.
        job.branch, job.base_ref = old.branch, old.base_ref
        job.base_tip = old.base_tip if old.base_of else None
        job_log.write(session, job, None, f"It repeats job {old.id}.")
    return job


def commit_change(engine: Engine, change: Callable[[Session], Job]) -> JobOverview:
    """Run one of the functions above in its own transaction."""
    with changing(engine) as session:
        job = change(session)
        # Load the project now, since the result is used after the session has closed.
        session.refresh(job, ["project"])
        return queries.of(session, [job])[0]


def _existing(session: Session, job_id: int) -> Job:
    if job := locked(session, job_id):
        return job
    raise BadInput(f"There is no job {job_id}.")
