"""Sums up the parts of a run: the shards of a commit, or the modules of a Stryker report."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from mutascope.errors import BadInput
from mutascope.report import shards
from mutascope.report.kills import MATRIX
from mutascope.report.model import Report, TestResult, joint_estimate
from mutascope.report.sections import golden, optimizers, tolerances
from mutascope.text import digest_of
from mutascope_server.runs.store.run_columns import Summary, stated_estimate, with_estimate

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
    all_parts = [parts[name] for name in names]

    def each(field: str) -> list[Any]:
        return [part[field] for part in all_parts]

    missing = [number for number in range(1, (count or 0) + 1) if str(number) not in parts]
    scope = {name: value for scope in each("scope") for name, value in scope.items() if name != "shard"}
    files, scores = _files(parts), each("stated_score")
    # Unique kills mean nothing unless every shard ran all covering tests.
    has_matrix = all(engine.get(MATRIX) for engine in each("engine"))
    engine = {name: value for name, value in all_parts[0]["engine"].items() if has_matrix or name != MATRIX}
    estimate = joint_estimate((stated_estimate(part["engine"]), part["counts"]) for part in all_parts)
    return all_parts[0] | {
        "engine": with_estimate(engine, estimate),
        "started": min(each("started")),
        "seconds": max(each("seconds")),
        "complete": all(each("complete")) and not missing,
        "missing_shards": missing,
        "changes": next(filter(None, (part.get("changes") for part in all_parts)), {}),
        "scope": scope | ({"shard": f"{','.join(names)}/{count}"} if missing else {}),
        "survivors_only": any(each("survivors_only")),
        "stated_score": scores[0] if len(scores) == 1 else None,
        "counts": _sum(each("counts")),
        "unlisted": _sum(each("unlisted")),
        "skipped_files": {path: why for skipped in each("skipped_files") for path, why in skipped.items()},
        "other_files": [path for path in union(each("other_files")) if path not in files],
        **{field: union(each(field)) for field in ("notes", "findings")},
        "golden": _golden(union(each("golden"))),
        "optimizers": optimizers.merge_targets(union(each("optimizers"))),
        "tolerances": tolerances.merge_tolerances(
            entry for part in all_parts for entry in part.get("tolerances", ())
        ),
        "baseline": baseline_of(parts),
        "files": files,
    }


def baseline_of(parts: Mapping[str, Summary]) -> list[TestResult]:
    return shards.merge_test_results(row for name in sorted(parts) for row in parts[name].get("baseline", ()))


def _golden(entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Every shard runs the same cases. Only ours say which suite they are of, and so can be told apart."""
    return golden.merge_cases(each for each in entries if "suite" in each) + [
        each for each in entries if "suite" not in each
    ]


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
            known |= {field: _sum([known[field], file[field]]) for field in ("counts", "unlisted")}
    return files


def _sum(counts: Iterable[Mapping[str, int]]) -> dict[str, int]:
    found: Counter[str] = Counter()
    for each in counts:
        found.update(each)
    return dict(found)


def union(lists: Iterable[list[Any]]) -> list[Any]:
    return list({json.dumps(item, sort_keys=True): item for items in lists for item in items}.values())
