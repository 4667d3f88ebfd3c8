"""Pull requests without processes: the test does what the control tasks and the workers would."""

from msgspec.structs import replace
from sqlalchemy import select
from sqlalchemy.orm import Session

from harness.server.jobs import LONG_AGO, JobDriver
from harness.server.sites import Api
from mutascope.report.model import Status
from mutascope.report.sections.delta import Delta
from mutascope_server.jobs.steps import plan_step
from mutascope_server.jobs.tables import Job
from mutascope_server.projects.tables import Project
from mutascope_server.pulls import push_jobs
from mutascope_server.pulls.reviews import builder, publisher, refresh
from mutascope_server.pulls.tables import PullRequest
from mutascope_server.pulls.webhooks import inbox


class Site(Api):
    def __init__(self, client, engine, forge, repository):
        super().__init__(client, engine)
        self.forge, self.repository, self.driver = forge, repository, JobDriver(engine)
        self.gates = refresh.GateWatcher(engine)
        self.configure(repo=str(repository.root), gates="new-survivors=0")

    def configure(self, **columns):
        self.driver.set(Project, 1, **columns)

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
        """Runs the control tasks twice, as the forge's answer may start a job. Skips any back-off."""
        engine, forges, triages = self.engine, self.client.app.state.forges, self.client.app.state.run_marks
        for _ in range(2):
            for delivery in self.driver.do(inbox.due)[:1]:
                inbox.process(engine, delivery)
            push_jobs.launch_waiting(engine)
            push_jobs.adopt_retries(engine)
            for push in self.driver.do(refresh.due):
                refresh.follow_triage(engine, triages, push)
            self.gates.follow()
            for push in self.driver.do(builder.due):
                builder.build(engine, forges, triages, push)
            refresh.follow_fixes(engine)
            for pull in self.all(PullRequest) if tells else ():
                self.driver.set(PullRequest, pull.id, due=pull.due and LONG_AGO)
            for pull in self.driver.do(publisher.due) if tells else ():
                publisher.claim(engine, pull).publish(forges, None)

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
        node, driver = self.driver.node(), self.driver
        delta = Delta(line[0], list(line[1:]), {"a.py": [(1, 99)]}) if line else Delta(has_lines=False)
        plan = replace(driver.plan, changes=delta, scope={"since": "main"} if line else {})
        driver.do(plan_step.store_plan, driver.claim(node), plan, "never", ["mutants"])
        driver.shard(node, status)
        driver.finish(node)
        driver.set(type(node), node.id, expires=LONG_AGO)
        self.work()
