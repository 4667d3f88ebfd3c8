"""Claims tasks for a node, renews their leases, and completes, releases or fails them."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import Engine, select, tuple_, update
from sqlalchemy.orm import Session

from mutascope.text import headline, printable
from mutascope_server.jobs import job_log, nodes, priority
from mutascope_server.jobs.completion import GPU_FAILURE, cancel_tasks, close_task, give_up
from mutascope_server.jobs.tables import CPU, GPU, OPEN, Job, Node, State, Step, Task
from mutascope_server.jobs.transactions import changing, clock, locked

DEFAULT_LEASE = 45.0
#: A task fails for good after MAX_FAILURES failures in a row with no new verdict, or MAX_TRIES claims.
MAX_FAILURES, MAX_TRIES = 3, 12
#: Seconds to wait after the first failure, and after the second.
_PAUSES = (1.0, 5.0)


class LeaseLost(Exception):
    """The job has ended, or the task has gone to another node. Nothing may be written for it."""


@dataclass(frozen=True)
class Claim:
    job: int
    task: int
    #: The fencing token: `Task.tries` when claimed. Once the task is claimed again, this claim cannot write.
    number: int
    step: str
    queue: str


def claim(engine: Engine, node: Node, gpu_name: str, lease: float) -> Claim | None:
    while True:
        with changing(engine) as session:
            job_id = priority.next_job(session, node, clock(session))
            if job_id is None:
                return None
            job = locked(session, job_id)
            now = clock(session)
            task_id = priority.next_task(session, job, node, now) if job else None
            if not job or task_id is None:
                continue  # Another node was first.
            taking = update(Task).filter_by(id=task_id, state=State.QUEUED).returning(Task)
            task = session.scalars(taking.values(state=State.RUNNING, tries=Task.tries + 1)).one()
            task.node_id, task.node, task.device = node.id, node.name, gpu_name if task.queue == GPU else CPU
            task.started, task.lease_ends = now, now + timedelta(seconds=lease)
            job.state, job.started, job.served = State.RUNNING, job.started or now, now
            job.busy_since = job.busy_since or now
            if task.step != Step.FINISH:
                task.activity = "Fetching the repository"
                again = f", try {task.tries}" if task.tries > 1 else ""
                job_log.write(session, job, task, f"Started on {node.name} ({task.device}){again}.")
            return Claim(job.id, task.id, task.tries, task.step, task.queue)


def renew(session: Session, node: Node, claims: Collection[Claim], lease: float) -> set[Claim]:
    """Extend the leases and return the claims that still hold. It takes no job's lock, so it never waits."""
    until = clock(session) + timedelta(seconds=lease)
    nodes.keep_alive(session, node, until)
    mine = tuple_(Task.id, Task.tries).in_([(each.task, each.number) for each in claims])
    running = select(Task.id).where(mine, Task.state == State.RUNNING)
    kept = set(session.scalars(running)) if claims else set()
    if kept:  # A task whose row is locked is skipped, and renewed the next time.
        free = running.with_for_update(key_share=True, skip_locked=True)
        session.execute(update(Task).where(Task.id.in_(free)).values(lease_ends=until))
    return {each for each in claims if each.task in kept and _is_newest(each, claims)}


def _is_newest(claim: Claim, claims: Collection[Claim]) -> bool:
    """Whether no other slot of this node has claimed the same task since."""
    return all(other.number <= claim.number for other in claims if other.task == claim.task)


def held(session: Session, claim: Claim, writes: bool = True) -> tuple[Job, Task]:
    """Return the job (locked if `writes`) and the task. Raise LeaseLost if the claim no longer holds."""
    job = locked(session, claim.job) if writes else session.get(Job, claim.job)
    task = session.get(Task, claim.task, populate_existing=True)
    if not job or not task or task.state != State.RUNNING or task.tries != claim.number:
        raise LeaseLost
    return job, task


def complete(session: Session, job: Job, task: Task) -> None:
    close_task(session, task, State.DONE)
    note_pause(session, job)
    advance(session, job)


def note_pause(session: Session, job: Job) -> None:
    if not session.scalar(select(Task.id).filter_by(job_id=job.id, state=State.RUNNING).limit(1)):
        job.spent, job.busy_since = job.worked(clock(session)), None


def advance(session: Session, job: Job) -> None:
    """Queue the finishing step once no other task of the job is open."""
    left = select(Task.id).where(Task.job_id == job.id, Task.state.in_(OPEN)).limit(1)
    if job.is_open and not session.scalar(left):
        session.add(Task(job_id=job.id, step=Step.FINISH, queue=CPU, not_before=clock(session)))


def give_up_gpus(session: Session, job: Job, why: str) -> None:
    """Let a job with the GPU policy `prefer` end without its GPU tasks."""
    if job.is_fixing:
        give_up(session, job, why)
        return
    cancel_tasks(session, job, clock(session), Task.queue == GPU)
    job_log.write(session, job, None, f"{why}\nThe verdicts from the CPU are kept.")
    note_pause(session, job)
    advance(session, job)


def release(session: Session, job: Job, task: Task, why: str) -> None:
    """Put the task back into the queue. Its verdicts are kept, and the next node does the rest."""
    task.state, task.not_before, task.activity = State.QUEUED, clock(session), ""
    note_pause(session, job)
    job_log.write(session, job, task, why)


def fail(session: Session, job: Job, task: Task, why: str, is_final: bool = False) -> None:
    """Retry the task or give up. `is_final` skips retries, but a shard gets one if another node is live."""
    task.failures = 1 if task.judged > task.furthest else task.failures + 1
    task.furthest, task.failed_on = max(task.furthest, task.judged), f"{task.failed_on}{task.node_id},"
    if is_final and task.step == Step.SHARD and task.failures == 1:
        has_other_node = priority.has_fresh_node(clock(session))
        is_final = not session.scalar(select(Task.id).where(Task.id == task.id, has_other_node))
    if is_final or task.failures >= MAX_FAILURES or task.tries >= MAX_TRIES:
        close_task(session, task, State.FAILED)
        times = f" {task.failures} times, last" if task.failures > 1 else ""
        if not is_final or task.step == Step.SHARD:
            why = f"{task.name.capitalize()} failed{times} on {task.node}. {why}"
        if task.queue == GPU and job.gpu == "prefer":
            task.summary = {GPU_FAILURE: printable(headline(why, 300))}
            give_up_gpus(session, job, why)
        else:
            give_up(session, job, why)
    else:
        release(session, job, task, f"{why}\nIt will be tried again.")
        task.not_before += timedelta(seconds=_PAUSES[task.failures - 1])
