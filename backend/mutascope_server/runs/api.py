"""The API routes that read a run: its report, files, mutants, findings and checks."""

from typing import Annotated, Any, Literal

from fastapi import HTTPException, Path, Query, Request, Response
from sqlalchemy.orm import Session

from mutascope.formats.exports import FORMATS
from mutascope.report.finding_groups import in_order
from mutascope.report.model import Coverage, Mutant, Status, TestResult
from mutascope.report.sections.findings import RULES
from mutascope.report.triage.marks import apply
from mutascope.text import suggestion
from mutascope_server.runs import queries
from mutascope_server.runs.schemas import (
    CAUSE,
    CoverageSchema,
    FileSchema,
    FileWithSourceSchema,
    GroupSchema,
    KillsSchema,
    MutantWithTestsSchema,
    RunSchema,
    TestResultSchema,
    ToleranceSchema,
)
from mutascope_server.runs.store.load import load_report
from mutascope_server.runs.tables import FileRow, MutantRow, Run
from mutascope_server.web.addresses import site_url
from mutascope_server.web.api import Paging, new_router
from mutascope_server.web.guards import LOADS_RUNS, Database, ReadableRun
from mutascope_server.web.schemas import PageSchema

router = new_router("Runs")

Record = dict[str, Any]


def exported(request: Request, session: Session, run: Run, format: str) -> Response:
    chosen = FORMATS[format]
    report = load_report(session, run)
    apply(report, request.app.state.run_marks.of(session, run).by_id)
    return Response(chosen.render(report), media_type=chosen.media_type)


def existing_mutant(session: Session, run: Run, id: str) -> tuple[FileRow, Mutant]:
    if found := queries.mutant(session, run, id):
        return found
    raise HTTPException(404, f"Run {run.id} has no mutant {id}.")


def _file(session: Session, run: Run, path: str) -> FileRow:
    if found := queries.file(session, run, path):
        return found
    raise HTTPException(404, f"Run {run.id} has no file {path}.")


@router.get("/runs/{run_id}")
def get_run(request: Request, run: ReadableRun) -> RunSchema:
    return RunSchema.of(run, site_url(request))


@router.get("/runs/{run_id}/report", dependencies=LOADS_RUNS, response_model=Record)
def get_report(request: Request, session: Database, run: ReadableRun) -> Response:
    """In Stryker's mutation-testing-report-schema."""
    return exported(request, session, run, "report")


@router.get(
    "/runs/{run_id}/exports/{format}",
    dependencies=LOADS_RUNS,
    response_class=Response,
    responses={200: {"content": {each.media_type: {} for each in FORMATS.values()}}},
)
def get_export(
    request: Request,
    session: Database,
    run: ReadableRun,
    format: Annotated[str, Path(json_schema_extra={"enum": [*FORMATS]})],
) -> Response:
    if format not in FORMATS:
        raise HTTPException(404, f"There is no format {format!r}. {suggestion(format, FORMATS)}")
    response = exported(request, session, run, format)
    response.headers["Content-Disposition"] = f'attachment; filename="{FORMATS[format].filename}"'
    return response


@router.get("/runs/{run_id}/files")
def list_files(session: Database, run: ReadableRun, paging: Paging) -> PageSchema[FileSchema]:
    """Most survivors first."""
    return paging.cut(
        queries.files(session, run), lambda file: FileSchema.from_row(file, score=run.score_of(file.counts))
    )


@router.get("/runs/{run_id}/files/{path:path}")
def get_file(session: Database, run: ReadableRun, path: str) -> FileWithSourceSchema:
    file = _file(session, run, path)
    source = None if file.partial else file.source.text
    return FileWithSourceSchema.from_row(file, score=run.score_of(file.counts), source=source)


