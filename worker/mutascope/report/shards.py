"""Merges the reports of a run's shards into one."""

import dataclasses
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from mutascope.errors import BadInput
from mutascope.report.model import FileReport, Report, TestResult, joint_estimate
from mutascope.report.sections import findings, golden, optimizers, remedies

#: A failure on any node counts, and a test that ran on some node was not skipped.
_PRECEDENCE = ("error", "failed", "passed", "skipped")


def merge_test_results(rows: Iterable[Sequence[Any]]) -> list[TestResult]:
    """Takes the fields of results, and gives one result for each test."""
    best: dict[str, TestResult] = {}
    for result in (TestResult(*row) for row in rows):
        both = best.get(result.name, result), result
        best[result.name] = min(both, key=lambda each: _PRECEDENCE.index(each.outcome))
    # One node may skip a folder, a file or a class as a whole, while another collects its tests.
    opened = {name[: cut.start()] for name in best for cut in re.finditer("/|::", name.partition("[")[0])}
    return [each for each in best.values() if each.outcome != "skipped" or each.name not in opened]


def merge_shards(parts: Sequence[Report]) -> Report:
    """Several must be all the shards of one run, since a gate cannot be judged on a part."""
    if len(parts) == 1:
        return parts[0]
    found = Counter(part.scope.get("shard", "") for part in parts)
    if found != Counter(f"{number + 1}/{len(parts)}" for number in range(len(parts))):
        names = ", ".join(name[:20] or "no shard" for name in sorted(found.elements())[:20])
        raise BadInput(f"Several reports must be all the shards of one run, each once. These are: {names}.")
    if len({(part.commit, part.scope.get("since"), part.changes.get("base")) for part in parts}) > 1:
        raise BadInput("The shards are not of one run: their commits or their --since differ.")
    files: dict[str, FileReport] = {}
    for part in parts:
        for path, file in part.files.items():
            whole = files.setdefault(path, dataclasses.replace(file, mutants=[]))
            if whole.source != file.source:
                raise BadInput(f"The shards are not of one run: their copies of {path[:200]} differ.")
            whole.mutants += file.mutants
    mutants = (mutant for file in files.values() for mutant in file.mutants)
    return dataclasses.replace(
        parts[0],
        files=files,
        tests=list(dict.fromkeys(test for part in parts for test in part.tests)),
        complete=all(part.complete for part in parts),
        stated_estimate=joint_estimate((part.stated_estimate, part.counts) for part in parts),
        scope={name: value for name, value in parts[0].scope.items() if name != "shard"},
        skipped_files={path: why for part in parts for path, why in part.skipped_files.items()},
        other_files=sorted({path for part in parts for path in part.other_files} - files.keys()),
        findings=findings.merge_findings((each for part in parts for each in part.findings), mutants),
        golden=golden.merge_cases(each for part in parts for each in part.golden),
        optimizers=optimizers.merge_targets(each for part in parts for each in part.optimizers),
        fix=remedies.merge_fixes([part.fix for part in parts if part.fix]),
    )
