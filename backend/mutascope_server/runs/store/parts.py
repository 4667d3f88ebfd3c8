"""Sums up the parts of a run: the shards of a commit, or the modules of a Stryker report."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from mutascope.errors import BadInput
from mutascope.report import shards
from mutascope.report.model import Report, TestResult
from mutascope.text import digest_of
from mutascope_server.runs.store.run_columns import (
    Summary,
    report_of,
    summarise,
)

MAX_SHARDS = 10_000


class PartConflict(BadInput):
    """A part does not fit those that came before it."""


class PartTotals(NamedTuple):
    """A report's place in a run."""

    #: What the run's parts have in common.
    key: str
    name: str
    #: How many shards there are. Modules do not say.
    count_of_parts: int | None = None


def as_shard(report: Report) -> PartTotals | None:
    if "shard" not in report.scope or "," in report.scope["shard"]:  # a download of several, such as 1,3/4
        return None
    match = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", report.scope["shard"])
    if not match or not 1 <= int(match[1]) <= int(match[2]) <= MAX_SHARDS:
        raise BadInput(f"A shard is K/N, with K from 1 to N and N at most {MAX_SHARDS:,}, such as 2/4.")
    # Outside git, shards belong together if they hold the same code.
    code = report.commit or sorted((path, digest_of(file.source)) for path, file in report.files.items())
    key = digest_of(
        code, report.branch, report.pull_request, report.scope.get("since"), report.tool, int(match[2])
    )
    return PartTotals(f"shards:{key}", str(int(match[1])), int(match[2]))


def merged(parts: Mapping[str, Summary], count: int | None) -> Summary:
    """Raises Conflict."""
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
                raise PartConflict(
                    f"Shards {first} and {name} of this commit hold different code for {path}. "
                    "If the earlier one is wrong, delete its run and upload all again."
                )
            known["partial"] |= file["partial"]
            known |= {
                field: shards.sum_counts([known[field], file[field]]) for field in ("counts", "unlisted")
            }
    return files
