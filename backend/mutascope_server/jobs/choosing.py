"""Which waiting task a free slot takes. A broker's queue could give neither this order nor fairness."""

from collections import Counter
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from mutascope_server.jobs import nodes
from mutascope_server.store.job_tables import CPU, GPU, Job, Node, State, Step, Task

#: A job that has had no slot for this long ranks with pull requests.
PATIENCE = timedelta(minutes=30)
#: After a failure the other nodes get this head start, as the fault may be the node's.
_HEAD_START = timedelta(seconds=3)


def is_open_to(node: Node, now: datetime) -> ColumnElement[bool]:
    failed_here = (Task.failures > 0) & (Task.node_id == node.id) & (Task.not_before > now - _HEAD_START)
    return (
        (Task.state == State.QUEUED) & Task.queue.in_(node.queues) & (Task.not_before <= now) & ~failed_here
    )


def waiting_counts(session: Session, node: Node | None, now: datetime) -> dict[str, int]:
    """By queue: the tasks that this node may take, or that any may."""
    is_open = is_open_to(node, now) if node else (Task.state == State.QUEUED) & (Task.not_before <= now)
    return dict(session.execute(select(Task.queue, func.count()).where(is_open).group_by(Task.queue)).all())


def next_job(session: Session, node: Node, now: datetime) -> int | None:
    """Jobs that only need finishing; pull requests; then the project with the fewest running tasks."""
    waiting = session.execute(
        select(
            Job.id, Job.project_id, Job.pull_request, func.coalesce(Job.served, Job.created).label("since")
        )
        .add_columns(Task.step, Task.queue)
        .join(Task)
        .where(is_open_to(node, now))
        .distinct()
    ).all()
    if not waiting:
        return None
    projects = {each.project_id for each in waiting}
    running = Counter(session.scalars(select(Job.project_id).join(Task).where(Task.state == State.RUNNING)))
    last_turn = select(Job.project_id, func.max(Job.served)).where(Job.project_id.in_(projects))
    served = dict(session.execute(last_turn.group_by(Job.project_id)).all())
    spare_gpus = node.has_gpu and not all(other.has_gpu for other in nodes.live(session, CPU, now))
    return int(
        min(
            waiting,
            key=lambda each: (
                each.step != Step.FINISH,
                each.pull_request is None and now - each.since < PATIENCE,
                spare_gpus and each.queue != GPU,
                running[each.project_id],
                served[each.project_id] or datetime.min,
                each.pull_request is None,
                each.id,
            ),
        ).id
    )


def next_task(session: Session, job: Job, node: Node, now: datetime) -> int | None:
    """The longest of those that were cut for a slot of this size."""
    order = (Task.queue == GPU).desc(), func.abs(Task.lanes - node.lanes), Task.expected.desc(), Task.id
    return session.scalar(
        select(Task.id).where(Task.job_id == job.id, is_open_to(node, now)).order_by(*order).limit(1)
    )
