"""Pull requests without processes: the test runs the server's chores, and does what workers would."""

import dataclasses

from sqlalchemy import select
from sqlalchemy.orm import Session

from harness.desks import LONG_AGO, Desk
from harness.sites import Api
from mutascope.report.delta import Delta
from mutascope.report.model import Status
from mutascope_server.jobs import planning
from mutascope_server.pulls import courier, following, inbox, launching, remedying, reviewing, revising
from mutascope_server.store.job_tables import Job
from mutascope_server.store.pull_tables import PullRequest
from mutascope_server.store.tables import Project


class Site(Api):
    def __init__(self, client, engine, forge, repository):
        super().__init__(client, engine)
        self.forge, self.repository, self.desk = forge, repository, Desk(engine)
        self.gates = revising.GateWatcher(engine)
        self.configure(repo=str(repository.root), gates="new-survivors=0")

    def configure(self, **columns):
        self.desk.set(Project, 1, **columns)

    def commit(self, branch, start=None):
        self.repository.git("checkout", "-q", *(("-B", branch, start) if start else (branch,)))
        self.repository.git(
            "commit", "--allow-empty", "-qm", f"On {branch}, after {self.repository.git('reflog')}"
        )
        return self.repository.git("rev-parse", "HEAD")

    def post(self, hook):
        return self.client.post(f"/webhooks/{self.forge.forge}", headers=hook.headers, content=hook.body)

    def send(self, *hooks, tells=False):
        for hook in hooks:
            assert (answer := self.post(hook)).is_success, answer.text
            self.work(tells)

    def work(self, tells=True):
        """Twice, since what the forge answers may start a job. Pauses after a failure are skipped."""
        forges = self.client.app.state.forges
        for _ in range(2):
            inbox.work_off(self.engine)
            launching.launch_waiting(self.engine)
            launching.adopt_retries(self.engine)
            following.follow_jobs(self.engine)
            revising.follow_triage(self.engine, self.client.app.state.triages)
            self.gates.follow()
            reviewing.review_ready(self.engine, forges)
            remedying.follow_fixes(self.engine)
            for pull in self.all(PullRequest) if tells else ():
                self.desk.set(PullRequest, pull.id, due=pull.due and LONG_AGO)
            for each in courier.claim(self.engine, 9) if tells else ():
                each.go(forges, None)

    def all(self, table):
        with Session(self.engine) as session:
            return session.scalars(select(table).order_by(table.id)).all()

    def jobs(self):
        return [(job.commit, job.state) for job in self.all(Job)]

    def pull(self, number=1):
        return self.get(f"/projects/demo/pulls/{number}")

    def states(self, commit):
        return [check.state for check in self.forge.checks(commit)]

    def run_job(self, status=Status.KILLED, line=()):
        """`line` is the merge base and its ancestors. Every line counts as changed."""
        node, desk = self.desk.node(), self.desk
        delta = Delta(line[0], list(line[1:]), {"a.py": [(1, 99)]}).to_json() if line else {}
        plan = dataclasses.replace(desk.plan, changes=delta, scope={"since": "main"} if line else {})
        desk.do(planning.store_plan, desk.claim(node), plan, "never", ["mutants"])
        desk.shard(node, status)
        desk.finish(node)
        desk.set(type(node), node.id, expires=LONG_AGO)
        self.work()
