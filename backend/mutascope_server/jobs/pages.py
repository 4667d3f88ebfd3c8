"""The pages of jobs and nodes, and the buttons on them."""

from collections.abc import Callable, Iterator

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse, StreamingResponse
from sqlalchemy.orm import Session

from mutascope.report.sections.optimizers import count_results
from mutascope_server.auth.roles import Right
from mutascope_server.db.database import count_rows
from mutascope_server.fixes import store as fix_store
from mutascope_server.jobs import job_log, nodes, queries, submit
from mutascope_server.jobs.tables import OPEN, Job
from mutascope_server.projects.tables import Project
from mutascope_server.pulls import queries as pull_queries
from mutascope_server.runs.tables import Run
from mutascope_server.web import guards
from mutascope_server.web.forms import Form
from mutascope_server.web.guards import Database, ReadableJob, RunnableJob, RunnableProject, Who
from mutascope_server.web.paging import page_of_rows
from mutascope_server.web.rendering import render

JOBS_PER_PAGE = 50
#: The page shows no more of the log's end than this.
LOG_ENTRIES, LOG_LINES = 200, 400

router = APIRouter(include_in_schema=False)


@router.get("/jobs")
def jobs(
    request: Request,
    session: Database,
    caller: Who,
    readable: guards.ReadableProjects,
    project: str = "",
    page: int = 1,
) -> HTMLResponse:
    query = queries.jobs(caller.readable(), *([Project.name == project] if project else []))
    shown = page_of_rows(session, query, page, JOBS_PER_PAGE)
    return render(
        request,
        "jobs/jobs.html",
        jobs=queries.of(session, shown.items),
        pulls=pull_queries.known(session, shown.items),
        open_count=count_rows(session, query.where(Job.state.in_(OPEN))),
        chosen=project,
        project=next((each for each in readable if each.name == project), None),
        page=shown,
    )


@router.get("/jobs/{job_id}")
def job(request: Request, session: Database, caller: Who, job: ReadableJob) -> HTMLResponse:
    may_read_log = Right.READ_LOGS in caller.rights(job.project)
    entries, has_more = job_log.last(session, job, LOG_ENTRIES) if may_read_log else ([], False)
    lines = [(entry, line) for entry in entries for line in entry.text.split("\n")]
    run = session.get(Run, job.run_id) if job.run_id else None
    return render(
        request,
        "jobs/job.html",
        project=job.project,
        seen=queries.of(session, [job])[0],
        run=run,
        fix=fix_store.of(session, job.run_id) if job.is_fixing and not job.is_open else None,
        pulls=pull_queries.known(session, [job]),
        checks=count_results(run.optimizers if run else ()),
        lines=lines[-LOG_LINES:],
        is_cut=has_more or len(lines) > LOG_LINES,
    )


@router.get("/jobs/{job_id}/log")
def whole_log(request: Request, job: guards.JobWithLog) -> Response:
    def parts() -> Iterator[str]:
        last = 0
        while True:
            with Session(request.app.state.engine) as session:  # A slow client must not hold a connection.
                entries = job_log.after(session, job, last, LOG_ENTRIES)
            if not entries:
                return
            last = entries[-1].id
            yield "".join(job_log.as_text(entry.at, entry.source, entry.text) for entry in entries)

    return StreamingResponse(parts(), media_type="text/plain")


@router.get("/nodes")
def fleet(request: Request, session: Database, caller: guards.Insider) -> HTMLResponse:
    return render(
        request,
        "jobs/nodes.html",
        nodes=nodes.statuses(session),
        may_read=lambda project: Right.READ in caller.rights(project),
        has_broker=request.app.state.has_broker,
    )


def _changed(request: Request, change: Callable[[Session], Job]) -> Response:
    seen = submit.commit_change(request.app.state.engine, change)
    return RedirectResponse(f"/jobs/{seen.job.id}", 303)


@router.post("/projects/{name}/jobs")
def start(request: Request, form: Form, caller: Who, project: RunnableProject) -> Response:
    ref = form.get("ref", "").strip() or None
    kinds = submit.KINDS if submit.FIX in form else submit.DEFAULT_KINDS
    return _changed(
        request, lambda session: submit.submit(session, project, caller.name, ref, kinds, once=True)
    )


@router.post("/runs/{run_id}/fix")
def start_fix(request: Request, _: Form, caller: Who, run: guards.RunnableRun) -> Response:
    return _changed(request, lambda session: submit.ask(session, run.project, caller.name, run.id))


@router.post("/jobs/{job_id}/cancel")
def cancel(request: Request, _: Form, caller: Who, job: RunnableJob) -> Response:
    return _changed(request, lambda session: submit.cancel(session, job.id, caller.name))


@router.post("/jobs/{job_id}/retry")
def retry(request: Request, _: Form, caller: Who, job: RunnableJob) -> Response:
    return _changed(request, lambda session: submit.retry(session, job.id, caller.name, once=True))


@router.post("/jobs/{job_id}/newest")
def run_newest_commit(request: Request, _: Form, caller: Who, job: RunnableJob) -> Response:
    """Start a job like this one, on the commit that its branch has now."""
    same = job.project, caller.name, job.ref, job.kinds, job.pull_request
    return _changed(request, lambda session: submit.submit(session, *same, once=True))
