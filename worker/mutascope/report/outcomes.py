"""What the baselines of several shards say about each test."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from mutascope.report.model import TestResult

#: A failure on any node counts, and a test that ran on some node was not skipped.
_PRECEDENCE = ("error", "failed", "passed", "skipped")


def merged(rows: Iterable[Sequence[Any]]) -> list[TestResult]:
    """Takes the fields of results, and gives one result for each test."""
    best: dict[str, TestResult] = {}
    for result in (TestResult(*row) for row in rows):
        both = best.get(result.name, result), result
        best[result.name] = min(both, key=lambda each: _PRECEDENCE.index(each.outcome))
    # One node may skip a folder, a file or a class as a whole, while another collects its tests.
    opened = {name[: cut.start()] for name in best for cut in re.finditer("/|::", name.partition("[")[0])}
    return [each for each in best.values() if each.outcome != "skipped" or each.name not in opened]
