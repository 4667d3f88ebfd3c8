"""Reads an uploaded file, and stores it in one transaction."""

from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Engine

from mutascope.errors import BadInput
from mutascope.formats.importers import read_any
from mutascope.report.model import Report
from mutascope.report.sections.remedies import only_tests
from mutascope.text import digest_of
from mutascope_server.db.database import Conflict, lock, writing
from mutascope_server.fixes.store import digest_without_fix
from mutascope_server.projects.tables import Project
from mutascope_server.pulls.uploads import note_upload
from mutascope_server.runs.store.attachments import store_attachment
from mutascope_server.runs.store.run_columns import PartKey, as_shard
from mutascope_server.runs.store.save import file_digest, retire_unless_newest, store
from mutascope_server.runs.tables import Run

NAME = "The upload"


@dataclass(frozen=True)
class Upload:
    """The request's parameters. They take priority over what the report says."""

    #: The name is checked too, since SQLite gives a removed project's id to the next project.
    project_id: int
    project_name: str
    commit: str | None = None
    branch: str | None = None
    pull_request: int | None = None
    shard: str | None = None
    #: True for Stryker's dashboard protocol. It names no commit, so only a branch's newest run is a repeat.
    is_stryker: bool = False
    module: str | None = None
    #: The run that test results or coverage belong to.
    run: int | None = None
    #: The server address that the request came to.
    site: str = ""
    #: Like `run`, but it is ignored for a report with mutants instead of being an error.
    near: int | None = None


@dataclass(frozen=True)
class StoredUpload:
    run_id: int
    is_repeat: bool


def take(engine: Engine, path: Path, upload: Upload) -> StoredUpload:
    """Parse and store the upload. If it raises BadInput, nothing is stored."""
    report, digest = read_any(path, name=NAME), file_digest(path)
    digest, own = digest_without_fix(report) if report.fix else digest, _place(report)
    report.fix = report.fix and only_tests(report.fix, report.files)
    report.commit, report.branch = upload.commit or report.commit, upload.branch or report.branch
    report.pull_request = upload.pull_request or report.pull_request
    if upload.shard and report.scope.setdefault("shard", upload.shard) != upload.shard:
        raise BadInput(f"{NAME} is shard {report.scope['shard']}, and not {upload.shard}.")
    if _place(report) != own:
        digest = digest_of(digest, _place(report))
    part_key = _as_module(report, upload.module) if upload.module else as_shard(report)
    if upload.shard and not report.commit and report.tool and not report.is_attachment:
        raise BadInput("Shards are merged by their commit. Give `commit` too.")
    if part_key and report.tool:  # Other tools restart their mutant ids in each part.
        for _, mutant in report.mutants():
            mutant.id = f"{part_key.name}:{mutant.id}"
    with writing(engine) as session:
        lock(session, "sources", shared=True)  # This keeps the project from being removed meanwhile.
        project = session.get(Project, upload.project_id)
        if project is None or project.name != upload.project_name:
            raise Conflict("The project has been removed.")
        if report.is_attachment:
            named = upload.run or upload.near
            run = session.get(Run, named) if named else None
            if named and (run is None or run.project_id != project.id):
                raise BadInput(f"The project {project.name} has no run {named}.")
            run, is_repeat = store_attachment(session, project, report, run)
        elif upload.run:
            raise BadInput(f"{NAME} holds mutants. Only test results and coverage attach to a run.")
        else:
            if upload.is_stryker and not part_key:
                retire_unless_newest(session, project, digest)
            run, is_known, has_new_fix = store(session, project, report, digest, part_key)
            if not is_known:
                note_upload(session, run, upload.site)
            is_repeat = is_known and not has_new_fix
        return StoredUpload(run.id, is_repeat)


def _place(report: Report) -> tuple[object, ...]:
    return report.commit, report.branch, report.pull_request, report.scope.get("shard")


def _as_module(report: Report, module: str) -> PartKey:
    """Prefix the paths with the module's name, since Stryker gives them relative to the module's folder."""
    if {"", ".", ".."} & set(module.split("/")) or "\\" in module:
        raise BadInput(f"The module {module!r} is not a plain name or a relative path.")
    report.files = {f"{module}/{path}": file for path, file in report.files.items()}
    return PartKey(f"modules:{digest_of(report.branch, report.pull_request)}", module)
