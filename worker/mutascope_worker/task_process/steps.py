"""Plans a job, runs one of its shards, or makes the fix of its run."""

import contextlib
import functools
import os
from collections.abc import Callable
from dataclasses import replace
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
from mutascope_worker.task_process.messages import PlanEvent, ScopeFolders, TaskInput, TaskReporter
from mutascope_worker.task_process.remote_cache import RemoteCache

#: Jobs ignore these settings, which describe one person's machine or one local run.
_NOT_FOR_JOBS = ("python", "report", "since", "shard", "sample", "events", "id", "max_time", "for_report")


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


class _Stages(Progress):
    """Reports stages but no verdicts, for a step that does not fill a run."""

    def __init__(self, reporter: TaskReporter) -> None:
        self._reporter = reporter

    def stage(self, text: str) -> None:
        self._reporter.stage(text)


class TaskSteps:
    """One process does one of the steps. `stack` holds the environment's locks until that has ended."""

    def __init__(self, task: TaskInput, reporter: TaskReporter, stack: contextlib.ExitStack) -> None:
        self._task, self._reporter, self._stack = task, reporter, stack
        project = Path(task.checkout)
        settings = load_from(project, task.base_tip, {}) if task.base_tip else load_settings(project, {})
        lanes = min(task.lanes, settings.jobs or task.lanes)
        self._settings = replace(settings, jobs=lanes, **dict.fromkeys(_NOT_FOR_JOBS))  # type: ignore[arg-type]

    def plan(self) -> None:
        task, settings, report = self._task, self._settings, Report()
        if task.kinds == ["fix"]:  # The run exists already, and the plan only has to read the GPU policy.
            self._reporter.send(PlanEvent(to_json(report), settings.gpu, task.kinds))
            return
        if task.merge_base or task.head:
            report = self._plan_review()
        elif "mutants" in task.kinds:
            self._reporter.stage("Making mutants")
            found = catalogue.find_mutants(settings, self._syntax_error)
            catalogue.fill(report, found, found.candidates)
        kinds = [kind for kind in task.kinds if KINDS[kind].applies(settings)]
        if not kinds:
            raise BadInput(f"This commit has nothing for a job of the kind {' or '.join(task.kinds)}.")
        report.scope = report.scope if "mutants" in kinds else {"only": ", ".join(kinds)}
        self._reporter.send(PlanEvent(to_json(report), settings.gpu, kinds))

    def shard(self) -> None:
        settings, assignment = self._prepare_run()
        self._reporter.began = monotonic()
        self._reporter.described(KINDS[self._task.kind].run(settings, self._reporter, assignment), {})

    def fix(self) -> None:
        from mutascope.engine.fix.run import fix as make_fix  # Only this step needs it.

        halt = Halt(self._task.seconds)
        settings, assignment = self._prepare_run()
        # The job's time limit is a bound, and no request to search for that long.
        settings, assignment = replace(settings, max_time=None), replace(assignment, mutants=None)
        found = make_fix(settings, from_json(self._task.report), _Stages(self._reporter), halt, assignment)
        if halt.is_due() and not found.remedies:  # An empty fix must not replace an earlier one.
            raise CannotJudge("No remedy was proven within the project's time limit.")
        self._reporter.fixed(found)

    def _syntax_error(self, text: str) -> str:
        """Check syntax that is newer than our Python's. A plan builds the environment only for this."""
        return self._interpreter.syntax_error(text)

    def _plan_review(self) -> Report:
        task = self._task
        settings, assignment = self._prepare_run()
        cache = self._stack.enter_context(contextlib.closing(Cache(Path(":memory:"))))
        head = from_json(task.head) if task.head else None
        assignment = replace(assignment, cache=cache, mutants=None, head=head)
        settings = replace(settings, since=task.merge_base or None)
        may_use_gpu = task.has_gpu_nodes and settings.gpu != "never"
        report = select(settings, _Stages(self._reporter), assignment, may_use_gpu)
        report.scope |= {"since": task.base_branch} if task.merge_base else {}
        return report

    def _prepare_run(self) -> tuple[Settings, Assignment]:
        """Set up the environment, and return the settings and the assignment for running the tests."""
        task, made = self._task, self._environment
        folders = {task.checkout: "<checkout>", task.own_folders[0]: "<home>"}
        if made.folder:
            os.environ.update(environments.activation(made.python))
            folders[str(made.folder)] = "<environment>"
        no_cache = self._settings.no_cache or task.no_cache
        settings = replace(self._settings, python=self._interpreter.executable, no_cache=no_cache)
        twin = made.twin or environments.editable_checkout(self._interpreter, settings.project)
        prints = PortableFingerprints(folders, task.device)
        host_locks = HostLocks(SharedLock(*task.gpu_turns), SharedLock(*task.host_turns))
        cache = RemoteCache(task, prints, self._reporter)
        return settings, Assignment(
            cache, task.mutants, task.flaky, prints, host_locks, twin, task.may_be_repeated, map_store=cache
        )

    @functools.cached_property
    def _environment(self) -> Environment:
        task = self._task
        own = ScopeFolders(*map(Path, task.own_folders))
        shared = ScopeFolders(*map(Path, task.shared_folders)) if task.shared_folders else None
        found = environments.environment(self._settings, task.python, own, self._reporter, shared)
        return self._stack.enter_context(found)

    @functools.cached_property
    def _interpreter(self) -> Interpreter:
        made = self._environment
        try:
            return find_interpreter(self._settings.project, made.python)
        except BadInput as error:  # Another node's interpreter may work.
            hint = (
                "The project's `setup` must install pytest."
                if made.folder
                else "Or give the project a `setup`."
            )
            raise SetupFailed(f"{error} {hint}") from None
