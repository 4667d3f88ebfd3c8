"""Turns a job's list of mutants into a run and its shards."""

import statistics
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from mutascope.errors import BadInput
from mutascope.report.model import Report, Status
from mutascope.report.working_tree import CHANGED_FILES
from mutascope.text import duration, plural
from mutascope_server.jobs import job_log, nodes
from mutascope_server.jobs.claims import Claim, complete, held
from mutascope_server.jobs.steps import balance
from mutascope_server.jobs.submit import FIX, MUTANTS
from mutascope_server.jobs.tables import CPU, GPU, Job, State, Step, Task
from mutascope_server.jobs.transactions import clock
from mutascope_server.runs.scope import NEWEST_FIRST
from mutascope_server.runs.store.load import load_report
from mutascope_server.runs.store.save import store
from mutascope_server.runs.tables import FileRow, MutantRow, Run

_RECENT_SHARDS = 20


def store_plan(session: Session, claim: Claim, report: Report, gpu: str, kinds: Sequence[str]) -> None:
    """Store the run with every mutant as `Pending`, and queue its shards. Raises LeaseLost."""
    job, task = held(session, claim)
    report.commit, report.branch, report.pull_request = job.commit, job.branch, job.pull_request
    report.started, report.complete = (job.started or job.created).isoformat(), False
    report.uncommitted = False  # A job tests its commit, whatever files the setup has left in the checkout.
    report.engine.pop(CHANGED_FILES, None)
    report.engine |= {"job": job.id}
    job.run_id = store(session, job.project, report, f"job:{job.id}").run.id
    job.gpu = job.gpu or gpu
    queue = GPU if job.gpu == "require" else CPU
    task.state = State.DONE  # So that the plan's own slot counts as free when shards are sized.
    job.total = add_shards(session, job, queue, MutantRow.status == Status.PENDING)
    add_whole_kinds(session, job, queue, [kind for kind in job.kinds if kind in kinds])
    if not nodes.live(session, queue, clock(session)):
        job.state = State.QUEUED
    complete(session, job, task)


def head_of(session: Session, job: Job) -> Report:
    """For a job that tests a merge base, load the report of the pull request's head. Raises BadInput."""
    run = session.scalar(select(Run).join(Job, Job.run_id == Run.id).where(Job.id == job.base_of))
    if run is None:
        raise BadInput(f"The run of job {job.base_of}, for which this one makes a base, was deleted.")
    return load_report(session, run, with_tests=False)


def add_shards(
    session: Session,
    job: Job,
    queue: str,
    condition: ColumnElement[bool],
    flaky: Mapping[str, dict[str, str]] | None = None,
) -> int:
    """Queue shards for the run's mutants that meet the condition, and return the number of mutants."""
    row = MutantRow
    query = select(row.file_id, row.rank, row.id, row.function).join_from(row, FileRow)
    found = session.execute(
        query.where(FileRow.run_id == job.run_id, condition).order_by(row.file_id, row.rank)
    )
    mutants = found.all()
    if not mutants:
        return 0
    functions = [(each.file_id, each.function) for each in mutants]
    named = [(each.id, function) for each, function in zip(mutants, functions, strict=True)]
    costs, overhead = balance.expected(named, _recorded(session, job)), _overhead(session, job, queue)
    shards = balance.split(costs, functions, *_slots(session, job, queue, clock(session)), overhead)
    tasks = [
        Task(
            kind=MUTANTS,
            queue=queue,
            mutants=[list(mutants[number][:2]) for number in sorted(shard.members)],
            size=len(shard.members),
            expected=overhead + shard.seconds,
            lanes=shard.lanes,
            flaky=dict(flaky or {}),
        )
        for shard in shards
    ]
    _add(session, job, tasks)
    longest = duration(max(task.expected for task in tasks))
    said = f"{plural(len(mutants), 'mutant')} in {plural(len(tasks), 'shard')} on the {queue} queue"
    job_log.write(session, job, None, f"{said}. A shard should take at most {longest}.")
    return len(mutants)


def add_whole_kinds(session: Session, job: Job, queue: str, kinds: Iterable[str]) -> int:
    """Queue one shard for each kind that is not split, such as `golden`. Return the number of shards."""
    tasks = [Task(kind=kind, queue=queue) for kind in kinds if kind not in (MUTANTS, FIX)]
    _add(session, job, tasks)
    return len(tasks)


def _add(session: Session, job: Job, shards: Sequence[Task]) -> None:
    last, now = session.scalar(select(func.max(Task.number)).filter_by(job_id=job.id)) or 0, clock(session)
    for number, shard in enumerate(shards, last + 1):
        shard.job_id, shard.step, shard.number, shard.not_before = job.id, Step.SHARD, number, now
    session.add_all(shards)
    session.flush()
    if shards:
        nodes.wake(session, shards[0].queue)


def _recorded(session: Session, job: Job) -> dict[str, float]:
    """Return the seconds that each mutant took in the project's last whole run, or in this one so far."""
    whole = select(Run.id).filter_by(project_id=job.project_id, complete=True, narrowed=False, tool="")
    recorded: dict[str, float] = {}
    for run_id in filter(None, (session.scalar(whole.order_by(*NEWEST_FIRST).limit(1)), job.run_id)):
        query = select(MutantRow.id, MutantRow.duration_ms).join(FileRow).where(FileRow.run_id == run_id)
        judged = query.where(MutantRow.status.not_in((Status.PENDING, Status.IGNORED)))
        recorded |= {id: max(0.0, milliseconds or 0.0) / 1000 for id, milliseconds in session.execute(judged)}
    return recorded


def _overhead(session: Session, job: Job, queue: str) -> float:
    query = select(Task.overhead).join(Job).where(Job.project_id == job.project_id, Task.queue == queue)
    newest_first = query.where(Task.overhead.is_not(None)).order_by(Task.id.desc())
    recent: Any = session.scalars(newest_first.limit(_RECENT_SHARDS))
    return float(statistics.median(recent.all() or [balance.GUESSED_OVERHEAD]))


def _slots(session: Session, job: Job, queue: str, now: datetime) -> tuple[list[int], list[int]]:
    """Return the number of lanes (mutants tested at once) of each free slot, and of each busy one."""
    running = select(Task.node_id).where(Task.state == State.RUNNING, Task.job_id != job.id)
    taken = Counter(session.scalars(running))
    free: list[int] = []
    busy: list[int] = []
    for node in nodes.live(session, queue, now):
        free += [node.lanes] * (node.slots - taken[node.id])
        busy += [node.lanes] * taken[node.id]
    return free, busy
