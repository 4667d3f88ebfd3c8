"""Deletes runs, and the sources that no run needs any more."""

from datetime import datetime

from sqlalchemy import Engine, delete, exists, select, update
from sqlalchemy.orm import Session

from mutascope_server.db.database import lock, writing
from mutascope_server.jobs.steps import verdict_cache
from mutascope_server.jobs.tables import OPEN, Job
from mutascope_server.projects.tables import Project
from mutascope_server.runs import choice, scope
from mutascope_server.runs.tables import FileRow, Run, SourceRow
from mutascope_server.triage.tables import AnchorRow


def expired(session: Session, project: Project, before: datetime, keep: int) -> list[int]:
    """Returns runs older than `before`, except the newest `keep`, the badge's run and unfinished jobs."""
    query = select(Run.id, Run.started).filter_by(project_id=project.id)
    found = session.execute(query.order_by(*scope.NEWEST_FIRST))
    old = [id for id, started in found.all()[keep:] if started < before]
    baseline = choice.score_run(session, project)
    filling = session.scalars(select(Job.run_id).where(Job.state.in_(OPEN)))
    kept = {baseline.id if baseline else None, *filling}
    return [id for id in old if id not in kept]


def delete_old_jobs(engine: Engine, project: Project, before: datetime) -> None:
    """Deletes old jobs that have no run, with their logs, and cached verdicts that no job has renewed."""
    with writing(engine) as session:
        is_old = Job.project_id == project.id, Job.ended < before
        session.execute(delete(Job).where(*is_old, Job.run_id.is_(None)))
        verdict_cache.delete_old(session, project.id, before)


def delete_runs(engine: Engine, ids: list[int]) -> None:
    """Deletes each run in a transaction of its own, so that uploads are not blocked for long."""
    for id in ids:
        with writing(engine) as session:
            if run := session.get(Run, id):
                # Always lock a job before its run, to avoid a deadlock.
                session.execute(update(Job).filter_by(run_id=id).values(run_id=None))
                lock(session, "run", run.project_id, run.digest)
                session.execute(delete(Run).where(Run.id == id))
    _delete_unused_sources(engine)


def _delete_unused_sources(engine: Engine) -> None:
    with writing(engine) as session:
        lock(session, "sources")  # an upload in progress may be about to refer to a source
        is_used = exists().where(FileRow.source_hash == SourceRow.hash)
        session.connection().execute(delete(SourceRow).where(~is_used))
        unused = select(AnchorRow.digest).except_(select(FileRow.digest))
        session.connection().execute(delete(AnchorRow).where(AnchorRow.digest.in_(unused)))


def delete_project(engine: Engine, project: Project) -> None:
    with writing(engine) as session:
        session.execute(delete(Job).filter_by(project_id=project.id))  # lock jobs first, to avoid a deadlock
        lock(session, "sources")
        session.execute(delete(Project).where(Project.id == project.id))
    _delete_unused_sources(engine)
