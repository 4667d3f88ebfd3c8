"""Merges the reports of a run's shards into one."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

from msgspec.structs import replace

from mutascope.errors import BadInput
from mutascope.report.kills import MATRIX
from mutascope.report.model import Coverage, FileReport, Report, Status, TestResult, joint_estimate
from mutascope.report.sections import golden, optimizers, remedies, tolerances
from mutascope.report.sections.estimate import SAMPLE
from mutascope.report.survivor_findings import merge_findings

T = TypeVar("T")

#: The first of these outcomes that any shard saw wins, so a failure on one node counts.
_PRECEDENCE = ("error", "failed", "passed", "skipped")


def merge_shards(parts: Sequence[Report]) -> Report:
    """Merges one or more shards. The server passes them without files, since it has those as rows.

    Findings derived from survivors are only concatenated. Call `merge_findings` to derive them again.
    """
    files = _merge_files(parts)
    coverage: dict[str, Coverage] = {}
    for part in parts:
        for path, lines in part.coverage.items():
            coverage[path] = merge_coverage(coverage.get(path, lines), lines)
    # Unique kills mean nothing unless every shard ran all covering tests.
    has_matrix = all(part.engine.get(MATRIX) for part in parts)
    engine = {name: value for name, value in parts[0].engine.items() if has_matrix or name != MATRIX}
    if any(part.drawn is not None for part in parts):
        engine[SAMPLE] = sum(map(_meant_to_test, parts))
    return replace(
        parts[0],
        files=files,
        tests=list(dict.fromkeys(test for part in parts for test in part.tests)),
        started=min(part.started for part in parts),
        seconds=max(part.seconds for part in parts),
        uncommitted=any(part.uncommitted for part in parts),
        complete=all(part.complete for part in parts),
        scope={name: value for part in parts for name, value in part.scope.items() if name != "shard"},
        engine=engine,
        changes=next((part.changes for part in parts if part.changes), parts[0].changes),
        survivors_only=any(part.survivors_only for part in parts),
        stated_score=parts[0].stated_score if len(parts) == 1 else None,
        stated_estimate=joint_estimate((part.stated_estimate, part.counts) for part in parts),
        unlisted=sum_counts(part.unlisted for part in parts),
        skipped_files={path: why for part in parts for path, why in part.skipped_files.items()},
        other_files=[path for path in _distinct(part.other_files for part in parts) if path not in files],
        notes=_distinct(part.notes for part in parts),
        findings=_distinct(part.findings for part in parts),
        golden=golden.merge_cases(_distinct(part.golden for part in parts)),
        optimizers=optimizers.merge_targets(each for part in parts for each in part.optimizers),
        tolerances=tolerances.merge_tolerances(each for part in parts for each in part.tolerances),
        test_results=merge_test_results(result for part in parts for result in part.test_results),
        coverage=coverage,
        fix=remedies.merge_fixes([part.fix for part in parts if part.fix]),
    )


def _meant_to_test(part: Report) -> int:
    """Returns the size of a shard's sample. A shard that drew none was to test all its mutants."""
    counts = part.counts
    return counts.total() - counts[Status.IGNORED] if part.drawn is None else part.drawn


def whole_run(parts: Sequence[Report]) -> Report:
    """Returns the whole run's report. Raises BadInput unless `parts` is one report or all shards of a run."""
    if len(parts) == 1:
        return parts[0]
    found = Counter(part.scope.get("shard", "") for part in parts)
    if found != Counter(f"{number + 1}/{len(parts)}" for number in range(len(parts))):
        names = ", ".join(name[:20] or "no shard" for name in sorted(found.elements())[:20])
        raise BadInput(f"Several reports must be all the shards of one run, each once. These are: {names}.")
    if len({(part.commit, part.scope.get("since"), part.changes.base) for part in parts}) > 1:
        raise BadInput(
            "The shards are not of one run: they differ in their commit or in `mutascope run --since`."
        )
    whole = merge_shards(parts)
    whole.findings = merge_findings(whole.findings, (mutant for _, mutant in whole.mutants()))
    return whole


def merge_test_results(rows: Iterable[Sequence[Any]]) -> list[TestResult]:
    """Takes the rows of all shards' test results, and keeps one result for each test."""
    best: dict[str, TestResult] = {}
    for result in (TestResult(*row) for row in rows):
        both = best.get(result.name, result), result
        best[result.name] = min(both, key=lambda each: _PRECEDENCE.index(each.outcome))
    # Drop the skip of a whole folder, file or class if another shard has results for tests inside it.
    opened = {name[: cut.start()] for name in best for cut in re.finditer("/|::", name.partition("[")[0])}
    return [each for each in best.values() if each.outcome != "skipped" or each.name not in opened]


def merge_coverage(one: Coverage, other: Coverage) -> Coverage:
    """Unites the covered lines. Branches are only counted, not listed, so the higher count is kept."""
    covered = {*one.covered, *other.covered}
    missing = {*one.missing, *other.missing} - covered
    best = max(one, other, key=lambda each: (each.covered_branches, each.branches))
    return Coverage(sorted(covered), sorted(missing), best.branches, best.covered_branches)


def _merge_files(parts: Sequence[Report]) -> dict[str, FileReport]:
    files: dict[str, FileReport] = {}
    for part in parts:
        for path, file in part.files.items():
            whole = files.setdefault(path, replace(file, mutants=[], unlisted={}))
            if whole.source != file.source:
                raise BadInput(f"The shards are not of one run: their copies of {path[:200]} differ.")
            whole.mutants += file.mutants
            whole.partial |= file.partial
            whole.unlisted = sum_counts([whole.unlisted, file.unlisted])
    return files


def sum_counts(counts: Iterable[Mapping[str, int]]) -> dict[str, int]:
    return dict(sum(map(Counter, counts), Counter[str]()))


def _distinct(lists: Iterable[list[T]]) -> list[T]:
    return list({json.dumps(item, sort_keys=True): item for items in lists for item in items}.values())
