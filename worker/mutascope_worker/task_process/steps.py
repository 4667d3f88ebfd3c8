"""Plans a job, runs one of its shards, or makes the fix of its run."""

import contextlib
import dataclasses
import functools
import os
from pathlib import Path
from time import monotonic

from mutascope.engine.assignment import Assignment
from mutascope.engine.cache.fingerprints import PortableFingerprints
from mutascope.engine.cache.store import Cache
from mutascope.engine.halt import Halt
from mutascope.engine.host.host_locks import HostLocks, SharedLock
from mutascope.engine.progress import Progress
from mutascope.engine.project import catalogue
from mutascope.engine.project.base_settings import load_from
from mutascope.engine.project.interpreter import Interpreter, find_interpreter
from mutascope.engine.run import select
from mutascope.errors import BadInput, CannotJudge
from mutascope.report.decoder import from_json
from mutascope.report.encoder import to_json
from mutascope.report.model import Report
from mutascope.settings import Settings, load_settings
from mutascope_worker.task_process.environments import (
    Environment,
    SetupFailed,
    Shelf,
    activation,
    editable_checkout,
    environment,
)
from mutascope_worker.task_process.kinds import KINDS
from mutascope_worker.task_process.remote_cache import RemoteCache
from mutascope_worker.task_process.reporter import TaskReporter
from mutascope_worker.task_process.task_input import TaskInput

#: Settings that speak of one person's machine, or of one run on it.
_NOT_FOR_JOBS = ("python", "report", "since", "shard", "id", "max_time", "for_report")


def plan(order: TaskInput, reporter: TaskReporter) -> None:
    settings, report = _settings(order), Report()
    if order.kinds == ["fix"]:  # there is a run already, and only the GPU policy is still to be learnt
        reporter.send("planned", report=to_json(report), gpu=settings.gpu, kinds=order.kinds)
        return
    with contextlib.ExitStack() as stack:

        @functools.cache
        def interpreter() -> Interpreter:
            """Only for syntax that is newer than ours, so that a plan seldom waits for a setup."""
            return _interpreter(settings, _environment(stack, order, settings, reporter))

        if order.merge_base or order.head:
            report = _plan_review(stack, order, settings, reporter)
        elif "mutants" in order.kinds:
            reporter.stage("Making mutants")
            found = catalogue.find_mutants(settings, lambda text: interpreter().syntax_error(text))
            catalogue.fill(report, found, found.candidates)
    if not (kinds := [kind for kind in order.kinds if KINDS[kind].applies(settings)]):
        raise BadInput(f"This commit has nothing for a job of the kind {' or '.join(order.kinds)}.")
    report.scope = report.scope if "mutants" in kinds else {"only": ", ".join(kinds)}
    reporter.send("planned", report=to_json(report), gpu=settings.gpu, kinds=kinds)


def _plan_review(
    stack: contextlib.ExitStack, order: TaskInput, settings: Settings, reporter: TaskReporter
) -> Report:
    settings, assignment = _prepare_run(stack, order, settings, reporter)
    head = from_json(order.head) if order.head else None
    assignment = dataclasses.replace(
        assignment,
        cache=stack.enter_context(contextlib.closing(Cache(Path(":memory:")))),
        mutants=None,
        head=head,
    )
    settings = dataclasses.replace(settings, since=order.merge_base or None)
    report = select(settings, _Stages(reporter), assignment, order.has_gpu_nodes and settings.gpu != "never")
    report.scope |= {"since": order.base_branch} if order.merge_base else {}
    return report


class _Stages(Progress):
    """For a step whose verdicts go to no run."""

    def __init__(self, reporter: TaskReporter) -> None:
        self._reporter = reporter

    def stage(self, text: str) -> None:
        self._reporter.stage(text)


def shard(order: TaskInput, reporter: TaskReporter) -> None:
    with contextlib.ExitStack() as stack:
        settings, assignment = _prepare_run(stack, order, _settings(order), reporter)
        reporter.began = monotonic()
        reporter.described(KINDS[order.kind].run(settings, reporter, assignment), {})


def fix(order: TaskInput, reporter: TaskReporter) -> None:
    from mutascope.engine.fix.run import fix as make_fix  # late, since no other step needs it

    halt = Halt(order.seconds)
    with contextlib.ExitStack() as stack:
        settings, assignment = _prepare_run(stack, order, _settings(order), reporter)
        assignment = dataclasses.replace(assignment, mutants=None)
        found = make_fix(settings, from_json(order.report), _Stages(reporter), halt, assignment)
        if halt.is_due() and not found.remedies:  # it must not replace an earlier one
            raise CannotJudge("No remedy was proven within the project's time limit.")
        reporter.fixed(found)


def _prepare_run(
    stack: contextlib.ExitStack, order: TaskInput, settings: Settings, reporter: TaskReporter
) -> tuple[Settings, Assignment]:
    """All that running the project's tests takes."""
    made = _environment(stack, order, settings, reporter)
    folders = {order.checkout: "<checkout>", order.home: "<home>"}
    if made.folder:
        os.environ.update(activation(made.python))
        folders[str(made.folder)] = "<environment>"
    interpreter = _interpreter(settings, made)
    settings = dataclasses.replace(
        settings, python=interpreter.executable, no_cache=settings.no_cache or order.no_cache
    )
    twin = made.twin or editable_checkout(interpreter, settings.project)
    prints = PortableFingerprints(folders, order.device)
    neighbours = HostLocks(SharedLock(*order.gpu_turns), SharedLock(*order.host_turns))
    cache = RemoteCache(order, prints, reporter)
    return settings, Assignment(
        cache, order.mutants, order.flaky, prints, neighbours, twin, order.may_be_repeated
    )


def _settings(order: TaskInput) -> Settings:
    project = Path(order.checkout)
    settings = load_from(project, order.base_tip, {}) if order.base_tip else load_settings(project, {})
    lanes = min(order.lanes, settings.jobs or order.lanes)
    return dataclasses.replace(settings, jobs=lanes, **dict.fromkeys(_NOT_FOR_JOBS))  # type: ignore[arg-type]


def _environment(
    stack: contextlib.ExitStack, order: TaskInput, settings: Settings, reporter: TaskReporter
) -> Environment:
    own = Shelf(Path(order.environments), Path(order.home))
    shared = Shelf(Path(order.shared_environments), Path(order.shared_home)) if order.shared_home else None
    return stack.enter_context(environment(settings, order.python, own, reporter, shared))


def _interpreter(settings: Settings, made: Environment) -> Interpreter:
    try:
        return find_interpreter(settings.project, made.python)
    except BadInput as error:  # another node's may do
        hint = (
            "The project's `setup` must install pytest." if made.folder else "Or give the project a `setup`."
        )
        raise SetupFailed(f"{error} {hint}") from None
