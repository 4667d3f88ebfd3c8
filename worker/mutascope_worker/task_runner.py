"""Runs one claimed task, from the checkout to the last write to the database."""

import logging
import threading
from collections.abc import Callable
from pathlib import Path
from time import monotonic
from typing import Concatenate, ParamSpec, TypeVar

from sqlalchemy import select
from sqlalchemy.orm import Session

from mutascope.engine.cache.fingerprints import processor
from mutascope.errors import BadInput
from mutascope.report.document import to_json
from mutascope.text import digest_of, plural
from mutascope_server import logs
from mutascope_server.db.key_file import KeyUnavailable
from mutascope_server.jobs import approval, claims, job_log, nodes
from mutascope_server.jobs.claims import Claim, LeaseLost
from mutascope_server.jobs.steps import finish_step, fix_step, plan_step, results, verdict_cache
from mutascope_server.jobs.submit import FIX, MUTANTS
from mutascope_server.jobs.tables import CPU, GPU, LOG_QUOTE, Job, Step, Task
from mutascope_server.jobs.transactions import OUTAGES, changing, clock, is_outage
from mutascope_server.projects import credentials
from mutascope_server.projects.tables import Project
from mutascope_worker.devices import NodeSlot
from mutascope_worker.masker import Masker
from mutascope_worker.mirror import GitFailed, Mirror
from mutascope_worker.node_config import NodeConfig
from mutascope_worker.node_folder import DEFAULT_BRANCH
from mutascope_worker.processes import Stopped
from mutascope_worker.remote import Remote
from mutascope_worker.task_launch import CodeOrigin, task_launch
from mutascope_worker.task_output import TaskOutcome, TaskOutput
from mutascope_worker.task_process.messages import TaskInput

P = ParamSpec("P")
T = TypeVar("T")

#: How often to retry a write that the database rejects while it is up, as for a full disk.
_MAX_REFUSALS = 3
_QUOTED_LINES, _QUOTED_CHARACTERS = 15, 2000


