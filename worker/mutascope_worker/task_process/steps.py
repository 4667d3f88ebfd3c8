"""Plans a job, runs one of its shards, or makes the fix of its run."""

import contextlib
import dataclasses
import functools
import os
from collections.abc import Callable
from pathlib import Path
from time import monotonic
from typing import NamedTuple

from mutascope.engine.assignment import Assignment
from mutascope.engine.cache.fingerprints import PortableFingerprints
from mutascope.engine.cache.store import Cache
from mutascope.engine.checks.runs import has_goldens, has_optimizers, run_goldens, run_optimizers
from mutascope.engine.halt import Halt
from mutascope.engine.host.host_locks import HostLocks, SharedLock
from mutascope.engine.progress import Progress
from mutascope.engine.project import catalogue
from mutascope.engine.project.base_settings import load_from
from mutascope.engine.project.interpreter import Interpreter, find_interpreter
from mutascope.engine.run import run, select
from mutascope.errors import BadInput, CannotJudge
from mutascope.report.decoder import from_json
from mutascope.report.document import to_json
from mutascope.report.model import Report
from mutascope.settings import Settings, load_settings
from mutascope_worker.task_process import environments
from mutascope_worker.task_process.environments import Environment, SetupFailed
from mutascope_worker.task_process.messages import ScopeFolders, TaskInput, TaskReporter
from mutascope_worker.task_process.remote_cache import RemoteCache

#: Jobs ignore these settings, which describe one person's machine or one local run.
_NOT_FOR_JOBS = ("python", "report", "since", "shard", "id", "max_time", "for_report")


class JobKind(NamedTuple):
    #: Tells whether the project has anything of this kind, without running its code.
    applies: Callable[[Settings], bool]
    run: Callable[[Settings, Progress, Assignment], Report]


def _mutants(settings: Settings, progress: Progress, assignment: Assignment) -> Report:
    return run(settings, progress, assignment=assignment)


def _checks(
    check: Callable[..., Report], settings: Settings, progress: Progress, assignment: Assignment
) -> Report:
    """Run the checks alone on the GPU, so that none fails for memory that another slot has taken."""
    with assignment.host_locks.gpu.take(alone=True, halt=Halt()):
        return check(settings, progress, twin=assignment.twin)


#: What each kind of job does in a shard. To add a kind, enter it here and in `jobs.submit.DEFAULT_KINDS`. It
#: gets one shard, and its report's `golden`, `optimizers`, `findings` and `notes` join the run.
KINDS = {
    "mutants": JobKind(lambda _: True, _mutants),
    "golden": JobKind(has_goldens, functools.partial(_checks, run_goldens)),
    "optim": JobKind(has_optimizers, functools.partial(_checks, run_optimizers)),
}


def plan(task: TaskInput, reporter: TaskReporter) -> None:
    settings, report = _settings(task), Report()
    if task.kinds == ["fix"]:  # The run exists already, and the plan only has to read the GPU policy.
        reporter.send("planned", report=to_json(report), gpu=settings.gpu, kinds=task.kinds)
        return
    with contextlib.ExitStack() as stack:

        @functools.cache
        def interpreter() -> Interpreter:
            """Build the environment lazily: it is needed only to check syntax newer than our Python's."""
            return _interpreter(settings, _environment(stack, task, settings, reporter))

        if task.merge_base or task.head:
            report = _plan_review(stack, task, settings, reporter)
        elif "mutants" in task.kinds:
            reporter.stage("Making mutants")
            found = catalogue.find_mutants(settings, lambda text: interpreter().syntax_error(text))
            catalogue.fill(report, found, found.candidates)
    if not (kinds := [kind for kind in task.kinds if KINDS[kind].applies(settings)]):
        raise BadInput(f"This commit has nothing for a job of the kind {' or '.join(task.kinds)}.")
    report.scope = report.scope if "mutants" in kinds else {"only": ", ".join(kinds)}
    reporter.send("planned", report=to_json(report), gpu=settings.gpu, kinds=kinds)


