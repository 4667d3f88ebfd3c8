"""Turns a report's fields into the columns of a run, and merges those of a run's parts.

A part is a shard of a commit, or a module of a Stryker report.
"""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

from mutascope.errors import BadInput
from mutascope.report import shards
from mutascope.report.model import SCORED, Report, TestResult, estimate, finished_sample, total
from mutascope.report.sections.delta import Delta
from mutascope.report.sections.estimate import Estimate
from mutascope.report.sections.findings import Finding
from mutascope.report.sections.golden import GoldenCase
from mutascope.report.sections.optimizers import OptimizerTarget
from mutascope.text import digest_of
from mutascope_server.db.base import now
from mutascope_server.db.database import Conflict
from mutascope_server.projects.tables import Project
from mutascope_server.runs.store import mutant_rows
from mutascope_server.runs.tables import Run

#: Fields of a report that are columns of its run under the same name.
FIELDS = (
    *("seconds", "commit", "branch", "pull_request", "complete", "scope", "engine", "notes", "findings"),
    *("skipped_files", "tool", "survivors_only", "stated_score", "unlisted", "other_files", "golden"),
    *("optimizers", "changes", "tolerances", "uncommitted"),
)

#: The key in `Run.engine` that holds the estimated score. Lists of runs load that column anyway.
_ESTIMATE = "estimate"

#: A report as JSON, without mutants: `FIELDS`, per-file columns in `files`, and test results in `baseline`.
Summary = dict[str, Any]


def summarise(report: Report, hashes: dict[str, str]) -> Summary:
    files = {
        path: {"source_hash": hashes[path], "counts": dict(file.counts)}
        | {name: getattr(file, name) for name in ("language", "partial", "unlisted")}
        for path, file in report.files.items()
    }
    fields = {name: getattr(report, name) for name in FIELDS}
    fields["engine"] = with_estimate(report.engine, report.stated_estimate)
    fields["changes"] = report.changes.to_json()
    fields["baseline"] = report.test_results if report.engine else []
    started = _utc(report.started).isoformat()
    computed = {"started": started, "counts": dict(report.counts), "files": files}
    summary: Summary = mutant_rows.clean(fields | computed)
    return summary


def report_of(summary: Summary) -> Report:
    """Rebuilds a report without files. The summary of a job's shard has only some of the fields."""
    report = Report(**{name: summary[name] for name in (*FIELDS, "started") if name in summary})
    report.findings, report.golden = Finding.list_of(report.findings), GoldenCase.list_of(report.golden)
    report.optimizers = OptimizerTarget.list_of(report.optimizers)
    report.changes = Delta.of(summary.get("changes", {}))
    report.stated_estimate = stated_estimate(report.engine)
    return report


def with_estimate(engine: Mapping[str, Any], stated: Estimate | None) -> dict[str, Any]:
    others = {name: value for name, value in engine.items() if name != _ESTIMATE}
    return others | ({_ESTIMATE: stated._asdict()} if stated else {})


def stated_estimate(engine: Mapping[str, Any]) -> Estimate | None:
    try:
        return Estimate.of(engine.get(_ESTIMATE))
    except ValueError:
        return None


def estimate_of(run: Run, counts: Mapping[str, int] | None = None, dismissed: int = 0) -> Estimate | None:
    """Returns the estimate of a sampled or stopped run, or of the part of it that has these counts."""
    stated = stated_estimate(run.engine) if counts is None or counts == run.counts else None
    counts = run.counts if counts is None else counts
    found = stated or (None if run.survivors_only else estimate(counts))
    return found.without(dismissed, total(counts, SCORED)) if found and dismissed else found


def blank_run(project: Project) -> Run:
    empty: dict[str, Any] = {"tests": [], "test_results": [], "coverage": {}, "missing_shards": []}
    return Run(project=project, edition=0, causes={}, killed_how={}, **empty)


def fill(run: Run, summary: Summary) -> None:
    report, run.counts = report_of(summary), summary["counts"]
    for name in FIELDS:
        setattr(run, name, getattr(report, name))
    run.started, run.narrowed = datetime.fromisoformat(summary["started"]), bool(summary["scope"])
    run.sample = None if report.complete else finished_sample(report.drawn, run.counts)
    run.missing_shards = summary.get("missing_shards", [])


def _utc(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text)
        moment = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
        return min(moment, now())  # a wrong clock must not keep a run the newest
    except (ValueError, OverflowError):
        return now()


MAX_SHARDS = 10_000


class PartKey(NamedTuple):
    """Says to which run a report belongs, and which part of that run it is."""

    #: A digest of what all parts of the run have in common.
    key: str
    name: str
    #: The number of shards. None for a Stryker module, since a report does not say how many modules exist.
    count_of_parts: int | None = None


def as_shard(report: Report) -> PartKey | None:
    # A downloaded run of several shards, such as 1,3/4, is stored as a whole.
    if "shard" not in report.scope or "," in report.scope["shard"]:
        return None
    match = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", report.scope["shard"])
    if not match or not 1 <= int(match[1]) <= int(match[2]) <= MAX_SHARDS:
        raise BadInput(f"A shard is K/N, with K from 1 to N and N at most {MAX_SHARDS:,}, such as 2/4.")
    # Outside git, shards belong together if they hold the same code.
    code = report.commit or sorted((path, digest_of(file.source)) for path, file in report.files.items())
    since = report.scope.get("since")
    key = digest_of(code, report.branch, report.pull_request, since, report.tool, int(match[2]))
    return PartKey(f"shards:{key}", str(int(match[1])), int(match[2]))


def merge_parts(parts: Mapping[str, Summary], count: int | None) -> Summary:
    """Merges the summaries of a run's shards or Stryker modules. Raises Conflict if they do not fit."""
    names = sorted(parts, key=lambda name: (len(name), name) if count else (0, name))
    missing = [number for number in range(1, (count or 0) + 1) if str(number) not in parts]
    # These reports have no files, so all their mutants are counted as unlisted.
    reports = [report_of(parts[name] | {"unlisted": parts[name]["counts"]}) for name in names]
    whole, files = shards.merge_shards(reports), _files(parts)
    whole.other_files = [path for path in whole.other_files if path not in files]
    if missing:
        whole.complete, whole.scope["shard"] = False, f"{','.join(names)}/{count}"
    return summarise(whole, {}) | {
        "unlisted": shards.sum_counts(part["unlisted"] for part in parts.values()),
        "missing_shards": missing,
        "baseline": baseline_of(parts),
        "files": files,
    }


def baseline_of(parts: Mapping[str, Summary]) -> list[TestResult]:
    return shards.merge_test_results(row for name in sorted(parts) for row in parts[name].get("baseline", ()))


def _files(parts: Mapping[str, Summary]) -> dict[str, Summary]:
    files: dict[str, Summary] = {}
    for name, part in parts.items():
        for path, file in part["files"].items():
            if (known := files.get(path)) is None:
                files[path] = dict(file)
                continue
            if known["source_hash"] != file["source_hash"] and not (known["partial"] and file["partial"]):
                first = next(other for other in parts if path in parts[other]["files"])
                raise Conflict(
                    f"Shards {first} and {name} of this commit hold different code for {path}. "
                    "If the earlier one is wrong, delete its run and upload all again."
                )
            known["partial"] |= file["partial"]
            for field in ("counts", "unlisted"):
                known[field] = shards.sum_counts([known[field], file[field]])
    return files
