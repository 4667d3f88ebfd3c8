"""FastAPI dependencies that identify the caller, and load a project or run only if they may access it."""

from collections.abc import AsyncIterator, Collection, Iterator
from typing import Annotated, Any, TypeVar

from fastapi import Depends, HTTPException, Path, Request
from sqlalchemy import ColumnElement, true
from sqlalchemy.orm import Session

from mutascope.text import suggestion
from mutascope_server.auth import accounts, csrf, logins, tokens
from mutascope_server.auth.roles import Caller, Right
from mutascope_server.jobs.tables import Job
from mutascope_server.projects.tables import Project
from mutascope_server.pulls import queries as pull_queries
from mutascope_server.pulls.tables import Delivery, PullRequest
from mutascope_server.runs import queries
from mutascope_server.runs.tables import Run

#: How many requests of each kind may run at once. Others wait, without a database connection or a thread.
#: "reader": any route that uses `Database`. "loader": loads whole runs into memory. "login": may wait long
#: for SQLite's write lock. "probe": tests the connection to a forge, and needs only a thread.
#: "map": holds an uploaded test map in memory.
TURNS = {"reader": 12, "loader": 2, "login": 4, "probe": 4, "map": 4}

RowId = Annotated[int, Path(gt=0, lt=2**31)]
Row = TypeVar("Row", Run, Job, Delivery)


def unauthorized(message: str) -> HTTPException:
    return HTTPException(401, message, {"WWW-Authenticate": "Bearer"})


def _identify(request: Request) -> Caller:
    scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
    # Other schemes, such as Basic, are meant for a proxy in front of us.
    token = bearer.strip() if scheme.lower() in ("bearer", "token") else request.headers.get("x-api-key")
    with Session(request.app.state.engine) as session:
        if token is not None:
            caller = tokens.token_holder(session, token)
            if caller is None:
                raise unauthorized("The token is unknown or was revoked.")
        else:
            key = request.cookies.get(csrf.COOKIE)
            caller = logins.logged_in(session, key) if key else None
            caller = caller or Caller(
                is_local=request.app.state.is_loopback and not accounts.has_accounts(session)
            )
    request.state.caller = caller
    return caller


Who = Annotated[Caller, Depends(_identify)]


def _problems(request: Request, caller: Who) -> list[str]:
    """Store new local reports, and return the errors. Only admins see those, since they name paths."""
    problems: list[str] = request.app.state.local_reports.refresh()
    return problems if caller.has_all_rights else []


Problems = Annotated[list[str], Depends(_problems)]


def _turn(kind: str) -> Any:
    async def wait(request: Request) -> AsyncIterator[None]:
        async with request.app.state.turns[kind]:
            yield

    return Depends(wait, scope="function")


_READER_TURN = _turn("reader")
LOADS_RUNS = [_turn("loader")]
#: List this after the form among a route's parameters, so that a slow client does not block others.
LoginTurn = Annotated[None, _turn("login")]
ProbeTurn = Annotated[None, _turn("probe")]
MapTurn = Annotated[None, _turn("map")]


def _session(request: Request, _: Problems, __: Annotated[None, _READER_TURN]) -> Iterator[Session]:
    with Session(request.app.state.engine) as session:
        yield session


Database = Annotated[Session, Depends(_session, scope="function")]


def require(caller: Caller, project: Project | None, right: Right, what: str) -> Project:
    """Return the project, or raise an HTTP error that does not tell outsiders whether it exists."""
    rights = caller.rights(project) if project else frozenset()
    if project and right in rights:
        return project
    if caller.is_anonymous:
        raise unauthorized("Log in, or send a project's token as `Authorization: Bearer TOKEN`.")
    if project and rights:
        who = caller.user or "This token"
        raise HTTPException(403, f"{who} may not {right.value} the project {project.name}.")
    hint = f" The token belongs to the project {caller.token_of}." if caller.token_of else ""
    qualifier = "" if caller.has_all_rights else " that you may see"
    raise HTTPException(404, f"There is no {what}{qualifier}.{hint}")


def require_proof(request: Request, caller: Caller, what: str) -> None:
    """Require a token, or a login with its CSRF token, so that another site cannot cause a change."""
    if not caller.token_of and not caller.user:
        raise unauthorized(f"{what} needs the project's token, as `Authorization: Bearer TOKEN`.")
    if caller.user and not csrf.is_form_token(request, request.headers.get(csrf.HEADER, "")):
        raise HTTPException(403, f"{what} needs the project's token, or a login and its {csrf.HEADER}.")


def require_project(session: Session, caller: Caller, name: str, right: Right) -> Project:
    return require(caller, queries.project(session, name), right, f"project {name}")


def require_known(kind: str, given: str, known: Collection[str]) -> None:
    """Refuse a query parameter that names no known filter or order."""
    if given not in known:
        raise HTTPException(400, f"There is no {kind} {given!r}. {suggestion(given, known)}")


def _find(session: Session, caller: Caller, table: type[Row], id: int, right: Right) -> Row:
    row = session.get(table, id)
    # A delivery for an unknown repository has no project, so only site admins may see it.
    if not (row and caller.has_all_rights):
        require(caller, row.project if row else None, right, f"{table.__tablename__} {id}")
    assert row
    return row