def _plan_review(
    stack: contextlib.ExitStack, task: TaskInput, settings: Settings, reporter: TaskReporter
) -> Report:
    settings, assignment = _prepare_run(stack, task, settings, reporter)
    head = from_json(task.head) if task.head else None
    assignment = dataclasses.replace(
        assignment,
        cache=stack.enter_context(contextlib.closing(Cache(Path(":memory:")))),
        mutants=None,
        head=head,
    )
    settings = dataclasses.replace(settings, since=task.merge_base or None)
    report = select(settings, _Stages(reporter), assignment, task.has_gpu_nodes and settings.gpu != "never")
    report.scope |= {"since": task.base_branch} if task.merge_base else {}
    return report


class _Stages(Progress):
    """Reports stages but no verdicts, for a step that does not fill a run."""

    def __init__(self, reporter: TaskReporter) -> None:
        self._reporter = reporter

    def stage(self, text: str) -> None:
        self._reporter.stage(text)


def shard(task: TaskInput, reporter: TaskReporter) -> None:
    with contextlib.ExitStack() as stack:
        settings, assignment = _prepare_run(stack, task, _settings(task), reporter)
        reporter.began = monotonic()
        reporter.described(KINDS[task.kind].run(settings, reporter, assignment), {})


def fix(task: TaskInput, reporter: TaskReporter) -> None:
    from mutascope.engine.fix.run import fix as make_fix  # Only this step needs it.

    halt = Halt(task.seconds)
    with contextlib.ExitStack() as stack:
        settings, assignment = _prepare_run(stack, task, _settings(task), reporter)
        assignment = dataclasses.replace(assignment, mutants=None)
        found = make_fix(settings, from_json(task.report), _Stages(reporter), halt, assignment)
        if halt.is_due() and not found.remedies:  # An empty fix must not replace an earlier one.
            raise CannotJudge("No remedy was proven within the project's time limit.")
        reporter.fixed(found)


def _prepare_run(
    stack: contextlib.ExitStack, task: TaskInput, settings: Settings, reporter: TaskReporter
) -> tuple[Settings, Assignment]:
    """Set up the environment, and return the settings and the assignment for running the tests."""
    made = _environment(stack, task, settings, reporter)
    folders = {task.checkout: "<checkout>", task.own_folders[0]: "<home>"}
    if made.folder:
        os.environ.update(environments.activation(made.python))
        folders[str(made.folder)] = "<environment>"
    interpreter = _interpreter(settings, made)
    settings = dataclasses.replace(
        settings, python=interpreter.executable, no_cache=settings.no_cache or task.no_cache
    )
    twin = made.twin or environments.editable_checkout(interpreter, settings.project)
    prints = PortableFingerprints(folders, task.device)
    host_locks = HostLocks(SharedLock(*task.gpu_turns), SharedLock(*task.host_turns))
    cache = RemoteCache(task, prints, reporter)
    return settings, Assignment(
        cache, task.mutants, task.flaky, prints, host_locks, twin, task.may_be_repeated
    )


def _settings(task: TaskInput) -> Settings:
    project = Path(task.checkout)
    settings = load_from(project, task.base_tip, {}) if task.base_tip else load_settings(project, {})
    lanes = min(task.lanes, settings.jobs or task.lanes)
    return dataclasses.replace(settings, jobs=lanes, **dict.fromkeys(_NOT_FOR_JOBS))  # type: ignore[arg-type]


def _environment(
    stack: contextlib.ExitStack, task: TaskInput, settings: Settings, reporter: TaskReporter
) -> Environment:
    own = ScopeFolders(*map(Path, task.own_folders))
    shared = ScopeFolders(*map(Path, task.shared_folders)) if task.shared_folders else None
    return stack.enter_context(environments.environment(settings, task.python, own, reporter, shared))


def _interpreter(settings: Settings, made: Environment) -> Interpreter:
    try:
        return find_interpreter(settings.project, made.python)
    except BadInput as error:  # Another node's interpreter may work.
        hint = (
            "The project's `setup` must install pytest." if made.folder else "Or give the project a `setup`."
        )
        raise SetupFailed(f"{error} {hint}") from None
