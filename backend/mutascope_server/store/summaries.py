"""A report's fields as the columns of a run."""

from datetime import UTC, datetime
from typing import Any

from mutascope.report.model import Report
from mutascope_server.store import rows
from mutascope_server.store.tables import Project, Run, now

#: Fields of a report that are columns of its run under the same name.
FIELDS = (
    *("seconds", "commit", "branch", "pull_request", "complete", "scope", "engine", "notes", "findings"),
    *("skipped_files", "tool", "survivors_only", "stated_score", "unlisted", "other_files", "golden"),
    *("optimizers", "changes", "tolerances"),
)

#: Those fields; under `files`, each file's columns; and under `baseline`, the test results of our engine.
Summary = dict[str, Any]


def summarise(report: Report, hashes: dict[str, str]) -> Summary:
    files = {
        path: {"source_hash": hashes[path], "counts": dict(file.counts)}
        | {name: getattr(file, name) for name in ("language", "partial", "unlisted")}
        for path, file in report.files.items()
    }
    fields = {name: getattr(report, name) for name in FIELDS}
    fields["baseline"] = report.test_results if report.engine else []
    started = _utc(report.started).isoformat()
    summary: Summary = rows.clean(
        fields | {"started": started, "counts": dict(report.counts), "files": files}
    )
    return summary


def blank_run(project: Project) -> Run:
    empty: dict[str, Any] = {"tests": [], "test_results": [], "coverage": {}, "missing_shards": []}
    return Run(project=project, edition=0, causes={}, killed_how={}, **empty)


def fill(run: Run, summary: Summary) -> None:
    for name in (*FIELDS, "counts"):
        setattr(run, name, summary[name])
    run.started, run.narrowed = datetime.fromisoformat(summary["started"]), bool(summary["scope"])
    run.missing_shards = summary.get("missing_shards", [])


def _utc(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text)
        moment = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
        return min(moment, now())  # a wrong clock must not keep a run the newest
    except (ValueError, OverflowError):
        return now()
