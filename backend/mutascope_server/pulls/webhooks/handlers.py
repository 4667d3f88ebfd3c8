"""Applies each kind of event to a project."""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from mutascope_server.db.database import Conflict, lock
from mutascope_server.forges import model
from mutascope_server.forges.model import PipelineEvent, PullEvent, PushEvent, QueueEvent, RerunEvent
from mutascope_server.jobs import submit
from mutascope_server.jobs.tables import OPEN, Job, State
from mutascope_server.projects.tables import Project
from mutascope_server.pulls import forge_sync, links, pushes
from mutascope_server.pulls.tables import Delivery, PullRequest, Push
from mutascope_server.runs import choice

Used = PullEvent | PushEvent | RerunEvent | QueueEvent | PipelineEvent


def why_unused(projects: Sequence[Project], event: Used) -> str:
    if isinstance(event, PushEvent) and not any(_is_baseline(project, event) for project in projects):
        return "Only a push to the default branch starts a job, and only in a project that starts jobs."
    return ""


def handle(session: Session, project: Project, event: Used, delivery: Delivery, is_replay: bool) -> str:
    """Apply the event, and return a sentence on its effect for the delivery's page."""
    if isinstance(event, PullEvent):
        return forge_sync.apply_event(session, project, delivery.forge, event, delivery.site, is_replay)
    if isinstance(event, RerunEvent):
        return _run_again(session, project, event)
    if isinstance(event, QueueEvent):
        return _join_merge_queue(session, project, event, delivery.site)
    if isinstance(event, PipelineEvent):
        return _join_pipeline(session, project, event)
    return _refresh_baseline(session, project, event, delivery.forge) if _is_baseline(project, event) else ""


def _is_baseline(project: Project, event: PushEvent) -> bool:
    default = project.default_branch or event.repository.default_branch
    return pushes.starts_jobs(project) and event.branch in ([default] if default else ["main", "master"])


def _refresh_baseline(session: Session, project: Project, event: PushEvent, forge: str) -> str:
    """Start a run of the default branch, unless one is queued: that job will take the newest tip."""
    ref = f"refs/heads/{event.branch}"
    lock(session, "jobs", project.id)
    will_see_it = (Job.commit == event.commit) | (Job.commit.is_(None) & (Job.state == State.QUEUED))
    query = select(Job.id).where(Job.project_id == project.id, Job.ref == ref, Job.state.in_(OPEN))
    if job_id := session.scalar(query.where(Job.base_of.is_(None), will_see_it).limit(1)):
        return f"Job {job_id} is testing the default branch already."
    if choice.whole_run(session, project.id, [event.commit], tool=""):
        return f"Commit {event.commit[:7]} has a run already."
    return f"Job {submit.submit(session, project, model.TITLES[forge], ref).id} tests the default branch."


def _join_pipeline(session: Session, project: Project, event: PipelineEvent) -> str:
    """Post our status again, since only a status in the newest pipeline can block a merge request."""
    is_meant = PullRequest.number == event.number if event.number else PullRequest.head == event.commit
    open_pulls = select(PullRequest.id).filter_by(project_id=project.id, state=model.PullState.OPEN)
    query = open_pulls.where(is_meant)
    said = []
    for pull_id in session.scalars(query.order_by(PullRequest.id)).all():
        pull = pushes.locked_by_id(session, pull_id)
        push = pushes.current(session, pull) if pull else None
        if pull and push and push.edition:
            pushes.mark_unpublished(session, push)
            said.append(f"The newest pipeline of merge request {pull.number} gets its status.")
    return " ".join(said) or "The pipeline is for no open merge request that has a status."


def _run_again(session: Session, project: Project, event: RerunEvent) -> str:
    if event.check_name not in (None, links.check_name(project)):
        return "The check is not this project's."
    query = select(PullRequest.id).join(Push).where(PullRequest.project_id == project.id)
    said = []
    with_commit = query.where(Push.commit == event.commit).distinct()
    for pull_id in session.scalars(with_commit.order_by(PullRequest.id)).all():
        pull = pushes.locked_by_id(session, pull_id)
        assert pull
        try:
            if pull.head != event.commit:
                raise Conflict(f"Commit {event.commit[:7]} is no longer the head.")
            pushes.run_again(session, pull_id, event.sender)
            said.append(f"Commit {event.commit[:7]} will be reviewed again.")
        except Conflict as why:
            # GitHub now shows the check as queued, so publish its result again.
            if last := pushes.last_of(session, pull, event.commit):
                pushes.mark_unpublished(session, last)
            said.append(str(why))
    return " ".join(said) or f"No pull request has had the commit {event.commit[:7]}."


def _join_merge_queue(session: Session, project: Project, event: QueueEvent, site: str) -> str:
    pull = pushes.locked_pull(session, project.id, event.number)
    if pull is None:  # The publisher asks the forge for the head before it sends the check.
        pull = pushes.add_pull(session, project, event.number, head="")
    pull.forge, pull.repository, pull.site = model.GITHUB, event.repository.path, site
    pull.installation = event.repository.installation or pull.installation
    pushes.enqueue(session, pull, event.commit)
    return f"Commit {event.commit[:7]} of the merge queue gets the check of pull request {pull.number}."