class TaskRunner:
    def __init__(self, config: NodeConfig, slot: NodeSlot, claim: Claim) -> None:
        #: Set when the lease is lost or the node stops.
        self.stop = threading.Event()
        self.claim, self._config, self._slot = claim, config, slot
        self._device = slot.gpu_name if claim.queue == GPU else CPU
        self._node_kind = digest_of(processor(), self._device)[:16]
        self._merge_base = ""

    def perform(self) -> None:
        claim, began = self.claim, monotonic()
        fields = {"job": claim.job, "task": claim.task, "step": claim.step, "slot": self._slot.number}
        logs.event("task_started", **fields, device=self._device)
        try:
            result = self._try()
        except (LeaseLost, Stopped):
            result = "dropped"
        logs.event("task_ended", **fields, result=result, seconds=round(monotonic() - began, 1))

    def _try(self) -> str:
        try:
            if self.claim.step == Step.FINISH:
                self._write(finish_step.finish, self.claim)
                return "done"
            with self._config.folder.slot_folder(self._slot.number) as folder:
                return self._work(folder)
        except LeaseLost:
            raise
        except Stopped:
            why = f"The worker {self._config.name} was stopped. Another will take over."
            self._write(lambda session: claims.release(session, *claims.held(session, self.claim), why))
            return "released"
        except (GitFailed, KeyUnavailable) as error:
            return self._fail(str(error))
        except BadInput as error:
            return self._fail(str(error), is_final=True)
        except Exception as error:  # Report any other fault now, so the job need not wait for the lease.
            logging.getLogger("mutascope").exception("A task crashed")
            return self._fail(f"The worker failed: {logs.described(error)}")

    def _work(self, folder: Path) -> str:
        job, task, remote, wanted = self._write(self._read)
        config, project = self._config, remote.folder_name(job.project_id)
        masker = Masker(config.passed, [remote.login])
        output = TaskOutput({id: each.place for id, each in wanted.items()}, masker)
        if task.kind == MUTANTS and not wanted:  # The last try judged them all.
            return self._write(self._conclude, results.Batch(), TaskOutcome(""))
        tree = folder / remote.name
        scope = self._check_out(job, Mirror(config.folder.mirror(project), remote, self.stop), tree)
        origin = CodeOrigin(job.project_id, project, scope, remote, self._write(_all_remotes))
        task_input = TaskInput(str(tree), config.python, config.lanes, self._device, job.kinds)
        task_input.kind, task_input.flaky = task.kind, task.flaky
        task_input.no_cache, task_input.may_be_repeated = job.no_cache, not task.failures
        task_input.mutants = {id: each.path for id, each in wanted.items()}
        uses_cache = wanted or task.step == Step.PLAN  # A plan has no mutants yet, and gets the test map.
        entries = self._write(verdict_cache.load, job, self._node_kind, wanted) if uses_cache else {}
        task_input.known = [(mutant, seed, body) for (mutant, seed), body in entries.items()]
        if job.base_ref or job.base_of or job.base_tip:
            self._write(self._for_review, job, task_input)
        if FIX in job.kinds:
            self._write(self._for_fix, task_input)
        try:
            with task_launch(config, self._slot, self.claim.queue == GPU, origin, task_input) as launch:
                output.run(task_input, launch, self.stop, self._record)
        except Stopped:
            self._record(output.take())
            raise
        outcome, batch = output.outcome, output.take()
        if outcome.failure and not outcome.is_final:
            quoted = "\n".join(output.tail.strip().splitlines()[-_QUOTED_LINES:])[-_QUOTED_CHARACTERS:]
            outcome.failure += LOG_QUOTE + quoted if quoted else ""
        return self._write(self._conclude, batch, outcome)

    def _read(self, session: Session) -> tuple[Job, Task, Remote, dict[str, results.PendingMutant]]:
        job, task = claims.held(session, self.claim, writes=False)
        if not job.project.repo:
            raise BadInput("The project no longer has a repository.")
        token, key = credentials.load(job.project, "repo_token"), credentials.load(job.project, "deploy_key")
        session.refresh(task, ["flaky"])
        remote = Remote(credentials.load_repo(job.project), token, key)
        return job, task, remote, results.remaining(session, task)

    def _for_review(self, session: Session, job: Job, task_input: TaskInput) -> None:
        task_input.base_branch = (job.base_ref or "").removeprefix("refs/heads/")
        task_input.base_tip = job.base_tip or ""
        if self.claim.step == Step.PLAN:
            task_input.merge_base = self._merge_base
            task_input.has_gpu_nodes = job.gpu != "never" and bool(nodes.live(session, GPU, clock(session)))
            task_input.head = to_json(plan_step.head_of(session, job)) if job.base_of else None

    def _for_fix(self, session: Session, task_input: TaskInput) -> None:
        job, task = claims.held(session, self.claim)
        if task.step == Step.PLAN:
            task_input.kinds = fix_step.kinds_to_plan(session, job)
        elif task.step == Step.FIX:
            task_input.report = to_json(fix_step.report_of(session, job))
            task_input.seconds = fix_step.seconds_for(session, job)

    def _check_out(self, job: Job, mirror: Mirror, tree: Path) -> str:
        """Pin the job's commits, check out its code, and return the scope whose folders it uses."""

        def pin(session: Session, said: str) -> None:
            stored, task = claims.held(session, self.claim)
            stored.commit, stored.branch, stored.base_tip = job.commit, job.branch, job.base_tip
            job_log.write(session, stored, task, said)

        with mirror.opened():
            if job.commit is None:
                job.commit, job.branch = mirror.resolve(job.ref)
                self._write(pin, f"{job.ref} is at {job.commit}.")
            if self.claim.step == Step.PLAN:  # Every job begins with this step.
                self._require_approval(job, job.commit, mirror)
            if job.base_ref and job.base_tip is None:
                job.base_tip = mirror.resolve(job.base_ref).commit
                self._write(pin, f"The settings are those of {job.base_ref} at {job.base_tip}.")
            if job.base_tip:
                mirror.obtain(job.base_tip, job.base_ref or job.ref)
            if job.base_ref and job.base_tip:
                mirror.obtain(job.commit, job.ref)
                self._merge_base = mirror.merge_base(job.base_tip, job.commit) or ""
                if not self._merge_base:
                    raise BadInput(f"The commit shares no history with {job.base_ref}.")
            mirror.check_out(job.commit, job.ref, tree)
            scope = _scope(job, mirror)
        if self.claim.step == Step.PLAN and (tree / ".gitmodules").exists():
            self._record(results.Batch(log="The repository has submodules, which are not fetched."))
        return scope

    def _require_approval(self, job: Job, commit: str, mirror: Mirror) -> None:
        def may_run(commit: str) -> bool:
            is_cleared = self._write(approval.is_cleared, job.project_id, commit)
            return is_cleared or mirror.is_own(commit)

        mirror.obtain(commit, job.ref)
        parents = mirror.parents(commit) if approval.is_trial_merge(job.ref) else []
        if not all(map(may_run, parents if len(parents) > 1 else [commit])):
            raise approval.refusal(commit)

    def _record(self, batch: results.Batch) -> None:
        self._write(results.record, self.claim, self._node_kind, batch)

    def _conclude(self, session: Session, batch: results.Batch, outcome: TaskOutcome) -> str:
        job, task = results.record(session, self.claim, self._node_kind, batch)
        if job.is_fixing:
            return self._conclude_fix(session, job, task, outcome)
        failure = outcome.failure or self._shortfall(task)
        if outcome.lacks_gpu and job.gpu == "prefer" and task.queue == CPU and task.step == Step.SHARD:
            task.summary = {finish_step.NEEDS_GPU: outcome.failure}
            job_log.write(session, job, task, outcome.failure)
        elif failure:
            claims.fail(session, job, task, failure, outcome.is_final)
            return "failed"
        if outcome.plan:
            if self._merge_base:  # Overwrite the base that tested code reported, since a job may run on it.
                outcome.plan.changes.base = self._merge_base
            plan_step.store_plan(session, self.claim, outcome.plan, outcome.gpu, outcome.kinds)
        else:
            claims.complete(session, job, task)
        return "done"

    def _conclude_fix(self, session: Session, job: Job, task: Task, outcome: TaskOutcome) -> str:
        if not outcome.failure and task.step == Step.PLAN:
            job.gpu = job.gpu or outcome.gpu
            fix_step.begin(session, job, task)
        elif not outcome.failure and outcome.fix:
            fix_step.store(session, job, task, outcome.fix)
        elif not (outcome.lacks_gpu and fix_step.move_to_gpu(session, job, task, outcome.failure)):
            failure = outcome.failure or "The task's process sent no fix."
            claims.fail(session, job, task, failure, outcome.is_final)
            return "failed"
        return "done"

    def _shortfall(self, task: Task) -> str:
        if task.judged >= task.size:
            return ""
        return (
            f"This worker did not make {plural(task.size - task.judged, 'mutant')} of the plan. "
            "All workers need the same release of Mutascope."
        )

    def _fail(self, why: str, is_final: bool = False) -> str:
        self._write(lambda session: claims.fail(session, *claims.held(session, self.claim), why, is_final))
        return "failed"

    def _write(self, change: Callable[Concatenate[Session, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Run `change` in a transaction, and retry through an outage. Raise Stopped if told to stop."""
        failure_log, refusals = logs.FailureLog("write"), 0
        while True:
            try:
                with changing(self._config.engine) as session:
                    return change(session, *args, **kwargs)
            except OUTAGES as error:
                refusals += 0 if is_outage(error) else 1
                if refusals > _MAX_REFUSALS:
                    raise
                failure_log.failed(error)
                if self.stop.wait(0.5):
                    raise Stopped from None


def _all_remotes(session: Session) -> tuple[Remote, ...]:
    return tuple(Remote(repo) for repo in session.scalars(select(Project.repo)) if repo)


def _scope(job: Job, mirror: Mirror) -> str:
    """Return the scope whose folders the job may write to. See `node_folder`."""
    if job.pull_request:
        return f"pull-{job.pull_request}"
    commits = filter(None, (job.commit, job.base_tip))
    if all(mirror.is_on_branch(commit, job.project.default_branch) for commit in commits):
        return DEFAULT_BRANCH
    return digest_of(job.ref)[:16]
