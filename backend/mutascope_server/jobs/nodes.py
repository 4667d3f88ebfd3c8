"""Registers nodes, and tells which are live and what they are doing."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import delete, func, select, update
from sqlalchemy.orm import Session

from mutascope_server.broker import RUN_NEXT_TASK, send_after_commit
from mutascope_server.jobs.tables import Job, Node, State, Task
from mutascope_server.jobs.transactions import clock

#: How long a node that has gone stays on the list.
_REMEMBERED = timedelta(days=1)


class NodeStatus(NamedTuple):
    node: Node
    #: `live`, `stopped` or `lost`.
    state: str
    work: list[tuple[Task, Job]]


def register(session: Session, node: Node, lease: float) -> None:
    node.started = clock(session)
    node.expires = node.started + timedelta(seconds=lease)
    is_gone = Node.expires < node.started
    is_forgotten = Node.expires < node.started - _REMEMBERED
    session.execute(delete(Node).where((is_gone & (Node.name == node.name)) | is_forgotten))
    session.add(node)
    session.flush()


def keep_alive(session: Session, node: Node, until: datetime) -> None:
    node.expires = until
    session.merge(node)  # This inserts the row again if it was deleted during a long absence.


def sign_off(session: Session, node: Node) -> None:
    session.execute(update(Node).filter_by(id=node.id).values(expires=clock(session), has_stopped=True))


def live(session: Session, queue: str, at: datetime) -> Sequence[Node]:
    return [node for node in session.scalars(select(Node).where(Node.expires > at)) if queue in node.queues]


def wake(session: Session, queue: str) -> None:
    """After the commit, send a message for each queued task, up to the number of live slots."""
    queued = session.scalar(select(func.count(Task.id)).filter_by(state=State.QUEUED, queue=queue)) or 0
    slots = sum(node.slots for node in live(session, queue, clock(session)))
    send_after_commit(session, RUN_NEXT_TASK, queue=queue, copies=min(queued, max(1, slots)))


def statuses(session: Session) -> list[NodeStatus]:
    """Return the nodes of the last day with their running tasks, live ones first."""
    now, work = clock(session), defaultdict(list)
    running = select(Task, Job).join(Job).where(Task.state == State.RUNNING).order_by(Task.id)
    for task, job in session.execute(running):
        work[task.node_id].append((task, job))
    found = [
        NodeStatus(
            node, "live" if node.expires > now else "stopped" if node.has_stopped else "lost", work[node.id]
        )
        for node in session.scalars(select(Node).where(Node.expires > now - _REMEMBERED))
    ]
    return sorted(found, key=lambda each: (each.state, each.node.name, each.node.id))