def _project_with(right: Right) -> Any:
    def find(session: Database, caller: Who, name: str) -> Project:
        return require_project(session, caller, name, right)

    return Depends(find, scope="function")


def _run_with(right: Right) -> Any:
    def find(session: Database, caller: Who, run_id: RowId) -> Run:
        return _find(session, caller, Run, run_id, right)

    return Depends(find, scope="function")


def _detached_project_with(right: Right) -> Any:
    """Load the project in a short session, so that no connection is held while a large body arrives."""

    def find(request: Request, caller: Who, name: str) -> Project:
        with Session(request.app.state.engine) as session:
            return require_project(session, caller, name, right)

    return Depends(find)


def _site_admin(caller: Who) -> Caller:
    if caller.is_anonymous:
        require(caller, None, Right.MANAGE, "project")
    if not caller.has_all_rights:
        raise HTTPException(403, "Only an admin of the server may make a project.")
    return caller


def _job_with(right: Right) -> Any:
    def find(session: Database, caller: Who, job_id: RowId) -> Job:
        return _find(session, caller, Job, job_id, right)

    return Depends(find, scope="function")


def _pull_with(right: Right) -> Any:
    def find(session: Database, caller: Who, name: str, number: RowId) -> PullRequest:
        project = require_project(session, caller, name, right)
        if pull := pull_queries.pull(session, project, number):
            return pull
        raise HTTPException(404, f"The project {name} has no pull request {number}.")

    return Depends(find, scope="function")


def _approvable_pull(caller: Who, pull: Annotated[PullRequest, _pull_with(Right.RUN)]) -> PullRequest:
    """Approval needs a login, since a script with a token could approve code that nobody has read."""
    if caller.token_of:
        raise HTTPException(403, "A token may not approve a fork's commit. That takes a login.")
    return pull


def _managed_projects(caller: Who) -> ColumnElement[bool]:
    """Return the SQL condition for the projects that the caller manages, which is all for a site admin."""
    if caller.has_all_rights:
        return true()
    if caller.is_anonymous:
        require(caller, None, Right.MANAGE, "delivery")
    if ids := [id for id, rights in caller.granted.items() if Right.MANAGE in rights]:
        return Project.id.in_(ids)
    raise HTTPException(403, "Deliveries are for the admins of a project or of the server.")


def _managed_delivery(session: Database, caller: Who, delivery_id: RowId) -> Delivery:
    return _find(session, caller, Delivery, delivery_id, Right.MANAGE)


def _insider(caller: Who) -> Caller:
    """Guard the list of nodes, which has no project: refuse anonymous callers and upload-only tokens."""
    if caller.is_anonymous:
        require(caller, None, Right.READ, "node")
    if caller.token_of and not any(Right.READ in rights for rights in caller.granted.values()):
        raise HTTPException(403, "This token may only upload.")
    return caller


def _compared(session: Database, caller: Who, run_id: RowId, base: RowId) -> tuple[Run, Run]:
    return _find(session, caller, Run, run_id, Right.READ), _find(session, caller, Run, base, Right.READ)


def _readable_projects(session: Database, caller: Who) -> list[Project]:
    found = queries.all_projects(session, caller.readable())
    if caller.is_anonymous and not found:
        require(caller, None, Right.READ, "project")
    return found


ReadableProject = Annotated[Project, _project_with(Right.READ)]
ReadableProjects = Annotated[list[Project], Depends(_readable_projects, scope="function")]
ManagedProject = Annotated[Project, _project_with(Right.MANAGE)]
ReadableRun = Annotated[Run, _run_with(Right.READ)]
ManagedRun = Annotated[Run, _run_with(Right.MANAGE)]
RunnableRun = Annotated[Run, _run_with(Right.RUN)]
TriageableRun = Annotated[Run, _run_with(Right.TRIAGE)]
TriageableProject = Annotated[Project, _detached_project_with(Right.TRIAGE)]
UploadableProject = Annotated[Project, _detached_project_with(Right.UPLOAD)]
SiteAdmin = Annotated[Caller, Depends(_site_admin)]
RunnableProject = Annotated[Project, _project_with(Right.RUN)]
ReadableJob = Annotated[Job, _job_with(Right.READ)]
JobWithLog = Annotated[Job, _job_with(Right.READ_LOGS)]
RunnableJob = Annotated[Job, _job_with(Right.RUN)]
ReadablePull = Annotated[PullRequest, _pull_with(Right.READ)]
RunnablePull = Annotated[PullRequest, _pull_with(Right.RUN)]
ApprovablePull = Annotated[PullRequest, Depends(_approvable_pull, scope="function")]
ManagedProjects = Annotated[ColumnElement[bool], Depends(_managed_projects)]
ManagedDelivery = Annotated[Delivery, Depends(_managed_delivery, scope="function")]
Insider = Annotated[Caller, Depends(_insider)]
HeadAndBase = Annotated[tuple[Run, Run], Depends(_compared, scope="function")]