@router.get("/runs/{run_id}/mutants")
def list_mutants(
    session: Database,
    run: ReadableRun,
    paging: Paging,
    path: str | None = None,
    status: Annotated[list[Status] | None, Query(description="May be given several times")] = None,
    cause: Annotated[str | None, Query(description=f"Only survivors with this cause. {CAUSE}")] = None,
    group: Annotated[str | None, Query(description="Only the survivors of the group with this id")] = None,
) -> PageSchema[MutantWithTestsSchema]:
    """By path, then in the order of the source."""
    statuses = tuple(set(status or Status))
    files = [_file(session, run, path)] if path else queries.files(session, run)
    files.sort(key=lambda file: file.path)
    filters = (MutantRow.cause, cause), (MutantRow.group_key, group)
    conditions = [column == value for column, value in filters if value]
    chosen = queries.choose(session, files, statuses, *conditions)
    found = chosen.read(session, run, paging.offset, paging.limit)
    items = [MutantWithTestsSchema.of(file.path, each) for file, own in found.items() for each in own]
    return paging.page(items, chosen.total)


@router.get("/runs/{run_id}/mutants/{id:path}")
def get_mutant(session: Database, run: ReadableRun, id: str) -> MutantWithTestsSchema:
    file, mutant = existing_mutant(session, run, id)
    return MutantWithTestsSchema.of(file.path, mutant)


@router.get("/runs/{run_id}/groups")
def list_groups(
    session: Database,
    run: ReadableRun,
    paging: Paging,
    cause: Annotated[str | None, Query(description=CAUSE)] = None,
) -> PageSchema[GroupSchema]:
    """Survivors that one action would fix, the highest total priority first. A job adds them when it ends."""
    found, total = paging.read(session, queries.groups(run, cause))
    return paging.page([GroupSchema.from_row(each, id=each.key) for each in found], total)


@router.get("/runs/{run_id}/kills")
def list_kills(run: ReadableRun, paging: Paging) -> PageSchema[KillsSchema]:
    """Per test, most unique kills first. Empty unless the run has a matrix."""
    return paging.cut(run.kills, KillsSchema.of)


@router.get("/runs/{run_id}/findings")
def list_findings(
    run: ReadableRun,
    paging: Paging,
    rule: Annotated[
        list[str] | None, Query(description="May be given several times", examples=[[*RULES]])
    ] = None,
    severity: Annotated[
        list[Literal["error", "warning", "note"]] | None, Query(description="May be given several times")
    ] = None,
) -> PageSchema[Record]:
    """The most severe first. Each has `rule`, `severity`, `test`, `message`, and what else the report has."""
    of_rule = (each for each in run.findings if not rule or each.rule in rule)
    chosen = in_order(each for each in of_rule if not severity or each.severity in severity)
    return paging.cut(chosen, lambda each: dict(each.with_severity()))


@router.get("/runs/{run_id}/golden")
def list_golden_cases(run: ReadableRun, paging: Paging) -> PageSchema[Record]:
    """Each has `case` and `status`."""
    return paging.cut(run.golden, dict)


@router.get("/runs/{run_id}/optimizers")
def list_optimizers(run: ReadableRun, paging: Paging) -> PageSchema[Record]:
    """Each has `target` and `checks`, which have `name` and `status`."""
    return paging.cut(run.optimizers, dict)


@router.get("/runs/{run_id}/tests")
def list_test_results(run: ReadableRun, paging: Paging) -> PageSchema[TestResultSchema]:
    """From its baseline, and from the JUnit files attached to it."""
    return paging.cut(run.test_results, lambda row: TestResultSchema.from_row(TestResult(*row)))


@router.get("/runs/{run_id}/tolerances")
def list_tolerances(run: ReadableRun, paging: Paging) -> PageSchema[ToleranceSchema]:
    """The comparisons that its tests made without a mutant, by place."""
    return paging.cut(run.tolerances, ToleranceSchema.model_validate)


@router.get("/runs/{run_id}/coverage")
def list_coverage(run: ReadableRun, paging: Paging) -> PageSchema[CoverageSchema]:
    """From the coverage files attached to it."""
    paths = sorted(run.coverage)
    return paging.cut(paths, lambda path: CoverageSchema.from_row(Coverage(*run.coverage[path]), path=path))
