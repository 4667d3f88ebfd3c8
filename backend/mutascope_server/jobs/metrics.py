"""The Prometheus metrics. They are read from the database, so all servers agree, and name no project."""

import hmac
import os
from collections.abc import Iterator, Mapping
from typing import Any

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from mutascope_server.auth.tokens import hashed
from mutascope_server.jobs import nodes
from mutascope_server.jobs.tables import OPEN, QUEUES, Job, State, Task
from mutascope_server.jobs.transactions import clock
from mutascope_server.web import addresses
from mutascope_server.web.guards import unauthorized

VARIABLE = "MUTASCOPE_METRICS_TOKEN"

router = APIRouter(include_in_schema=False)


def _gauge(name: str, meaning: str, labels: str, values: Mapping[Any, float]) -> Metric:
    family = GaugeMetricFamily(f"mutascope_{name}", meaning, labels=labels.split())
    for key, value in values.items():
        family.add_metric(list(map(str, key)) if isinstance(key, tuple) else [str(key)], value)
    return family


class _JobMetrics(Collector):
    def __init__(self, session: Session) -> None:
        self._session = session

    def collect(self) -> Iterator[Metric]:
        session, now = self._session, clock(self._session)
        jobs = dict(session.execute(select(Job.state, func.count()).group_by(Job.state)).all())
        yield _gauge("jobs", "Jobs by state.", "state", {state: jobs.get(state, 0) for state in State})
        counts = {(queue, state): 0 for queue in QUEUES for state in OPEN}
        waits, left, failures = (dict.fromkeys(QUEUES, 0.0) for _ in range(3))
        columns = Task.queue, Task.state, Task.not_before, Task.failures, Task.size, Task.judged
        for task in session.execute(select(*columns).where(Task.state.in_(OPEN))):
            counts[task.queue, task.state] += 1
            left[task.queue] += task.size - task.judged
            failures[task.queue] += task.failures
            if task.state == State.QUEUED:
                waits[task.queue] = max(waits[task.queue], (now - task.not_before).total_seconds())
        yield _gauge("tasks", "Tasks that have not ended.", "queue state", counts)
        yield _gauge("oldest_wait_seconds", "How long the oldest queued task has waited.", "queue", waits)
        yield _gauge("mutants_left", "Mutants that open jobs have yet to judge.", "queue", left)
        yield _gauge("task_failures", "Failed tries of the tasks that have not ended.", "queue", failures)
        states = dict.fromkeys(("live", "stopped", "lost"), 0)
        slots = {(queue, state): 0 for queue in QUEUES for state in ("free", "busy")}
        for node, state, work in nodes.statuses(session):
            states[state] += 1
            if state == "live":
                slots[node.queues[-1], "busy"] += len(work)
                slots[node.queues[-1], "free"] += max(0, node.slots - len(work))
        yield _gauge("nodes", "Nodes of the last day.", "state", states)
        yield _gauge("slots", "Slots of live nodes, without and with a GPU.", "kind state", slots)


def _is_from_this_machine(request: Request) -> bool:
    """Whether the request is local. A proxy also connects from loopback, so any sign of one means no."""
    state, headers = request.app.state, request.headers
    is_forwarded = any(name in headers for name in ("forwarded", "x-forwarded-for", "x-real-ip"))
    is_named = not addresses.is_allowed(headers.get("host", "localhost"), ())
    return state.is_loopback and not (state.public_url or is_forwarded or is_named)


@router.get("/metrics")
def metrics(request: Request) -> Response:
    wanted, given = os.environ.get(VARIABLE), request.headers.get("authorization", "")
    if not wanted and not _is_from_this_machine(request):
        raise unauthorized(f"Off this machine, the metrics need a token. Set {VARIABLE} on the server.")
    if wanted and not hmac.compare_digest(hashed(given), hashed(f"Bearer {wanted}")):
        raise unauthorized(f"Send the value of {VARIABLE} as `Authorization: Bearer TOKEN`.")
    with Session(request.app.state.engine) as session:
        return Response(generate_latest(_JobMetrics(session)), media_type=CONTENT_TYPE_PLAIN_0_0_4)
