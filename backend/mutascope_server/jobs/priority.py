"""Chooses the task that a free slot takes next. A broker's queue could give no priority or fairness."""

from collections import Counter
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Row, Text, case, cast, exists, func, literal, select
from sqlalchemy.orm import Session

from mutascope_server.jobs import nodes
from mutascope_server.jobs.tables import CPU, GPU, Job, Node, State, Step, Task

#: After this long without a slot, a project's oldest job gets the same priority as pull requests.
PATIENCE = timedelta(minutes=30)


def has_fresh_node(now: datetime) -> ColumnElement[bool]:
    """SQL condition: some live node, busy or not, serves the task's queue and has not yet failed the task."""
    is_fresh = ~Task.failed_on.contains(literal(",") + cast(Node.id, Text) + ",")
    return exists().where(Node.expires > now, Node.has_gpu | (Task.queue == CPU), is_fresh).correlate(Task)


def is_open_to(node: Node, now: datetime) -> ColumnElement[bool]:
    """SQL condition: the node may take the task. It may retry its own failure only if no other node can."""
    is_due = (Task.state == State.QUEUED) & Task.queue.in_(node.queues) & (Task.not_before <= now)
    return is_due & (~Task.failed_on.contains(f",{node.id},") | ~has_fresh_node(now))


def waiting_counts(session: Session, node: Node, now: datetime) -> dict[str, int]:
    """Count the tasks that this node may take, by queue."""
    query = select(Task.queue, func.count()).where(is_open_to(node, now)).group_by(Task.queue)
    return dict(session.execute(query).all())


def next_job(session: Session, node: Node, now: datetime) -> int | None:
    """Choose a job: first finishing steps, then reviews, then the least busy project, and fixes last."""
    review = case((~Job.is_fixing, func.coalesce(Job.pull_request, Job.base_of)))
    waiting = session.execute(
        select(Job.id, Job.project_id, func.coalesce(Job.served, Job.created).label("since"))
        .add_columns(Task.step, Task.queue, Job.is_fixing, review.label("review"))
        .join(Task)
        .where(is_open_to(node, now))
        .distinct()
    ).all()
    if not waiting:
        return None
    in_order = sorted((each for each in waiting if each.review is None), key=lambda each: -each.id)
    projects, oldest = {each.project_id for each in waiting}, {each.project_id: each.id for each in in_order}
    running = Counter(session.scalars(select(Job.project_id).join(Task).where(Task.state == State.RUNNING)))
    last_turn = select(Job.project_id, func.max(Job.served)).where(Job.project_id.in_(projects))
    served = dict(session.execute(last_turn.group_by(Job.project_id)).all())
    spare_gpus = node.has_gpu and not all(other.has_gpu for other in nodes.live(session, CPU, now))

    def rank(each: Row[Any]) -> tuple[Any, ...]:
        is_recent = now - each.since < PATIENCE
        return (
            each.step != Step.FINISH,
            each.is_fixing and is_recent,
            each.review is None and (is_recent or each.id != oldest[each.project_id]),
            spare_gpus and each.queue != GPU,
            running[each.project_id],
            served[each.project_id] or datetime.min,
            each.id,
        )

    return int(min(waiting, key=rank).id)


def next_task(session: Session, job: Job, node: Node, now: datetime) -> int | None:
    """Choose the job's next task: GPU tasks first, then the closest in `lanes` to the node, then longest."""
    order = (Task.queue == GPU).desc(), func.abs(Task.lanes - node.lanes), Task.expected.desc(), Task.id
    query = select(Task.id).where(Task.job_id == job.id, is_open_to(node, now))
    return session.scalar(query.order_by(*order).limit(1))
