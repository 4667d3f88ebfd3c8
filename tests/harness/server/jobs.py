"""Jobs without processes: the test does what workers would, one write at a time."""

from datetime import timedelta
from typing import get_args

from msgspec.structs import replace
from sqlalchemy import update
from sqlalchemy.orm import Session

from harness.reports import explain, make_report
from mutascope.report.model import Report, Status
from mutascope_server.db.base import now
from mutascope_server.jobs import claims, nodes, queries, submit
from mutascope_server.jobs.recovery import JobRecovery
from mutascope_server.jobs.steps import finish_step, plan_step, results
from mutascope_server.jobs.tables import Job, Node, Task
from mutascope_server.jobs.transactions import changing
from mutascope_server.projects import credentials
from mutascope_server.projects.tables import Project
from mutascope_server.runs.store.load import load_report
from mutascope_server.runs.store.save import ensure_project
from mutascope_server.runs.tables import Run

SOURCES = {"a.py": "".join(f"def f{n}(a, b):\n    return a + b\n" for n in range(8))}
LONG_AGO = now() - timedelta(hours=2)


def set_columns(project, **values):
    for name, value in values.items():
        if name == "repo":
            credentials.store_repo(project, value)
        elif name in get_args(credentials.Name):
            credentials.store(project, name, value)
        else:
            setattr(project, name, value)


class JobDriver:
    def __init__(self, engine):
        self.engine = engine
        self.plan = make_report(SOURCES)
        for _, mutant in self.plan.mutants():
            mutant.status, mutant.covered_by, mutant.killed_by = Status.PENDING, [], []

    def do(self, change, *arguments, **options):
        with changing(self.engine) as session:
            return change(session, *arguments, **options)

    def set(self, table, id, **values):
        if table is Project:
            self.do(lambda session: set_columns(session.get(Project, id), **values))
        else:
            self.do(lambda session: session.execute(update(table).filter_by(id=id).values(**values)))

    def node(self, name="n", gpu=False, slots=1):
        node = Node(name=name, version="", gpus=[], has_gpu=gpu, slots=slots, lanes=1, has_stopped=False)
        self.do(nodes.register, node, 600)
        return node

    def submit(self, name="p", gpu=None, **wish):
        with changing(self.engine) as session:
            project = ensure_project(session, name)
            project.repo, project.gpu = "/repo", gpu
            session.flush()
            return submit.submit(session, project, "test", **wish).id

    def claim(self, node):
        return claims.claim(self.engine, node, "H100", 600)

    def planned(self, node, gpu="prefer", **wish):
        job = self.submit(**wish)
        self.do(
            plan_step.store_plan,
            self.claim(node),
            replace(self.plan),
            gpu,
            wish.get("kinds", ["mutants"]),
        )
        return job

    def judge(self, claim, status=Status.KILLED, limit=None, killer="t", flaky=None, cause=None, **fields):
        """Gives this verdict to the shard's remaining mutants, and returns their ids."""
        wanted = self.do(lambda session: results.remaining(session, session.get(Task, claim.task)))
        verdict = {"status": status, "killed_by": [killer] * (status is Status.KILLED)}
        mutants = [mutant for _, mutant in self.plan.mutants() if mutant.id in wanted][:limit]
        batch = results.Batch({wanted[each.id].place: replace(each, **verdict) for each in mutants})
        for mutant in batch.mutants.values() if cause else ():
            explain(mutant, cause)
        fields.setdefault("findings", list((flaky or {}).values()))
        batch.report, batch.flaky = Report(**fields), flaky or {}
        self.do(results.record, claim, "kind", batch)
        return {mutant.id for mutant in mutants}

    def shard(self, node, *arguments, **options):
        judged = self.judge(claim := self.claim(node), *arguments, **options)
        self.do(lambda session: claims.complete(session, *claims.held(session, claim)))
        return judged

    def finish(self, node):
        claim = self.claim(node)
        assert claim.step == "finish"
        self.do(finish_step.finish, claim)

    def sweep(self):
        recovery = JobRecovery(self.engine, lease=30)
        for _ in range(recovery.sweeps_needed):
            recovery.sweep()

    def seen(self, job):
        with Session(self.engine) as session:
            return queries.of(session, [session.get(Job, job)])[0]

    def report(self, job):
        with Session(self.engine) as session:
            run = session.get(Run, session.get(Job, job).run_id)
            report = load_report(session, run)
            assert run.counts == report.counts
            return report
